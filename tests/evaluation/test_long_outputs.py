"""An overlong output is not worked through whole, and its results are still right."""

import random

import pytest
import sacrebleu

from evaluation.metrics import Triple
from evaluation.metrics.chrf import ChrF
from toolkit.results.symptoms import symptoms
from toolkit.task.rows import Row


def test_chrf_is_sacrebleus():
    chance = random.Random(0)

    def text(longest):
        letters = chance.choice(["a", "ab ", "abcdeж你 \n", "xyz", " " * 200 + "a"])
        return "".join(chance.choices(letters, k=chance.randint(1, longest)))

    rows = [Triple("input", text(1000), text(15), "en") for _ in range(300)]
    expected = [sacrebleu.sentence_chrf(row.output, [row.reference]).score / 100 for row in rows]
    assert ChrF(None, None, 2024, {}).score(rows) == pytest.approx(expected, abs=1e-12)


def test_length_is_a_symptom_unless_the_start_shows_another():
    long = "It rains. " * 9900
    rows = [Row("Damn rain.", "en"), Row("Damn snow.", "en"), Row(f"Damn. {long}", "en")]
    assert symptoms(rows, [long, f"<think>{long}", long]) == {
        "an output that is far longer than its input": [0],
        "leaked reasoning": [1],
    }
