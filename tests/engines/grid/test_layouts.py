"""Finite unknowns, conjugate ones and predictions beside the axes."""

import numpy as np
import pytest
from scipy import integrate, stats

from tests.engines.grid.support import assert_evidence, assert_marginal, on_grid
from tests.specs import fitted, model_of


def assert_share(hits, truth):
    np.testing.assert_array_less(np.abs(hits.mean(axis=-1) - truth), 5 * np.sqrt(0.25 / hits.shape[-1]))


def test_fair_or_biased():
    statements = "biased ~ Bernoulli(0.5); t ~ Beta(1, 1); heads ~ Binomial(20, t if biased else 0.5)"
    posterior = on_grid(statements, {"ess": 4000}, heads=15, ask=["P(biased)"])
    masses = np.array([stats.binom.pmf(15, 20, 0.5), 1 / 21]) / 2
    assert_evidence(posterior, np.log(masses.sum()))
    np.testing.assert_allclose(posterior.marginals["biased"].table()[1][0], masses / masses.sum(), atol=1e-6)
    assert posterior.answers["P(biased)"].value == pytest.approx(masses[1] / masses.sum(), abs=1e-6)
    below = masses @ [0.6, stats.beta.cdf(0.6, 16, 6)] / masses.sum()
    assert posterior.marginals["t"].cdf(np.array([[0.6]]))[0, 0] == pytest.approx(below, abs=1e-5)
    assert_share(posterior.draws.values["t"] < 0.6, below)


def test_a_state_that_is_ruled_out_and_a_bound_that_it_sets():
    posterior = on_grid("k ~ DiscreteUniform(1, 3); t ~ Uniform(0, k); y ~ Uniform(0, t)", y=1.5)
    assert_evidence(posterior, np.log((np.log(2 / 1.5) / 2 + np.log(2) / 3) / 3))
    assert posterior.draws.values["k"].min() == 2


def test_a_requirement_on_finite_unknowns():
    statements = (
        "a ~ Bernoulli(0.3); b ~ Bernoulli(0.5); require a or b; p ~ Beta(1 + a, 1 + b); y ~ Binomial(5, p)"
    )
    masses = stats.betabinom.pmf(4, 5, [2, 2, 1], [1, 2, 2]) @ [0.15, 0.15, 0.35]
    assert_evidence(on_grid(statements, y=4), np.log(masses / 0.65))


def test_memberships_are_summed_row_by_row():
    y = np.repeat([0, 1, 2, 4, 6], [20, 3, 7, 8, 2])
    statements = "w ~ Beta(1, 1); z[i] ~ Bernoulli(w); y[i] ~ Poisson(2 * z)"
    posterior = on_grid(statements, {"ess": 4000}, y__i=y)

    def joint(w):
        return np.prod(w * stats.poisson.pmf(y, 2) + (1 - w) * (y == 0))

    mass = integrate.quad(joint, 0, 1, epsabs=0)[0]
    assert_evidence(posterior, np.log(mass))
    at_risk = integrate.quad(lambda w: joint(w) * w / (w + (1 - w) * np.exp(2)), 0, 1, epsabs=0)[0] / mass
    assert_share(posterior.draws.values["z"], np.where(y == 0, at_risk, 1))


def test_memberships_that_a_sum_ties_together_are_not_summed_apart():
    posterior = on_grid(
        "w ~ Beta(1, 1); z[i] ~ Bernoulli(w); y[i] ~ Poisson(1 + sum(z, i))", y__i=[1, 4, 2, 6]
    )
    assert_evidence(
        posterior, np.log(stats.poisson.pmf([[1], [4], [2], [6]], 1 + np.arange(5)).prod(0).mean())
    )


def test_group_rates_are_integrated_out():
    y = np.array([0, 2, 9, 4, 4])
    statements = "b ~ HalfNormal(2); rate[i] ~ Gamma(2, b); y[i] ~ Poisson(rate); new ~ Gamma(8, 1 + b)"
    posterior = on_grid(statements, {"ess": 4000}, y__i=y, ask=["P(rate[2] > 7)"])

    def integral(function):
        def joint(b):
            return stats.halfnorm.pdf(b, 0, 2) * stats.nbinom.pmf(y, 2, b / (1 + b)).prod() * function(b)

        return integrate.quad(joint, 0, 20, epsabs=0)[0]

    mass = integral(lambda b: 1)
    assert_evidence(posterior, np.log(mass))
    shrink = integral(lambda b: 1 / (1 + b)) / mass
    np.testing.assert_allclose(posterior.marginals["rate"].moments()[0], (2 + y) * shrink, rtol=1e-5)
    np.testing.assert_allclose(posterior.marginals["new"].moments()[0], 8 * shrink, rtol=1e-5)
    above = integral(lambda b: stats.gamma.sf(7 * (1 + b), 11)) / mass
    answer = posterior.answers["P(rate[2] > 7)"]
    assert answer.value == pytest.approx(above, abs=answer.error)
    assert_share(posterior.draws.values["rate"][2] > 7, above)


def test_a_small_conjugate_model_is_integrated_without_conjugacy():
    posterior = on_grid("m ~ Normal(0, 2); y ~ Normal(m, 1); next ~ Normal(m, 1)", y=1)
    assert not any("conjugacy" in step.text for step in posterior.explain())
    assert_marginal(posterior, "next", stats.norm(0.8, np.sqrt(1.8)))


@pytest.mark.parametrize(
    ("statements", "chance"),
    [
        (
            "x ~ Normal(0.05, 1); y ~ Normal(0 * x, 1); hit ~ Bernoulli(1 if x > 0 else 0)",
            stats.norm.cdf(0.05),
        ),
        ("x ~ Normal(0.5, 5); y ~ Normal(x ** 2, 1); hit ~ Bernoulli(invlogit(9 * x))", 0.5498),
    ],
)
def test_a_prediction_that_nodes_cannot_follow_comes_from_the_draws(statements, chance):
    posterior = on_grid(statements, {"ess": 40_000}, y=25)
    assert "hit" not in posterior.marginals
    assert_share(posterior.draws.values["hit"], chance)


def test_the_classroom_grid():
    statements = "p ~ Triangular(lower=0, c=0.5, upper=1); heads ~ Binomial(10, p)"
    posterior = on_grid(statements, {"points": 100}, heads=7, ask=["P(p > 0.5)"])
    points = np.arange(1, 101) / 101
    prior = np.minimum(points, 1 - points)
    products = prior / prior.sum() * stats.binom.pmf(7, 10, points)
    values, (probabilities,) = posterior.marginals["p"].table()
    np.testing.assert_allclose(values, points)
    np.testing.assert_allclose(probabilities, products / products.sum())
    assert posterior.log_evidence == pytest.approx(np.log(products.sum()))
    assert np.isin(posterior.draws.values["p"], points).all()
    assert 0 < posterior.marginals["p"].error < 0.1
    assert not posterior.answers["P(p > 0.5)"].exact


def test_the_classroom_grid_with_no_data():
    values, (probabilities,) = on_grid("p ~ Beta(2, 1)", {"points": 4}).marginals["p"].table()
    np.testing.assert_allclose(values, [0.2, 0.4, 0.6, 0.8])
    np.testing.assert_allclose(probabilities, [0.1, 0.2, 0.3, 0.4])


def test_an_unknown_on_the_grid_whose_own_mean_is_integrated_out():
    statements = "m[i] ~ Normal(0, 1); s ~ LogNormal(sum(m, i), 1); y ~ Poisson(s)"
    posterior = on_grid(statements, dims={"i": [1, 2, 3]}, y=4)
    mass = integrate.quad(lambda s: stats.lognorm.pdf(s, 2) * stats.poisson.pmf(4, s), 0, 60)[0]
    assert_evidence(posterior, np.log(mass))


def test_a_plateau_at_complete_pooling_takes_away_a_mean():
    y = np.tile([0, 1, 1, 2, 3, 4, 5, 7], 9)
    statements = """
        centre ~ Beta(1, 1)
        spread ~ Uniform(0, 1)
        strength = 1 / spread ** 2
        rate[i] ~ Beta(mu=centre, nu=strength)
        y[i] ~ Binomial(20, rate)
    """
    assert on_grid(statements, y__i=y).finite_moments == {"strength": 0}


def test_a_precision_does_not_shut_out_the_coefficients_beside_it():
    u, y = np.linspace(-1, 1, 6), np.array([1.2, 2.9, 3.1, 5.2, 6.1, 5.8])
    priors = "; ".join(f"{name} ~ Normal(0, 10)" for name in "abcd")
    statements = f"{priors}; t ~ Gamma(1, 1); y[i] ~ Normal(a + b * u + c * u ** 2 + d * u ** 3, tau=t)"
    design = np.vander(u, 4)

    def density(t):
        return np.exp(-t) * stats.multivariate_normal.pdf(y, cov=100 * design @ design.T + np.eye(6) / t)

    assert_evidence(on_grid(statements, u__i=u, y__i=y), np.log(integrate.quad(density, 0, 50, epsabs=0)[0]))


def test_hidden_states_stay_where_a_prediction_on_the_grid_reads_them():
    statements = "z[row] ~ Bernoulli(0.3)\ny[row] ~ Normal(2 * z, 1)"
    model = model_of(statements, {"row": list(range(6))}, y=[0, 2, 1, 2.5, np.nan, np.nan])
    y = fitted(model, "grid").to_json()["variables"]["y[4]"]
    assert (y["mean"], y["sd"]) == pytest.approx((0.6, np.sqrt(1 + 4 * 0.21)), abs=1e-4)
