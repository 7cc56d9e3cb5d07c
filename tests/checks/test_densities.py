import numpy as np
import pytest
from scipy import stats

from bayescheck.checks.findings import densities
from bayescheck.model.preparation import prepare
from tests.specs import model_of

MODEL = prepare(model_of("k ~ Normal(0, 10)\ny ~ NegativeBinomial(mu=40, alpha=exp(k))", y=46))
POINTS = {"k": np.linspace(0, 45, 46)}


@pytest.mark.parametrize(("error", "is_found"), [(0, False), (1e-5, True)])
def test_digits_lost_at_huge_shapes_are_no_fault_and_excuse_no_other_point(monkeypatch, error, is_found):
    k = POINTS["k"]
    # Like PyMC, SciPy takes a chance that rounds to 1.
    theirs = stats.nbinom.logpmf(46, np.exp(k), np.exp(k) / (np.exp(k) + 40)) + error * (k == 5)
    monkeypatch.setattr(densities, "log_density", lambda *_: {"k": stats.norm.logpdf(k, 0, 10), "y": theirs})
    assert bool(densities.compare_densities(MODEL, POINTS)[1]) == is_found
