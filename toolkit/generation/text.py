"""Between a user's text and an encoder-decoder's ids, losing nothing. Training must use this too.

What a tokenizer cannot represent, or would take for a control token, reaches the model as `<unk>`
and is put back into the output afterwards.

To tag a span as toxic, put `OPEN` and `CLOSE` around it. The model reads `<toxic>` and `</toxic>`, or
`[toxic]` and `[/toxic]` where its vocabulary has no `<`. Tags that it echoes are removed, while a
`<toxic>` that the user typed is text like any other.
"""

from collections import defaultdict
from collections.abc import Callable
from difflib import SequenceMatcher
from functools import cache, lru_cache
from typing import Any

import regex

from toolkit.base.errors import ToolkitError
from toolkit.task.languages import language

# Noncharacters: Unicode keeps them for a program's own use, so no text and no vocabulary has them.
OPEN, CLOSE, _HIDDEN = "\ufdd0", "\ufdd1", "\ufdd2"

_ECHO = regex.compile(r"<extra_id_\d+>|[<\[] ?/? ?toxic ?[>\]]")
_BYTES = regex.compile(r"(?:<0x[0-9A-F]{2}>)+")
# The letters of scripts that put spaces between words.
_LETTER = regex.compile(r"[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Variation_Selector}]]", regex.V1)
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
_BREAKS = [
    regex.compile(pattern)
    for pattern in (
        r"(?<=[\p{Sentence_Terminal}…][\p{Pe}\p{Pf}\"']*)\s+|(?<!\s)\s*\n\s*|(?<=[。！？።])(?=\w)",
        r"(?<=\p{Terminal_Punctuation})\s+|(?<=[，、；])(?=\w)",
        r"\s+",
        r"\X\K",
        r".\K",
    )
]


class UntranslatableError(ToolkitError):
    """The translation model lacks a language."""


class Kept(str):
    """A text that stands in for its own rewrite, because the model gave no usable one."""


class PartlyKept(str):
    """The rewrite of a long text, some piece of which stands as it was."""


class Codec:
    """Wraps a tokenizer. On text that it can represent, ids and outputs are the tokenizer's own."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self._controls = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
        self._readable = cache(self._is_readable)
        self._hide = lru_cache(4096)(self._find_hidden)  # each candidate of a text asks again
        self._brackets = "<>" if self._readable("<") and self._readable(">") else "[]"
        names = [regex.escape(token[1:-1]) for token in tokenizer.all_special_tokens if token[0] == "<"]
        names += [r"extra_id_\d+", "0x[0-9A-F]{2}"]
        # Tokenizers normalise wide brackets to plain ones. Marian takes >>this<< for a language.
        self._literal = regex.compile(
            rf"[<＜﹤](?:{'|'.join(names)})[>＞﹥]|>>\w+<<|{_HIDDEN}|{_ECHO.pattern}"
        )
        self._unit = regex.compile(rf"{self._literal.pattern}|\X")

    def encode(self, text: str, prefix: str = "", lang: str | None = None) -> list[int]:
        """The ids of an input or a training target, special tokens included. `lang` is for NLLB."""
        opening, closing = (f"{self._brackets[0]}{name}{self._brackets[1]}" for name in ("toxic", "/toxic"))
        prefix = prefix.replace("<toxic>", OPEN).replace("</toxic>", CLOSE)
        shown = (prefix + self._hide(text)[0]).replace(OPEN, opening).replace(CLOSE, closing)
        if (code := self.language_id(lang)) is not None:
            return [code, *self._ids(shown), self.tokenizer.eos_token_id]
        if _HIDDEN in shown and self.tokenizer.unk_token_id not in self._ids(_HIDDEN):
            # Byte-level vocabularies spell the mark out, so name the token. No other control token is left.
            return list(self.tokenizer(shown.replace(_HIDDEN, self.tokenizer.unk_token))["input_ids"])
        return self._ids(shown, special=True)

    def decode(self, ids: list[int], source: str) -> str:
        """The text of an output, with what was hidden in `source` put back. Empty if the model said nothing."""
        output = self.tokenizer.decode([token for token in ids if token not in self._controls])
        output = _BYTES.sub(lambda run: _from_bytes(run[0]), output)
        output = output.replace(self.tokenizer.unk_token, _HIDDEN)
        output = _remove(_ECHO.pattern, output)
        return _restore(output, *self._hide(source)) if output else ""

    def can_read(self, text: str) -> bool:
        """Whether the model would see anything of the text."""
        return bool(self._hide(untag(text))[0].replace(_HIDDEN, "").strip())

    def language_id(self, lang: str | None) -> int | None:
        """NLLB's token for a language. Other models have none."""
        if "Nllb" not in type(self.tokenizer).__name__:
            return None
        if lang is None:
            raise ToolkitError("An NLLB model needs a source and a target language. Use it to translate.")
        found = language(lang)
        unknown = self.tokenizer.unk_token_id
        token: int = self.tokenizer.convert_tokens_to_ids(found.nllb) if found.nllb else unknown
        if token == unknown:
            raise UntranslatableError(
                f"This NLLB model has no {found.name} ({found.code}). Choose another language or model."
            )
        return token

    def _ids(self, text: str, special: bool = False) -> list[int]:
        encoded = self.tokenizer(text, add_special_tokens=special, split_special_tokens=True, verbose=False)
        return list(encoded["input_ids"])

    def _is_readable(self, unit: str) -> bool:
        ids = self._ids(unit)
        # Joiners are not unknown: they are silently turned into spaces.
        joiners = set(unit) & set("\u200c\u200d")
        # T5Tokenizer writes id 2 for what it does not know, even in a vocabulary where that is `</s>`.
        known = self.tokenizer.unk_token_id not in ids and self._controls.isdisjoint(ids)
        return known and (not joiners or joiners <= set(self.tokenizer.decode(ids)))

    def _find_hidden(self, text: str) -> tuple[str, list[str]]:
        """The text with one mark for each run that the model cannot be shown, and those runs."""
        shown: list[str] = []
        runs: list[str] = []
        for unit in self._unit.findall(text):
            if unit in (OPEN, CLOSE) or (self._readable(unit) and not self._literal.fullmatch(unit)):
                shown.append(unit)
            elif shown and shown[-1] == _HIDDEN:
                runs[-1] += unit
            else:
                shown.append(_HIDDEN)
                runs.append(unit)
        return "".join(shown), runs


def untag(text: str) -> str:
    return text.replace(OPEN, "").replace(CLOSE, "")


def split(text: str, fits: Callable[[str], bool], end: str = "") -> list[tuple[str, str]]:
    """Pieces that fit, each with the gap after it. Sentence ends are cut first, and words last."""
    if fits(text):
        return [(text, end)]
    for pattern in _BREAKS:
        if gaps := [gap for gap in pattern.finditer(text) if gap.start() > 0 and gap.end() < len(text)]:
            gap = min(gaps, key=lambda gap: abs(2 * gap.start() - len(text)))
            return split(text[: gap.start()], fits, gap[0]) + split(text[gap.end() :], fits, end)
    return [(text, end)]


def _from_bytes(tokens: str) -> str:
    return bytes.fromhex("".join(regex.findall("0x(..)", tokens))).decode(errors="ignore")


def _remove(pattern: str, text: str) -> str:
    """Without the matches, and without the double spaces that they would leave."""
    return regex.sub(rf"(?<= )(?:(?:{pattern}) *)+|{pattern}", "", text).strip()


def _restore(output: str, source: str, runs: list[str]) -> str:
    """Put each hidden run where the output has its mark, or else beside the text that it stood beside."""
    if output.count(_HIDDEN) == len(runs):
        parts = output.split(_HIDDEN)
        return "".join(part + run for part, run in zip(parts, [*runs, ""], strict=True))
    output = _remove(_HIDDEN, output)
    tagged = [source.rfind(OPEN, 0, at) > source.rfind(CLOSE, 0, at) for at in _marks(source)]
    source = untag(source)
    copied = _copied(source, output)
    insertions: dict[int, str] = defaultdict(str)
    for at, run, toxic in zip(_marks(source), runs, tagged, strict=True):
        run, place = _what_to_restore(source, at, run, toxic, copied)
        if not run:
            continue
        if place is None:
            place = _place_between_words(source, output, at, copied)
            if source[at - 1 : at].isspace():
                run = f" {run}"
            if place == 0 and source[at + 1 : at + 2].isspace():
                run = f"{run} "
        insertions[place] += run
    restored = "".join(insertions[index] + char for index, char in enumerate(output + " "))
    return regex.sub(" {2,}", " ", restored).strip()


def _marks(source: str) -> list[int]:
    return [index for index, char in enumerate(source) if char == _HIDDEN]


def _copied(source: str, output: str) -> dict[int, int]:
    """For each character of the source that the output repeats, its place in the output."""
    old, new = [char.lower() for char in source], [char.lower() for char in output]
    # A lone matching character is chance, unless it is all there is between two runs.
    return {
        start + offset: target + offset
        for start, target, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
        if size > 1 or _HIDDEN in source[max(0, start - 1) : start + 2]
        for offset in range(size)
    }


def _what_to_restore(
    source: str, at: int, run: str, toxic: bool, copied: dict[int, int]
) -> tuple[str, int | None]:
    """What to put back of the run at `at`, and its place in the output if that is inside a word.

    A part of a word returns only if the word does. Alone, it would be what is left of a deleted insult.
    """
    before, after = source[at - 1 : at], source[at + 1 : at + 2]
    if _UNSPACED.match(run):
        neighbours = [index for index in (at - 1, at + 1) if _UNSPACED.match(source[index : index + 1])]
        return (run if all(index in copied for index in neighbours) else ""), None
    if _LETTER.search(run) and (_LETTER.match(before) or _LETTER.match(after)):
        place = _place_in_word(source, at, copied)
        return (_LETTER.sub("", run) if place is None else run), place
    if _LETTER.match(before) and _LETTER.match(after) and regex.fullmatch(r"[\p{P}\p{Sk}\p{Sm}]", run):
        place = _place_in_word(source, at, copied)
        return ("" if place is None else run), place
    return ("" if toxic else run), None


def _place_between_words(source: str, output: str, at: int, copied: dict[int, int]) -> int:
    """Where in the output a mark belongs that is part of no word: after the last copied text before it."""
    if not source[at + 1 :].strip(_HIDDEN + " "):
        return len(output)
    last = max((index for index in copied if index < at and source[index] != " "), default=None)
    place = 0 if last is None else copied[last] + 1
    if last != at - 1 or copied.get(at + 1) != place:  # it did not stand inside this word of the output
        while 0 < place < len(output) and _LETTER.match(output[place]):
            place += 1
    return place


def _place_in_word(source: str, at: int, copied: dict[int, int]) -> int | None:
    """Where in the output a mark inside a word belongs, if most of that word was copied."""
    word = next(word for word in regex.finditer(rf"[\p{{L}}\p{{M}}{_HIDDEN}]+", source) if word.end() > at)
    letters = [index for index in range(*word.span()) if source[index] != _HIDDEN]
    if 2 * sum(index in copied for index in letters) <= len(letters):
        return None
    return copied[at - 1] + 1 if at > word.start() and at - 1 in copied else copied.get(at + 1)
