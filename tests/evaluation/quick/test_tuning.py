import numpy as np
import pytest
from click.testing import CliRunner

from evaluation.quick import estimates, rebuild, tuning
from evaluation.quick.estimates import Coefficients
from evaluation.quick.evidence import DUPLICATE, HUMAN, Judged
from evaluation.quick.heads import shipped
from evaluation.quick.readings import Readings, RowLanguages

LAW = Coefficients.read(shipped.FOLDER / shipped.COEFFICIENTS)
RUNS = [DUPLICATE, HUMAN, "a", "b", "c", "d"]
ROWS = 5


def lawful_runs(rng, with_references):
    """Runs whose official scores follow the shipped coefficients exactly."""
    cells = [(run, lang) for run in RUNS for lang in ("ru", "de")]
    cell_of_row = np.repeat(np.arange(len(cells)), ROWS)
    size = len(cell_of_row)
    quality = rng.random((3, len(cells)))[:, cell_of_row]
    never = np.zeros(size, bool)
    readings = Readings(
        lang=RowLanguages.of([cells[cell][1] for cell in cell_of_row]),
        input=rng.normal(2, 1, size),
        output=2 - 5 * quality[0],
        reference=rng.normal(-2, 1, size) if with_references else np.full(size, np.nan),
        damage=quality[1],
        cuts=np.zeros(size),
        copies_input=never,
        copies_reference=never,
        is_tokenised=never,
    )
    weights, cosines = LAW.for_rows(readings.lang), 1 - quality[2] / 2
    sim = estimates.sim(readings, cosines, weights)
    scores = [estimates.sta(readings, weights), sim, estimates.fl(readings, sim, weights), sim]
    official = tuning.OfficialMeans(*(each.reshape(-1, ROWS).mean(axis=1) for each in scores))
    return tuning.Runs(readings, cell_of_row, cells, official), cosines


def test_the_fit_predicts_a_run_whose_scores_it_never_sees():
    rng = np.random.default_rng(0)
    (test, cosines), (train, _) = lawful_runs(rng, False), lawful_runs(rng, True)
    no_rows = Readings(RowLanguages.of([]), *(each[:0] for each in test.readings[1:]))
    russian = Judged(None, None, np.empty((2, 0)), np.empty((3, 0)), np.empty(0))
    spoilt = test._replace(official=tuning.OfficialMeans(*np.where(test.among(["d"]), np.nan, test.official)))

    fitted = tuning.tune(tuning.Observations(spoilt, cosines, train, russian, no_rows), left_out=["d"])
    weights = fitted.for_rows(test.readings.lang)
    sim = estimates.sim(test.readings, cosines, weights)
    assert test.means(sim) == pytest.approx(test.official.sim, abs=0.03)
    assert test.means(estimates.fl(test.readings, sim, weights)) == pytest.approx(test.official.fl, abs=0.03)
    assert test.means(estimates.sta(test.readings, weights)) == pytest.approx(test.official.sta, abs=0.08)
    assert fitted.common.keys() == LAW.common.keys()


def test_missing_evidence_is_named(tmp_path):
    result = CliRunner().invoke(rebuild.main, ["--evidence", tmp_path, "--out", tmp_path])
    assert result.exit_code == 1 and "codalab_runs.parquet" in result.output
