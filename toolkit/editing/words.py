"""Finding the words of a text, and the form by which each is looked up."""

import logging
import threading
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache

import regex

UNSPACED = ("zh", "ja")
NO_WORD = "0"  # the key of a number, and of a protected span

INVISIBLE = regex.compile(r"\p{Cf}")
_LETTERS = r"[\p{L}\p{N}](?:[\p{L}\p{M}\p{N}\u200c\u200d]|\p{Cf}++(?=\p{L}))*+"
_MASKS = r"[*@]++(?=\p{L})|\$++|\*{2,}+|(?<=\b[a-z]{1,2})[!#%]++(?=[a-z]{1,3}\b)"
_SPELT_OUT = r"(?![aAI] )[a-zA-Zа-яА-Я](?:[-. ][a-zA-Zа-яА-Я]\b(?!['’])){3,}+"
_RUDE_EMOJI = r"[🖕💩]\p{Emoji_Modifier}?"
_MASKED_LETTERS = rf"(?:{_MASKS})(?:{_LETTERS})?"
_WORD = regex.compile(rf"{_SPELT_OUT}|{_RUDE_EMOJI}|#?{_LETTERS}(?:{_MASKED_LETTERS}|['’]{_LETTERS})*+")
# In French and Italian, l'idiot is two words.
_ELIDING_WORD = regex.compile(
    rf"{_SPELT_OUT}|{_RUDE_EMOJI}|#?{_LETTERS}(?:{_MASKED_LETTERS})*+(?:['’](?=\p{{L}}))?"
)

_OPTIONAL = regex.compile(r"[-. \u0591-\u05c7\u064b-\u0652\u0640\u093c\p{Cf}\p{Emoji_Modifier}]")
_DISGUISED = regex.compile(r"[a-z]+[013457@$!#%]+[a-z$]+|[a-z]+\$+")
_DRAWN_OUT = regex.compile(r"(\p{L})\1{2,}")
_CYRILLIC = regex.compile(r"\p{Cyrillic}")
_TO_CYRILLIC = str.maketrans("aceopxyk3", "асеорхукз")
_TO_LATIN = str.maketrans("асеорхукі", "aceopxyki")
_LEET = str.maketrans("013457@$!#%", "oieastasi**")

_SEGMENTING = threading.Lock()  # Janome's tokenizer serves one thread at a time


def word_spans(text: str, lang: str) -> Iterator[tuple[int, int]]:
    pattern = _ELIDING_WORD if lang in ("fr", "it") else _WORD
    for run in pattern.finditer(text):
        if lang in UNSPACED and not run[0].isascii():
            yield from _segments(run[0], run.start(), lang)
        else:
            yield run.span()


@lru_cache(maxsize=1 << 18)
def fold(word: str) -> str:
    """The form by which a word is looked up: `#Fuuuuck`, `f.u.c.k` and `sh1t` are `fuck` and `shit`."""
    if word.isdecimal():
        return NO_WORD
    key = unicodedata.normalize("NFKC", word).lower().lstrip("#").replace("’", "'").replace("ё", "е")
    key = _OPTIONAL.sub("", key)
    if cyrillic := len(_CYRILLIC.findall(key)):
        key = key.translate(_TO_CYRILLIC if 2 * cyrillic >= len(key) else _TO_LATIN)
    if _DISGUISED.fullmatch(key):
        key = key.translate(_LEET)
    return _DRAWN_OUT.sub(lambda run: run[1], key) or NO_WORD


def is_chinese_word(word: str) -> bool:
    """Whether jieba's dictionary has it. Slang that the dictionary lacks is often glued to its neighbours."""
    import jieba

    return bool(jieba.get_FREQ(word))


def _segments(run: str, offset: int, lang: str) -> Iterator[tuple[int, int]]:
    """The words of a run of Chinese or Japanese. An invisible character does not split one."""
    visible = [at for at, character in enumerate(run) if not INVISIBLE.match(character)]
    with _SEGMENTING:
        words = list(_segmenter(lang)(INVISIBLE.sub("", run)))
    first = 0
    for word in words:
        yield offset + visible[first], offset + visible[first + len(word) - 1] + 1
        first += len(word)


@cache
def _segmenter(lang: str) -> Callable[[str], Iterable[str]]:
    if lang == "ja":
        from janome.tokenizer import Tokenizer

        tokenizer = Tokenizer(wakati=True)
        return lambda text: map(str, tokenizer.tokenize(text))
    import jieba

    jieba.setLogLevel(logging.WARNING)
    return jieba.cut
