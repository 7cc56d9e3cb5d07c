"""Solve small models, and solve them again by brute force."""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from bayescheck.engines import solve
from bayescheck.graph import cell_count, shape_of
from bayescheck.model.preparation import prepare
from bayescheck.numeric.densities import LogJoint
from bayescheck.results.posterior import Settings
from tests import specs


def model_of(statements, data=None, dims=None, ask=()):
    """`statements` are separated by line breaks or semicolons."""
    lines = "\n".join(line.strip() for line in statements.replace(";", "\n").splitlines())
    return specs.model_of(lines, dims, ask, **(data or {}))


def fit_of(*spec, ess=400, **parts):
    return solve(model_of(*spec, **parts), "exact", Settings(seed=1, ess=ess))


def summary_of(*spec, **parts):
    return fit_of(*spec, **parts).to_json()


def brute_force(model, nodes=24):
    """Every joint state, with Gauss-Legendre nodes for probabilities: exact for a polynomial density.

    Gives the values of the unobserved variables, their posterior weights and the log evidence.
    """
    model, axes = prepare(model), []
    points, widths = np.polynomial.legendre.leggauss(nodes)
    for variable in model.unobserved:
        lower, upper = variable.node.span
        whole = np.arange(lower, upper + 1)
        axis = (whole, np.ones(len(whole))) if variable.is_finite else ((points + 1) / 2, widths / 2)
        axes += [axis] * cell_count(variable.dims)
    states, volumes = (
        np.array([grid.ravel() for grid in np.meshgrid(*part, indexing="ij")])
        for part in zip(*axes, strict=True)
    )
    starts = itertools.accumulate((cell_count(v.dims) for v in model.unobserved), initial=0)
    values = {
        v.name: states[start : start + cell_count(v.dims)].reshape(*shape_of(v.dims), -1)
        for v, start in zip(model.unobserved, starts, strict=False)
    }
    logs = LogJoint([*model.random.values(), *model.requirements])(values) + np.log(volumes).sum(axis=0)
    return values, np.exp(logs - logsumexp(logs)), logsumexp(logs)


def assert_matches_brute_force(model, nodes=24):
    """The evidence, every exact mean and sd, and the joint of the draws."""
    fit = solve(model, "exact", Settings(seed=1, ess=4000))
    values, weights, log_evidence = brute_force(model, nodes)
    np.testing.assert_allclose(fit.posterior.log_evidence, log_evidence, atol=1e-9)
    assert {variable.name for variable in fit.prepared.unknowns} <= fit.posterior.marginals.keys()
    for name in values.keys() & fit.posterior.marginals.keys():
        cells = values[name].reshape(-1, len(weights))
        mean = cells @ weights
        sd = np.sqrt((cells - mean[:, None]) ** 2 @ weights)
        np.testing.assert_allclose(
            fit.posterior.marginals[name].moments(), (mean, sd), atol=1e-7, err_msg=name
        )
    truth = np.concatenate(
        [np.ones((1, len(weights))), *(x.reshape(-1, len(weights)) for x in values.values())]
    )
    drawn = np.concatenate(
        [np.ones((1, 4000)), *(fit.posterior.draws.values[name].reshape(-1, 4000) for name in values)]
    )
    products, squares = (truth * weights) @ truth.T, (truth**2 * weights) @ (truth**2).T
    error = np.sqrt(np.maximum(squares - products**2, 0) / 4000)
    # The second term allows for a few draws of a very rare state.
    assert np.all(
        np.abs(drawn @ drawn.T / 4000 - products) <= 5 * error + 4 * np.abs(truth).max() ** 2 / 4000
    )
    return fit


def conditioned(loadings, seen, y, sd):
    """The mean and covariance of `loadings @ z`, and the evidence, given `y ~ Normal(seen @ z, sd)`."""
    seen, y = seen[~np.isnan(y)], y[~np.isnan(y)]
    total, cross = seen @ seen.T + sd**2 * np.eye(len(y)), loadings @ seen.T
    gain = np.linalg.solve(total, cross.T).T
    return gain @ y, loadings @ loadings.T - gain @ cross.T, stats.multivariate_normal.logpdf(y, cov=total)


def assert_normal(fit, name, mean, covariance, evidence):
    posterior, sd = fit.posterior, np.sqrt(np.diag(covariance))
    assert posterior.log_evidence == pytest.approx(evidence, abs=1e-7)
    np.testing.assert_allclose(posterior.marginals[name].moments(), (mean, sd), atol=1e-7)
    draws = posterior.draws.values[name].reshape(len(mean), -1)
    scores = np.linalg.solve(np.linalg.cholesky(covariance), draws - mean[:, None])
    errors = scores @ scores.T / draws.shape[1] - np.eye(len(mean))
    assert np.abs(errors).max() < 5 * np.sqrt(2 / draws.shape[1])
