"""PyMC's log densities, as translated, against the NumPy ones that the other engines use."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayescheck as bc
from bayescheck.distributions import FAMILIES
from bayescheck.engines.pymc import log_density
from bayescheck.model.preparation import prepare
from bayescheck.numeric import densities
from bayescheck.numeric.evaluate import evaluate
from tests.specs import model_of

REALS = [-40, -1, 0, 1e-9, 0.3, 0.5, 1, 1.5, 2, 3, 7, 300]
COUNTS = [-1, 0, 0.5, 1, 2, 3, 4, 5, 6, 7, 8, 300]
UNIVARIATE = """
    Beta(2, 3); Beta(1, 1); Beta(0.5, 0.5); Beta(mu=0.3, sigma=0.1); Beta(mu=0.3, nu=5)
    Uniform(-1, 2); Triangular(lower=0, c=0.5, upper=2); Triangular(lower=0, c=0, upper=2)
    Triangular(lower=0, c=2, upper=2); Gamma(2, 3); Gamma(1, 3); Gamma(mu=2, sigma=0.5)
    InverseGamma(2, 3); InverseGamma(2); InverseGamma(mu=2, sigma=0.5); Exponential(3); Exponential(scale=3)
    Pareto(3, 1.5); Weibull(2, 3); Weibull(1, 3); Normal(1, 2); Normal(1, tau=3)
    HalfNormal(2); HalfNormal(tau=3)
    LogNormal(1, 2); LogNormal(1, tau=3); StudentT(3, 1, sigma=2); StudentT(3, 1, lam=2)
    Cauchy(1, 2); Laplace(1, 2); HalfCauchy(2); Flat(); HalfFlat()
    Logistic(1, 2); Gumbel(1, 2); SkewNormal(-3, 1, 2); SkewNormal(tau=3); VonMises(3, 2); ChiSquared(3)
    HalfStudentT(3, 2); HalfStudentT(3, lam=2); LogitNormal(1, 2); LogitNormal(1, tau=3)
    Wald(2, 3, alpha=0.5); Wald(2, phi=3); Wald(lam=2, phi=3)
    OrderedLogistic(0.5, [-1, 0, 2]); OrderedProbit(0.5, [-1, 2], 3, over=face)
    Bernoulli(0.3); Bernoulli(0); Bernoulli(1); Bernoulli(logit_p=-2)
    Binomial(7, 0.3); Binomial(7, 0); Binomial(7, 1); Binomial(0, 0.3); Binomial(7, logit_p=2)
    BetaBinomial(alpha=2, beta=3, n=7); HyperGeometric(10, 6, 7); DiscreteUniform(-1, 6)
    Geometric(0.3); Geometric(1); Poisson(3); Poisson(0); NegativeBinomial(n=2.5, p=0.3)
    NegativeBinomial(mu=2, alpha=3); NegativeBinomial(mu=2, n=3); NegativeBinomial(alpha=2, p=0.3)
    Categorical([0.2, 0, 0.8]); Categorical(weights=[1, 2, 4], over=face); Categorical(logit_p=[0, 1, -2])
    Truncated(Normal(1, 2), lower=0); Truncated(Normal(0, 0.1), lower=2, upper=7)
    Truncated(Beta(2, 3), lower=0.3); Truncated(Weibull(2, 3), lower=1)
    Truncated(Gamma(2, 3), upper=2); Truncated(StudentT(3), lower=-1, upper=3)
    Truncated(Exponential(3), lower=1, upper=inf); Truncated(Poisson(3), lower=1)
    Truncated(Binomial(7, 0.3), lower=1.5, upper=5.5); Truncated(Geometric(0.3), upper=6)
"""
CALLS = [call.strip() for line in UNIVARIATE.strip().splitlines() for call in line.split(";")]
# Where PyMC's formula is 0 / 0 or 0 * inf, which counts as impossible.
UNDEFINED_IN_PYMC = {"Triangular(lower=0, c=2, upper=2)": 2, "Weibull(1, 3)": 0}
VECTORS = {
    "Dirichlet([1, 2, 3])": [[0.2, 0.3, 0.5], [0, 0.5, 0.5], [0.5, 0, 0.5], [-0.1, 0.6, 0.5]],
    "DirichletMultinomial(4, [1, 2, 0.5])": [[1, 0, 3], [4, 0, 0], [1, 0, 2], [-1, 0, 5]],
    "Multinomial(4, [0.3, 0, 0.7])": [[1, 0, 3], [4, 0, 0], [1, 1, 2], [1, 0, 2], [-1, 0, 5]],
}


def prepared(lines, header="dims: {face: [6, 2, 3]}"):
    return prepare(bc.parse(f"{header}\nmodel: |\n" + "".join(f"  {line}\n" for line in lines)))


def both_densities(model, values):
    x = {"x": np.array(values, dtype=float).T}
    ours = evaluate(densities.log_density(model.random["x"].distribution, model.random["x"].node), x)
    return log_density(model, x)["x"], densities.impossible_as_minus_infinity(ours)


@pytest.mark.parametrize("call", CALLS)
def test_density_matches_on_and_beyond_the_edges(call):
    model = prepared([f"x ~ {call}", "require x < 1000"])
    theirs, ours = both_densities(model, COUNTS if model.random["x"].discrete else REALS)
    if call in UNDEFINED_IN_PYMC:
        ours[REALS.index(UNDEFINED_IN_PYMC[call])] = -np.inf
    if call.startswith("SkewNormal"):
        ours[np.isinf(theirs) & (ours < -37)] = -np.inf  # PyMC's 1 + erf(z) has rounded to 0.
    assert np.isfinite(ours).any()
    assert_allclose(theirs, ours, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("call", VECTORS)
def test_vector_density_matches(call):
    theirs, ours = both_densities(prepared([f"x[face] ~ {call}", "require x < 1000"]), VECTORS[call])
    assert_allclose(theirs, ours, rtol=1e-9)


def test_every_parameterisation_is_compared():
    statements = [f"x{i} ~ {call}" for i, call in enumerate(CALLS) if "Flat" not in call]
    statements += [f"v{i}[face] ~ {call}" for i, call in enumerate(VECTORS)]
    compared = {
        (v.family.name, tuple(v.distribution.arguments)) for v in prepared(statements).random.values()
    }
    forms = {(name, form) for name, family in FAMILIES.items() for form in family.forms}
    # Those of matrices are compared in distributions/test_multivariate.py.
    forms = {form for form in forms if form[0] not in ("MvNormal", "MvStudentT", "LKJCorr", "ZeroSumNormal")}
    assert forms - compared == {("Flat", ()), ("HalfFlat", ())}


def test_a_parameter_that_is_not_valid_costs_only_its_own_state():
    model = prepared(["s ~ Normal(0, 1)", "y ~ Normal(0, s)"], "data: {y: 1}")
    assert_allclose(log_density(model, {"s": np.array([-1, 2])})["y"], [-np.inf, stats.norm(0, 2).logpdf(1)])


def test_a_fractional_count_is_not_rounded():
    model = prepared(["k ~ Poisson(9)", "y ~ Binomial(k / 2, 0.3)"], "data: {y: 1}")
    assert_allclose(
        log_density(model, {"k": np.array([7, 8])})["y"], [-np.inf, stats.binom(4, 0.3).logpmf(1)]
    )


def test_counts_above_int32_keep_their_value():
    model = prepared(["p ~ Beta(1, 1)", "y[i] ~ Binomial(1e10, p)"], "data: {'y[i]': [5000000000]}")
    density = log_density(model, {"p": np.array([0.5])})["y"]
    assert_allclose(density, stats.binom(10**10, 0.5).logpmf(5 * 10**9), atol=1e-3)


def test_collapsed_rows_count_as_often_as_they_occurred():
    model = prepared(["p ~ Beta(1, 1)", "y[i] ~ Bernoulli(p)"], f"data: {{'y[i]': {[1, 0, 0] * 100}}}")
    assert model.random["y"].counts is not None
    assert_allclose(log_density(model, {"p": np.array([0.2])})["y"], 100 * np.log(0.2) + 200 * np.log(0.8))


def test_a_negative_binomial_of_huge_shape_is_poisson():
    model = prepare(model_of("shape ~ LogNormal(0, 30)\ny ~ NegativeBinomial(mu=40, alpha=shape)", y=46))
    found = log_density(model, {"shape": np.array([1e11, 1e16, 1e30])})
    assert_allclose(found["y"], stats.poisson.logpmf(46, 40), atol=1e-6)


@pytest.mark.parametrize(
    ("call", "y", "truth"),
    [
        ("Gamma(2, t)", 60, stats.gamma.logpdf(60, 2) - stats.gamma.logsf(60, 2)),
        ("Poisson(t)", 40, stats.poisson.logpmf(40, 1) - stats.poisson.logsf(39, 1)),
        ("Beta(2, 100 * t)", 0.5, stats.beta.logpdf(0.5, 2, 100) - stats.beta.logsf(0.5, 2, 100)),
    ],
)
def test_a_truncation_to_a_far_upper_tail_keeps_its_digits(call, y, truth):
    model = prepare(model_of(f"t ~ Uniform(0.5, 1.5)\ny ~ Truncated({call}, lower={y})", y=y))
    assert_allclose(log_density(model, {"t": np.ones(1)})["y"], truth)
