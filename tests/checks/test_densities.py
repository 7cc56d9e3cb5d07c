import numpy as np
import pytest
from scipy import stats

import bayescheck as bc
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


@pytest.mark.parametrize("error", [0, 1e-5])
def test_a_correlation_matrix_is_compared_unless_it_is_nearly_singular(monkeypatch, error):
    model = prepare(
        bc.parse(
            "dims: {k: [a, b], k2: k}\ndata: {y: [0, 0]}\n"
            "model: |\n  c[k, k2] ~ LKJCorr(2)\n  y[k] ~ MvNormal(0, c)"
        )
    )
    rho = np.array([-0.3, 0.6, 1 - 1e-12])
    theirs = {
        "c": stats.beta.logpdf(rho, 2, 2, -1, 2) + np.array([0, error, 1]),
        "y": -np.log(2 * np.pi) - np.log1p(-(rho**2)) / 2,
    }
    monkeypatch.setattr(densities, "log_density", lambda *_: theirs)
    gap, findings = densities.compare_densities(model, {"c": np.where(np.eye(2)[..., None], 1, rho)})
    assert gap == pytest.approx(error, abs=1e-12)
    assert len(findings) == (error > 0)
