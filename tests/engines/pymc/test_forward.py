"""Predictions that PyMC draws, against SciPy."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats

import bayescheck as bc
from tests.specs import assert_mean, fitted, model_of

LAWS = {
    "Binomial(7, logit_p=0)": stats.binom(7, 0.5),
    "BetaBinomial(alpha=2, beta=3, n=7)": stats.betabinom(7, 2, 3),
    "HyperGeometric(10, 6, 7)": stats.hypergeom(10, 6, 7),
    "DiscreteUniform(-1, 6)": stats.randint(-1, 7),
    "Geometric(0.3)": stats.geom(0.3),
    "NegativeBinomial(n=2.5, p=0.3)": stats.nbinom(2.5, 0.3),
    "Triangular(lower=1, c=2, upper=5)": stats.triang(0.25, 1, 4),
    "Gamma(2, 3)": stats.gamma(2, scale=1 / 3),
    "Weibull(2, 3)": stats.weibull_min(2, scale=3),
    "Pareto(9, 2)": stats.pareto(9, scale=2),
    "Truncated(Normal(0, 1), lower=1)": stats.truncnorm(1, np.inf),
    "Truncated(Exponential(1), upper=2)": stats.truncexpon(2),
    "Truncated(Poisson(1), upper=1.5)": stats.bernoulli(0.5),
    "Truncated(HalfStudentT(1e6, 1), upper=1)": stats.truncnorm(0, 1),
    "Truncated(LogitNormal(0, 1), upper=0.9999)": stats.johnsonsb(0, 1),
}


@pytest.mark.parametrize("call", LAWS)
def test_draws_have_the_right_moments(call):
    fit = fitted(model_of(f"x[k] ~ {call}", {"k": [1, 2]}), "pymc", ess=2_000)
    x = fit.posterior.draws.values["x"]
    assert_mean(fit, x, LAWS[call].mean())
    assert_mean(fit, x**2, LAWS[call].moment(2))
    assert_mean(fit, x[0] * x[1], LAWS[call].mean() ** 2)


def test_a_multinomial_follows_its_random_total():
    fit = fitted(
        model_of("n ~ Poisson(10)\nc[k] ~ Multinomial(n, [0.7, 0.3])", {"k": [1, 2]}), "pymc", ess=2_000
    )
    draws = fit.posterior.draws.values
    assert np.array_equal(draws["c"].sum(axis=0), draws["n"])
    assert_mean(fit, draws["c"], np.array([7, 3]))


def test_parameters_that_are_not_valid_are_refused_by_name():
    with pytest.raises(bc.BadInput, match="`y` can get parameters"):
        fitted(model_of("s ~ Normal(0, 1)\ny ~ Normal(0, s)"), "pymc")


def test_a_truncated_prediction_takes_little_memory():
    model = model_of("p ~ Beta(1, 30)\ny ~ Truncated(Binomial(4, p), lower=1)")
    fitted(model, "pymc", ess=100)
    tracemalloc.start()
    fit = fitted(model, "pymc", ess=4_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert_mean(
        fit, fit.posterior.draws.values["y"], stats.beta(1, 30).expect(lambda p: 4 * p / (1 - (1 - p) ** 4))
    )


def test_a_count_truncated_to_a_tail_that_rounds_away_is_declined():
    with pytest.raises(bc.NotApplicable, match="so far a tail"):
        fitted(model_of("x ~ Truncated(Geometric(0.5), lower=45)"), "pymc")
