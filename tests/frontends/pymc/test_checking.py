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


@pytest.mark.parametrize(("x", "unchecked"), [([-1, 0, 1], ["alias"]), ([4, 5, 6], [])])
def test_an_intercept_that_bambi_has_shifted_is_not_held_against_its_trace(x, unchecked):
    with pm.Model() as original:
        mu = 0 + pm.Normal("alias") + np.array([0.5, 0, 2])
        pm.Normal("y", mu + pm.math.dot(np.c_[x], pm.Normal("b", shape=1)), observed=[0, 2, 3])
    model = bc.from_pymc(original)
    trace = bc.fit(model, ess=1000, seed=1)
    trace["posterior"]["alias"] = trace["posterior"]["alias"] - 5 * trace["posterior"]["b"][..., 0]
    assert bc.check(model, against=trace, ess=1000, seed=2).verdict == "disagree"
    trace["posterior"].attrs["modeling_interface"] = "bambi"
    for form in (model, bc.parse(model.to_yaml())):
        result = bc.check(form, against=trace, ess=1000, seed=2)
        assert result.unchecked == unchecked and (result.verdict == "disagree") == (not unchecked)


def test_an_axis_that_pymc_has_numbered_is_not_read_as_labels():
    with pm.Model(coords={"site": [2, 0, 1]}) as model:
        pm.Deterministic("twice", 2 * pm.Normal("a", [0, 5, 10], dims="site"))
    assert bc.check(model, against=bc.fit(model, seed=1), seed=2).verdict == "agree"


def test_terms_without_cells_are_left_out():
    with pm.Model() as model:
        slopes = pm.Normal("slopes", 0, pm.HalfNormal("scales", shape=0))
        pm.Potential("penalty", -pm.Deterministic("squares", slopes**2))
        pm.Normal("y", pm.Normal("level") + np.zeros((3, 0)) @ slopes, 1, observed=[1, 3, 4])
    assert bc.summary(bc.fit(model))["form"].to_dict() == {"level": "Normal(2, 0.5)"}


def test_a_potential_that_is_empty_only_at_the_initial_point_is_kept():
    with pm.Model() as model:
        x = pm.Normal("x", shape=2)
        pm.Potential("by_cell", -x[x > 0])
    with pytest.raises(bc.NotApplicable, match="by_cell"):
        bc.from_pymc(model)
