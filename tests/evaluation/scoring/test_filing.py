from pathlib import Path

from evaluation.scoring.filing import is_superseded
from tests.evaluation.scoring.conftest import report, write
from toolkit import read_table
from toolkit.results.folder import find_results


def filed():
    """Each folder's first output, with its name if it is current."""
    return {
        read_table(folder / "submission.tsv").outputs[0]: None if is_superseded(folder) else folder.name
        for folder in find_results(Path("submissions"))
    }


def test_teams_are_named_by_their_folders(score):
    files = ["ann/submission.tsv", "bob/submission.tsv", "cy/run.tsv", "di/run.tsv", "e\x1b[2J.tsv"]
    for file in files:
        write(file, "a\tx")
    found = report(score(*files, "--references", write("r.tsv", "a\t1"), "--json"))
    assert [entry["name"] for entry in found] == ["ann", "bob", "cy-run", "di-run", "e_[2J"]


def test_a_new_table_replaces_the_old_entry_which_is_kept(score):
    write("r.tsv", "a\t1")
    for output, expected in (
        ("x", {"x": "team"}),
        ("y", {"x": None, "y": "team"}),
        ("x", {"x": "team", "y": None}),
    ):
        score(write("team.tsv", f"a\t{output}"), "--references", "r.tsv")
        assert filed() == expected
    assert len(list(Path("submissions").rglob("scores/*.json"))) == 2
    score(write("team.tsv", "a\tNA"), "--references", "r.tsv", fails=True)
    assert filed() == expected and [entry["name"] for entry in report(score("--json"))] == ["team"]


def test_namesakes_that_are_other_entries_stay(toolkit, score):
    write("r.tsv", "a\t1", "b\t2")
    toolkit("run", "duplicate", "--input", "r.tsv", "--out", "submissions/r/team")
    for line in ("a\tfirst", "b\tother rows", "a\tsecond"):
        score(write("team.tsv", line), "--references", "r.tsv")
    current = {output: bool(name) for output, name in filed().items()}
    assert current == {"a": True, "first": False, "other rows": True, "second": True}


def test_two_files_of_one_command_are_two_entries(score):
    Path("team.csv").write_text("toxic_sentence,neutral_sentence,lang\na,y,en\n")
    score(write("team.tsv", "a\tx"), "team.csv", "--references", write("r.tsv", "a\t1"))
    assert len(set(filed().values()) - {None}) == 2
