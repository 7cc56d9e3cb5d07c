"""A PyMC model in a check, and on the command line."""

import json

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.engines.pymc import log_density
from bayescheck.model.imported import with_own_densities

FILE = """
import pymc as pm

print("building")

def coin():
    with pm.Model() as model:
        pm.Binomial("heads", pm.Data("flips", 10), pm.Beta("theta", 1, 1), observed=7)
    return model

ready = coin()

def broken():
    return 1 / 0
"""


@pytest.fixture(scope="module")
def square():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", 3, 5) ** 2, 1, observed=25)
    return bc.from_pymc(model)


def test_a_finding_advises_in_the_terms_of_pymc(square):
    one_mode = np.random.default_rng(0).normal(5, 0.1, (4, 500))
    result = bc.check(square, against={"x": one_mode}, ess=2000, seed=1)
    assert result.verdict == "disagree" and result.density_gap < 1e-9
    assert "`initvals`" in result.findings[0].advice and "add moves" not in result.findings[0].advice


def test_the_pymc_engine_takes_the_own_graph_only_while_the_model_is_as_it_was_read(square):
    own, x = with_own_densities(square), np.array([4.0, 5.0])
    assert own.random["y"].own_density.op == "opaque"
    assert log_density(own, {"x": x})["y"] == pytest.approx(stats.norm.logpdf(25, x**2))
    assert with_own_densities(square.with_observations({"y": np.array(4.0)})) is None


def test_a_python_file_names_a_model_or_a_function(command, tmp_path):
    (file := tmp_path / "mine.py").write_text(FILE)
    for name, changes, form in [("ready", [], "Beta(8, 4)"), ("coin", ["--set", "flips=20"], "Beta(8, 14)")]:
        status, printed, _ = command("fit", f"{file}:{name}", "--json", *changes)
        assert status == 0 and form in json.dumps(json.loads(printed))
    for ending, message in [("", "needs the name"), (":redy", "`ready`?"), (":broken", "mine.py:14")]:
        status, _, said = command("fit", f"{file}{ending}")
        assert status == 2 and message in "".join(said.splitlines())


def test_the_intercept_that_bambi_has_shifted_is_not_held_against_its_trace():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("Intercept") + pm.Normal("x") * np.array([-1, 1]), observed=[0, 2])
    trace = bc.fit(model, ess=2000, seed=1)
    trace["posterior"]["Intercept"] = trace["posterior"]["Intercept"] - 5 * trace["posterior"]["x"]
    assert bc.check(model, against=trace, seed=2).verdict == "disagree"
    trace["posterior"].attrs["modeling_interface"] = "bambi"
    result = bc.check(model, against=trace, seed=2)
    assert result.bound is not None and result.unchecked == ["Intercept"]
