"""How far raters agree with each other."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from statistics import fmean

import numpy as np
from pydantic import BaseModel


class RaterAgreement(BaseModel):
    alpha: float | None  # Krippendorff's, on an interval scale; None if all votes are the same
    equal: float  # the share of pairs of votes that are equal
    n: int  # the things that have at least two votes


def rater_agreement(votes: Iterable[Sequence[float]]) -> RaterAgreement | None:
    """`votes` holds those on each rated thing. None if nothing has two."""
    paired = [own for own in votes if len(own) > 1]
    if not paired:
        return None
    pooled = [vote for own in paired for vote in own]
    differences = (
        (one - other) ** 2 / (len(own) - 1) for own in paired for one, other in combinations(own, 2)
    )
    within = sum(differences) / len(pooled)
    overall = float(np.var(pooled, ddof=1))
    return RaterAgreement(
        alpha=1 - within / overall if overall else None,
        equal=fmean(one == other for own in paired for one, other in combinations(own, 2)),
        n=len(paired),
    )
