"""Stored scores are whole, and are reused only where this installation computed them."""

import json
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from evaluation import Scorer
from evaluation.scoring import stored as scores
from evaluation.scoring.references import references_of
from evaluation.scoring.signature import Signature
from tests.evaluation.scoring.conftest import report, write
from toolkit.base.files import file_digest


@pytest.mark.parametrize("suffix", ["json", "tsv"])
@pytest.mark.parametrize(
    "damage", [lambda text: text[: len(text) // 2], lambda text: text.replace('"j": 0.', '"j": 9.')]
)
def test_damaged_scores_are_made_again(toolkit, score, suffix, damage):
    toolkit("run", "duplicate", "--split", "sample", "--out", "out")
    before = score("out", "--json").stdout
    (file,) = Path("out/scores").glob(f"*.{suffix}")
    file.write_text(damage(file.read_text()))
    assert score("out", "--json", "--rows", "rows.tsv").stdout == before


@pytest.fixture
def stored(score):
    """A scored folder's summary, and two pairs of scores that differ."""
    score(write("s.tsv", "a\tx"), "--references", write("r.tsv", "a\t1"))
    (summary,) = Path("submissions/r/s/scores").glob("*.json")
    found = scores.Scores.read(summary)
    rows = scores.read_rows(summary, found)
    other, other_rows = found.model_copy(deep=True), rows.copy()
    other.languages["en"].j = other_rows["j"] = 0.125
    return summary, (found, rows), (other, other_rows)


def test_a_kill_between_the_two_writes_leaves_no_summary(score, stored, monkeypatch):
    summary, (before, _), other = stored
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(scores.Scores, "write", lambda *_: sys.exit())
        scores.save_scores(summary, *other)
    assert not summary.exists()
    assert report(score("s.tsv", "--references", "r.tsv", "--json")) == [before.report()]


def test_scoring_again_writes_nothing_and_a_failed_write_keeps_unchanged_rows(score, stored, monkeypatch):
    summary, first, _ = stored
    monkeypatch.setattr(scores.Scores, "write", lambda *_: sys.exit(1))
    score("s.tsv", "--references", "r.tsv")
    Path("moved.tsv").write_text(Path("r.tsv").read_text())
    score("submissions/r/s", "--references", "moved.tsv", fails=True)
    assert scores.Scores.read(summary) == first[0]


def test_a_second_writer_waits_for_both_files(stored, monkeypatch):
    summary, first, second = stored
    write_summary, waiting = scores.Scores.write, []

    def interleaved(self, path):
        if threading.current_thread() is threading.main_thread():
            waiting.append(pool.submit(scores.save_scores, summary, *second))
            with pytest.raises(TimeoutError):
                waiting[0].result(0.2)
        write_summary(self, path)

    monkeypatch.setattr(scores.Scores, "write", interleaved)
    with ThreadPoolExecutor() as pool:
        scores.save_scores(summary, *first)
    assert scores.read_rows(summary, scores.Scores.read(summary))["j"] == [0.125]


def test_rows_of_another_scoring_are_not_taken(score, stored):
    summary, (before, _), (_, other_rows) = stored
    scores.save_scores(summary, before, other_rows)
    with pytest.raises(ValueError, match="does not add up"):
        scores.read_rows(summary, before)
    assert report(score("s.tsv", "--references", "r.tsv", "--json")) == [before.report()]


def edit(file, change):
    fields = json.loads(Path(file).read_text())
    change(fields)
    Path(file).write_text(json.dumps(fields))


def raise_the_figures(summary):
    edit(summary, lambda fields: fields["languages"]["en"].update(j=0.99))
    header, line = summary.with_suffix(".tsv").read_text().splitlines()
    cells = dict(zip(header.split("\t"), line.split("\t"), strict=True)) | {"j": "0.99"}
    summary.with_suffix(".tsv").write_text("\n".join([header, "\t".join(cells.values()), ""]))
    assert scores.read_rows(summary, scores.Scores.read(summary))["j"] == [0.99]


def swap_the_table(summary):
    table = Path(write("submissions/r/s/submission.tsv", "a\tother"))
    for file in (summary, table.with_name("manifest.json")):
        edit(file, lambda fields: fields.update(submission=file_digest(table)))


def change_the_marks(summary):
    edit(summary, lambda fields: fields.update(marks=[]))


def change_the_manifest(_):
    edit("submissions/r/s/manifest.json", lambda fields: fields.update(seen_rows=[[0, 10**15]]))


@pytest.mark.parametrize("tamper", [raise_the_figures, swap_the_table, change_the_marks, change_the_manifest])
def test_edited_results_are_computed_again(score, stored, tamper):
    summary, _, _ = stored
    assert scores.computed_here(summary)
    tamper(summary)
    assert not scores.computed_here(summary)
    (found,) = report(score("--json"))
    output = "other" if tamper is swap_the_table else "x"
    assert found["languages"]["en"]["j"] == Scorer("light.toml")(["a"], [output], ["1"], "en").j
    assert "estimate" in found["marks"] and scores.computed_here(summary)


def test_only_this_installations_scores_are_reused(score, stored, monkeypatch):
    calls, measure = [], Scorer.measure
    monkeypatch.setattr(Scorer, "measure", lambda *call: calls.append(1) or measure(*call))
    shutil.move("submissions/r/s", "submissions/r/renamed")
    assert report(score("--json"))[0]["name"] == "renamed" and not calls
    score("--force")
    assert len(calls) == 1
    monkeypatch.setenv("TOOLKIT_CACHE", "another installation")
    score()
    assert len(calls) == 2


def test_figures_without_their_table_are_never_taken(score, stored):
    score(write("t.tsv", "a\ty"), "--references", "r.tsv")
    Path("submissions/r/s/submission.tsv").unlink()
    assert not scores.computed_here(stored[0])
    assert "self-reported: s" in score().stderr
    assert ["error" in entry for entry in report(score("--force", "--json", fails=True))] == [True, False]


def test_format_1_opens_whole_under_its_signature(released):
    summaries = sorted(Path("submissions").glob("*/*/scores/*.json"))
    assert len(summaries) == 5
    for summary in summaries:
        written, opened, folder = (
            json.loads(summary.read_text()),
            scores.Scores.read(summary),
            summary.parents[1],
        )
        report = opened.report()
        assert all(
            report[field] == written[field] for field in ("name", "protocol", "signature", "languages")
        )
        assert set(written["marks"]) <= set(opened.marks) and not scores.computed_here(summary)
        assert ("model-written references" in opened.marks) == (written["split"] == "sample")
        assert scores.summary_path(folder, opened.signature) == summary
        lines = summary.with_suffix(".tsv").read_text().splitlines()[1:]
        assert scores.read_rows(summary, opened)["spans"].tolist() == [line.split("\t")[-1] for line in lines]
        assert references_of(folder, opened).digest == opened.signature.references


def test_format_1_finds_its_references_again(score, released):
    for folder in ("submissions/gold/theirs", "submissions/inputs/mine"):
        (summary,) = Path(folder, "scores").glob("*.json")
        assert score(folder, "--json") and len(list(summary.parent.glob("*.json"))) == 2
        assert (
            len({scores.Scores.read(file).signature.references for file in summary.parent.glob("*.json")})
            == 1
        )


def test_j_may_be_the_product_of_the_means():
    signature = Signature(
        protocol="human", metrics={"a": "", "b": ""}, factors=("a", "b"), product_of_means=True
    )
    rows = {"lang": np.array(["en", "en"]), "a": np.array([0, 1]), "b": np.array([1, 0]), "j": np.zeros(2)}
    assert scores.summarise(rows, signature, ["en"])["en"].j == 0.25
