"""On random small models, the grid, the exact engine and a sum over SciPy's densities agree."""

import numpy as np
import pytest
from scipy import special, stats

from tests.engines.grid.support import LEVELS, assert_evidence, on_grid
from tests.specs import fitted, model_of

LOGITS = np.linspace(-45, 45, 901)
UNIT = special.expit(LOGITS)


def beta_masses(a, b):
    """Of equal steps on the logit scale, where the trapezoid rule converges geometrically."""
    logs = a * special.log_expit(LOGITS) + b * special.log_expit(-LOGITS) - special.betaln(a, b)
    return np.exp(logs) * (LOGITS[1] - LOGITS[0])


def shapes(rng, count):
    return rng.uniform(0.5, 6, count).round(2)


def mixture_prior(rng):
    (a, b, c, d), w, y = shapes(rng, 4), rng.uniform(0.1, 0.9), rng.integers(0, 13, 2)
    statements = [
        f"z ~ Bernoulli({w})",
        f"x ~ Beta({a} if z else {c}, {b} if z else {d})",
        "y[i] ~ Binomial(12, x)",
    ]
    prior = w * beta_masses(a, b) + (1 - w) * beta_masses(c, d)
    return statements, y, UNIT, prior * stats.binom.pmf(y[:, None], 12, UNIT).prod(axis=0)


def imperfect_test(rng):
    (a, b, c, d), y = shapes(rng, 4), rng.integers(0, 16, 2)
    statements = [f"x ~ Beta({a}, {b})", f"s ~ Beta({c}, {d})", "y[i] ~ Binomial(15, x * s + 0.1 * (1 - x))"]
    chance = UNIT[:, None] * UNIT + 0.1 * (1 - UNIT[:, None])
    likelihood = special.comb(15, y).prod() * chance ** y.sum() * (1 - chance) ** (30 - y.sum())
    return statements, y, UNIT, beta_masses(a, b) * (likelihood @ beta_masses(c, d))


def change_point(rng):
    (a, b), y = shapes(rng, 2), rng.poisson(3, 5)
    statements = ["c ~ DiscreteUniform(0, 4)", f"x ~ Gamma({a}, {b})", "y[i] ~ Poisson(x if i <= c else 2)"]
    x = np.exp(LOGITS / 2 - 18)
    rates = np.where(np.tri(5, dtype=bool)[..., None], x, 2)
    likelihood = stats.poisson.pmf(y[:, None], rates).prod(axis=1).mean(axis=0)
    return statements, y, x, stats.gamma.pdf(x * b, a) * b * x * 0.05 * likelihood


def unknown_variance(rng):
    (a, b), y = shapes(rng, 2) + 2, rng.normal(1, 2, 4).round(2)
    statements = [f"x ~ InverseGamma({a}, {b})", "m ~ Normal(0, 2 * sqrt(x))", "y[i] ~ Normal(m, sqrt(x))"]
    x, z = np.exp(LOGITS / 3), np.linspace(-8, 8, 161)[:, None]
    likelihood = stats.norm.pdf(y[:, None, None], 2 * np.sqrt(x) * z, np.sqrt(x)).prod(axis=0)
    return (
        statements,
        y,
        x,
        stats.invgamma.pdf(x, a, scale=b) * x / 30 * (0.1 * stats.norm.pdf(z) * likelihood).sum(0),
    )


KINDS = [mixture_prior, imperfect_test, change_point, unknown_variance]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", KINDS)
def test_three_ways_agree(kind, seed):
    statements, y, x, masses = kind(np.random.default_rng(seed))
    grid = on_grid("; ".join(statements), y__i=y)
    exact = fitted(model_of("\n".join(statements), y__i=y), "exact", ess=400).posterior
    mean = masses @ x / masses.sum()
    sd = np.sqrt(masses @ (x - mean) ** 2 / masses.sum())
    assert_evidence(grid, np.log(masses.sum()))
    assert exact.log_evidence == pytest.approx(np.log(masses.sum()), abs=1e-7)
    error = grid.marginals["x"].error
    np.testing.assert_allclose(np.ravel(grid.marginals["x"].moments()), [mean, sd], rtol=0, atol=error * sd)
    np.testing.assert_allclose(np.ravel(exact.marginals["x"].moments()), [mean, sd], rtol=0, atol=1e-6 * sd)
    levels = exact.marginals["x"].cdf(grid.marginals["x"].quantile(LEVELS))
    np.testing.assert_allclose(levels[0], LEVELS, rtol=0, atol=error)


@pytest.mark.parametrize("kind", [mixture_prior, imperfect_test, unknown_variance])
def test_reordering_renaming_and_splitting_the_data_change_nothing(kind):
    (*priors, likelihood), y, *_ = kind(np.random.default_rng(9))
    original = on_grid("; ".join([*priors, likelihood]), y__i=y)
    halves = [likelihood.replace("y[i]", half) for half in ("first[i]", "rest[j]")]
    rewritten = on_grid(
        "; ".join([*halves, *priors[::-1]]).replace("x", "q"), first__i=y[-1:], rest__j=y[-2::-1]
    )
    assert_evidence(rewritten, original.log_evidence)
    before, after = original.marginals["x"], rewritten.marginals["q"]
    np.testing.assert_allclose(before.cdf(after.quantile(LEVELS))[0], LEVELS, rtol=0, atol=after.error)
