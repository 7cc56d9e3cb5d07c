"""MvNormal priors and likelihoods, against dense matrices."""

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import block_diag

import bayescheck as bc
from tests.engines.exact.support import assert_normal, conditioned, fit_of
from tests.specs import fitted, model_of

RNG = np.random.default_rng(4)
COV = np.array([[2, 0.9, -0.3], [0.9, 1, 0.2], [-0.3, 0.2, 0.5]])
PRIOR = np.array([[4, -1, 0], [-1, 3, 1], [0, 1, 2.0]])
ROOT, PRIOR_ROOT = np.linalg.cholesky(COV), np.linalg.cholesky(PRIOR)
Y, X = RNG.normal(1, 1, (6, 3)), RNG.normal(size=6)
DIMS, MATRICES = {"k": "1..3", "k2": "k"}, {"c__k__k2": COV, "p__k__k2": PRIOR}


def given_vectors(loadings, means, y):
    """`means @ z` are the means of the flattened vectors `y`, which have covariance `COV`."""
    noise = block_diag(*[ROOT] * len(y))
    return conditioned(np.pad(loadings, [(0, 0), (0, len(noise))]), np.hstack([means, noise]), y.ravel(), 0)


@pytest.mark.parametrize(("form", "matrix"), [("cov", COV), ("chol", ROOT), ("tau", np.linalg.inv(COV))])
def test_a_mean_with_a_correlated_prior(form, matrix):
    statements = f"m[k] ~ MvNormal(0, p); y[i, k] ~ MvNormal(m, {form}=c); new[k] ~ MvNormal(m, {form}=c)"
    fit = fit_of(statements, MATRICES | {"y__i__k": Y, "c__k__k2": matrix}, DIMS, ess=2000)
    mean, covariance, evidence = given_vectors(PRIOR_ROOT, np.tile(PRIOR_ROOT, (6, 1)), Y)
    assert_normal(fit, "m", mean, covariance, evidence)
    assert_normal(fit, "new", mean, covariance + COV, evidence)


def test_a_regression_on_vectors_with_gaps():
    y = np.where(RNG.random(Y.shape) < 0.3, np.nan, Y)
    statements = "a[k] ~ Normal(0, 2); b ~ Normal(0, 1); y[i, k] ~ MvNormal(a + b * x, c)"
    fit = fit_of(statements, {"c__k__k2": COV, "y__i__k": y, "x__i": X}, DIMS, ess=2000)
    means = np.column_stack([np.tile(2 * np.eye(3), (6, 1)), np.repeat(X, 3)])
    assert_normal(fit, "a", *given_vectors(2 * np.eye(3, 4), means, y))
    assert_normal(fit, "b", *given_vectors(np.eye(4)[3:], means, y))


def test_vectors_that_repeat_count_each_time():
    y = np.tile(Y[:2], (40, 1))
    fit = fit_of("m[k] ~ Normal(0, 1); y[i, k] ~ MvNormal(m, c)", {"c__k__k2": COV, "y__i__k": y}, DIMS)
    assert_normal(fit, "m", *given_vectors(np.eye(3), np.tile(np.eye(3), (80, 1)), y))


def test_a_vector_for_each_study():
    statements = "m[k] ~ Normal(0, 1); u[i, k] ~ MvNormal(m, p); y[i, k] ~ MvNormal(u, c)"
    effects = np.hstack([np.tile(np.eye(3), (6, 1)), block_diag(*[PRIOR_ROOT] * 6)])
    fit = fit_of(statements, MATRICES | {"y__i__k": Y}, DIMS, ess=2000)
    assert_normal(fit, "u", *given_vectors(effects, effects, Y))


def test_a_gaussian_process_with_a_fixed_kernel():
    x, y = np.linspace(0, 5, 30), np.append(RNG.normal(size=25), [np.nan] * 5)
    statements = "f[i] ~ MvNormal(0, exp(-abs(x - x[i2]))); y[i] ~ Normal(f, 0.4)"
    fit = fit_of(statements, {"x__i": x, "y__i": y}, {"i": "1..30", "i2": "i"}, ess=2000)
    root = np.linalg.cholesky(np.exp(-np.abs(x - x[:, None])))
    assert_normal(fit, "f", *conditioned(root, root, y, 0.4))


def test_effects_that_sum_to_zero():
    statements = """a ~ Normal(0, 3); u[k] ~ ZeroSumNormal(2); v[i] ~ ZeroSumNormal(1)
        y[i, k] ~ MvNormal(a + u + v, c); first = a + u[1]"""
    posterior = fit_of(statements, {"c__k__k2": COV, "y__i__k": Y}, DIMS, ess=2000).posterior
    u, v = np.pad(2 * (np.eye(3) - 1 / 3), [(0, 0), (1, 6)]), np.pad(np.eye(6) - 1 / 6, [(0, 0), (4, 0)])
    means = 3 * np.eye(10)[0] + np.tile(u, (6, 1)) + np.repeat(v, 3, axis=0)
    for name, loadings in {"u": u, "v": v, "first": 3 * np.eye(10)[:1] + u[:1]}.items():
        mean, covariance, evidence = given_vectors(loadings, means, Y)
        np.testing.assert_allclose(posterior.marginals[name].moments(), (mean, np.sqrt(np.diag(covariance))))
        sds = posterior.draws.values[name].std(axis=-1)
        np.testing.assert_allclose(sds, np.sqrt(np.diag(covariance)), rtol=5 / np.sqrt(2 * 2000))
    assert posterior.log_evidence == pytest.approx(evidence)
    np.testing.assert_allclose(posterior.draws.values["u"].sum(axis=0), 0, atol=1e-12)


def test_effects_that_sum_to_zero_may_share_an_unknown_variance():
    statements = "v ~ InverseGamma(3, 2); u[i, k] ~ ZeroSumNormal(sqrt(v)); y[i, k] ~ Normal(u, sqrt(v))"
    shape = 2 / 3 * np.kron(np.eye(6), 2 * np.eye(3) - 1 / 3)
    posterior = fit_of(statements, {"y__i__k": Y}, DIMS).posterior
    assert posterior.log_evidence == pytest.approx(stats.multivariate_t.logpdf(Y.ravel(), shape=shape, df=6))


def test_a_finite_unknown_may_choose_the_covariance():
    statements = "z ~ Bernoulli(0.5); m[k] ~ Normal(0, 1); y[k] ~ MvNormal(m, c if z else p)"
    densities = [stats.multivariate_normal.pdf(Y[0], cov=cov + np.eye(3)) for cov in (PRIOR, COV)]
    posterior = fit_of(statements, MATRICES | {"y__k": Y[0]}, DIMS).posterior
    assert posterior.log_evidence == pytest.approx(np.log(np.mean(densities)))


@pytest.mark.parametrize(
    "statements",
    [
        "m[k] ~ Normal(0, 1); y[i, k] ~ MvStudentT(4, mu=m, scale=c)",
        "m[k] ~ MvStudentT(4, scale=c); y[i, k] ~ Normal(m, 1)",
        "m ~ Normal(0, 1); u[k] ~ ZeroSumNormal(exp(m)); y[i, k] ~ MvNormal(u, c)",
        "r[k, k2] ~ LKJCorr(2); y[i, k] ~ MvNormal(0, r * c)",
        "v ~ InverseGamma(2, 1); y[i, k] ~ MvNormal(0, v * c)",
        "m ~ Normal(0, 1); y[i, k] ~ MvNormal(m, exp(m) * c)",
    ],
)
def test_near_misses_are_declined(statements):
    with pytest.raises(bc.NotApplicable):
        fit_of(statements, {"c__k__k2": COV, "y__i__k": Y}, DIMS)


def test_a_prediction_with_a_singular_covariance_is_left_to_the_draws():
    statements = "m ~ Normal(5, 1)\nz ~ Normal(m, 1)\nf[k] ~ MvNormal(m, exp(-(k - k2) ** 2 / 50))"
    figures = fitted(model_of(statements, {"k": "1..30", "k2": "k"}, z=9), "exact", ess=2000).figures["f"]
    np.testing.assert_allclose(figures.columns["mean"], 7, atol=5 * np.sqrt(1.5 / 2000))
    np.testing.assert_allclose(figures.columns["sd"], np.sqrt(1.5), atol=5 * np.sqrt(1.5 / 4000))
