"""Fitting the coefficients of the estimates to official scores, by penalised least squares."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from evaluation.metrics import Triple, formulas
from evaluation.quick import estimates, evidence
from evaluation.quick.estimates import Coefficients
from evaluation.quick.evidence import DUPLICATE, HUMAN, Judged, Published
from evaluation.quick.readings import Reader, Readings
from toolkit.task.languages import LANGUAGES

TEST_INPUTS = 80  # of each language. Every run's outputs for them are read.
TRAIN_INPUTS = 150


class Prior(NamedTuple):
    mean: float
    spread: float
    language_spread: float = 0  # how far a language may depart from the common value


STA_PRIORS = {
    "input": Prior(2, 1, 1.5),
    "neutral": Prior(0, 2, 0.7),
    "neutral_slope": Prior(1, 1, 0.2),
    "beats_input": Prior(0, 1, 0.3),
    "beats_input_slope": Prior(2, 1),
    "reference": Prior(-1, 2, 1),
    "reference_per_input": Prior(0.3, 0.5, 0.1),
    "given_reference": Prior(0, 0.5),
    "beats_reference": Prior(0, 1, 0.3),
    "beats_reference_slope": Prior(1, 1, 0.2),
}
SIM_PRIORS = {
    "sim": Prior(0.9, 0.2, 0.05),
    "sim_per_distance": Prior(0.8, 0.3, 0.1),
    "sim_per_squared_distance": Prior(0, 0.5),
    "sim_per_cleaning": Prior(0, 0.2, 0.03),
}
FL_PRIORS = {
    "fl": Prior(1, 0.2, 0.05),
    "fl_per_distance": Prior(0.7, 0.3, 0.1),
    "fl_per_damage": Prior(0.1, 0.2, 0.05),
    "fl_per_cut": Prior(0.03, 0.05),
    "fl_tokenised": Prior(0.2, 0.2),
}

# How far an estimate is expected to lie from the official figure: for a run's mean, and for a single row.
_STA_MEAN_ERROR, _SIM_MEAN_ERROR, _FL_MEAN_ERROR = 0.03, 0.015, 0.02
_STA_ROW_ERROR, _P_ROW_ERROR, _SIM_ROW_ERROR, _FL_ROW_ERROR = 0.3, 1.0, 0.3, 0.15
_TOXICITY_ROW_ERROR = 1.5  # log odds


class OfficialMeans(NamedTuple):
    """Each array has a value for each cell."""

    sta: np.ndarray
    sim: np.ndarray
    fl: np.ndarray
    j: np.ndarray


class Runs(NamedTuple):
    """The rows of several runs. Official scores are known only as means over a run's language, or a cell."""

    readings: Readings
    cell_of_row: np.ndarray
    cells: list[tuple[str, str]]  # run and language
    official: OfficialMeans

    def means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.cell_of_row, values) / np.bincount(self.cell_of_row)

    def among(self, runs: Collection[str]) -> np.ndarray:
        return np.array([run in runs for run, _ in self.cells])


class Observations(NamedTuple):
    test: Runs  # real runs, without their references
    test_cosines: np.ndarray  # of each of their outputs with its input
    train: Runs  # Duplicate, Delete and the references themselves, with references
    russian: Judged
    russian_readings: Readings


def observe(
    folder: Path, reader: Reader, cosines: Callable[[Sequence[tuple[str, str]]], np.ndarray]
) -> Observations:
    published = evidence.read_published(folder)
    test = evidence.read_runs(folder, TEST_INPUTS)
    russian = evidence.read_russian(folder, "train")
    return Observations(
        test=_read_runs(test, published, reader),
        test_cosines=cosines([(row.input, row.output) for rows in test.values() for row in rows]),
        train=_read_runs(evidence.known_runs("train", TRAIN_INPUTS), published, reader),
        russian=russian,
        russian_readings=reader.read(russian.texts.triples()),
    )


def tune(seen: Observations, left_out: Collection[str] = ()) -> Coefficients:
    """The coefficients, without a look at the scores of the runs that are `left_out`."""
    parts = [
        _fit(STA_PRIORS, lambda weights: _sta_errors(seen, weights, left_out)),
        _fit(SIM_PRIORS, lambda weights: _sim_errors(seen, weights, left_out)),
        _fit(FL_PRIORS, lambda weights: _fl_errors(seen, weights, left_out)),
    ]
    return Coefficients(
        common={name: round(value, 4) for part in parts for name, value in part.common.items()},
        by_language={
            name: {lang: round(value, 4) for lang, value in added.items()}
            for part in parts
            for name, added in part.by_language.items()
        },
    )


def _sta_errors(seen: Observations, fitted: Coefficients, left_out: Collection[str]) -> list[np.ndarray]:
    errors = []
    for runs in (seen.test, seen.train):
        found = runs.means(estimates.sta(runs.readings, fitted.for_rows(runs.readings.lang)))
        errors.append((found - runs.official.sta)[~runs.among(left_out)] / _STA_MEAN_ERROR)

    # Each input and reference counts once, though every run repeats it.
    test = seen.test.readings
    surprise = test.input - fitted.for_rows(test.lang)["input"]
    errors.append(surprise[seen.test.among([DUPLICATE])[seen.test.cell_of_row]] / _TOXICITY_ROW_ERROR)
    train = seen.train.readings
    surprise = train.reference - estimates.usual_reference(train, fitted.for_rows(train.lang))
    errors.append(surprise[seen.train.among([HUMAN])[seen.train.cell_of_row]] / _TOXICITY_ROW_ERROR)

    rows, official = seen.russian_readings, seen.russian.p
    weights = fitted.for_rows(rows.lang)
    errors.append((estimates.sta(rows, weights) - evidence.sta(*official)) / _STA_ROW_ERROR)
    errors.append((estimates.p_neutral(rows.output, weights) - official[1]) / _P_ROW_ERROR)
    return errors


def _sim_errors(seen: Observations, fitted: Coefficients, left_out: Collection[str]) -> list[np.ndarray]:
    runs, rows, cosines = seen.test, seen.russian_readings, seen.russian.cosines
    found = runs.means(estimates.sim(runs.readings, seen.test_cosines, fitted.for_rows(runs.readings.lang)))
    by_row = estimates.sim(rows, cosines[0], fitted.for_rows(rows.lang))
    return [
        (found - runs.official.sim)[~runs.among(left_out)] / _SIM_MEAN_ERROR,
        (by_row - formulas.sim(*cosines)) / _SIM_ROW_ERROR,
    ]


def _fl_errors(seen: Observations, fitted: Coefficients, left_out: Collection[str]) -> list[np.ndarray]:
    """FL is linear in SIM, so a run's official mean can stand in for its rows' unknown values."""
    errors = []
    for runs in (seen.test, seen.train):
        sim = runs.official.sim[runs.cell_of_row]
        found = runs.means(estimates.fl(runs.readings, sim, fitted.for_rows(runs.readings.lang)))
        errors.append((found - runs.official.fl)[~runs.among(left_out)] / _FL_MEAN_ERROR)
    rows = seen.russian_readings
    by_row = estimates.fl(rows, formulas.sim(*seen.russian.cosines), fitted.for_rows(rows.lang))
    return [*errors, (by_row - seen.russian.fl) / _FL_ROW_ERROR]


def _fit(priors: dict[str, Prior], errors: Callable[[Coefficients], list[np.ndarray]]) -> Coefficients:
    """Each unknown is a coefficient's distance from its prior, in spreads, and is its own penalty."""
    varying = [name for name, prior in priors.items() if prior.language_spread]

    def unpack(unknowns: np.ndarray) -> Coefficients:
        common, own = unknowns[: len(priors)], unknowns[len(priors) :].reshape(len(varying), len(LANGUAGES))
        return Coefficients(
            common={
                name: prior.mean + prior.spread * distance
                for (name, prior), distance in zip(priors.items(), common, strict=True)
            },
            by_language={
                name: dict(zip(LANGUAGES, priors[name].language_spread * distances, strict=True))
                for name, distances in zip(varying, own, strict=True)
            },
        )

    def residuals(unknowns: np.ndarray) -> np.ndarray:
        return np.concatenate([unknowns, *errors(unpack(unknowns))])

    start = np.zeros(len(priors) + len(varying) * len(LANGUAGES))
    return unpack(least_squares(residuals, start, ftol=1e-4).x)


def _read_runs(runs: dict[str, list[Triple]], published: Published, reader: Reader) -> Runs:
    keys = [(run, row.lang) for run, rows in runs.items() for row in rows]
    cells = {cell: number for number, cell in enumerate(dict.fromkeys(keys))}
    return Runs(
        readings=reader.read([row for rows in runs.values() for row in rows]),
        cell_of_row=np.array([cells[key] for key in keys]),
        cells=list(cells),
        official=OfficialMeans(*np.array([published[cell] for cell in cells]).T),
    )
