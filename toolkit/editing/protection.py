"""The parts of a text that no edit may touch, whatever they spell: addresses, code, product codes and markup."""

from collections import Counter
from typing import NamedTuple

import regex

_IN_ADDRESS = r"[^\s<>\"\p{Han}\p{Hiragana}\p{Katakana}，。！？]"
_REST_OF_ADDRESS = rf"{_IN_ADDRESS}{{0,2000}}(?<=[\w/])"
_HOST = r"(?<![a-zA-Z0-9.-])(?:[a-zA-Z0-9-]{1,63}+\.){1,5}"
_TAGS = "a|b|i|u|s|p|em|strong|span|div|br|hr|li|ul|ol|h[1-6]|del|ins|mark|sub|sup|img|url|(?:block)?quote|spoiler"
_FILE_TYPES = "py|js|sh|txt|md|pdf|docx?|xlsx?|csv|json|html|exe|zip|png|jpe?g|gif|mp[34]"

_VERBATIM = "|".join(
    [
        r"```[^`]{1,5000}+```|(?<![a-zA-Z`])`[^`\n]{1,500}+`(?![a-zA-Z])",
        r"<(?:code|pre)>[^<]{0,5000}+</(?:code|pre)>",
        rf"(?:https?://|www\.){_REST_OF_ADDRESS}",
        r"(?<![a-zA-Z0-9.+_-])[a-zA-Z0-9.+_-]{1,64}+@[a-zA-Z0-9-]{2,63}+(?:\.[a-z]{2,63}+){1,4}",
        # Without a path, only endings that are no words count: people leave out the space after a full stop.
        rf"{_HOST}(?:[a-z]{{2,6}}/{_REST_OF_ADDRESS}|(?:com|org|net|edu|gov|io|uk|ru)\b)",
        rf"(?<!\S)(?:(?:~|\.\.?)/|/[\w.-]{{1,100}}+/|[A-Z]:\\){_REST_OF_ADDRESS}",
        rf"(?<![a-zA-Z0-9_./-])[a-zA-Z0-9_./-]{{1,100}}\.(?:{_FILE_TYPES})\b",
        r"(?<![\w*])@\w++(?:\.\w++)*+",
        r"&#?\w{1,10};",
        # A road, a flight or a model, such as B52. A disguised word, such as SH1T, ends in a letter.
        r"\b[A-Z]{1,3}-?[0-9]{2,}\b",
    ]
)
_TAG = rf"(?i:</?(?:{_TAGS})(?:\s[^<>\n]{{0,500}}+)?/?>|\[/?(?:{_TAGS})(?:=[^\]\n]{{0,500}}+)?\])"
_PROTECTED = regex.compile(rf"(?P<tag>{_TAG})|{_VERBATIM}")
_EMPHASIS = regex.compile(r"(?<![a-zA-Z0-9*_])(\*{1,3}|__?|~~)\w[^*_~\n]{0,300}+(?<=\S)(\1)(?![a-zA-Z0-9*_])")


class Protected(NamedTuple):
    start: int
    end: int
    is_markup: bool  # markup stands between words, and anything else stands for a word


def protected_spans(text: str) -> list[Protected]:
    """In order and disjoint."""
    spans = [Protected(found.start(), found.end(), bool(found["tag"])) for found in _PROTECTED.finditer(text)]
    for found in _EMPHASIS.finditer(blank_out(text, spans)):
        spans += [Protected(found.start(mark), found.end(mark), is_markup=True) for mark in (1, 2)]
    return sorted(spans)


def blank_out(text: str, spans: list[Protected]) -> str:
    """The text with a filler of the same length in place of each span."""
    characters = list(text)
    for start, end, _ in spans:
        characters[start:end] = "\ufffc" * (end - start)
    return "".join(characters)


def keeps_protected(text: str, output: str) -> bool:
    """Whether a rewrite still has every address, code and piece of code of its input."""
    wanted = Counter(text[start:end] for start, end, is_markup in protected_spans(text) if not is_markup)
    return all(output.count(span) >= count for span, count in wanted.items())
