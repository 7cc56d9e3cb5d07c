"""Conditions on values that may not exist."""

import math

import pytest
from scipy import stats

from bayescheck.errors import BadInput
from tests.engines.exact.support import fit_of, summary_of

M = stats.norm(1, 1)
BETWEEN = M.cdf(1) - M.cdf(0)


def answer_of(statements, question):
    return fit_of(statements, ask=[question], ess=4000).posterior.answers[question]


@pytest.mark.parametrize("prior", ["Normal(1, 1)", "DiscreteUniform(-2, 3)"])
@pytest.mark.parametrize(
    "question",
    [
        "P(log(m) < 0)",
        "P(not log(m) < 0)",
        "P(log(m) < w)",
        "P(sqrt(m) + 1 > 0)",
        "P(w > 0 and log(m) < 0)",
        "E(1 if m ** 0.5 > 1 else 2)",
        "E(w if log(m) > 1 else 2 * w)",
        "E(min(exp(log(m)), 0))",
        "P(m > 1, given=log(m) < 1)",
    ],
)
def test_a_choice_on_an_undefined_value_has_no_answer(prior, question):
    assert math.isnan(answer_of(f"m ~ {prior}; w ~ Normal(0, 1)", question).value)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("P(log(m) < 0 if m > 0 else 0)", BETWEEN),
        ("P(m > 0 and log(m) < 0)", BETWEEN),
        ("P(log(m) < 0 and m > 0)", BETWEEN),
        ("P(m <= 0 or log(m) < 0)", 0.5),
        ("P(log(m) < 0, given=m > 0)", BETWEEN / M.sf(0)),
    ],
)
def test_a_guard_makes_it_defined(question, expected):
    exact = answer_of("m ~ Normal(1, 1)", question)
    assert exact.exact
    assert exact.value == pytest.approx(expected, rel=1e-12)
    drawn = answer_of("u ~ Normal(1, 1); v ~ Normal(1, 1); w ~ Beta(1, 1); m = u if w > 0.5 else v", question)
    assert drawn.value == pytest.approx(expected, abs=5 * drawn.mcse)


def test_a_negligible_chance_is_no_obstacle():
    answer = answer_of("m ~ Normal(10, 1)", "P(log(m) < 2.3)")
    assert answer.exact
    assert answer.value == pytest.approx(stats.norm(10, 1).cdf(math.exp(2.3)), rel=1e-12)


def test_a_derived_condition_has_no_figures():
    assert summary_of("m ~ Normal(1, 1); small = log(m) < 0")["variables"]["small"]["mean"] is None


@pytest.mark.parametrize(
    ("statements", "ask", "cause"),
    [
        ("gain[arm] = [log(m), w]; best = argmax(gain, arm)", [], "`best` is undefined"),
        ("", ["P(w > 0, given=log(m) < w)"], "the condition given in .* is undefined"),
        ("y ~ Bernoulli(0.9 if log(m) < 0 else 0.1)", [], "not a number"),
    ],
)
def test_what_cannot_go_without_a_figure_is_refused(statements, ask, cause):
    with pytest.raises(BadInput, match=cause):
        fit_of(f"m ~ Normal(1, 1); w ~ Normal(0, 1); {statements}", dims={"arm": ["A", "B"]}, ask=ask)
