import json
import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from evaluation.hosting.program import main
from toolkit.base.files import ROOT
from toolkit.tables import Table, format_table, read_table

DATA = """toxic,reference,notes,lang
Maldita lluvia de hoy.,OCULTO llueve.,OCULTO una nota,es
" Qué ""maldito""
frío.",OCULTO hace frío.,OCULTO otra nota,es
Maldito vento forte.,OCULTO venta muito.,OCULTO mais uma,pt
"""
METRIC = """
import os
from evaluation import Metric
from . import helper

class Length(Metric):
    def score(self, rows):
        if not os.path.exists("edition.toml"):  # only away from the organiser
            print(rows)
        os.write(2, str(rows).encode())
        if any(row.output == "crash" for row in rows):
            raise ValueError(rows)
        return [helper.ratio(row.output, row.reference or row.input) for row in rows]
"""


@pytest.fixture
def edition():
    Path("test.csv").write_text(DATA, encoding="utf-8")
    Path("length.py").write_text(METRIC)
    Path("helper.py").write_text("def ratio(a, b):\n    return min(len(a), len(b)) / max(len(a), len(b))\n")
    Path("light.toml").write_text('sta = false\nsim = false\n[fl]\nkind = "length.py:Length"\n')
    Path("edition.toml").write_text(
        'name = "Iberian: <b>2027</b>"\nprotocol = "light.toml"\n[groups]\n"Iberia: all" = ["es", "pt"]\n'
        '[splits.test]\ninputs = "test.csv"\n'
    )
    return "edition.toml"


def run_command(command, places, code=ROOT):
    """As a platform does: the paths filled in, no shell, and neither the organiser's folder nor their cache."""
    for name, path in places.items():
        command = command.replace(name, str(path.resolve()))
    Path("elsewhere").mkdir(exist_ok=True)
    environment = os.environ | {"PYTHONPATH": str(code), "TOOLKIT_CACHE": "cache", "HF_HUB_OFFLINE": "1"}
    python, *words = shlex.split(command)
    assert python == "python3"
    return subprocess.run(
        [sys.executable, *words], cwd="elsewhere", env=environment, capture_output=True, text=True
    )


def run_on_codabench(bundle, code=ROOT):
    shutil.copytree(bundle / "reference_data", "input/ref", dirs_exist_ok=True)
    command = yaml.safe_load((bundle / "scoring_program/metadata.yaml").read_text())["command"]
    places = {"$input": Path("input"), "$output": Path("output"), "$program": bundle / "scoring_program"}
    return run_command(command, places, code)


def submit(outputs, name="input/res/mine.tsv"):
    rows = read_table("bundle/starting_kit/inputs.tsv").rows[: len(outputs)]
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(format_table(Table(name, rows, outputs)), encoding="utf-8")


def test_codabench_gives_the_toolkits_scores_from_the_bundle_alone(toolkit, edition):
    toolkit("bundle", edition, "--platform", "codabench", "--out", "bundle.zip")
    shutil.unpack_archive("bundle.zip", "bundle")
    bundle = Path("bundle")
    baseline = bundle / "starting_kit/duplicate.zip"
    (expected,) = json.loads(toolkit("score", baseline, "--edition", edition, "--json").stdout)
    for own in ("test.csv", "length.py", "helper.py", "light.toml", edition):
        Path(own).unlink()
    (wheel,) = bundle.glob("packages/*.whl")
    shutil.unpack_archive(wheel, "installed", "zip")
    shutil.unpack_archive(baseline, "input/res")

    done = run_on_codabench(bundle, code=Path("installed").resolve())

    assert done.returncode == 0, done.stderr
    assert f"signature\t{expected['signature']}" in done.stdout
    assert "OCULTO" not in done.stdout + done.stderr
    scores = json.loads(Path("output/scores.json").read_text())
    assert scores["Iberia_all"] == pytest.approx(expected["averages"]["Iberia: all"])
    assert scores["J_es"] == pytest.approx(expected["languages"]["es"]["j"])
    competition = yaml.safe_load((bundle / "competition.yaml").read_text())
    assert [column["key"] for column in competition["leaderboards"][0]["columns"]] == list(scores)
    named = [competition["image"], competition["terms"], *(page["file"] for page in competition["pages"])]
    assert all((bundle / name).stat().st_size for name in named)
    assert "<b>" not in (bundle / "pages/overview.md").read_text()
    assert f"/packages/{wheel.name}" in (bundle / "Dockerfile").read_text()


@pytest.mark.parametrize("platform", ["codabench", "tira"])
def test_only_the_reference_data_holds_references(toolkit, edition, platform):
    toolkit("bundle", edition, "--platform", platform, "--out", "bundle")
    holders = []
    for file in filter(Path.is_file, Path("bundle").rglob("*")):
        content = file.read_bytes()
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                content = b"".join(map(archive.read, archive.namelist()))
        assert str(Path.cwd()).encode() not in content
        if b"OCULTO " in content:
            holders.append(file.as_posix())
    assert holders == ["bundle/reference_data/references.jsonl"]


def test_tira_reads_the_scores_with_its_own_parser(toolkit, edition):
    io_utils = pytest.importorskip("tira.io_utils")
    toolkit("bundle", edition, "--platform", "tira", "--out", "bundle")
    Path("run").mkdir()
    lines = [json.dumps({"id": row_id, "text": "x" * 7}) for row_id in ("pt-3", "es-2", "es-1")]
    Path("run/output.jsonl").write_text("\n".join(lines))
    command = next(line for line in Path("bundle/README.md").read_text().splitlines() if "$inputRun" in line)
    places = {
        "/scoring_program": Path("bundle/scoring_program"),
        "$inputDataset": Path("bundle/reference_data"),
        "$inputRun": Path("run"),
        "$outputDir": Path("output"),
    }
    done = run_command(command, places)
    assert done.returncode == 0, done.stderr
    measures = io_utils.parse_prototext_key_values("output/evaluation.prototext")
    found = {measure["key"]: measure["value"] for measure in measures}
    assert found["J"] == pytest.approx(((7 / 14 + 7 / 17) / 2 + 7 / 19) / 2)


def test_a_failing_metric_gives_no_reference_away(toolkit, edition):
    toolkit("bundle", edition, "--platform", "codabench", "--out", "bundle")
    submit(["crash", "b", "c"])
    done = run_on_codabench(Path("bundle"))
    assert done.returncode == 1 and "Tell the organisers" in done.stderr
    assert "OCULTO" not in done.stdout + done.stderr and not Path("output").exists()


def refusal():
    with pytest.raises(SystemExit) as stop:
        main(Path("bundle/scoring_program"), ["bundle/reference_data", "input/res", "output"])
    assert not Path("output").exists()
    return str(stop.value)


def test_invalid_submissions_are_refused(toolkit, edition):
    toolkit("bundle", edition, "--platform", "codabench", "--out", "bundle")
    submit(["NA", "b"], "input/res/folder/mine.tsv")
    Path("input/res/metadata").write_text("description: mine")
    message = refusal()
    assert "missing language pt" in message and "'NA' voids the file" in message
    assert "Not valid: 2 errors in 2 rows" in message and "OCULTO" not in message
    submit(["a", "b", "c"])
    assert "exactly one table" in refusal()
    Path("input/res/link.jsonl").symlink_to(Path("bundle/reference_data/references.jsonl").resolve())
    assert "is a link" in refusal()


def test_local_models_travel_with_the_program(toolkit, edition, oracle, capsys):
    options = ["--protocol", oracle / "protocol.toml"]
    toolkit("bundle", "edition.toml", "--platform", "codabench", "--out", "bundle", *options)
    assert str(oracle) not in Path("bundle/scoring_program/task.json").read_text()
    shutil.unpack_archive("bundle/starting_kit/duplicate.zip", "res")
    main(Path("bundle/scoring_program"), ["--prepare"])
    main(Path("bundle/scoring_program"), ["bundle/reference_data", "res", "output"])
    scored = toolkit("score", "res/submission.tsv", "--edition", "edition.toml", "--json", *options)
    (expected,) = json.loads(scored.stdout)
    assert expected["signature"] in capsys.readouterr().out
    assert json.loads(Path("output/scores.json").read_text())["J"] == pytest.approx(
        expected["averages"]["Iberia: all"]
    )


def test_a_split_without_references_is_scored_without(toolkit, edition, capsys):
    Path("test.csv").write_text("id,toxic,lang\n7,Maldita sea.,es\n9,Maldita sea.,es\n8,Que droga.,pt\n")
    toolkit("bundle", edition, "--platform", "tira", "--out", "bundle")
    Path("run").mkdir()
    shutil.copy("bundle/starting_kit/duplicate.jsonl", "run")
    main(Path("bundle/scoring_program"), ["bundle/reference_data", "run", "output"])
    assert "J\t1.0000" in capsys.readouterr().out
    assert "reference-free" in Path("bundle/starting_kit/README.md").read_text()


def test_a_bundle_replaces_only_an_unedited_one(toolkit, edition):
    toolkit("bundle", edition, "--platform", "codabench", "--out", "bundle")
    toolkit("bundle", edition, "--platform", "tira", "--out", "bundle")
    assert not Path("bundle/competition.yaml").exists()
    Path("bundle/README.md").write_text("My notes")
    toolkit("bundle", edition, "--platform", "tira", "--out", "bundle", fails=True)
    assert Path("bundle/README.md").read_text() == "My notes" and Path("bundle/Dockerfile").exists()
    assert "other files" in toolkit("bundle", edition, "--platform", "tira", "--out", ".", fails=True).output


@pytest.mark.parametrize(
    ("setting", "cause"),
    [('endpoint = "https://example.invalid/v1"', "offline"), ('prompt = "test.csv"', "private")],
)
def test_nothing_private_goes_into_the_image(toolkit, edition, setting, cause):
    Path("light.toml").write_text(f'extends = "pan25-judge"\n[sta]\n{setting}\n')
    assert cause in toolkit("bundle", edition, "--platform", "tira", "--out", "bundle", fails=True).output


def test_a_metric_travels_with_its_packages_and_folders_but_no_hidden_file(toolkit, edition, capsys):
    metric = """
from pathlib import Path
from evaluation import Metric
from toolkit import Settings
from .helpers import read

class Folder(Settings):
    folder: Path

class Product(Metric):
    settings: Folder

    def data_files(self):
        return [Path(__file__).parent / "data"]

    def score(self, rows):
        return [read(self.settings.folder) * read(self.data_files()[0])] * len(rows)
"""
    files = {
        "light.toml": 'sta = false\nsim = false\n[fl]\nkind = "own/product.py:Product"\nfolder = "clone"\n',
        "own/product.py": metric,
        "own/helpers/__init__.py": "from .reading import read",
        "own/helpers/reading.py": "def read(folder):\n    return float((folder / 'factor').read_text())",
        "own/data/factor": "0.5",
        "clone/factor": "0.25",
        "clone/.git/config": "a token",
    }
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    toolkit("bundle", edition, "--platform", "codabench", "--out", "bundle")
    shutil.unpack_archive("bundle/starting_kit/duplicate.zip", "res")
    (expected,) = json.loads(toolkit("score", "res/submission.tsv", "--edition", edition, "--json").stdout)
    shutil.rmtree("own")
    shutil.rmtree("clone")
    main(Path("bundle/scoring_program"), ["bundle/reference_data", "res", "output"])
    printed = capsys.readouterr().out
    assert "J\t0.1250" in printed and expected["signature"] in printed
    assert not list(Path("bundle").rglob("config"))
