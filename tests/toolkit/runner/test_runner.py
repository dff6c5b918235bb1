import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import toolkit as api
from toolkit.base.files import locked
from toolkit.tables import read_table

SYSTEM = """
import os, signal
from pathlib import Path
from toolkit import Fallback, System

class Shout(System):
    chunk_size = 10

    def submit(self, rows):
        if self.settings.model:
            self.runtime.checkpoint(self.settings.model)
        with open("calls", "a") as calls:
            calls.write("x" * len(rows))
        if Path("calls").stat().st_size == 30:
            if os.environ.get("FAULT") == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            if os.environ.get("FAULT") == "raise":
                raise ValueError("boom")
        return [row.text.upper() + self.settings.end for row in rows]
"""


def make_system(code=SYSTEM, card='[settings]\nend = "!"\nmodel = ""\n'):
    folder = Path("shout")
    folder.mkdir(exist_ok=True)
    (folder / "system.py").write_text(code)
    (folder / "system.toml").write_text(card)
    return folder


def returning(expression):
    body = f"class S(System):\n    def submit(self, rows):\n        return {expression}\n"
    return make_system("from toolkit import Fallback, System\n" + body, "")


def rows_computed():
    return Path("calls").stat().st_size


def manifest(folder="out"):
    return json.loads(Path(folder, "manifest.json").read_text())


RUN = ("run", "shout", "--split", "sample", "--out", "out")


@pytest.fixture
def interrupted(toolkit, monkeypatch):
    """A run that raised in its third chunk, with a model and a data file."""
    make_system(card='[settings]\nend = "!"\nmodel = "weights"\n')
    Path("weights/1_Dense").mkdir(parents=True)
    Path("weights/1_Dense/model.safetensors").write_bytes(b"1")
    Path("shout/prompt.txt").write_text("a")
    monkeypatch.setenv("FAULT", "raise")
    message = toolkit(*RUN, fails=True).stderr
    monkeypatch.delenv("FAULT")
    return message


def test_a_run_writes_the_submission_and_its_manifest(toolkit):
    make_system()
    assert toolkit(*RUN, "--lang", "en,DE", "--limit", 3, "--set", "end=?").stdout == "out\n"
    table = read_table("out/submission.tsv")
    assert table.outputs == [row.text.upper() + "?" for row in table.rows]
    found = manifest()
    assert (found["format"], found["system"], found["rows"]) == (2, "shout", {"de": 3, "en": 3})
    assert found["settings"]["end"] == "?"


def test_a_system_that_raises_keeps_its_finished_rows(toolkit, interrupted):
    assert "ValueError: boom" in interrupted and "system.py, line" in interrupted and "20 rows" in interrupted
    assert not Path("out/submission.tsv").exists()
    toolkit(*RUN)
    assert rows_computed() == 130
    assert list(manifest()["models"]) == ["weights"]
    assert not list(Path("out").glob(".unfinished*"))


def test_a_kill_loses_one_chunk_even_with_a_torn_line(toolkit):
    make_system()
    killed = subprocess.run([sys.executable, "-m", "toolkit", *RUN], env=os.environ | {"FAULT": "kill"})
    assert killed.returncode == -9
    with next(Path("out").glob(".unfinished*")).open("a") as journal:
        journal.write('{"format": 1, "ident')
    toolkit(*RUN)
    assert rows_computed() == 130
    toolkit(*RUN[:-1], "clean")
    assert Path("out/submission.tsv").read_bytes() == Path("clean/submission.tsv").read_bytes()


@pytest.mark.parametrize("file", ["shout/system.py", "shout/prompt.txt", "weights/1_Dense/model.safetensors"])
def test_changed_code_data_or_weights_start_over(toolkit, interrupted, file):
    Path(file).write_bytes(Path(file).read_bytes() + b"\n")
    assert "Starting over" in toolkit(*RUN).stderr
    assert rows_computed() == 150


@pytest.mark.parametrize("change", [("--set", "end=?"), ("--seed", 1)])
def test_changed_settings_start_over(toolkit, interrupted, change):
    toolkit(*RUN, *change)
    assert rows_computed() == 150


def test_a_finished_result_is_replaced_only_when_forced(toolkit):
    make_system()
    toolkit(*RUN)
    before = Path("out/submission.tsv").read_bytes()
    assert "up to date" in toolkit(*RUN).stderr
    assert "settings" in toolkit(*RUN, "--set", "end=?", fails=True).stderr
    assert (rows_computed(), Path("out/submission.tsv").read_bytes()) == (120, before)
    Path("out/scores").mkdir()
    toolkit(*RUN, "--set", "end=?", "--force")
    assert Path("out/submission.tsv").read_bytes() != before
    assert not Path("out/scores").exists()


def test_a_table_made_elsewhere_is_not_replaced(toolkit):
    Path("out").mkdir()
    Path("out/submission.tsv").write_text("mine")
    toolkit("run", "duplicate", *RUN[2:], fails=True)
    assert Path("out/submission.tsv").read_text() == "mine"


def test_two_runs_cannot_share_a_folder(toolkit):
    with locked(Path("out")):
        assert "Another command" in toolkit("run", "duplicate", *RUN[2:], fails=True).stderr


def test_default_names_keep_trials_apart(toolkit):
    make_system()
    variants = [(), ("--limit", 2), ("--lang", "en"), ("--set", "end=?")]
    names = [Path(toolkit(*RUN[:4], *variant).stdout.strip()).name for variant in variants]
    assert names[:3] == ["shout", "shout-limit2", "shout-en"]
    assert len(set(names)) == 4


def test_outputs_that_would_void_the_file_fall_back(toolkit):
    returning('["", "NA", None, float("nan"), "a\\0b", "\\ud800", Fallback("refused"), "fine"]')
    assert "7 rows fell back" in toolkit(*RUN, "--lang", "en").stderr
    table = pd.read_csv("out/submission.tsv", sep="\t")
    assert list(table.neutral_sentence) == [*table.toxic_sentence[:7], "fine"]
    assert manifest()["fallbacks"]["refused"] == [6]


@pytest.mark.parametrize(
    ("expression", "cause"),
    [("['a']", "1 outputs for 8 rows"), ("'abcdefgh'", "1 outputs"), ("[[]] * 8", "a list")],
)
def test_a_broken_contract_is_named(toolkit, expression, cause):
    returning(expression)
    assert cause in toolkit(*RUN, "--lang", "en", fails=True).stderr


def test_ids_are_carried_and_lang_fills_in(toolkit):
    Path("in.jsonl").write_text('{"id": "007", "text": " a \\"b\\"\\nc "}\n')
    toolkit("run", "duplicate", "--input", "in.jsonl", "--lang", "tt", "--out", "out")
    table = read_table("out/submission.tsv")
    assert (table.rows, table.extras) == ([(' a "b"\nc ', "tt")], {"id": ["007"]})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["delet"], "Did you mean 'delete'"),
        (["delete", "--recipe", "tiny"], "Unknown recipe"),
        (["delete", "--set", "lexicn=x"], "Did you mean 'lexicon'"),
        (["delete", "--set", "lexicon"], "KEY=VALUE"),
        (["delete", "--split", "samples"], "Did you mean 'sample'"),
        (["delete", "--lang", "xx"], "Unknown language"),
        (["delete", "--split", "sample", "--limit", "0"], "--limit"),
        (["delete"], "TOOLKIT_DATA"),
    ],
)
def test_mistakes_get_a_message(toolkit, arguments, cause):
    assert cause in toolkit("run", *arguments, fails=True).stderr


def test_unsupported_languages_are_refused_before_any_work(toolkit):
    make_system(card='languages = ["en"]\n[settings]\nend = ""\nmodel = ""')
    assert "does not support ja" in toolkit(*RUN, "--lang", "en,ja", fails=True).stderr
    assert "--lang en" in toolkit(*RUN, fails=True).stderr
    assert not Path("calls").exists()


def test_a_new_system_works_as_it_is(toolkit):
    toolkit("new", "mine")
    assert toolkit("detox", "mine", "That was stupid.", "--lang", "en").stdout == "That was unwise.\n"
    piped = toolkit("detox", "mine", "--lang", "en", "--recipe", "gentle", stdin="stupid\n\nok\n")
    assert piped.stdout == "surprising\n\nok\n"
    assert "already exists" in toolkit("new", "mine", fails=True).stderr
    assert "nothing to train" in toolkit("train", "mine", fails=True).stderr


def test_the_python_api():
    folder = api.run("baselines/duplicate", split="sample", languages=["he"])
    assert folder == Path("submissions/sample/duplicate-he")
    assert api.detox(api.load_system(make_system(), settings={"end": "."}), ["hi"], "en") == ["HI."]


@pytest.mark.parametrize(
    "file", ["shout/prompt.md", "shout/lists/de.txt", "../cache/trained/shout/paper/w.txt"]
)
def test_a_new_file_or_training_outdates_a_result(toolkit, file):
    make_system()
    toolkit(*RUN)
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text("new")
    assert "Changed since" in toolkit(*RUN, fails=True).stderr


def test_a_systems_own_log_does_not_stop_it_resuming(toolkit, monkeypatch):
    make_system(SYSTEM.replace('"calls"', '"shout/calls"'))
    monkeypatch.setenv("FAULT", "raise")
    toolkit(*RUN, fails=True)
    assert "Resuming after 20" in toolkit(*RUN).stderr
    assert "up to date" in toolkit(*RUN).stderr


def test_other_jobs_and_undone_edits_cost_no_rows(toolkit, interrupted):
    Path("shout/system.py").write_text(SYSTEM.replace("return [", "return 1 / 0 or ["))
    toolkit(*RUN, fails=True)
    toolkit(*RUN, "--limit", 1, fails=True)
    Path("shout/system.py").write_text(SYSTEM)
    assert "Resuming after 20" in toolkit(*RUN).stderr


def test_a_changed_data_set_outdates_a_result(toolkit):
    folder = Path(os.environ["TOOLKIT_DATA"], "textdetox/multilingual_toxic_lexicon/data")
    folder.mkdir(parents=True)
    for term, fails in (("stupid", False), ("idiot", True)):
        pd.DataFrame({"text": [term]}).to_parquet(folder / "en-00000-of-00001.parquet")
        result = toolkit("run", "delete", *RUN[2:], "--lang", "en", fails=fails)
    assert "data set textdetox/multilingual_toxic_lexicon" in result.stderr


def test_the_seed_reaches_a_systems_generators(toolkit):
    returning("[str(__import__('random').random()) + '.' for _ in rows]")
    for out, seed in (("a", 1), ("b", 1), ("c", 2)):
        toolkit(*RUN[:-1], out, "--seed", seed)
    a, b, c = (Path(out, "submission.tsv").read_bytes() for out in "abc")
    assert a == b != c


def test_validate_notices_rows_lost_from_a_run_on_a_file(toolkit):
    Path("in.txt").write_text("one\ntwo\n")
    toolkit("run", "duplicate", "--input", "in.txt", "--lang", "en", "--out", "out")
    Path("out/submission.tsv").write_text(
        "".join(Path("out/submission.tsv").read_text().splitlines(True)[:2])
    )
    assert "its run had 2" in toolkit("validate", "out", fails=True).output


def test_a_result_goes_by_its_name_and_a_rerun_removes_its_zip(toolkit):
    make_system()
    toolkit(*RUN[:4])
    packed = Path(toolkit("pack", "shout").stdout.strip())
    assert packed == Path("submissions/sample/shout/submission.zip") and packed.is_file()
    make_system(SYSTEM.replace("upper", "lower"))
    toolkit(*RUN[:4], "--force")
    assert not packed.exists()


def test_one_key_of_a_table_keeps_the_others_defaults():
    declared = """
from toolkit import Settings, System
from toolkit.generation.settings import Decoding

class Mine(System):
    class Settings(Settings):
        decoding: Decoding = Decoding(beams=4)
        words: dict[str, str] = {"a": "b"}

    def submit(self, rows): ...
"""
    changes = {"decoding.n_best": 2, "words.c": "d"}
    settings = api.load_system(make_system(declared, ""), settings=changes).settings
    assert (settings.decoding.beams, settings.decoding.n_best, settings.words) == (4, 2, {"a": "b", "c": "d"})


def test_a_new_system_cannot_hide_a_built_in_one(toolkit):
    assert "built-in" in toolkit("new", "delete", fails=True).stderr


def test_swapped_columns_are_named(toolkit):
    make_system()
    toolkit(*RUN)
    table = Path("out/submission.tsv").read_text(encoding="utf-8").partition("\n")[2]
    Path("swapped.tsv").write_text(f"neutral_sentence\ttoxic_sentence\tlang\n{table}", encoding="utf-8")
    assert "Swap the two" in toolkit("validate", "swapped.tsv", "--split", "sample", fails=True).stdout


def test_an_edit_of_the_same_size_and_time_is_run(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    for case, expected in (("upper", "HI"), ("lower", "hi")):
        folder = returning(f"[row.text.{case}() for row in rows]")
        os.utime(folder / "system.py", (0, 0))
        assert api.detox(folder, ["Hi"], "en") == [expected]
