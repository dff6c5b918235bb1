"""How well a protocol agrees with people: Spearman's correlation by row and by system, with intervals.

Ratings of one input's outputs are not independent, so the bootstrap draws inputs and not rows. By system it
draws systems too. A draw is a weight for each row, which lets all draws be ranked at once.
"""

import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from evaluation.protocols import Protocol
from evaluation.ratings import CRITERIA, Ratings, read_ratings
from evaluation.scoring.references import References
from evaluation.scoring.scorer import Scorer, TextScores
from toolkit.base.console import note, warn
from toolkit.base.errors import ToolkitError, unknown
from toolkit.runtime import Runtime
from toolkit.tables import Columns, current_hints, use_hints
from toolkit.task.edition import Edition
from toolkit.task.languages import check_language

RESAMPLES = 1000
FEWEST = 3  # rows or systems that have a correlation
_CELLS_AT_A_TIME = 1 << 20


@dataclass
class Estimate:
    """A correlation with its 95% interval. They are None where one side is constant or there are too few."""

    spearman: float | None
    low: float | None
    high: float | None
    n: int  # rows or systems; for a mean, the languages in it


@dataclass
class Agreement:
    """One metric's correlation with one human rating."""

    rating: str  # the column that it is compared with, or the product of the three criteria
    languages: dict[str, Estimate]
    mean: Estimate  # over the languages that have a correlation


@dataclass
class Correlation:
    protocol: str
    signature: str
    marks: list[str]
    by_row: dict[str, Agreement]  # by metric
    by_system: dict[str, Agreement]  # empty unless the ratings name their systems

    def report(self) -> dict[str, Any]:
        """The object that `toolkit correlate --json` prints."""
        return asdict(self)


def correlate(
    ratings: str | Path,
    *,
    protocol: Protocol | str | Path | None = None,
    references: str | Path | None = None,
    reference_free: bool = False,
    languages: Sequence[str] = (),
    columns: Columns | None = None,
    edition: Edition | str | Path | None = None,
    runtime: Runtime | None = None,
    seed: int = 0,
) -> Correlation:
    """Score the rated outputs, against the given references, or the table's own, or none."""
    scorer = Scorer(protocol, runtime, edition=edition, keep_loaded=False)
    languages = [check_language(lang) for lang in languages]
    with use_hints(columns, languages[0] if len(languages) == 1 else None):
        rated = _in_languages(read_ratings(ratings), languages, scorer)
        if reference_free:
            rated.table = replace(rated.table, references=None)
        else:
            rated = _with_references(rated, Path(references) if references else None)
    if not {*scorer.metrics, "j"} & rated.values.keys():
        raise ToolkitError(
            f"{ratings} rates {', '.join(rated.values)}, and {scorer.protocol.name} has no such metric. "
            "Name an overall rating human_j."
        )
    return agreement(scorer(rated.table), rated, seed)


def _in_languages(rated: Ratings, chosen: Sequence[str], scorer: Scorer) -> Ratings:
    present = list(dict.fromkeys(row.lang for row in rated.table.rows))
    if absent := [lang for lang in chosen if lang not in present]:
        raise unknown("language of the ratings", absent[0], present)
    kept = set(chosen or present)
    for lang in chosen or present:
        # The scorer itself reports the last language, since nothing would be left.
        if len(kept) > 1 and (refusal := scorer.refusal(lang)):
            warn(f"{refusal} Its rows are left out.")
            kept.remove(lang)
    return rated.select([index for index, row in enumerate(rated.table.rows) if row.lang in kept])


def _with_references(rated: Ratings, file: Path | None) -> Ratings:
    """Scores with and without references are on different scales, so only the rows that have one are kept."""
    table = rated.table
    if file:
        by_row = References.of_file(file, None, current_hints().columns, table).by_row
        rated.table = table = replace(table, references=[by_row.get(row, []) for row in table.rows])
    if table.references is None:
        return rated
    kept = [index for index, texts in enumerate(table.references) if texts]
    if not kept:
        raise ToolkitError(
            f"No row of {table.source} has a reference in {file or 'it'}. Name others, or use --reference-free."
        )
    if len(kept) < len(table.rows):
        note(f"Leaving out {len(table.rows) - len(kept):,} rated rows that have no reference.")
    return rated.select(kept)


def agreement(found: TextScores, rated: Ratings, seed: int = 0) -> Correlation:
    """Each metric against its own rating, or against the overall one where it has none."""
    compared = {metric: metric if metric in rated.values else "j" for metric in found.columns}
    compared = {metric: rating for metric, rating in compared.items() if rating in rated.values}
    langs = np.array([row.lang for row in rated.table.rows])
    inputs = _numbered([row.text for row in rated.table.rows])
    systems = _numbered(rated.systems or [""] * len(langs))
    # All languages share the draws of systems, because they share the systems.
    system_draws = _draws(systems.max() + 1, np.random.default_rng(seed))

    by_row: dict[str, dict[str, _Draws]] = {metric: {} for metric in compared}
    by_system: dict[str, dict[str, _Draws]] = {metric: {} for metric in compared}
    for lang in found.languages:
        own = np.flatnonzero(langs == lang)
        own_inputs = _numbered(inputs[own].tolist())
        input_draws = _draws(own_inputs.max() + 1, np.random.default_rng([seed, zlib.crc32(lang.encode())]))
        for metric, rating in compared.items():
            is_rated = ~np.isnan(rated.values[rating][own])
            rows, draws = own[is_rated], _RowDraws(input_draws, own_inputs[is_rated])
            by_row[metric][lang] = _by_row(found[metric][rows], rated.values[rating][rows], draws)
            factors = CRITERIA if rating == "j" and rated.j_is_product else [rating]
            human = [rated.values[factor][rows] for factor in factors]
            by_system[metric][lang] = _by_system(
                found[metric][rows], human, systems[rows], draws, system_draws
            )

    def summed_up(level: dict[str, dict[str, _Draws]]) -> dict[str, Agreement]:
        return {
            metric: _agreement(rated.columns.get(compared[metric], "their product"), draws)
            for metric, draws in level.items()
        }

    return Correlation(
        found.signature.protocol,
        str(found.signature),
        found.marks,
        summed_up(by_row),
        summed_up(by_system) if rated.systems else {},
    )


@dataclass
class _Draws:
    correlations: np.ndarray  # that of the data as they are, and then one for each resample
    n: int


@dataclass
class _RowDraws:
    input_weights: np.ndarray  # [draw, input]
    inputs: np.ndarray  # each row's

    def blocks(self) -> list[slice]:
        size = 1 + _CELLS_AT_A_TIME // len(self.inputs)
        return [slice(start, start + size) for start in range(0, len(self.input_weights), size)]

    def weights(self, block: slice) -> np.ndarray:
        """[draw, row]"""
        return self.input_weights[block][:, self.inputs].astype(float)


def _numbered(values: Sequence[object]) -> np.ndarray:
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
    return np.array([numbers[value] for value in values])


def _draws(count: int, random: np.random.Generator) -> np.ndarray:
    """How often each of `count` things is drawn: once each in the first draw, and then with replacement."""
    draws = np.ones((1 + RESAMPLES, count), np.int16)
    for draw in draws[1:]:
        draw[:] = np.bincount(random.integers(count, size=count), minlength=count)
    return draws


def _by_row(scores: np.ndarray, human: np.ndarray, draws: _RowDraws) -> _Draws:
    if len(scores) < FEWEST:
        return _Draws(np.full(1 + RESAMPLES, np.nan), len(scores))
    blocks = map(draws.weights, draws.blocks())
    return _Draws(np.concatenate([_spearman(scores[None], human[None], w) for w in blocks]), len(scores))


def _by_system(
    scores: np.ndarray,
    factors: list[np.ndarray],
    systems: np.ndarray,
    draws: _RowDraws,
    system_draws: np.ndarray,
) -> _Draws:
    """A system's human figure is the product of the means of `factors`."""
    order = np.argsort(systems, kind="stable")
    present, starts = np.unique(systems[order], return_index=True)
    if len(present) < FEWEST:
        return _Draws(np.full(1 + RESAMPLES, np.nan), len(present))
    correlations = []
    for block in draws.blocks():
        weights = draws.weights(block)[:, order]
        counts = np.add.reduceat(weights, starts, axis=1)
        sums = [np.add.reduceat(weights * values[order], starts, axis=1) for values in (scores, *factors)]
        automatic, *human = (total / np.maximum(counts, 1) for total in sums)
        drawn = system_draws[block][:, present] * (counts > 0)
        # Rounding lets systems with equal means tie.
        correlations.append(_spearman(automatic.round(12), np.prod(human, axis=0).round(12), drawn))
    return _Draws(np.concatenate(correlations), len(present))


def _spearman(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each draw, the correlation of the ranks, as if each value stood as often as its weight says."""
    x, y = _centred_ranks(x, weights), _centred_ranks(y, weights)
    covariance, x_variance, y_variance = (
        np.einsum("di,di,di->d", weights, *pair) for pair in ((x, y), (x, x), (y, y))
    )
    with np.errstate(invalid="ignore"):  # a constant side has no correlation
        return covariance / np.sqrt(x_variance * y_variance)


def _centred_ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weight below each value less the weight above it. `values` has one row, or one for each draw."""
    order = np.argsort(values, axis=1)
    in_order = np.take_along_axis(values, order, axis=1)
    below = np.stack([np.searchsorted(own, row, "left") for own, row in zip(in_order, values, strict=True)])
    up_to = np.stack([np.searchsorted(own, row, "right") for own, row in zip(in_order, values, strict=True)])
    running = np.pad(np.take_along_axis(weights, order, axis=1).cumsum(axis=1, dtype=float), ((0, 0), (1, 0)))
    above = running[:, -1:] - np.take_along_axis(running, up_to, axis=1)
    return np.take_along_axis(running, below, axis=1) - above


def _agreement(rating: str, by_language: dict[str, _Draws]) -> Agreement:
    defined = [draws.correlations for draws in by_language.values() if not np.isnan(draws.correlations[0])]
    mean = np.mean(defined, axis=0) if defined else np.array([np.nan])
    estimates = {lang: _estimate(draws) for lang, draws in by_language.items()}
    return Agreement(rating, estimates, _estimate(_Draws(mean, len(defined))))


def _estimate(draws: _Draws) -> Estimate:
    if np.isnan(draws.correlations[0]):
        return Estimate(None, None, None, draws.n)
    low, high = np.nanpercentile(draws.correlations, [2.5, 97.5]).tolist()
    return Estimate(float(draws.correlations[0]), low, high, draws.n)
