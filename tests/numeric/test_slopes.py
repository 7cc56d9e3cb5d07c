"""The rewritten density and its gradient, against the density as the model states it."""

import numpy as np
import pytest

from bayescheck.engines.metropolis.blocking import Blocking
from bayescheck.engines.metropolis.space import Space
from bayescheck.numeric.densities import LogJoint
from bayescheck.numeric.rewriting.slopes import is_concave
from tests.specs import model_of

RNG = np.random.default_rng(1)
DATA = {
    "x__row__k": RNG.normal(size=(300, 3)) * (RNG.random((300, 3)) < 0.8),
    "g__row": np.arange(300) % 7,
    "y__row": RNG.integers(2, size=300),
}
PRIORS = "b[k] ~ Normal(0, 1)\na[g] ~ Normal(0, 1)\nc[g] ~ Normal(0, 1)\neta[row] = a[g] + sum(x * b, k)\n"
CONCAVE = {
    "Bernoulli(logit_p=eta + c[g])": True,
    "Poisson(exp(eta - c[g]))": True,
    "Normal(eta + c[g] * x[row, 1], 2)": True,
    "Normal(eta * c[g], 2)": False,
    "Normal(eta, exp(c[g]))": False,
    "StudentT(4, mu=eta + c[g], sigma=1)": False,
    "Bernoulli(0.2 + 0.6 * invlogit(eta + c[g]))": False,
}
every_likelihood = pytest.mark.parametrize("likelihood", CONCAVE)


def space_of(likelihood):
    return Space(model_of(f"{PRIORS}y[row] ~ {likelihood}", **DATA))


@every_likelihood
def test_rewriting_keeps_the_density_and_the_gradient_is_its_slope(likelihood):
    space = space_of(likelihood)
    block, state = Blocking(space, space.terms).whole, space.draw_prior(np.random.default_rng(2), 5)
    stated, x = LogJoint(space.model.factors), block.pack(state)

    def log_joint(x):
        return stated(space.natural(block.unpack(x), 5))

    np.testing.assert_allclose(space.log_joint(state, 5), log_joint(x))
    steps = 1e-5 * np.eye(block.size)[..., None]
    slopes = [(log_joint(x + step) - log_joint(x - step)) / 2e-5 for step in steps]
    gradient = block.conditional(state, 5)[0].gradient
    np.testing.assert_allclose(gradient(x, float)[0], slopes, rtol=1e-5, atol=1e-4)
    np.testing.assert_allclose(gradient(x, np.float32)[0], slopes, rtol=1e-3, atol=1e-2)


@every_likelihood
def test_only_what_has_one_mode_is_called_concave(likelihood):
    assert is_concave(space_of(likelihood).terms) == CONCAVE[likelihood]
