import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluation.quick.heads.damage import Damager
from evaluation.quick.heads.examples import pair_examples, sentence_examples
from toolkit.sources.splits import load_split
from toolkit.task.languages import LANGUAGES
from toolkit.task.rows import normalise

SAMPLE = load_split("sample")


@pytest.mark.parametrize("lang", LANGUAGES)
def test_damage_changes_the_text_and_marks_where(lang):
    texts = [row.text for row in SAMPLE.rows if row.lang == lang]
    damager = Damager(texts, random.Random(0))
    damaged = [(text, found) for text in texts * 20 if (found := damager.damage(text))]
    assert len(damaged) > 40
    for text, (new, (start, end), _) in damaged:
        assert new != text and new[start:end].strip()
        assert text.startswith(new[:start]) and text.endswith(new[end:].lstrip())


def test_a_cut_leaves_no_space_that_gives_it_away():
    text = "the cook left a spoon in the soup, and the guest saw it."
    damager = Damager([text], random.Random(0))
    damager.function_words = ["the", "a", "in", "and", "it"]
    damaged = {found.text for _ in range(500) if (found := damager.damage(text))}
    assert "the cook left a in the soup, and the guest saw it." in damaged
    assert not any("  " in each or " ," in each for each in damaged)


@given(st.text())
def test_any_text_is_damaged_or_passed_over(text):
    found = Damager([text, "one two three"], random.Random(0)).damage(text)
    assert found is None or found.text != text


def test_examples_are_repeatable_and_leave_out_withheld_texts(toy_mirror):
    examples = sentence_examples("de", frozenset())
    assert examples == sentence_examples("de", frozenset())
    whole = {example.text for example in examples if example.fault == (0, 0)}
    assert 0 < len(whole) < len(examples)
    rest = sentence_examples("de", frozenset(map(normalise, whole)))
    assert len(rest) <= len(examples) - len(whole) and whole.isdisjoint(example.text for example in rest)

    toxic, neutral, *others = pair_examples("s-nlp/paradetox", frozenset())
    assert toxic.toxic and not neutral.toxic
    assert toxic not in pair_examples("s-nlp/paradetox", frozenset([normalise(neutral.text)])) and others
