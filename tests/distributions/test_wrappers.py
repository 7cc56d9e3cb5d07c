"""An engine that does not know a wrapper declines it, and one that needs only its density solves it."""

import numpy as np
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.building.builder import ModelBuilder
from bayescheck.distributions.constraints import REAL, Interval
from bayescheck.distributions.continuous.real import Normal
from bayescheck.distributions.distribution import Distribution
from bayescheck.distributions.wrappers import declare_wrapper
from bayescheck.graph import Constant, as_expression
from tests.specs import assert_mean, fitted

SHIFTED = declare_wrapper("Shifted", domains={"by": REAL}, positional=1, forms={("by",): dict})


class Shifted(Distribution):
    support = Interval()

    def logp(self, x):
        return self.inner[0].logp(x - self.arguments["by"])


def normal(mu):
    return Distribution(Normal, {"mu": as_expression(mu), "sigma": Constant(1)})


@pytest.fixture(scope="module")
def model():
    builder = ModelBuilder()
    m = builder.random("m", normal(0), text="m").node
    builder.random("y", Shifted(SHIFTED, {"by": Constant(10)}, inner=(normal(m),)), observed=13, text="y")
    return builder.build()


@pytest.mark.parametrize("engine", ["exact", "pymc"])
def test_an_unknown_wrapper_is_declined(model, engine):
    with pytest.raises(bc.NotApplicable):
        fitted(model, engine)


@pytest.mark.parametrize("engine", ["grid", "metropolis"])
def test_its_density_is_enough_for_the_others(model, engine):
    fit = fitted(model, engine)
    assert_mean(fit, fit.posterior.draws.values["m"], 1.5)
    assert fit.posterior.log_evidence == pytest.approx(stats.norm(10, np.sqrt(2)).logpdf(13), abs=0.01)
