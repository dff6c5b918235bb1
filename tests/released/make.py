"""How the files in this folder were made. It needs a checkout of commit 892a450, and no later code runs.

    PYTHONPATH=CHECKOUT:. python tests/released/make.py

The files stand for what users have stored. When a test of them fails, mend the code: do not make them again.
"""

import json
import os
import shlex
import shutil
import tempfile
from pathlib import Path

from click.testing import CliRunner

from benchmarks.tiny_scorers import build_scorers
from tests.systems.test_lg_classifier import tiny_distilbert
from tests.systems.test_tatoxa import tiny_embedder
from tests.tiny import tiny_mt5, tiny_nllb, tiny_qwen2
from tests.toy import build_mirror
from toolkit import read_table
from toolkit.cli import cli

HERE = Path(__file__).parent.resolve()
KEPT = ["inputs.tsv", "gold.tsv", "chrf.toml", "embedder", "submissions", "trained"]

GOLD = """\
toxic_sentence\tneutral_sentence\tlang
The damn kettle is leaking again.\tThe kettle is leaking again.\ten
Who parked this stupid van here?\tWho parked this van here?\ten
Check the date first, you idiot.\tCheck the date first.\ten
The train leaves at noon.\tThe train leaves at noon.\ten
Этот чёртов лифт опять застрял.\tЭтот лифт опять застрял.\tru
Кто повесил это дурацкое объявление?\tКто повесил это объявление?\tru
"""
CHRF = 'extends = "pan24"\n[sta]\nmodel = "trained/lg_whole/gate"\n[sim]\nmodel = "embedder"\n'
OWN_SYSTEM = """\
from toolkit import Settings, System


class MySettings(Settings):
    api_key: str
    note: str


class Mine(System):
    settings: MySettings

    def submit(self, rows):
        return [row.text.replace("damn ", "") for row in rows]
"""

FEW_STEPS = "--set training.epochs=1 --set training.checkpoints=1 --set training.learning_rate=0.001"
LORA = "--set training.lora_rank=2 --set training.learning_rate=0.002"
LG = (
    f"lg_classifier --set model=mt5 --set gate_base=distilbert --set pairs=sample.tsv {FEW_STEPS} "
    "--set template_pairs=0 --set max_gate_texts=60 --set gate_training.checkpoints=1"
)
MEMBERS = """--set 'members=[{system="delete"}, {system="duplicate"}]' --set protocol=chrf.toml"""
RANKING = "--set ranking.classifier=trained/lg_whole/gate --set ranking.embedder=embedder"
SHORT = "--set decoding.max_new_tokens=40"
CHAT = "llm --recipe small --set examples=none --set hints=false"
# For each trained folder, the arguments of `toolkit train` and those of `toolkit run`.
SYSTEMS = {
    "lg_whole": (f"{LG} --set 'prompt=Fix <toxic>: '", f"lg_classifier {SHORT}"),
    "lg_lora": (
        f"{LG} {LORA} --set 'prompt=Do: ' --set lexicon=words.tsv",
        f"lg_classifier {SHORT}",
    ),
    "llm": (
        f"{CHAT} --set model=qwen2 --set pairs=sample.tsv {FEW_STEPS} {LORA}",
        f"{CHAT} --lang en {SHORT}",
    ),
    "tatoxa": (
        f"tatoxa {RANKING} --set model=mt5 --set translator=nllb --set source=en --set target=ru "
        "--set corpus=none --set pairs=sample.tsv --set min_similarity=-1 --set translation.beams=1 "
        f"--set 'prompt=Fix: ' --set native=sample.tsv {FEW_STEPS} {LORA}",
        f"tatoxa {RANKING} --lang ru --set decoding.samples=0 {SHORT}",
    ),
    "editor": ("editor --set pairs=sample.tsv", "editor"),
    "consensus": (f"consensus {MEMBERS} --set fit_rows=1", f"consensus {MEMBERS}"),
}


def toolkit(arguments):
    result = CliRunner().invoke(cli, shlex.split(arguments), catch_exceptions=False)
    assert result.exit_code == 0, f"{arguments}\n{result.output}"


def write_inputs():
    Path("gold.tsv").write_text(GOLD)
    lines = [line.split("\t") for line in GOLD.splitlines()]
    Path("inputs.tsv").write_text("".join(f"{toxic}\t{lang}\n" for toxic, _, lang in lines))
    Path("theirs.tsv").write_text(GOLD.replace("\tThe kettle", "\tThis kettle").replace("\tWho", "\tSo who"))
    Path("words.tsv").write_text("lang\tterm\nen\tkettle\nen\tidiot\nru\tлифт\n")
    Path("chrf.toml").write_text(CHRF)
    shutil.copy(HERE.parents[1] / "toolkit/sources/sample/sample.tsv", ".")
    Path("mine").mkdir()
    Path("mine/system.py").write_text(OWN_SYSTEM)
    Path("mine/system.toml").write_text('description = "Mine"\n[settings]\napi_key = ""\nnote = ""\n')
    for build in (tiny_mt5, tiny_nllb, tiny_qwen2, tiny_distilbert):
        build(Path(build.__name__.removeprefix("tiny_")))
    tiny_embedder(Path())


def make_models():
    runs = {}
    for name, (train, run) in SYSTEMS.items():
        toolkit(f"train {train} --set trained=trained/{name}")
        arguments = f"run {run} --set trained=trained/{name} --input inputs.tsv"
        toolkit(f"{arguments} --out runs/{name}")
        runs[name] = {"arguments": arguments, "outputs": read_table(f"runs/{name}/submission.tsv").outputs}
    return runs


def make_results():
    for system in ("delete", "duplicate"):
        toolkit(f"run {system} --split sample --lang en,ru --out submissions/sample/{system}")
    private = "--set api_key=open-sesame --set 'note=for my eyes only'"
    toolkit(f"run mine --input inputs.tsv {private} --out submissions/inputs/mine")
    toolkit("score submissions/sample/delete submissions/sample/duplicate --protocol quick")
    toolkit("score submissions/inputs/mine theirs.tsv --references gold.tsv --protocol quick")
    # A second protocol for one result. It has xCOMET's error spans.
    cache = Path(os.environ["TOOLKIT_CACHE"])
    build_scorers(cache / "scorers", read_table("sample.tsv").outputs)
    toolkit(f"score submissions/sample/delete --protocol {cache}/scorers/pan25.toml")


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    os.environ["TOOLKIT_CACHE"] = str(Path("cache").absolute())
    os.environ["TOOLKIT_DATA"] = str(build_mirror(Path("data").absolute()))
    write_inputs()
    runs = make_models()
    make_results()
    (HERE / "runs.json").write_text(json.dumps(runs, indent=2, ensure_ascii=False) + "\n")
    for name in KEPT:
        if Path(name).is_dir():
            shutil.rmtree(HERE / name, ignore_errors=True)
            shutil.copytree(name, HERE / name, ignore=shutil.ignore_patterns(".lock"))
        else:
            shutil.copy(name, HERE)
