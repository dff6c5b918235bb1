"""Learning which words offend, from what people changed, marked and labelled."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import filterfalse
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from evaluation.quick.classifier import Classifier
from toolkit.task.rows import Pair, Row, normalise

from .model import Model, rules, stem
from .text import Sentence, fold

OWN_WEIGHT = 10  # a user's pair counts as this many public ones
CAUTION = 0.8  # log odds. Without pairs, a topic of abuse is hard to tell from the abuse

Example = tuple[dict[str, float], bool]


class Aligned(NamedTuple):
    text: str
    source: Sentence
    target: Sentence
    hunks: list[tuple[int, int, int, int]]  # the source's words i:j became the target's k:l
    weight: int


class Corpus(NamedTuple):
    """One language's data. The classifier used in training has seen none of `unseen`."""

    pairs: list[Pair]
    own: list[Pair]
    labelled: list[tuple[str, bool]]
    marked: list[tuple[str, str]]  # a sentence, and its toxic words with commas between
    lexicon: list[str]
    unseen: list[str]  # neutral sentences


def _align(pair: Pair, weight: int) -> Aligned:
    source, target = Sentence(pair.toxic, pair.lang), Sentence(pair.neutral, pair.lang)
    steps = SequenceMatcher(None, source.keys, target.keys, autojunk=False).get_opcodes()
    return Aligned(pair.toxic, source, target, [step[1:] for step in steps if step[0] != "equal"], weight)


class Evidence:
    """How often each word and stem was changed, kept, marked as toxic, and met in toxic and neutral texts."""

    def __init__(self, lang: str, corpus: Corpus, judge: Classifier) -> None:
        self.counts: Counter[tuple[str, str]] = Counter()
        self.by_text: dict[str, list[tuple[str, set[str]]]] = defaultdict(list)
        self.pairs = [_align(p, OWN_WEIGHT) for p in corpus.own] + [_align(p, 1) for p in corpus.pairs]
        self.labelled = [Sentence(text, lang) for text, _ in corpus.labelled]
        self.marked = [(normalise(text), Sentence(text, lang).keys) for text, _ in corpus.marked]
        # The two huge lexicons are machine-made inflections, which the classifier's logit already tells of.
        self.listed = set(map(fold, corpus.lexicon)) if len(corpus.lexicon) < 10_000 else set()
        for text, source, target, _, weight in self.pairs:
            for _ in range(weight):
                self._add(text, changed=set(source.keys) - set(target.keys), kept=target.keys)
        for text, marks in corpus.marked:
            self._add(text, marked=Sentence(marks, lang).keys)
        for sentence, (_, toxic) in zip(self.labelled, corpus.labelled, strict=True):
            self._add("", **{"toxic" if toxic else "neutral": sentence.keys})

        met = self.listed.union((key for _, key in self.counts), *(keys for _, keys in self.marked))
        words = sorted(key for key in met if not key.endswith("-"))
        logits = judge.logits([Row(word, lang) for word in words])
        self.centre = float(np.median(logits))
        self.logits = dict(zip(words, (logits - self.centre).tolist(), strict=True))

    def _add(self, text: str, **kinds: Iterable[str]) -> None:
        for kind, words in kinds.items():
            keys = {*words, *map(stem, words)}
            self.counts.update((kind, key) for key in keys)
            if text:
                self.by_text[normalise(text)].append((kind, keys))

    def features(self, key: str, paired: bool, without: str = "") -> dict[str, float]:
        """All are 0 for a key never met. In fitting, a sentence is no evidence for its own words."""
        own = [kind for kind, keys in self.by_text.get(without, ()) if key in keys]
        kinds = ("toxic", "neutral", "changed", "kept", "marked")
        toxic, neutral, changed, kept, marked = (self.counts.get((k, key), 0) - own.count(k) for k in kinds)
        found = {"toxic": math.log((toxic + 2) / (neutral + 2)), "neutral": math.log1p(min(neutral, 20))}
        found["listed"] = (key in self.listed) * (toxic + 0.5) / (toxic + 2 * neutral + 1)
        if paired:
            found["changed"] = math.log((4 * changed + 2) / (kept + 2))
            found["marked"] = math.log1p(4 * marked / (kept + 1))
        return {name + "-" * key.endswith("-"): value for name, value in found.items()}

    def examples(self, lang: str, paired: bool) -> Iterable[Example]:
        """People change harmless words too, and keep some that they mark. At fault is a word with both."""
        for text, keys in self.marked:
            said = dict(reversed(self.by_text[text]))
            for key in filterfalse(rules(lang).rude.fullmatch, keys):  # those need no estimate
                found = self.features(key, paired, text) | self.features(stem(key), paired, text)
                found |= {"bias": 1, "logit": self.logits[key]}
                if paired:  # scaled down, so that the penalty keeps a language near the common weights
                    found |= {f"bias {lang}": 0.3, f"logit {lang}": 0.1 * self.logits[key]}
                yield found, key not in said.get("kept", ()) and stem(key) in said["marked"]

    def accused(self) -> list[str]:
        """The one thing that a user changed in a sentence is toxic, unless it is in harmless use."""
        own = [(p.source.keys, *p.hunks[0][:2]) for p in self.pairs if p.weight > 1 and len(p.hunks) == 1]
        keys = {key for keys, i, j in own if j - i <= 2 for key in keys[i:j]}
        return sorted(key for key in keys if self.counts["kept", key] + self.counts["neutral", key] < 3)


def learn_words(evidence: Mapping[str, Evidence]) -> dict[str, Model]:
    """One regression for the languages with pairs, and one on the evidence that the others have too."""
    fitted = {
        paired: regress([each for lang, own in evidence.items() for each in own.examples(lang, paired)], 1)
        for paired in (True, False)
    }
    models = {}
    for lang, own in evidence.items():
        weights = fitted[paired := bool(own.marked)]
        slope = weights["logit"] + 0.1 * weights.get(f"logit {lang}", 0)
        bias = weights["bias"] + 0.3 * weights.get(f"bias {lang}", 0) - (0 if paired else CAUTION)
        model = models[lang] = Model(
            lang=lang, slope=round(slope, 3), bias=round(bias - slope * own.centre, 3)
        )
        sure = []
        for word, logit in own.logits.items():
            keys = word, stem(word)
            bonuses = [
                sum(weights[name] * v for name, v in own.features(key, paired).items()) for key in keys
            ]
            rude = rules(lang).rude.fullmatch(word)
            # Only what can decide whether a word is suspect is worth its bytes.
            if not rude and slope * logit + bias + max(0, bonuses[1], sum(bonuses)) > -1.5:
                model.bonuses |= {k: round(b, 1) for k, b in zip(keys, bonuses, strict=True) if abs(b) > 0.15}
            if (rude or slope * logit + bias + sum(bonuses) > 0) and word.isalpha():
                sure.append((-own.counts["toxic", word] - own.counts["changed", word], word))
        model.swearwords = "\n".join(word for _, word in sorted(sure)[:500])
        model.bonuses |= dict.fromkeys(own.accused(), 10)
    return models


def regress(examples: Sequence[Example], freedom: float) -> dict[str, float]:
    if len({label for _, label in examples}) < 2:  # too few pairs to learn from
        return {}
    vectorizer, (features, labels) = DictVectorizer(), zip(*examples, strict=True)
    regression = LogisticRegression(C=freedom, fit_intercept=False, max_iter=300)
    regression.fit(vectorizer.fit_transform(features), labels)
    return dict(zip(vectorizer.feature_names_, regression.coef_[0].tolist(), strict=True))
