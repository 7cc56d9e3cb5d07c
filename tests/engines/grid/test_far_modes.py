"""Modes on the data's scale, far from the prior, are found and weighed."""

import numpy as np
import pytest
from scipy import special, stats

from tests.engines.grid.support import assert_evidence, on_grid


def log_integral(log_density, *ranges):
    """By the midpoint rule in a box."""
    nodes = [np.linspace(low, high, 60) for low, high in ranges]
    volume = np.prod([row[1] - row[0] for row in nodes])
    points = (axis.reshape(-1, 1) for axis in np.meshgrid(*nodes))
    return special.logsumexp(log_density(*points)) + np.log(volume)


@pytest.mark.parametrize("unit", [1e-8, 1, 1e6])
def test_two_modes_of_like_mass_in_any_units(unit):
    y = 20 + 0.1 * stats.norm.ppf((np.arange(39) + 0.5) / 39)

    def log_density(m, log_s):
        prior = stats.norm.logpdf(m) + stats.halfcauchy.logpdf(np.exp(log_s)) + log_s
        return prior[:, 0] + stats.norm.logpdf(y, m, np.exp(log_s)).sum(axis=1)

    near = log_integral(log_density, (-5, 12), (1.5, 4.5))
    far = log_integral(log_density, (19.5, 20.2), (-3.2, -0.8))
    share = special.expit(far - near)
    assert 0.05 < share < 0.95
    statements = f"m ~ Normal(0, {unit}); s ~ HalfCauchy({unit}); y[i] ~ Normal(m, s)"
    posterior = on_grid(statements, ask=[f"P(m > {15 * unit})"], y__i=y * unit)
    assert_evidence(posterior, np.logaddexp(near, far) - len(y) * np.log(unit))
    (answer,) = posterior.answers.values()
    assert answer.value == pytest.approx(share, abs=answer.error)
    shares = {bool(mode.box["m"][0] > 15 * unit): mode.share for mode in posterior.modes}
    assert shares == pytest.approx({True: share, False: 1 - share}, abs=5 * 0.5 / np.sqrt(400))


def test_a_slope_that_is_like_no_observation():
    x = np.linspace(-1e-3, 1e-3, 200)
    y = 30 * x + 1e-4 * np.random.default_rng(3).standard_normal(200)

    def log_density(b, log_s):
        prior = stats.norm.logpdf(b) + stats.halfcauchy.logpdf(np.exp(log_s)) + log_s
        return prior[:, 0] + stats.t.logpdf(y, 4, b * x, np.exp(log_s)).sum(axis=1)

    statements = "b ~ Normal(0, 1); s ~ HalfCauchy(1); y[i] ~ StudentT(4, b * x, sigma=s)"
    posterior = on_grid(statements, x__i=x, y__i=y)
    assert_evidence(posterior, log_integral(log_density, (29.85, 30.15), (-10, -8.7)))


def test_the_modes_of_one_cell_leave_the_others_free():
    noise = 0.1 * stats.norm.ppf((np.arange(39) + 0.5) / 39)
    statements = "m[g] ~ Normal(0, 1); s[g] ~ HalfCauchy(1); y[g, i] ~ Normal(m, s)"
    modes = on_grid(statements, y__g__i=noise + np.array([[0], [20]])).modes
    assert [np.isfinite(mode.box["m"][0]).tolist() for mode in modes] == [[False, True]] * 2
