"""Each wrapper's density against SciPy and against PyMC, and its draws against that density."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from bayescheck.engines.pymc import log_density
from bayescheck.engines.pymc.prediction.forward import predict
from bayescheck.graph import Variable
from bayescheck.model.preparation import prepare
from bayescheck.numeric.densities import LogJoint
from bayescheck.numeric.simulate import draw_variable
from tests.specs import model_of

VALUES = np.array([-1, 0, 0.25, 0.5, 1, 2, 3, 4, 5, 6, 9])
POISSON, GAMMA, NBINOM = stats.poisson(3), stats.gamma(2, scale=1 / 3), stats.nbinom(2, 2 / 5)


def density(law):
    return getattr(law, "pmf", None) or law.pdf


def censored(law, lower=-np.inf, upper=np.inf):
    at_least = law.sf(upper - hasattr(law, "pmf"))
    cases = [law.cdf(lower), at_least]
    return lambda x: np.select([x == lower, x == upper], cases, density(law)(x) * (lower < x) * (x < upper))


def inflated(psi, law):
    return lambda x: (1 - psi) * (x == 0) + psi * law.pmf(x)


def hurdle(psi, law):
    return lambda x: np.where(x == 0, 1 - psi, psi * density(law)(x) / law.sf(0))


def mixed(*pairs):
    return lambda x: sum(w * density(law)(x) for w, law in pairs)


def _censored_mixture(x):
    rest = 0.3 * stats.expon.sf(4) + 0.7 * stats.uniform(1, 4).sf(4)
    return np.where(x == 4, rest, mixed((0.3, stats.expon()), (0.7, stats.uniform(1, 4)))(x) * (x < 4))


def _truncated_mixture(x):
    whole = 0.3 * stats.norm(0, 1).sf(1) + 0.7 * stats.norm(3, 1).sf(1)
    return mixed((0.3, stats.norm(0, 1)), (0.7, stats.norm(3, 1)))(x) * (x >= 1) / whole


CASES = {
    "Censored(Normal(1, 2), lower=0, upper=3)": censored(stats.norm(1, 2), 0, 3),
    "Censored(Gamma(2, 3), upper=1)": censored(GAMMA, upper=1),
    "Censored(Poisson(3), 1, 5)": censored(POISSON, 1, 5),
    "Censored(TruncatedNormal(1, 2, lower=0), upper=3)": censored(
        stats.truncnorm(-0.5, np.inf, 1, 2), upper=3
    ),
    "Censored(Mixture([0.3, 0.7], [Exponential(1), Uniform(1, 5)]), upper=4)": _censored_mixture,
    "Censored(ZeroInflatedPoisson(0.6, 3), upper=4)": lambda x: np.where(
        x == 4, 0.6 * POISSON.sf(3), inflated(0.6, POISSON)(x) * (x < 4)
    ),
    "TruncatedNormal(1, 2, lower=0, upper=3)": stats.truncnorm(-0.5, 1, 1, 2).pdf,
    "Truncated(Mixture([0.3, 0.7], Normal([0, 3], 1)), lower=1)": _truncated_mixture,
    "ZeroInflatedPoisson(0.6, 3)": inflated(0.6, POISSON),
    "ZeroInflatedPoisson(1, 3)": POISSON.pmf,
    "ZeroInflatedBinomial(0.6, 5, 0.3)": inflated(0.6, stats.binom(5, 0.3)),
    "ZeroInflatedNegativeBinomial(0.6, 3, 2)": inflated(0.6, NBINOM),
    "HurdlePoisson(0.6, 3)": hurdle(0.6, POISSON),
    "HurdleNegativeBinomial(0.6, 3, 2)": hurdle(0.6, NBINOM),
    "HurdleGamma(0.6, 2, 3)": hurdle(0.6, GAMMA),
    "HurdleLogNormal(0.6, 0, 2)": hurdle(0.6, stats.lognorm(2)),
    "Mixture([0.3, 0.7], Poisson([1, 3]))": mixed((0.3, stats.poisson(1)), (0.7, POISSON)),
    "Mixture([0.3, 0, 0.7], [Beta(2, 2), Cauchy(0, 1), Gamma(2, 3)])": mixed(
        (0.3, stats.beta(2, 2)), (0.7, GAMMA)
    ),
}
NOT_IN_PYMC = {"Truncated(Mixture([0.3, 0.7], Normal([0, 3], 1)), lower=1)"}


def unknown(statement, **options):
    """A model in which `x` counts as unknown, whatever its support."""
    model = prepare(model_of(statement, **options))
    return model, model.random["x"]


def density_at(x, values):
    """With the span of `x` forgotten, since the density takes it on trust."""
    return np.exp(LogJoint([replace(x, node=Variable("x", x.dims))])({"x": values}))


@pytest.mark.parametrize("text", CASES)
def test_densities(text):
    _, x = unknown(f"x ~ {text}")
    assert_allclose(density_at(x, VALUES), CASES[text](VALUES), rtol=1e-9, atol=1e-300)


@pytest.mark.parametrize("text", sorted(CASES.keys() - NOT_IN_PYMC))
def test_pymc_has_the_same_densities(text):
    expected = CASES[text](VALUES)
    model = prepare(
        model_of(f"m ~ Normal(0, 1)\ny[i] ~ {text}\nz ~ Normal(m, 1)", z=0, y__i=VALUES[expected > 0])
    )
    found = log_density(model, {"m": np.zeros(1)})["y"]
    assert_allclose(found, np.log(expected[expected > 0]).sum(), rtol=1e-7)


@pytest.mark.parametrize(
    ("text", "engine"),
    [(text, "numpy") for text in CASES]
    + [(text, "pymc") for text in CASES if text.startswith(("HurdleP", "Censored(M", "Censored(Z"))],
)
def test_draws_follow_the_density(text, engine):
    (model, x), count, rng = unknown(f"x ~ {text}"), 20_000, np.random.default_rng(1)
    draws = (
        draw_variable(x, {}, rng, count) if engine == "numpy" else predict(model, [x], {}, count, rng)["x"]
    )
    if x.discrete:
        expected = CASES[text](np.arange(3)).sum()
    else:
        atoms = [0] if (x.support.mixed and "lower=0, upper" in text) or "Hurdle" in text else []
        atoms += [1] * text.endswith("upper=1)")
        expected = integrate.quad(CASES[text], -1, 2, points=[0, 1])[0] + CASES[text](np.array(atoms)).sum()
    assert abs(np.mean(draws <= 2) - expected) < 5 * math.sqrt(0.25 / count)


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("Weibull(2, 0.1)", stats.weibull_min(2, scale=0.1)),
        ("LogNormal(0, 0.02)", stats.lognorm(0.02)),
        ("Normal(0, 0.05)", stats.norm(0, 0.05)),
        ("Poisson(3)", POISSON),
    ],
)
def test_a_flagged_value_is_strictly_beyond_even_in_a_far_tail(text, law):
    model = prepare(
        model_of(
            f"y[i] ~ Censored({text}, left=side < 0, right=side > 0)",
            y__i=[1, 2, 3, 0],
            side__i=[-1, 0, 1, 1],
        )
    )
    is_count = hasattr(law, "pmf")
    middle = law.logpmf(2) if is_count else law.logpdf(2)
    expected = law.logcdf(1 - is_count) + middle + law.logsf(3) + law.logsf(0)
    assert_allclose(LogJoint(model.observed)({}), expected, rtol=1e-10)
    if is_count:
        assert_allclose(log_density(model, {})["y"], expected)


@pytest.mark.parametrize(
    ("text", "flagged", "density_of_3"),
    [("Pareto(2, a), right=c", 1, 2 * 2**2 / 3**3), ("Uniform(a, 2 * a), left=c", 5, 1 / 2)],
)
def test_a_flag_that_the_whole_support_meets_says_nothing(text, flagged, density_of_3):
    model = prepare(model_of(f"a ~ Uniform(0, 4)\ny[i] ~ Censored({text})", y__i=[3, flagged], c__i=[0, 1]))
    assert_allclose(LogJoint(model.observed)({"a": np.array([2.0])}), np.log(density_of_3))


@pytest.mark.parametrize(
    ("text", "laws"),
    [
        ("Normal(1, 2)", [stats.norm(1, 2)] * 2),
        ("Normal([3, 0], [1, 2])", [stats.norm(3, 1), stats.norm(0, 2)]),
        ("Gamma([0.5, 3], 2)", [stats.gamma(0.5, scale=0.5), stats.gamma(3, scale=0.5)]),
        ("Beta([2, 1], [1, 3])", [stats.beta(2, 1), stats.beta(1, 3)]),
        ("Uniform([0.1, 0], [2, 1])", [stats.uniform(0.1, 1.9), stats.uniform(0, 1)]),
        ("TruncatedNormal([0, 1], 1, lower=0)", [stats.halfnorm(), stats.truncnorm(-1, np.inf, 1)]),
    ],
)
def test_ordered_is_the_independent_prior_renormalised(text, laws):
    (first, second), (_, x) = laws, unknown(f"x[k] ~ Ordered({text})", dims={"k": ["a", "b"]})
    chance, moment = (
        integrate.quad(lambda v, n=n: v**n * first.cdf(v) * second.pdf(v), *second.support())[0]
        for n in (0, 1)
    )
    expected = [first.pdf(0.3) * second.pdf(0.6) / chance, 0]
    assert_allclose(density_at(x, np.array([[0.3, 0.6], [0.6, 0.3]])), expected, rtol=1e-6)
    draws = draw_variable(x, {}, np.random.default_rng(1), 20_000)
    assert (draws[0] <= draws[1]).all()
    assert abs(draws[1].mean() - moment / chance) < 5 * stats.sem(draws[1])


def test_unlike_exponentials_are_in_order_with_the_known_chance():
    rates = np.array([1, 4, 2, 0.5, 3])
    _, x = unknown("x[k] ~ Ordered(Exponential(rate))", rate__k=rates)
    rest = np.cumsum(rates[::-1])[::-1]
    assert_allclose(x.distribution.log_chance.value, np.log(rates / rest).sum(), atol=1e-6)
    gaps = np.diff(draw_variable(x, {}, np.random.default_rng(1), 20_000), axis=0, prepend=0)
    np.testing.assert_array_less(abs(gaps.mean(axis=1) - 1 / rest), 5 * stats.sem(gaps, axis=1))


@pytest.mark.parametrize("text", ["HurdlePoisson(1, 1e-20)", "HurdleNegativeBinomial(1, 1e-20, 2)"])
def test_a_tiny_mean_just_clears_the_hurdle(text):
    assert (draw_variable(unknown(f"x ~ {text}")[1], {}, np.random.default_rng(1), 100) == 1).all()
