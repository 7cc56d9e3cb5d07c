"""Models of many unknowns or many rows, against answers worked out here."""

import numpy as np
import pytest
from scipy import special, stats

from bayescheck.engines.metropolis import blocks
from bayescheck.engines.metropolis.metric import Metric
from tests.specs import assert_mean, fitted, model_of


def assert_regression_is_right():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(200, 40)) + 2 * rng.normal(size=(200, 1))
    y = rng.normal(x @ rng.normal(size=40))
    model = model_of("b[k] ~ Normal(0, 1)\ny[row] ~ Normal(sum(x * b, k), 1)", x__row__k=x, y__row=y)
    fit, covariance = fitted(model, "metropolis", ess=2_000), np.linalg.inv(x.T @ x + np.eye(40))
    b, mean = fit.posterior.draws.values["b"], covariance @ x.T @ y
    assert_mean(fit, b, mean)
    assert_mean(fit, (b - mean[:, None]) ** 2, np.diag(covariance))


def test_a_regression_on_correlated_predictors():
    assert_regression_is_right()


def test_a_wrong_gradient_changes_nothing_but_the_speed(monkeypatch):
    slopes_of = blocks.slopes_of
    monkeypatch.setattr(blocks, "slopes_of", lambda *given: [0.95 * x + 0.5 for x in slopes_of(*given)])
    assert_regression_is_right()


def test_over_a_thousand_tied_cells():
    model = model_of("x[k] ~ Normal(0, 1)\ny ~ Normal(sum(x, k), 10)", {"k": "1..1100"}, y=60)
    fit = fitted(model, "metropolis", ess=500)
    assert_mean(fit, fit.posterior.draws.values["x"].sum(axis=0), 60 * 1100 / 1200)


@pytest.mark.parametrize("noise", [0.2, 3])
def test_a_hierarchy_with_much_data_and_with_little(noise):
    y = np.hypot(1, noise) * special.ndtri((np.arange(60) + 0.5) / 60)
    model = model_of(f"tau ~ HalfNormal(2)\na[g] ~ Normal(0, tau)\ny[g] ~ Normal(a, {noise})", y__g=y)
    fit, tau = fitted(model, "metropolis", ess=2_000), np.linspace(0, 8, 8_001)[1:]
    weights = special.softmax(stats.norm.logpdf(y[:, None], 0, np.hypot(tau, noise)).sum(0) - tau**2 / 8)
    assert_mean(fit, fit.posterior.draws.values["tau"], weights @ tau)
    assert_mean(fit, fit.posterior.draws.values["a"][-1], weights @ (tau**2 / (tau**2 + noise**2)) * y[-1])


def test_a_switch_may_turn_the_spread_of_a_hierarchy_off():
    statements = """
        on ~ Bernoulli(0.5)
        tau ~ HalfNormal(1)
        mu ~ Normal(0, 1)
        z[g] ~ Normal(0, 1)
        y[g] ~ Normal(mu + on * tau * z, 0.3)
    """
    y, tau = np.array([0.3, -0.2, 0.5, 0.1, -0.4, 0.6, 0, 0.2]), np.arange(0.005, 5, 0.01)
    fit = fitted(model_of(statements, y__g=y), "metropolis", ess=2_000)
    off, *on = (stats.multivariate_normal.pdf(y, cov=1 + (0.3**2 + t**2) * np.eye(8)) for t in [0, *tau])
    odds = 0.01 * stats.halfnorm.pdf(tau) @ on / off
    assert np.isfinite(fit.posterior.draws.values["z"]).all()
    assert_mean(fit, fit.posterior.draws.values["on"], odds / (1 + odds))


def test_memberships_are_summed_out_and_drawn_afterwards():
    y = np.append(
        stats.norm.ppf(np.linspace(0.01, 0.99, 150)), stats.norm.ppf(np.linspace(0.02, 0.98, 50), 2)
    )
    statements = "p ~ Beta(1, 1)\ngap ~ HalfNormal(3)\nz[row] ~ Bernoulli(p)\ny[row] ~ Normal(gap * z, 1)"
    fit = fitted(model_of(statements, y__row=y), "metropolis", ess=2_000)
    p, gap = np.meshgrid(np.linspace(0, 1, 201)[1:-1], np.linspace(0, 4, 101)[1:])
    low, high = (1 - p) * stats.norm.pdf(y[:, None, None]), p * stats.norm.pdf(y[:, None, None], gap)
    log_joint = np.log(low + high).sum(axis=0) + stats.halfnorm.logpdf(gap, scale=3)
    weights, draws = special.softmax(log_joint), fit.posterior.draws.values
    assert_mean(fit, draws["gap"], np.sum(weights * gap))
    assert_mean(fit, draws["z"][120:170], np.sum(weights * high / (low + high), axis=(1, 2))[120:170])
    evidence = special.logsumexp(log_joint) + np.log(0.005 * 0.04)
    assert fit.posterior.log_evidence == pytest.approx(evidence, abs=5 * fit.posterior.evidence_error)


def test_a_membership_may_choose_a_shape_and_a_scale():
    statements = """
        z[row] ~ Bernoulli(0.3)
        k ~ Gamma(8, 2)
        e[row] ~ Normal(0, 1)
        y[row] ~ Gamma(1 + k * z, 1)
        w[row] ~ Normal((k if z else 1) * e, 1)
    """
    y, w, k = np.array([0.5, 3, 6]), np.array([0.2, -2, 4]), np.linspace(0.01, 15, 1_500)[:, None]
    fit = fitted(model_of(statements, y__row=y, w__row=w), "metropolis", ess=1_000)
    low = 0.7 * stats.gamma.pdf(y, 1) * stats.norm.pdf(w, 0, np.sqrt(2))
    high = 0.3 * stats.gamma.pdf(y, 1 + k) * stats.norm.pdf(w, 0, np.hypot(k, 1))
    weights = special.softmax(np.log(low + high).sum(axis=1) + stats.gamma.logpdf(k[:, 0], 8, scale=0.5))
    assert_mean(fit, fit.posterior.draws.values["z"], weights @ (high / (low + high)))


def test_the_metric_of_a_normal_is_exact_from_states_far_from_it():
    rng = np.random.default_rng(1)
    covariance, x = np.array([[100, 9.9], [9.9, 1]]), rng.uniform(50, 150, (2, 10))
    metric = Metric.fitted(x, -np.linalg.solve(covariance, x))
    found = metric.scales * metric.power(1, float)(np.eye(2)) * metric.scales.T
    np.testing.assert_allclose(found, covariance, rtol=1e-2)
