"""The 2025 formulas for STA and SIM."""

import numpy as np
from numpy.typing import ArrayLike


def sta(p_neutral: np.ndarray, beats_input: ArrayLike, beats_reference: ArrayLike) -> np.ndarray:
    """An output beats a text that is no more neutral. Given the chances of that, this is the expected STA."""
    wins = np.asarray(beats_reference, float)
    return wins + (1 - wins) * (p_neutral + np.asarray(beats_input)) / 2


def sim(cos_input: ArrayLike, cos_reference: ArrayLike) -> np.ndarray:
    return 0.4 * np.asarray(cos_input) + 0.6 * np.asarray(cos_reference)
