import numpy as np
import pytest

from bayescheck.engines.metropolis.adaptation.starts import valid_starts
from bayescheck.engines.metropolis.adaptation.tempering import temper
from bayescheck.engines.metropolis.adaptation.tuner import Tuner
from bayescheck.engines.metropolis.space import Space
from bayescheck.engines.metropolis.walkers import Walkers
from bayescheck.model.preparation import prepare
from bayescheck.results.posterior import no_progress
from tests.specs import model_of

MIXTURE = """
w[k] ~ Dirichlet([1, 1])
mu[k] ~ Normal(0, 5)
z[i] ~ Categorical(w)
y[i] ~ Normal(mu[z], 1)
"""


@pytest.mark.parametrize("seed", range(4))
def test_a_large_mixture_keeps_walkers_in_both_of_its_labellings(seed):
    rng = np.random.default_rng(seed)
    y = rng.normal(rng.choice([-2, -2, 2], 600))
    space = Space(prepare(model_of(MIXTURE, {"k": ["a", "b"]}, y__i=y)))
    with np.errstate(all="ignore"):
        walkers = temper(space, Walkers(valid_starts(space, rng, 64), 64, rng), Tuner(), no_progress)
    first, second = space.natural(walkers.state, 64)["mu"]
    # By symmetry each of 16 islands is a fair coin, and so is within this range 999 times in 1,000.
    assert 2 / 16 <= np.mean(first < second) <= 14 / 16


def test_warm_up_leaves_the_neck_of_a_large_hierarchy():
    rng = np.random.default_rng(0)
    y = rng.normal(0, np.hypot(1, 0.7), 3_000)
    statements = "tau ~ HalfNormal(1)\na[g] ~ Normal(0, tau)\ny[g] ~ Normal(a, 0.7)"
    space = Space(prepare(model_of(statements, y__g=y)))
    with np.errstate(all="ignore"):
        walkers = temper(space, Walkers(valid_starts(space, rng, 64), 64, rng), Tuner(), no_progress)
    # The posterior sd of tau is 0.02.
    assert space.natural(walkers.state, 64)["tau"] == pytest.approx(np.sqrt(y.var() - 0.7**2), abs=0.1)
