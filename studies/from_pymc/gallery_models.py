"""Models of the kinds in PyMC's example gallery, written as they are there, on simulated data."""

from functools import wraps

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from scipy.special import expit

MODELS = []


def model(**coords):
    def declared(write):
        @wraps(write)
        def build():
            with pm.Model(coords=coords) as built:
                write(np.random.default_rng(len(write.__name__)))
            return built

        MODELS.append(build)
        return build

    return declared


@model(county=list("ABCDEFGH"), param=["alpha", "beta"], param_bis=["alpha", "beta"])
def radon_correlated_slopes(rng):
    county, floor = pm.Data("county_idx", rng.integers(8, size=120)), rng.integers(2, size=120)
    chol, _, _ = pm.LKJCholeskyCov("chol", n=2, eta=2.0, sd_dist=pm.Exponential.dist(0.5, shape=2))
    z = pm.Normal("z", dims=("param", "county"))
    effects = pm.Deterministic("effects", pt.dot(chol, z).T, dims=("county", "param"))
    mean = pm.Normal("mean", 0, 5, dims="param")
    theta = mean[0] + effects[county, 0] + (mean[1] + effects[county, 1]) * floor
    pm.Normal("y", theta, pm.Exponential("sigma", 1), observed=rng.normal(1.4 - 0.6 * floor, 0.7))


@model(team=["Wales", "France", "Ireland", "Scotland", "Italy", "England"])
def rugby(rng):
    home, away = np.nonzero(1 - np.eye(6))
    attack, defence = (
        pm.Normal(f"{n}_star", 0, pm.HalfNormal(f"sd_{n}", 2), dims="team") for n in ("a", "d")
    )
    attack = pm.Deterministic("attack", attack - pt.mean(attack), dims="team")
    defence = pm.Deterministic("defence", defence - pt.mean(defence), dims="team")
    level, skill = pm.Normal("intercept", 3, 1), rng.normal(0, 0.3, 6)
    scores = rng.poisson(np.exp(3 + np.outer([1, -1], skill[home] - skill[away])))
    pm.Poisson(
        "home_points", pt.exp(level + pm.Normal("home") + attack[home] + defence[away]), observed=scores[0]
    )
    pm.Poisson("away_points", pt.exp(level + attack[away] + defence[home]), observed=scores[1])


@model()
def coal_mining_with_gaps(rng):
    years = np.arange(1851, 1911)
    disasters = np.where(np.isin(years, [1870, 1900]), np.nan, rng.poisson(np.where(years < 1890, 3, 1)))
    switchpoint = pm.DiscreteUniform("switchpoint", years.min(), years.max())
    rate = pm.math.switch(switchpoint >= years, pm.Exponential("early", 1), pm.Exponential("late", 1))
    pm.Poisson("disasters", rate, observed=disasters)


@model(time=np.arange("2020-01-01", "2020-03-01", dtype="datetime64[D]"))
def stochastic_volatility(rng):
    step = pm.Exponential("step_size", 10)
    volatility = pm.GaussianRandomWalk(
        "volatility", sigma=step, dims="time", init_dist=pm.Normal.dist(0, 100)
    )
    returns = rng.standard_t(6, 60) * np.exp(np.cumsum(rng.normal(0, 0.1, 60)))
    pm.StudentT(
        "returns", nu=pm.Exponential("nu", 0.1), lam=pt.exp(-2 * volatility), observed=returns, dims="time"
    )


@model()
def golf_putting(rng):
    distance, tries = np.arange(2.0, 21), np.full(19, 200)
    angle = pm.HalfNormal("angle")
    p = 2 * (0.5 + 0.5 * pt.erf(pt.arcsin(0.1 / distance) / angle / np.sqrt(2))) - 1
    pm.Binomial("success", tries, pm.Deterministic("p", p), observed=rng.binomial(tries, 2 / (1 + distance)))


@model(component=range(5))
def dirichlet_process_mixture(rng):
    beta = pm.Beta("beta", 1, pm.Gamma("alpha", 2, 2), dims="component")
    w = pm.Deterministic("w", beta * pt.concatenate([[1], pt.cumprod(1 - beta)[:-1]]), dims="component")
    mu = pm.Normal("mu", np.linspace(-4, 4, 5), 0.5, dims="component")
    pm.NormalMixture(
        "y", w / w.sum(), mu, tau=pm.Gamma("tau", 10, 5), observed=rng.normal(rng.choice([-2, 2], 60))
    )


@model()
def latent_gaussian_process(rng):
    x = np.linspace(0, 5, 12)[:, None]
    kernel = pm.HalfNormal("eta") ** 2 * pm.gp.cov.Matern52(1, pm.Gamma("ell", 4, 2))
    f = pm.gp.Latent(cov_func=kernel).prior("f", X=x)
    pm.Poisson("y", pt.exp(f), observed=rng.poisson(np.exp(np.sin(x[:, 0]))))


@model()
def hilbert_space_process(rng):
    x = np.linspace(0, 5, 50)[:, None]
    kernel = pm.HalfNormal("eta") ** 2 * pm.gp.cov.ExpQuad(1, pm.InverseGamma("ell", 6, 6))
    f = pm.gp.HSGP(m=[10], c=1.5, cov_func=kernel).prior("f", X=x)
    pm.Normal("y", f, pm.HalfNormal("sigma"), observed=rng.normal(np.sin(x[:, 0]), 0.5))


@model()
def weibull_with_potential(rng):
    time = rng.weibull(1.4, 50) * 3
    alpha, beta = pm.Gamma("alpha", 3, 2), pm.LogNormal("beta", 1, 1)
    pm.Weibull("seen", alpha, beta, observed=time[time < 4])
    pm.Potential("censored", -((np.full((time >= 4).sum(), 4.0) / beta) ** alpha))


@model(predictor=range(6))
def regularised_horseshoe(rng):
    x, sigma = rng.normal(size=(60, 6)), pm.HalfNormal("sigma", 2)
    tau, local = pm.HalfStudentT("tau", 2, 0.1 * sigma), pm.HalfStudentT("lam", 5, dims="predictor")
    slab = pm.InverseGamma("c2", 3, 3)
    shrunk = local * pt.sqrt(slab / (slab + tau**2 * local**2))
    beta = pm.Deterministic("beta", pm.Normal("z", dims="predictor") * tau * shrunk, dims="predictor")
    pm.Normal("y", pt.dot(x, beta), sigma, observed=rng.normal(x[:, 0]))


@model(area=range(9))
def besag_york_mollie(rng):
    line = np.eye(3, k=1) + np.eye(3, k=-1)
    neighbours = (np.kron(line, np.eye(3)) + np.kron(np.eye(3), line)).astype(int)
    rho, phi = pm.Beta("rho", 2, 2), pm.ICAR("phi", W=neighbours, dims="area")
    mixture = pt.sqrt(1 - rho) * pm.Normal("theta", dims="area") + pt.sqrt(rho / 0.5) * phi
    pm.Poisson(
        "y", 10 * pt.exp(pm.Normal("b") + pm.HalfNormal("sigma") * mixture), observed=rng.poisson(12, 9)
    )


@model()
def quantile_regression(rng):
    x = rng.uniform(0, 5, 80)
    mu = pm.Normal("a", 0, 5) + pm.Normal("b", 0, 5) * x
    pm.AsymmetricLaplace("y", mu=mu, b=pm.HalfNormal("scale", 5), q=0.9, observed=rng.normal(x, 1 + x / 3))


@model()
def exponential_smoothing_by_scan(rng):
    y, alpha = np.cumsum(rng.normal(0, 0.5, 40)) + rng.normal(size=40), pm.Beta("alpha", 2, 2)
    levels = pytensor.scan(
        lambda seen, level, alpha: level + alpha * (seen - level),
        sequences=[pt.as_tensor(y[:-1])],
        outputs_info=[pm.Normal("start", 0, 2)],
        non_sequences=[alpha],
        return_updates=False,
    )
    pm.Normal("y", levels, pm.HalfNormal("sigma", 2), observed=y[1:])


@model(mode=["bus", "car", "train"])
def discrete_choice(rng):
    cost = rng.uniform(1, 5, (100, 3))
    alpha = pt.concatenate([pm.Normal("alpha", shape=2), pt.zeros(1)])
    p = pm.Deterministic("p", pm.math.softmax(alpha + pm.Normal("beta") * cost, axis=1))
    pm.Categorical("choice", p, observed=np.argmax(rng.gumbel(size=(100, 3)) - cost, axis=1))


@model(person=range(25), item=range(6))
def item_response(rng):
    ability, difficulty = pm.Normal("ability", dims="person"), pm.ZeroSumNormal("difficulty", 2, dims="item")
    slope = pm.LogNormal("discrimination", 0, 0.3, dims="item")
    answers = rng.random((25, 6)) < expit(rng.normal(size=(25, 1)) - np.linspace(-1, 1, 6))
    pm.Bernoulli(
        "y", logit_p=slope * (ability[:, None] - difficulty), observed=answers, dims=("person", "item")
    )
