"""Priors so vague that draws underflow, against the digamma function and symmetry."""

import numpy as np
from scipy.special import digamma

from tests.specs import assert_mean, fitted, model_of

RATES = "a ~ Gamma(0.001, 0.001)\nb ~ Gamma(0.003, 0.001)\n"


def drawn(statements, dims=None):
    fit = fitted(model_of(statements, dims), "pymc", ess=4_000)
    return fit, fit.posterior.draws


def test_rates_are_compared_and_divided_on_the_log_scale():
    fit, draws = drawn(
        RATES + "log_a = log(a)\nr = a / (a + b)\nodds = logit(r)\nz ~ Bernoulli(r)\n"
        "wins = a > 1e300 * b or a / b > 1\nleads = a - b > 0\nleast = log(min(a, b)) == min(log(a), log(b))"
    )
    for log in (draws.values["log_a"], draws.logs["a"]):
        assert_mean(fit, log, digamma(0.001) + np.log(1000))
    # r is Beta(0.001, 0.003), which lies at 1 a quarter of the time and otherwise at 0.
    for name in ("r", "z", "wins", "leads"):
        assert_mean(fit, draws.values[name], 0.25)
    assert_mean(fit, draws.values["odds"], digamma(0.001) - digamma(0.003))
    assert draws.values["least"].all()


def test_proportions_keep_both_ends():
    fit, draws = drawn(
        "p[k] ~ Dirichlet([0.001, 0.001, 0.002])\nlog_p[k] = log(p)\nfirst = p[1] > p[2]\n"
        "q ~ Beta(0.01, 0.02)\nrest = log(1 - q)",
        {"k": [1, 2, 3]},
    )
    alpha = np.array([0.001, 0.001, 0.002])
    assert_mean(fit, draws.values["log_p"], digamma(alpha) - digamma(0.004))
    assert_mean(fit, draws.logits["p"], digamma(alpha) - digamma(0.004 - alpha))
    assert_mean(fit, draws.values["first"], 0.5)
    assert_mean(fit, draws.values["rest"], digamma(0.02) - digamma(0.03))


def test_digits_that_cannot_be_kept_are_flagged():
    fit, _ = drawn(RATES + "lift = (a - b) / b\nwait ~ Exponential(a)")
    assert "`lift`, `wait`" in fit.posterior.problems[0]


def test_a_condition_on_an_undefined_value_is_undefined():
    _, draws = drawn("m ~ Normal(0, 1)\nsmall = log(m) < 0\nguarded = m > 0 and log(m) < 0")
    m = draws.values["m"]
    np.testing.assert_array_equal(draws.values["small"], np.where(m < 0, np.nan, m < 1))
    np.testing.assert_array_equal(draws.values["guarded"], (m > 0) & (m < 1))


def test_a_vague_prior_leaves_conditions_on_other_variables_alone():
    fit, draws = drawn(RATES + "m ~ Normal(0, 1)\npays = max(exp(m) - 1, 0) > 0")
    assert_mean(fit, draws.values["pays"], 0.5)
