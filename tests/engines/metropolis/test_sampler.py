"""The tuned sampler on posteriors that trap simpler ones, against answers worked out here."""

import numpy as np
import pytest
from scipy import special, stats

import bayescheck as bc
from tests.specs import MODELS, assert_mean, fitted, model_of


def sample(statements, dims=None, *, ess=10_000, **data):
    fit = fitted(model_of(statements, dims, **data), "metropolis", ess=ess)
    return fit, fit.posterior.draws.values


def weighted_mean(values, log_weights):
    return np.sum(values * special.softmax(log_weights))


def test_separate_modes_get_their_weights():
    fit, draws = sample("x ~ Normal(3, 5)\ny ~ Normal(x ** 2, 1)", y=25)
    x = np.linspace(-8, 8, 200_001)
    assert_mean(
        fit, draws["x"] < 0, weighted_mean(x < 0, stats.norm(3, 5).logpdf(x) + stats.norm.logpdf(25 - x**2))
    )


def test_an_xor_in_each_row_is_crossed():
    statements = "a[i] ~ Bernoulli(0.7)\nb[i] ~ Bernoulli(0.4)\nd[i] ~ Bernoulli(a != b)"
    fit, draws = sample(statements, d__i=[1] * 60, ess=2_000)
    assert_mean(fit, draws["a"], 7 / 9)


def test_whole_numbers_with_a_fixed_sum():
    fit, draws = sample("a ~ Poisson(10)\nb ~ Poisson(30)\nrequire a + b == 50")
    assert_mean(fit, draws["a"], 12.5)


def test_an_unknown_multinomial():
    statements = 'n ~ Poisson(10)\ns[k] ~ Multinomial(n, [0.5, 0.3, 0.2])\ny ~ Binomial(s["c"], 0.5)'
    fit, draws = sample(statements, {"k": ["a", "b", "c"]}, y=4)
    assert_mean(fit, draws["s"], [5, 3, 4 + 1])


def test_bounds_that_depend_on_another_unknown():
    fit, draws = sample("top ~ Uniform(0, 1)\nx ~ Uniform(0, top)\ny ~ Bernoulli(x)", y=1)
    assert_mean(fit, [draws["top"], draws["x"]], [2 / 3, 4 / 9])
    assert fit.posterior.log_evidence == pytest.approx(np.log(1 / 4), abs=5 * fit.posterior.evidence_error)


def test_mass_closer_to_one_than_floats_can_hold():
    fit, draws = sample("theta ~ Beta(0.001, 0.001)\nheads ~ Binomial(10, theta)", heads=10)
    assert_mean(fit, draws["theta"] > 0.99, stats.beta(10.001, 0.001).sf(0.99))


def test_data_that_no_prior_draw_allows():
    fit, draws = sample("n ~ Poisson(10)\ny ~ Binomial(n, 0.5)", y=100)
    assert_mean(fit, draws["n"], 105)


def test_the_neck_of_a_funnel_is_reached():
    y, sigma = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    statements = "tau ~ HalfCauchy(5)\ntheta[j] ~ Normal(4, tau)\ny[j] ~ Normal(theta, sigma)"
    fit, draws = sample(statements, y__j=y, sigma__j=sigma, ess=5_000)
    tau = np.geomspace(1e-6, 1e3, 20_000)
    log_weights = stats.norm(4, np.hypot(tau[:, None], sigma)).logpdf(y).sum(1) + np.log(tau / (25 + tau**2))
    for edge in (0.3, 3):
        assert_mean(fit, draws["tau"] < edge, weighted_mean(tau < edge, log_weights))


@pytest.mark.parametrize("coins", [30, 200])
def test_the_spread_of_a_plate(coins):
    rng = np.random.default_rng(0)
    heads = rng.binomial(20, rng.beta(3, 3, coins))
    statements = "a ~ Gamma(2, 0.5)\ntheta[j] ~ Beta(a, a)\nheads[j] ~ Binomial(20, theta)"
    fit, draws = sample(statements, heads__j=heads, ess=5_000)
    a = np.linspace(0.2, 20, 5_000)[:, None]
    log_weights = stats.betabinom(20, a, a).logpmf(heads).sum(1) + stats.gamma(2, scale=2).logpdf(a[:, 0])
    mean = weighted_mean(a[:, 0], log_weights)
    assert_mean(fit, draws["a"], mean)
    assert_mean(fit, (draws["a"] - mean) ** 2, weighted_mean((a[:, 0] - mean) ** 2, log_weights))


def test_rows_gathered_into_a_plate():
    rng = np.random.default_rng(0)
    group = rng.permutation(np.repeat(np.arange(120), 2))
    y = rng.normal(size=240)
    statements = "mu[group] ~ Normal(0, 1)\ny[row] ~ StudentT(1e9, mu[group])"
    fit, draws = sample(statements, {"group": "0..119"}, group__row=group, y__row=y, ess=2_000)
    assert_mean(fit, draws["mu"], np.bincount(group, y) / 3)


def test_evidence_is_that_of_the_renormalised_prior():
    fit, _ = sample("theta ~ Beta(1, 1)\nheads ~ Binomial(10, theta)\nrequire theta > 0.5", heads=4)
    truth = np.log(2 / 11 * stats.beta(5, 7).sf(0.5))
    assert fit.posterior.log_evidence == pytest.approx(truth, abs=5 * fit.posterior.evidence_error)


def test_an_improper_posterior_with_no_flat_prior_is_unreliable():
    fit, _ = sample("a ~ HalfNormal(1)\ny[i] ~ Normal(2, a)", y=[2, 2, 2])
    assert "`a` runs off" in fit.posterior.problems[0]


def test_impossible_data_is_refused_by_name():
    with pytest.raises(bc.ImpossibleData, match=r"`[yz]`"):
        sample("a ~ Bernoulli(0.5)\ny ~ Bernoulli(a)\nz ~ Bernoulli(1 - a)", y=1, z=1)


def test_the_seed_fixes_the_draws():
    model = bc.load(MODELS / "prevalence.yaml")
    first, again, other = (
        fitted(model, "metropolis", seed, ess=500).posterior.draws.values for seed in (1, 1, 2)
    )
    assert np.array_equal(first["prevalence"], again["prevalence"])
    assert first["prevalence"][0] != other["prevalence"][0]


@pytest.mark.parametrize(("length", "term"), [(5_000, "x > 0"), (1_000_000, "x")])
def test_too_many_cells_are_declined(length, term):
    with pytest.raises(bc.NotApplicable, match="`x` has"):
        sample(f"x[k] ~ Normal(0, 1)\ny ~ Normal(sum({term}, k), 1)", {"k": f"1..{length}"}, y=3)


def test_a_wide_dirichlet_in_each_of_two_groups():
    counts = np.random.default_rng(0).multinomial(100, np.ones(70) / 70, 2)
    statements = "share[g, k] ~ Dirichlet(0.5)\ncounts[g, k] ~ Multinomial(100, share)"
    fit, draws = sample(statements, counts__g__k=counts, ess=2_000)
    assert_mean(fit, draws["share"], (counts + 0.5) / 135)


def test_logs_are_kept_where_values_underflow():
    fit, _ = sample("a ~ Gamma(0.001, 0.001)\nb ~ Gamma(2, 1)\ny ~ Poisson(a)\nz ~ Poisson(b)", y=0, z=0)
    assert list(fit.posterior.draws.logs) == ["a"]
    assert_mean(fit, fit.posterior.draws.logs["a"], special.digamma(0.001) - np.log(1.001))


def test_logits_are_kept_where_values_round_to_one():
    fit, _ = sample("p ~ Beta(0.01, 0.01)\ny ~ Binomial(5, p)", y=5)
    assert_mean(fit, fit.posterior.draws.logits["p"], special.digamma(5.01) - special.digamma(0.01))


def test_logits_of_a_sparse_dirichlet():
    fit, _ = sample("p[k] ~ Dirichlet(0.002)\ny[k] ~ Multinomial(4, p)", y__k=[0, 4, 0], ess=2_000)
    a = np.array([0, 4, 0]) + 0.002
    assert_mean(fit, fit.posterior.draws.logits["p"], special.digamma(a) - special.digamma(a.sum() - a))


def test_a_require_on_an_observation_leaves_no_evidence():
    fit, _ = sample("m ~ Normal(0, 1)\ny ~ Normal(m, 1)\nrequire y > m", y=1, ess=500)
    assert fit.posterior.log_evidence is None
