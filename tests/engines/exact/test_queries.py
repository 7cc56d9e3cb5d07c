"""Derived variables, predictions, answers and the derivation."""

import pickle

import numpy as np
import pytest
from scipy import optimize, stats

from bayescheck.conjugacy.mixtures import MixtureMarginal
from bayescheck.distributions import Frozen
from bayescheck.distributions.continuous.bounded import Beta
from bayescheck.distributions.continuous.real import Normal, StudentT
from tests.engines.exact.support import fit_of, summary_of

COIN, POSTERIOR = (
    "p ~ Beta(1, 1); y ~ Binomial(10, p); more ~ Binomial(20, p); flip ~ Bernoulli(p)",
    stats.beta(8, 4),
)
MORE = stats.betabinom(20, 8, 4)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("P(p > 0.5)", POSTERIOR.sf(0.5)),
        ("P(p > 0.9999)", POSTERIOR.sf(0.9999)),
        ("P(0.4 < p <= 0.6)", POSTERIOR.cdf(0.6) - POSTERIOR.cdf(0.4)),
        ("P(abs(p - 0.5) < 0.1)", POSTERIOR.cdf(0.6) - POSTERIOR.cdf(0.4)),
        ("P(logit(p) < 0 or 1 / p < 1.25)", POSTERIOR.cdf(0.5) + POSTERIOR.sf(0.8)),
        ("P(p / (1 - p) > 3)", POSTERIOR.sf(0.75)),
        ("P(p > 0.8, given=p > 0.5)", POSTERIOR.sf(0.8) / POSTERIOR.sf(0.5)),
        ("P(p > 1 - p)", POSTERIOR.sf(0.5)),
        ("P(0.9 * p / (0.9 * p + 0.1 * (1 - p)) > 0.9)", POSTERIOR.sf(0.5)),
        ("P(p == 0.5)", 0),
        ("E(100 * p - 1)", 100 * 8 / 12 - 1),
        ("P(flip)", 8 / 12),
        ("P(flip == 0)", 4 / 12),
        ("P(more >= 15)", MORE.sf(14)),
        ("P(more == 15 or more / 20 < 0.35)", MORE.pmf(15) + MORE.cdf(6)),
        ("E(more - 20 * p)", 0),
    ],
)
def test_questions_on_one_unknown_are_exact(question, expected):
    answer = summary_of(COIN, {"y": 7}, ask=[question])["answers"][question]
    assert answer == {"value": pytest.approx(expected, rel=1e-9, abs=1e-14 * (expected == 0)), "exact": True}


@pytest.mark.parametrize(
    "question", ["P(flip and p > 0.5)", "E(p, given=more > 10)", "E(p * flip)", "P(more > 20 * p)"]
)
def test_other_questions_come_from_draws_and_say_so(question):
    assert "mcse" in summary_of(COIN, {"y": 7}, ask=[question])["answers"][question]


def test_questions_that_mix_finite_and_continuous_unknowns():
    questions = ["P(p > 0.5 and k == 1)", "E(p, given=k == 2)", "P(k == 1, given=p > k / 4)"]
    summary = summary_of(
        "k ~ DiscreteUniform(1, 2); p ~ Beta(k, 1); y ~ Bernoulli(p)", {"y": 1}, ask=questions
    )
    one, two = 3 / 7 * (1 - 0.25**2), 4 / 7 * (1 - 0.5**3)
    expected = [3 / 7 * (1 - 0.5**2), 3 / 4, one / (one + two)]
    assert list(summary["answers"].values()) == [{"value": pytest.approx(x), "exact": True} for x in expected]


def test_a_difference_of_normals_is_exact():
    summary = summary_of(
        "a ~ Flat(); b ~ Flat(); x ~ Normal(a, 3); y ~ Normal(b, 4); gap = a - b",
        {"x": 7, "y": 2},
        ask=["P(a > b)"],
    )
    assert summary["variables"]["gap"]["form"] == "Normal(5, 5)"
    assert summary["answers"]["P(a > b)"] == {"value": pytest.approx(stats.norm.cdf(1)), "exact": True}


@pytest.mark.parametrize(
    ("statements", "frozen"),
    [
        ("p ~ Beta(1, 1); y ~ Binomial(5, p); new ~ Binomial(5000, 1 - p)", stats.betabinom(5000, 4, 3)),
        ("p ~ Beta(2, 3); new ~ Binomial(9, p); y ~ Poisson(1)", stats.betabinom(9, 2, 3)),
        ("p ~ Beta(1, 1); y ~ Binomial(5, p); new ~ Geometric(p)", stats.betanbinom(1, 3, 4, loc=1)),
        ("p ~ Beta(1, 1); y ~ Binomial(5, p); new ~ NegativeBinomial(n=4, p=p)", stats.betanbinom(4, 3, 4)),
        ("r ~ Gamma(3, 1); y ~ Poisson(r); new ~ Poisson(4 * r)", stats.nbinom(5, 1 / 3)),
        ("r ~ Gamma(3, 1); y ~ Exponential(r); new ~ Exponential(r)", stats.lomax(4, scale=3)),
        ("t ~ Gamma(3, 1); y ~ Normal(0, tau=t); new ~ Normal(1, tau=t)", stats.t(7, 1, (3 / 3.5) ** 0.5)),
        ("m ~ Flat(); y ~ Normal(m, 1); a ~ Normal(m, 2); new ~ Normal(a, 2)", stats.norm(2, 3)),
        ("m ~ Flat(); y ~ Normal(m, 0.3); new ~ LogNormal(m, 0.4)", stats.lognorm(0.5, scale=np.exp(2))),
        ("k ~ DiscreteUniform(0, 2); y ~ Binomial(k, 0.5); new ~ Poisson(3 * k)", stats.poisson(6)),
    ],
)
def test_standard_predictives(statements, frozen):
    new = summary_of(statements, {"y": 2})["variables"]["new"]
    found = [new[figure] for figure in ("mean", "sd", "lower", "median", "upper")]
    if hasattr(frozen, "pmf"):
        assert frozen.pmf(new["mode"]) == pytest.approx(frozen.pmf(np.arange(5001)).max())
    assert new["exact"] and found == pytest.approx(
        [frozen.mean(), frozen.std(), *frozen.ppf([0.025, 0.5, 0.975])]
    )


@pytest.mark.parametrize(
    ("statements", "has"),
    [
        ("p ~ Beta(1, 1); y ~ Binomial(5, p); d = (1 - p) / p", (False, False)),
        ("p ~ Beta(2, 1); y ~ Binomial(5, p); d = (1 - p) / p", (True, False)),
        ("p ~ Beta(1, 1); y ~ Binomial(5, p); d = p / (1 - p)", (True, True)),
        ("p ~ Beta(0.001, 1); y ~ Binomial(5, p); d = log(p + 1e-300)", (True, True)),
        ("p ~ Beta(1, 1); q ~ Beta(1, 1); y ~ Binomial(5, p); d = (q - p) / p", (False, False)),
        ("a ~ Normal(3, 1); b ~ Normal(3, 1); y ~ Normal(a + b, 1); d = a / b", (False, False)),
        ("p ~ Beta(1, 1); y ~ Binomial(5, p); new ~ Bernoulli(p); d = new / sqrt(p)", (True, True)),
        ("v ~ InverseGamma(0.5, 1); y ~ Normal(1, sqrt(v)); d = sqrt(v)", (True, False)),
    ],
)
def test_moments_that_do_not_exist_are_not_reported(statements, has):
    summary = summary_of(statements, {"y": 0}, ask=["E(d)"])
    d = summary["variables"]["d"]
    assert (d["mean"] is not None, d["sd"] is not None) == has
    assert (summary["answers"]["E(d)"]["value"] is not None) == has[0]


@pytest.mark.parametrize(
    ("frozen", "reference"),
    [
        (Frozen(Normal, np.array([[-50.0, 3]]), np.array([[1, 1e-3]])), stats.norm([-50, 3], [1, 1e-3])),
        (Frozen(StudentT, np.ones((1, 2)), np.array([[0.0, 1e6]]), np.ones((1, 2))), stats.cauchy([0, 1e6])),
        (Frozen(Beta, np.array([[0.01, 30]]), np.array([[5, 2.0]])), stats.beta([0.01, 30], [5, 2])),
    ],
)
def test_quantiles_of_awkward_mixtures(frozen, reference):
    weights, levels = np.array([0.3, 0.7]), np.array([0.01, 0.29, 0.31, 0.9999])
    found = MixtureMarginal(frozen, weights).quantile(levels)[0]
    assert reference.cdf(found[:, None]) @ weights == pytest.approx(levels, rel=1e-9)


def test_shortest_interval():
    start = optimize.minimize_scalar(
        lambda q: POSTERIOR.ppf(q + 0.9) - POSTERIOR.ppf(q), bounds=(0, 0.1), options={"xatol": 1e-10}
    ).x
    found = fit_of(COIN, {"y": 7}).posterior.marginals["p"].shortest(0.9)[0]
    assert found == pytest.approx(POSTERIOR.ppf([start, start + 0.9]), abs=1e-6)


def test_the_derivation_shows_the_arithmetic():
    assert fit_of(COIN, {"y": 7}).posterior.explain()[0].table[1] == (
        "p",
        "Beta(1, 1)",
        "Beta(1 + 7, 1 + 3)",
        "Beta(8, 4)",
    )


def test_the_derivation_shows_the_table_of_bayes_rule():
    fit = fit_of(
        "urn ~ Categorical(over=u); red ~ Bernoulli(0.75 if urn == 'A' else 0.5)",
        {"red": 1},
        {"u": ["A", "B"]},
    )
    assert fit.posterior.explain()[0].table == (
        ("urn", "prior", "likelihood", "product", "posterior"),
        ("A", "0.5", "0.75", "0.375", "0.6"),
        ("B", "0.5", "0.5", "0.25", "0.4"),
    )


def test_the_posterior_pickles():
    statements = COIN + "; k ~ DiscreteUniform(1, 3); z ~ Poisson(k); life ~ Weibull(2, k); t ~ Poisson(3)"
    posterior = fit_of(statements, data={"y": 7, "z": 2}).posterior
    copy = pickle.loads(pickle.dumps(posterior))
    assert copy.explain() == posterior.explain() != []
    assert {"p", "k", "more", "life", "t"} <= copy.marginals.keys()
    for name, marginal in posterior.marginals.items():
        levels = np.array([0.1, 0.5])
        np.testing.assert_equal(copy.marginals[name].quantile(levels), marginal.quantile(levels))
        assert copy.marginals[name].forms() == marginal.forms()
