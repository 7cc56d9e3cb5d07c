"""Models with wrappers, as users write them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayescheck as bc
from bayescheck.building.point_masses import with_flags_as_bounds
from bayescheck.graph.gradients import gradients
from bayescheck.model.preparation import prepare
from bayescheck.numeric.densities import LogJoint, Term
from bayescheck.numeric.evaluate import evaluate
from bayescheck.numeric.rewriting.simplify import Simplifier
from bayescheck.numeric.rewriting.sums import summed
from bayescheck.numeric.transforms import transform_for
from tests.specs import assert_mean, fitted, model_of

K = {"k": ["a", "b", "c"]}
WAITS = "rate ~ Gamma(2, 1)\nwait[i] ~ Censored(Exponential(rate), right=lost)"


@pytest.mark.parametrize("engine", ["grid", "metropolis"])
def test_censored_rows_are_collapsed_and_a_missing_one_is_a_true_value(engine):
    model = model_of(WAITS, wait__i=[*[1, 1, 2, 0] * 20, np.nan], lost__i=[*[0, 1, 1, 1] * 20, 1])
    assert len(prepare(model).observed[0].counts) == 4
    fit = fitted(model, engine)
    assert_mean(fit, fit.posterior.draws.values["rate"], 22 / 81)
    assert_mean(fit, fit.posterior.draws.values["wait"], 81 / 21)


def test_flags_cannot_be_simulated_but_become_bounds_to_calibrate():
    model = model_of(WAITS, wait__i=[1, 3, 2], lost__i=[0, 1, 0])
    with pytest.raises(bc.BadInput, match="upper=follow_up"):
        bc.simulate(model)
    bounded, rates = with_flags_as_bounds(model), {"rate": np.array([0.3, 2])}
    assert_allclose(LogJoint.of(prepare(bounded))(rates), LogJoint.of(prepare(model))(rates))
    assert bounded.random["wait"].family.name == "Censored"


def test_a_mixture_as_a_prior():
    fit = fitted(model_of("m ~ Mixture([0.5, 0.5], Normal(0, [0.2, 3]))\ny ~ Normal(m, 1)", y=2), "grid")
    variances = np.array([0.04, 9])
    weights = stats.norm(0, np.sqrt(variances + 1)).pdf(2) / 2
    assert fit.posterior.log_evidence == pytest.approx(np.log(weights.sum()), abs=1e-6)
    assert_mean(
        fit, fit.posterior.draws.values["m"], np.average(2 * variances / (variances + 1), weights=weights)
    )


def test_listed_weights_go_with_the_dim_of_the_components():
    model = model_of("x ~ Mixture([0.2, 0.3, 0.5], Normal(mu, 1))", K, mu__k=[0, 1, 2])
    density = np.exp(LogJoint(model.random.values())({"x": np.ones(1)}))
    assert_allclose(density, stats.norm([0, 1, 2]).pdf(1) @ [0.2, 0.3, 0.5])


def test_the_evidence_of_an_ordered_prior_counts_its_normaliser():
    model = model_of("m[k] ~ Ordered(Normal([1, 0], 1))\ny[k] ~ Normal(m, 1)", y__k=[0, 2])
    fit = fitted(model, "metropolis")
    free = stats.norm([1, 0], np.sqrt(2)).logpdf([0, 2]).sum()
    expected = free + stats.norm.logcdf(0.5) - stats.norm.logcdf(-1 / np.sqrt(2))
    assert fit.posterior.log_evidence == pytest.approx(expected, abs=5 * fit.to_json()["log_evidence_error"])


@pytest.mark.parametrize(
    "prior",
    [
        "Normal(0, 1)",
        "Gamma([1, 2, 3], 1)",
        "Beta(2, 2)",
        "Uniform([0, 1, 0], [3, 2, 4])",
        "TruncatedNormal(0, 1, lower=[-inf, 0, -inf], upper=[1, inf, inf])",
    ],
)
def test_the_jacobian_of_the_ordered_transform(prior):
    variable = model_of(f"x[k] ~ Ordered({prior})", K).random["x"]
    transform, u = transform_for(variable), np.array([[0.3], [-0.7], [1.1]])

    def at(expression, coordinates):
        return evaluate(expression, {transform.coordinate.name: coordinates})

    slopes = (at(transform.value, u + 1e-6 * np.eye(3)) - at(transform.value, u - 1e-6 * np.eye(3))) / 2e-6
    assert_allclose(at(transform.log_jacobian, u), np.linalg.slogdet(slopes)[1], atol=1e-7)
    value = at(transform.value, u)
    assert all(evaluate(rule, {"x": value}).all() for rule, _ in variable.support.conditions(variable.node))
    assert_allclose(evaluate(transform.inverse, {"x": value}), u)


@pytest.mark.parametrize(
    ("statements", "words"),
    [
        ("y ~ Censored(Normal(0, 1))", "a distribution and a bound"),
        ("y ~ Censored(3, upper=1)", "where a distribution belongs"),
        ("y ~ Censored(Normal(0, 1), upper=1)", "above the greatest possible value"),
        ("y ~ Censored(Normal(0, 1), 3, 1)", "`lower` must be below `upper`"),
        ("y ~ Censored(Poisson(1), upper=2.5)", "must be whole numbers"),
        ("y ~ Censored(Normal(0, 1), right=10)", "needs a condition"),
        ("y ~ Censored(Normal(0, 1), upper=3, left=true)", "both a bound and a condition"),
        ("y ~ Censored(Normal(0, 1), left=true, right=true)", "cannot both hold"),
        ("y ~ Censored(Flat(), upper=3)", "cannot be censored"),
        ("y ~ Truncated(Censored(Normal(0, 1), upper=3), lower=0)", "Put Censored outside"),
        ("x ~ Censored(Normal(0, 1), right=true)\ny ~ Normal(x, 1)", "has no data"),
        ("x ~ Censored(Normal(0, 1), upper=1)\ny ~ Normal(x, 1)", "point masses"),
        ("x ~ HurdleGamma(0.5, 1, 1)\ny ~ Normal(x, 1)", "point masses"),
        ("x ~ Normal(5, 1)\ny ~ Censored(Normal(0, 1), upper=x)", "depends on the unknown `x`"),
        ("y ~ HurdlePoisson(mu=2)", "`psi`"),
        ("y ~ HurdlePoisson(0.5, 0)", "positive mean"),
        ("y ~ ZeroInflatedPoisson(2, 1)", "`psi` must be between 0 and 1"),
        ("y ~ Mixture([0.5, 0.6], Normal([0, 1], 1))", "must be 1, but it is 1.1"),
        ("y ~ Mixture(0.5, [Normal(0, 1), Normal(1, 1)])", "a weight for each component"),
        ("y ~ Mixture([0.5, 0.5], [Normal(0, 1)])", "2 weights, but 1"),
        ("y ~ Mixture([0.5, 0.5], [Normal(0, 1), Poisson(1)])", "mixes Normal with Poisson"),
        ("y ~ Mixture([0.5, 0.5], [Normal(0, 1), Flat()])", "improper"),
        ("p[k] ~ Beta(1, 1)\ny ~ Mixture(p, Normal([0, 1, 2], 1))", "must sum to 1"),
        ("y ~ Ordered(Normal(0, 1))", "a dim to increase along"),
        ("x[k] ~ Ordered(Poisson(1))\ny ~ Normal(sum(x, k), 1)", "not continuous"),
        ("y ~ HalfNormal(1)\nx[k] ~ Ordered(Normal([0, 1, 2], y))", "differ and depend on `y`"),
        ("x[k] ~ Ordered(Normal([50, 0, -50], 1))\ny ~ Normal(sum(x, k), 1)", "fair chance"),
        ("x[k] ~ Ordered(Uniform([4, 2, 0], [5, 3, 1]))\ny ~ Normal(sum(x, k), 1)", "fair chance"),
        ("x[k] ~ Ordered(Normal([0, 1, 2], -1))\ny ~ Normal(sum(x, k), 1)", "must be positive"),
    ],
)
def test_mistakes_are_named(statements, words):
    with pytest.raises(bc.BadInput, match=words):
        model_of(statements, K if "[k]" in statements else {}, y=2)


@pytest.mark.parametrize(
    "likelihood",
    [
        "Censored(Weibull(a, 2 * a), right=seen != 2)",
        "Censored(Gamma(2 * a, a), left=seen == 1, right=seen != 1 and seen != 2)",
        "Censored(LogNormal(a, a / 50), right=seen != 2)",
        "HurdleLogNormal(a / 2, a, 1)",
        "HurdlePoisson(a / 2, a)",
        "ZeroInflatedNegativeBinomial(a / 2, a, a)",
        "Mixture([a / 2, 1 - a / 2], [Normal(a, 1), Pareto(a, 1.5)])",
    ],
)
def test_a_branch_that_is_not_taken_does_not_spoil_the_gradient(likelihood):
    data = dict.fromkeys(["y__i", "seen__i"] if "seen" in likelihood else ["y__i"], (0, 1, 2, 40))
    model = prepare(model_of(f"a ~ Uniform(0, 2)\ny[i] ~ {likelihood}", **data))
    total = Simplifier()(summed([Term.of(model.observed[0])]))
    (slope,) = gradients(total, [model.random["a"].node])
    below, above = evaluate(total, {"a": np.array([1.2 - 1e-6, 1.2 + 1e-6])})
    assert_allclose(evaluate(slope, {"a": np.array([1.2])}), (above - below) / 2e-6, rtol=1e-5)


@pytest.mark.parametrize(
    ("formula", "limit", "last"),
    [
        ("d * 0.7", "3 * 0.7", 2.1),
        ("d * 0.7", "2.1", 2.1),
        ("d * 0.1", "0.3", 0.3),
        ("d * (1 / 49) * 7", "3 / 7", 3 / 7),
    ],
)
def test_a_value_is_censored_though_rounding_parts_it_from_its_limit(formula, limit, last):
    statements = f"rate ~ Exponential(1)\nz[i] = {formula}\nz[i] ~ Censored(Exponential(rate), upper={limit})"
    density = LogJoint.of(prepare(model_of(statements, d__i=[3])))({"rate": np.array([2.0])})
    assert_allclose(density, -2 - 2 * last)


def test_whether_a_value_is_censored_must_be_known():
    statements = f"{WAITS}\nlost[i] ~ Bernoulli(0.5)"
    assert model_of(statements, wait__i=[1, None], lost__i=[0, None]).observed
    with pytest.raises(bc.BadInput, match="`right` of the censored `wait` depends on the unknown `lost`"):
        model_of(statements, wait__i=[1, 2], lost__i=[0, None])
    with pytest.raises(bc.BadInput, match="depends on the unknown `lost`"):
        model_of(statements, wait__i=[1, 2])


def test_listed_weights_find_the_dim_of_a_formula():
    model = model_of("y ~ Mixture([0.3, 0.7], Poisson(2 * m))", {"k": ["a", "b"]}, m__k=[1, 3], y=2)
    assert_allclose(np.exp(LogJoint.of(prepare(model))({})), stats.poisson.pmf(2, [2, 6]) @ [0.3, 0.7])


def test_inflated_trials_may_come_from_the_counts():
    model = model_of("y ~ ZeroInflatedBinomial(0.6, y + failed, 0.3)", y=2, failed=3)
    assert_allclose(np.exp(LogJoint.of(prepare(model))({})), 0.6 * stats.binom.pmf(2, 5, 0.3))


def test_listed_weights_do_not_lie_along_the_columns_of_a_matrix():
    statements, cov = "y[k] ~ Mixture([0.3, 0.7], MvNormal([[0, 0], [1, 2]], c))", [[1, 0.5], [0.5, 2]]
    model = model_of(statements, {"k": "1..2", "k2": "k"}, c__k__k2=cov, y__k=[0, 1])
    expected = stats.multivariate_normal.pdf([[0, 1], [-1, -1]], cov=cov) @ [0.3, 0.7]
    assert_allclose(np.exp(LogJoint.of(prepare(model))({})), expected)
