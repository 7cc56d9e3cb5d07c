"""Hidden series, against dense matrices and the forward-backward algorithm."""

import numpy as np
import pytest
from scipy import stats

import bayescheck as bc
from tests.engines.exact.support import (
    assert_matches_brute_force,
    assert_normal,
    conditioned,
    fit_of,
    model_of,
)

N = 40
RNG = np.random.default_rng(3)
Y, X = RNG.normal(size=N).cumsum(), RNG.normal(size=N)
GAPPED = np.where(np.isin(np.arange(N), [0, 7, 8, 9, 20, N - 2, N - 1]), np.nan, Y)
STEPS, EYE = {"t": f"1..{N}"}, np.eye(N)
WALK = "x[t] ~ Normal(x[t - 1] if t > 1 else 0, 0.5 if t > 1 else 10)"
SUMS = np.tri(N) * np.append(10, np.full(N - 1, 0.5))
"""The walk as a matrix times standard scores."""


def test_a_walk_with_gaps_beside_a_regression():
    statements = f"{WALK}; a ~ Normal(0, 3); b ~ Normal(0, 2); m[t] = x + a + b * u; y[t] ~ Normal(m, 0.7)"
    fit = fit_of(statements, {"y__t": GAPPED, "u__t": X}, STEPS, ess=2000)
    seen = np.column_stack([SUMS, np.full(N, 3), 2 * X])
    assert_normal(fit, "x", *conditioned(np.pad(SUMS, [(0, 0), (0, 2)]), seen, GAPPED, 0.7))
    assert_normal(fit, "b", *conditioned(2 * np.eye(N + 2)[-1:], seen, GAPPED, 0.7))
    mean, covariance, evidence = conditioned(seen, seen, GAPPED, 0.7)
    assert_normal(fit, "m", mean, covariance, evidence)
    expected = np.sqrt(np.diag(covariance) + 0.49)[np.isnan(GAPPED)]
    np.testing.assert_allclose(fit.posterior.marginals["y"].moments()[1], expected)


def test_a_hidden_autoregression_of_second_order():
    statements = "x[t] ~ Normal(0.9 * x[t - 1] - 0.4 * x[t - 2] if t > 2 else 0, 1); y[t] ~ Normal(x, 0.7)"
    loadings = np.linalg.inv(
        EYE - (0.9 * np.eye(N, k=-1) - 0.4 * np.eye(N, k=-2)) * (np.arange(N) > 1)[:, None]
    )
    assert_normal(
        fit_of(statements, {"y__t": Y}, STEPS, ess=2000), "x", *conditioned(loadings, loadings, Y, 0.7)
    )


def test_a_local_linear_trend():
    statements = f"{WALK}; level[t] ~ Normal(level[t - 1] + x if t > 1 else 0, 0.2); y[t] ~ Normal(level, 1)"
    level = np.hstack([np.tri(N)[:, 1:] @ SUMS[1:], 0.2 * np.tri(N)])
    assert_normal(fit_of(statements, {"y__t": Y}, STEPS, ess=2000), "level", *conditioned(level, level, Y, 1))


def test_a_panel_in_which_each_series_has_a_finite_unknown():
    statements = """calm[s] ~ Bernoulli(0.5)
        x[t, s] ~ Normal(x[t - 1, s] if t > 1 else 0, 0.7 if calm else 1); y[t, s] ~ Normal(x, 1)"""
    y = np.column_stack([Y, 3 * X])
    posterior = fit_of(statements, {"y__t__s": y}, STEPS | {"s": "1..2"}, ess=4000).posterior
    evidence = 0
    for s in range(2):
        cases = (conditioned(sd * np.tri(N), sd * np.tri(N), y[:, s], 1) for sd in (1, 0.7))
        means, _, logs = zip(*cases, strict=True)
        evidence += (total := np.logaddexp(*logs)) + np.log(0.5)
        mean, sd = (moment.reshape(N, 2)[:, s] for moment in posterior.marginals["x"].moments())
        np.testing.assert_allclose(mean, np.exp(logs - total) @ means, atol=1e-8)
        assert np.all(np.abs(posterior.draws.values["x"][:, s].mean(axis=1) - mean) < 5 * sd / np.sqrt(4000))
    assert posterior.log_evidence == pytest.approx(evidence)


def test_a_walk_whose_every_spread_scales_with_one_variance():
    statements = """v ~ InverseGamma(3, 2)
        x[t] ~ Normal(x[t - 1] if t > 1 else 0, 0.5 * sqrt(v)); y[t] ~ Normal(x, sqrt(v))"""
    shape = 2 / 3 * (0.25 * np.tri(N) @ np.tri(N).T + EYE)
    posterior = fit_of(statements, {"y__t": Y}, STEPS).posterior
    assert posterior.log_evidence == pytest.approx(stats.multivariate_t.logpdf(Y, shape=shape, df=6))


def test_a_tiny_step_keeps_its_digits_beside_a_wide_level():
    statements = """x[t] ~ Normal(x[t - 1] if t > 1 else 0, 1e-6 if t > 1 else 1e6); y[t] ~ Normal(x, 1e3)
        step[t] = x - x[t - 1] if t > 1 else x"""
    sds = fit_of(statements, {"y__t": Y}, STEPS).posterior.marginals["step"].moments()[1]
    np.testing.assert_allclose(sds, [1e3 / np.sqrt(N), *[1e-6] * (N - 1)], rtol=1e-6)


def test_flat_unknowns_that_a_walk_cannot_tell_apart_are_refused():
    statements = "a ~ Flat(); x[t] ~ Normal(x[t - 1] if t > 1 else start, 1); y[t] ~ Normal(x + 0.3 * a, 1)"
    with pytest.raises(bc.BadInput, match="improper"):
        fit_of(f"start ~ Flat(); {statements}", {"y__t": Y}, STEPS)
    mean = fit_of(statements, {"y__t": Y, "start": 0}, STEPS).posterior.marginals["a"].moments()[0]
    weights = np.linalg.solve(np.tri(N) @ np.tri(N).T + EYE, np.ones(N))
    assert mean == pytest.approx(weights @ Y / weights.sum() / 0.3)


def test_a_long_gap_in_an_observed_walk_is_a_bridge():
    y = np.where((np.arange(N) > 0) & (np.arange(N) < N - 1), np.nan, Y)
    fit = fit_of("y[t] ~ Normal(y[t - 1] if t > 1 else 0, 1)", {"y__t": y}, STEPS, ess=2000)
    mean, covariance, evidence = conditioned(np.tri(N)[1:-1], np.tri(N), y, 0)
    assert_normal(fit, "y", mean, covariance, evidence)


def test_an_observed_autoregression_with_a_conjugate_precision():
    statements = """tau ~ Gamma(3, 2); b ~ Normal(0, tau=tau)
        y[t] ~ Normal(b * y[t - 1], tau=tau) where t > 1"""
    shape = 2 / 3 * (np.outer(Y[:-1], Y[:-1]) + np.eye(N - 1))
    posterior = fit_of(statements, {"y__t": Y}, STEPS).posterior
    assert posterior.log_evidence == pytest.approx(stats.multivariate_t.logpdf(Y[1:], shape=shape, df=6))


def test_a_hidden_markov_chain_against_forward_backward():
    statements = "z[t] ~ Bernoulli((0.8 if z[t - 1] else 0.1) if t > 1 else 0.5); y[t] ~ Normal(z, 0.7)"
    moves, seen = np.array([[0.9, 0.1], [0.2, 0.8]]), stats.norm.pdf(X[:, None], [0, 1], 0.7)
    before, after = [0.5 * seen[0]], [np.ones(2)]
    for at in range(1, N):
        before.append(before[-1] @ moves * seen[at])
        after.insert(0, moves @ (seen[-at] * after[0]))
    posterior, total = fit_of(statements, {"y__t": X}, STEPS).posterior, before[-1].sum()
    assert posterior.log_evidence == pytest.approx(np.log(total))
    np.testing.assert_allclose(
        posterior.marginals["z"].moments()[0], np.multiply(before, after)[:, 1] / total
    )


@pytest.mark.parametrize(
    "chain",
    [
        "stay ~ Beta(2, 1); z[t] ~ Bernoulli((stay if z[t - 1] else 0.1) if t > 1 else 0.5)",
        "z[t] ~ Bernoulli(0.2 + 0.3 * z[t - 1] + 0.4 * z[t - 2] if t > 2 else 0.5)",
        "z[t] ~ Bernoulli(0.2 + 0.1 * k[t - 1] if t > 1 else 0.5); k[t] = z + (k[t - 1] if t > 1 else 0)",
    ],
)
def test_short_chains_against_every_path(chain):
    statements = f"{chain}; y[t] ~ Bernoulli(0.9 if z else 0.2)"
    assert_matches_brute_force(model_of(statements, {"y__t": [1, 0, 1, 1, 0]}, {"t": "1..5"}))


def test_a_chain_is_not_taken_for_independent_patients():
    statements = """se ~ Beta(9, 1); z[t] ~ Bernoulli((0.8 if z[t - 1] else 0.1) if t > 1 else 0.5)
        y[t] ~ Bernoulli(se if z else 0.2)"""
    with pytest.raises(bc.NotApplicable, match="joint states"):
        fit_of(statements, {"y__t": 1 * (X > 0)}, STEPS)
