"""Texts as tokens, and tokens as hashed character n-grams."""

import unicodedata
import zlib
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex

WEIGHTS = Path(__file__).parent / "weights"
BUCKETS = 1 << 22
LONGEST = 5  # n-gram, counting the spaces around a token

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー]"
WORD = rf"[[\p{{L}}\p{{M}}\p{{N}}*]--{UNSPACED}]{{1,20}}"
# Chinese and Japanese have no spaces, so a short window starts at each of their characters.
_TOKEN = regex.compile(rf"(?V1)(?|({WORD}|\p{{So}})|(?=({UNSPACED}{{1,{LONGEST - 1}}})).)")
_UNSPACED_TERM = regex.compile(rf"{UNSPACED}{{1,{LONGEST - 1}}}")
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Features(NamedTuple):
    """Texts of one language. Each distinct token is hashed once, however often it occurs."""

    lengths: np.ndarray  # for each text: its number of tokens
    tokens: np.ndarray  # for each occurrence, text after text: which distinct token it is
    listed: np.ndarray  # for each distinct token: whether the lexicon has it
    owners: np.ndarray  # for each n-gram: its distinct token,
    buckets: np.ndarray  # and where its weights lie


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def featurise(texts: Sequence[str], lang: str, lexicon: np.ndarray) -> Features:
    # The empty token gives every text something to pool.
    split = [_TOKEN.findall(fold(text)) or [""] for text in texts]
    index = {token: i for i, token in enumerate(dict.fromkeys(chain.from_iterable(split)))}
    tokens = np.fromiter(map(index.__getitem__, chain.from_iterable(split)), np.intp)
    owners, hashes, keys = _hash_tokens(list(index), lang)
    found = lexicon[np.searchsorted(lexicon, keys) % len(lexicon)] == keys
    lengths = np.fromiter(map(len, split), np.intp)
    return Features(lengths, tokens, found.any(axis=0), owners, hashes % BUCKETS)


def hash_lexicon(terms: Iterable[str], lang: str) -> np.ndarray:
    """The keys by which `featurise` finds a language's one-token terms."""
    folded = sorted({fold(term).strip() for term in terms})
    keys = _hash_tokens(folded, lang)[2]
    kinds = [len(term) if _UNSPACED_TERM.fullmatch(term) else 0 for term in folded]
    return keys[kinds, np.arange(len(folded))]


def _hash_tokens(tokens: list[str], lang: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each n-gram's token and hash; lexicon keys of whole tokens [0] and of their first n characters [n]."""
    padded = [f" {token} " for token in tokens]
    sizes = np.fromiter(map(len, padded), np.intp)
    ends = sizes.cumsum()
    codes = np.frombuffer(("".join(padded) + " " * LONGEST).encode("utf-32-le"), np.uint32)
    owner = np.repeat(np.arange(len(tokens)), sizes)
    room = ends[owner] - np.arange(len(owner))

    whole = np.fromiter((zlib.crc32(token.encode()) for token in padded), np.uint32)
    owners, hashes, keys = [np.arange(len(tokens))], [whole], [whole]
    state = codes[: len(owner)] * _MIX
    for n in range(2, LONGEST + 1):
        state = (state ^ (state >> 29) ^ codes[n - 1 : n - 1 + len(owner)]) * _MIX
        grams = (state >> 32).astype(np.uint32)
        owners.append(owner[room >= n])
        hashes.append(grams[room >= n])
        keys.append(np.where(sizes >= n, grams[ends - sizes], whole))
    return np.concatenate(owners), np.concatenate(hashes), np.stack(keys) ^ zlib.crc32(lang.encode())
