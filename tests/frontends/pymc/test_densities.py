"""The comparison of log densities, where one of PyMC's terms is several of our statements."""

import numpy as np
import pymc as pm
import pytest

import bayescheck as bc
from bayescheck.checks.findings.densities import compare_densities
from bayescheck.model.imported import with_own_densities


@pytest.mark.parametrize("reads_correlations", [True, False])
def test_a_packed_cholesky_factor_is_compared_as_one_term(reads_correlations):
    y = np.random.default_rng(1).normal(size=(30, 2))
    with pm.Model() as model:
        chol, _, sds = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=pm.Exponential.dist(1))
        if reads_correlations:
            pm.MvNormal("y", 0, chol=chol, observed=y)
        else:
            pm.Normal("y", 0, sds, observed=y)
    points = {"chol_stds": np.array([[0.5, 2], [1.5, 0.7]])}
    if reads_correlations:
        points["chol_corr"] = np.where(np.eye(2)[..., None], 1, [-0.4, 0.8])
    gap, findings = compare_densities(with_own_densities(bc.from_pymc(model)), points)
    assert gap < 1e-9 and not findings
