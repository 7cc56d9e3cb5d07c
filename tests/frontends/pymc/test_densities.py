"""The comparison of log densities, where one of PyMC's terms is several of our statements."""

import numpy as np
import pymc as pm

import bayescheck as bc


def test_a_packed_cholesky_factor_is_compared_as_one_term():
    with pm.Model() as model:
        chol, _, _ = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=pm.Exponential.dist(1))
        pm.MvNormal("y", 0, chol=chol, observed=np.random.default_rng(1).normal(size=(30, 2)))
    result = bc.check(model, against=bc.fit(model, "metropolis", ess=500, seed=1), ess=500, seed=2)
    assert result.verdict != "disagree", result.findings
