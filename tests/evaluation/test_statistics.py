import numpy as np
import pytest
from scipy import stats

from evaluation.statistics import (
    average,
    holm,
    paired_p_values,
    product_of_means,
    rank_ranges,
    resample,
    resamples_for,
)


def test_interval_and_p_value_agree_with_scipy():
    gaps = np.random.default_rng(1).normal(0.01, 0.2, 400)
    ours = resample(gaps, "en")
    interval = stats.bootstrap((gaps,), np.mean, method="percentile", rng=0).confidence_interval
    test = stats.permutation_test((gaps,), np.mean, permutation_type="samples", n_resamples=4000, rng=0)
    assert ours.mean + ours.margins() == pytest.approx(list(interval), abs=0.002)
    assert ours.p_value() == pytest.approx(test.pvalue, abs=0.04)


def test_identical_scores_give_p_1_even_with_rounding_noise():
    scores = np.random.default_rng(0).random(600)
    assert (paired_p_values(resample(np.stack([scores, scores, scores + 3e-7]), "en")) == 1).all()


def test_ties_count_so_that_one_changed_row_is_no_evidence():
    scores = np.random.default_rng(0).random((1, 600)).repeat(2, axis=0)
    scores[0, 0] += 0.5
    assert paired_p_values(resample(scores, "en"))[0, 1] == 1


def test_pairing_finds_a_small_steady_gain():
    scores = np.random.default_rng(0).random(100)
    assert paired_p_values(resample(np.stack([scores, scores + 0.001]), "en"))[0, 1] < 0.001


def test_false_alarms_and_coverage_are_as_stated():
    noise = np.random.default_rng(0).normal(size=(2, 1000, 150))
    both = average([resample(noise[0], "en"), resample(noise[1, :, :60], "ru")])
    low, high = both.mean + both.margins()
    assert 0.03 < (both.p_value() < 0.05).mean() < 0.07
    assert 0.92 < ((low < 0) & (high > 0)).mean() < 0.97


def test_a_range_of_ranks_leaves_open_what_the_tests_do():
    neighbours_tie = np.where(abs(np.arange(4) - np.arange(4)[:, None]) <= 1, 0.5, 0.01)
    best, worst = rank_ranges(np.array([0.5, 0.49, 0.48, 0.47]), neighbours_tie)
    assert (best.tolist(), worst.tolist()) == ([1, 1, 2, 3], [2, 3, 4, 4])


def test_holms_correction():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
    assert holm([0.6, 0.7]).tolist() == [1, 1] and not len(holm([]))
    smallest = resample(np.ones(50), "en", resamples=resamples_for(300)).p_value()
    assert holm([smallest] * 300).max() < 0.05


def test_a_product_of_means_gets_the_interval_of_a_full_bootstrap():
    votes = (np.random.default_rng(0).random((3, 400)) < [[0.9], [0.7], [0.8]]).astype(float)
    ours = resample(product_of_means(votes), "en")
    full = stats.bootstrap(
        votes, lambda *x, axis: np.mean(x, axis).prod(0), paired=True, method="percentile", rng=0
    )
    assert ours.mean == pytest.approx(votes.mean(axis=1).prod())
    assert ours.mean + ours.margins() == pytest.approx(list(full.confidence_interval), abs=0.005)
