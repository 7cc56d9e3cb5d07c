"""The ordinal families, against differences of SciPy's distribution functions."""

import numpy as np
import pytest
from scipy import integrate, stats

import bayescheck as bc
from bayescheck.graph import widest
from bayescheck.graph.gradients import gradients
from bayescheck.numeric.densities import log_density
from bayescheck.numeric.evaluate import evaluate
from bayescheck.numeric.simulate import draw_variable
from tests.specs import assert_mean, fitted, model_of

NOISES = {
    "OrderedLogistic(eta, [-1, 0.5, 2], over=level)": stats.logistic(),
    "OrderedProbit(eta, [-1, 0.5, 2], 1.5, over=level)": stats.norm(0, 1.5),
}
EDGES, LEVELS = np.array([-np.inf, -1, 0.5, 2, np.inf]), [10, 20, 30, 50]
every_family = pytest.mark.parametrize("call", NOISES)


def outcome(call):
    return model_of(f"eta ~ Normal(0, 1)\ny ~ {call}", {"level": LEVELS}).random["y"]


@every_family
@pytest.mark.parametrize("eta", [-900, -20, 0.3, 20, 900])
def test_the_log_probability_keeps_its_digits_in_both_tails(call, eta):
    y, values = outcome(call), {"y": np.array(LEVELS, float), "eta": np.full(4, float(eta))}
    tails = NOISES[call].logcdf(EDGES - eta) if eta > 0 else NOISES[call].logsf(EDGES - eta)
    expected = np.maximum(tails[1:], tails[:-1]) + np.log(-np.expm1(-np.abs(np.diff(tails))))
    density = log_density(y.distribution, y.node)
    np.testing.assert_allclose(evaluate(density, values), expected, rtol=1e-10, atol=1e-14)
    up, down = (evaluate(density, values | {"eta": values["eta"] + h}) for h in (1e-4, -1e-4))
    (slope,) = gradients(density, [y.distribution.arguments["eta"]])
    np.testing.assert_allclose(evaluate(slope, values), (up - down) / 2e-4, rtol=1e-6, atol=1e-8)


@every_family
def test_draws_are_labels_with_the_right_chances(call):
    draws = draw_variable(outcome(call), {"eta": np.array([0.3])}, np.random.default_rng(1), 20_000)
    expected = len(draws) * np.diff(NOISES[call].cdf(EDGES - 0.3))
    assert stats.chisquare([np.sum(draws == level) for level in LEVELS], expected).pvalue > 1e-6


@every_family
def test_a_row_reads_two_cutpoints_however_many_there_are(call):
    statements = f"c[k] ~ Normal(0, 1)\ny[i] ~ {call.split('(')[0]}(0, c)"
    y = model_of(statements, {"k": [1, 2, 3, 4]}, y__i=[0, 1, 2, 3, 4] * 20).random["y"]
    assert widest([log_density(y.distribution, y.value)]) == 100


@pytest.mark.parametrize("engine", ["grid", "metropolis"])
def test_a_prior_is_cut_to_cutpoints_that_increase(engine):
    def weight(c):
        return stats.norm.pdf(c) * (stats.logistic.cdf(c) - 0.5) * stats.logistic.sf(c) ** 2

    truth = integrate.quad(lambda c: c * weight(c), 0, 9)[0] / integrate.quad(weight, 0, 9)[0]
    statements = "c ~ Normal(0, 1)\ny[i] ~ OrderedLogistic(0, [0, c], over=grade)"
    fit = fitted(
        model_of(statements, {"grade": ["low", "mid", "high"]}, y__i=["high", "mid", "high"]), engine
    )
    assert_mean(fit, fit.posterior.draws.values["c"], truth)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("0, [1, 0]", "must increase"),
        ("0, 1", "no dim of their own"),
        ("0, [0, 1], over=level", "2 cutpoints for the 4 labels"),
    ],
)
def test_what_is_refused(arguments, words):
    with pytest.raises(bc.BadInput, match=words):
        model_of(f"y ~ OrderedProbit({arguments})", {"level": LEVELS})


def test_labels_in_the_order_of_the_data_are_refused():
    with pytest.raises(bc.BadInput, match="order of the labels of `grade`"):
        model_of("grade[i] ~ OrderedProbit(0, [0], over=grade)", grade__i=["high", "low"])
