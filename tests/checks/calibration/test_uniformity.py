import numpy as np
import pytest
from scipy import stats

from bayescheck.checks.calibration.uniformity import band, counts_below, p_value


def leaves_band(counts, size, alpha):
    least, greatest = band(size, alpha)
    return ((counts < least) | (counts > greatest)).any(axis=-1)


@pytest.mark.parametrize(("size", "alpha"), [(100, 0.05), (500, 0.01), (5000, 0.2)])
def test_uniform_numbers_leave_the_band_at_the_stated_rate(size, alpha):
    runs = 100_000
    counts = np.random.default_rng(0).multinomial(size, np.full(50, 0.02), runs).cumsum(axis=1)[:, :-1]
    rate, error = leaves_band(counts, size, alpha).mean(), (alpha / runs) ** 0.5
    # Counts are whole, so the rate cannot be met exactly.
    assert 0.9 * alpha - 4 * error < rate < alpha + 4 * error


@pytest.mark.parametrize("size", [1, 3, 200])
def test_the_p_value_and_the_band_are_one_test(size):
    counts = counts_below(np.random.default_rng(0).random((150, size)) ** 1.1)
    is_small = [p_value(each, size) <= 0.1 for each in counts]
    assert is_small == leaves_band(counts, size, 0.1).tolist()
    assert 0 < sum(is_small) < len(counts)


def test_p_values_of_uniform_numbers_are_uniform():
    counts = counts_below(np.random.default_rng(0).random((300, 400)))
    assert stats.kstest([p_value(each, 400) for each in counts], "uniform").pvalue > 1e-3
