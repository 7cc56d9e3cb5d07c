"""Applied models that were picked after tuning, and posteriordb's. nutpie samples `to_pymc` of each."""

from pathlib import Path

import numpy as np
from scipy.special import expit

import bayescheck as bc
from benchmarks.problems import Problem, groups_of, model_of


def varying_slopes():
    rng = np.random.default_rng(11)
    g, x = groups_of(rng, 600, 30), rng.normal(size=600)
    mu = np.exp(rng.normal(1, 0.5, 30)[g] + rng.normal(0.3, 0.2, 30)[g] * x)
    statements = """
        level ~ Normal(0, 3)
        slope ~ Normal(0, 1)
        tau_a ~ HalfNormal(1)
        tau_b ~ HalfNormal(1)
        phi ~ Gamma(2, 0.2)
        a[g] ~ Normal(level, tau_a)
        b[g] ~ Normal(slope, tau_b)
        y[row] ~ NegativeBinomial(mu=exp(a[g] + b[g] * x), alpha=phi)
    """
    model = model_of(statements, g__row=g, x__row=x, y__row=rng.negative_binomial(5, 5 / (5 + mu)))
    return Problem.for_nutpie("NegativeBinomial slopes", model, 1_500)


def meta_analysis():
    rng = np.random.default_rng(12)
    n, base = rng.integers(40, 400, 22), rng.normal(-2, 0.5, 22)
    control, treated = rng.binomial(n, expit([base, base + rng.normal(-0.3, 0.1, 22)]))
    statements = """
        d ~ Normal(0, 2)
        tau ~ HalfNormal(0.5)
        base[study] ~ Normal(0, 3)
        score[study] ~ Normal(0, 1)
        control[study] ~ Binomial(n, invlogit(base))
        treated[study] ~ Binomial(n, invlogit(base + d + tau * score))
    """
    model = model_of(statements, n__study=n, control__study=control, treated__study=treated)
    return Problem.for_nutpie("meta-analysis", model, 5_000)


def league():
    rng = np.random.default_rng(13)
    (home, away), skill = np.nonzero(1 - np.eye(20)), rng.normal(0, 0.7, 20)
    statements = """
        tau ~ HalfNormal(1)
        advantage ~ Normal(0, 1)
        skill[team] ~ Normal(0, tau)
        won[row] ~ Bernoulli(logit_p=advantage + skill[home] - skill[away])
    """
    won = rng.binomial(1, expit(0.3 + skill[home] - skill[away]))
    model = model_of(statements, {"team": "0..19"}, home__row=home, away__row=away, won__row=won)
    return Problem.for_nutpie("league", model, 4_000)


def horseshoe():
    rng = np.random.default_rng(14)
    x = rng.normal(size=(100, 30))
    statements = """
        tau ~ HalfCauchy(0.1)
        lam[k] ~ HalfCauchy(1)
        z[k] ~ Normal(0, 1)
        sigma ~ HalfNormal(2)
        y[row] ~ Normal(sum(x * (z * lam * tau), k), sigma)
    """
    model = model_of(statements, x__row__k=x, y__row=rng.normal(x[:, :3] @ [2, -1.5, 1]))
    return Problem.for_nutpie("horseshoe", model, 2_500)


def three_levels():
    rng = np.random.default_rng(15)
    room, x = groups_of(rng, 1_500, 100), rng.normal(size=1_500)
    school = groups_of(rng, 100, 20)
    y = rng.binomial(1, expit((rng.normal(0, 0.6, 20)[school] + rng.normal(0, 0.5, 100))[room] + 0.5 * x))
    statements = """
        mu ~ Normal(0, 2)
        b ~ Normal(0, 2)
        tau_school ~ HalfNormal(1)
        tau_room ~ HalfNormal(1)
        u[school] ~ Normal(0, 1)
        v[room] ~ Normal(0, 1)
        effect[room] = mu + tau_school * u[school] + tau_room * v
        y[row] ~ Bernoulli(logit_p=effect[room] + b * x)
    """
    model = model_of(statements, room__row=room, school__room=school, x__row=x, y__row=y)
    return Problem.for_nutpie("three levels", model, 2_000)


def dose_response():
    rng = np.random.default_rng(16)
    subject, dose = np.repeat(np.arange(25), 8), np.tile(2.0 ** np.arange(-2, 6), 25)
    y = rng.normal(
        rng.lognormal(2, 0.2, 25)[subject] * dose / (dose + rng.lognormal(1, 0.4, 25)[subject]), 0.5
    )
    statements = """
        top_mean ~ Normal(2, 1)
        half_mean ~ Normal(1, 1)
        top_sd ~ HalfNormal(0.5)
        half_sd ~ HalfNormal(0.5)
        sigma ~ HalfNormal(1)
        top[subject] ~ LogNormal(top_mean, top_sd)
        half[subject] ~ LogNormal(half_mean, half_sd)
        y[row] ~ Normal(top[subject] * dose / (dose + half[subject]), sigma)
    """
    model = model_of(statements, subject__row=subject, dose__row=dose, y__row=y)
    return Problem.for_nutpie("dose response", model, 4_000)


def beta_regression():
    rng = np.random.default_rng(17)
    x = rng.normal(size=(400, 5))
    mean = expit(x @ rng.normal(0, 0.4, 5))
    statements = """
        a ~ Normal(0, 2)
        b[k] ~ Normal(0, 1)
        precision ~ Gamma(2, 0.1)
        y[row] ~ Beta(mu=invlogit(a + sum(x * b, k)), nu=precision)
    """
    model = model_of(statements, x__row__k=x, y__row=rng.beta(15 * mean, 15 * (1 - mean)))
    return Problem.for_nutpie("Beta regression", model, 2_500)


def choice_of_four():
    rng = np.random.default_rng(18)
    x = rng.normal(size=(600, 4))
    y = np.argmax(x @ rng.normal(0, 0.6, (4, 4)) + rng.gumbel(size=(600, 4)), axis=1)
    statements = """
        a[option] ~ Normal(0, 1)
        b[k, option] ~ Normal(0, 1)
        y[row] ~ Categorical(logit_p=a + sum(x * b, k), over=option)
    """
    model = model_of(statements, {"option": "0..3"}, x__row__k=x, y__row=y)
    return Problem.for_nutpie("choice of four", model, 2_000)


def _maker(path):
    def make():
        return Problem.for_nutpie(path.parent.name, bc.load(path), 1_500)

    make.__name__ = path.parent.name
    return make


UNTUNED = (
    varying_slopes,
    meta_analysis,
    league,
    horseshoe,
    three_levels,
    dose_response,
    beta_regression,
    choice_of_four,
)
POSTERIORDB = tuple(
    map(_maker, sorted(Path(__file__).parents[2].glob("shared/cases/posteriordb/*/model.yaml")))
)
