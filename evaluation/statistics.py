"""Bootstrap intervals, paired tests and rank clusters, on row scores.

A resample is a weighted sum of rows, so one matrix product resamples every system at once, and the
resamples of a difference are the differences of the resamples.
"""

import zlib
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

RESAMPLES = 2000
ALPHA = 0.05
TIE = 1e-6  # the same text scored in another batch differs by rounding, which is no difference
_BLOCK_CELLS = 1 << 17  # rows times resamples that are drawn at once, which then fit the processor's cache

Test = Callable[[int, list[int]], np.ndarray]


class Resampled(NamedTuple):
    """The means of some series of row scores, and how chance moves them. The last axis is the resample."""

    mean: np.ndarray
    shifts: np.ndarray  # bootstrap means, less `mean`
    flips: np.ndarray  # means with each row's sign drawn at random, the same signs for every series

    def select(self, index: int | list[int]) -> "Resampled":
        return Resampled(*(part[index] for part in self))

    def margins(self) -> np.ndarray:
        """What to add to a mean for the ends of its 95% percentile interval, as a first axis of two."""
        tail = round(RESAMPLES * ALPHA / 2)
        return np.moveaxis(np.sort(self.shifts)[..., [tail, -1 - tail]], -1, 0)

    def p_value(self) -> np.ndarray:
        """For series of paired differences: the two-sided sign-flip test that the mean is 0."""
        return _p_value(self.mean, self.flips)

    def against(self, one: int, others: list[int] | slice) -> np.ndarray:
        """For series that are systems: the p-values of one's differences from others."""
        return _p_value(self.mean[others] - self.mean[one], self.flips[others] - self.flips[one])


def resample(scores: np.ndarray, lang: str, seed: int = 0) -> Resampled:
    """Resample one language's rows, which are the last axis. The draws depend on `lang` and `seed` alone."""
    n = scores.shape[-1]
    random = np.random.default_rng([seed, zlib.crc32(lang.encode())])
    mean = scores.mean(axis=-1)
    series = (scores / n).reshape(-1, n).astype(np.float32)
    shifts, flips = [], []
    step = min(200, 1 + _BLOCK_CELLS // n)
    for start in range(0, RESAMPLES, step):
        block = min(step, RESAMPLES - start)
        drawn = random.integers(n, size=(block, n)) + n * np.arange(block)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=block * n).reshape(block, n)
        shifts.append(series @ (counts.astype(np.float32) - 1).T)
        signs = 2 * random.integers(2, size=(block, n), dtype=np.int8) - 1
        flips.append(series @ signs.astype(np.float32).T)
    return Resampled(mean, *(np.hstack(parts).reshape(*mean.shape, -1) for parts in (shifts, flips)))


def average(languages: Sequence[Resampled]) -> Resampled:
    """The plain mean of several languages, each resampled within itself."""
    return Resampled(*(np.mean(parts, axis=0) for parts in zip(*languages, strict=True)))


def paired_p_values(systems: Resampled) -> np.ndarray:
    """The p-value of every pair of systems, which are the first axis."""
    p = np.ones((len(systems.mean),) * 2)
    for one in range(1, len(p)):
        p[one, :one] = p[:one, one] = systems.against(one, slice(one))
    return p


def _p_value(observed: np.ndarray, flips: np.ndarray) -> np.ndarray:
    # Ties count as extreme: a strict comparison would call two identical systems different.
    threshold = (np.abs(observed) - TIE).astype(np.float32)
    extreme = (np.abs(flips) >= threshold[..., None]).sum(axis=-1, dtype=np.uint16)
    return (1 + extreme) / (1 + RESAMPLES)


def ranks(
    values: dict[str, float], tested: Sequence[str] = (), p_values: Test | None = None
) -> dict[str, int]:
    """Ranks such as 1, 1, 3. From the top, an entry joins the cluster above it unless a member beats it.

    `p_values` takes places in `tested`. Any other entry has its plain place, and splits no cluster.
    """
    found: dict[str, int] = {}
    places, cluster = {name: place for place, name in enumerate(tested)}, list[int]()
    order = sorted(values, key=lambda name: -values[name])
    for name in order:
        found[name] = 1 + bisect_left(order, -values[name] - TIE, key=lambda name: -values[name])
        if name not in places:
            continue
        if cluster and p_values and p_values(places[name], cluster).min() >= ALPHA:
            found[name] = found[tested[cluster[0]]]
            cluster.append(places[name])
        else:
            cluster = [places[name]]
    return found
