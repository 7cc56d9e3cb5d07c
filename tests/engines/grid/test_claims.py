"""Quadrature claims no more than it knows: near a bound, far out in a tail, or with no answer."""

import numpy as np
import pytest
from scipy import special, stats

from tests.engines.grid.support import assert_evidence, on_grid


def assert_answers(statements, truths, **data):
    posterior = on_grid(statements, {"ess": 4000}, ask=truths, **data)
    for text, truth in truths.items():
        answer = posterior.answers[text]
        tolerance = answer.error if answer.mcse is None else 5 * answer.mcse
        assert answer.value == pytest.approx(truth, rel=0, abs=tolerance, nan_ok=True), text
    return posterior


def test_values_that_underflow():
    def below(log_a):
        return np.exp(0.001 * (log_a + np.log(0.001))) / special.gamma(1.001)

    truths = {
        "P(a > b)": 0.5,
        "P(a < 1e-320)": below(np.log(1e-320)),
        "P(log(a) < -800)": below(-800),
        "E(log(a))": special.digamma(0.001) - np.log(0.001),
        "E(a)": 1,
    }
    posterior = assert_answers("a ~ Gamma(0.001, 0.001); b ~ Gamma(0.001, 0.001)", truths)
    assert posterior.draws.logs["a"].min() < -3000


def test_conjugate_values_that_underflow():
    statements = "t ~ HalfNormal(1); a[g] ~ Gamma(0.001, t); y[g] ~ Poisson(a)"
    assert_answers(statements, {"P(a[0] > a[1])": 0.5}, y__g=[0, 0, 0, 0, 1])


def test_proportions_that_round_to_one():
    truths = {
        "P(p[0] > p[1])": 0.5,
        "P(p[0] < 1)": 1,
        "E(log(1 - p[0]))": special.digamma(0.01) - special.digamma(1.02),
    }
    posterior = assert_answers("p[g] ~ Beta(0.01, 0.01); y[g] ~ Bernoulli(p)", truths, y__g=[1, 1, 0, 1])
    assert posterior.draws.logits["p"].shape == (4, 4000)


def test_a_condition_on_what_is_not_a_number():
    frozen = stats.norm(0.5, np.sqrt(0.5))
    truths = {
        "P(log(m) < 0)": np.nan,
        "P(m > 1, given=log(m) < 3)": np.nan,
        "P(log(m) < 0, given=m > 0)": 1 - frozen.sf(1) / frozen.sf(0),
    }
    assert_answers("m ~ Normal(0, 1); y ~ Normal(m, 1)", truths, y=1)


def test_a_rare_event_is_within_its_error():
    frozen = stats.norm(0.5, np.sqrt(0.5))
    truths = {"P(m > 5)": frozen.sf(5), "P(m > 20)": frozen.sf(20), "E(1e9 * (m > 9))": 1e9 * frozen.sf(9)}
    assert_answers("m ~ Normal(0, 1); y ~ Normal(m, 1)", truths, y=1)


def test_an_exponential_has_no_mean_under_a_power_law_however_steep():
    ask = ["E(exp(m))", "E(log(1 + exp(m)))"]
    statements = "m ~ Cauchy(0, 10); y[i] ~ Cauchy(m, 1); z ~ LogNormal(m, 1)"
    posterior = on_grid(statements, ask=ask, y__i=np.linspace(-2, 2, 30))
    assert np.isnan([posterior.answers[text].value for text in ask]).tolist() == [True, False]
    assert posterior.finite_moments["z"] == 0


def test_the_evidence_under_an_implied_requirement():
    assert_evidence(on_grid("a ~ Beta(1, 1); b ~ Beta(1, 1); y ~ Binomial(10, a + b)", y=7), np.log(4 / 33))


def test_a_normal_prior_on_an_sd_is_half_normal_beside_conjugate_unknowns():
    statements = "m ~ Normal(0, 5); t ~ {}; a[j] ~ Normal(m, t); y[j] ~ Normal(a, 10)"
    cut, half = (
        on_grid(statements.format(t), y__j=[28, 8, -3, 7]) for t in ("Normal(0, 5)", "HalfNormal(5)")
    )
    assert cut.log_evidence == pytest.approx(half.log_evidence, abs=cut.evidence_error + half.evidence_error)


def test_a_requirement_on_an_observation_leaves_no_evidence():
    assert on_grid("m ~ Normal(0, 1); y ~ Normal(m, 1); require y > m", y=1).log_evidence is None
