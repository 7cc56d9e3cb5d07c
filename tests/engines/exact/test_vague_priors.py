"""Shapes at which floats underflow, overflow or round to 1."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import betaln, digamma, gammaln

from tests.engines.exact.support import fit_of

RATES = "a ~ Gamma(0.001, 0.001); b ~ Gamma(0.001, 0.001)"
SHARES = "p ~ Beta(0.01, 0.01); q ~ Beta(0.01, 0.01)"
LOG_RATE = digamma(0.001) - np.log(0.001)


def assert_answers(statements, expected, **parts):
    answers = fit_of(statements, ask=list(expected), ess=4000, **parts).posterior.answers
    for text, truth in expected.items():
        assert answers[text].value == pytest.approx(truth, abs=5 * (answers[text].mcse or 0) + 1e-9), text


def gamma_below(log_x, alpha, beta):
    """The leading term of the distribution function, which is all of it so near zero."""
    return np.exp(alpha * (log_x + np.log(beta)) - gammaln(alpha + 1))


@pytest.mark.parametrize("observed", [False, True])
def test_rates(observed):
    beta = 0.001 + observed
    expected = {
        "P(a > b)": 0.5,
        "P(a - b > 0)": 0.5,
        "P(a / b > 2)": stats.beta(0.001, 0.001).sf(2 / 3),
        "P(a > 2 * b)": stats.beta(0.001, 0.001).sf(2 / 3),
        "P(a / (a + b) > 0.5)": 0.5,
        "E(a / (a + b))": 0.5,
        "P(a > 0)": 1,
        "P(log(a) < -800)": gamma_below(-800, 0.001, beta),
        "P(log(max(a, b)) < -800)": gamma_below(-800, 0.001, beta) ** 2,
        "P(log(sqrt(a) + b) < -800)": gamma_below(-1600, 0.001, beta) * gamma_below(-800, 0.001, beta),
        "E(log(a))": digamma(0.001) - np.log(beta),
        "E(a ** 0.001)": np.exp(gammaln(0.002) - gammaln(0.001)) / beta**0.001,
    }
    data = {"x": 0, "y": 0} if observed else {}
    assert_answers(RATES + "; x ~ Poisson(a); y ~ Poisson(b)", expected, data=data)


@pytest.mark.parametrize("observed", [False, True])
def test_proportions(observed):
    alpha = 0.01 + 5 * observed
    near_one = np.exp(-50 * 0.01 - betaln(alpha, 0.01)) / 0.01
    expected = {
        "P(p > q)": 0.5,
        "P(p < 1)": 1,
        "P(logit(p) > 50)": near_one,
        "P(1 - p < exp(-50))": near_one,
        "E(logit(p))": digamma(alpha) - digamma(0.01),
        "E(log(1 - p))": digamma(0.01) - digamma(alpha + 0.01),
    }
    data = {"x": 5, "y": 5} if observed else {}
    assert_answers(SHARES + "; x ~ Binomial(5, p); y ~ Binomial(5, q)", expected, data=data)


def test_a_mixture_of_betas():
    statements = (
        SHARES + "; x ~ Binomial(5, 0.9 * p + 0.05 * (1 - p)); y ~ Binomial(5, 0.9 * q + 0.05 * (1 - q))"
    )
    assert_answers(statements, {"P(p > q)": 0.5}, data={"x": 5, "y": 5})


def test_a_sparse_dirichlet():
    expected = {
        'P(p["B"] > p["C"])': 0.5,
        'P(argmin(p, arm) == "C")': 0.5,
        'E(p["B"] / (p["B"] + p["C"]))': 0.5,
        'E(log(p["B"]))': digamma(0.001) - digamma(3.003),
        'E(log(1 - p["A"]))': digamma(0.002) - digamma(3.003),
    }
    statements = "p[arm] ~ Dirichlet(0.001); n[arm] ~ Multinomial(3, p)"
    assert_answers(statements, expected, data={"n__arm": [3, 0, 0]}, dims={"arm": ["A", "B", "C"]})


@pytest.mark.parametrize(
    ("distribution", "mean_log"),
    [
        ("InverseGamma(0.001, 0.001)", -LOG_RATE),
        ("LogNormal(5, 1000)", 5),
        ("Pareto(0.001, 1)", 1000),
        ("Weibull(0.001, 1)", -1000 * np.euler_gamma),
        ("Exponential(a)", -np.euler_gamma - LOG_RATE),
        ("Uniform(0, a)", LOG_RATE - 1),
        ("Truncated(Gamma(0.001, 0.001), upper=1)", -1000),
    ],
)
def test_predictions(distribution, mean_log):
    statements = f"{RATES}; u ~ {distribution}; v ~ {distribution}"
    assert_answers(statements, {"P(u > v)": 0.5, "E(log(u))": mean_log})


def test_functions_of_a_vague_normal():
    statements = "u ~ Normal(0, 1000); v ~ Normal(0, 1000)"
    expected = {"P(exp(u) > exp(v))": 0.5, "P(invlogit(u) > invlogit(v))": 0.5, "P(invlogit(u) < 1)": 1}
    assert_answers(statements, expected)


def test_a_threshold_that_floats_can_hold_stays_exact():
    (answer,) = fit_of(RATES, ask=["P(log(a) < -500)"]).posterior.answers.values()
    assert answer.exact
    assert answer.value == pytest.approx(gamma_below(-500, 0.001, 0.001), rel=1e-12)


def test_ordinary_draws_have_no_log_scale():
    draws = fit_of("p ~ Beta(0.5, 0.5); x ~ Binomial(5, p)", data={"x": 5}).posterior.draws
    assert not draws.logs
    assert not draws.logits
