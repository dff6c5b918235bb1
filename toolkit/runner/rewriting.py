"""Rewriting sentences without storing anything."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import regex

from toolkit.base.console import warn
from toolkit.base.errors import ToolkitError
from toolkit.runner import preflight
from toolkit.runner.calling import (
    announced_provenance,
    calling,
    in_edition,
    language_refusal,
    refresh,
    submit,
    unsupported,
)
from toolkit.runner.detection import AUTO, UNSURE, detect_language
from toolkit.runner.inputs import lacks_language
from toolkit.system import Fallback, System
from toolkit.system.usage import usage_of
from toolkit.task.edition import Edition
from toolkit.task.languages import UNSPACED_LETTERS, check_language
from toolkit.task.rows import Row

# A word, or one character of a script that is written without spaces, or any other character.
_TOKEN = rf"(?V1)[\w--[{UNSPACED_LETTERS}]]+|\X"


class Edit(NamedTuple):
    """`input[start:end]`, which is `text`, becomes `replacement`. Offsets count characters."""

    start: int
    end: int
    text: str
    replacement: str


@dataclass
class Rewrite:
    input: str
    output: str
    lang: str | None  # None for a blank text, and where it could not be told
    fallback: str | None = None  # why the system gave no rewrite

    def edits(self) -> list[Edit]:
        """The changes from the input to the output, in order and by whole words."""
        before, after = regex.findall(_TOKEN, self.input), regex.findall(_TOKEN, self.output)
        offsets = [0, *accumulate(map(len, before))]
        return [
            Edit(offsets[start], offsets[end], "".join(before[start:end]), "".join(after[first:last]))
            for kind, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes()
            if kind != "equal"
        ]

    def report(self) -> dict[str, Any]:
        return vars(self) | {"edits": [edit._asdict() for edit in self.edits()]}


def detox(
    system: System | str | Path,
    texts: Iterable[str],
    lang: str | Iterable[str | None] | None = None,
    *,
    edition: Edition | str | Path | None = None,
) -> list[str]:
    """Rewrite sentences. `lang` is one code, or one for each text. None or "auto" detects it.

    A text comes back as it is where it is blank, its language is unsure, or the system lacks that language.
    """
    texts = [texts] if isinstance(texts, str) else list(texts)
    with in_edition(system, edition) as loaded:
        refresh(loaded)
        rewrites = list(rewrite(loaded, texts, lang))
    warn_of_fallbacks(rewrites)
    return [one.output for one in rewrites]


def rewrite(
    system: System, texts: Sequence[str], lang: str | Iterable[str | None] | None
) -> Iterator[Rewrite]:
    """Yield each text's rewrite, in order, as its chunk is finished."""
    preflight.check_device(system.runtime)
    rewrites = [_unchanged(text, code) for text, code in zip(texts, _codes(system, texts, lang), strict=True)]
    lacking = unsupported(system, {one.lang for one in rewrites if one.lang})
    for one in rewrites:
        if one.lang in lacking:
            one.fallback = lacks_language(system, one.lang)
    languages = {one.lang for one in rewrites if one.lang and not one.fallback}
    if not languages:
        yield from rewrites
        return
    _check_models(system, languages)
    with calling(system):
        size = system.chunk_size
    for start in range(0, len(rewrites), size):
        chunk = rewrites[start : start + size]
        if wanted := [one for one in chunk if one.lang and not one.fallback]:
            outputs = submit(system, [Row(one.input, str(one.lang)) for one in wanted])
            for one, output in zip(wanted, outputs, strict=True):
                if isinstance(output, Fallback):
                    one.fallback = output.reason
                else:
                    one.output = str(output)
        yield from chunk


def warn_of_fallbacks(rewrites: Sequence[Rewrite], first_number: int = 1) -> None:
    numbers: dict[str, list[int]] = {}
    for number, one in enumerate(rewrites, first_number):
        if one.fallback:
            numbers.setdefault(one.fallback, []).append(number)
    for reason, (number, *others) in numbers.items():
        subject = f"Sentence {number} and {len(others):,} more are" if others else f"Sentence {number} is"
        warn(f"{subject} left unchanged: {reason}.")


def _codes(system: System, texts: Sequence[str], lang: str | Iterable[str | None] | None) -> list[str | None]:
    """Each text's language, or None where it is to be detected."""
    if lang is None or isinstance(lang, str):
        code = _code(lang)
        if code and unsupported(system, [code]):
            raise language_refusal(system, [code])
        return [code] * len(texts)
    codes = list(map(_code, lang))
    if len(codes) != len(texts):
        raise ToolkitError(
            f"There are {len(texts)} texts and {len(codes)} languages. Give one, or one for each."
        )
    return codes


def _code(written: object) -> str | None:
    is_given = isinstance(written, str) and written.strip().lower() not in ("", AUTO)
    return check_language(str(written)) if is_given else None


def _unchanged(text: str, lang: str | None) -> Rewrite:
    if not isinstance(text, str):
        raise ToolkitError(f"A sentence must be text, not {type(text).__name__}. Remove the missing values.")
    if not text.strip():
        return Rewrite(text, text, None)
    if lang:
        return Rewrite(text, text, lang)
    found = detect_language(text)
    return Rewrite(text, text, found.lang) if found.is_sure else Rewrite(text, text, None, UNSURE)


def _check_models(system: System, languages: set[str]) -> None:
    """Once for each language, so that a loaded system answers a single sentence quickly."""
    checked = usage_of(system).checked_languages
    if not checked:
        announced_provenance(system)
    if languages - checked:
        with calling(system):
            preflight.check(system, training=False, languages=languages)
        checked |= languages
