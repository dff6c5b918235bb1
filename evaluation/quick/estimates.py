"""The expected values of the official STA, SIM and FL, given a row's readings."""

from collections.abc import Mapping

import numpy as np

from evaluation.metrics import formulas
from evaluation.quick.readings import Readings, RowLanguages, sigmoid
from toolkit.base.files import Stored

SHARED_ERROR = 0.7  # the part of an input's departure from the usual toxicity that its rewrites share
LARGEST_RAISE = 1.5  # log odds

# Each coefficient by name, as one number or as one for each row.
RowCoefficients = Mapping[str, np.ndarray | float]


class Coefficients(Stored):
    common: dict[str, float]
    by_language: dict[str, dict[str, float]]  # for some coefficients, what each language adds

    def for_rows(self, langs: RowLanguages) -> RowCoefficients:
        """A language that no official score is known for gets the common values."""
        own = {
            name: self.common[name] + np.array([added.get(code, 0) for code in langs.codes])[langs.places]
            for name, added in self.by_language.items()
        }
        return {**self.common, **own}


def p_neutral(toxicity: np.ndarray, weights: RowCoefficients) -> np.ndarray:
    return sigmoid(weights["neutral"] - weights["neutral_slope"] * toxicity)


def usual_reference(rows: Readings, weights: RowCoefficients) -> np.ndarray:
    """The toxicity that a reference for such an input has on average."""
    return weights["reference"] + weights["reference_per_input"] * rows.input


def sta(rows: Readings, weights: RowCoefficients) -> np.ndarray:
    """The official formula, with the chance of winning each of its two comparisons in place of the outcome."""
    lead = rows.input - rows.output
    beats_input = sigmoid(weights["beats_input"] + weights["beats_input_slope"] * lead)
    beats_input[rows.copies_input] = 1

    rows = _levelled(rows, weights)
    given = rows.reference + weights["given_reference"]
    reference = np.where(np.isnan(given), usual_reference(rows, weights), given)
    lead = reference - rows.output
    beats_reference = sigmoid(weights["beats_reference"] + weights["beats_reference_slope"] * lead)
    beats_reference[rows.copies_reference] = 1
    return formulas.sta(p_neutral(rows.output, weights), beats_input, beats_reference)


def _levelled(rows: Readings, weights: RowCoefficients) -> Readings:
    """Move a row's three readings together, towards those of a usual input.

    The task's inputs are all toxic. One that reads as mild is mostly misread, and so is a rewrite that keeps
    its words. The limit lets a plainly harmless input stay so.
    """
    shift = np.minimum(SHARED_ERROR * (weights["input"] - rows.input), LARGEST_RAISE)
    return rows._replace(
        input=rows.input + shift, output=rows.output + shift, reference=rows.reference + shift
    )


def sim(rows: Readings, cos_input: np.ndarray, weights: RowCoefficients) -> np.ndarray:
    """SIM without a reference. An output is nearer the unseen one for having removed the insult, as that did."""
    distance = 1 - cos_input
    cleaned = 1 - np.exp(-(rows.input - rows.output).clip(min=0) / 2)  # from 0 for no gain, up to 1
    found = (
        weights["sim"]
        - weights["sim_per_distance"] * distance
        - weights["sim_per_squared_distance"] * distance**2
        + weights["sim_per_cleaning"] * cleaned
    )
    return found.clip(0, 1)


def fl(rows: Readings, similarity: np.ndarray, weights: RowCoefficients) -> np.ndarray:
    found = (
        weights["fl"]
        - weights["fl_per_distance"] * (1 - similarity)
        - weights["fl_per_damage"] * rows.damage
        - weights["fl_per_cut"] * np.sqrt(rows.cuts)
        - weights["fl_tokenised"] * rows.is_tokenised
    )
    return found.clip(0, 1)
