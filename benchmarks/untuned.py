"""Applied models that were picked after tuning, and posteriordb's. nutpie samples `to_pymc` of each."""

from pathlib import Path

import numpy as np
import pymc as pm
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


def poll():
    rng, sizes = np.random.default_rng(41), {"state": 50, "age": 5, "school": 4}
    index = {name: groups_of(rng, 3_000, size) for name, size in sizes.items()}
    odds = sum(rng.normal(0, 0.4, size)[index[name]] for name, size in sizes.items())
    statements = """
        mu ~ Normal(0, 2)
        sd_state ~ HalfNormal(1)
        sd_age ~ HalfNormal(1)
        sd_school ~ HalfNormal(1)
        a[state] ~ Normal(0, 1)
        b[age] ~ Normal(0, 1)
        c[school] ~ Normal(0, 1)
        y[row] ~ Bernoulli(logit_p=mu + sd_state * a[state] + sd_age * b[age] + sd_school * c[school])
    """
    columns = {f"{name}__row": column for name, column in index.items()}
    return Problem.for_nutpie(
        "poll", model_of(statements, **columns, y__row=rng.binomial(1, expit(odds))), 1_000
    )


def measurement_error():
    rng = np.random.default_rng(42)
    x = rng.normal(1, 1.5, 200)
    statements = """
        centre ~ Normal(0, 5)
        spread ~ HalfNormal(3)
        a ~ Normal(0, 5)
        b ~ Normal(0, 2)
        true_x[row] ~ Normal(centre, spread)
        x[row] ~ Normal(true_x, 0.6)
        y[row] ~ Poisson(exp(a + b * true_x))
    """
    model = model_of(statements, x__row=rng.normal(x, 0.6), y__row=rng.poisson(np.exp(0.5 + 0.4 * x)))
    return Problem.for_nutpie("measurement error", model, 2_500)


def frailty():
    rng = np.random.default_rng(43)
    g, x, end = groups_of(rng, 800, 40), rng.integers(0, 2, 800), rng.uniform(2, 12, 800)
    time = np.minimum(rng.weibull(1.3, 800) * np.exp(rng.normal(2, 0.3, 40)[g] + 0.4 * x), end)
    statements = """
        mu ~ Normal(2, 2)
        tau ~ HalfNormal(1)
        b ~ Normal(0, 1)
        shape ~ Gamma(2, 1)
        a[g] ~ Normal(mu, tau)
        time[row] ~ Censored(Weibull(shape, exp(a[g] + b * x)), upper=end)
    """
    model = model_of(statements, g__row=g, x__row=x, end__row=end, time__row=time)
    return Problem.for_nutpie("survival by hospital", model, 1_500)


def occupancy():
    rng = np.random.default_rng(44)
    forest, wind = rng.normal(size=300), rng.normal(size=(300, 4))
    is_there = rng.random(300) < expit(0.3 + forest)
    statements = """
        a ~ Normal(0, 1.5)
        b ~ Normal(0, 1.5)
        c ~ Normal(0, 1.5)
        d ~ Normal(0, 1.5)
        present[site] ~ Bernoulli(logit_p=a + b * forest)
        seen[site, visit] ~ Bernoulli(present * invlogit(c + d * wind))
    """
    seen = rng.binomial(1, is_there[:, None] * expit(-0.2 - 0.7 * wind))

    def pymc():
        """With presence summed out by hand."""
        a, b, c, d = (pm.Normal(name, 0, 1.5) for name in "abcd")
        there = pm.math.invlogit(a + b * forest)
        visits = pm.logp(pm.Bernoulli.dist(logit_p=c + d * wind), seen).sum(axis=1)
        pm.Potential("seen", pm.math.log(there * pm.math.exp(visits) + (1 - there) * ~seen.any(axis=1)))

    model = model_of(statements, forest__site=forest, wind__site__visit=wind, seen__site__visit=seen)
    return Problem.for_nutpie("site occupancy", model, 2_500, pymc, tuple("abcd"))


def volatility():
    rng, h = np.random.default_rng(51), np.zeros(250)
    for t in range(1, 250):
        h[t] = 0.9 * h[t - 1] + rng.normal(0, 0.35)
    statements = """
        mu ~ Normal(0, 2)
        phi ~ Beta(10, 2)
        sigma ~ HalfNormal(0.5)
        h[t] ~ Normal(phi * h[t - 1] if t > 0 else 0, sigma)
        y[t] ~ Normal(0, exp((mu + h) / 2))
    """
    return Problem.for_nutpie(
        "stochastic volatility", model_of(statements, y__t=rng.normal(0, np.exp(h / 2))), 2_000
    )


def growth_curves():
    rng = np.random.default_rng(52)
    g, age = np.repeat(np.arange(25), 8), np.tile(np.linspace(1, 15, 8), 25)
    size = rng.lognormal(3, 0.2, 25)[g] * expit((age - 7) / 2) + rng.normal(0, 0.8, 200)
    statements = """
        level ~ Normal(3, 1)
        tau ~ HalfNormal(0.5)
        middle ~ Normal(8, 4)
        width ~ LogNormal(1, 1)
        sigma ~ HalfNormal(2)
        top[g] ~ LogNormal(level, tau)
        size[row] ~ Normal(top[g] * invlogit((age - middle) / width), sigma)
    """
    return Problem.for_nutpie(
        "growth curves", model_of(statements, g__row=g, age__row=age, size__row=size), 2_500
    )


def media_mix():
    rng = np.random.default_rng(53)
    spend = rng.gamma(2, 0.5, (150, 4))
    sales = rng.normal(2 + (1 - np.exp(-spend * [1, 2, 0.7, 1.5])) @ [1, 0.6, 1.5, 0.8], 0.2)
    statements = """
        base ~ Normal(2, 2)
        sigma ~ HalfNormal(1)
        most[k] ~ HalfNormal(2)
        rate[k] ~ Gamma(3, 2)
        sales[row] ~ Normal(base + sum(most * (1 - exp(-rate * spend)), k), sigma)
    """
    return Problem.for_nutpie("media mix", model_of(statements, spend__row__k=spend, sales__row=sales), 2_500)


def many_prevalences():
    rng = np.random.default_rng(54)
    n, p = rng.integers(50, 400, 40), expit(rng.normal(-2, 0.7, 40))
    statements = """
        sensitivity ~ Beta(90, 10)
        specificity ~ Beta(196, 4)
        mu ~ Normal(-2, 1.5)
        tau ~ HalfNormal(1)
        odds[herd] ~ Normal(mu, tau)
        p[herd] = invlogit(odds)
        positive[herd] ~ Binomial(n, p * sensitivity + (1 - p) * (1 - specificity))
    """
    model = model_of(statements, n__herd=n, positive__herd=rng.binomial(n, 0.9 * p + 0.02 * (1 - p)))
    return Problem.for_nutpie("prevalence by herd", model, 4_000)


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
    poll,
    measurement_error,
    frailty,
    occupancy,
    volatility,
    growth_curves,
    media_mix,
    many_prevalences,
)
POSTERIORDB = tuple(
    _maker(path)
    for path in sorted(Path(__file__).parents[2].glob("shared/cases/posteriordb/*/model.yaml"))
    # nutpie cannot sample hidden labels. `applied.two_clusters` sums them out by hand.
    if "Categorical" not in path.read_text(encoding="utf-8")
)
