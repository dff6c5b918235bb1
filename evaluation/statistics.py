"""Bootstrap intervals, paired tests and ranges of ranks, on row scores.

A resample is a weighted sum of rows, so one matrix product resamples every system at once, and the
resamples of a difference are the differences of the resamples.
"""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

RESAMPLES = 2000
ALPHA = 0.05
TIE = 1e-6  # the same text scored in another batch differs by rounding, which is no difference
_BLOCK_CELLS = 1 << 17  # rows times resamples that are drawn at once, which then fit the processor's cache


class Resampled(NamedTuple):
    """The means of some series of row scores, and how chance moves them. The last axis is the resample."""

    mean: np.ndarray
    shifts: np.ndarray  # bootstrap means, less `mean`
    flips: np.ndarray  # means with each row's sign drawn at random, the same signs for every series

    def select(self, index: int | list[int]) -> "Resampled":
        return Resampled(*(part[index] for part in self))

    def margins(self) -> np.ndarray:
        """What to add to a mean for the ends of its 95% percentile interval, as a first axis of two."""
        tail = round(self.shifts.shape[-1] * ALPHA / 2)
        return np.moveaxis(np.sort(self.shifts)[..., [tail, -1 - tail]], -1, 0)

    def p_value(self) -> np.ndarray:
        """For series of paired differences: the two-sided sign-flip test that the mean is 0."""
        return _p_value(self.mean, np.abs(self.flips))


def resample(scores: np.ndarray, lang: str, seed: int = 0, resamples: int = RESAMPLES) -> Resampled:
    """Resample one language's rows, which are the last axis. The draws depend on `lang` and `seed` alone."""
    n = scores.shape[-1]
    random = np.random.default_rng([seed, zlib.crc32(lang.encode())])
    mean = scores.mean(axis=-1)
    series = (scores / n).reshape(-1, n).astype(np.float32)
    shifts, flips = [], []
    step = min(200, 1 + _BLOCK_CELLS // n)
    for start in range(0, resamples, step):
        block = min(step, resamples - start)
        drawn = random.integers(n, size=(block, n)) + n * np.arange(block)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=block * n).reshape(block, n)
        shifts.append(series @ (counts.astype(np.float32) - 1).T)
        signs = 2 * random.integers(2, size=(block, n), dtype=np.int8) - 1
        flips.append(series @ signs.astype(np.float32).T)
    return Resampled(mean, *(np.hstack(parts).reshape(*mean.shape, -1) for parts in (shifts, flips)))


def resamples_for(comparisons: int) -> int:
    """Enough resamples that the smallest p-value is still significant after Holm's correction."""
    return max(RESAMPLES, round(2 * comparisons / ALPHA))


def average(languages: Sequence[Resampled]) -> Resampled:
    """The plain mean of several languages, each resampled within itself."""
    return Resampled(*(np.mean(parts, axis=0) for parts in zip(*languages, strict=True)))


def product_of_means(factors: np.ndarray) -> np.ndarray:
    """Row values whose mean is the product of the factors' means. `factors` has a row for each factor.

    They are the product's first-order expansion (the delta method), so they can be resampled and paired
    like any row scores.
    """
    means = factors.mean(axis=1)
    slopes = np.array([np.delete(means, index).prod() for index in range(len(means))])
    return means.prod() + slopes @ (factors - means[:, None])


def paired_p_values(systems: Resampled) -> np.ndarray:
    """The p-value of every pair of systems, which are the first axis."""
    p = np.ones((len(systems.mean),) * 2)
    for one in range(1, len(p)):
        gaps = systems.flips[:one] - systems.flips[one]
        p[one, :one] = p[:one, one] = _p_value(systems.mean[:one] - systems.mean[one], np.abs(gaps, out=gaps))
    return p


def _p_value(observed: np.ndarray, by_chance: np.ndarray) -> np.ndarray:
    """`by_chance` holds the absolute mean of each resample."""
    # Ties count as extreme: a strict comparison would call two identical systems different.
    threshold = (np.abs(observed) - TIE).astype(np.float32)
    extreme = np.bitwise_count(np.packbits(by_chance >= threshold[..., None], axis=-1)).sum(axis=-1)
    return (1 + extreme) / (1 + by_chance.shape[-1])


def holm(p_values: Sequence[float] | np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values: with them, the chance of any false finding in the family is at most ALPHA."""
    p = np.asarray(p_values, float)
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return adjusted.clip(max=1)


def rank_ranges(values: np.ndarray, p_values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best and the worst place of each system: below all that beat it, and above all that it beats.

    One system beats another if its value is higher and the pair's p-value is under ALPHA.
    """
    beats = (values[:, None] - values > TIE) & (p_values < ALPHA)
    return 1 + beats.sum(axis=0), len(values) - beats.sum(axis=1)
