import numpy as np
import pytest
from scipy import integrate, special, stats

from tests.engines.grid.support import assert_evidence, assert_marginal, on_grid

DRAWS = {"ess": 4000}


def assert_uniform(shares):
    assert stats.kstest(shares, "uniform").pvalue > 1e-6


@pytest.mark.parametrize("y", [[3.1, 6.4, 5.2, 8.0], [3.1, 6.4, 5.2]])
def test_flat_priors_give_students_t(y):
    posterior = on_grid("m ~ Flat(); log_sd ~ Flat(); y[i] ~ Normal(m, exp(log_sd))", y__i=y)
    assert_marginal(posterior, "m", stats.t(len(y) - 1, np.mean(y), stats.sem(y)))
    assert posterior.log_evidence is None


def test_a_correlation_of_all_but_minus_one():
    posterior = on_grid("a ~ Normal(0, 1000); b ~ Normal(0, 1000); y ~ Normal(a + b, 0.0001)", DRAWS, y=3)
    assert_marginal(posterior, "b", stats.norm(1.5, 1000 / np.sqrt(2)))
    assert_evidence(posterior, stats.norm.logpdf(3, 0, 1000 * np.sqrt(2)))
    assert_uniform(stats.norm.cdf(posterior.draws.values["a"] + posterior.draws.values["b"], 3, 1e-4))


def test_a_thin_ring():
    posterior = on_grid("a ~ Normal(1, 3); b ~ Normal(0, 3); y ~ Normal(a ** 2 + b ** 2, 0.01)", DRAWS, y=16)
    # The angle is von Mises with a concentration of 4 / 9.
    means = [posterior.marginals[name].moments()[0][0] for name in "ab"]
    np.testing.assert_allclose(means, [4 * special.i1(4 / 9) / special.i0(4 / 9), 0], atol=3e-4)
    a, b = posterior.draws.values["a"], posterior.draws.values["b"]
    assert_uniform(stats.norm.cdf(a**2 + b**2, 16, 0.01))
    assert_uniform(stats.vonmises.cdf(np.arctan2(b, a), 4 / 9))
    assert len(np.unique(a)) == len(np.unique(b)) == len(a)


def test_a_curved_constraint():
    posterior = on_grid("a ~ Uniform(-1, 1); b ~ Uniform(-1, 1); require a ** 2 + b ** 2 < 1", DRAWS)
    assert_marginal(posterior, "a", stats.semicircular())
    assert_uniform(posterior.draws.values["a"] ** 2 + posterior.draws.values["b"] ** 2)


def test_three_ordered_unknowns():
    posterior = on_grid("a ~ Beta(1, 1); b ~ Beta(1, 1); c ~ Beta(1, 1); require a < b < c")
    for rank, name in enumerate("abc", 1):
        assert_marginal(posterior, name, stats.beta(rank, 4 - rank))
    assert_uniform(posterior.draws.values["a"] / posterior.draws.values["b"])


def test_a_jump_in_one_unknown_that_flips_another():
    statements = (
        "a ~ HalfNormal(2); b ~ Uniform(-3, 3); y ~ Normal(a if b > 0.5 else -a, 0.3); w ~ Normal(b, 0.1)"
    )
    plus, minus = (
        integrate.quad(
            lambda a, sign=sign: stats.halfnorm.pdf(a, 0, 2) * stats.norm.pdf(-0.6, sign * a, 0.3), 0, 9
        )[0]
        for sign in (1, -1)
    )
    below = stats.norm.cdf(0.5, 0.45, 0.1)
    assert_evidence(on_grid(statements, y=-0.6, w=0.45), np.log((below * minus + (1 - below) * plus) / 6))


def test_bounds_that_move_with_another_unknown():
    posterior = on_grid("a ~ Uniform(0, 1); b ~ Uniform(0, a); y ~ Bernoulli(b)", y=1)
    assert_marginal(posterior, "a", stats.beta(2, 1))
    assert_evidence(posterior, np.log(1 / 4))
    assert posterior.marginals["b"].moments()[0][0] == pytest.approx(4 / 9, abs=1e-4)


@pytest.mark.parametrize(("prior", "seen"), [([1, 2], [3, 7]), ([1, 0.5, 2, 3], [3, 0, 2, 5])])
def test_each_share_of_a_dirichlet(prior, seen):
    posterior = on_grid(f"s[k] ~ Dirichlet({prior}); y[k] ~ Multinomial(10, s)", y__k=seen)
    shapes = np.add(prior, seen)
    for cell, shape in enumerate(shapes):
        assert_marginal(posterior, "s", stats.beta(shape, shapes.sum() - shape), cell)
    assert_evidence(posterior, stats.dirichlet_multinomial.logpmf(seen, prior, 10))


def test_a_variance_that_lies_far_out_in_a_lognormal_tail():
    posterior = on_grid("k ~ LogNormal(0, 3); m ~ Normal(0, 1); y ~ Normal(m + 0 * k, 1)", y=1)
    assert_marginal(posterior, "k", stats.lognorm(3))


def test_shapes_so_large_that_the_density_is_rounding_error():
    statements = "a ~ HalfCauchy(5); b ~ HalfCauchy(5); y[i] ~ BetaBinomial(alpha=a, beta=b, n=20)"
    y, logs = np.array([4, 5, 6, 5, 3, 7]), np.linspace(-6, 14, 301)
    a, b = np.ix_(np.exp(logs), np.exp(logs))
    joint = a * b * stats.halfcauchy.pdf(a, 0, 5) * stats.halfcauchy.pdf(b, 0, 5)
    joint *= stats.betabinom.pmf(y[:, None, None], 20, a, b).prod(axis=0)
    assert_evidence(on_grid(statements, y__i=y), np.log(joint.sum() * (logs[1] - logs[0]) ** 2))


def test_a_regression_on_a_long_table():
    rng = np.random.default_rng(1)
    x = 100 + rng.normal(size=3000)
    y = 2 + 0.5 * x + rng.normal(size=len(x))
    posterior = on_grid(
        "a ~ Flat(); b ~ Flat(); l ~ Flat(); y[i] ~ Normal(a + b * x, exp(l))", x__i=x, y__i=y
    )
    line = stats.linregress(x, y)
    assert_marginal(posterior, "a", stats.t(len(x) - 2, line.intercept, line.intercept_stderr))
    assert_marginal(posterior, "b", stats.t(len(x) - 2, line.slope, line.stderr))


def test_a_polynomial_stands_in_for_a_costly_likelihood():
    rng = np.random.default_rng(2)
    x = rng.normal(size=3000)
    y = (rng.logistic(size=len(x)) < x).astype(float)
    posterior = on_grid("a ~ Flat(); b ~ Flat(); y[i] ~ Bernoulli(logit_p=a + b * x)", x__i=x, y__i=y)
    assert "polynomial" in posterior.explain()[0].text
    a, b = np.linspace(-0.35, 0.35, 25), np.linspace(0.6, 1.4, 25)
    logs = special.log_expit((2 * y - 1) * (a[:, None, None] + b[:, None] * x)).sum(axis=-1)
    (mean,), (sd,) = posterior.marginals["b"].moments()
    assert mean == pytest.approx(
        special.softmax(logs).sum(axis=0) @ b, abs=posterior.marginals["b"].error * sd
    )


def test_the_seed_sets_the_draws_and_nothing_else():
    statements = "a ~ Beta(1, 1); b ~ Beta(1, 1); k ~ Binomial(50, a * b)"
    first, again, other = (on_grid(statements, {"seed": seed}, k=10) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.draws.values["a"], again.draws.values["a"])
    assert not np.any(first.draws.values["a"] == other.draws.values["a"])
    assert first.log_evidence == other.log_evidence


def test_unknowns_with_only_an_upper_bound():
    posterior = on_grid("a ~ Truncated(Normal(0, 1), upper=1); b ~ Truncated(Cauchy(0, 1), upper=0)")
    assert_marginal(posterior, "a", stats.truncnorm(-np.inf, 1))
    assert posterior.marginals["b"].quantile(np.array([0.5]))[0, 0] == pytest.approx(-1, abs=1e-3)
    assert np.isnan(posterior.marginals["b"].moments()).all()
    assert_uniform(stats.halfcauchy.cdf(-posterior.draws.values["b"]))


def test_many_narrow_ridges_on_a_plateau():
    y, plateau = np.linspace(-900, 900, 20), stats.norm(0, 500)
    statements = """
        m ~ Uniform(-1000, 1000)
        other ~ Normal(0, 1)
        w ~ Normal(other, 1)
        z[i] ~ Bernoulli(0.5)
        y[i] ~ Normal(m if z else 0, 0.01 if z else 500)
    """
    bumps = np.log(plateau.pdf(y) / 2).sum() + np.log1p(np.sum(1 / plateau.pdf(y)) / 2000)
    assert_evidence(on_grid(statements, y__i=y, w=0), bumps + stats.norm.logpdf(0, 0, np.sqrt(2)))


def test_the_evidence_of_three_skewed_shares_is_right_to_a_thousandth():
    statements = """
        p ~ Beta(1, 1)
        s ~ Beta(5, 1)
        t ~ Beta(5, 1)
        both ~ Bernoulli(p * s * t + (1 - p) * 0.01)
        first ~ Bernoulli(p * s * (1 - t) + (1 - p) * 0.09)
        neither ~ Binomial(2, p * (1 - s) * (1 - t) + (1 - p) * 0.81)
    """
    nodes, widths = special.roots_sh_legendre(8)
    p, s, t = np.ix_(nodes, nodes, nodes)
    density = 25 * (s * t) ** 4 * (p * s * t + (1 - p) * 0.01) * (p * s * (1 - t) + (1 - p) * 0.09)
    density = density * (p * (1 - s) * (1 - t) + (1 - p) * 0.81) ** 2
    posterior = on_grid(statements, both=1, first=1, neither=2)
    assert posterior.log_evidence == pytest.approx(np.log(density @ widths @ widths @ widths), abs=1e-3)


def test_an_ordered_vector_has_the_marginals_of_order_statistics():
    posterior = on_grid("x[k] ~ Ordered(Uniform(0, 1)); y ~ Binomial(3, x[2])", dims={"k": "1..2"}, y=3)
    assert_marginal(posterior, "x", stats.beta(5, 1), cell=1)
    assert_uniform(np.divide(*posterior.draws.values["x"]))
    assert_evidence(posterior, np.log(2 / 5))
