"""Data far from the prior, and a period with aliases, against quadrature."""

import pickle

import numpy as np
import pytest
from scipy import special, stats

from bayescheck.engines.pymc.modes import pilots, tempering
from tests.specs import assert_mean, fitted, model_of

GROUPS = "m[g] ~ Normal(0, unit)\ns[g] ~ HalfCauchy(unit / 2)\ny[g, i] ~ Normal(m, s)"
NOISE = 0.3 * stats.norm.ppf((np.arange(100) + 0.5) / 100)


@pytest.fixture(autouse=True)
def few_scouts(monkeypatch):
    monkeypatch.setattr(pilots, "MOST_PILOTS", pilots.FEWEST_PILOTS)


def given_scale(y):
    """Weights over a grid of `s` for a unit of 1, and the mean of `m` at each."""
    s, n = np.geomspace(1e-2, 1e3, 5_001), len(y)
    log_weights = stats.halfcauchy.logpdf(s, scale=0.5) - (n - 2) * np.log(s) - n * y.var() / 2 / s**2
    log_weights += stats.norm.logpdf(y.mean(), 0, np.sqrt(1 + s**2 / n))
    return special.softmax(log_weights), y.mean() / (1 + s**2 / n)


@pytest.mark.parametrize("unit", [10, 1e6])
def test_each_cell_of_a_plate_gets_its_own_heavier_mode(unit):
    y = np.array([25, 60, 0.3, -25])[:, None] + NOISE
    fit = fitted(model_of(GROUPS, unit=unit, y__g__i=unit * y), "pymc", ess=400)
    assert_mean(fit, fit.posterior.draws.values["m"] / unit, [np.dot(*given_scale(row)) for row in y])
    (mode,) = pickle.loads(pickle.dumps(fit.posterior)).modes
    assert mode.share == pytest.approx(1)


def test_cells_with_two_modes_each_are_weighed_in_every_combination():
    y = np.array([30.15, -30.15])[:, None] + NOISE
    fit = fitted(model_of(GROUPS, unit=1, y__g__i=y), "pymc", ess=400)
    weights, means = given_scale(y[0])
    near_data = weights[means > 20].sum()
    assert 0.001 < near_data < 0.999
    shares = np.outer([near_data, 1 - near_data], [near_data, 1 - near_data]).ravel()
    first, second = abs(fit.posterior.draws.values["m"]) > 20
    assert_mean(fit, [first & second, first & ~second, ~first & second, ~first & ~second], shares)
    assert sorted(mode.share for mode in fit.posterior.modes) == pytest.approx(sorted(shares), rel=0.1)


DAYS = np.array([0, 7.01, 18.98, 31.02, 45.99, 60.01, 83, 97.02])
WAVE = "f ~ Uniform(0.05, 1)\ny[i] ~ Normal(abs((f * day) % 1 - 0.5), 0.05)"


def wave(frequency):
    return abs((frequency * DAYS) % 1 - 0.5)


def test_aliases_get_their_shares_among_a_hundred_modes_without_mass():
    fit = fitted(model_of(WAVE, day__i=DAYS, y__i=wave(0.31)), "pymc", ess=400)
    f = np.linspace(0.05, 1, 50_001)
    weights = stats.norm.pdf(wave(0.31), wave(f[:, None]), 0.05).prod(axis=1)
    draws = fit.posterior.draws.values["f"]
    assert_mean(fit, [draws, draws > 0.5], [np.average(x, weights=weights) for x in (f, f > 0.5)])


def test_populations_that_end_in_different_modes_are_not_trusted(monkeypatch):
    monkeypatch.setattr(tempering, "SIZES", (10,))
    assert not fitted(model_of(WAVE, day__i=DAYS, y__i=wave(0.31)), "pymc", ess=100).posterior.reliable
