from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkit import Fallback, Row, Runtime
from toolkit.ranking import Ranker, RankingSettings

ROW = Row("input", "en")


def scripted(facts, **settings):
    """A ranker whose models know each text's (neutrality, similarity), and the texts that each one read."""
    read = SimpleNamespace(classified=[], embedded=[])

    def neutrality(rows):
        read.classified += [row.text for row in rows]
        return np.array([facts[row.text][0] for row in rows])

    def embed(texts):
        read.embedded += texts
        cosines = [1 if text == ROW.text else facts[text][1] for text in texts]
        return np.array([[cosine, np.sqrt(1 - cosine**2)] for cosine in cosines])

    ranker = Ranker(RankingSettings(**settings), neutrality, Runtime())
    ranker.embedder = SimpleNamespace(embed=embed)
    return ranker, read


tenths = st.integers(0, 10).map(lambda n: n / 10)


@given(
    st.lists(st.tuples(tenths, st.integers(-2, 10).map(lambda n: n / 10)), min_size=8, max_size=8),
    st.lists(st.lists(st.sampled_from("abcdefgh"), min_size=1), max_size=4),
    st.sampled_from([0, 0.5, 1, 6]),
    st.sampled_from([0, 0.5, 1]),
)
def test_the_winner_is_that_of_scoring_everything(values, pools, weight, floor):
    facts = dict(zip("abcdefgh", values, strict=True))

    def merit(text):
        neutrality, similarity = facts[text]
        return (floor + (1 - floor) * neutrality) * max(similarity, 0) ** weight, neutrality

    ranker, _ = scripted(facts, similarity_weight=weight, floor=floor)
    assert ranker.choose([ROW] * len(pools), pools) == [max(pool, key=merit) for pool in pools]


def test_repeats_are_read_once_and_the_hopeless_are_never_embedded():
    ranker, read = scripted({"drift": (0.9, 0.5), "good": (0.8, 0.9), "toxic": (0.7, 1.0)})
    (ranked,) = ranker.rank([ROW], [["toxic", "good", "drift", "good"]])
    assert [(c.text, c.score) for c in ranked] == [
        ("good", pytest.approx(0.72)),
        ("drift", 0.45),
        ("toxic", None),
    ]
    assert read.classified == ["toxic", "good", "drift"]
    assert read.embedded == ["input", "drift", "good"]


def test_what_would_void_a_submission_never_wins():
    ranker, _ = scripted({"poor": (0.0, 0.1)})
    chosen = ranker.choose([ROW] * 3, [["None", " ", "poor"], ["nan"], []])
    assert chosen[0] == "poor"
    assert all(isinstance(text, Fallback) for text in chosen[1:])
