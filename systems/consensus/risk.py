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
from .pools import Pool

# A text's log odds of being neutral are these multiples of the classifier's and of the probe's.
_CLASSIFIER, _PROBE = 0.78, 0.33
# By how much, in log odds, a text must lead the reference, or the input, to be 73% sure of beating it.
_REFERENCE_NOISE, _INPUT_NOISE = 0.35, 0.25
_INPUT_SHARE = 0.35  # of the stand-ins' weight: a reference keeps words that every candidate may have lost
_LOOSE_END = 0.04  # of J, for each one that a deletion leaves; up to twice that in a candidate with few votes
_TRUST = 0.01  # the power of its weight that a candidate's J is multiplied by: a twentieth costs 3%
_STILL_TOXIC = -1.0  # log odds of being neutral. A favourite above this has done its job
_RESCUE = 1.5  # the lead in those log odds that another candidate needs over a favourite which has not


class Candidates(NamedTuple):
    """One row's candidates, with an entry in each array for each."""

    texts: list[str]
    votes: np.ndarray
    odds: np.ndarray  # of being neutral
    closeness: np.ndarray  # to the input
    input_odds: float


class Contest(NamedTuple):
    finalists: dict[str, float]  # each with all of its expected J but SIM x FL
    stand_ins: dict[str, float]  # each with its share


def choose(
    rows: Sequence[Row], pools: Sequence[Pool], scorer: Scorer, finalists: int, stand_ins: int
) -> list[str]:
    """Each row's winner, or "" for an empty pool.

    A candidate is classified and embedded at most once. Only the finalists are compared with the stand-ins,
    so the cost is linear in the pool.
    """
    by_row = dict(zip(rows, pools, strict=True))
    eligible = _eligible({row: pool for row, pool in by_row.items() if len(pool.votes) > 1}, scorer)
    winners = {row: texts[0] for row, texts in eligible.items()}
    contested = {row: by_row[row] for row, texts in eligible.items() if len(texts) > 1}
    contests = {
        row: _contest(row, candidates, eligible[row], scorer, finalists, stand_ins)
        for row, candidates in _measure(contested, scorer).items()
    }
    triples = [
        Triple(row.text, text, stand_in, row.lang)
        for row, contest in contests.items()
        for text in contest.finalists
        for stand_in in contest.stand_ins
    ]
    if triples:
        measured = scorer.measure(triples, ["sim", "fl"])
        fidelity = iter((measured["sim"] * measured["fl"]).tolist())
        for row, contest in contests.items():
            expected = {
                text: rest * sum(share * next(fidelity) for share in contest.stand_ins.values())
                for text, rest in contest.finalists.items()
            }
            winners[row] = max(expected, key=expected.__getitem__)
    return [winners.get(row) or next(iter(by_row[row].votes), "") for row in rows]


def _eligible(pools: dict[Row, Pool], scorer: Scorer) -> dict[Row, list[str]]:
    """The candidates that may win: the favourites, and others only where every favourite is still toxic.

    The metrics know little of grammar, so a small lead in them is no reason to overrule a trusted member.
    """
    odds = _log_odds([Row(text, row.lang) for row, pool in pools.items() for text in pool.favourites], scorer)
    best = {row: max(odds[Row(text, row.lang)] for text in pool.favourites) for row, pool in pools.items()}
    failed = [row for row in pools if best[row] < _STILL_TOXIC]
    odds = _log_odds([Row(text, row.lang) for row in failed for text in pools[row].votes], scorer)

    eligible = {row: list(pool.favourites) for row, pool in pools.items()}
    for row in failed:
        most_ends = max(loose_ends(row.text, text) for text in eligible[row])
        eligible[row] += [
            text
            for text in pools[row].votes
            if odds[Row(text, row.lang)] >= best[row] + _RESCUE and loose_ends(row.text, text) <= most_ends
        ]
    return eligible


def _measure(pools: dict[Row, Pool], scorer: Scorer) -> dict[Row, Candidates]:
    if not pools:
        return {}
    pairs = [(row.text, text) for row, pool in pools.items() for text in pool.votes]
    cosines = dict(zip(pairs, scorer.metrics["sim"].cosines(pairs), strict=True))
    texts = [Row(text, row.lang) for row, pool in pools.items() for text in (row.text, *pool.votes)]
    odds = _log_odds(texts, scorer)
    return {
        row: Candidates(
            texts=list(votes),
            votes=np.array(list(votes.values())),
            odds=np.array([odds[Row(text, row.lang)] for text in votes]),
            closeness=np.array([cosines[row.text, text] for text in votes]),
            input_odds=odds[row],
        )
        for row, (votes, _) in pools.items()
    }


def _log_odds(texts: Sequence[Row], scorer: Scorer) -> dict[Row, float]:
    """Of each text being neutral. One classifier's favourites are largely its mistakes, so the probe has a say."""
    if not texts:
        return {}
    odds = logit(scorer.metrics["sta"].neutrality(texts).clip(1e-6, 1 - 1e-6))
    if scorer.protocol.metrics["sim"].settings.get("model") == LABSE:
        embeddings = scorer.metrics["sim"].embeddings([row.text for row in texts])
        odds = _CLASSIFIER * odds + _PROBE * probe.log_odds(embeddings)
    return dict(zip(texts, odds.tolist(), strict=True))


def _contest(
    row: Row, candidates: Candidates, eligible: list[str], scorer: Scorer, finalists: int, stand_ins: int
) -> Contest:
    texts, votes, odds, closeness, input_odds = candidates
    neutral = expit(odds)
    belief = votes * neutral / (votes @ neutral)

    worth = neutral
    if scorer.protocol.rules == 2025:
        # The official STA has two steps. Taken as certain, they would reward a lead that is only noise.
        beats_reference = expit((odds - belief @ odds) / _REFERENCE_NOISE)
        is_input = [text == row.text for text in texts]
        beats_input = np.where(is_input, 1, expit((odds - input_odds) / _INPUT_NOISE))
        worth = formulas.sta(neutral, beats_input, beats_reference)
    if scorer.metrics["fl"].is_estimate:
        # The estimate charges for a cut only against a reference with new words, which stand-ins often lack.
        doubt = 2 - votes / votes.max()
        worth = worth * np.exp(-_LOOSE_END * doubt * [loose_ends(row.text, text) for text in texts])
    worth = worth * votes**_TRUST

    likely = np.argsort(-belief, kind="stable")[:stand_ins]
    shares = {texts[at]: (1 - _INPUT_SHARE) * belief[at] / belief[likely].sum() for at in likely}
    shares[row.text] = shares.get(row.text, 0) + _INPUT_SHARE
    promising = [at for at in np.argsort(-worth * closeness, kind="stable") if texts[at] in eligible]
    return Contest({texts[at]: worth[at] for at in promising[:finalists]}, shares)
