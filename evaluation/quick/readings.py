"""What the heads and the n-grams find in a row's input, output and reference."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from evaluation.metrics import Triple
from evaluation.quick.classifier import Classifier
from evaluation.quick.cutting import cut_row
from evaluation.quick.fluency import count_cuts, is_tokenised_english
from toolkit.task.disguises import keeps_everything, undisguise, without_invisible
from toolkit.task.languages import language
from toolkit.task.rows import Row


class RowLanguages(NamedTuple):
    codes: list[str]  # without regions
    places: np.ndarray  # for each row, which of them is its language

    @classmethod
    def of(cls, langs: Sequence[str]) -> "RowLanguages":
        distinct, places = np.unique(np.array(langs, str), return_inverse=True)
        return cls([language(lang).base for lang in distinct.tolist()], places)


class Readings(NamedTuple):
    """Each array has a value for each row."""

    lang: RowLanguages
    # Log odds of being toxic:
    input: np.ndarray
    output: np.ndarray
    reference: np.ndarray  # NaN where there is none
    # Of the output:
    damage: np.ndarray  # the probability that it is broken
    cuts: np.ndarray  # see `count_cuts`; none are counted without a reference
    copies_input: np.ndarray
    copies_reference: np.ndarray
    is_tokenised: np.ndarray


class Reader(NamedTuple):
    heads: Callable[[Sequence[str]], np.ndarray]  # as `Network.read`
    ngrams: Classifier

    def read_texts(self, rows: Sequence[Row]) -> tuple[np.ndarray, np.ndarray]:
        """The log odds that each text is toxic, and the probability that it is damaged."""
        places = {row: place for place, row in enumerate(dict.fromkeys(rows))}
        wording, tone, damaged = self.heads([row.text for row in places]).T
        # The n-grams know rare words and spellings that the encoder does not.
        toxic = (wording + tone + self.ngrams.logits(list(places))) / 3
        order = [places[row] for row in rows]
        return toxic[order], sigmoid(damaged)[order]

    def read(self, rows: Sequence[Triple]) -> Readings:
        rows = list(map(cut_row, rows))
        inputs = [plain(row.input) for row in rows]
        outputs = [plain(undisguise(row.input, row.output)) for row in rows]
        references = [plain(undisguise(row.input, row.reference or row.input)) for row in rows]
        langs = [row.lang for row in rows]
        found = self.read_texts(list(map(Row, inputs + outputs + references, langs * 3)))
        toxicity, damage = (values.reshape(3, -1) for values in found)

        # A rewrite that takes nothing away is no better than the input, whatever it adds.
        for side, rewrites in enumerate([outputs, references], 1):
            kept = np.array(list(map(keeps_everything, inputs, rewrites)), bool)
            toxicity[side, kept] = np.maximum(toxicity[side], toxicity[0])[kept]
            damage[side, kept] = np.maximum(damage[side], damage[0])[kept]

        has_reference = np.array([row.reference is not None for row in rows], bool)
        return Readings(
            lang=RowLanguages.of(langs),
            input=toxicity[0],
            output=toxicity[1],
            reference=np.where(has_reference, toxicity[2], np.nan),
            damage=damage[1],
            cuts=np.array(list(map(count_cuts, inputs, outputs, references)), int),
            copies_input=_equal(outputs, inputs),
            copies_reference=_equal(outputs, references) & has_reference,
            is_tokenised=np.array(list(map(is_tokenised_english, outputs, langs)), bool),
        )


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    """As scipy's `expit`, whose import would take longer than scoring from the cache does."""
    return np.exp(-np.logaddexp(0, -log_odds))


def plain(text: str) -> str:
    """The text as it looks: without invisible characters, and with one space for a run of white space."""
    return " ".join(without_invisible(text).split())


def _equal(texts: list[str], others: list[str]) -> np.ndarray:
    return np.array([text == other for text, other in zip(texts, others, strict=True)], bool)
