"""Normal models against the textbook matrix formulas."""

import numpy as np
import pytest
from scipy import special, stats

from bayescheck.conjugacy.blocks import find_blocks
from bayescheck.errors import BadInput
from bayescheck.model.preparation import prepare
from tests.engines.exact.support import fit_of, model_of, summary_of

RNG = np.random.default_rng(5)
GROUP, X, Y = np.arange(40) % 8, RNG.normal(size=40), RNG.normal(2, 1, size=40)
DATA, DIMS, MEMBERS = {"at[i]": GROUP, "x[i]": X, "y[i]": Y}, {"g": "0..7"}, np.eye(8)[GROUP]


def textbook(design, prior, noise=1.0):
    """The posterior mean and covariance, and the covariance of the data, for a prior with mean zero."""
    covariance = np.linalg.inv(np.linalg.inv(prior) + design.T @ design / noise)
    return covariance @ design.T @ Y / noise, covariance, design @ prior @ design.T + noise * np.eye(len(Y))


def assert_joint(fit, names, mean, covariance):
    means, sds = np.concatenate([fit.posterior.marginals[name].moments() for name in names], axis=1)
    np.testing.assert_allclose(means, mean, atol=1e-10)
    np.testing.assert_allclose(sds, np.sqrt(np.diag(covariance)), rtol=1e-10)
    draws = np.concatenate([fit.posterior.draws.values[name].reshape(-1, 4000) for name in names])
    white = np.linalg.solve(np.linalg.cholesky(covariance), draws - mean[:, None])
    products = white[:, None] * white[None]
    assert np.all(np.abs(products.mean(-1) - np.eye(len(mean))) < 5 * products.std(-1) / np.sqrt(4000))


@pytest.mark.parametrize(
    ("statements", "design", "prior"),
    [
        (
            "a[g] ~ Normal(0, 3); b ~ Normal(0, 2); y[i] ~ Normal(a[at] + b * x, 1.5)",
            np.c_[MEMBERS, X],
            np.diag([9.0] * 8 + [4]),
        ),
        (
            "a[g] ~ Normal(0, 3); b[g] ~ Normal(0, 3); y[i] ~ Normal(a[at] + b[at] * x, 1.5)",
            np.c_[MEMBERS, MEMBERS * X[:, None]],
            9 * np.eye(16),
        ),
        (
            "b ~ Normal(0, 2); a[g] ~ Normal(b, 3); y[i] ~ Normal(a[at] + 0 * x, 1.5)",
            np.c_[MEMBERS, 0 * X],
            4 + np.diag([9.0] * 8 + [0]),
        ),
        (
            "a[g] ~ Normal(0, 3); b ~ Normal(0, 3); c[g] = a - mean(a, g);"
            "y[i] ~ Normal(c[at] + b / 2 * x, 1.5)",
            np.c_[MEMBERS - 1 / 8, X / 2],
            9 * np.eye(9),
        ),
        (
            "a[g] ~ Normal(0, 3); b ~ Normal(0, 3);y[i] ~ Normal(sum(a * (g == at), g) if x > 0 else b, 1.5)",
            np.c_[MEMBERS * (X > 0)[:, None], X <= 0],
            9 * np.eye(9),
        ),
    ],
)
def test_known_variance(statements, design, prior):
    fit = fit_of(statements, DATA, DIMS, ess=4000)
    mean, covariance, spread = textbook(design, prior, 1.5**2)
    assert_joint(fit, "ab", mean, covariance)
    assert fit.posterior.log_evidence == pytest.approx(
        stats.multivariate_normal(cov=spread).logpdf(Y), abs=1e-9
    )


@pytest.mark.parametrize("variance", ["v ~ InverseGamma(3, 2)", "t ~ Gamma(3, 2); v = 1 / t"])
def test_unknown_variance(variance):
    fit = fit_of(
        f"""{variance}; a[g] ~ Normal(0, 3 * sqrt(v)); b ~ Normal(0, tau=1 / (4 * v))
        y[i] ~ Normal(a[at] + b * x, sqrt(v)); new ~ Normal(a[2] + b, sqrt(v))""",
        DATA,
        DIMS,
        ess=4000,
    )
    mean, covariance, spread = textbook(np.c_[MEMBERS, X], np.diag([9.0] * 8 + [4]))
    posterior = stats.invgamma(3 + 20, scale=2 + Y @ np.linalg.solve(spread, Y) / 2)
    assert_joint(fit, "ab", mean, covariance * posterior.mean())
    assert np.ravel(fit.posterior.marginals["v"].moments()) == pytest.approx(
        [posterior.mean(), posterior.std()]
    )
    assert fit.posterior.log_evidence == pytest.approx(
        stats.multivariate_t(shape=spread * 2 / 3, df=6).logpdf(Y)
    )
    row = np.eye(9)[2] + np.eye(9)[8]
    expected = [row @ mean, np.sqrt((1 + row @ covariance @ row) * posterior.mean())]
    assert np.ravel(fit.posterior.marginals["new"].moments()) == pytest.approx(expected)


def test_each_group_has_its_own_variance():
    statements = "v[g] ~ InverseGamma(3, 2); m[g] ~ Normal(0, sqrt(v)); y[i] ~ Normal(m[at], sqrt(v[at]))"
    summary = summary_of(statements, {"at[i]": GROUP, "y[i]": Y}, DIMS)
    apart = stats.multivariate_t(shape=(1 + np.eye(5)) * 2 / 3, df=6).logpdf(Y.reshape(5, 8).T)
    assert summary["log_evidence"] == pytest.approx(apart.sum())
    assert summary["variables"]["m[3]"]["mean"] == pytest.approx(Y[GROUP == 3].sum() / 6)


def test_flat_priors_give_least_squares_even_on_timestamps():
    summary = summary_of(
        "a ~ Flat(); b ~ Flat(); y[i] ~ Normal(a + b * x, 1)", {"x[i]": 1.7e9 + GROUP, "y[i]": Y}
    )
    b = summary["variables"]["b"]
    assert b["mean"] == pytest.approx(stats.linregress(GROUP, Y).slope, abs=1e-6 * b["sd"])
    assert b["sd"] == pytest.approx((40 * GROUP.var()) ** -0.5, rel=1e-7)
    assert summary["log_evidence"] is None


def test_a_flat_mean_takes_one_degree_of_freedom_from_the_variance():
    summary = summary_of("m ~ Flat(); v ~ InverseGamma(3, 2); y[i] ~ Normal(m, sqrt(v))", {"y[i]": Y})
    assert summary["variables"]["v"]["mean"] == pytest.approx((2 + 20 * Y.var()) / (3 + 39 / 2 - 1))


@pytest.mark.parametrize(
    "statements",
    [
        "a ~ Flat(); b ~ Flat(); y[i] ~ Normal(a * x + 0.3 * b * x + at, 1)",
        "a ~ Flat(); b[g] ~ Flat(); y[i] ~ Normal(a + b[at] + x, 1)",
        "b[g] ~ Flat(); y[i] ~ Normal(b[min(at, 3)] + x, 1)",
    ],
)
def test_an_improper_posterior_is_refused(statements):
    with pytest.raises(BadInput, match="improper"):
        fit_of(statements, DATA, DIMS if "[g]" in statements else None)


def test_cluster_memberships_are_enumerated():
    y = np.array([-2.1, -1.4, 0.3, 1.9, 2.6])
    summary = summary_of(
        "z[i] ~ Bernoulli(0.3); m[k] ~ Normal([-1, 1], 2); y[i] ~ Normal(m[z], 1)", {"y[i]": y}, {"k": [0, 1]}
    )
    states = np.array(list(np.ndindex(*[2] * 5)))
    logs = [
        stats.bernoulli(0.3).logpmf(z).sum()
        + stats.multivariate_normal(2 * z - 1, 4 * (z[:, None] == z) + np.eye(5)).logpdf(y)
        for z in states
    ]
    assert summary["log_evidence"] == pytest.approx(special.logsumexp(logs))
    assert summary["variables"]["z[2]"]["mean"] == pytest.approx(special.softmax(logs) @ states[:, 2])


@pytest.mark.parametrize("effects", ["a[g] ~ Normal(m, s)", "z[g] ~ Normal(0, 1); a[g] = m + s * z"])
def test_a_hierarchy_is_integrated_out_for_a_batch_of_spreads(effects):
    statements = f"m ~ Normal(0, 2); s ~ HalfCauchy(1); {effects}; y[i] ~ Normal(a[at], 1)"
    model = prepare(model_of(statements, {"at[i]": GROUP, "y[i]": Y}, DIMS))
    (block,) = find_blocks(model, [variable.name for variable in model.unknowns if variable.name != "s"])
    spreads = np.array([1e-9, 0.5, 30])
    expected = [
        stats.multivariate_normal(cov=4 + s**2 * MEMBERS @ MEMBERS.T + np.eye(40)).logpdf(Y) for s in spreads
    ]
    assert block.condition({"s": spreads}).log_evidence == pytest.approx(expected, abs=1e-8)


def test_a_change_point_is_improper_only_if_it_can_leave_a_flat_mean_without_data():
    statements = "k ~ DiscreteUniform(0, 7); a ~ Flat(); b ~ Flat(); y[i] ~ Normal(a if at <= k else b, 1)"
    with pytest.raises(BadInput, match="improper: `b`"):
        fit_of(statements, {"at[i]": GROUP, "y[i]": Y})
    assert summary_of(f"{statements}; require k < 1", {"at[i]": GROUP, "y[i]": Y})["variables"]["a"][
        "mean"
    ] == pytest.approx(Y[::8].mean())


def test_each_group_mixes_its_own_spike_and_slab():
    statements = "on[g] ~ Bernoulli(0.5); a[g] ~ Normal(0, 2 if on else 0.5); y[i] ~ Normal(a[at], 2)"
    fit = fit_of(statements, {"at[i]": GROUP, "y[i]": Y}, DIMS, ess=4000)
    means, variances = Y.reshape(5, 8).mean(axis=0)[:, None], np.array([0.25, 4])
    weights = special.softmax(stats.norm(0, np.sqrt(variances + 0.8)).logpdf(means), axis=1)
    shrunk = weights * means * variances / (variances + 0.8)
    assert fit.posterior.marginals["a"].moments()[0] == pytest.approx(shrunk.sum(axis=1))
    joint = fit.posterior.draws.values["a"] * fit.posterior.draws.values["on"]
    assert np.all(np.abs(joint.mean(axis=1) - shrunk[:, 1]) < 5 * joint.std(axis=1) / np.sqrt(4000))
