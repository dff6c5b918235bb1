"""A text as words and the gaps between them, and putting it together again after edits."""

import logging
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import regex

UNSPACED = ("zh", "ja")
EDGE = "|"  # stands for the neighbour of a word that starts or ends a clause

_LETTERS = r"[\p{L}\p{N}][\p{L}\p{M}\p{N}\u200c\u200d]*+"
_MASKS = r"[*@]++(?=\p{L})|\$++|(?<!\*\w{1,20})\*{2,}+|(?<=\b[a-z]{1,2})[!#%]++(?=[a-z]{1,3}\b)"
_ADDRESS = r"(?:https?://|www\.)\S*[\w/]|(?<![\w*])@\w++(?:\.\w++)*+|\w++@\w++\.\w++|&#?\w+;"
_SPELT_OUT = r"(?![aAI] )[a-zA-Zа-яА-Я](?:[-. ][a-zA-Zа-яА-Я]\b(?!['’])){3,}+"
_WORD = rf"{_ADDRESS}|{_SPELT_OUT}|[🖕💩]\p{{Emoji_Modifier}}?|#?{_LETTERS}(?:(?:{_MASKS})(?:{_LETTERS})?"
_WHOLE = regex.compile(rf"{_WORD}|['’]{_LETTERS})*+")
_ELIDING = regex.compile(rf"{_WORD})*+(?:['’](?=\p{{L}}))?")  # l'idiot is two words
_IS_ADDRESS = regex.compile(rf"{_ADDRESS}|\d+")
_OPTIONAL = regex.compile(r"[-. \u0591-\u05c7\u064b-\u0652\u0640\u093c\u200c\u200d\p{Emoji_Modifier}]")
_DISGUISED = regex.compile(r"[a-z]+[013457@$!#%]+[a-z$]+|[a-z]+\$+")
_DRAWN_OUT = regex.compile(r"(\p{L})\1{2,}")
_CONTRACTION = regex.compile(
    r"(?<=\w) ' ?(?=(?:[stmd]|re|ve|ll)\b)|(?<=\b(?:do|does|did|is|was|are|ca|wo)n) (?=t\b)"
)
_TO_CYRILLIC, _TO_LATIN = str.maketrans("aceopxyk3", "асеорхукз"), str.maketrans("асеорхукі", "aceopxyki")
_LEET = str.maketrans("013457@$!#%", "oieastasi**")
_MASCULINE = {"l": "il", "L": "Il"} | {
    word: word[:-1] for word in ("all", "dell", "dall", "nell", "sull", "quell", "Quell")
}
_STOPS, _PAUSES = ".!?…。！？؟।॥|።\n", ",;:，、；：،؛፣፤—–"
_STOP, _BREAK = regex.compile(f"[{_STOPS}]"), regex.compile(rf"[{_STOPS}{_PAUSES}()\p{{So}}]|\s-+\s")
_QUOTE = regex.compile('["«»“”„「」]')
_OPENING = regex.compile(r'\s["«„“(]$')
_TRAILING = regex.compile(rf"^[{_STOPS}{_PAUSES}\s)-]+")
_EMPTY_PAIR = regex.compile(r'"\0"|\(\0\)|«\s?\0\s?»|“\0”|„\0“|「\0」|\[\0\]|\*\0\*|\'\0\'|[¡¿]\0[!?]+')


class Edit(NamedTuple):
    start: int  # in words
    end: int
    new: str
    cost: float = 0.0  # the expected loss of log(SIM x FL)


class Sentence:
    def __init__(self, text: str, lang: str) -> None:
        self.lang, self.space = lang, "" if lang in UNSPACED else " "
        self.spans = _spans(text, lang)
        self.words = [text[start:end] for start, end in self.spans]
        self.keys = list(map(fold, self.words))
        ends = [0, *(end for _, end in self.spans)]
        starts = [*(start for start, _ in self.spans), len(text)]
        self.gaps = [text[end:start] for end, start in zip(ends, starts, strict=True)]
        # breaks[i]: whether a clause ends just before word i.
        self.breaks = [gap != self.space and _is_break(gap, self.space) for gap in self.gaps]
        self.breaks[0] = self.breaks[-1] = True

    def phrase(self, start: int, end: int) -> str:
        return self.space.join(self.keys[start:end])

    def around(self, start: int, end: int) -> tuple[str, str]:
        return EDGE if self.breaks[start] else self.keys[start - 1], (
            EDGE if self.breaks[end] else self.keys[end]
        )

    def excerpt(self, at: int, reach: int) -> str:
        near = slice(max(at - reach, 0), at + reach + 1)
        return "".join(map(str.__add__, self.gaps[near], [*self.words, ""][near]))

    def crosses_quote(self, edit: Edit) -> bool:
        return any(map(_QUOTE.search, self.gaps[edit.start + 1 : edit.end]))

    def apply(self, edits: Sequence[Edit]) -> str:
        """The text after disjoint edits, with the punctuation, case and articles around them mended."""
        words, gaps = self.words.copy(), self.gaps.copy()
        for start, end, new, _ in sorted(edits, reverse=True):
            old = words[start]
            opens = start == 0 or words[start - 1][0] == "@" or bool(_STOP.search(gaps[start]))
            if new and words[end : end + 1] == [new] and gaps[end] == self.space:
                end += 1  # two insults in a row get one stand-in
            if new:
                shouted = all(word.isupper() for word in words[max(start - 1, 0) : end + 1]) and len(old) > 1
                words[start:end] = [new.upper() if shouted else new]
                del gaps[start + 1 : end]
                if new[-1].isalpha() and not gaps[start + 1] and start + 1 < len(words):
                    gaps[start + 1] = self.space
            else:
                joined = _close(gaps[start], gaps[end], start == 0, end == len(words), self.space)
                words[start:end], gaps[start : end + 1] = [], [joined]
            if start < len(words):
                german_noun = self.lang == "de" and old[0].isupper() and new and new in old.lower()
                if german_noun or (
                    opens and old[0].isupper() and (new or words[start][1:] == words[start][1:].lower())
                ):
                    words[start] = words[start][0].upper() + words[start][1:]
                if start and not gaps[start].strip():
                    words[start - 1], gaps[start] = _agree(
                        words[start - 1], gaps[start], words[start], self.lang
                    )
        text = "".join(gap + word for gap, word in zip(gaps, [*words, ""], strict=True))
        return _respace(text) if self.lang == "en" else text


@lru_cache(maxsize=1 << 18)
def fold(word: str) -> str:
    """The form by which a word is looked up: `#Fuuuuck`, `f.u.c.k` and `sh1t` are `fuck` and `shit`."""
    if _IS_ADDRESS.fullmatch(word):
        return "0"
    key = unicodedata.normalize("NFKC", word).lower().lstrip("#").replace("’", "'").replace("ё", "е")
    key = _OPTIONAL.sub("", key)
    if cyrillic := len(regex.findall(r"\p{Cyrillic}", key)):
        key = key.translate(_TO_CYRILLIC if 2 * cyrillic >= len(key) else _TO_LATIN)
    if _DISGUISED.fullmatch(key):
        key = key.translate(_LEET)
    return _DRAWN_OUT.sub(lambda run: run[1], key) or "0"


def _spans(text: str, lang: str) -> list[tuple[int, int]]:
    runs = (_ELIDING if lang in ("fr", "it") else _WHOLE).finditer(text)
    if lang not in UNSPACED:
        return [run.span() for run in runs]
    spans = []
    for run in runs:
        at = run.start()
        for word in [run[0]] if run[0].isascii() else _segmenter(lang)(run[0]):
            spans.append((at, at := at + len(word)))
    return spans


@cache
def _segmenter(lang: str) -> Callable[[str], Iterable[str]]:
    if lang == "ja":
        from janome.tokenizer import Tokenizer

        tokenizer = Tokenizer(wakati=True)
        return lambda text: map(str, tokenizer.tokenize(text))
    import jieba

    jieba.setLogLevel(logging.WARNING)
    return jieba.cut


@lru_cache(maxsize=4096)
def _is_break(gap: str, space: str) -> bool:
    return bool(_BREAK.search(gap)) or (not space and gap.isspace())


def _close(left: str, right: str, first: bool, last: bool, space: str) -> str:
    """The one gap that is left of two when the words between them go."""
    left, right = _EMPTY_PAIR.sub("\0", f"{left}\0{right}").rsplit("\0", 1)
    left, right = left.removesuffix("-"), right.removeprefix("-")
    if _OPENING.search(left):
        return left + _TRAILING.sub("", right)
    if first or _STOP.search(left):  # what followed has nothing left to end
        right = _TRAILING.sub("", right)
        left = left.rstrip(" ") if last else left
        return left + (space if not (first or last or left[-1].isspace()) else "") + right
    if last or _BREAK.search(right):
        return left.rstrip(f"{_PAUSES} -") + right
    return (left + right.lstrip(" ") if left else right) or space


def _agree(word: str, gap: str, following: str, lang: str) -> tuple[str, str]:
    """The form of a word that depends on the next one's first sound, and the gap after it."""
    if lang == "en" and word in ("a", "an", "A", "An"):
        vowel = regex.match(r"(?i)(?!uni[^nm]|us[eu]|eu|one\b)[aeiou]|hour|honest", following)
        return word[0] + ("n" if vowel else ""), gap
    if lang not in ("fr", "it"):
        return word, gap
    vowel = following[0].lower() in "aeiouàâéèê" or following.startswith("homme")
    if word[-1] in "'’":
        full = word[:-1] + ("e" if lang == "fr" else "a")
        if lang == "it" and not following.endswith("a"):
            full = _MASCULINE.get(word[:-1], full)
        return (word, "") if vowel else (full, " ")
    if vowel and lang == "fr" and word.lower() in ("le", "la", "de", "je", "me", "te", "se", "ne", "que"):
        return word[:-1] + "'", ""
    return word, gap


def _respace(text: str) -> str:
    """Undo the tokeniser's spacing that many English inputs come with."""
    text = regex.sub(r"(?<=\S) ++(?=[.,?!]++(?![\w/]))", "", text)
    return _CONTRACTION.sub("'", regex.sub(r"(?<=[?!])\.(?!\.)", "", text))
