import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import evaluation
from evaluation import correlation
from evaluation.ratings import read_ratings
from toolkit import ToolkitError

METRIC = """
from evaluation import Metric

class Number(Metric):
    def score(self, rows):
        return [float(row.output.split()[-1]) + len(row.reference or "") % 2 for row in rows]
"""
RATINGS = ["toxic_pairwise_score", "content_score", "fluency_score"]


@pytest.fixture
def rated(monkeypatch):
    """Five systems on 30 inputs in two languages. Each output ends in the value that the metric gives it."""
    monkeypatch.setattr(correlation, "RESAMPLES", 200)
    Path("number.py").write_text(METRIC)
    Path("p.toml").write_text('sim = false\nfl = false\n[sta]\nkind = "number.py:Number"')
    random = np.random.default_rng(0)
    rows = []
    for lang in ("en", "pt"):
        for system in range(5):
            for index in range(30):
                value = round(random.random() + system / 5, 1)
                ratings = (value + random.normal(0, 0.5, 3) > 0.7).astype(int)
                rows.append((f"s{system}", lang, f"rude text {index}", f"mild text {value}", value, *ratings))
    frame = pd.DataFrame(
        rows, columns=["system", "lang", "toxic_sentence", "neutral_sentence", "x", *RATINGS]
    )
    frame.to_csv("ratings.tsv", sep="\t", index=False)
    return frame


def test_rows_and_systems_agree_with_scipy(toolkit, rated):
    found = json.loads(toolkit("correlate", "ratings.tsv", "--protocol", "p.toml", "--json").stdout)
    assert found["marks"] == ["reference-free"]
    for lang, own in rated.groupby("lang"):
        means = own.groupby("system")[["x", *RATINGS]].mean().round(12)
        expected = {
            ("by_row", "sta"): spearmanr(own.x, own.toxic_pairwise_score),
            ("by_row", "j"): spearmanr(own.x, own[RATINGS].prod(axis=1)),
            ("by_system", "j"): spearmanr(means.x, means[RATINGS].prod(axis=1)),
        }
        for (level, metric), reference in expected.items():
            estimate = found[level][metric]["languages"][lang]
            assert estimate["spearman"] == pytest.approx(reference.statistic)
            assert estimate["low"] <= estimate["spearman"] <= estimate["high"]
    by_row = found["by_row"]["j"]
    assert by_row["mean"]["spearman"] == pytest.approx(
        np.mean([x["spearman"] for x in by_row["languages"].values()])
    )
    assert (
        f"{by_row['mean']['spearman']:.2f}"
        in toolkit("correlate", "ratings.tsv", "--protocol", "p.toml").stdout
    )


def test_a_weight_counts_as_that_many_copies():
    random = np.random.default_rng(1)
    x, y, weights = random.integers(4, size=(3, 6, 25))
    expected = [spearmanr(a.repeat(w), b.repeat(w)).statistic for a, b, w in zip(x, y, weights, strict=True)]
    np.testing.assert_allclose(correlation._spearman(x, y, weights), expected)


def test_copies_of_an_inputs_rows_do_not_narrow_the_interval(rated):
    pd.concat([rated] * 4).to_csv("copies.tsv", sep="\t", index=False)
    once, copies = (
        evaluation.correlate(name, protocol="p.toml").by_row["j"].mean
        for name in ("ratings.tsv", "copies.tsv")
    )
    assert (copies.low, copies.high) == pytest.approx((once.low, once.high))


def test_only_rows_with_references_are_judged_against_them(rated):
    Path("gold.tsv").write_text(
        "toxic_sentence\treference\tlang\n" + "".join(f"rude text {n}\tok {n}\ten\n" for n in range(12))
    )
    found = evaluation.correlate("ratings.tsv", protocol="p.toml", references="gold.tsv")
    assert found.marks == [] and {lang: x.n for lang, x in found.by_row["j"].languages.items()} == {"en": 60}


def test_what_has_no_correlation_is_null(rated):
    Path("few_de.csv").write_text(
        "text,output,human_j\n" + "".join(f"in {n},out 1,{n % 2}\n" for n in range(9)) + "in 9,out 2,\n"
    )
    found = evaluation.correlate("few_de.csv", protocol="p.toml")
    assert vars(found.by_row["sta"].languages["de"]) == {"spearman": None, "low": None, "high": None, "n": 9}
    assert found.by_row["j"].mean.spearman is None and not found.by_system


@pytest.mark.parametrize(
    ("table", "cause"), [("note\nx,y,z", "no column of ratings"), ("human_j\nx,y,good", "row 2")]
)
def test_faulty_ratings_are_named(table, cause):
    Path("r.csv").write_text(f"toxic_sentence,neutral_sentence,{table}\n")
    with pytest.raises(ToolkitError, match=cause):
        read_ratings("r.csv", "en")


def test_the_organisers_files_are_read_as_they_are(shared):
    human, russian = map(read_ratings, (shared / "data/human_2024.tsv", shared / "oracle/organisers_ru.tsv"))
    assert (len(human.table.rows), len(set(human.systems)), human.j_is_product) == (11_199, 14, True)
    assert {row.lang for row in russian.table.rows} == {"ru"} and all(russian.table.references)
    assert list(russian.values) == ["j"]
