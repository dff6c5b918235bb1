"""Minimum Bayes risk: the candidate with the best J, on average, against what the reference might be."""

from collections.abc import Sequence

import numpy as np

from evaluation.metrics import Metrics, Triple
from toolkit import Row

# Each candidate of a row, with the weight that the members give it.
Pool = dict[str, float]

# How much less likely a reference is to be the unchanged input than its votes suggest.
_INPUT_SHARE = 0.1


def pool(proposals: Sequence[Sequence[str]], weights: Sequence[float]) -> Pool:
    """A member spreads its weight over its candidates, halving it at each rank, so a long list buys nothing."""
    votes: dict[str, float] = {}
    for texts, weight in zip(proposals, weights, strict=True):
        shares = 0.5 ** np.arange(len(texts))
        for text, share in zip(texts, shares / (shares.sum() or 1), strict=True):
            votes[text] = votes.get(text, 0) + weight * share
    return votes


def choose(
    rows: Sequence[Row], pools: Sequence[Pool], metrics: Metrics, finalists: int, stand_ins: int
) -> list[str]:
    """Each row's winner, or "" for an empty pool.

    Every candidate is classified and embedded once. Only finalists x stand_ins pairs a row get the full J, so
    the cost is linear in the pool.
    """
    contested = [(row, votes) for row, votes in zip(rows, pools, strict=True) if len(votes) > 1]
    flat = [(row, text) for row, votes in contested for text in votes]
    neutrality = dict(zip(flat, metrics.neutrality([Row(text, row.lang) for row, text in flat]), strict=True))
    closeness = dict(zip(flat, metrics.cosines([(row.text, text) for row, text in flat]), strict=True))

    contests = []
    for row, votes in contested:
        promise = {text: neutrality[row, text] * max(0, closeness[row, text]) for text in votes}
        # A reference is neutral, keeps the meaning, and is seldom the input itself.
        belief = {text: votes[text] * promise[text] * (text != row.text or _INPUT_SHARE) for text in votes}
        contests.append((row, _best(promise, finalists), _best(belief, stand_ins)))
    triples = [
        Triple(row.text, text, stand_in, row.lang)
        for row, texts, beliefs in contests
        for text in texts
        for stand_in in beliefs
    ]
    winners = {}
    if triples:
        sta, sim, fl, _ = metrics.measure(triples)
        j = iter((sta * sim * fl).tolist())
        for row, texts, beliefs in contests:
            expected = {text: sum(weight * next(j) for weight in beliefs.values()) for text in texts}
            winners[row] = max(expected, key=expected.__getitem__)
    return [winners.get(row) or next(iter(votes), "") for row, votes in zip(rows, pools, strict=True)]


def _best(values: dict[str, float], count: int) -> dict[str, float]:
    return dict(sorted(values.items(), key=lambda item: -item[1])[:count])
