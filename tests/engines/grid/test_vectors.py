"""MvNormal unknowns on the axes or integrated out, against SciPy on a fixed mesh."""

import numpy as np
import pytest
from scipy import stats

import bayescheck as bc
from tests.engines.grid.support import UNIT, assert_as_on_mesh, assert_evidence, assert_marginal, on_grid

RNG = np.random.default_rng(6)
Y, DIMS = RNG.normal(1, 1, (5, 2)), {"k": "1..2", "k2": "k"}


def test_the_cells_of_a_vector_may_be_the_axes():
    statements = "m[k] ~ MvNormal(0, 1 if k == k2 else 0.6); y ~ Normal(m[1], 1)"
    posterior = on_grid(statements, dims=DIMS, y=2)
    assert posterior.diagnostics["axes"] == 2
    assert_marginal(posterior, "m", stats.norm(0.6, np.sqrt(1 - 0.18)), cell=1)
    assert_evidence(posterior, stats.norm.logpdf(2, 0, np.sqrt(2)))


def test_correlated_effects_are_integrated_out():
    statements = """rho ~ Uniform(0, 1); m[k] ~ Normal(0, 1)
u[i, k] ~ MvNormal(m, 1 if k == k2 else rho); y[i, k] ~ Normal(u, 0.5)"""
    shared = np.kron(np.ones((5, 5)), np.eye(2)) + 0.25 * np.eye(10)
    covariances = (shared + np.kron(np.eye(5), [[1, rho], [rho, 1]]) for rho in UNIT)
    logs = np.array([stats.multivariate_normal.logpdf(Y.ravel(), cov=cov) for cov in covariances])
    assert_as_on_mesh(on_grid(statements, dims=DIMS, y__i__k=Y), logs, rho=UNIT)


def test_effects_that_sum_to_zero_are_integrated_out():
    statements = "s ~ Uniform(0, 2); u[i] ~ ZeroSumNormal(s); y[i, k] ~ Normal(u, 0.5)"
    shared = np.kron(np.eye(5) - 1 / 5, np.ones((2, 2)))
    covariances = (s**2 * shared + 0.25 * np.eye(10) for s in 2 * UNIT)
    logs = np.array([stats.multivariate_normal.logpdf(Y.ravel(), cov=cov) for cov in covariances])
    assert_as_on_mesh(on_grid(statements, dims=DIMS, y__i__k=Y), logs, s=2 * UNIT)


def test_a_regression_with_correlated_errors():
    statements = """rho ~ Uniform(0, 1); b[j] ~ Normal(0, 1)
y[i] ~ MvNormal(sum(b * x, j), rho ** abs(i - i2))"""
    x, gaps = RNG.normal(size=(10, 4)), np.abs(np.subtract.outer(range(10), range(10)))
    logs = np.array([stats.multivariate_normal.logpdf(Y.ravel(), cov=x @ x.T + rho**gaps) for rho in UNIT])
    posterior = on_grid(statements, dims={"i": "1..10", "i2": "i"}, y__i=Y.ravel(), x__i__j=x)
    assert_as_on_mesh(posterior, logs, rho=UNIT)


@pytest.mark.parametrize(
    "statements",
    ["r[k, k2] ~ LKJCorr(2); y[i, k] ~ MvNormal(0, r)", "m[k] ~ ZeroSumNormal(1); y[i, k] ~ Laplace(m, 1)"],
)
def test_cells_that_are_tied_are_declined(statements):
    with pytest.raises(bc.NotApplicable, match="axes of a grid"):
        on_grid(statements, dims=DIMS, y__i__k=Y)


def test_no_grid_is_laid_over_the_missing_cells_of_a_vector():
    with pytest.raises(bc.NotApplicable, match="no continuous unknown"):
        on_grid("y[k] ~ MvNormal(0, 1 if k == k2 else 0.5)", dims=DIMS, y__k=np.array([1, np.nan]))
