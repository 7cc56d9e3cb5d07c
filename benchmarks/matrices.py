"""Models with a covariance matrix, on simulated data. Those for PyMC are written as its own examples are."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import expit

from benchmarks.problems import Problem, groups_of, model_of

TWINS = {"k2": "k"}


def _factor(size):
    chol, corr, sds = pm.LKJCholeskyCov("packed", n=size, eta=2, sd_dist=pm.Exponential.dist(1, shape=size))
    pm.Deterministic("s", sds)
    pm.Deterministic("r", corr[0, 1])
    return chol


def correlated_pair(rows=200):
    y = np.random.default_rng(1).multivariate_normal([1, -0.5], [[1, 0.9], [0.9, 2.25]], rows)
    statements = """
        mu[k] ~ Normal(0, 3)
        s[k] ~ Exponential(1)
        corr[k, k2] ~ LKJCorr(2)
        r = corr[0, 1]
        y[row, k] ~ MvNormal(mu, cov=s * s[k2] * corr)
    """

    def pymc():
        pm.MvNormal("y", pm.Normal("mu", 0, 3, shape=2), chol=_factor(2), observed=y)

    model = model_of(statements, TWINS, y__row__k=y)
    return Problem.for_nutpie("correlated pair", model, 5_000, pymc, ("mu", "s", "r"))


def correlated_slopes(rows=600, groups=30):
    rng = np.random.default_rng(2)
    g, x = groups_of(rng, rows, groups), rng.normal(size=rows)
    b = rng.multivariate_normal([1, -0.5], [[0.64, -0.12], [-0.12, 0.09]], groups)
    y = b[g, 0] + b[g, 1] * x + rng.normal(size=rows)
    statements = """
        mu[k] ~ Normal(0, 3)
        s[k] ~ Exponential(1)
        corr[k, k2] ~ LKJCorr(2)
        r = corr[0, 1]
        b[g, k] ~ MvNormal(mu, cov=s * s[k2] * corr)
        sigma ~ HalfNormal(1)
        y[row] ~ Normal(b[g, 0] + b[g, 1] * x, sigma)
    """

    def pymc():
        scores = pm.Normal("z", shape=(groups, 2))
        b = pm.Deterministic("b", pm.Normal("mu", 0, 3, shape=2) + scores @ _factor(2).T)
        pm.Normal("y", b[g, 0] + b[g, 1] * x, pm.HalfNormal("sigma", 1), observed=y)

    model = model_of(statements, {"k": [0, 1], **TWINS}, g__row=g, x__row=x, y__row=y)
    return Problem.for_nutpie("correlated slopes", model, 3_000, pymc, ("mu", "s", "r", "b", "sigma"))


def _kernel(x):
    rho, alpha = pm.Gamma("rho", 8, 4), pm.HalfNormal("alpha", 2)
    return (alpha**2 * pm.gp.cov.ExpQuad(1, rho))(x[:, None])


_PRIORS = """
        rho ~ Gamma(8, 4)
        alpha ~ HalfNormal(2)
"""
_COVARIANCE = "alpha ** 2 * exp(-(x - x[k2]) ** 2 / (2 * rho ** 2))"


def gaussian_process(cells=30):
    rng = np.random.default_rng(3)
    x = np.sort(rng.uniform(0, 10, cells))
    y = 1.5 * np.sin(x) + rng.normal(0, 0.5, cells)
    statements = f"""{_PRIORS}
        sigma ~ HalfNormal(1)
        y[k] ~ MvNormal(0, cov={_COVARIANCE} + sigma ** 2 * (k == k2))
    """

    def pymc():
        pm.MvNormal("y", 0, _kernel(x) + pm.HalfNormal("sigma", 1) ** 2 * pt.eye(cells), observed=y)

    model = model_of(statements, TWINS, x__k=x, y__k=y)
    return Problem.for_nutpie(f"Gaussian process, {cells} cells", model, 3_000, pymc)


def latent_process(cells=20):
    rng = np.random.default_rng(4)
    x = np.sort(rng.uniform(0, 10, cells))
    y = rng.binomial(10, expit(1.5 * np.sin(x)))
    statements = f"""{_PRIORS}
        f[k] ~ MvNormal(0, cov={_COVARIANCE} + 1e-6 * (k == k2))
        y[k] ~ Binomial(10, logit_p=f)
    """

    def pymc():
        factor = pt.linalg.cholesky(_kernel(x) + 1e-6 * pt.eye(cells))
        f = pm.Deterministic("f", factor @ pm.Normal("z", shape=cells))
        pm.Binomial("y", 10, logit_p=f, observed=y)

    model = model_of(statements, TWINS, x__k=x, y__k=y)
    return Problem.for_nutpie(f"latent Gaussian process, {cells} cells", model, 1_500, pymc)


MATRICES = (correlated_pair, correlated_slopes, gaussian_process, latent_process)
