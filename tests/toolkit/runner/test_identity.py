"""A result is up to date exactly while all that decided its outputs is unchanged."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import toolkit as api
from tests.made_systems import make_system, manifest, outputs, write
from toolkit.base.files import ROOT
from toolkit.system import code

RUN = ("run", "mine", "--split", "sample", "--lang", "en", "--out", "out")
LOAD_BY_PATH = """
import importlib.util
spec = importlib.util.spec_from_file_location("helper", "lib/by_path.py")
helper = importlib.util.module_from_spec(spec)
spec.loader.exec_module(helper)
"""


def edit(file, old, new):
    """An edit that keeps the file's size and time, and so fools Python's bytecode cache."""
    before = os.stat(file)  # noqa: PTH116
    write(file, Path(file).read_text().replace(old, new))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def assert_outdated_by_editing(toolkit, file):
    toolkit(*RUN)
    assert "up to date" in toolkit(*RUN).stderr
    edit(file, "old", "new")
    assert "Changed since" in toolkit(*RUN, fails=True).stderr
    toolkit(*RUN, "--force")
    assert set(outputs("out")) == {"new"}


@pytest.mark.parametrize(
    ("top", "output", "file"),
    [
        ("import outer_helper", "outer_helper.WORD", "lib/inner_helper.py"),
        ("", "__import__('outer_helper').WORD", "lib/inner_helper.py"),
        ("import runpy", "runpy.run_path('lib/inner_helper.py')['WORD']", "lib/inner_helper.py"),
        ("from .parts import words", "words.WORD", "mine/parts/words.py"),
    ],
)
def test_an_edited_module_outdates_a_result_and_is_run(toolkit, monkeypatch, top, output, file):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    for name in ("outer_helper", "inner_helper"):  # another test's
        sys.modules.pop(name, None)
    write("lib/outer_helper.py", "from inner_helper import WORD")
    write(file, "WORD = 'old'")
    monkeypatch.syspath_prepend(Path("lib").absolute())
    make_system(output, top=top)
    assert_outdated_by_editing(toolkit, file)


@pytest.mark.parametrize(
    ("setting", "output"),
    [
        ("lists", "Path(self.settings.folder, 'en/rude/word.txt').read_text()"),
        ("lists/", "os.popen(f'cat {self.settings.folder}en/rude/word.txt').read()"),
        ("", "Path('lists/en/rude/word.txt').read_text()"),
        ("", "str(numpy.loadtxt('lists/en/rude/word.txt', str))"),
        ("", "ThreadPoolExecutor().submit(lambda: Path('lists/en/rude/word.txt').read_text()).result()"),
    ],
)
def test_an_edited_data_file_outdates_a_result(toolkit, setting, output):
    top = "import os, numpy; from concurrent.futures import ThreadPoolExecutor"
    make_system(output, f"settings.folder = '{setting}'", top=top)
    assert_outdated_by_editing(toolkit, write("lists/en/rude/word.txt", "old"))


@pytest.mark.parametrize("file", ["word.txt", "mine/word.txt"])
def test_data_that_is_read_on_import_is_read_again(toolkit, file):
    make_system("WORD", top=f"WORD = Path('{file}').read_text()")
    assert_outdated_by_editing(toolkit, write(file, "old"))


def test_an_edited_helper_that_is_loaded_by_its_path_outdates_a_result(toolkit, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # this helper's loader is the user's own
    make_system("helper.WORD", top=LOAD_BY_PATH)
    assert_outdated_by_editing(toolkit, write("lib/by_path.py", "WORD = 'old'"))


def test_data_that_is_named_like_a_log_outdates_a_result(toolkit):
    make_system("Path('mine/words.out').read_text()")
    assert_outdated_by_editing(toolkit, write("mine/words.out", "old"))


def test_filling_an_empty_file_outdates_a_result(toolkit):
    make_system("Path('words.txt').read_text() or row.text")
    write("words.txt", "")
    toolkit(*RUN)
    write("words.txt", "new")
    assert "Changed since: path words.txt" in toolkit(*RUN, fails=True).stderr


def test_an_edit_to_a_system_that_another_loads_outdates_a_result(toolkit):
    make_system("'old'").rename("inner")
    make_system("toolkit.load_system('inner').submit([row])[0]")
    assert_outdated_by_editing(toolkit, "inner/system.py")


def test_a_word_that_is_also_a_folder_is_no_path(toolkit):
    make_system(card="settings.target = 'tt'")
    write("tt/notes.txt", "old")
    toolkit(*RUN)
    write("tt/notes.txt", "new")
    assert "up to date" in toolkit(*RUN).stderr


def test_a_log_that_a_setting_names_outdates_nothing(toolkit):
    make_system("str(Path(self.settings.log).write_text(row.text))", "settings.log = 'calls.txt'")
    write("calls.txt", "from yesterday")
    toolkit(*RUN)
    assert "up to date" in toolkit(*RUN).stderr


def test_a_run_depends_on_the_toolkit_code_that_it_imports_but_not_on_comments(monkeypatch):
    copy = Path("copy").absolute()
    shutil.copytree(
        ROOT / "toolkit", copy / "toolkit", ignore=shutil.ignore_patterns("*.jsonl", "__pycache__")
    )
    monkeypatch.setattr(code, "ROOT", copy)
    monkeypatch.setattr(code, "_OWN_FOLDERS", (str(copy),))
    digests = []
    for file, added in (
        ("cli/demo", "x = 1"),
        ("hub/cards", "x = 1"),
        ("task/rows", "# why"),
        ("task/rows", "x = 1"),
    ):
        with (copy / "toolkit" / f"{file}.py").open("a") as source:
            source.write(f"{added}\n")
        code._toolkit_digest.cache_clear()  # as in a new process
        digests.append(code.code_digests([ROOT / "baselines" / "duplicate"])["toolkit code"])
    assert digests[0] == digests[1] == digests[2] != digests[3]


def test_force_starts_over_and_an_interrupted_forced_run_resumes(toolkit, monkeypatch):
    body = "chunk_size = 2\ncount = iter(range(10**6))"
    output = "os.environ['WORD'] if next(self.count) != int(os.environ['STOP']) else 1 / 0"
    make_system(output, top="import os", body=body)
    for word, stop, options in (
        ("a", 4, ()),
        ("b", -1, ("--force",)),
        ("c", 17, ("--force",)),
        ("d", -1, ()),
    ):
        monkeypatch.setenv("WORD", word)
        monkeypatch.setenv("STOP", str(stop))
        toolkit(*RUN, *options, fails=stop > 0)
        if word in "bc":
            assert outputs("out") == ["b"] * 8
    assert outputs("out") == ["c"] * 4 + ["d"] * 4


def test_every_run_of_a_loaded_system_records_its_data_sets(toy_mirror):
    system = api.load_system("delete")
    api.detox(system, ["stupid cat"], "en")
    for out in ("one", "two"):
        api.run(system, split="holdout", languages="en", limit=1, out=out)
        assert list(manifest(out)["datasets"]) == ["textdetox/multilingual_toxic_lexicon"]


def test_a_loaded_system_reads_changed_data_again():
    body = "word = functools.cached_property(lambda self: Path('word.txt').read_text())"
    system = api.load_system(make_system("self.word", top="import functools", body=body))
    for word in ("old", "new"):
        write("word.txt", word)
        assert set(outputs(api.run(system, split="sample", out=word))) == {word}


def test_a_kept_input_counts_as_a_fallback(toolkit):
    make_system("Kept(row.text)", top="from toolkit.generation.text import Kept")
    assert "8 rows fell back" in toolkit(*RUN).stderr


def test_a_library_that_is_imported_late_is_seeded_like_one_at_the_top():
    for out, top in (("late", ""), ("early", "import numpy.random")):
        make_system("f\"{__import__('numpy').random.rand()}.\"", top=top)
        subprocess.run([sys.executable, "-m", "toolkit", *RUN[:-1], out], check=True)
    assert outputs("late") == outputs("early")
