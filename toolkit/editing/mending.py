"""Mending the punctuation and the articles beside an edit."""

import regex

from toolkit.editing.protection import blank_out, protected_spans

STOPS = ".!?…。！？؟।॥|።\n"
PAUSES = ",;:，、；：،؛፣፤—–"
STOP = regex.compile(f"[{STOPS}]")
BREAK = regex.compile(rf"[{STOPS}{PAUSES}()\p{{So}}]|\s-+\s")

_OPENING = regex.compile(r'\s["«„“(]$')
_TRAILING = regex.compile(rf"^[{STOPS}{PAUSES}\s)-]+")
# Quotes, brackets and markup around nothing. \0 marks the place of the words that went.
_EMPTY_PAIR = regex.compile(
    r'"\0 ?"(?!\w)|\(\0\)|«\s?\0\s?»|“\0”|„\0“|「\0」|\[\0\]|\'\0\'|[¡¿]\0[!?]+'
    r"|([*_~])\0\1|<(\w+)[^<>]*>\0</\2>|\[(\w+)\]\0\[/\3\]"
)
_CLOSING = regex.compile(r'[*_~"»”]|</|\[/')
_ENGLISH_VOWEL = regex.compile(r"(?i)(?!uni[^nm]|us[eu]|eu|one\b)[aeiou]|hour|honest")
_FRENCH_ELIDED = ("le", "la", "de", "je", "me", "te", "se", "ne", "que")
_ITALIAN_MASCULINE = {"l": "il", "L": "Il"} | {
    word: word[:-1] for word in ("all", "dell", "dall", "nell", "sull", "quell", "Quell")
}
_TOKENISER_SPACE = regex.compile(
    r"(?<=\S) ++(?=[.,?!]++(?![\w/]))|(?<=[?!]) ?\.(?!\.)"
    r"|(?P<apostrophe>(?<=\w) ' ?(?=(?:[stmd]|re|ve|ll)\b)|(?<=\b(?:do|does|did|is|was|are|ca|wo)n) (?=t\b))"
)


def join_gaps(left: str, right: str, *, is_first: bool, is_last: bool, space: str) -> str:
    """The one gap that is left of two when the words between them go."""
    joined, emptied = f"{left}\0{right}", 1
    while emptied:
        joined, emptied = _EMPTY_PAIR.subn("\0", joined)
    left, right = joined.rsplit("\0", 1)
    left, right = left.removesuffix("-"), right.removeprefix("-")
    if _OPENING.search(left):
        return left + _TRAILING.sub("", right)
    if is_first or STOP.search(left):
        # The punctuation that followed has nothing left to end.
        right = _TRAILING.sub("", right)
        if is_last:
            return left.rstrip(" ") + right
        needs_space = not is_first and not left[-1].isspace()
        return left + (space if needs_space else "") + right
    if is_last or BREAK.search(right) or _CLOSING.match(right):
        return left.rstrip(f"{PAUSES} -") + right
    return (left + right.lstrip(" ") if left else right) or space


def agree(word: str, gap: str, following: str, lang: str) -> tuple[str, str]:
    """The form of a word that depends on the next one's first sound, and the gap after it."""
    if lang == "en" and word in ("a", "an", "A", "An"):
        return word[0] + ("n" if _ENGLISH_VOWEL.match(following) else ""), gap
    if lang not in ("fr", "it"):
        return word, gap
    before_vowel = following[0].lower() in "aeiouàâéèê" or following.startswith("homme")
    if word[-1] in "'’":
        return (word, "") if before_vowel else (_in_full(word[:-1], following, lang), " ")
    if before_vowel and lang == "fr" and word.lower() in _FRENCH_ELIDED:
        return word[:-1] + "'", ""
    if lang == "it":
        return _italian_article(word, gap, following)
    return word, gap


def _in_full(elided: str, following: str, lang: str) -> str:
    if lang == "fr":
        return elided + "e"
    return elided + "a" if following.endswith("a") else _ITALIAN_MASCULINE.get(elided, elided + "a")


def _italian_article(word: str, gap: str, following: str) -> tuple[str, str]:
    """`uno`, `quello` and their kind stand only before a vowel, a z, or an s and a consonant."""
    if regex.match(r"(?i)[aeiouz]|s[^aeiou]|gn|ps", following):
        return word, gap
    plain = {"uno": "un", "quello": "quel", "quegli": "quei", "degli": "dei", "agli": "ai", "dello": "del"}
    is_noun = following[-1] in "oie" and len(following) > 3
    if is_noun and word.lower() in plain:
        return word[0] + plain[word.lower()][1:], gap
    return word, gap


def untokenise(text: str) -> str:
    """Undo the spacing that many English inputs come with, as in `i don 't know .`"""
    for found in reversed(list(_TOKENISER_SPACE.finditer(blank_out(text, protected_spans(text))))):
        text = text[: found.start()] + ("'" if found["apostrophe"] else "") + text[found.end() :]
    return text
