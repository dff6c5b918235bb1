"""What a run writes, and what it must leave alone."""

import json
import zipfile
from pathlib import Path

import pytest

import toolkit as api
from tests.made_systems import make_edition, make_system, manifest, outputs, write
from toolkit.results.folder import Manifest, find_results
from toolkit.tables import read_table

RUN = ("run", "mine", "--split", "sample", "--lang", "en", "--out", "out")


def stored_text(folder):
    return "".join(file.read_text(encoding="utf-8") for file in Path(folder).rglob("*") if file.is_file())


@pytest.mark.parametrize("file", ["manifest.json", "submission.tsv"])
def test_a_users_file_of_a_results_name_is_never_replaced(toolkit, file):
    make_system()
    write(f"out/{file}", '{"name": "my app"}')
    assert "Use --out" in toolkit(*RUN, "--force", fails=True).stderr
    assert stored_text("out") == '{"name": "my app"}'


def test_a_users_scores_and_zip_outlive_a_forced_run(toolkit):
    make_system()
    own = [write(f"out/{name}", "mine") for name in ("scores/a-0123abcd.json", "submission.zip")]
    toolkit(*RUN)
    make_system("row.text.upper()")
    toolkit(*RUN, "--force")
    assert [file.read_text() for file in own] == ["mine", "mine"]


def test_an_edited_table_and_figures_without_their_table_are_kept(toolkit, released):
    make_system("row.text.upper()")
    folder = Path("submissions/sample/duplicate")
    figures = {file.name: file.read_bytes() for file in folder.rglob("*.json")}
    assert (
        "Changed since"
        in toolkit("run", "duplicate", "--split", "sample", "--out", folder, fails=True).stderr
    )
    (folder / "submission.tsv").unlink()
    toolkit(*RUN[:-1], folder)
    assert {file.name: file.read_bytes() for file in (folder / ".earlier").rglob("*.json")} == figures
    assert not (folder / "scores").exists() and find_results(folder) == [folder]

    write(folder / "submission.tsv", "corrected by hand")
    toolkit(*RUN[:-1], folder, "--force")
    assert "corrected by hand" in stored_text(folder / ".earlier")


def test_secrets_are_neither_stored_nor_published(toolkit):
    card = """
        secret = ["phrase"]
        public = ["prompt"]
        settings = { api_key_2 = "", phrase = "", prompt = "", client = "", beams = 1 }
    """
    make_system("toolkit.Fallback(f'refused {self.settings.api_key_2}')", card)
    given = ["api_key_2=hunter2", "phrase=sesame", "prompt=/no_think", "client=acme", "beams=4"]
    folder = Path(toolkit(*RUN[:-2], *(f"--set={one}" for one in given)).stdout.strip())
    assert "hunter2" not in stored_text(folder) and "sesame" not in stored_text(folder)
    shown = Manifest.read(folder / "manifest.json").public()
    assert "acme" not in shown.model_dump_json() and "beams=4" in folder.name
    assert (shown.settings["prompt"], shown.settings["beams"]) == ("/no_think", 4)
    other_key = [f"--set={one}" for one in (*given, "api_key_2=other")]
    assert "settings" in toolkit(*RUN[:-1], folder, *other_key, fails=True).stderr


def test_a_released_manifest_does_not_give_away_its_key(released):
    key = manifest("submissions/inputs/mine")["settings"]["api_key"]
    assert key not in Manifest.read(Path("submissions/inputs/mine/manifest.json")).model_dump_json()


def test_references_stay_in_their_file_which_the_result_remembers(toolkit):
    write("gold.csv", "a,b,id\nyou daft thing,you dear thing,7\n")
    toolkit("run", "duplicate", "--input=gold.csv", "--lang=en", "--columns=input=a,reference=b", "--out=out")
    assert "dear" not in stored_text("out")
    found = manifest("out")
    assert (found["references"], found["columns"]["reference"]) == ("../gold.csv", ["b"])


def test_references_among_a_tables_further_columns_are_not_copied():
    table = api.Table("mine", [api.Row("daft", "en")], extras={"id": ["7"], "reference_2": ["dear"]})
    assert read_table(api.run("duplicate", input=table) / "submission.tsv").extras == {"id": ["7"]}


@pytest.mark.parametrize("suffix", [".tsv", ".csv", ".jsonl", ".json", ".parquet", ".xlsx", ".zip"])
def test_out_may_name_a_file(toolkit, suffix):
    make_system("'=' + row.text")
    file = Path(f"x{suffix}")
    for _ in range(2):
        assert toolkit(*RUN[:-1], file).stdout == f"{file}\n"
    assert read_table(file).outputs == outputs("submissions/sample/mine-en")
    assert zipfile.is_zipfile(file) == (suffix in (".zip", ".xlsx"))


def test_out_gives_tiras_form_for_ids_and_never_replaces_the_input(toolkit):
    write("in.jsonl", '{"id": "a1", "text": "daft"}\n')
    command = ("run", "duplicate", "--input", "in.jsonl", "--lang", "en", "--out")
    toolkit(*command, "x.jsonl")
    assert json.loads(Path("x.jsonl").read_text()) == {"id": "a1", "text": "daft"}
    assert "this command reads" in toolkit(*command, "in.jsonl", fails=True).stderr


def test_an_edition_has_results_of_its_own_in_any_language(toolkit):
    folder = Path(toolkit("run", "duplicate", "--edition", make_edition()).stdout.strip())
    assert folder == Path("submissions/iberian-2027/test/duplicate")
    assert manifest(folder)["rows"] == {"pt-BR": 1, "es": 1, "ca": 1}
    other = make_edition("other", "Another")
    assert "edition" in toolkit("run", "duplicate", "--edition", other, "--out", folder, fails=True).stderr


def test_a_language_that_a_system_lacks_costs_no_other_rows(toolkit):
    make_system("row.text.upper()", 'languages = "pt, es"')
    command = ("run", "mine", "--edition", make_edition(), "--out", "out")
    assert "does not support ca" in toolkit(*command, "--lang", "es,ca", fails=True).stderr
    assert "does not support Catalan (ca): 1" in toolkit(*command).stderr
    assert outputs("out") == ["QUE FILME PARVO", "QUÉ TONTO ERES", "ets un ruc"]


@pytest.mark.parametrize("where", [{"card": "recipes.paper.languages = 'en'"}, {"body": "languages = 'en'"}])
def test_one_language_may_be_written_without_a_list(where):
    assert api.load_system(make_system(**where)).languages == ("en",)


def test_a_system_can_ask_whether_all_inputs_are_toxic():
    system, edition = make_system("f'{toolkit.all_inputs_toxic()}.'"), make_edition()
    mixed = make_edition("mixed", "Mixed", "all_toxic = false")
    cases = [{"split": "sample"}, {"input": "iberia/test.tsv", "edition": edition}]
    cases += [{"input": "iberia/test.tsv"}, {"edition": mixed}]
    assert [outputs(api.run(system, **case, force=True))[0] for case in cases] == ["True."] * 2 + [
        "False."
    ] * 2
    assert api.detox(system, ["daft"], "en") == ["False."]


@pytest.mark.parametrize(
    "mistake", ["--split=samples", "--lang=xx", "--limit=0", "--device=gpu", "--out=mine/system.py"]
)
def test_a_cheap_mistake_is_reported_before_the_system_is_asked_anything(toolkit, mistake):
    make_system(body="def provenance(self): Path('downloaded').touch()")
    toolkit("run", "mine", "--split=sample", mistake, fails=True)
    assert not Path("downloaded").exists()


def test_a_system_may_extend_another(toolkit):
    make_system("self.settings.a + self.settings.b", "settings = { a = 'x', b = 'y' }").rename("base")
    write("mine/system.toml", "extends = '../base'\nsettings.b = 'z'")
    toolkit(*RUN)
    assert (outputs("out")[0], manifest("out")["system"]) == ("xz", "mine")
    write("base/system.py", Path("base/system.py").read_text() + "\n")
    assert "code" in toolkit(*RUN, fails=True).stderr
