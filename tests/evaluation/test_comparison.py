import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest

from evaluation import Scorer
from evaluation.board import leaderboard
from evaluation.comparison import compare, explain
from evaluation.metrics import Detailed
from evaluation.statistics import holm
from tests.boards import forget_receipts, reference, write_edition, write_result, write_table
from toolkit.base.errors import ToolkitError

DEV = Path("submissions/dev")


def test_a_gain_is_measured_and_traced_to_its_metric(toolkit):
    write_result(DEV / "new", 0.8, spans="0:4:major", output=lambda lang, index: f"[red] {lang} {index}")
    write_result(DEV / "old", 0.5, shuffle=True)
    found = json.loads(toolkit("compare", "new", DEV / "old", "--json", "--private-references").stdout)
    average = found["averages"]["AvgP"]
    assert 0 < average["low"] < average["difference"] < average["high"] and average["p"] < 0.001
    assert average["parts"] == pytest.approx({"sta": average["difference"], "sim": 0, "fl": 0}, abs=1e-6)
    gaps = [abs(row["difference"]) for row in found["rows"]]
    assert len(gaps) == 5 and gaps == sorted(gaps, reverse=True)
    for row in found["rows"]:
        number = row["input"].split()[-1]
        assert row["a"]["text"].split()[-1] == row["b"]["text"].split()[-1] == number in row["references"][0]
    text = toolkit("compare", "new", "old").stdout
    assert "A is better, mostly by STA" in text and "major: “[red”" in text and "[red] " in text
    assert "…" not in text


def test_it_agrees_with_the_leaderboard():
    write_result(DEV / "a", 0.7)
    write_result(DEV / "b", 0.7, noise=1)
    (board,) = leaderboard()
    found, figures = compare("a", "b").averages["AvgP"], {e.name: e.figures["j"] for e in board.entries}
    assert found.p == pytest.approx(board.p_values["AvgP"]["a"]["b"], abs=1e-3)
    assert found.difference == pytest.approx(
        figures["a"]["AvgP"].value - figures["b"]["AvgP"].value, abs=1e-7
    )


def test_identical_outputs_do_not_differ():
    write_result(DEV / "a")
    write_result(DEV / "b", shuffle=True)
    found = compare("a", "b")
    assert {(one.difference, one.low, one.high, one.p, one.ties) for one in found.languages.values()} == {
        (0, 0, 0, 1, 20)
    }
    assert not found.rows


def test_a_partial_entry_is_compared_on_its_rows_without_an_average():
    write_result(DEV / "whole")
    write_result(DEV / "few", limit=4, languages=["en", "ru"])
    found = compare("whole", "few")
    assert {lang: one.n for lang, one in found.languages.items()} == {"en": 4, "ru": 4}
    assert (found.averages, found.marks["b"]) == ({}, ["partial"])


def test_shapley_values():
    a, b = np.array([[1.0], [1.0], [0.5], [0.5]]), np.array([[0.0], [0.0], [0.5], [0.0]])
    assert explain(a, b).ravel() == pytest.approx([0.25, 0.25, 0])
    assert explain(np.ones((5, 1)), np.zeros((5, 1))).ravel() == pytest.approx([0.25] * 4)
    a, b = np.array([[0.9], [0.5], [0.45]]), np.array([[0.5], [0.7], [0.35]])
    assert explain(a, b).ravel() == pytest.approx([0.4 * 0.6, -0.2 * 0.7])


def test_several_systems_against_one_in_every_format(toolkit):
    for number, name in enumerate(("base", "a", "b", "c")):
        write_result(DEV / name, 0.6 + number / 50, noise=number, languages=["en", "ru"])
    report = json.loads(toolkit("compare", "a", "b", "c", "base", "--json").stdout)
    means = [one["averages"]["Mean"] for one in report["comparisons"]]
    assert (report["baseline"], [one["a"] for one in report["comparisons"]]) == ("base", ["a", "b", "c"])
    assert [mean["p_holm"] for mean in means] == pytest.approx(holm([mean["p"] for mean in means]))
    (board,) = leaderboard(baseline="base")
    on_the_board = {entry.name: entry.figures["j"]["Mean"].baseline_p for entry in board.entries}
    assert [on_the_board[name] for name in "abc"] == pytest.approx([m["p_holm"] for m in means], abs=2e-3)
    toolkit("compare", "--baseline", "base", "a", "b", "c", "--out", "gains.csv")
    assert len(list(csv.DictReader(io.StringIO(Path("gains.csv").read_text())))) == 9
    for format in ("table", "markdown", "latex"):
        assert (
            f"{means[2]['difference']:+.3f}"[2:]
            in toolkit("compare", *"abc", "base", "--format", format).stdout
        )
    assert "at least two" in toolkit("compare", "a", fails=True).stderr


@pytest.mark.parametrize("public", [True, False])
def test_only_public_references_are_quoted(toolkit, public):
    edition = write_edition(
        Path("cup/edition.toml"), {"Iberian": ["es", "pt"]}, public=public, model_written=True
    )
    write_result(DEV / "human", 0.9, output=reference, edition=edition)
    write_result(DEV / "plain", 0.5, edition=edition)
    assert list(compare("human", "plain").averages) == ["Iberian"]
    for format in ("table", "json"):
        text = toolkit("compare", "human", "plain", "--format", format).stdout
        assert ("polite" in text) == public and "model-written" in text and "mild" in text


def test_scores_from_elsewhere_are_marked():
    write_result(DEV / "theirs", 0.99)
    forget_receipts()
    write_result(DEV / "ours")
    assert compare("theirs", "ours").marks == {"a": ["self-reported"], "b": []}
    (DEV / "ours/submission.tsv").unlink()
    found = compare("theirs", "ours")
    assert (found.marks["b"], found.rows) == (["self-reported"], [])


def test_a_protocol_file_is_asked_for_and_never_replaced_by_the_default():
    write_result(DEV / "a", protocol="mine")
    write_table(Path("b.tsv"), [("rude", "mild", "en")])
    with pytest.raises(ToolkitError, match="protocol file 'mine'"):
        compare("a", "b.tsv")


def test_any_metrics_and_a_product_of_means():
    rules = {"factors": ("style", "content"), "product_of_means": True}
    for name, quality in {"a": 0.8, "b": 0.5}.items():
        write_result(
            DEV / name, quality, noise=ord(name), metrics=("style", "content", "tone"), signature=rules
        )
    found = compare("a", "b").averages["AvgP"]
    a, b = (entry.figures for entry in leaderboard()[0].entries)
    assert found.difference == pytest.approx(a["j"]["AvgP"].value - b["j"]["AvgP"].value, abs=1e-7)
    assert list(found.parts) == ["style", "content"] and sum(found.parts.values()) == pytest.approx(
        found.difference
    )
    assert found.metrics["tone"] == pytest.approx(a["tone"]["AvgP"].value - b["tone"]["AvgP"].value, abs=1e-7)


def test_mistakes_are_named():
    write_result(DEV / "english", languages=["en"])
    write_result(DEV / "russian", languages=["ru"])
    write_result(Path("submissions/holdout/english"), languages=["en"])
    for a, b, message in (
        ("english", "russian", "no scored rows in common"),
        ("english", "english", "could be"),
        ("english", "rusian", "Did you mean 'russian'"),
    ):
        with pytest.raises(ToolkitError, match=message):
            compare(a, b)


def test_tables_are_scored_first_and_repeated_inputs_keep_their_weight(monkeypatch):
    def run_metrics(_self, _columns, triples):
        ones = Detailed(np.ones(len(triples)))
        return {"sta": Detailed([1 / len(triple.output) for triple in triples]), "sim": ones, "fl": ones}

    monkeypatch.setattr(Scorer, "revisions", dict.fromkeys(["sta", "sim", "fl"], "0"))
    monkeypatch.setattr(Scorer, "_run_metrics", run_metrics)
    inputs = [' "NA"\tx\r\ny ', ' "NA"\tx\r\ny ', "007"]
    for name, outputs in {"refs": "pqr", "a": "abc", "b": ["dd", "eeee", "f"]}.items():
        write_table(Path(f"{name}.tsv"), [(x, y, "en") for x, y in zip(inputs, outputs, strict=True)])
    found = compare("a.tsv", "b.tsv", references="refs.tsv", private_references=True)
    assert found.languages["en"].difference == pytest.approx((0.5 + 0.75) / 3)
    assert [(row.input, row.references) for row in found.rows] == [(inputs[0], ["p", "q"])] * 2

    write_table(Path("c.tsv"), [(inputs[0], "gg", "en"), (inputs[2], "h", "en")])
    assert compare("a", "c.tsv").languages["en"].n == 2
    assert all(entry.figures["j"]["Mean"].low is not None for entry in leaderboard()[0].entries)


def test_the_baseline_and_repeats_are_no_part_of_holms_family(toolkit):
    write_result(DEV / "a", 0.73, noise=1, languages=["en"])
    write_result(DEV / "base", 0.7, languages=["en"])
    found = json.loads(
        toolkit("compare", "a", DEV / "a", DEV / "base", "--baseline", "base", "--json").stdout
    )
    assert (found["a"], found["b"]) == ("a", "base")
    assert found["languages"]["en"]["p_holm"] == found["languages"]["en"]["p"] < 1
