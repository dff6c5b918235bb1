"""A second opinion on toxicity, read off the LaBSE embeddings that SIM needs anyway.

Rebuild it with `python -m systems.consensus.probe`.
"""

import random
from functools import cache
from pathlib import Path

import numpy as np

from evaluation.metrics import ModelPool
from evaluation.metrics.similarity import LABSE, embeddings
from toolkit import Runtime
from toolkit.base.files import Stored
from toolkit.sources import datasets
from toolkit.task.languages import LANGUAGES
from toolkit.task.rows import normalise
from toolkit.training.leaks import dev_texts, drop_leaks

_FILE = Path(__file__).with_name("probe.json")
_TEXTS = 150  # of each label in each language


class Probe(Stored):
    weights: list[float]
    bias: float


def log_odds(vectors: np.ndarray) -> np.ndarray:
    """Of each text being neutral."""
    return vectors @ _shipped().weights + _shipped().bias


@cache
def _shipped() -> Probe:
    return Probe.read(_FILE)


def fit() -> Probe:
    """A logistic regression on the toxicity data set's sentence-length texts, without any of dev or test."""
    from sklearn.linear_model import LogisticRegression

    known = dev_texts()
    sample = []
    for lang in LANGUAGES:
        columns, longest = datasets.load_columns(datasets.TOXICITY, lang), 60 if lang in ("zh", "ja") else 140
        labelled = [
            (text, toxic, lang)
            for text, toxic in zip(columns["text"], columns["toxic"], strict=True)
            if text and len(text) < longest and normalise(text) not in known
        ]
        labelled, _ = drop_leaks(labelled, f"{datasets.TOXICITY}, {lang}")
        random.Random(0).shuffle(labelled)
        for label in (0, 1):
            sample += [(text, toxic) for text, toxic, _ in labelled if toxic == label][:_TEXTS]
    pool = ModelPool(Runtime(precision="bf16"))
    vectors = embeddings(pool, LABSE, [text for text, _ in sample]).astype(float)
    fitted = LogisticRegression(C=3, max_iter=300).fit(vectors, [not toxic for _, toxic in sample])
    return Probe(weights=fitted.coef_[0].round(3).tolist(), bias=fitted.intercept_[0].round(3))


if __name__ == "__main__":
    fit().write(_FILE)
