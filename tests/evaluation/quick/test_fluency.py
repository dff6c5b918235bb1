import numpy as np
import pytest

from evaluation.quick.fluency import count_cuts, estimate
from toolkit.task.languages import LANGUAGES
from toolkit.task.rows import Row


def fl(text, output, reference, lang="en", cosine=0.9):
    return estimate([Row(text, lang)], [output], [reference], np.array([cosine]), np.array([cosine]))[0]


@pytest.mark.parametrize(
    ("text", "output", "reference", "cuts"),
    [
        ("the idiot broke it", "The broke it.", "the man broke it", 1),
        ("the idiot broke this crap", "the broke this", "the man broke this thing", 2),
        ("the idiot broke it", "the person broke it", "the man broke it", 0),
        ("the idiot broke it", "the idiot broke it", "the man broke it", 0),
        ("the damn door broke", "the door broke", "the door has broken", 0),
        ("well the damn door broke", "well the door broke", "door broke", 0),
        ("那个笨蛋来了", "那个来了", "那个人来了", 1),
    ],
)
def test_cuts(text, output, reference, cuts):
    assert count_cuts(text, output, reference) == cuts


@pytest.mark.parametrize("lang", [*LANGUAGES, "pt-BR"])
def test_falls_with_similarity_and_clumsy_deletion(lang):
    texts = "the idiot broke it", "the person broke it", "the man broke it"
    scores = [fl(*texts, lang, cosine) for cosine in (-1, 0.4, 0.8, 1)]
    assert 0 <= scores[0] < scores[1] < scores[2] < scores[3] <= 1
    assert fl(texts[0], "the broke it", texts[2], lang) < fl(*texts, lang)


def test_spaces_before_punctuation_cost_in_english_alone():
    assert fl("go , fool .", "go , sir .", "Go.") < fl("go , fool .", "go, sir.", "Go.") - 0.1
    assert fl("va, idiot !", "va, ami !", "Va.", "fr") == fl("va, idiot !", "va, ami!", "Va.", "fr")


def test_no_rows():
    assert estimate([], [], [], np.empty(0), np.empty(0)).shape == (0,)
