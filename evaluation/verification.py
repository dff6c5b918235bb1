"""A check of the downloaded XCOMET-lite against figures that the organisers' server published."""

from typing import NamedTuple

from evaluation.metrics import Triple
from evaluation.scoring.scorer import Scorer
from toolkit.sources.splits import load_split

# Mean FL over a language's 600 test inputs, each taken as its own output and its own reference.
PUBLISHED_FL = {"en": 0.75654, "de": 0.98241, "ru": 0.96126, "am": 0.92690, "zh": 0.95595}

# The figures have five decimals. One error tag that flips at a near tie moves a mean by up to 0.00015.
TOLERANCE = 2e-4


class Check(NamedTuple):
    lang: str
    published: float
    measured: float

    @property
    def passed(self) -> bool:
        return abs(self.published - self.measured) <= TOLERANCE


def check_fluency(scorer: Scorer, lang: str) -> Check:
    texts = [row.text for row in load_split("test").rows if row.lang == lang]
    scores = scorer.measure([Triple(text, text, text, lang) for text in texts], ["fl"])["fl"]
    return Check(lang, PUBLISHED_FL[lang], float(scores.mean()))
