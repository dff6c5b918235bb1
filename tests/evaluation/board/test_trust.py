import json
import re
from pathlib import Path

import pytest

from evaluation.board import leaderboard, render
from tests.boards import (
    by_name,
    forget_receipts,
    page_texts,
    reference,
    write_result,
    write_table,
)
from toolkit.task.languages import PARALLEL

DEV = Path("submissions/dev")


def test_scores_from_elsewhere_cannot_take_a_rank(boards, toolkit):
    write_result(DEV / "forged", 0.99, languages=[*PARALLEL, "it"])
    forget_receipts()
    for name, quality in {"honest": 0.5, "tableless": 0.9, "edited": 0.9}.items():
        write_result(DEV / name, quality, languages=PARALLEL)
    (DEV / "tableless/submission.tsv").unlink()
    write_table(DEV / "edited/submission.tsv", [("a", "b", "en")])
    (board,) = boards()
    honest, *others = board["entries"]
    assert (honest["name"], honest["marks"], honest["rank_ranges"]) == ("honest", [], {"AvgP": [1, 1]})
    assert len(others) == 3
    for entry in others:
        assert entry["marks"] == ["self-reported"]
        assert not any(figure["rank"] for figure in entry["figures"]["j"].values())
    lines = toolkit("leaderboard", "--format", "markdown").stdout.splitlines()
    assert ["**" in line for line in lines if "forged" in line or "honest" in line] == [True, False]
    assert len(page_texts(render(leaderboard(), "html"))["en"]["outputs"][0]) == 2


def test_a_fresh_clone_shows_figures_and_says_what_it_lacks(boards, toolkit):
    write_result(DEV / "a", 0.61)
    write_result(DEV / "b", 0.6)
    for file in list(DEV.rglob("*.tsv")):
        file.unlink()
    (board,) = boards()
    assert [entry["ranks"]["AvgP"] for entry in board["entries"]] == [1, 2]
    assert board["entries"][0]["figures"]["j"]["AvgP"]["low"] is None
    for format in ("table", "markdown", "latex", "html"):
        shown = toolkit("leaderboard", "--format", format)
        assert "No row scores" in shown.stdout and "self-reported" in shown.stdout and not shown.stderr


def change_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def summary(folder):
    return next(folder.glob("scores/*.json"))


def change_rows(folder, change):
    rows = summary(folder).with_suffix(".tsv")
    rows.write_text(change(rows.read_text()))


DAMAGE = {
    "manifest": lambda folder: (folder / "manifest.json").write_text("{"),
    "nested": lambda folder: (folder / "manifest.json").write_text("[" * 100_000),
    "huge": lambda folder: change_rows(folder, lambda text: re.sub(r"\t0\.\d+", r"\t1e308", text, count=4)),
    "summary": lambda folder: summary(folder).write_text("[]"),
    "stale": lambda folder: change_json(summary(folder), submission="0"),
    "empty": lambda folder: change_json(summary(folder), languages={}),
    "columns": lambda folder: change_json(summary(folder), columns=["j"]),
    "groups": lambda folder: change_json(summary(folder), groups={"G": ["no language"]}),
    "cut": lambda folder: change_rows(folder, lambda text: text[:500]),
    "keys": lambda folder: change_rows(folder, lambda text: re.sub(r"(?m)^(\d+\t)\w{4}", r"\g<1>0000", text)),
    "short keys": lambda folder: change_rows(folder, lambda text: re.sub(r"(?m)^(\d+\t)\w{4}", r"\1", text)),
    "nan": lambda folder: change_rows(folder, lambda text: re.sub(r"\t0\.\d+", r"\tnan", text, count=4)),
}


def test_damaged_entries_are_listed_with_their_errors_and_the_rest_shown(toolkit, tmp_path):
    long_name = "n" * 250
    for name in ("fine", long_name, *DAMAGE):
        write_result(DEV / name, languages=["en", "ru"])
    for name, damage in DAMAGE.items():
        damage(DEV / name)
    change_json(DEV / "fine/manifest.json", seconds=float("nan"), settings={"a": "\ud800"}, surprise=1)
    shown = toolkit("leaderboard", DEV.absolute(), "--json")
    report = json.loads(shown.stdout)
    assert by_name(report["boards"][0]).keys() == {"fine", long_name}
    assert {error["name"] for error in report["errors"] if error["error"]} == DAMAGE.keys()
    assert "NaN" not in shown.stdout
    assert shown.stderr.count("Warning") == len(DAMAGE) and tmp_path.name not in shown.stdout
    for format in ("table", "latex", "html"):
        assert "fine" in toolkit("leaderboard", "--format", format).stdout


def test_an_entry_that_copies_private_references_is_marked_and_unranked(boards):
    write_result(DEV / "copier", 1.0, output=reference)
    write_result(DEV / "honest", 0.5)
    honest, copier = boards()[0]["entries"]
    assert (honest["ranks"]["AvgP"], copier["ranks"]["AvgP"]) == (1, None)
    assert copier["marks"] == ["copies the references"]


def test_a_replaced_entry_leaves_the_board(boards):
    write_result(DEV / "team")
    (write_result(DEV / "team-0a1b2c", 0.9) / "superseded").touch()
    assert list(by_name(boards()[0])) == ["team"]


@pytest.mark.parametrize(
    "name", ["notes.txt", "gold.csv", "index.html", "paper.tex", "README.md", "mine.json"]
)
def test_out_replaces_only_what_the_toolkit_wrote(toolkit, name):
    write_result(DEV / "a", languages=["en"])
    toolkit("leaderboard", "--out", name)
    toolkit("leaderboard", "--out", name, "--metric", "sta")
    Path(name).write_text("my own work")
    assert "overwrite" in toolkit("leaderboard", "--out", name, fails=True).stderr
    assert Path(name).read_text() == "my own work"
