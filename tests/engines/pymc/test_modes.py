"""Data far from the prior, against quadrature."""

import pickle

import numpy as np
import pytest
from scipy import special, stats

from bayescheck.engines.pymc.modes import pilots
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
