"""What is learned for one language, and the written rules that go with it."""

import math
import tomllib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate, pairwise
from operator import itemgetter
from pathlib import Path

import numpy as np
import regex

from evaluation.quick.classifier import Classifier
from toolkit.base.files import Stored
from toolkit.sources.lexicon import Lexicon
from toolkit.task.rows import Row

from .text import EDGE, UNSPACED, Edit, Sentence

SUSPECT = 0.25  # every edit covers a word that is at least this likely to offend
TOXIC = 0.45
CERTAIN = 0.9  # of a word that a rewriting rule or a trusted lexicon phrase covers
RUDE = 0.97  # of a word that the rules call rude
NEAR = 20  # words on either side, so that a long polite text does not drown an insult
VERDICT = 0.5  # the classifier's weight in an alarm
FITTED, RULE = 0.02, 0.06  # what a rewrite costs if it looks at its neighbours, and if it does not

_CONTEXT = regex.compile(r"\(\?<?=")


class Model(Stored):
    lang: str
    # The log odds that a word offends: slope x the classifier's logit + bias + its keys' bonuses.
    slope: float = 0
    bias: float = 0
    bonuses: dict[str, float] = {}
    swearwords: str = ""  # a line each, the commonest first
    terms: list[str] = []  # lexicon phrases, which the toxicity data bear out
    phrases: dict[str, dict[str, float]] = {}  # toxic phrase: neutral phrase: cost
    classes: list[str] = []  # frequent words, and -endings
    seams: dict[str, float] = {}  # the pointwise mutual information of two classes in a row
    dropping: dict[str, float] = {}  # the weights of `drop_features`
    references: list[float] = []  # quantiles of the p(neutral) of people's rewrites
    gate: float = -99  # the alarm above which a text is edited

    @cached_property
    def known(self) -> set[str]:
        return {EDGE, *self.classes}

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon({self.lang: self.terms})

    def toxicity(
        self, texts: Sequence[str], sentences: Sequence[Sentence], judge: Classifier
    ) -> list[list[float]]:
        """For each word, the probability that a person would call it toxic and change it."""
        for sentence in sentences:
            sentence.keys = [self.unmask(key) if "*" in key else key for key in sentence.keys]
        keys = list({key for sentence in sentences for key in sentence.keys})
        logits = self.slope * judge.logits([Row(key, self.lang) for key in keys]) + self.bias
        logits += [self.bonuses.get(key, 0) + self.bonuses.get(stem(key), 0) for key in keys]
        by_key = dict(zip(keys, (1 / (1 + np.exp(-logits))).tolist(), strict=True))
        written = rules(self.lang)
        for key in keys:
            if (len(key) == 1 and key.isascii()) or written.keep.fullmatch(key):
                by_key[key] = 0.0
            elif written.rude.fullmatch(key):
                by_key[key] = RUDE
        return [
            self._in_context(text, sentence, [by_key[key] for key in sentence.keys])
            for text, sentence in zip(texts, sentences, strict=True)
        ]

    def _in_context(self, text: str, sentence: Sentence, scores: list[float]) -> list[float]:
        """A known phrase offends. A word such as `garbage` does only with a cue, or beside another insult."""
        written = rules(self.lang)
        covered = [range(edit.start, edit.end) for edit in written.edits(sentence)]
        for low, high in self.lexicon.find(text, self.lang):
            inside = range(
                bisect_left(sentence.spans, (low, low)), bisect_right(sentence.spans, high, key=itemgetter(1))
            )
            covered += [inside] if len(inside) > 1 else []
        literal = {at for at, key in enumerate(sentence.keys) if written.literal.fullmatch(key)}
        for span in covered:
            worst = max(span, key=scores.__getitem__)
            scores[worst] = max(scores[worst], CERTAIN)
            if len(span) > 1:
                literal.discard(worst)
        others = [0.0 if at in literal else score for at, score in enumerate(scores)]
        if not literal or max(others) >= TOXIC or written.cue.search(" ".join(sentence.keys)):
            return scores
        return others

    def unmask(self, key: str) -> str:
        """`f**k` as the commonest toxic word that it fits."""
        pattern = r"\w".join(map(regex.escape, key.split("*")))
        found = regex.search(f"(?m)^{pattern}$", self.swearwords)
        return found[0] if found else key

    def word_class(self, key: str) -> str:
        return key if key in self.known else ending if (ending := f"-{key[-2:]}") in self.known else "-"

    def seam(self, left: str, right: str) -> float:
        """Below 0 where two words seldom follow each other, as `an` and a full stop."""
        return self.seams.get(f"{self.word_class(left)} {self.word_class(right)}", 0)

    def drop_features(
        self, sentence: Sentence, scores: list[float], start: int, end: int
    ) -> dict[str, float]:
        """What tells whether a person would simply drop these words. Names with = are this language's own."""
        (left, right), first, last = sentence.around(start, end), sentence.keys[start], sentence.keys[end - 1]
        before, after = self.word_class(left), self.word_class(right)
        shape = f"{left == EDGE:d}{right == EDGE:d}"
        seam = 0 if shape == "11" else self.seam(left, right)
        harmless = sum(1 - score for score in scores[start:end])
        own = {
            "left": before,
            "right": after,
            "both": f"{before} {after}",
            "span": sentence.phrase(start, end) if end - start < 3 else "",
        }
        own |= {"first": self.word_class(first), "last": f"{last[-2:]} {shape[1]}", "shape": shape}
        own |= {"left+": f"{before} {first}", "right+": f"{last} {after}", "word": f"{last} {shape}"}
        return {f"{name}={value}": 1.0 for name, value in own.items()} | {
            f"shape {shape}": 1,
            f"harmless {shape}": math.log1p(harmless),
            "good seam": max(seam, 0),
            "bad seam": min(seam, 0),
            "bound left": 0 if left == EDGE else self.seam(left, first),
            "bound right": 0 if right == EDGE else self.seam(last, right),
            "ends in function word": right == EDGE != left and left in self.known,
        }


def stem(key: str) -> str:
    """What a word shares with its inflections."""
    return f"{key[:5]}-"


def alarms(sentences: Sequence[Sentence], toxicity: Sequence[list[float]], judge: Classifier) -> np.ndarray:
    """How plainly each text is toxic, from its worst word and the classifier's verdict on the words near it."""
    worst = np.clip([max(scores, default=0) for scores in toxicity], 0.01, 0.99)
    near = [
        Row(sentence.excerpt(int(np.argmax([*scores, 0])), NEAR), sentence.lang)
        for sentence, scores in zip(sentences, toxicity, strict=True)
    ]
    return np.log(worst / (1 - worst)) + VERDICT * judge.logits(near)


class Rules:
    """Model-written rewrites of common profanity, which the few pairs of most languages cannot teach."""

    def __init__(self, lang: str) -> None:
        table = tomllib.loads(Path(__file__).with_name("rules.toml").read_text(encoding="utf-8"))[lang]

        def compiled(pattern: str, spaced: bool = True) -> regex.Pattern[str]:
            pattern = regex.sub(r"<(\w+)>", lambda name: f"(?:{table[name[1]]})", pattern)
            return regex.compile(rf"(?<!\S)(?:{pattern})(?!\S)" if spaced else pattern)

        self.objection: str = table["objection"]
        self.keep, self.bound = compiled(table["keep"]), compiled(table["bound"])
        self.literal, self.cue = compiled(table["literal"]), compiled(table["cue"])
        self.rude = compiled(rf"{table['rude']}|[🖕💩]|\p{{L}}+\*\*+\p{{L}}+")
        self.rewrite = [(compiled(pattern, lang not in UNSPACED), new) for pattern, new in table["rewrite"]]
        self.guess = [(compiled(pattern), new) for pattern, new in table.get("guess", ())]

    def edits(self, sentence: Sentence) -> list[Edit]:
        """The rewrites that apply, without those that lie within a longer or an earlier one."""
        kept: list[Edit] = []
        for edit in sorted(
            self.matches(sentence, self.rewrite, sentence.space), key=lambda e: (e.start, -e.end)
        ):
            if not kept or edit.end > kept[-1].end:
                kept.append(edit)
        return kept

    def strands(self, left: str, right: str) -> bool:
        """Whether these two, side by side, leave a function word without its content word."""
        return bool(self.bound.fullmatch(left) and (right == EDGE or self.bound.fullmatch(right)))

    @staticmethod
    def matches(
        sentence: Sentence, patterns: list[tuple[regex.Pattern[str], str]], space: str
    ) -> Iterator[Edit]:
        """Matches of whole words within a clause, in which ^ and $ are the clause's ends."""
        edges = [at for at, is_break in enumerate(sentence.breaks) if is_break]
        for low, high in pairwise(edges):
            clause, gap = space.join(sentence.keys[low:high]), len(space)
            offsets = list(accumulate((len(key) + gap for key in sentence.keys[low:high]), initial=0))
            for pattern, new in patterns:
                for match in pattern.finditer(clause):
                    start, end = bisect_right(offsets, match.start()) - 1, bisect_left(offsets, match.end())
                    before = clause[offsets[start] : match.start()]
                    after = clause[match.end() : offsets[end] - gap]
                    # Only in Chinese within a word: jieba does not know slang, and glues it to its neighbours.
                    if not before + after or (sentence.lang == "zh" and regex.match(r"\p{Han}{2}", match[0])):
                        cost = FITTED if " " in match[0] or _CONTEXT.search(pattern.pattern) else RULE
                        text = before + match.expand(new).strip() + after
                        yield Edit(low + start, low + end, text, cost if new else 0)


rules = cache(Rules)
