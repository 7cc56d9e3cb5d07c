"""A fit of the prior alone, and a fit that is got back from its InferenceData."""

import pymc as pm
import pytest

import bayescheck as bc
from bayescheck.engines import exact, pymc
from bayescheck.workflow.restoring import restored
from tests.specs import model_of


def test_the_pymc_engine_gets_no_data_for_the_prior_of_a_pymc_model(monkeypatch):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=10.0)
    monkeypatch.setattr(pymc, "solve", exact.solve)
    assert bc.summary(bc.fit(model, "pymc", prior_only=True, ess=100)).loc["mu", "mean"] == 0


def test_a_restored_fit_has_its_answers_though_its_draws_underflow():
    model = model_of("rate ~ Gamma(0.001, 0.001)\ny ~ Poisson(rate)", ask=["E(log(rate))"], y=0)
    idata = bc.fit(model, "metropolis", ess=400, seed=1)
    posterior = restored(idata, model).posterior
    answer = posterior.answers["E(log(rate))"]
    assert answer.value == pytest.approx(-1000.577, abs=5 * answer.mcse)  # digamma(0.001) - log(1.001)
    assert posterior.log_evidence == idata.attrs["log_evidence"]
