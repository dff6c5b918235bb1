import numpy as np
import pytest
from scipy import stats

from evaluation.statistics import average, paired_p_values, ranks, resample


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


def test_a_cluster_ends_where_a_member_beats_the_next_entry():
    values = {"a": 0.5, "b": 0.49, "c": 0.48, "d": 0.47}
    p = np.where(abs(np.arange(4) - np.arange(4)[:, None]) <= 1, 0.5, 0.01)
    assert ranks(values, "abcd", lambda one, others: p[one, others]) == {"a": 1, "b": 1, "c": 3, "d": 3}
    assert ranks({"a": 0.5, "b": 0.5, "c": 0.4}) == {"a": 1, "b": 1, "c": 3}
