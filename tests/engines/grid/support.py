"""Solve a model on the grid, and hold it to SciPy within the error that the grid itself reports."""

import numpy as np
import pytest
from scipy.special import logsumexp

from tests.specs import fitted, model_of

LEVELS = np.array([0.025, 0.3, 0.5, 0.975])
POINTS, WIDTHS = np.polynomial.legendre.leggauss(60)
UNIT, LOG_WIDTHS = (POINTS + 1) / 2, np.log(WIDTHS / 2)


def on_grid(statements, settings=None, **keywords):
    model = model_of(statements.replace("; ", "\n"), **keywords)
    return fitted(model, "grid", **{"ess": 400} | (settings or {})).posterior


def assert_marginal(posterior, name, frozen, cell=0):
    marginal = posterior.marginals[name]
    assert 0 < marginal.error < 0.01
    quantiles = marginal.quantile(LEVELS)[cell]
    np.testing.assert_allclose(frozen.cdf(quantiles), LEVELS, rtol=0, atol=marginal.error)
    assert_moments(posterior, name, frozen, cell)


def assert_moments(posterior, name, frozen, cell=0):
    marginal = posterior.marginals[name]
    scale = frozen.std() if np.isfinite(frozen.std()) else frozen.ppf(0.84) - frozen.median()
    for found, truth in zip(marginal.moments(), (frozen.mean(), frozen.std()), strict=True):
        if np.isfinite(truth):
            assert found[cell] == pytest.approx(truth, rel=0, abs=marginal.error * scale)
        else:
            assert np.isnan(found[cell])


def assert_evidence(posterior, truth):
    assert posterior.log_evidence == pytest.approx(truth, rel=0, abs=posterior.evidence_error)
    assert posterior.evidence_error < 0.01


def assert_as_on_mesh(posterior, log_likelihood, **values):
    """The unknowns have uniform priors, and an axis of `UNIT` each. Gives the posterior weights."""
    logs = log_likelihood + sum(np.ix_(*[LOG_WIDTHS] * log_likelihood.ndim))
    assert_evidence(posterior, logsumexp(logs))
    weights = np.exp(logs - logsumexp(logs))
    for name, x in values.items():
        mean, sd = (moment[-1] for moment in posterior.marginals[name].moments())
        assert mean == pytest.approx(np.sum(weights * x), abs=posterior.marginals[name].error * sd)
    return weights
