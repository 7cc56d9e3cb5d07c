"""Censoring, mixtures, ordinal outcomes and time, for bayescheck and as PyMC's users write them."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from scipy.special import expit

from benchmarks.problems import Problem, model_of


def survival():
    rng = np.random.default_rng(21)
    x, end = rng.normal(size=(500, 5)), rng.uniform(2, 12, 500)
    time = np.minimum(rng.weibull(1.4, 500) * np.exp(2 + x @ rng.normal(0, 0.3, 5)), end)
    statements = """
        a ~ Normal(2, 2)
        b[k] ~ Normal(0, 1)
        shape ~ Gamma(2, 1)
        time[row] ~ Censored(Weibull(shape, exp(a + sum(x * b, k))), upper=end)
    """

    def pymc():
        scale = pm.math.exp(pm.Normal("a", 2, 2) + x @ pm.Normal("b", 0, 1, shape=5))
        pm.Censored("time", pm.Weibull.dist(pm.Gamma("shape", 2, 1), scale), None, end, observed=time)

    model = model_of(statements, x__row__k=x, end__row=end, time__row=time)
    return Problem.for_nutpie("censored Weibull", model, 2_500, pymc)


def ordered_mixture():
    rng = np.random.default_rng(22)
    y = rng.normal(rng.choice([-3, 0, 4], 500, p=[0.3, 0.5, 0.2]), 0.8)
    statements = """
        w[k] ~ Dirichlet([2, 2, 2])
        mu[k] ~ Ordered(Normal(0, 5))
        sigma ~ HalfNormal(2)
        y[row] ~ Mixture(w, Normal(mu, sigma))
    """

    def pymc():
        mu = pm.Normal("mu", 0, 5, shape=3, transform=pm.distributions.transforms.ordered, initval=[-3, 0, 3])
        pm.NormalMixture("y", pm.Dirichlet("w", [2, 2, 2]), mu, pm.HalfNormal("sigma", 2), observed=y)

    return Problem.for_nutpie("ordered mixture", model_of(statements, y__row=y), 2_500, pymc)


def ordinal():
    rng = np.random.default_rng(23)
    x = rng.normal(size=(600, 4))
    y = np.digitize(x @ rng.normal(0, 0.6, 4) + rng.logistic(size=600), [-1.5, -0.3, 0.6, 2])
    statements = """
        b[k] ~ Normal(0, 1)
        cut[gap] ~ Ordered(Normal(0, 3))
        y[row] ~ OrderedLogistic(sum(x * b, k), cut, over=grade)
    """

    def pymc():
        ordered = pm.distributions.transforms.ordered
        cut = pm.Normal("cut", 0, 3, shape=4, transform=ordered, initval=[-2, -1, 1, 2])
        pm.OrderedLogistic("y", x @ pm.Normal("b", 0, 1, shape=4), cut, compute_p=False, observed=y)

    model = model_of(statements, {"gap": "0..3", "grade": "0..4"}, x__row__k=x, y__row=y)
    return Problem.for_nutpie("ordinal regression", model, 2_500, pymc)


def zero_inflated():
    rng = np.random.default_rng(24)
    x = rng.normal(size=(600, 4))
    y = rng.poisson(np.exp(1 + x @ rng.normal(0, 0.3, 4))) * rng.binomial(1, expit(0.7 + 0.5 * x[:, 0]))
    statements = """
        a ~ Normal(0, 2)
        b[k] ~ Normal(0, 1)
        c ~ Normal(0, 2)
        d ~ Normal(0, 1)
        y[row] ~ ZeroInflatedPoisson(invlogit(c + d * z), exp(a + sum(x * b, k)))
    """

    def pymc():
        psi = pm.math.invlogit(pm.Normal("c", 0, 2) + pm.Normal("d", 0, 1) * x[:, 0])
        mu = pm.math.exp(pm.Normal("a", 0, 2) + x @ pm.Normal("b", 0, 1, shape=4))
        pm.ZeroInflatedPoisson("y", psi, mu, observed=y)

    model = model_of(statements, x__row__k=x, z__row=x[:, 0], y__row=y)
    return Problem.for_nutpie("zero-inflated Poisson", model, 2_500, pymc)


def hurdle():
    rng = np.random.default_rng(25)
    arm = np.arange(3_000) % 3
    y = rng.gamma(2, np.array([20, 22, 25])[arm]) * rng.binomial(1, np.array([0.1, 0.11, 0.12])[arm])
    statements = """
        rate[arm] ~ Beta(1, 5)
        spend[arm] ~ LogNormal(3, 1)
        shape ~ Gamma(2, 1)
        y[row] ~ HurdleGamma(rate[arm], shape, shape / spend[arm])
    """

    def pymc():
        rate, spend = pm.Beta("rate", 1, 5, shape=3), pm.LogNormal("spend", 3, 1, shape=3)
        shape = pm.Gamma("shape", 2, 1)
        pm.HurdleGamma("y", rate[arm], shape, shape / spend[arm], observed=y)

    return Problem.for_nutpie("hurdle Gamma", model_of(statements, arm__row=arm, y__row=y), 1_500, pymc)


def autoregression():
    rng, y = np.random.default_rng(26), np.zeros(300)
    for t in range(2, 300):
        y[t] = 0.5 + 0.6 * y[t - 1] - 0.3 * y[t - 2] + rng.normal()
    statements = """
        rho[k] ~ Normal(0, 1)
        sigma ~ HalfNormal(2)
        y[t] ~ Normal(rho[0] + rho[1] * y[t - 1] + rho[2] * y[t - 2], sigma) where t > 1
    """

    def pymc():
        rho, sigma = pm.Normal("rho", 0, 1, shape=3), pm.HalfNormal("sigma", 2)
        pm.AR("y", rho, sigma, constant=True, init_dist=pm.Normal.dist(0, 10), observed=y)

    return Problem.for_nutpie("autoregression", model_of(statements, {"k": "0..2"}, y__t=y), 10_000, pymc)


def random_walk(steps=200):
    rng = np.random.default_rng(27)
    level = rng.normal(0, 0.15, steps).cumsum()
    # Folded, so that the counts stay of one size however long the series is.
    y = rng.poisson(np.exp(1.5 + np.abs(level % 4 - 2)))
    statements = """
        sigma ~ HalfNormal(0.5)
        level[t] ~ Normal(level[t - 1] if t > 0 else 2, sigma if t > 0 else 2)
        y[t] ~ Poisson(exp(level))
    """

    def pymc():
        sigma, start = pm.HalfNormal("sigma", 0.5), pm.Normal.dist(2, 2)
        level = pm.GaussianRandomWalk("level", 0, sigma, init_dist=start, shape=steps)
        pm.Poisson("y", pm.math.exp(level), observed=y)

    return Problem.for_nutpie(f"random walk, {steps:,} counts", model_of(statements, y__t=y), 5_000, pymc)


def garch(steps=500):
    rng, y, variance = np.random.default_rng(28), np.zeros(steps), 1.0
    for t in range(steps):
        y[t] = rng.normal(0, variance**0.5)
        variance = 0.2 + 0.25 * y[t] ** 2 + 0.55 * variance
    statements = """
        omega ~ HalfNormal(1)
        alpha ~ Beta(2, 4)
        beta ~ Beta(3, 3)
        variance[t] = omega + alpha * y[t - 1] ** 2 + beta * variance[t - 1] if t > 0 else 1
        y[t] ~ Normal(0, sqrt(variance))
    """

    def pymc():
        omega, alpha, beta = pm.HalfNormal("omega", 1), pm.Beta("alpha", 2, 4), pm.Beta("beta", 3, 3)
        pm.GARCH11("y", omega, alpha, beta, initial_vol=1, observed=y)

    return Problem.for_nutpie(f"GARCH, {steps:,} steps", model_of(statements, y__t=y), 2_000, pymc)


def hidden_markov(steps=200):
    rng = np.random.default_rng(29)
    y = rng.normal(np.where(np.cumsum(rng.random(steps) < 0.1) % 2, 2, -1), 1)
    statements = """
        stay[k] ~ Beta(5, 1)
        mu[k] ~ Ordered(Normal(0, 3))
        sigma ~ HalfNormal(2)
        state[t] ~ Bernoulli((stay[1] if state[t - 1] else 1 - stay[0]) if t > 0 else 0.5)
        y[t] ~ Normal(mu[state], sigma)
    """

    def pymc():
        """With the forward algorithm written by hand."""
        stay, ordered = pm.Beta("stay", 5, 1, shape=2), pm.distributions.transforms.ordered
        mu = pm.Normal("mu", 0, 3, shape=2, transform=ordered, initval=[-1, 1])
        seen = pm.logp(pm.Normal.dist(mu, pm.HalfNormal("sigma", 2)), y[:, None])
        moves = pt.log(pt.stack([[stay[0], 1 - stay[0]], [1 - stay[1], stay[1]]]))

        def step(now, before, moves):
            return now + pt.logsumexp(before[:, None] + moves, axis=0)

        reached = pytensor.scan(step, [seen[1:]], [seen[0]], [moves], return_updates=False)
        pm.Potential("y", pt.logsumexp(reached[-1]))

    model = model_of(statements, {"k": "0..1"}, y__t=y)
    return Problem.for_nutpie(f"hidden Markov, {steps:,} steps", model, 1_000, pymc, ("stay", "mu", "sigma"))


KINDS = (
    survival,
    ordered_mixture,
    ordinal,
    zero_inflated,
    hurdle,
    autoregression,
    random_walk,
    garch,
    hidden_markov,
)
