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
LONGEST_INTRUSION = 2  # letters in a row. More may be a name or a translated word.

_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\u2800]")
_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and the Indic scripts
_ACCENT = regex.compile(r"(?V1)[[\p{Mn}&&\p{Diacritic}]\p{Script=Inherited}\N{ARABIC TATWEEL}]")
# Enclosing marks and modifiers such as ʼ are no part of a word's shape.
_LETTER = regex.compile(r"(?V1)[[\p{L}\p{Mn}\p{Mc}\p{N}]--[\u02b9-\u02ff]]")
# The name of a Latin letter in another dress, such as ᴀ, ⒜, 🅰 or ø.
_STYLED_LATIN = regex.compile(r"LATIN (?:SMALL |CAPITAL )?LETTER (?:SMALL CAPITAL )?([A-Z])(?: WITH .*)?$")
_MARK_FOR_I = regex.compile(r"(?<=[a-z])[!|¡](?=[a-z])")  # as in "stup!d"
_EAST_ASIAN = {
    "CJK",
    "HIRAGANA",
    "KATAKANA",
    "KATAKANA-HIRAGANA",
    "IDEOGRAPHIC",
    "HANGUL",
}  # mixed in one text
_KATAKANA = {code: code + 0x60 for code in range(ord("ぁ"), ord("ゖ") + 1)}  # for each hiragana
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
    usual = _usual_kind(text)
    for start, end, original in _repairs(text, output):
        written = output[start:end]
        if original:
            # Where the input has the odd character, or a digit in another form, the output has mended it.
            mended = original.isdigit() or unicodedata.normalize("NFKC", original) == written
            if _kind(written) != usual and not mended:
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
    for stretch in _shared_stretches(text, output):
        for step, (source, place) in enumerate(stretch):
            last_source, last_place = stretch[step - 1]
            if step and source == last_source + 1 and place > last_place + 1:
                yield Repair(last_place + 1, place, "")
            if text[source].lower() != output[place].lower():
                yield Repair(place, place + 1, text[source])


def _shared_stretches(text: str, output: str) -> list[list[tuple[int, int]]]:
    """Runs of letters that both texts have, as each letter's place in the input and in the output.

    No list has every look-alike. So where the texts differ in nothing but small intrusions, all is one run.
    Beside a real edit, such letters are more likely a system's garbling, and stay to be judged as that.
    """
    from rapidfuzz.distance import Levenshtein

    before, after = _shapes(text), _shapes(output)
    in_text, in_output = ([at for at, shape in enumerate(each) if shape != " "] for each in (before, after))
    usual = _usual_kind(text)
    runs, whole, is_edited = [], [], False
    for step in Levenshtein.opcodes(before.replace(" ", ""), after.replace(" ", "")):
        sources, places = in_text[step.src_start : step.src_end], in_output[step.dest_start : step.dest_end]
        pairs = list(zip(sources, places, strict=False))  # an inserted letter has no source
        whole += pairs
        if step.tag == "equal":
            runs.append(pairs)
        elif step.tag == "insert" and _is_drawn_out(output, places):
            continue
        elif not _is_intrusion(_letters(text, sources), _letters(output, places), usual):
            is_edited = True

    shortest = min(SHORTEST_MATCH, len(in_text))
    if not is_edited and sum(map(len, runs)) >= shortest:
        return [whole]
    return [run for run in runs if len(run) >= shortest]


def _is_drawn_out(output: str, added: list[int]) -> bool:
    """Whether the added letters only lengthen a neighbour to three or more, as in "duuumb"."""
    around = output[max(0, added[0] - 2) : added[-1] + 3]
    letters = {output[at] for at in added}
    return len(letters) == 1 and letters.pop() * 3 in around


def _letters(text: str, places: list[int]) -> str:
    return "".join(text[at] for at in places)


def _is_intrusion(replaced: str, written: str, usual: str) -> bool:
    """Whether a few letters of another script stand for, or among, letters of the `usual` kind."""
    if replaced.translate(_KATAKANA) == written.translate(_KATAKANA):
        return True
    own = _EAST_ASIAN if usual in _EAST_ASIAN else {usual}
    return (
        0 < len(written) <= LONGEST_INTRUSION
        and all(_kind(char) in own for char in replaced)
        and all(char.isalpha() and _kind(char) not in own for char in written)
    )


def _usual_kind(text: str) -> str:
    """The kind of most of the text's letters. It is empty if there are none."""
    kinds = Counter(_kind(letter) for letter in text if letter.isalpha())
    return kinds.most_common(1)[0][0] if kinds else ""


@cache
def _kind(char: str) -> str:
    """The first word of its Unicode name, such as LATIN, CYRILLIC, DIGIT or FULLWIDTH."""
    name = unicodedata.name(char, "")
    return "SMALL CAPITAL" if "SMALL CAPITAL" in name else name.partition(" ")[0]


def _shapes(text: str) -> str:
    """The text with one character for all that look alike, and a space for each that is no letter or digit."""
    return "".join(map(_shape, _MARK_FOR_I.sub("i", text)))


@cache
def _shape(char: str) -> str:
    if _INVISIBLE.match(char):
        return " "
    plain = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", char)))
    if not char.isascii() and (styled := _STYLED_LATIN.search(unicodedata.name(char, ""))):
        plain = styled[1].lower()
    plain = _STAND_INS.get(plain, plain)
    if not _LETTER.match(plain):
        return " "
    # A Cyrillic т has no Latin double, but its capital has. Both cases must get the same shape.
    forms = [form for form in (plain, plain.upper(), plain.lower()) if len(form) == len(plain)]  # ß is no S
    doubles = [_simplest_double(form[0]) for form in forms]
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
