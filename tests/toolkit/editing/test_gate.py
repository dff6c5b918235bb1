from hypothesis import given
from hypothesis import strategies as st

from toolkit.editing.gate import LONGEST_PIECE, SentenceEditor, split_sentences


class Shouting(SentenceEditor):
    """Its alarm is the number of exclamation marks. It rewrites in capitals, and drops a lone `Bah!`."""

    lang, gate = "en", 0

    def read(self, sentences):
        return [sentence.text for sentence in sentences]

    def alarm(self, reading):
        return reading.count("!")

    def rewrite(self, readings, all_toxic):
        return [["" if text.strip() == "Bah!" else text.upper()] for text in readings]


def best(text, all_toxic=False):
    return Shouting().candidates([text], all_toxic)[0][0]


def test_only_sentences_with_an_alarm_or_profanity_are_edited():
    assert best("It is late.  Go now!\nWe wait. ") == "It is late.  GO NOW!\nWe wait. "
    assert best("It is late. What a fucking day.") == "It is late. WHAT A FUCKING DAY."


def test_a_text_that_is_known_to_be_toxic_is_always_edited():
    assert best("It is late. We wait.", all_toxic=True) == "IT IS LATE. WE WAIT."
    long = "".join(f"Day {day} was calm. " for day in range(40))
    assert best(long, all_toxic=True).count("CALM") == 1


def test_a_dropped_sentence_leaves_no_space_and_no_empty_text():
    assert best("It is late. Bah!") == "It is late."
    assert best("Bah!") == "I strongly disagree."


def test_the_gate_is_set_without_texts_that_hold_profanity():
    assert Shouting().lowest_gate(["Fine.", "Fine. Go!", "Shit!!!"], untouched=0.999) < 1


@given(st.lists(st.sampled_from(["word", " ", ". ", "。", "\n", "`a. b`", "x" * 300]), max_size=12))
def test_sentences_add_up_to_the_text_and_split_no_code(parts):
    text = " ".join(parts)
    pieces = split_sentences(text)
    assert "".join(pieces) == text
    assert all(piece.count("`") % 2 == 0 and len(piece) <= LONGEST_PIECE + 6 for piece in pieces)
