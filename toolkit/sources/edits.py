"""The corpus of model-written edits, which gives toxic and neutral pairs in all 15 languages.

Its files hold no sentence. An entry names a sentence of the toxicity data set by its hash, and lists the
spans to replace in it, so the pairs are rebuilt on load.
"""

import json
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from toolkit.base.console import warn
from toolkit.base.files import text_digest
from toolkit.sources import datasets
from toolkit.task.rows import Pair

# The names of its two parts, as a source of pairs and as an edition's `dataset`.
EDITS = "builtin:edits"
HELD_OUT_EDITS = "builtin:edits-holdout"

_FOLDER = Path(__file__).with_name("edit_corpus")


class _Entry(NamedTuple):
    source: str  # the hash of the sentence, byte for byte
    edits: list[tuple[int, int, str]]  # start, end and replacement, in characters and from left to right
    # The sentence's fingerprint if it is held out. The leak guard then needs no download to know it.
    held_out: str | None = None


def load_edits(languages: Iterable[str], *, held_out: bool = False) -> list[Pair]:
    """The pairs for training, or those that are held out. A language without any gives none."""
    pairs = []
    for lang in languages:
        entries = [entry for entry in _entries(lang) if bool(entry.held_out) == held_out]
        if not entries:
            continue
        texts = datasets.load_columns(datasets.TOXICITY, lang)["text"]
        sentences = {text_digest(text): text for text in texts if text}
        found = [entry for entry in entries if entry.source in sentences]
        if len(found) < len(entries):
            warn(
                f"This copy of {datasets.TOXICITY} lacks {len(entries) - len(found):,} of the "
                f"{len(entries):,} edited sentences in {lang}, so they are left out."
            )
        for entry in found:
            toxic = sentences[entry.source]
            pairs.append(Pair(toxic, apply_edits(toxic, entry.edits), lang))
    return pairs


def held_out_fingerprints(languages: Iterable[str]) -> frozenset[str]:
    return frozenset(entry.held_out for lang in languages for entry in _entries(lang) if entry.held_out)


def apply_edits(text: str, edits: Sequence[tuple[int, int, str]]) -> str:
    for start, end, replacement in reversed(edits):
        text = text[:start] + replacement + text[end:]
    return text


@cache
def _entries(lang: str) -> list[_Entry]:
    file = _FOLDER / f"{lang}.jsonl"
    if not file.is_file():
        return []
    return [_Entry(**json.loads(line)) for line in file.read_bytes().splitlines()]
