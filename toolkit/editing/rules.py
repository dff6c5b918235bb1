"""Model-written word lists and rewrites, for what pairs alone do not teach. `rules.toml` explains each entry."""

import tomllib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import regex

from toolkit.editing.sentence import EDGE, Edit, Sentence
from toolkit.editing.words import UNSPACED, is_chinese_word

# What a rewrite costs if it looks at its neighbours, and if it does not.
FITTED_COST = 0.02
PLAIN_COST = 0.06

_NOTHING = "(?!)"
_LOOKS_AROUND = regex.compile(r"\(\?<?=")
_TWO_CHINESE_CHARACTERS = regex.compile(r"\p{Han}{2}")

Rewrites = list[tuple[regex.Pattern[str], str]]


class Rules:
    """A language that the file lacks has only the profanity that all languages borrow."""

    def __init__(self, lang: str) -> None:
        self._table = _tables().get(lang, {})
        self.objection: str = self._table.get("objection", "…")
        self.keep = self._word_list("keep")
        self.bound = self._word_list("bound")
        self.literal = self._word_list("literal")
        self.cue = self._word_list("cue")
        self.rude = self._compile(f"{self._table.get('rude', _NOTHING)}|{_tables()['borrowed']}")
        spaced = lang not in UNSPACED
        self.rewrite = [(self._compile(old, spaced), new) for old, new in self._table.get("rewrite", ())]
        self.guess = [(self._compile(old), new) for old, new in self._table.get("guess", ())]
        self.is_rude = cache(self._is_rude)

    def rude_words(self, sentence: Sentence) -> list[int]:
        """The places of plain profanity and slurs. A name that merely holds a rude root is none."""
        return [
            at
            for at, key in enumerate(sentence.keys)
            if self.is_rude(key) and not self._is_part_of_name(sentence, at)
        ]

    def edits(self, sentence: Sentence) -> list[Edit]:
        """The rewrites that apply, without those that lie within a longer or an earlier one."""
        kept: list[Edit] = []
        for edit in sorted(_matches(sentence, self.rewrite, sentence.space), key=lambda e: (e.start, -e.end)):
            if not kept or edit.end > kept[-1].end:
                kept.append(edit)
        return kept

    def guesses(self, sentence: Sentence) -> list[Edit]:
        """Stand-ins that suit a word's ending and neighbours, whether or not the word offends."""
        return list(_matches(sentence, self.guess, " "))

    def harmless_senses(
        self, sentence: Sentence, insults: Iterable[int], phrases: Iterable[range]
    ) -> set[int]:
        """The places of words such as `garbage`, where they are meant literally.

        They offend with a cue, in a known phrase, in a clause with another insult, or as a form of address.
        """
        literal = {at for at, key in enumerate(sentence.keys) if self.literal.fullmatch(key)}
        if not literal or self.cue.search(" ".join(sentence.keys)):
            return set()
        clause_of = list(accumulate(sentence.breaks[:-1]))
        abusive = {clause_of[at] for at in insults if at not in literal}
        if clause_of[-1] == 2:  # as in `Read the manual, pig.`
            abusive.update(clause_of[at] for at in literal if sentence.around(at, at + 1) == (EDGE, EDGE))
        in_phrases = {at for phrase in phrases if len(phrase) > 1 for at in phrase}
        literal -= {*in_phrases, *self.rude_words(sentence)}
        return {at for at in literal if clause_of[at] not in abusive}

    def strands(self, left: str, right: str) -> bool:
        """Whether these two, side by side, leave a function word without its content word."""
        return bool(self.bound.fullmatch(left) and (right == EDGE or self.bound.fullmatch(right)))

    def _is_rude(self, key: str) -> bool:
        return bool(self.rude.fullmatch(key)) and not self.keep.fullmatch(key)

    def _is_part_of_name(self, sentence: Sentence, at: int) -> bool:
        """A capitalised word that is a rude word with four or more letters added, as Shitterton is."""
        if not sentence.looks_like_name(at) or any(
            rule.fullmatch(sentence.keys[at]) for rule, _ in self.rewrite
        ):
            return False
        key = sentence.keys[at]
        return "fuck" not in key and (self.is_rude(key[:-4]) or self.is_rude(key[4:]))

    def _word_list(self, name: str) -> regex.Pattern[str]:
        return self._compile(self._table.get(name, _NOTHING))

    def _compile(self, pattern: str, spaced: bool = True) -> regex.Pattern[str]:
        pattern = regex.sub(r"<(\w+)>", lambda name: f"(?:{self._table[name[1]]})", pattern)
        return regex.compile(rf"(?<!\S)(?:{pattern})(?!\S)" if spaced else pattern)


@cache
def rules(lang: str) -> Rules:
    return Rules(lang)


@cache
def _tables() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("rules.toml").read_text(encoding="utf-8"))


def _matches(sentence: Sentence, rewrites: Rewrites, space: str) -> Iterator[Edit]:
    """Matches of whole words within a clause, in which ^ and $ are the clause's ends."""
    edges = [at for at, is_break in enumerate(sentence.breaks) if is_break]
    for low, high in pairwise(edges):
        keys = sentence.keys[low:high]
        clause = space.join(keys)
        offsets = list(accumulate((len(key) + len(space) for key in keys), initial=0))
        for pattern, new in rewrites:
            for match in pattern.finditer(clause):
                start = bisect_right(offsets, match.start()) - 1
                end = bisect_left(offsets, match.end())
                before = clause[offsets[start] : match.start()]
                after = clause[match.end() : offsets[end] - len(space)]
                if (before or after) and not _may_split(
                    sentence.lang, match[0], keys[start:end], before, after
                ):
                    continue
                is_fitted = " " in match[0] or _LOOKS_AROUND.search(pattern.pattern)
                cost = FITTED_COST if is_fitted else PLAIN_COST
                text = before + match.expand(new).strip() + after
                yield Edit(low + start, low + end, text, cost if new else 0)


def _may_split(lang: str, matched: str, words: list[str], before: str, after: str) -> bool:
    """Only Chinese slang may take a part of a word, and never a part of a real word beside another word."""
    if lang != "zh" or not _TWO_CHINESE_CHARACTERS.match(matched):
        return False
    if len(words) == 1:
        return True
    return not (before and is_chinese_word(words[0])) and not (after and is_chinese_word(words[-1]))
