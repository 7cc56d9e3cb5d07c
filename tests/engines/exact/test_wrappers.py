"""Censored waits and hurdles against closed forms and SciPy."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from tests.engines.exact.support import model_of, summary_of
from tests.specs import fitted

WAITS, IS_CUT = np.array([2, 3, 0.7, 5, 5]), np.array([0, 0, 0, 1, 1])
SPENT = np.array([0, 0, 3.2, 0, 1.5, 7, 0, 0, 1.5] * 3)
LOGS = np.log(SPENT[SPENT > 0])


@pytest.mark.parametrize("how", ["upper=5", "right=cut", "lower=0.1, upper=5"])
@pytest.mark.parametrize(
    ("inner", "given"),
    [
        ("Exponential(2 * x)", lambda x: stats.expon(0, 0.5 / x)),
        ("Weibull(1.5, x ** (-1 / 1.5))", lambda x: stats.weibull_min(1.5, 0, x ** (-1 / 1.5))),
        ("Pareto(x, 0.5)", lambda x: stats.pareto(x, 0, 0.5)),
    ],
)
def test_a_right_censored_value_adds_exposure_and_no_event(inner, given, how):
    data = {"y[i]": WAITS} | ({"cut[i]": IS_CUT} if "cut" in how else {})
    summary = summary_of(f"x ~ Gamma(3, 2); y[i] ~ Censored({inner}, {how})", data)
    x = np.linspace(1e-9, 8, 40_001)
    waits = given(x[:, None])
    joint = stats.gamma(3, scale=0.5).pdf(x) * np.where(IS_CUT, waits.sf(WAITS), waits.pdf(WAITS)).prod(
        axis=1
    )
    total = integrate.simpson(joint, x=x)
    assert summary["log_evidence"] == pytest.approx(np.log(total), abs=1e-7)
    assert summary["variables"]["x"]["mean"] == pytest.approx(integrate.simpson(x * joint, x=x) / total)
    assert summary["variables"]["x"]["form"].startswith("Gamma(6, ")


def test_the_parts_of_a_hurdle_are_conjugate_apart():
    statements = "p ~ Beta(1, 1); m ~ Normal(0, 2); y[i] ~ HurdleLogNormal(psi=p, mu=m, sigma=1)"
    summary = summary_of(statements, {"y[i]": SPENT})
    amounts = stats.multivariate_normal(cov=4 + np.eye(12)).logpdf(LOGS) - LOGS.sum()
    assert summary["log_evidence"] == pytest.approx(special.betaln(13, 16) + amounts)
    assert summary["variables"]["p"]["form"] == "Beta(13, 16)"
    assert summary["variables"]["m"]["mean"] == pytest.approx(LOGS.sum() / 12.25)


def test_a_gamma_past_a_hurdle_learns_only_from_positive_values():
    summary = summary_of("b ~ Gamma(2, 2); y[i] ~ HurdleGamma(psi=0.5, alpha=2, beta=b)", {"y[i]": SPENT})
    assert summary["variables"]["b"]["form"] == "Gamma(26, 41.6)"


def test_a_zero_needs_no_valid_amount():
    statements = "m ~ Normal(0, 1); y[i] ~ HurdleLogNormal(psi=0.5, mu=m + log(effort), sigma=1)"
    summary = summary_of(statements, {"y[i]": [0, 2, 1], "effort[i]": [0, 1, 1]})
    assert summary["variables"]["m"]["mean"] == pytest.approx(np.log(2) / 3)


def test_grid_takes_the_parts_of_a_hurdle_apart_too():
    priors = "p[k] ~ Beta(1, 1); m[k] ~ Normal(0, 2); s ~ HalfNormal(1)"
    data = {"y[k, i]": [SPENT, SPENT, SPENT]}
    model = model_of(f"{priors}; y[k, i] ~ HurdleLogNormal(psi=p, mu=m, sigma=s)", data)
    posterior = fitted(model, "grid", ess=200).posterior
    s = np.linspace(0.2, 2, 91)
    amounts = np.array([stats.multivariate_normal(cov=4 + sd**2 * np.eye(12)).logpdf(LOGS) for sd in s])
    area = integrate.simpson(stats.halfnorm.pdf(s) * np.exp(3 * amounts), x=s)
    truth = 3 * (special.betaln(13, 16) - LOGS.sum()) + np.log(area)
    assert posterior.log_evidence == pytest.approx(truth, abs=posterior.evidence_error)
