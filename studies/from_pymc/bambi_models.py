"""Bambi models of different families, on simulated data."""

import bambi as bmb
import numpy as np
import pandas as pd
from scipy.special import expit

rng, ROWS = np.random.default_rng(1), 120
x, group = rng.normal(size=ROWS), rng.integers(8, size=ROWS)
eta = 0.3 + 0.6 * x + rng.normal(0, 0.5, 8)[group]
lifetime = rng.weibull(1.5, ROWS) * np.exp(eta)
DATA = pd.DataFrame(
    {
        "x": x,
        "group": [f"site {number}" for number in group],
        "arm": rng.choice(["placebo", "low", "high"], ROWS),
        "exposure": rng.uniform(1, 3, ROWS),
        "score": eta + rng.standard_t(5, ROWS),
        "cured": (rng.random(ROWS) < expit(eta)).astype(int),
        "trials": 12,
        "successes": rng.binomial(12, expit(eta)),
        "visits": rng.negative_binomial(3, 3 / (3 + np.exp(eta))),
        "catch": rng.poisson(np.exp(eta)) * (rng.random(ROWS) < 0.7),
        "share": rng.beta(8 * expit(eta), 8 * expit(-eta)),
        "grade": pd.Categorical(np.digitize(eta + rng.logistic(size=ROWS), [-1, 0.5, 2]), ordered=True),
        "time": np.minimum(lifetime, 2.5),
        "status": np.where(lifetime > 2.5, "right", "none"),
    }
)


def built(formula, family, **options):
    model = bmb.Model(formula, DATA, family=family, **options)
    model.build()
    return model.backend.model


def gaussian_slopes():
    return built("score ~ x + arm + (x | group)", "gaussian")


def student_splines():
    return built(bmb.Formula("score ~ bs(x, df=5)", "sigma ~ x"), "t")


def bernoulli_probit():
    return built("cured ~ x * arm", "bernoulli", link="probit")


def binomial_groups():
    return built("p(successes, trials) ~ x + (1 | group)", "binomial")


def negative_binomial_offset():
    return built("visits ~ x + offset(np.log(exposure))", "negativebinomial")


def zero_inflated_poisson():
    return built(bmb.Formula("catch ~ x", "psi ~ arm"), "zero_inflated_poisson")


def beta_shares():
    return built("share ~ x", "beta")


def cumulative_grades():
    return built("grade ~ 0 + x", "cumulative")


def categorical_arms():
    return built("arm ~ x", "categorical")


def censored_weibull():
    return built("censored(time, status) ~ x", "weibull", link="log")


MODELS = [
    gaussian_slopes,
    student_splines,
    bernoulli_probit,
    binomial_groups,
    negative_binomial_offset,
    zero_inflated_poisson,
    beta_shares,
    cumulative_grades,
    categorical_arms,
    censored_weibull,
]
