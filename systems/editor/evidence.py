"""Learning which words offend, from what was changed, marked and labelled."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from evaluation.quick.classifier import Classifier
from toolkit.editing.corpus import Aligned, Corpus
from toolkit.editing.rules import rules
from toolkit.editing.sentence import Sentence
from toolkit.editing.words import fold
from toolkit.task.rows import Row, normalise

from .model import Model, stem

OWN_WEIGHT = 10  # a user's pair counts as this many public ones
OWN_BONUS = 10  # log odds, for the one word that a user changed in a sentence
# Two lexicons are larger: machine-made inflections, which the classifier's logit already tells of.
LARGEST_LEXICON = 10_000
RUDE_SPELLING = 2  # the lead of a changed word's logit over the usual word's from which it counts as marked
# A language's own terms of the regression are scaled down, so that the penalty keeps it near the common ones.
OWN_BIAS, OWN_SLOPE = 0.3, 0.1
# Only a bonus that can decide whether a word is suspect is stored.
LOWEST_LOGIT, SMALLEST_BONUS = -1.5, 0.15
SWEARWORDS = 500

Example = tuple[dict[str, float], bool]


class Evidence:
    """How often each word and stem was changed, kept, marked as toxic, and met in toxic and neutral texts."""

    def __init__(self, lang: str, corpus: Corpus, classifier: Classifier) -> None:
        self.lang = lang
        self.pairs = corpus.pairs
        self.counts: Counter[tuple[str, str]] = Counter()
        self.by_text: dict[str, list[tuple[str, set[str]]]] = defaultdict(list)
        self.listed = set(map(fold, corpus.lexicon)) if len(corpus.lexicon) < LARGEST_LEXICON else set()
        self.labelled: list[Sentence] = []
        for kind, texts in (("toxic", corpus.toxic), ("neutral", corpus.neutral)):
            for text in texts:
                self.labelled.append(Sentence(text, lang))
                self._add(kind, text, self.labelled[-1].keys)
        for pair in corpus.pairs:
            for _ in range(OWN_WEIGHT if pair.is_own else 1):
                self._add("changed", pair.source.text, set(pair.source.keys) - set(pair.target.keys))
                self._add("kept", pair.source.text, pair.target.keys)
        self.marked = [Sentence(text, lang) for text, _ in corpus.marked]
        for text, marks in corpus.marked:
            self._add("marked", text, Sentence(marks, lang).keys)

        met = self.listed.union((key for _, key in self.counts), *(each.keys for each in self.marked))
        words = sorted(key for key in met if not key.endswith("-"))
        logits = classifier.logits([Row(word, lang) for word in words])
        self.centre = float(np.median(logits))
        self.logits = dict(zip(words, (logits - self.centre).tolist(), strict=True))
        for pair in corpus.pairs:
            if pair.is_minimal:
                self.marked.append(pair.source)
                self._add("marked", pair.source.text, self._culprits(pair))

    def features(self, key: str, without: str = "") -> dict[str, float]:
        """All are 0 for a key never met. What the text `without` says of it does not count."""
        own = [kind for kind, keys in self.by_text.get(without, ()) if key in keys]
        kinds = ("toxic", "neutral", "changed", "kept", "marked")
        toxic, neutral, changed, kept, marked = (self.counts.get((k, key), 0) - own.count(k) for k in kinds)
        found = {
            "toxic": math.log((toxic + 2) / (neutral + 2)),
            "neutral": math.log1p(min(neutral, 20)),
            "listed": (toxic + 0.5) / (toxic + 2 * neutral + 1) if key in self.listed else 0,
            "changed": math.log((4 * changed + 2) / (kept + 2)),
            "marked": math.log1p(4 * marked / (kept + 1)),
        }
        return {f"{name} of stem": value for name, value in found.items()} if key.endswith("-") else found

    def examples(self) -> Iterator[Example]:
        """Each word of a marked sentence, and whether it offends: it does if it was marked and was not kept."""
        for sentence in self.marked:
            text = normalise(sentence.text)
            said = dict(reversed(self.by_text[text]))
            for key in sentence.keys:
                if rules(self.lang).is_rude(key):
                    continue  # it needs no estimate
                found = self.features(key, text) | self.features(stem(key), text)
                found |= {"bias": 1, "logit": self.logits[key]}
                found |= {f"bias {self.lang}": OWN_BIAS, f"logit {self.lang}": OWN_SLOPE * self.logits[key]}
                yield found, key not in said.get("kept", ()) and stem(key) in said["marked"]

    def accused(self) -> list[str]:
        """The one thing that a user changed in a sentence is toxic, unless it is in harmless use."""
        keys: set[str] = set()
        for pair in self.pairs:
            if pair.is_own and len(pair.hunks) == 1 and len(pair.changed()) <= 2:
                keys.update(pair.source.keys[at] for at in pair.changed())
        return sorted(key for key in keys if self.counts["kept", key] + self.counts["neutral", key] < 3)

    def _add(self, kind: str, text: str, words: Iterable[str]) -> None:
        keys = {key for word in words for key in (word, stem(word))}
        self.counts.update((kind, key) for key in keys)
        self.by_text[normalise(text)].append((kind, keys))

    def _culprits(self, pair: Aligned) -> Iterator[str]:
        """The worst word of each edit, and any other that is spelt like an insult."""
        for hunk in pair.hunks:
            keys = [key for key in pair.source.keys[hunk.start : hunk.end] if key in self.logits]
            worst = max((self.logits[key] for key in keys), default=0)
            yield from (key for key in keys if self.logits[key] >= min(worst, RUDE_SPELLING))


def learn_words(evidence: Mapping[str, Evidence]) -> dict[str, Model]:
    """One regression for all languages, in which each has its own bias and slope."""
    examples = [example for own in evidence.values() for example in own.examples()]
    weights = defaultdict(float, regress(examples, inverse_penalty=1))
    return {lang: _word_model(own, weights) for lang, own in evidence.items()}


def _word_model(evidence: Evidence, weights: Mapping[str, float]) -> Model:
    lang = evidence.lang
    slope = weights["logit"] + OWN_SLOPE * weights[f"logit {lang}"]
    bias = weights["bias"] + OWN_BIAS * weights[f"bias {lang}"]
    model = Model(lang=lang, slope=round(slope, 3), bias=round(bias - slope * evidence.centre, 3))

    def bonus(key: str) -> float:
        return sum(weights[name] * value for name, value in evidence.features(key).items())

    swearwords: Counter[str] = Counter()
    for word, logit in evidence.logits.items():
        by_spelling, of_word, of_stem = slope * logit + bias, bonus(word), bonus(stem(word))
        is_rude = rules(lang).is_rude(word)
        if not is_rude and by_spelling + max(0, of_stem, of_word + of_stem) > LOWEST_LOGIT:
            bonuses = {word: of_word, stem(word): of_stem}
            model.bonuses |= {key: round(b, 1) for key, b in bonuses.items() if abs(b) > SMALLEST_BONUS}
        if word.isalpha() and (is_rude or by_spelling + of_word + of_stem > 0):
            swearwords[word] = evidence.counts["toxic", word] + evidence.counts["changed", word]
    model.swearwords = "\n".join(word for word, _ in swearwords.most_common(SWEARWORDS))
    model.bonuses |= dict.fromkeys(evidence.accused(), OWN_BONUS)
    return model


def regress(examples: Sequence[Example], inverse_penalty: float) -> dict[str, float]:
    """The weights of a logistic regression, or none if all examples have one label."""
    if len({label for _, label in examples}) < 2:
        return {}
    features, labels = zip(*examples, strict=True)
    vectorizer = DictVectorizer()
    regression = LogisticRegression(C=inverse_penalty, fit_intercept=False, max_iter=300)
    regression.fit(vectorizer.fit_transform(features), labels)
    return dict(zip(vectorizer.feature_names_, regression.coef_[0].tolist(), strict=True))
