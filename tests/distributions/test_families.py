"""Every family, in every parameterisation, against SciPy."""

import numpy as np
import pytest
from scipy import special, stats

from bayescheck.distributions import FAMILIES
from bayescheck.graph import Variable, impossible_as_minus_infinity
from bayescheck.graph.gradients import gradients
from bayescheck.numeric.densities import log_density
from bayescheck.numeric.evaluate import evaluate
from bayescheck.numeric.rewriting.simplify import Simplifier
from bayescheck.numeric.simulate import draw_variable, frozen_given
from tests.specs import model_of

LAWS = {
    "Bernoulli(0.3)": stats.bernoulli(0.3),
    "Bernoulli(0)": stats.bernoulli(0),
    "Bernoulli(logit_p=1.5)": stats.bernoulli(special.expit(1.5)),
    "Binomial(7, 0.3)": stats.binom(7, 0.3),
    "Binomial(7, 1)": stats.binom(7, 1),
    "Binomial(7, logit_p=-1)": stats.binom(7, special.expit(-1)),
    "BetaBinomial(alpha=2, beta=0.5, n=7)": stats.betabinom(7, 2, 0.5),
    "HyperGeometric(12, 9, 5)": stats.hypergeom(12, 9, 5),
    "DiscreteUniform(-2, 5)": stats.randint(-2, 6),
    "Geometric(0.3)": stats.geom(0.3),
    "Geometric(1)": stats.randint(1, 2),
    "NegativeBinomial(n=2.5, p=0.4)": stats.nbinom(2.5, 0.4),
    "NegativeBinomial(alpha=2.5, p=0.4)": stats.nbinom(2.5, 0.4),
    "NegativeBinomial(mu=3, alpha=2)": stats.nbinom(2, 0.4),
    "NegativeBinomial(mu=3, n=2)": stats.nbinom(2, 0.4),
    "Poisson(2.5)": stats.poisson(2.5),
    "Poisson(0)": stats.poisson(0),
    "Categorical([0.2, 0, 0.8])": stats.rv_discrete(values=([0, 2], [0.2, 0.8])),
    "Categorical(weights=[1, 0, 4])": stats.rv_discrete(values=([0, 2], [0.2, 0.8])),
    "Categorical(logit_p=[800, 800 + log(4)])": stats.bernoulli(0.8),
    "Beta(2, 3)": stats.beta(2, 3),
    "Beta(1, 1)": stats.beta(1, 1),
    "Beta(0.5, 1)": stats.beta(0.5, 1),
    "Beta(mu=0.4, sigma=0.2)": stats.beta(2, 3),
    "Beta(mu=0.4, nu=5)": stats.beta(2, 3),
    "Uniform(-2, 5)": stats.uniform(-2, 7),
    "Triangular(lower=-2, c=1, upper=5)": stats.triang(3 / 7, -2, 7),
    "Triangular(lower=0, c=0, upper=1)": stats.triang(0),
    "Triangular(lower=0, c=1, upper=1)": stats.triang(1),
    "Gamma(3, 2)": stats.gamma(3, scale=0.5),
    "Gamma(1, 2)": stats.gamma(1, scale=0.5),
    "Gamma(mu=2, sigma=1)": stats.gamma(4, scale=0.5),
    "InverseGamma(3, 2)": stats.invgamma(3, scale=2),
    "InverseGamma(3)": stats.invgamma(3),
    "InverseGamma(mu=1, sigma=1)": stats.invgamma(3, scale=2),
    "Exponential(2)": stats.expon(scale=0.5),
    "Exponential(scale=2)": stats.expon(scale=2),
    "Pareto(3, 2)": stats.pareto(3, scale=2),
    "Weibull(1.5, 2)": stats.weibull_min(1.5, scale=2),
    "Weibull(1, 2)": stats.expon(scale=2),
    "Normal(1, 2)": stats.norm(1, 2),
    "Normal(1, tau=4)": stats.norm(1, 0.5),
    "HalfNormal(2)": stats.halfnorm(scale=2),
    "HalfNormal(tau=4)": stats.halfnorm(scale=0.5),
    "LogNormal(1, 2)": stats.lognorm(2, scale=np.e),
    "LogNormal(1, tau=4)": stats.lognorm(0.5, scale=np.e),
    "StudentT(3, 1, sigma=2)": stats.t(3, 1, 2),
    "StudentT(3, 1, lam=4)": stats.t(3, 1, 0.5),
    "Cauchy(1, 2)": stats.cauchy(1, 2),
    "Laplace(1, 2)": stats.laplace(1, 2),
    "HalfCauchy(2)": stats.halfcauchy(scale=2),
    "Logistic(1, 2)": stats.logistic(1, 2),
    "Gumbel(1, 2)": stats.gumbel_r(1, 2),
    "SkewNormal(-3, 1, 2)": stats.skewnorm(-3, 1, 2),
    "SkewNormal(tau=4)": stats.skewnorm(1, 0, 0.5),
    "HalfStudentT(1, 2)": stats.halfcauchy(scale=2),
    "HalfStudentT(1, lam=4)": stats.halfcauchy(scale=0.5),
    "ChiSquared(5)": stats.chi2(5),
    "ChiSquared(2)": stats.expon(scale=2),
    "Wald(2, 3, alpha=0.5)": stats.invgauss(2 / 3, 0.5, 3),
    "Wald(2, phi=1.5)": stats.invgauss(2 / 3, 0, 3),
    "Wald(lam=3, phi=1.5)": stats.invgauss(2 / 3, 0, 3),
    "LogitNormal(1, 4)": stats.johnsonsb(-0.25, 0.25),
    "LogitNormal(-1, tau=1.44)": stats.johnsonsb(1.2, 1.2),
    "VonMises(0, 2)": stats.vonmises_line(2),
    "Truncated(HalfStudentT(1, 2), lower=0)": stats.halfcauchy(scale=2),
    "Truncated(Normal(1, 2), lower=0, upper=5)": stats.truncnorm(-0.5, 2, 1, 2),
    "Truncated(Normal(-45, 1), lower=0)": stats.truncnorm(45, np.inf, -45),
    "Truncated(Exponential(1), upper=2)": stats.truncexpon(2),
    "Truncated(Geometric(0.3), lower=3)": stats.geom(0.3, loc=2),
    "Truncated(DiscreteUniform(-9, 9), lower=0.5, upper=5)": stats.randint(1, 6),
}
POINTS = np.array([-3, -2, -1, -1e-9, 0, 1e-9, 0.3, 0.5, 1 - 1e-9, 1, 1.5, 2, 3, 5, 6, 7, 8, 40])
ENDS = np.array([-np.inf, np.inf])
DRAWS = 20_000


def variable(call, dims=""):
    return model_of(f"x{dims} ~ {call}").random["x"]


def log_densities(random, values):
    density = Simplifier()(log_density(random.distribution, Variable("x", random.dims)))
    return impossible_as_minus_infinity(evaluate(density, {"x": values}))


def test_the_table_covers_every_form_of_every_family():
    bases = (variable(call).distribution.base for call in LAWS)
    met = {(base.family.name, base.family.form_for(base.arguments)) for base in bases}
    others = (
        "OrderedLogistic",
        "OrderedProbit",
        "DirichletMultinomial",
        "Dirichlet",
        "Multinomial",
        "Flat",
        "HalfFlat",
        *("MvNormal", "MvStudentT", "LKJCorr", "ZeroSumNormal"),
    )
    assert met == {(name, form) for name in FAMILIES if name not in others for form in FAMILIES[name].forms}


@pytest.mark.parametrize("call", LAWS)
def test_log_density_on_and_beyond_the_edges(call):
    law = LAWS[call]
    with np.errstate(divide="ignore"):
        expected = law.logpmf(POINTS) if hasattr(law, "logpmf") else law.logpdf(POINTS)
    np.testing.assert_allclose(log_densities(variable(call), POINTS), expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("call", LAWS)
def test_draws_follow_the_distribution(call):
    draws, law = draw_variable(variable(call), {}, np.random.default_rng(1), DRAWS), LAWS[call]
    points = law.ppf(np.linspace(0.01, 0.99, 25))
    gap = np.abs(np.mean(draws[:, None] <= points, axis=0) - law.cdf(points)).max()
    # The Dvoretzky-Kiefer-Wolfowitz bound, at a chance of one in a million.
    assert gap < np.sqrt(np.log(2e6) / (2 * DRAWS))


def test_dirichlet():
    random = variable("Dirichlet([2, 1, 0.5])", "[k]")
    inside = np.array([[0.2, 0.3, 0.5], [0.5, 0, 0.5]]).T
    np.testing.assert_allclose(log_densities(random, inside), stats.dirichlet([2, 1, 0.5]).logpdf(inside))
    assert np.all(log_densities(random, np.array([[0.2, 0.3, 0.6], [0.6, -0.1, 0.5]]).T) == -np.inf)
    draws = draw_variable(random, {}, np.random.default_rng(1), DRAWS)
    assert stats.kstest(draws[2], stats.beta(0.5, 3).cdf).pvalue > 1e-6


def test_multinomial():
    random, law = variable("Multinomial(5, [0.3, 0, 0.7])", "[k]"), stats.multinomial(5, [0.3, 0, 0.7])
    counts = np.array([[2, 0, 3], [0, 0, 5], [1, 1, 3], [2, 0, 2], [-1, 0, 6]], dtype=float)
    np.testing.assert_allclose(log_densities(random, counts.T), law.logpmf(counts))
    draws = draw_variable(random, {}, np.random.default_rng(1), DRAWS)
    assert np.all(draws.sum(axis=0) == 5)
    assert stats.binomtest(int(draws[0].sum()), 5 * DRAWS, 0.3).pvalue > 1e-6


def test_dirichlet_multinomial():
    random, law = (
        variable("DirichletMultinomial(5, [2, 1, 0.5])", "[k]"),
        stats.dirichlet_multinomial([2, 1, 0.5], 5),
    )
    counts = np.array([[2, 0, 3], [0, 0, 5], [1, 1, 3]], dtype=float)
    np.testing.assert_allclose(log_densities(random, counts.T), law.logpmf(counts))
    assert np.all(log_densities(random, np.array([[2.0, 0, 2], [-1, 0, 6]]).T) == -np.inf)
    np.testing.assert_allclose(np.squeeze(frozen_given(random, {}).moments()), [law.mean(), law.var()])
    draws = draw_variable(random, {}, np.random.default_rng(1), DRAWS)
    assert stats.binomtest(int(np.sum(draws[2] == 0)), DRAWS, stats.betabinom.pmf(0, 5, 0.5, 3)).pvalue > 1e-6
    tight = variable("DirichletMultinomial(5, [2e14, 1e14, 1e14])", "[k]")
    np.testing.assert_allclose(
        log_densities(tight, counts.T), stats.multinomial.logpmf(counts, 5, [0.5, 0.25, 0.25])
    )


def test_a_von_mises_wraps_round():
    random, inside = variable("VonMises(3, 5)"), np.linspace(-np.pi, np.pi, 9)
    np.testing.assert_allclose(log_densities(random, inside), stats.vonmises.logpdf(inside, 5, 3))
    draws = draw_variable(random, {}, np.random.default_rng(1), DRAWS)
    law = stats.vonmises(5, 3)
    assert stats.kstest(draws, lambda x: law.cdf(x) - law.cdf(-np.pi)).pvalue > 1e-6


def test_a_half_student_t_is_a_folded_one():
    ours, whole, x = (
        frozen_given(variable("HalfStudentT(5, 2)"), {}),
        stats.t(5, 0, 2),
        np.array([0.1, 1, 50]),
    )
    mean = 2 * whole.expect(lb=0)
    np.testing.assert_allclose(np.ravel(ours.moments()), [mean, whole.var() - mean**2])
    np.testing.assert_allclose(ours.logp(x)[0], whole.logpdf(x) + np.log(2))
    np.testing.assert_allclose(ours.cdf(x)[0], 2 * whole.cdf(x) - 1)
    np.testing.assert_allclose(ours.quantile(ours.cdf(x))[0], x)


@pytest.mark.parametrize(
    ("call", "tail", "x", "expected"),
    [
        ("Gamma(3, 2)", "log_sf", 1000, -2000 + np.log(1 + 2000 + 2000**2 / 2)),
        ("Gamma(3, 2)", "log_cdf", 1e-200, 3 * np.log(2e-200) - np.log(6)),
        ("Poisson(2.5)", "log_sf", 400, special.logsumexp(stats.poisson.logpmf(range(401, 500), 2.5))),
        ("Poisson(1e5)", "log_cdf", 8e4, special.logsumexp(stats.poisson.logpmf(range(80_001), 1e5))),
        ("Weibull(4, 2)", "log_cdf", 2e-100, -400 * np.log(10)),
        ("Gumbel(1, 2)", "log_sf", 2001, -1000),
        ("Logistic(1, 2)", "log_sf", 2001, -1000),
        ("Laplace(1, 2)", "log_sf", 2001, -1000 - np.log(2)),
    ],
)
@np.errstate(all="ignore")
def test_a_tail_keeps_its_digits_past_underflow(call, tail, x, expected):
    law = frozen_given(variable(call), {})
    np.testing.assert_allclose(
        getattr(law.family, tail)(np.array([x], float), *law.parameters), expected, rtol=1e-11
    )


@pytest.mark.parametrize("name", [name for name, family in FAMILIES.items() if family.symbolic_tails])
@np.errstate(all="ignore")
def test_tails_as_expressions_have_the_right_values_and_slopes(name):
    call = next(call for call in LAWS if call.startswith(f"{name}("))
    family, parameters = FAMILIES[name], [evaluate(x, {}) for x in variable(call).distribution.operands]
    nodes, x = list(map(Variable, family.canonical)), np.array([-1, 0, 0.7, 2.5, 9])
    values = {"x": x} | {node.name: array for node, array in zip(nodes, parameters, strict=True)}
    for formula, theirs in ((family.log_cdf, LAWS[call].logcdf), (family.log_sf, LAWS[call].logsf)):
        tail, is_possible = formula(Variable("x"), *nodes), np.isfinite(theirs(x))
        np.testing.assert_allclose(evaluate(tail, values), theirs(x), rtol=1e-9)
        np.testing.assert_array_equal(*(np.ravel(f) for f in (formula(ENDS, *parameters), theirs(ENDS))))
        for node, slope in zip(nodes, gradients(tail, nodes), strict=True):
            up, down = (evaluate(tail, values | {node.name: values[node.name] + h}) for h in (1e-6, -1e-6))
            found = np.broadcast_to(evaluate(slope, values), x.shape)
            np.testing.assert_allclose(
                found[is_possible], (up - down)[is_possible] / 2e-6, rtol=1e-5, atol=1e-8
            )


def test_cells_with_invalid_parameters_are_impossible_and_draw_nothing():
    random = model_of("s ~ Normal(0, 1)\nx ~ Normal(0, s)").random["x"]
    values = {"s": np.array([-1.0, 2.0]), "x": np.zeros(2)}
    density = impossible_as_minus_infinity(evaluate(log_density(random.distribution, random.node), values))
    np.testing.assert_allclose(density, [-np.inf, stats.norm(0, 2).logpdf(0)])
    assert np.isnan(draw_variable(random, values, np.random.default_rng(1), 2)).tolist() == [True, False]


@pytest.mark.parametrize(
    "call", [call for call in LAWS if not call.startswith(("Truncated", "Categorical", "VonMises"))]
)
def test_the_formulas_of_one_number(call):
    ours, law = frozen_given(variable(call), {}), LAWS[call]
    with np.errstate(all="ignore"):
        moments = np.where(np.isfinite(law.stats()), law.stats(), np.nan)
    np.testing.assert_allclose(np.ravel(ours.moments()), moments, rtol=1e-7 if "Logit" in call else 1e-10)
    np.testing.assert_allclose(ours.cdf(POINTS)[0], law.cdf(POINTS), rtol=1e-9, atol=1e-300)
    np.testing.assert_allclose(ours.sf(POINTS)[0], law.sf(POINTS), rtol=1e-6, atol=1e-15)
    if (quantiles := ours.quantile(levels := np.array([0.01, 0.4, 0.9]))) is not None:
        np.testing.assert_allclose(quantiles[0], law.ppf(levels), rtol=1e-9)
