"""`auto` turns to PyMC only where that cannot hide what Metropolis has seen."""

import numpy as np
import pytest

import bayescheck as bc
from bayescheck.engines import metropolis, pymc
from bayescheck.engines.metropolis import sampler
from bayescheck.results.draws import Draws
from bayescheck.results.posterior import Posterior, Settings
from bayescheck.workflow import fitting
from tests.specs import model_of

# Four unknowns that no rule or grid takes, with a mode at each sign of `x[1]`.
MODEL = model_of(
    "x[k] ~ Normal(0, 3)\ny ~ StudentT(30, x[1] ** 2 + tanh(prod(x, k)) / 9, sigma=1)", {"k": "1..4"}, y=16
)


@pytest.fixture
def pymc_gives(monkeypatch):
    """Stands in for the PyMC engine, with Metropolis's own draws after `change`."""
    draws = bc.fit(MODEL, "metropolis", seed=2, ess=2_000)["posterior"]["x"].values.reshape(-1, 4).T

    def stand_in(change):
        posterior = Posterior("pymc", Draws({"x": change(draws)}, draws.shape[1]))
        monkeypatch.setattr(pymc, "solve", lambda model, settings: posterior)

    return stand_in


@pytest.mark.parametrize(("change", "engine"), [(np.array, "pymc"), (np.abs, "metropolis")])
def test_a_slow_run_gives_way_unless_pymc_misses_a_mode(pymc_gives, monkeypatch, change, engine):
    pymc_gives(change)
    monkeypatch.setattr(sampler, "_shortfall", lambda *arguments: "It is short of draws.")
    fit = fitting.solve_with_advice(MODEL, "auto", Settings(seed=1, ess=2_000))
    assert (fit.engine, fit.posterior.reliable) == (engine, engine == "pymc")


def test_pymc_is_tried_when_the_others_decline(pymc_gives, monkeypatch):
    def decline(model, settings):
        raise bc.NotApplicable("it is too large.")

    pymc_gives(np.array)
    monkeypatch.setattr(metropolis, "solve", decline)
    assert bc.fit(MODEL, seed=1).attrs["engine"] == "pymc"
