"""Fits that leave observations out, and fits that are got back from their InferenceData."""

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


def shop(*more):
    statements = ["p ~ Beta(1, 1)", "b[row] ~ Bernoulli(p)", "paid[row] ~ Normal(10, 1) where b", *more]
    return model_of("\n".join(statements), b=[1, 0, 1], paid=[9, 0, 11], tax=[1, 0, 1])


def test_a_where_keeps_its_cells_for_what_is_drawn_from_it():
    model = shop("tax[row] ~ Normal(paid / 10, 0.1) where b")
    prior = bc.fit(model, prior_only=True, ess=400, seed=1)["prior_predictive"]
    posterior = bc.fit(model, groups="posterior_predictive", ess=400, seed=1)["posterior_predictive"]
    for group in (prior, posterior):
        assert float(group["tax"].mean()) == pytest.approx(1, abs=5 * (0.02 / 800) ** 0.5)
    assert bc.update(model, ess=100).stages[-1].variables["p"]["form"] == "Beta(3, 2)"


def test_cells_that_are_not_chosen_yet_are_not_read():
    model = shop("tax[row] ~ Normal(mean(paid, row) / 10, 0.1)")
    with pytest.raises(bc.BadInput, match="has no prior alone"):
        bc.fit(model, prior_only=True)
    with pytest.raises(bc.BadInput, match="other rows read `paid`"):
        bc.update(model)
