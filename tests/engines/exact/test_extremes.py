"""Huge counts, tiny shapes, no data, and data that cannot be."""

import math

import numpy as np
import pytest
from scipy import stats

from bayescheck.errors import BadInput, ImpossibleData, NotApplicable
from tests.engines.exact.support import fit_of, summary_of

N = 10**12


@pytest.mark.parametrize("heads", [0, 7, N // 3, N - 7, N])
def test_uniform_coin_gives_every_count_of_a_trillion_the_same_evidence(heads):
    summary = summary_of(f"p ~ Beta(1, 1); y ~ Binomial({N}, p)", {"y": heads})
    assert summary["log_evidence"] == pytest.approx(-math.log(N + 1), abs=1e-8)
    assert summary["variables"]["p"]["mean"] == pytest.approx((heads + 1) / (N + 2), rel=1e-14)


def test_quantiles_at_a_trillion_are_those_of_the_normal_limit():
    p = summary_of(f"p ~ Beta(1, 1); y ~ Binomial({N}, p)", {"y": N // 2})["variables"]["p"]
    assert (p["upper"] - 0.5) / p["sd"] == pytest.approx(stats.norm.ppf(0.975), abs=1e-6)


@pytest.mark.parametrize(
    ("statements", "data", "expected"),
    [
        (f"r ~ Exponential(1); y ~ Poisson({N} * r)", {"y": N}, -math.log(N + 1) - N * math.log1p(1 / N)),
        (
            f"s[k] ~ Dirichlet(1); y[k] ~ Multinomial({N}, s)",
            {"y[k]": [N // 2 - 3, N // 2, 3]},
            math.log(2 / (N + 1) / (N + 2)),
        ),
        (f"p ~ Beta(1, 1); y ~ NegativeBinomial(n={N}, p=p)", {"y": N}, math.log(N / (2 * N) / (2 * N + 1))),
        (
            f"fair ~ Bernoulli(0.5); p ~ Beta(1, 1); y ~ Binomial({N}, 0.5 if fair else p)",
            {"y": N // 2},
            math.log((math.sqrt(2 / math.pi / N) + 1 / (N + 1)) / 2),
        ),
        (f"p ~ Beta({N}, {N}); y ~ Bernoulli(p)", {"y": 1}, math.log(0.5)),
        (
            f"s ~ Beta(1, 1); p ~ Beta(1, 1); y ~ Binomial({N}, s); z ~ Bernoulli(p * s)",
            {"y": N // 2, "z": 0},
            math.log(0.75 / (N + 1)),
        ),
    ],
)
def test_evidence_keeps_its_digits_at_a_trillion(statements, data, expected):
    assert summary_of(statements, data)["log_evidence"] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("heads", [0, 4, 10])
def test_shapes_of_a_thousandth(heads):
    fit = fit_of("p ~ Beta(0.001, 0.001); y ~ Binomial(10, p)", {"y": heads})
    assert fit.posterior.log_evidence == pytest.approx(
        stats.betabinom(10, 0.001, 0.001).logpmf(heads), abs=1e-9
    )
    assert np.isfinite(fit.posterior.draws.values["p"]).all()
    rate = summary_of("r ~ Gamma(0.001, 0.001); y ~ Poisson(r)", {"y": heads})
    assert rate["log_evidence"] == pytest.approx(stats.nbinom(0.001, 0.001 / 1.001).logpmf(heads), abs=1e-9)


@pytest.mark.parametrize(
    ("prior", "frozen"),
    [
        ("Beta(2, 5)", stats.beta(2, 5)),
        ("Uniform(2, 5)", stats.uniform(2, 3)),
        ("Triangular(lower=0, c=1, upper=4)", stats.triang(0.25, 0, 4)),
        ("Exponential(2)", stats.expon(0, 0.5)),
        ("InverseGamma(1.5, 2)", stats.invgamma(1.5, scale=2)),
        ("Pareto(0.5, 2)", stats.pareto(0.5, scale=2)),
        ("Weibull(2, 3)", stats.weibull_min(2, scale=3)),
        ("HalfNormal(2)", stats.halfnorm(0, 2)),
        ("LogNormal(1, 0.5)", stats.lognorm(0.5, scale=math.e)),
        ("StudentT(3, mu=1, sigma=2)", stats.t(3, 1, 2)),
        ("Cauchy(1, 2)", stats.cauchy(1, 2)),
        ("HalfCauchy(2)", stats.halfcauchy(0, 2)),
        ("Poisson(4000)", stats.poisson(4000)),
        ("Geometric(0.2)", stats.geom(0.2)),
        ("NegativeBinomial(mu=6, alpha=2)", stats.nbinom(2, 0.25)),
        ("Binomial(20, 0.3)", stats.binom(20, 0.3)),
        ("Binomial(1e9, 0.3)", stats.binom(10**9, 0.3)),
        ("BetaBinomial(n=2000, alpha=2, beta=3)", stats.betabinom(2000, 2, 3)),
        ("HyperGeometric(50, 20, 10)", stats.hypergeom(50, 20, 10)),
        ("DiscreteUniform(1, 99999)", stats.randint(1, 100_000)),
    ],
)
def test_with_no_data_the_prior_is_the_posterior(prior, frozen):
    summary = summary_of(f"x ~ {prior}")
    x = summary["variables"]["x"]
    expected = [frozen.mean(), frozen.std(), *frozen.ppf([0.025, 0.5, 0.975])]
    found = [x[figure] for figure in ("mean", "sd", "lower", "median", "upper")]
    assert found == [pytest.approx(value, rel=1e-9) if np.isfinite(value) else None for value in expected]
    assert x["exact"] and summary["log_evidence"] == 0


@pytest.mark.parametrize(
    ("statements", "data", "words"),
    [
        ("n ~ DiscreteUniform(1, 5); y ~ Binomial(2 * n, 1)", {"y": 3}, "`y` have probability zero, "),
        ("a ~ Bernoulli(0.5); x ~ Bernoulli(a); y ~ Bernoulli(a)", {"x": 1, "y": 0}, "`y` .* together with"),
        ("r ~ Gamma(1, 1); y[i] ~ Poisson(r * t)", {"t[i]": [1, 0, 1], "y[i]": [1, 2, None]}, "`y` have"),
        (
            "p ~ Beta(1, 1); q ~ Beta(1, 1); y[i] ~ Bernoulli(p * q * t)",
            {"t[i]": [1, 0], "y[i]": [0, 1]},
            "`y` have",
        ),
    ],
)
def test_impossible_data_is_refused_by_name(statements, data, words):
    with pytest.raises(ImpossibleData, match=words):
        fit_of(statements, data)


def test_a_requirement_that_never_holds_is_refused():
    with pytest.raises(BadInput, match="can never hold"):
        fit_of("a ~ Bernoulli(0.5); b ~ Bernoulli(a); require b > a")


def test_too_many_states_are_declined_before_any_is_visited():
    with pytest.raises(NotApplicable, match=r"`z` .* about 1e60 joint states"):
        fit_of(
            "z[i] ~ Bernoulli(0.5); m[k] ~ Normal(0, 9); y[i] ~ Normal(m[z], 1)",
            {"y[i]": np.arange(200)},
            {"k": [0, 1]},
        )


def test_a_hierarchy_with_no_data_has_exact_tops_and_draws_below():
    summary = summary_of("m ~ Beta(2, 2); k ~ Gamma(2, 0.1); p ~ Beta(mu=m, nu=k); y ~ Binomial(9, p)")
    assert [entry["exact"] for entry in summary["variables"].values()] == [True, True, False, False]


def test_a_flat_prior_that_no_data_bears_on_is_refused():
    with pytest.raises(BadInput, match="`m` has a Flat prior"):
        fit_of("m ~ Flat(); y ~ Normal(0, 1)", {"y": 0})
