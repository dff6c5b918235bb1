"""An estimate of the official FL, from LaBSE's cosines and two flaws that they do not see."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np
import regex

from evaluation.metrics import formulas
from evaluation.quick.features import UNSPACED, WEIGHTS, WORD, fold
from toolkit.base.files import Stored
from toolkit.task.languages import language
from toolkit.task.rows import Row

LONGEST_CUT = 4  # words, or Chinese and Japanese characters

_UNIT = regex.compile(rf"(?V1){WORD}|{UNSPACED}")
_TOKENISED = regex.compile(r"\s[.,?!](?!\w)")


class Fluency(Stored):
    coefficients: dict[str, list[float]]  # for each language, of the columns of `signals`

    def of(self, lang: str) -> list[float]:
        """A language's coefficients, or the means of all where it has none."""
        own = self.coefficients.get(language(lang).base)
        return own or np.mean(list(self.coefficients.values()), axis=0).tolist()


def estimate(
    rows: Sequence[Row],
    outputs: Sequence[str],
    references: Sequence[str],
    cos_input: np.ndarray,
    cos_reference: np.ndarray,
) -> np.ndarray:
    """FL in [0, 1], given the cosines of each output with its input and with its reference."""
    found = signals(rows, outputs, references, formulas.sim(cos_input, cos_reference))
    by_language = {lang: _shipped().of(lang) for lang in {row.lang for row in rows}}
    coefficients = np.reshape([by_language[row.lang] for row in rows], found.shape)
    return (found * coefficients).sum(axis=1).clip(0, 1)


def signals(
    rows: Sequence[Row], outputs: Sequence[str], references: Sequence[str], sim: np.ndarray
) -> np.ndarray:
    """For each row: 1, SIM, how clumsily words were cut, and whether it is tokenised English.

    FL is linear in these, so that the published means of whole runs can be fitted.
    """
    texts = list(zip(rows, outputs, references, strict=True))
    cuts = [count_cuts(row.text, output, reference) for row, output, reference in texts]
    tokenised = [is_tokenised_english(output, row.lang) for row, output, _ in texts]
    return np.column_stack([np.ones(len(rows)), sim, np.sqrt(cuts), tokenised])


def is_tokenised_english(text: str, lang: str) -> bool:
    """Most English inputs are written "like this ." and xCOMET marks down outputs that stay so."""
    return language(lang).base == "en" and bool(_TOKENISED.search(text))


def count_cuts(text: str, output: str, reference: str) -> int:
    """The places where an output that only deletes closes a gap, though the reference needed new words."""
    source, kept, human = (["", *_UNIT.findall(fold(each)), ""] for each in (text, output, reference))
    if set(human) <= set(source) or not set(kept) <= set(source):
        return 0
    joins = set(pairwise(kept)).difference(pairwise(source), pairwise(human))
    gaps = (zip(source, source[skip + 1 :], strict=False) for skip in range(1, LONGEST_CUT + 1))
    return len(joins) - len(joins.difference(*gaps))


@cache
def _shipped() -> Fluency:
    return Fluency.read(WEIGHTS / "fluency.json")
