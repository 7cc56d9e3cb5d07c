"""Series with unknown parameters, against plain loops and dense matrices on a fixed mesh."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import bayescheck as bc
from tests.engines.grid.support import LOG_WIDTHS, UNIT, assert_as_on_mesh, assert_evidence, on_grid

N = 30
RNG = np.random.default_rng(5)
NOISE = RNG.normal(size=N)
WALK = NOISE + 0.7 * RNG.normal(size=N).cumsum()
STEPS = {"t": f"1..{N}"}


def test_a_local_level_against_the_kalman_filter():
    statements = """step ~ Uniform(0, 2); noise ~ Uniform(0, 2)
x[t] ~ Normal(x[t - 1] if t > 1 else 0, step); y[t] ~ Normal(x, noise)"""
    (step, noise), mean, variance, logs = np.ix_(2 * UNIT, 2 * UNIT), 0, 0, 0
    for y in WALK:
        variance = variance + step**2
        logs = logs + stats.norm.logpdf(y, mean, np.sqrt(variance + noise**2))
        gain = variance / (variance + noise**2)
        mean, variance = mean + gain * (y - mean), (1 - gain) * variance
    posterior = on_grid(statements, dims=STEPS, y__t=WALK)
    weights, last = (
        assert_as_on_mesh(posterior, logs, step=step, noise=noise),
        posterior.draws.values["x"][-1],
    )
    levels = stats.norm.cdf(last.reshape(-1, 1), mean.ravel(), np.sqrt(variance).ravel()) @ weights.ravel()
    assert stats.kstest(levels, "uniform").pvalue > 1e-4


def test_an_observed_autoregression_with_an_unknown_sd():
    statements = "b ~ Uniform(0, 1); s ~ Uniform(0, 3); y[t] ~ Normal(b * y[t - 1], s) where t > 1"
    b, s = np.ix_(UNIT, 3 * UNIT)
    logs = stats.norm.logpdf(WALK[1:, None, None], b * WALK[:-1, None, None], s).sum(axis=0)
    assert_as_on_mesh(on_grid(statements, dims=STEPS, y__t=WALK), logs, b=b, s=s)


def test_a_hidden_markov_chain_against_the_forward_algorithm():
    statements = """stay ~ Uniform(0, 1); level ~ Uniform(0, 3)
z[t] ~ Bernoulli((stay if z[t - 1] else 0.1) if t > 1 else 0.1); y[t] ~ Normal(level * z, 1)"""
    data, (stay, level), off, on = NOISE + 2 * (np.arange(N) // 8 % 2), np.ix_(UNIT, 3 * UNIT), 1, 0
    for y in data:
        off, on = 0.9 * off + (1 - stay) * on, 0.1 * off + stay * on
        off, on = off * stats.norm.pdf(y), on * stats.norm.pdf(y, level)
    assert_as_on_mesh(on_grid(statements, dims=STEPS, y__t=data), np.log(off + on), stay=stay, level=level)


def test_a_garch_model_against_a_loop():
    statements = """w ~ Uniform(0, 2); b ~ Uniform(0, 1)
v[t] = w + 0.2 * y[t - 1] ** 2 + b * v[t - 1] if t > 1 else 1; y[t] ~ Normal(0, sqrt(v))"""
    (w, b), variance, logs = np.ix_(2 * UNIT, UNIT), 1, 0
    for y in NOISE:
        logs, variance = logs + stats.norm.logpdf(y, 0, np.sqrt(variance)), w + 0.2 * y**2 + b * variance
    assert_as_on_mesh(on_grid(statements, dims=STEPS, y__t=NOISE), logs, w=w, b=b)


def test_each_series_of_a_panel_is_a_part_and_one_may_have_no_data():
    statements = """step[s] ~ Uniform(0, 2)
x[t, s] ~ Normal(x[t - 1, s] if t > 1 else 0, step); y[t, s] ~ Normal(x, 1)"""
    covariances = (sd**2 * np.tri(N) @ np.tri(N).T + np.eye(N) for sd in 2 * UNIT)
    logs = [stats.multivariate_normal.logpdf(WALK, cov=covariance) for covariance in covariances]
    evidence, dims = logsumexp(logs + LOG_WIDTHS), STEPS | {"s": "1..4"}
    assert_evidence(on_grid(statements, dims=dims, y__t__s=np.outer(WALK, [1, -1, 1, -1])), 4 * evidence)
    gapped = on_grid(statements, dims=STEPS | {"s": "1..2"}, y__t__s=np.outer(WALK, [1, np.nan]))
    assert_evidence(gapped, evidence)


def test_the_steps_of_a_short_series_may_be_the_axes():
    posterior = on_grid(
        "x[t] ~ Uniform(0, x[t - 1] if t > 1 else 1); y ~ Bernoulli(x[2])", dims={"t": "1..2"}, y=1
    )
    assert_evidence(posterior, np.log(1 / 4))


def test_a_recursion_with_kinks_is_declined():
    statements = "k ~ Uniform(0, 1); c[t] = max(0, c[t - 1] + u - k) if t > 1 else 0; y[t] ~ Normal(c, 1)"
    with pytest.raises(bc.NotApplicable, match="kink"):
        on_grid(statements, dims=STEPS, y__t=WALK, u__t=NOISE)
