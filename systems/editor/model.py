"""What the editor has learned of one language."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import itemgetter

import numpy as np
import regex

from evaluation.quick.classifier import Classifier
from toolkit.base.files import Stored
from toolkit.editing.rules import rules
from toolkit.editing.sentence import EDGE, Sentence
from toolkit.editing.words import NO_WORD
from toolkit.sources.lexicon import Lexicon
from toolkit.task.rows import Row

# Levels of a word's score, which is the probability that it offends.
SUSPECT = 0.25  # every edit covers a word with at least this
TOXIC = 0.45
CERTAIN = 0.9  # a word that a rewriting rule or a trusted lexicon phrase covers
RUDE = 0.97  # a word that the rules call rude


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
    gate: float = -99  # the alarm above which a sentence is edited

    @cached_property
    def known(self) -> set[str]:
        return {EDGE, *self.classes}

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon({self.lang: self.terms})

    def toxicity(self, sentences: Sequence[Sentence], classifier: Classifier) -> list[list[float]]:
        """For each word, the probability that a person would call it toxic and change it."""
        for sentence in sentences:
            sentence.keys = [self.unmask(key) if "*" in key else key for key in sentence.keys]
        keys = list({key for sentence in sentences for key in sentence.keys})
        logits = self.slope * classifier.logits([Row(key, self.lang) for key in keys]) + self.bias
        logits += [self.bonus(key) for key in keys]
        by_key = dict(zip(keys, (1 / (1 + np.exp(-logits))).tolist(), strict=True))
        for key in keys:
            if (len(key) == 1 and key.isascii()) or rules(self.lang).keep.fullmatch(key):
                by_key[key] = 0.0
        return [self._in_context(sentence, [by_key[key] for key in sentence.keys]) for sentence in sentences]

    def bonus(self, key: str) -> float:
        """What the training data said of this very word and its stem, beyond its spelling."""
        return self.bonuses.get(key, 0) + self.bonuses.get(stem(key), 0)

    def _in_context(self, sentence: Sentence, scores: list[float]) -> list[float]:
        """Profanity and known phrases offend, whatever their spelling says."""
        for at in rules(self.lang).rude_words(sentence):
            scores[at] = RUDE
        for span in self.known_phrases(sentence):
            worst = max(span, key=scores.__getitem__)
            scores[worst] = max(scores[worst], CERTAIN)
        return scores

    def known_phrases(self, sentence: Sentence) -> Iterator[range]:
        """The words that a rule rewrites, and those of each trusted lexicon phrase of several words."""
        for edit in rules(self.lang).edits(sentence):
            if sentence.can_edit(edit.start, edit.end):
                yield range(edit.start, edit.end)
        for low, high in self.lexicon.find(sentence.text, self.lang):
            start = bisect_left(sentence.spans, (low, low))
            end = bisect_right(sentence.spans, high, key=itemgetter(1))
            if end - start > 1 and NO_WORD not in sentence.keys[start:end]:
                yield range(start, end)

    def unmask(self, key: str) -> str:
        """`f**k` as the commonest toxic word that it fits."""
        pattern = r"\w".join(map(regex.escape, key.split("*")))
        found = regex.search(f"(?m)^{pattern}$", self.swearwords)
        return found[0] if found else key

    def word_class(self, key: str) -> str:
        """A frequent word is a class of its own. Any other is classed by its ending, if that is frequent."""
        if key in self.known:
            return key
        ending = f"-{key[-2:]}"
        return ending if ending in self.known else "-"

    def seam(self, left: str, right: str) -> float:
        """Below 0 where two words seldom follow each other, as `an` and a full stop."""
        return self.seams.get(f"{self.word_class(left)} {self.word_class(right)}", 0)

    def drop_features(
        self, sentence: Sentence, scores: list[float], start: int, end: int
    ) -> dict[str, float]:
        """What tells whether a person would simply drop these words. Names with = are this language's own."""
        left, right = sentence.around(start, end)
        first, last = sentence.keys[start], sentence.keys[end - 1]
        before, after = self.word_class(left), self.word_class(right)
        opens, closes = left == EDGE, right == EDGE
        shape = f"{opens:d}{closes:d}"
        seam = 0 if opens and closes else self.seam(left, right)
        own = {
            "left": before,
            "right": after,
            "both": f"{before} {after}",
            "span": sentence.phrase(start, end) if end - start < 3 else "",
            "first": self.word_class(first),
            "last": f"{last[-2:]} {closes:d}",
            "shape": shape,
            "left+": f"{before} {first}",
            "right+": f"{last} {after}",
            "word": f"{last} {shape}",
        }
        return {f"{name}={value}": 1.0 for name, value in own.items()} | {
            f"shape {shape}": 1,
            f"harmless {shape}": math.log1p(sum(1 - score for score in scores[start:end])),
            "good seam": max(seam, 0),
            "bad seam": min(seam, 0),
            "bound left": 0 if opens else self.seam(left, first),
            "bound right": 0 if closes else self.seam(last, right),
            "ends in function word": closes and not opens and left in self.known,
        }


def stem(key: str) -> str:
    """What a word shares with its inflections."""
    return f"{key[:5]}-"
