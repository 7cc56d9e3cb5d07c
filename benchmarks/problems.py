"""The models that are timed, each written directly for bayescheck, for JAGS and for PyMC."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pymc as pm

import bayescheck as bc

MODELS = Path(__file__).parents[1] / "models"


@dataclass(frozen=True)
class Problem:
    name: str
    model: bc.Model
    unknowns: tuple[str, ...]
    jags: str | None
    data: dict
    """For JAGS and PyMC."""
    pymc: Callable[..., None] | None
    """Fills the current pm.Model."""
    jags_draws: int
    nutpie_draws: int
    """For each chain, sized so that the peer takes a second or more."""
    jags_warm_up: int = 1_000

    @classmethod
    def for_nutpie(cls, name, model, draws, pymc=None, unknowns=None):
        """A problem that JAGS is not run on. With no `pymc`, nutpie gets `to_pymc` of the model."""
        return cls(name, model, unknowns or tuple(v.name for v in model.unknowns), None, {}, pymc, 0, draws)

    def pymc_model(self):
        if self.pymc is None:
            return bc.to_pymc(self.model)
        with pm.Model() as model:
            self.pymc(**self.data)
        return model


def model_of(statements, dims=None, **data):
    """`x__row__k=...` is the data `x[row, k]`."""
    keys = (name.split("__") for name in data)
    named = [f"{name}[{', '.join(dims)}]" if dims else name for name, *dims in keys]
    text = textwrap.indent(textwrap.dedent(statements).strip(), "  ")
    return bc.parse(f"dims: {dims or {}}\nmodel: |\n{text}", **dict(zip(named, data.values(), strict=True)))


def groups_of(rng, rows, count):
    """A group for each row. The first rows meet the groups in order, so that labels are positions."""
    return np.append(np.arange(count), rng.integers(count, size=rows - count))


def coin():
    def pymc(flips, heads):
        pm.Binomial("heads", flips, pm.Beta("theta", 1, 1), observed=heads)

    model = bc.parse("model: |\n theta ~ Beta(1, 1)\n heads ~ Binomial(flips, theta)", flips=10, heads=7)
    jags = "theta ~ dbeta(1, 1); heads ~ dbin(theta, flips)"
    return Problem("coin", model, ("theta",), jags, {"flips": 10, "heads": 7}, pymc, 700_000, 80_000)


def two_urns():
    jags = "picked <- urn - 1; urn ~ dcat(c(0.5, 0.5)); red ~ dbin(share[urn], 10)"
    data = {"share": [1 / 3, 2 / 3], "red": 4}
    return Problem("two_urns", bc.load(MODELS / "two_urns.yaml"), ("picked",), jags, data, None, 1_000_000, 0)


def santa_clara():
    names = ("prevalence", "sensitivity", "specificity")

    def pymc():
        prevalence, sensitivity, specificity = (pm.Beta(name, 1, 1) for name in names)
        pm.Binomial("true_positive", 122, sensitivity, observed=103)
        pm.Binomial("true_negative", 401, specificity, observed=399)
        apparent = prevalence * sensitivity + (1 - prevalence) * (1 - specificity)
        pm.Binomial("positive", 3330, apparent, observed=50)

    jags = """
        prevalence ~ dbeta(1, 1); sensitivity ~ dbeta(1, 1); specificity ~ dbeta(1, 1)
        y[1] ~ dbin(sensitivity, 122); y[2] ~ dbin(specificity, 401)
        y[3] ~ dbin(prevalence * sensitivity + (1 - prevalence) * (1 - specificity), 3330)
    """
    model = bc.load(MODELS / "prevalence.yaml")
    return Problem(
        "santa_clara", model, names, jags, {"y": [103, 399, 50]}, lambda y: pymc(), 200_000, 50_000
    )


def strongyloides():
    priors = {
        "prevalence": (1, 1),
        "se_stool": (4.44, 13.31),
        "sp_stool": (71.25, 3.75),
        "se_serology": (21.96, 5.49),
        "sp_serology": (4.1, 1.76),
    }

    def pymc(counts):
        ill, se1, sp1, se2, sp2 = (pm.Beta(name, *shapes) for name, shapes in priors.items())
        if_ill = pm.math.stack([se1 * se2, se1 * (1 - se2), (1 - se1) * se2, (1 - se1) * (1 - se2)])
        if_well = pm.math.stack([(1 - sp1) * (1 - sp2), (1 - sp1) * sp2, sp1 * (1 - sp2), sp1 * sp2])
        pm.Multinomial("counts", 162, ill * if_ill + (1 - ill) * if_well, observed=counts)

    jags = "\n".join(f"{name} ~ dbeta{shapes}" for name, shapes in priors.items())
    jags += """
        p[1] <- prevalence * se_stool * se_serology + (1 - prevalence) * (1 - sp_stool) * (1 - sp_serology)
        p[2] <- prevalence * se_stool * (1 - se_serology) + (1 - prevalence) * (1 - sp_stool) * sp_serology
        p[3] <- prevalence * (1 - se_stool) * se_serology + (1 - prevalence) * sp_stool * (1 - sp_serology)
        p[4] <- prevalence * (1 - se_stool) * (1 - se_serology) + (1 - prevalence) * sp_stool * sp_serology
        counts ~ dmulti(p, 162)
    """
    model, data = bc.load(MODELS / "two_tests.yaml"), {"counts": [38, 2, 87, 35]}
    return Problem("strongyloides_two_tests", model, tuple(priors), jags, data, pymc, 60_000, 30_000)


def eight_schools():
    data = {"effect": [28, 8, -3, 7, -1, 1, 18, 12], "sigma": [15, 10, 16, 11, 9, 11, 10, 18]}

    def pymc(effect, sigma):
        mu, tau, z = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), pm.Normal("z", 0, 1, shape=8)
        pm.Normal("effect", pm.Deterministic("theta", mu + tau * z), sigma, observed=effect)

    spec = """model: |
      mu ~ Normal(0, 5)
      tau ~ HalfCauchy(5)
      z[school] ~ Normal(0, 1)
      theta[school] = mu + tau * z
      effect[school] ~ Normal(theta, sigma)
    """
    jags = """
        mu ~ dnorm(0, 1 / 25); tau ~ dt(0, 1 / 25, 1) T(0, )
        for (j in 1:8) {
            z[j] ~ dnorm(0, 1); theta[j] <- mu + tau * z[j]; effect[j] ~ dnorm(theta[j], sigma[j]^-2)
        }
    """
    model = bc.parse(spec, **{f"{name}[school]": values for name, values in data.items()})
    return Problem("eight_schools", model, ("mu", "tau", "z"), jags, data, pymc, 100_000, 40_000)


def coins():
    rng = np.random.default_rng(500)
    heads = rng.binomial(50, rng.beta(6, 14, 500))

    def pymc(heads):
        m, k = pm.Beta("m", 1, 1), pm.Gamma("k", 2, 0.1)
        pm.Binomial("heads", 50, pm.Beta("theta", m * k, (1 - m) * k, shape=500), observed=heads)

    spec = """model: |
      m ~ Beta(1, 1)
      k ~ Gamma(2, 0.1)
      theta[coin] ~ Beta(m * k, (1 - m) * k)
      heads[coin] ~ Binomial(50, theta)
    """
    jags = """
        m ~ dbeta(1, 1); k ~ dgamma(2, 0.1)
        for (j in 1:500) { theta[j] ~ dbeta(m * k, (1 - m) * k); heads[j] ~ dbin(theta[j], 50) }
    """
    model = bc.parse(spec, heads=heads)
    return Problem("500 coins", model, ("m", "k", "theta"), jags, {"heads": heads}, pymc, 1_000, 4_000)


def regression():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(1_000, 3)) + rng.normal(1, 0.7, (1_000, 1))
    y = 2 + x @ [1, -0.5, 0] + rng.normal(0, 1.5, 1_000)

    def pymc(x, y):
        mean = pm.Normal("a", 0, 10) + x @ pm.Normal("b", 0, 10, shape=3)
        pm.Normal("y", mean, pm.HalfNormal("sigma", 5), observed=y)

    spec = """model: |
      a ~ Normal(0, 10)
      b[k] ~ Normal(0, 10)
      sigma ~ HalfNormal(5)
      y[row] ~ Normal(a + sum(b * x, k), sigma)
    """
    jags = """
        a ~ dnorm(0, 0.01); sigma ~ dnorm(0, 1 / 25) T(0, ); precision <- sigma^-2
        for (k in 1:3) { b[k] ~ dnorm(0, 0.01) }
        for (i in 1:1000) { y[i] ~ dnorm(a + inprod(b, x[i, ]), precision) }
    """
    model = bc.parse(spec, **{"x[row, k]": x, "y": y})
    return Problem("regression", model, ("a", "b", "sigma"), jags, {"x": x, "y": y}, pymc, 500, 12_000)


def change_point():
    y = np.random.default_rng(2).poisson(np.where(np.arange(1, 121) <= 45, 3, 1.2))
    spec = """
    dims: {t: 1..120}
    model: |
      last ~ DiscreteUniform(1, 120)
      before ~ Exponential(1)
      after ~ Exponential(1)
      y[t] ~ Poisson(before if t <= last else after)
    """
    jags = """
        last ~ dcat(rep(1, 120)); before ~ dexp(1); after ~ dexp(1)
        for (t in 1:120) { y[t] ~ dpois(ifelse(t <= last, before, after)) }
    """
    unknowns = ("last", "before", "after")
    return Problem("change point", bc.parse(spec, y=y), unknowns, jags, {"y": y}, None, 600, 0)


def dirichlet():
    counts = np.array([31, 22, 17, 12, 9, 6, 4, 3, 1, 1, 0, 0])

    def pymc(counts):
        pm.Multinomial("counts", 106, pm.Dirichlet("share", np.ones(12)), observed=counts)

    model = bc.parse(
        "model: |\n share[k] ~ Dirichlet(1)\n counts[k] ~ Multinomial(106, share)", counts=counts
    )
    jags = "share ~ ddirch(rep(1, 12)); counts ~ dmulti(share, 106)"
    return Problem("Dirichlet", model, ("share",), jags, {"counts": counts}, pymc, 150_000, 25_000)


TUNED_ON = (coin, two_urns, santa_clara, strongyloides, eight_schools, coins)
PICKED_LATER = (regression, change_point, dirichlet)
