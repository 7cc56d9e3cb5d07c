"""Everyday applied models on simulated data, each written directly for bayescheck, for JAGS and for PyMC."""

from dataclasses import replace

import numpy as np
import pymc as pm
from scipy.special import expit

from benchmarks.problems import Problem, groups_of, model_of


def logistic(rows=1_000, predictors=8):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, predictors)) + rng.normal(size=(rows, 1))
    y = (rng.random(rows) < expit(x @ rng.normal(0, predictors**-0.5, predictors) - 0.5)).astype(int)
    statements = """
        a ~ Normal(0, 2.5)
        b[k] ~ Normal(0, 1)
        y[row] ~ Bernoulli(logit_p=a + sum(x * b, k))
    """

    def pymc(x, y):
        a, b = pm.Normal("a", 0, 2.5), pm.Normal("b", 0, 1, shape=predictors)
        pm.Bernoulli("y", logit_p=a + x @ b, observed=y)

    jags = f"""
        a ~ dnorm(0, 0.16); for (k in 1:{predictors}) {{ b[k] ~ dnorm(0, 1) }}
        for (i in 1:{rows}) {{ y[i] ~ dbern(ilogit(a + inprod(x[i, ], b))) }}
    """
    model, name = model_of(statements, x__row__k=x, y__row=y), f"logistic, {rows:,} x {predictors}"
    return Problem(name, model, ("a", "b"), jags, {"x": x, "y": y}, pymc, 200, 2_500, jags_warm_up=100)


def wide_logistic():
    """JAGS makes about 8 draws a second here, so it is not run."""
    return replace(logistic(2_000, 60), jags=None)


def varying_intercepts(rows=900, groups=85):
    rng = np.random.default_rng(2)
    g, x = groups_of(rng, rows, groups), (rng.random(rows) < 0.2).astype(float)
    y = rng.normal(1.5, 0.35, groups)[g] - 0.7 * x + rng.normal(0, 0.75, rows)
    statements = """
        mu ~ Normal(0, 10)
        tau ~ HalfNormal(1)
        a[g] ~ Normal(mu, tau)
        b ~ Normal(0, 10)
        sigma ~ HalfNormal(1)
        y[row] ~ Normal(a[g] + b * x, sigma)
    """

    def pymc(g, x, y):
        a = pm.Normal("a", pm.Normal("mu", 0, 10), pm.HalfNormal("tau", 1), shape=groups)
        pm.Normal("y", a[g - 1] + pm.Normal("b", 0, 10) * x, pm.HalfNormal("sigma", 1), observed=y)

    jags = f"""
        mu ~ dnorm(0, 0.01); b ~ dnorm(0, 0.01); tau ~ dnorm(0, 1) T(0, ); sigma ~ dnorm(0, 1) T(0, )
        for (j in 1:{groups}) {{ a[j] ~ dnorm(mu, 1 / tau^2) }}
        for (i in 1:{rows}) {{ y[i] ~ dnorm(a[g[i]] + b * x[i], 1 / sigma^2) }}
    """
    model, names = model_of(statements, g__row=g, x__row=x, y__row=y), ("mu", "tau", "a", "b", "sigma")
    return Problem(
        "varying intercepts",
        model,
        names,
        jags,
        {"g": g + 1, "x": x, "y": y},
        pymc,
        4_000,
        5_000,
        jags_warm_up=200,
    )


def logistic_hierarchy(groups):
    rng = np.random.default_rng(7)
    g, x = np.repeat(np.arange(groups), 10), rng.normal(size=10 * groups)
    y = rng.binomial(1, expit(rng.normal(-0.5, 1, groups)[g] + 0.7 * x))
    statements = """
        mu ~ Normal(0, 2)
        tau ~ HalfNormal(1)
        b ~ Normal(0, 2)
        a[g] ~ Normal(mu, tau)
        y[row] ~ Bernoulli(logit_p=a[g] + b * x)
    """
    model = model_of(statements, g__row=g, x__row=x, y__row=y)
    return Problem.for_nutpie(f"logistic hierarchy, {groups:,} groups", model, 1_000)


def crossed_poisson():
    rng = np.random.default_rng(3)
    g, h = groups_of(rng, 600, 40), groups_of(rng, 600, 12)
    y = rng.poisson(np.exp(1 + rng.normal(0, 0.5, 40)[g] + rng.normal(0, 0.3, 12)[h]))
    statements = """
        mu ~ Normal(0, 5)
        tau_g ~ HalfNormal(1)
        tau_h ~ HalfNormal(1)
        u[g] ~ Normal(0, tau_g)
        v[h] ~ Normal(0, tau_h)
        y[row] ~ Poisson(exp(mu + u[g] + v[h]))
    """

    def pymc(g, h, y):
        u = pm.Normal("u", 0, pm.HalfNormal("tau_g", 1), shape=40)
        v = pm.Normal("v", 0, pm.HalfNormal("tau_h", 1), shape=12)
        pm.Poisson("y", pm.math.exp(pm.Normal("mu", 0, 5) + u[g - 1] + v[h - 1]), observed=y)

    jags = """
        mu ~ dnorm(0, 0.04); tau_g ~ dnorm(0, 1) T(0, ); tau_h ~ dnorm(0, 1) T(0, )
        for (j in 1:40) { u[j] ~ dnorm(0, 1 / tau_g^2) }
        for (j in 1:12) { v[j] ~ dnorm(0, 1 / tau_h^2) }
        for (i in 1:600) { y[i] ~ dpois(exp(mu + u[g[i]] + v[h[i]])) }
    """
    model, names = model_of(statements, g__row=g, h__row=h, y__row=y), ("mu", "tau_g", "tau_h", "u", "v")
    return Problem(
        "crossed Poisson",
        model,
        names,
        jags,
        {"g": g + 1, "h": h + 1, "y": y},
        pymc,
        2_000,
        15_000,
        jags_warm_up=200,
    )


def item_response():
    rng = np.random.default_rng(4)
    logits = rng.lognormal(0, 0.3, 15) * (rng.normal(size=(150, 1)) - rng.normal(size=15))
    y = (rng.random(logits.shape) < expit(logits)).astype(int)
    statements = """
        ability[person] ~ Normal(0, 1)
        difficulty[item] ~ Normal(0, 2)
        slope[item] ~ LogNormal(0, 0.5)
        y[person, item] ~ Bernoulli(logit_p=slope * (ability - difficulty))
    """

    def pymc(y):
        ability, difficulty = pm.Normal("ability", 0, 1, shape=150), pm.Normal("difficulty", 0, 2, shape=15)
        slope = pm.LogNormal("slope", 0, 0.5, shape=15)
        pm.Bernoulli("y", logit_p=slope * (ability[:, None] - difficulty), observed=y)

    jags = """
        for (j in 1:15) { difficulty[j] ~ dnorm(0, 0.25); slope[j] ~ dlnorm(0, 4) }
        for (i in 1:150) {
            ability[i] ~ dnorm(0, 1)
            for (j in 1:15) { y[i, j] ~ dbern(ilogit(slope[j] * (ability[i] - difficulty[j]))) }
        }
    """
    model, names = model_of(statements, y__person__item=y), ("ability", "difficulty", "slope")
    return Problem("item response", model, names, jags, {"y": y}, pymc, 600, 4_000, jags_warm_up=100)


def two_clusters():
    rng = np.random.default_rng(5)
    y = np.where(rng.random(400) < 0.35, rng.normal(-1.5, 0.8, 400), rng.normal(2, 1.1, 400))
    statements = """
        share ~ Beta(2, 2)
        low ~ Normal(0, 5)
        gap ~ HalfNormal(5)
        sd_low ~ HalfNormal(2)
        sd_high ~ HalfNormal(2)
        is_high[row] ~ Bernoulli(share)
        y[row] ~ Normal(low + gap * is_high, sd_high if is_high else sd_low)
    """

    def pymc(y):
        """With the labels summed out by hand."""
        share, low, gap = pm.Beta("share", 2, 2), pm.Normal("low", 0, 5), pm.HalfNormal("gap", 5)
        sds = [pm.HalfNormal(name, 2) for name in ("sd_low", "sd_high")]
        pm.NormalMixture("y", [1 - share, share], [low, low + gap], sigma=sds, observed=y)

    jags = """
        share ~ dbeta(2, 2); low ~ dnorm(0, 0.04); gap ~ dnorm(0, 0.04) T(0, )
        sd_low ~ dnorm(0, 0.25) T(0, ); sd_high ~ dnorm(0, 0.25) T(0, )
        for (i in 1:400) {
            z[i] ~ dbern(share); y[i] ~ dnorm(low + gap * z[i], 1 / ifelse(z[i], sd_high, sd_low)^2)
        }
    """
    names = ("share", "low", "gap", "sd_low", "sd_high")
    return Problem(
        "two clusters",
        model_of(statements, y__row=y),
        names,
        jags,
        {"y": y},
        pymc,
        1_000,
        4_000,
        jags_warm_up=200,
    )


def robust_line():
    rng = np.random.default_rng(6)
    x = rng.normal(size=2_000)
    y = 1 + 2 * x + 0.5 * rng.standard_t(4, 2_000)
    statements = """
        a ~ Normal(0, 10)
        b ~ Normal(0, 10)
        sigma ~ HalfNormal(2)
        nu ~ Gamma(2, 0.1)
        y[row] ~ StudentT(nu, mu=a + b * x, sigma=sigma)
    """

    def pymc(x, y):
        mu = pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * x
        pm.StudentT("y", pm.Gamma("nu", 2, 0.1), mu=mu, sigma=pm.HalfNormal("sigma", 2), observed=y)

    jags = """
        a ~ dnorm(0, 0.01); b ~ dnorm(0, 0.01); sigma ~ dnorm(0, 0.25) T(0, ); nu ~ dgamma(2, 0.1)
        for (i in 1:2000) { y[i] ~ dt(a + b * x[i], 1 / sigma^2, nu) }
    """
    model = model_of(statements, x__row=x, y__row=y)
    return Problem(
        "StudentT line",
        model,
        ("a", "b", "sigma", "nu"),
        jags,
        {"x": x, "y": y},
        pymc,
        100,
        4_000,
        jags_warm_up=50,
    )


APPLIED = (
    logistic,
    wide_logistic,
    varying_intercepts,
    crossed_poisson,
    item_response,
    two_clusters,
    robust_line,
)
