"""Each conjugate pair against numerical integration of SciPy's densities, and the near misses."""

# One pair a line reads best.
# ruff: noqa: E501

import numpy as np
import pytest
from scipy import integrate, stats

from bayescheck.errors import NotApplicable
from tests.engines.exact.support import summary_of

COUNTS, TIMES, SIZES = np.array([3, 1, 4]), np.array([0.7, 2.5, 1.2]), np.array([1.5, 2.0, 0.5])
BETA, GAMMA, INVERSE = stats.beta(2, 3), stats.gamma(3, scale=1 / 2), stats.invgamma(3, scale=2)

PAIRS = [
    ("Beta(2, 3)", BETA, "Bernoulli(x)", [1, 0, 1], lambda x: stats.bernoulli(x), "Beta(4, 4)"),
    ("Beta(mu=0.4, nu=5)", BETA, "Binomial(5, 1 - x)", COUNTS, lambda x: stats.binom(5, 1 - x), "Beta(9, 11)"),
    ("Beta(mu=0.4, sigma=0.2)", BETA, "Geometric(x)", COUNTS, stats.geom, "Beta(5, 8)"),
    ("Uniform(0, 1)", stats.uniform(), "NegativeBinomial(n=2.5, p=x)", COUNTS, lambda x: stats.nbinom(2.5, x), "Beta(8.5, 9)"),
    ("Beta(2, 3)", BETA, "Bernoulli(logit_p=logit(x))", [1, 0, 1], stats.bernoulli, "Beta(4, 4)"),
    ("Gamma(3, 2)", GAMMA, "Poisson(x * c)", COUNTS, lambda x: stats.poisson(x * SIZES), "Gamma(11, 6)"),
    ("Gamma(3, 2)", GAMMA, "Poisson(exp(log(x) + log(c)))", COUNTS, lambda x: stats.poisson(x * SIZES), "Gamma(11, 6)"),
    ("Exponential(scale=4)", stats.expon(0, 4), "Poisson(x / 2)", COUNTS, lambda x: stats.poisson(x / 2), "Gamma(9, 1.75)"),
    ("Gamma(mu=2, sigma=1)", stats.gamma(4, scale=0.5), "Exponential(x)", TIMES, lambda x: stats.expon(0, 1 / x), "Gamma(7, 6.4)"),
    ("Gamma(3, 2)", GAMMA, "Exponential(scale=1 / x)", TIMES, lambda x: stats.expon(0, 1 / x), "Gamma(6, 6.4)"),
    ("ChiSquared(3)", stats.chi2(3), "Poisson(x)", COUNTS, stats.poisson, "Gamma(9.5, 3.5)"),
    ("Gamma(3, 2)", GAMMA, "Gamma(c, x)", TIMES, lambda x: stats.gamma(SIZES, scale=1 / x), "Gamma(7, 6.4)"),
    ("Gamma(3, 2)", GAMMA, "InverseGamma(2, x)", TIMES, lambda x: stats.invgamma(2, scale=x), "Gamma(9, 4.6619)"),
    ("Gamma(3, 2)", GAMMA, "Normal(1, tau=x)", TIMES, lambda x: stats.norm(1, x**-0.5), "Gamma(4.5, 3.19)"),
    ("Gamma(3, 2)", GAMMA, "Normal(1, 1 / sqrt(x))", TIMES, lambda x: stats.norm(1, x**-0.5), "Gamma(4.5, 3.19)"),
    ("Gamma(3, 2)", GAMMA, "HalfNormal(tau=x)", TIMES, lambda x: stats.halfnorm(0, x**-0.5), "Gamma(4.5, 6.09)"),
    ("Gamma(3, 2)", GAMMA, "Pareto(x, 0.5)", TIMES, lambda x: stats.pareto(x, scale=0.5), "Gamma(6, 4.82138)"),
    ("InverseGamma(3, 2)", INVERSE, "Normal(1, x ** 0.5)", TIMES, lambda x: stats.norm(1, x**0.5), "InverseGamma(4.5, 3.19)"),
    ("InverseGamma(3, 2)", INVERSE, "LogNormal(0, tau=c / x)", TIMES, lambda x: stats.lognorm((x / SIZES) ** 0.5), None),
    ("InverseGamma(3, 2)", INVERSE, "Exponential(scale=x)", TIMES, lambda x: stats.expon(0, x), "InverseGamma(6, 6.4)"),
    ("InverseGamma(3, 2)", INVERSE, "Weibull(2, sqrt(x))", TIMES, lambda x: stats.weibull_min(2, scale=x**0.5), "InverseGamma(6, 10.18)"),
    ("Pareto(2, 1)", stats.pareto(2), "Uniform(0, x)", TIMES, lambda x: stats.uniform(0, x), "Pareto(5, 2.5)"),
    ("Pareto(2, 4)", stats.pareto(2, scale=4), "Uniform(0, x)", TIMES, lambda x: stats.uniform(0, x), "Pareto(5, 4)"),
    ("Normal(1, tau=0.25)", stats.norm(1, 2), "Normal(3 - c * x, 2)", TIMES, lambda x: stats.norm(3 - SIZES * x, 2), None),
    ("Normal(1, 2)", stats.norm(1, 2), "LogNormal(x, c)", TIMES, lambda x: stats.lognorm(SIZES, scale=np.exp(x)), None),
]  # fmt: skip


@pytest.mark.parametrize(
    ("prior", "frozen", "likelihood", "y", "given", "form"), PAIRS, ids=[f"{p[0]}-{p[2]}" for p in PAIRS]
)
def test_pair_matches_numerical_integration(prior, frozen, likelihood, y, given, form):
    data = {"y[i]": y} | (
        {"c[i]": SIZES} if " c" in likelihood or "(c" in likelihood or "=c" in likelihood else {}
    )
    summary = summary_of(f"x ~ {prior}; y[i] ~ {likelihood}", data)
    x = summary["variables"]["x"]

    def area(power, upper=None):
        def integrand(points):
            at = given(points[..., None])
            return (
                points**power
                * frozen.pdf(points)
                * np.prod((at.pmf if hasattr(at, "pmf") and y is not TIMES else at.pdf)(y), -1)
            )

        lower = max(frozen.support()[0], TIMES.max() if "Pareto" in prior else -30)
        upper = (30 if prior.startswith("Normal") else frozen.support()[1]) if upper is None else upper
        return integrate.tanhsinh(integrand, lower + 1e-14, upper, rtol=1e-10, minlevel=6).integral

    total = area(0)
    assert summary["log_evidence"] == pytest.approx(np.log(total), abs=1e-8)
    assert x["mean"] == pytest.approx(area(1) / total, rel=1e-7)
    assert x["sd"] ** 2 + x["mean"] ** 2 == pytest.approx(area(2) / total, rel=1e-7)
    assert area(0, x["upper"]) / total == pytest.approx(0.975, abs=1e-7)
    assert x["exact"] and x["form"] == (form or x["form"])


@pytest.mark.parametrize(
    "statements",
    [
        "x ~ Beta(2, 3); y ~ Bernoulli(sqrt(x))",
        "x ~ Beta(2, 3); y ~ Bernoulli(2 * x)",
        "x ~ Beta(2, 3); y ~ Bernoulli(logit_p=x)",
        "x ~ Beta(2, 3); y ~ Bernoulli(x if x > 0.5 else 0.5)",
        "x ~ Beta(2, 3); y ~ Poisson(x)",
        "x ~ Beta(2, 3); y ~ Truncated(Binomial(5, x), lower=1)",
        "x ~ Beta(2, 3); y ~ Bernoulli(x); require x > 0.2",
        "x ~ Truncated(Beta(2, 3), upper=0.9); y ~ Bernoulli(x)",
        "x ~ Uniform(0, 0.9); y ~ Bernoulli(x)",
        "x ~ Gamma(2, 3); y ~ Poisson(x + 1)",
        "x ~ Gamma(2, 3); y ~ Poisson(x ** 2)",
        "x ~ Gamma(2, 3); y ~ Poisson(x * x)",
        "x ~ Gamma(2, 3); y ~ Exponential(scale=x)",
        "x ~ Gamma(2, 3); y ~ Normal(0, x)",
        "x ~ Gamma(2, 3); y ~ Normal(x, tau=x)",
        "x ~ Gamma(2, 3); y ~ Gamma(x, 1)",
        "x ~ Gamma(2, 3); y ~ Gamma(mu=x, sigma=1)",
        "x ~ Gamma(2, 3); y ~ Bernoulli(x)",
        "x ~ Gamma(2, 3); w ~ Gamma(2, 3); y ~ Poisson(x + w)",
        "x ~ Gamma(2, 3); w ~ Gamma(2, 3); y ~ Poisson(5 + x - w)",
        "x ~ Gamma(2, 3); y ~ Poisson(5 + x ** 2 - x)",
        "x ~ Gamma(2, 3); w ~ Gamma(2, x); y ~ Poisson(w)",
        "x ~ InverseGamma(2, 3); y ~ Normal(0, x)",
        "x ~ InverseGamma(2, 3); y ~ Normal(0, sqrt(x + 1))",
        "x ~ InverseGamma(2, 3); m ~ Normal(0, 10); y ~ Normal(m, sqrt(x))",
        "x ~ Pareto(2, 3); y ~ Uniform(-x, x)",
        "x ~ Pareto(2, 3); y ~ Uniform(0, x + 1)",
        "x ~ Normal(0, 1); y ~ Normal(sqrt(x ** 2), 1)",
        "x ~ Normal(0, 1); y ~ Normal(sqrt(x) ** 2, 1)",
        "x ~ Normal(0, 1); y ~ Normal(exp(log(x)), 1)",
        "x ~ Normal(0, 1); y ~ Normal(1 / x, 1)",
        "x ~ Normal(0, 1); y ~ Normal(x, abs(x))",
        "x ~ Normal(0, 1); y ~ StudentT(4, mu=x)",
        "x ~ Normal(0, 1); y ~ Truncated(Normal(x, 1), lower=0)",
        "x ~ Normal(0, 1); w ~ Normal(0, 1); y ~ Normal(x * w, 1)",
        "x ~ Truncated(Normal(0, 1), lower=0); y ~ Normal(x, 1)",
        "x ~ Gamma(2, 3); y ~ Censored(Exponential(x), lower=1)",
        "x ~ Gamma(2, 3); y ~ Censored(Gamma(2, x), upper=1)",
        "x ~ Gamma(2, 3); y ~ HurdlePoisson(psi=0.5, mu=x)",
        "x ~ Beta(2, 3); y ~ ZeroInflatedPoisson(psi=x, mu=2)",
        "x ~ Normal(0, 1); y ~ Censored(Normal(x, 1), upper=1)",
        "x ~ Normal(0, 1); y ~ Mixture([0.5, 0.5], [Normal(x, 1), Normal(0, 1)])",
        "x ~ Poisson(3); y ~ Binomial(x, 0.5)",
    ],
)
def test_near_miss_is_declined_by_name(statements):
    with pytest.raises(NotApplicable, match="`x`"):
        summary_of(statements, {"y": 1})


def test_dirichlet_rows_gather_by_label_and_skip_missing_cells():
    summary = summary_of(
        "share[site, kind] ~ Dirichlet([1, 2, 3]); seen[i] ~ Categorical(weights=share[where], over=kind)",
        {"where[i]": [1, 1, 2, 1], "seen[i]": ["a", "c", "b", None]},
        {"site": [1, 2, 3], "kind": ["a", "b", "c"]},
    )
    forms = [summary["variables"][f"share[{site},a]"]["form"] for site in (1, 2, 3)]
    assert forms == ["Beta(2, 6)", "Beta(1, 6)", "Beta(1, 5)"]
    assert summary["log_evidence"] == pytest.approx(np.log(1 / 6 * 3 / 7 * 2 / 6))
    assert summary["variables"]["seen[3]"]["probs"] == pytest.approx({"a": 2 / 8, "b": 2 / 8, "c": 4 / 8})


def test_identical_rows_count_as_often_as_they_occur():
    summary = summary_of(
        "p ~ Beta(1, 1); y[i] ~ Bernoulli(p); top ~ Pareto(1, 1); u[i] ~ Uniform(0, top)",
        {"y[i]": [1] * 70 + [0] * 30, "u[i]": [2, 3] * 50},
    )
    assert [summary["variables"][name]["form"] for name in ("p", "top")] == ["Beta(71, 31)", "Pareto(101, 3)"]
    flips = stats.betabinom(100, 1, 1).logpmf(70) - stats.binom(100, 0.5).logpmf(70) + 100 * np.log(0.5)
    assert summary["log_evidence"] == pytest.approx(flips - np.log(101) - 101 * np.log(3))
