import numpy as np
import pytest
from scipy import stats

from bayescheck.engines.pymc.translation.supports import with_own_supports
from bayescheck.engines.pymc.walls import Walls
from bayescheck.model.preparation import prepare
from tests.specs import assert_mean, fitted, model_of

INF = np.inf
LIMIT, SEEN = np.arange(6.0), np.array([1, 0, 1, 1, 0, 1])


def walls_of(statement):
    model = model_of(f"m ~ Normal(0, 1)\nx[k] ~ Normal(m, 1)\n{statement}", t__k=LIMIT, y__k=SEEN)
    return Walls(with_own_supports(prepare(model)))


@pytest.mark.parametrize(
    ("statement", "lower", "upper", "is_settled"),
    [
        ("y[k] ~ Bernoulli(x > t)", np.where(SEEN, LIMIT, -INF), np.where(SEEN, INF, LIMIT), True),
        (
            "y[k] ~ Bernoulli(0 if t <= x else 1)",
            np.where(SEEN, -INF, LIMIT),
            np.where(SEEN, LIMIT, INF),
            True,
        ),
        ("y[k] ~ Bernoulli(0.5)\nrequire t < x and x < t + 1", LIMIT, LIMIT + 1, True),
        (
            "y[k] ~ Bernoulli(0.5)\nrequire x > t or t == 2",
            np.where(LIMIT == 2, -INF, LIMIT),
            [INF] * 6,
            False,
        ),
    ],
)
def test_bounds_follow_from_tests_that_can_come_out_one_way(statement, lower, upper, is_settled):
    walls = walls_of(statement)
    np.testing.assert_equal(walls.bounds["x"], [lower, upper])
    assert bool(walls.settled) == is_settled


@pytest.mark.parametrize(
    "statement",
    [
        "y[k] ~ Bernoulli(0.9 if x > t else 0.1)",
        "y[k] ~ Bernoulli(x > t + m)",
        "y[k] ~ Bernoulli(x > t or m > 0)",
        "y[k] ~ Bernoulli(0.5)\nrequire x < t or x > t + 1",
        "y[k] ~ Bernoulli(0.5)\nrequire sum(x > t, k) > t / 10",
    ],
)
def test_a_test_that_can_come_out_either_way_sets_none(statement):
    walls = walls_of(statement)
    assert (walls.bounds, walls.settled) == ({}, [])


def test_many_cells_with_one_bound_two_or_none():
    lower, upper = np.tile([[1, -9, -1, -9], [9, -2, 0.5, 9]], 10)
    statements = "x[k] ~ Normal(0, 1)\nrequire x > lo or lo == -9\nrequire x < hi or hi == 9"
    fit = fitted(model_of(statements, lo__k=lower, hi__k=upper), "pymc", ess=500)
    assert fit.posterior.diagnostics["sampler"].startswith("NUTS")
    assert_mean(fit, fit.posterior.draws.values["x"][:4], stats.truncnorm(lower[:4], upper[:4]).mean())
