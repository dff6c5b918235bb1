"""Minimum Bayes risk: the candidate with the best J, on average, against what the reference might be."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from evaluation import Scorer
from evaluation.metrics import Triple, formulas
from evaluation.protocols import LABSE
from toolkit import Row

from . import probe
from .cuts import loose_ends

# Each candidate of a row, with the weight that the members give it.
Pool = dict[str, float]

# A text's log odds of being neutral are these multiples of the classifier's and of the probe's.
_CLASSIFIER, _PROBE = 0.78, 0.33
# By how much, in log odds, a text must lead the reference, or the input, to be 73% sure of beating it.
_REFERENCE_NOISE, _INPUT_NOISE = 0.35, 0.25
_INPUT_SHARE = 0.35  # of the stand-ins' weight: a reference keeps words that every candidate may have lost
_LOOSE_END = 0.04  # of J, for each one that a deletion leaves; up to twice that in a candidate with few votes
_TRUST = 0.01  # the power of its weight that a candidate's J is multiplied by: a twentieth costs 3%


class Contest(NamedTuple):
    finalists: dict[str, float]  # each with all of its expected J but SIM x FL
    stand_ins: dict[str, float]  # each with its share


def pool(proposals: Sequence[Sequence[str]], weights: Sequence[float]) -> Pool:
    """A member gives its first candidate its weight, and half as much at each further rank."""
    votes: dict[str, float] = {}
    for texts, weight in zip(proposals, weights, strict=True):
        for rank, text in enumerate(texts):
            votes[text] = votes.get(text, 0) + weight * 0.5**rank
    return votes


def choose(
    rows: Sequence[Row], pools: Sequence[Pool], scorer: Scorer, finalists: int, stand_ins: int
) -> list[str]:
    """Each row's winner, or "" for an empty pool.

    Every candidate is classified and embedded once. Only the finalists are compared with the stand-ins, so the
    cost is linear in the pool.
    """
    contested = {row: votes for row, votes in zip(rows, pools, strict=True) if len(votes) > 1}
    winners = {}
    if contested:
        flat = [(row, text) for row, votes in contested.items() for text in (row.text, *votes)]
        starts = np.cumsum([len(votes) + 1 for votes in contested.values()])[:-1]
        odds = np.split(_log_odds([Row(text, row.lang) for row, text in flat], scorer), starts)
        cosines = np.split(scorer.metrics["sim"].cosines([(row.text, text) for row, text in flat]), starts)
        contests = {
            row: _contest(row, votes, own, closeness, scorer, finalists, stand_ins)
            for (row, votes), own, closeness in zip(contested.items(), odds, cosines, strict=True)
        }
        triples = [
            Triple(row.text, text, stand_in, row.lang)
            for row, contest in contests.items()
            for text in contest.finalists
            for stand_in in contest.stand_ins
        ]
        measured = scorer.measure(triples, ["sim", "fl"])
        fidelity = iter((measured["sim"] * measured["fl"]).tolist())
        for row, contest in contests.items():
            expected = {
                text: rest * sum(share * next(fidelity) for share in contest.stand_ins.values())
                for text, rest in contest.finalists.items()
            }
            winners[row] = max(expected, key=expected.__getitem__)
    return [winners.get(row) or next(iter(votes), "") for row, votes in zip(rows, pools, strict=True)]


def _log_odds(texts: Sequence[Row], scorer: Scorer) -> np.ndarray:
    """One classifier's favourites are largely its mistakes, so the probe has a say too."""
    odds = logit(scorer.metrics["sta"].neutrality(texts).clip(1e-6, 1 - 1e-6))
    if scorer.protocol.metrics["sim"].settings.get("model") != LABSE:
        return odds
    return _CLASSIFIER * odds + _PROBE * probe.log_odds(
        scorer.metrics["sim"].embeddings([row.text for row in texts])
    )


def _contest(
    row: Row,
    votes: Pool,
    odds: np.ndarray,
    closeness: np.ndarray,
    scorer: Scorer,
    finalists: int,
    stand_ins: int,
) -> Contest:
    """`odds` and `closeness` are the input's, and then each candidate's."""
    texts, weights = list(votes), np.array(list(votes.values()))
    own, neutral = odds[1:], expit(odds[1:])
    belief = weights * neutral / (weights @ neutral)

    worth = neutral
    if scorer.protocol.rules == 2025:
        # The official STA has two steps. Taken as certain, they would reward a lead that is only noise.
        beats_reference = expit((own - belief @ own) / _REFERENCE_NOISE)
        beats_input = np.where([text == row.text for text in texts], 1, expit((own - odds[0]) / _INPUT_NOISE))
        worth = formulas.sta(neutral, beats_input, beats_reference)
    if scorer.protocol.metrics["fl"].kind == "quick-fluency":
        # The estimate charges for a cut only against a reference with new words, which stand-ins often lack.
        doubt = 2 - weights / weights.max()
        worth = worth * np.exp(-_LOOSE_END * doubt * [loose_ends(row.text, text) for text in texts])
    worth = worth * weights**_TRUST

    likely = np.argsort(-belief, kind="stable")[:stand_ins]
    shares = {texts[at]: (1 - _INPUT_SHARE) * belief[at] / belief[likely].sum() for at in likely}
    shares[row.text] = shares.get(row.text, 0) + _INPUT_SHARE
    promising = np.argsort(-worth * closeness[1:], kind="stable")[:finalists]
    return Contest({texts[at]: worth[at] for at in promising}, shares)
