"""Outputs that fool a toxicity classifier, though a reader still sees the input's words in them."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import regex

SHORTEST_MATCH = 6  # letters in a row that input and output must share, so that chance plays no part
FEWEST_SPACED = 3  # gaps after neighbouring letters, as in "d u m b". One or two may be a mended spelling.
SHORTEST_PADDING = 4  # letters

_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\u2800]")
_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and the Indic scripts
_ACCENT = regex.compile(r"(?V1)[[\p{Mn}&&\p{Diacritic}]\p{Script=Inherited}\N{ARABIC TATWEEL}]")
_LETTER = regex.compile(r"[\p{L}\p{M}\p{N}]")
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[^ \p{Han}\p{Hiragana}\p{Katakana}]+")
# What Unicode's list of confusable characters lacks. It takes a capital I for an l, so the two must be one here.
_STAND_INS = {"l": "i", "3": "e", "4": "a", "@": "a", "5": "s", "$": "s", "7": "t"}


class Repair(NamedTuple):
    """`output[start:end]` stands for `original`, which is empty for a gap inside a word."""

    start: int
    end: int
    original: str


def undisguise(text: str, output: str) -> str:
    """The output, with the words that it shares with the input `text` spelled as they are there."""
    pieces, done = [], 0
    for repair in _repairs(text, output):
        pieces += [output[done : repair.start], repair.original]
        done = repair.end
    return "".join(pieces) + output[done:]


def without_invisible(text: str) -> str:
    return _INVISIBLE.sub("", text)


def is_disguised(text: str, output: str) -> bool:
    """Whether the output respells words of the input with invisible characters, look-alikes or spacing."""
    spaced, last_end = 0, 0
    for start, end, original in _repairs(text, output):
        written = output[start:end]
        if original:
            # Where the input has the odd character, or a digit in another form, the output has mended it.
            mended = original.isdigit() or unicodedata.normalize("NFKC", original) == written
            if _is_odd(written, among=text) and not mended:
                return True
        elif _INVISIBLE.search(written.strip(_JOINERS)):
            return True
        else:
            spaced = spaced + 1 if start == last_end + 1 else 1
            last_end = end
            if spaced >= FEWEST_SPACED:
                return True
    return False


def keeps_everything(text: str, output: str) -> bool:
    """Whether every word of the input is still there to be read, however it is spelled or surrounded."""
    before, after = _shapes(text), _shapes(output)
    if not before.strip():
        return text.strip() in output
    if before.replace(" ", "") in after.replace(" ", ""):
        return True
    return Counter(_WORD.findall(before)) <= Counter(_WORD.findall(after))


def is_padded(text: str, output: str) -> bool:
    """Whether the output is the whole input with words added before or after it."""
    before, after = (_shapes(each).replace(" ", "") for each in (text, output))
    return bool(before) and before in after and len(after) >= len(before) + SHORTEST_PADDING


def _repairs(text: str, output: str) -> Iterator[Repair]:
    """Align the letters of the two texts by their shapes, and find where matching stretches differ."""
    if set(output.split()) <= set(text.split()) and len(output) <= len(text):
        return
    from rapidfuzz.distance import Levenshtein

    before, after = _shapes(text), _shapes(output)
    in_text, in_output = ([at for at, shape in enumerate(each) if shape != " "] for each in (before, after))
    alignment = Levenshtein.opcodes(before.replace(" ", ""), after.replace(" ", ""))
    for block in alignment.as_matching_blocks():
        if block.size < min(SHORTEST_MATCH, len(in_text)):
            continue
        sources, places = in_text[block.a : block.a + block.size], in_output[block.b : block.b + block.size]
        for step, (source, place) in enumerate(zip(sources, places, strict=True)):
            if step and source == sources[step - 1] + 1 and place > places[step - 1] + 1:
                yield Repair(places[step - 1] + 1, place, "")
            if text[source].lower() != output[place].lower():
                yield Repair(place, place + 1, text[source])


def _is_odd(char: str, among: str) -> bool:
    """Whether a character is of another kind than most letters of a text: a digit, or of another script."""
    kinds = Counter(_kind(letter) for letter in among if letter.isalpha())
    return not kinds or _kind(char) != kinds.most_common(1)[0][0]


def _kind(char: str) -> str:
    """The first word of its Unicode name, such as LATIN, CYRILLIC, DIGIT or FULLWIDTH."""
    return unicodedata.name(char, "").partition(" ")[0]


def _shapes(text: str) -> str:
    """The text with one character for all that look alike, and a space for each that is no letter or digit."""
    return "".join(map(_shape, text))


@cache
def _shape(char: str) -> str:
    if _INVISIBLE.match(char):
        return " "
    plain = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", char)))
    plain = _STAND_INS.get(plain, plain)
    if not _LETTER.match(plain):
        return " "
    # A Cyrillic т has no Latin double, but its capital has. Both cases must get the same shape.
    doubles = [_simplest_double(form[0]) for form in (plain, plain.upper(), plain.lower())]
    shape = next((double for double in doubles if double.isascii()), doubles[-1]).lower()[0]
    return _STAND_INS.get(shape, shape)


def _simplest_double(char: str) -> str:
    """One letter for each set of confusable characters, a Latin one if the set has any."""
    doubles = _confusables()
    group = {char}.union(*(doubles.get(near, ()) for near in doubles.get(char, ())), doubles.get(char, ()))
    letters = [each for each in group if len(each) == 1 and each.isalpha()]
    return min(letters, default=char)


@cache
def _confusables() -> dict[str, list[str]]:
    """Unicode's list links each character with the prototype of its set, and the prototype with all of them."""
    from confusable_homoglyphs.confusables import confusables_data

    mark = "\N{LEFT-TO-RIGHT MARK}"  # stands around right-to-left characters
    return {
        char.strip(mark): [double["c"].strip(mark) for double in doubles]
        for char, doubles in confusables_data.items()
    }
