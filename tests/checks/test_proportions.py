import numpy as np
import pytest
from scipy import stats

from bayescheck.checks.comparison.proportions import (
    CERTAIN,
    correlated_proportions,
    likelihood_ratio_statistic,
)
from tests.checks.correct_samplers import sticky

coin_flips = sticky(lambda rng, count: {"x": rng.random(count) < 0.3})


def proportions_of(chains):
    events = np.array(chains).reshape(len(chains), 1, -1)
    return correlated_proportions(events, events)


@pytest.mark.parametrize(("draws", "autocorrelation"), [(1001, 0.0), (5003, 0.5), (20_000, 0.95)])
def test_effective_draws_match_theory(draws, autocorrelation):
    rng = np.random.default_rng(1)
    chains = [coin_flips(rng, draws, autocorrelation)["x"] for _ in range(60)]
    proportions = proportions_of(chains)
    assert np.array_equal(proportions.value[:, 0], np.mean(chains, axis=(1, 2)))
    time = (1 + autocorrelation) / (1 - autocorrelation)
    assert np.mean(4 * draws / proportions.effective) == pytest.approx(time, rel=0.1)
    assert np.all(proportions.cautious <= proportions.effective)


def test_a_slow_drift_under_fast_noise_is_seen():
    """Short batches would say that these 40,000 draws are worth 25,000."""
    rng = np.random.default_rng(2)
    chains = [
        rng.random((4, 10_000)) < 0.47 + 0.06 * rng.integers(2, size=(4, 5)).repeat(2000, 1)
        for _ in range(50)
    ]
    worth = 0.25 / (0.25 / 40_000 + 0.03**2 / 20)
    assert np.median(proportions_of(chains).cautious) < 1.5 * worth


def test_chains_stuck_apart_count_as_one_draw_each():
    proportions = proportions_of([np.repeat([True, False, False, True], 5000)])
    assert proportions.effective.item() <= 4
    assert proportions.freedom.item() == 3


def test_a_constant_chain_has_a_binomial_error_and_is_slow_to_be_blamed():
    proportions = proportions_of([np.zeros(10_000, bool)])
    assert np.sqrt(proportions.variance(proportions.effective)).item() == pytest.approx(
        np.sqrt(2) / 10_000, rel=0.01
    )
    assert proportions.cautious.item() < 100


@pytest.mark.parametrize(("count", "chance"), [(5200, 0.5), (1, 0.001), (28, 0.001), (180, 0.025)])
def test_the_likelihood_ratio_statistic_follows_the_binomial_tail(count, chance):
    z = np.sqrt(likelihood_ratio_statistic(count / 10_000, 10_000, chance, CERTAIN))
    draws = stats.binom(10_000, chance)
    if count < draws.mean():
        assert draws.cdf(count - 1) < stats.norm.sf(z) < draws.cdf(count)
    else:
        assert draws.sf(count) < stats.norm.sf(z) < draws.sf(count - 1)
