"""A mean or an sd is given if it exists, and only then."""

import numpy as np
import pytest

from bayescheck.results.draws import Draws
from bayescheck.results.precision import NO_MEAN, average
from tests.specs import fitted, model_of

NORMAL = "m ~ Normal(0, 1)\ny ~ Normal(m, 1)\n"
PROPORTION = "p ~ Beta(1, 1)\ny ~ Binomial({}, p)\n"
SCALE = "s ~ HalfCauchy(1)\ny ~ Normal(0, s)\n"


def moments_of(entry):
    assert ("reason" in entry) == (entry["sd"] is None)
    return (entry["mean"] is not None) + (entry["sd"] is not None)


@pytest.mark.parametrize(
    ("statements", "moments"),
    [
        (NORMAL + "x ~ Cauchy(m, 1)", 0),
        (NORMAL + "x ~ StudentT(1, mu=m)", 0),
        (NORMAL + "x ~ StudentT(2, mu=m)", 1),
        (NORMAL + "x ~ StudentT(4, mu=m)", 2),
        ("nu ~ Gamma(20, 1)\ny ~ StudentT(nu)\nx ~ StudentT(nu)", 0),
        ("nu ~ Gamma(20, 1)\ny ~ StudentT(nu + 3)\nx ~ StudentT(nu + 3)", 2),
        (NORMAL + "x ~ Pareto(1, exp(m))", 0),
        (NORMAL + "x ~ InverseGamma(1.9, exp(m))", 1),
        (NORMAL + "x = 1 / m", 0),
        (NORMAL + "x = 1 / (m - 2)", 0),
        (NORMAL + "x = 1 / (m - 1)\nrequire abs(m - 1) > 0.1", 2),
        (NORMAL + "x = (m * m - 1) / (m - 1)", 2),
        (NORMAL + "x = exp(m)", 2),
        (NORMAL + "x ~ LogNormal(m, 1)", 2),
        (NORMAL + "t ~ StudentT(30, mu=m)\nx = exp(t)", 0),
        (NORMAL + "t ~ Cauchy(m, 1)\nx = log(abs(t))", 2),
        (NORMAL + "t ~ Cauchy(m, 1)\nx = t / (1 + abs(t))", 2),
        (NORMAL + "t ~ Cauchy(m, 1)\nx ~ Normal(t, 1)", 0),
        (NORMAL + "x ~ Truncated(Cauchy(m, 1), lower=-9, upper=9)", 2),
        ("a ~ Normal(100, 1)\nb ~ Normal(101, 1)\ny ~ Normal(b - a, 1)\nx = (b - a) / a", 2),
        (PROPORTION.format(1) + "x = p / (1 - p)", 0),
        (PROPORTION.format(2) + "x = p / (1 - p)", 1),
        (PROPORTION.format(9) + "x = p / (1 - p)", 2),
        (PROPORTION.format(1) + "x = logit(p)", 2),
        (SCALE + "x = s", 1),
        (SCALE + "x = s ** 2", 0),
        (SCALE + "x ~ LogNormal(0, s)", 0),
        ("s ~ Exponential(1)\ny ~ Normal(0, s)\nx ~ LogNormal(0, s)", 0),
        ("s ~ HalfNormal(0.3)\ny ~ Normal(0, s)\nx ~ LogNormal(0, s)", 2),
        ("r ~ Exponential(0.5)\ny ~ Poisson(0.4 * r)\nx = exp(r)", 0),
        ("r ~ Exponential(2)\ny ~ Poisson(4 * r)\nx = exp(r)", 2),
        ("x ~ HalfCauchy(1)\ny ~ Bernoulli(x / (1 + x))", 0),
    ],
)
def test_the_families_decide(statements, moments):
    fit = fitted(model_of(statements, ask=["E(x)"], y=1), "metropolis", ess=2000)
    entry, answer = fit.to_json()["variables"]["x"], fit.posterior.answers["E(x)"]
    assert fit.posterior.finite_moments.get("x", 2) == moments
    assert (answer.reason == NO_MEAN) == (moments == 0)
    # With no variance, one draw may outweigh all others, and the mean is then withheld for that.
    assert moments_of(entry) == moments or (moments == 1 and "effective draws" in entry["reason"])


def test_each_cell_of_a_plate_is_judged_apart():
    statements = "p[g] ~ Beta(1, 1)\ny[g] ~ Binomial(9, p)\nodds[g] = p / (1 - p)\ntotal = sum(odds, g)"
    variables = fitted(model_of(statements, y__g=[2, 9, 8] * 4), "metropolis", ess=1000).to_json()[
        "variables"
    ]
    assert [moments_of(variables[f"odds[{g}]"]) for g in range(12)] == [2, 0, 1] * 4
    assert moments_of(variables["total"]) == 0


def test_a_lognormal_under_a_heavy_tailed_sd_has_no_mean_by_quadrature_either():
    statements = "m ~ Normal(0, 10)\ns ~ HalfCauchy(2)\ny[i] ~ LogNormal(m, s)\nz ~ LogNormal(m, s)"
    summary = fitted(model_of(statements, ask=["E(z)"], y__i=[12, 30, 8, 55, 21, 17]), "grid").to_json()
    assert [moments_of(summary["variables"][name]) for name in ("m", "s", "z")] == [2, 2, 0]
    assert "no mean" in summary["answers"]["E(z)"]["reason"]


def test_the_draws_decide_where_the_families_do_not():
    rng, draws = np.random.default_rng(0), Draws({}, 10_000)
    heavy = average(rng.pareto(0.7, (50, draws.count)), draws, np.inf)
    ordinary = average(rng.lognormal(0, 1.2, (200, draws.count)), draws, np.inf)
    assert np.isnan(heavy.mean).all()
    assert np.isfinite(ordinary.mean).all()
    assert ordinary.has_sd.all()
