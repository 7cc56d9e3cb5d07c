"""Independent parts are solved apart, and what spans them is still right."""

import pickle

import numpy as np
import pytest
from scipy import integrate, special, stats

from bayescheck.engines.grid.parts.solving import independent_parts
from bayescheck.model.preparation import prepare
from tests.engines.grid.support import LEVELS, assert_evidence, assert_marginal, on_grid
from tests.specs import model_of

HEADS = np.array([1, 7, 4, 9, 5])
COINS = "p[g] ~ Beta(1, 1); y[g] ~ Binomial(10, p)"


def readings_by_quadrature(y):
    """The log evidence and the mean of m, for `m ~ Normal(0, 10); s ~ HalfCauchy(5); y ~ Normal(m, s)`."""
    s, n = np.geomspace(0.01, 1e5, 20_001), len(y)
    logs = stats.halfcauchy.logpdf(s, scale=5) + stats.norm.logpdf(y.mean(), 0, np.sqrt(100 + s**2 / n))
    logs -= (n - 1) * np.log(s * np.sqrt(2 * np.pi)) + np.log(n) / 2 + n * y.var() / (2 * s**2)
    weights = np.exp(logs - logs.max())
    mass = integrate.simpson(weights, x=s)
    return logs.max() + np.log(mass), integrate.simpson(weights * y.mean() / (1 + s**2 / n / 100), x=s) / mass


@pytest.mark.parametrize("is_long", [False, True])
def test_groups_of_readings_far_from_the_prior(is_long):
    y = np.random.default_rng(1).normal([[250], [240], [3], [260]], 3, (4, 100)).round()
    priors = "m[g] ~ Normal(0, 10); s[g] ~ HalfCauchy(5)"
    if is_long:
        statements = f"{priors}; y[row] ~ Normal(m[group], s[group])"
        posterior = on_grid(
            statements, dims={"g": [0, 1, 2, 3]}, y__row=y.T.ravel(), group__row=[0, 1, 2, 3] * 100
        )
    else:
        posterior = on_grid(f"{priors}; y[g, i] ~ Normal(m, s)", y__g__i=y)
    evidences, means = np.array([readings_by_quadrature(row) for row in y]).T
    marginal = posterior.marginals["m"]
    found, sds = marginal.moments()
    np.testing.assert_array_less(np.abs(found - means), marginal.error * sds)
    assert_evidence(posterior, evidences.sum())


def test_cells_keep_their_places_and_their_draws_are_independent():
    ask = ["P(p[1] > 0.5)", "P(p[1] > p[3])"]
    statements = f"{COINS}; next[g] ~ Bernoulli(p); total = sum(p, g)"
    posterior = on_grid(statements, {"ess": 4000}, ask=ask, y__g=HEADS)
    distributions = [stats.beta(1 + heads, 11 - heads) for heads in HEADS]
    for cell, frozen in enumerate(distributions):
        assert_marginal(posterior, "p", frozen, cell)
    assert_evidence(posterior, -5 * np.log(11))
    np.testing.assert_allclose(posterior.marginals["next"].table()[1][:, 1], (1 + HEADS) / 12, atol=1e-4)
    within, across = (posterior.answers[text] for text in ask)
    assert within.value == pytest.approx(distributions[1].sf(0.5), abs=within.error)
    truth = integrate.quad(lambda x: distributions[1].pdf(x) * distributions[3].cdf(x), 0, 1)[0]
    assert across.value == pytest.approx(truth, abs=5 * across.mcse)
    variance = sum(frozen.var() for frozen in distributions)
    assert posterior.draws.values["total"].var() == pytest.approx(variance, rel=5 * np.sqrt(2 / 4000))


def test_a_missing_cell_a_requirement_and_a_finite_part():
    statements = f"{COINS}; require p > 0.5; z ~ Bernoulli(0.2); w ~ Bernoulli(0.9 if z else 0.1)"
    posterior = on_grid(statements, y__g=[7, None, 4, 9], w=1)
    kept = 2 * stats.beta.sf(0.5, [8, 5, 10], [4, 7, 2]) / 11
    assert_evidence(posterior, np.log(kept).sum() + np.log(0.26))
    assert_marginal(posterior, "p", stats.uniform(0.5, 0.5), cell=1)
    assert posterior.marginals["z"].moments()[0] == pytest.approx(0.18 / 0.26)


def test_a_group_with_no_rows_keeps_its_prior():
    statements = "m[g] ~ Normal(0, 1); s[g] ~ Exponential(1); y[row] ~ Normal(m[group], s[group])"
    posterior = on_grid(statements, dims={"g": ["a", "b", "c"]}, y__row=[1, 2, 0, 3], group__row=list("aacc"))
    assert_marginal(posterior, "m", stats.norm(), cell=1)
    assert_marginal(posterior, "s", stats.expon(), cell=1)


def test_each_row_of_a_table_of_shares():
    counts = np.array([[3, 1, 6], [0, 5, 5]])
    posterior = on_grid("p[g, k] ~ Dirichlet(1); y[g, k] ~ Multinomial(10, p)", y__g__k=counts)
    for cell, count in enumerate(counts.ravel()):
        assert_marginal(posterior, "p", stats.beta(1 + count, 12 - count), cell)
    assert_evidence(posterior, -2 * np.log(special.comb(12, 2)))


@pytest.mark.parametrize(
    ("lines", "count"),
    [
        ("y[g] ~ Normal(a, 1)", 4),
        ("s ~ HalfNormal(1); y[g] ~ Normal(a, s)", 0),
        ("y[g] ~ Normal(a - mean(a, g), 1)", 0),
        ("y[g] ~ Normal(a, 1); require a[0] < a[1]", 3),
        ("y[g] ~ Normal(a + a[other], 1)", 2),
        ("k ~ DiscreteUniform(0, 3); y[g] ~ Normal(a[k], 1)", 0),
        ("y[g] ~ Normal(a[0] if other > 1 else a[1], 1)", 4),
        ("z ~ Bernoulli(0.5); y[g] ~ Normal(a[0] if z else a[1], 1)", 3),
    ],
)
def test_whatever_reads_two_cells_ties_them(lines, count):
    statements = f"a[g] ~ Normal(0, 1); {lines}".replace("; ", "\n")
    data = {"other__g": [1, 0, 3, 2]} if "other" in lines else {}
    model = model_of(statements, y__g=[1, 2, 3, 4], **data)
    assert len(independent_parts(prepare(model))) == count


def test_groups_that_are_told_apart_by_if():
    y, x = np.random.default_rng(2).normal(5, 3, 40), np.arange(40) % 2
    statements = (
        "a ~ Normal(0, 10); b ~ Normal(0, 10); s ~ HalfCauchy(5); t ~ HalfCauchy(5); "
        "y[i] ~ Normal(a if x else b, s if x else t)"
    )
    posterior = on_grid(statements, y__i=y, x__i=x)
    assert posterior.diagnostics["parts"] == 2
    assert_evidence(posterior, readings_by_quadrature(y[::2])[0] + readings_by_quadrature(y[1::2])[0])


@pytest.mark.parametrize(("heads", "settings"), [(HEADS, {}), (HEADS[:1], {}), (HEADS[:1], {"points": 9})])
def test_a_posterior_pickles(heads, settings):
    posterior = on_grid(f"{COINS}; next[g] ~ Binomial(3, p); wait[g] ~ Gamma(2, p)", settings, y__g=heads)
    quantiles = {name: marginal.quantile(LEVELS) for name, marginal in posterior.marginals.items()}
    copy = pickle.loads(pickle.dumps(posterior))
    assert copy.explain() == posterior.explain() != []
    for name, expected in quantiles.items():
        np.testing.assert_array_equal(copy.marginals[name].quantile(LEVELS), expected)
