"""Imperfect tests against Gauss-Legendre quadrature, which is exact for their polynomial densities."""

import numpy as np
import pytest
from scipy import integrate, stats

from bayescheck.errors import NotApplicable
from tests.engines.exact.support import assert_matches_brute_force, brute_force, fit_of, model_of, summary_of

PRIORS = "p ~ Beta(1, 2); se ~ Beta(5, 2); sp ~ Beta(6, 1)"


@pytest.mark.parametrize(
    "chance",
    [
        "p * se + (1 - p) * (1 - sp)",
        "1 - sp + p * (se + sp - 1)",
        "1 - (sp - sp * p + p - p * se)",
        "(2 * se * p + 2 * (p - 1) * (sp - 1)) / 2",
        "se * sp * p",
        "se * sp * (p ** 3 + (1 - p) ** 3)",
        "se * sp * (1 - 3 * p + 3 * p ** 2)",
        "se * (1 - (1 - p) ** 3) + 0 * sp",
        "p ** 2 / 2 + se * sp / 2",
    ],
)
def test_any_arrangement_of_the_probability(chance):
    assert_matches_brute_force(model_of(f"{PRIORS}; y ~ Binomial(12, {chance})", {"y": 4}))


@pytest.mark.parametrize(
    ("statements", "data", "dims"),
    [
        (
            "p[g] ~ Beta(1, 1); se ~ Beta(5, 2); y[g] ~ Binomial(9, p * se + 0.05 * (1 - p))",
            {"y[g]": [2, 7]},
            None,
        ),
        (
            "p[g] ~ Beta(1, 1); y[i] ~ Binomial(9, 0.1 + 0.8 * p[at])",
            {"y[i]": [2, 7, 9], "at[i]": [0, 0, 1]},
            {"g": "0..2"},
        ),
        (
            "p ~ Beta(1, 1); y[i] ~ Bernoulli(1 - (1 - p) ** size)",
            {"y[i]": [1, 0, 1, 1], "size[i]": [5, 3, 1, 8]},
            None,
        ),
        (
            "p ~ Beta(1, 1); y[k] ~ Multinomial(9, [p ** 2, 2 * p * (1 - p), (1 - p) ** 2])",
            {"y[k]": [2, 3, 4]},
            None,
        ),
        (
            "p ~ Beta(1, 1); y[k] ~ Multinomial(20, [1 / 2 + p / 4, (1 - p) / 4, (1 - p) / 4, p / 4])",
            {"y[k]": [12, 2, 2, 4]},
            None,
        ),
        ("p ~ Beta(1, 1); y[i] ~ Categorical([p, 1 - p], over=k)", {"y[i]": [0, 1, 1]}, {"k": "0..1"}),
        ("p ~ Beta(1, 1); y[i] ~ Categorical([p / 2, 1 - p / 2], over=k)", {"y[i]": [0, 1]}, {"k": "0..1"}),
        (
            "p ~ Beta(1, 1); z[i] ~ Categorical([p * p, 1 - p * p], over=k); y[i] ~ Poisson(1 + z)",
            {"y[i]": [0, 1, 4]},
            {"k": "0..1"},
        ),
        ("p ~ Beta(1, 1); s[t] ~ Beta(3, 1); y ~ Geometric(p * prod(s, t))", {"y": 6}, {"t": "0..1"}),
        (
            f"{PRIORS}; z[i] ~ Bernoulli(p); y[i, t] ~ Bernoulli(se * z + (1 - sp) * (1 - z) * p)",
            {"y[i, t]": [[1, 1], [0, 1], [0, 1]]},
            None,
        ),
    ],
)
def test_plates_pools_and_tables(statements, data, dims):
    assert_matches_brute_force(model_of(statements, data, dims), nodes=16)


def test_quantiles_and_mode_of_the_mixture():
    p = summary_of("p ~ Beta(1, 1); y ~ Binomial(1000, 0.9 * p + 0.05 * (1 - p))", {"y": 120})["variables"][
        "p"
    ]
    apparent = stats.beta(121, 881)
    levels = apparent.cdf(0.05) + np.array([0.025, 0.5, 0.975]) * apparent.sf(0.05)
    assert [p["lower"], p["median"], p["upper"]] == pytest.approx(
        (apparent.ppf(levels) - 0.05) / 0.85, abs=1e-10
    )
    assert p["mode"] == pytest.approx((0.12 - 0.05) / 0.85, abs=1e-6 * p["sd"])


def test_a_hidden_status_for_each_patient_is_the_same_as_the_count():
    hidden = fit_of(
        f"{PRIORS}; ill[i] ~ Bernoulli(p); y[i] ~ Bernoulli(se if ill else 1 - sp)",
        {"y[i]": [1] * 9 + [0] * 31},
    )
    counted = model_of(f"{PRIORS}; y ~ Binomial(40, p * se + (1 - p) * (1 - sp))", {"y": 9})
    values, weights, _ = brute_force(counted)
    p, se, sp = (values[name] for name in ("p", "se", "sp"))
    assert hidden.posterior.marginals["p"].moments()[0] == pytest.approx(p @ weights)
    ill = hidden.posterior.marginals["ill"].moments()[0]
    assert ill[0] == pytest.approx(p * se / (p * se + (1 - p) * (1 - sp)) @ weights)
    assert ill[-1] == pytest.approx(p * (1 - se) / (p * (1 - se) + (1 - p) * sp) @ weights)


def test_the_weight_of_two_known_components():
    y = np.random.default_rng(1).normal(1, 2, size=60)
    summary = summary_of("p ~ Beta(1, 1); z[i] ~ Bernoulli(p); y[i] ~ Normal(3 * z, 1)", {"y[i]": y})
    area = integrate.fixed_quad(
        lambda p: np.prod(np.outer(stats.norm(3).pdf(y), p) + np.outer(stats.norm.pdf(y), 1 - p), axis=0),
        0,
        1,
        n=40,
    )[0]
    assert summary["log_evidence"] == pytest.approx(np.log(area))


def test_other_parts_of_the_model_are_solved_apart():
    parts = """p ~ Beta(1, 1); y ~ Binomial(5, p / 2)
        q ~ Beta(1, 1); k ~ Bernoulli(0.4); w ~ Binomial(5, q if k else 0.2)"""
    assert_matches_brute_force(model_of(parts, {"y": 1, "w": 3}))


def test_too_many_terms_are_declined_before_any_is_made():
    with pytest.raises(NotApplicable, match=r"`p`.* 1e11 terms"):
        summary_of(f"{PRIORS}; y ~ Binomial(1e6, p * se + (1 - p) * (1 - sp))", {"y": 100_000})


def test_the_next_result_is_predicted_exactly():
    chance = "p * se + (1 - p) * (1 - sp)"
    statements = f"{PRIORS}; y ~ Binomial(12, {chance}); flip ~ Bernoulli({chance}); ill ~ Binomial(2, p)"
    assert {"flip", "ill"} <= assert_matches_brute_force(
        model_of(statements, {"y": 4})
    ).posterior.marginals.keys()


def test_large_pools_keep_their_digits():
    sizes, results = np.array([400, 250, 120, 57, 30, 1]), np.array([1, 1, 0, 1, 0, 0])
    statements = "p ~ Beta(1, 1); y[i] ~ Bernoulli(0.9 * (1 - (1 - p) ** size))"
    assert_matches_brute_force(model_of(statements, {"size[i]": sizes, "y[i]": results}), nodes=440)
