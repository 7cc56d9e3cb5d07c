"""Truncation far out in a tail, or to a sliver, against the density itself added up over the interval."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from bayescheck.errors import BadInput
from bayescheck.numeric.densities import LogJoint
from bayescheck.numeric.prior import draw_prior
from tests.specs import model_of

COUNT = 1_000
VALLEY = "Mixture([0.5, 0.5], Normal([-12, 12], 1)), -1, 1"
# With the stretch that holds all the mass.
CASES = {
    "Poisson(1e-18), lower=1": (stats.poisson(1e-18).logpmf, np.arange(1, 9)),
    "Poisson(10), lower=60": (stats.poisson(10).logpmf, np.arange(60, 99)),
    "Poisson(1000), upper=300": (stats.poisson(1000).logpmf, np.arange(250, 301)),
    "Binomial(100, 0.5), lower=92": (stats.binom(100, 0.5).logpmf, np.arange(92, 101)),
    "Binomial(50000, 0.4), lower=25000": (stats.binom(50_000, 0.4).logpmf, np.arange(25_000, 25_100)),
    "NegativeBinomial(n=3, p=0.5), lower=2000": (stats.nbinom(3, 0.5).logpmf, np.arange(2000, 2060)),
    "Gamma(3, 1), lower=800": (stats.gamma(3).logpdf, np.linspace(800, 830, 2001)),
    "HalfNormal(1), lower=50": (stats.halfnorm.logpdf, np.linspace(50, 50.6, 2001)),
    "Logistic(0, 1), upper=-900": (stats.logistic.logpdf, np.linspace(-930, -900, 2001)),
    "Beta(3000, 20), upper=0.5": (stats.beta(3000, 20).logpdf, np.linspace(0.495, 0.5, 2001)),
    "Normal(0, 1e18), -1, 2": (np.zeros_like, np.linspace(-1, 2, 2001)),
    "LogNormal(0, 1e12), 1, 50": (lambda x: -np.log(x), np.linspace(1, 50, 2001)),
    VALLEY: (
        lambda x: np.logaddexp(stats.norm.logpdf(x, -12), stats.norm.logpdf(x, 12)),
        np.linspace(-1, 1, 2001),
    ),
}


@pytest.mark.parametrize("text", CASES)
def test_the_density_and_the_draws(text):
    (logp, points), model = CASES[text], model_of(f"x ~ Truncated({text})")
    (x,), shares = model.random.values(), special.softmax(logp(points))
    density = shares if x.discrete else shares / integrate.simpson(shares, x=points)
    assert_allclose(np.exp(LogJoint([x])({"x": points.astype(float)})), density, rtol=1e-6)
    if text is not VALLEY:
        mean = points @ density if x.discrete else integrate.simpson(points * density, x=points)
        draws = draw_prior(model, np.random.default_rng(1), COUNT)["x"]
        assert abs(draws.mean() - mean) <= 5 * np.sqrt(np.square(points - mean) @ shares / COUNT)


@pytest.mark.parametrize("n", [100, 6e9])
def test_a_population_of_billions_is_sampled_without_replacement(n):
    draws = draw_prior(model_of(f"x ~ HyperGeometric(8e9, 2e9, {n})"), np.random.default_rng(1), COUNT)["x"]
    scores = (draws - n / 4) / np.sqrt(n * 0.25 * 0.75 * (1 - n / 8e9))
    assert abs(scores.mean()) < 5 / np.sqrt(COUNT)
    assert abs(scores.var() - 1) < 5 * np.sqrt(2 / COUNT)


def test_too_many_trials_to_draw_are_refused():
    with pytest.raises(BadInput, match="`n` is too large to count"):
        draw_prior(model_of("n ~ Poisson(1e25)\nx ~ Binomial(n, 0.5)"), np.random.default_rng(1), 10)
