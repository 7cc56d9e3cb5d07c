import numpy as np
import pytest
from scipy import integrate, stats

from tests.engines.grid.support import assert_evidence, assert_marginal, assert_moments, on_grid


@pytest.mark.parametrize(
    ("a", "b", "flips", "heads"),
    [(1, 1, 10, 7), (0.5, 0.5, 10, 0), (1, 1, 20, 20), (2, 3, 0, 0), (1, 1, 1e12, 3e11), (1, 1, 1e12, 5)],
)
def test_a_coin_has_its_beta_posterior(a, b, flips, heads):
    posterior = on_grid(f"p ~ Beta({a}, {b}); heads ~ Binomial({flips}, p)", heads=heads)
    assert_marginal(posterior, "p", stats.beta(a + heads, b + flips - heads))
    assert_evidence(
        posterior, -np.log1p(flips) if a == b == 1 else stats.betabinom.logpmf(heads, flips, a, b)
    )


def test_a_poisson_count_of_1e12():
    posterior = on_grid("rate ~ Exponential(1e-12); count ~ Poisson(rate)", count=1e12)
    assert_marginal(posterior, "rate", stats.gamma(1e12 + 1, scale=1 / (1 + 1e-12)))
    assert_evidence(posterior, np.log(1e-12) - 1)


def test_shapes_of_a_thousandth():
    coin = on_grid("p ~ Beta(0.001, 0.001); heads ~ Binomial(10, p)", heads=10, ask=["P(p > 0.99)"])
    assert_moments(coin, "p", stats.beta(10.001, 0.001))
    assert_evidence(coin, stats.betabinom.logpmf(10, 10, 0.001, 0.001))
    assert coin.answers["P(p > 0.99)"].value == pytest.approx(stats.beta.sf(0.99, 10.001, 0.001), abs=1e-6)
    counts = on_grid("rate ~ Gamma(0.001, 0.001); count ~ Poisson(rate)", count=0)
    assert_moments(counts, "rate", stats.gamma(0.001, scale=1 / 1.001))
    assert_evidence(counts, 0.001 * np.log(0.001 / 1.001))


@pytest.mark.parametrize(
    ("prior", "frozen", "mode"),
    [
        ("Triangular(lower=1, c=2, upper=5)", stats.triang(0.25, 1, 4), 2),
        ("Cauchy(3, 2)", stats.cauchy(3, 2), 3),
        ("StudentT(0.5)", stats.t(0.5), 0),
        ("StudentT(2)", stats.t(2), 0),
        ("StudentT(2.1)", stats.t(2.1), 0),
        ("LogNormal(0, 5)", stats.lognorm(5), 0),
        ("Pareto(2.5, 3)", stats.pareto(2.5, scale=3), 3),
        ("InverseGamma(1.5, 1)", stats.invgamma(1.5), 0.4),
        ("Weibull(0.5, 1)", stats.weibull_min(0.5), 0),
        ("Truncated(Normal(0, 1), upper=-9)", stats.truncnorm(-np.inf, -9), -9),
        ("Uniform(2, 3)", stats.uniform(2, 1), np.nan),
        ("Beta(0.5, 0.5)", stats.beta(0.5, 0.5), np.nan),
    ],
)
def test_with_no_data_the_posterior_is_the_prior(prior, frozen, mode):
    posterior = on_grid(f"x ~ {prior}")
    assert_marginal(posterior, "x", frozen)
    assert_evidence(posterior, 0)
    marginal, x = posterior.marginals["x"], frozen.ppf([[0.1, 0.6]])
    assert marginal.mode()[0] == pytest.approx(mode, abs=1e-4, nan_ok=True)
    np.testing.assert_allclose(marginal.density(x), frozen.pdf(x), rtol=1e-4)
    np.testing.assert_allclose(marginal.cdf(x), [[0.1, 0.6]], atol=marginal.error)


def test_a_narrow_peak_far_outside_the_prior():
    posterior = on_grid("x ~ Normal(0, 1); y ~ Normal(x, 0.001)", y=1e4)
    assert_marginal(posterior, "x", stats.norm(1e4 / (1 + 1e-6), (1 + 1e6) ** -0.5))


def test_a_support_set_by_the_data():
    posterior = on_grid("top ~ Pareto(1, 1); y[i] ~ Uniform(0, top)", y__i=[3, 7, 5])
    assert_marginal(posterior, "top", stats.pareto(4, scale=7))
    assert_evidence(posterior, -np.log(4 * 7**4))


@pytest.mark.parametrize(
    ("statements", "data", "start"),
    [
        ("t ~ Normal(0, 100); y[i] ~ Uniform(t - 0.5, t + 0.5)", {"y__i": [30, 30.9999]}, 30.4999),
        ("t ~ Uniform(0, 1); y ~ Binomial(100, 0.9 if 0.3 < t < 0.3001 else 0.1)", {"y": 90}, 0.3),
        ("t ~ Uniform(0, 1); require abs(t - 0.70005) < 0.00005", {}, 0.7),
    ],
)
def test_a_window_that_no_node_falls_in(statements, data, start):
    posterior = on_grid(statements, **data)
    ends = posterior.marginals["t"].quantile(np.array([0.001, 0.999]))[0]
    np.testing.assert_allclose(ends, start + 1e-4 * np.array([0.001, 0.999]), rtol=0, atol=1e-8)


def test_three_spikes_are_all_weighed():
    y = np.array([-50, 3, 80])
    posterior = on_grid("x ~ Normal(0, 100); y[i] ~ Cauchy(x, 1e-6)", y__i=y)
    masses = np.array([stats.norm.pdf(at, 0, 100) / np.prod((y[y != at] - at) ** 2.0) for at in y])
    found = posterior.marginals["x"].cdf(np.array([[-20, 40]]))[0]
    np.testing.assert_allclose(found, np.cumsum(masses)[:2] / masses.sum(), atol=1e-5)


def test_a_staircase():
    posterior = on_grid("x ~ Exponential(0.1); y ~ Poisson(x // 1 + 1)", y=7)
    steps = np.arange(200)
    assert_evidence(
        posterior, np.log(stats.geom.pmf(steps + 1, -np.expm1(-0.1)) @ stats.poisson.pmf(7, steps + 1))
    )


def test_the_evidence_is_that_of_the_renormalised_prior():
    posterior = on_grid("p ~ Beta(2, 1); require p > 0.5; heads ~ Binomial(10, p)", heads=4)
    mass = integrate.quad(lambda p: 2 * p * stats.binom.pmf(4, 10, p), 0.5, 1)[0]
    assert_evidence(posterior, np.log(mass / 0.75))


def test_questions_on_one_unknown_are_integrated():
    frozen, ask = stats.cauchy(3, 2), ["P(x > 100)", "P(x > 0, given=x < 5)", "E(min(abs(x), 4))", "E(x)"]
    answers = on_grid("x ~ Cauchy(3, 2)", ask=ask).answers
    capped = integrate.quad(lambda x: abs(x) * frozen.pdf(x), -4, 4, points=[0])[0] + 4 * (
        frozen.sf(4) + frozen.cdf(-4)
    )
    for text, truth in zip(ask, [frozen.sf(100), 1 - frozen.cdf(0) / frozen.cdf(5), capped], strict=False):
        assert answers[text].value == pytest.approx(truth, abs=answers[text].error)
    assert np.isnan(answers["E(x)"].value)


def test_moments_that_derived_variables_and_predictions_lack():
    statements = """
        p ~ Beta(1, 1)
        heads ~ Binomial(5, p)
        odds = p / (1 - p)
        squared = odds ** 2
        inverse = 1 / p
        pole = 1 / (p - 0.5)
        noisy ~ Normal(0, odds)
    """
    assert on_grid(statements, heads=4).finite_moments == {"odds": 1, "squared": 0, "pole": 0, "noisy": 1}


def test_narrow_bumps_on_a_plateau_are_found_from_the_data():
    y = np.array([-310.2, 17.3, 17.31, 250.0, 250.012, 641.0])
    statements = (
        "m ~ Uniform(-1000, 1000); z[i] ~ Bernoulli(0.5); y[i] ~ Normal(m if z else 0, 0.01 if z else 500)"
    )
    m = np.arange(-1000, 1000, 0.004)
    likelihood = np.prod(
        [stats.norm.pdf(value, m, 0.01) + stats.norm.pdf(value, 0, 500) for value in y], axis=0
    )
    assert_evidence(on_grid(statements, y__i=y), np.log(likelihood.mean() / 2 ** len(y)))


def test_many_narrow_bumps_of_one_height():
    y = np.linspace(-900, 900, 20)
    statements = (
        "m ~ Uniform(-1000, 1000); z[i] ~ Bernoulli(0.5); y[i] ~ Normal(m if z else 0, 0.01 if z else 500)"
    )
    plateau = stats.norm.pdf(y, 0, 500)
    assert_evidence(
        on_grid(statements, y__i=y), np.log(plateau / 2).sum() + np.log1p(np.sum(1 / plateau) / 2000)
    )


def test_the_kink_of_a_laplace_likelihood_is_found():
    y = np.array([-1.3, 0.2, 0.25, 2.0])

    def joint(m):
        return stats.norm.pdf(m, 0, 2) * stats.laplace.pdf(y, m, 0.5).prod()

    mass = integrate.quad(joint, -20, 20, points=y)[0]
    assert_evidence(on_grid("m ~ Normal(0, 2)\ny[i] ~ Laplace(m, 0.5)", y__i=y), np.log(mass))
