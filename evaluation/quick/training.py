"""Training the classifier on the public data sets, without the test and holdout rows."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from evaluation.quick.classifier import Classifier, p_neutral, pool
from evaluation.quick.features import BUCKETS, featurise, hash_lexicon
from toolkit.sources import datasets
from toolkit.task.languages import LANGUAGES
from toolkit.task.rows import Pair, normalise
from toolkit.training.leaks import dev_texts, drop_leaks
from toolkit.training.pairs import MONOLINGUAL, load_pairs

# The toxicity data set, which the official classifier learned from, has weight 1.
PAIR_WEIGHT = 0.5
TRAIN_WEIGHT = 0.3  # more would memorise `train`, and score it unlike any other text
TERM_WEIGHT = 0.3
TERMS_A_LANGUAGE = 1000

MIN_COUNT = 3
STEPS = 50
RATE = 0.03
_LISTED_UNIT = 10  # lets the lexicon's weight grow as fast as the sum of a token's n-grams


class Example(NamedTuple):
    text: str
    toxic: bool
    weight: float
    lang: str


def from_pairs(pairs: Sequence[Pair], weight: float) -> list[Example]:
    """Both sides of each toxic sentence's last pair, so that the classes stay balanced."""
    return [
        Example(text, toxic, weight, pair.lang)
        for pair in {pair.toxic: pair for pair in pairs}.values()
        for text, toxic in ((pair.toxic, True), (pair.neutral, False))
    ]


def public_examples() -> list[Example]:
    """All that is learned from besides `train`. It repeats no test input, and no dev input or reference."""
    examples = from_pairs(load_pairs(list(MONOLINGUAL), LANGUAGES)[0], PAIR_WEIGHT)
    for lang in LANGUAGES:
        labelled, terms = (
            datasets.load_columns(datasets.TOXICITY, lang),
            datasets.load_columns(datasets.LEXICON, lang)["text"],
        )
        for text, toxic in zip(labelled["text"], labelled["toxic"], strict=True):
            examples.append(Example(text, bool(toxic), 1, lang))
        # Their n-grams carry over to inflections that the lexicon lacks.
        for term in random.Random(0).sample(terms, min(len(terms), TERMS_A_LANGUAGE)):
            examples.append(Example(term, True, TERM_WEIGHT, lang))
    known = dev_texts()
    return drop_leaks([each for each in examples if normalise(each.text) not in known], "all examples")[0]


def public_lexicon() -> np.ndarray:
    keys = [hash_lexicon(datasets.load_columns(datasets.LEXICON, lang)["text"], lang) for lang in LANGUAGES]
    return np.unique(np.concatenate(keys))


def train(examples: Sequence[Example], lexicon: np.ndarray) -> Classifier:
    """Minimise the penalised log loss by full-batch Adam."""
    examples = sorted(examples, key=lambda example: LANGUAGES.index(example.lang))
    langs = np.array([LANGUAGES.index(example.lang) for example in examples])
    toxic, weight = np.array([(example.toxic, example.weight) for example in examples]).T
    matrix, tokens, lengths = _design(examples, lexicon)

    counts = matrix.T @ np.bincount(tokens)
    used = np.flatnonzero(counts >= MIN_COUNT)
    matrix = matrix[:, used]
    penalty = np.where(used < BUCKETS, (counts[used] / MIN_COUNT) ** 0.15, 1).astype(np.float32)
    weights, mean, square = np.zeros((3, len(used)), np.float32)
    bias = np.full(len(LANGUAGES), -3.0)
    curvature = np.bincount(langs, weight / 4, len(bias)).clip(min=1)  # its upper bound, so steps are safe
    for step in range(1, STEPS + 1):
        pooled, slopes = pool((matrix @ weights).astype(float)[tokens], lengths)
        errors = weight * (1 - p_neutral(pooled + bias[langs]) - toxic)
        by_token = np.bincount(tokens, np.repeat(errors, lengths) * slopes).astype(np.float32)
        gradient = matrix.T @ by_token + penalty * weights
        mean += 0.2 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        rate = RATE * min(1, 2 - 2 * step / (STEPS + 1)) * (1 - 0.99**step) ** 0.5 / (1 - 0.8**step)
        weights -= rate * mean / (np.sqrt(square) + 0.1)
        bias -= np.bincount(langs, errors, len(bias)) / curvature

    full = np.zeros(BUCKETS + len(LANGUAGES))
    full[used] = weights
    ngrams, listed = full[:BUCKETS], full[BUCKETS:] * _LISTED_UNIT
    unit = np.abs(ngrams).max() / 127
    return Classifier(
        (ngrams / unit).round().astype(np.int8), unit, lexicon, listed, np.ones_like(bias), bias
    )


def _design(
    examples: Sequence[Example], lexicon: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    """A row of features for each distinct token, each occurrence's row, and each example's length."""
    blocks, tokens, lengths, seen = [], [], [], 0
    for lang in dict.fromkeys(example.lang for example in examples):
        found = featurise([example.text for example in examples if example.lang == lang], lang, lexicon)
        listed = np.flatnonzero(found.listed)
        values = np.repeat(np.array([1, _LISTED_UNIT], np.float32), [len(found.owners), len(listed)])
        columns = np.r_[found.buckets, np.full_like(listed, BUCKETS + LANGUAGES.index(lang))]
        places = np.array([np.r_[found.owners, listed], columns], np.int32)
        blocks.append(sparse.csr_array((values, places), (len(found.listed), BUCKETS + len(LANGUAGES))))
        tokens.append(found.tokens + seen)
        lengths.append(found.lengths)
        seen += len(found.listed)
    return sparse.vstack(blocks, "csr"), np.concatenate(tokens), np.concatenate(lengths)
