"""Values that differ by rounding alone, against the same arithmetic in fractions."""

import re
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import poisson

from bayescheck.building.rounding import forgive_rounding
from bayescheck.numeric.evaluate import evaluate
from tests import specs

K, J = (grid.ravel() for grid in np.meshgrid(np.arange(1.0, 41), np.arange(1.0, 41)))


def model_of(*lines, **parts):
    return specs.model_of("\n".join(lines), **parts)


def derived(formula, **parts):
    return model_of("k ~ Poisson(5)", "j ~ Poisson(5)", f"x = {formula}", **parts).derived["x"].expression


def in_fractions(formula):
    code = compile(re.sub(r"[\d.]+", r"Fraction('\g<0>')", formula), "<formula>", "eval")
    return [
        float(eval(code, {"Fraction": Fraction, "k": Fraction(k), "j": Fraction(j)}))
        for k, j in zip(K, J, strict=True)
    ]


@pytest.mark.parametrize(
    "formula",
    [
        *(f"k * 0.1 {op} 0.3" for op in ("==", "!=", "<", "<=", ">", ">=")),
        *(f"0.9 {op} k * 0.3" for op in ("==", "!=", "<", "<=", ">", ">=")),
        "k * 0.1 + j * 0.2 == 1.5",
        "k * 0.1 - j * 0.3 > 0",
        "1000.1 + k * 0.1 - 1000 <= j * 0.1",
        "k / 3 + j / 3 >= 7 / 3",
        "(k * 0.1) / (j * 0.3) == 1",
        "(k * 0.1 - 0.3) * j / 7 == 0",
        "0.1 ** k >= 0.001",
        "(k * 0.1) ** 2 == 0.09",
        "max(k * 0.1, 0.2) == 0.3",
        "(k * 0.1 if j > 3 else 0.7 - j * 0.2) == 0.3",
        "k * 0.1 // 0.1",
        "0.6 // 0.2 + k",
        "k * 0.3 % 0.1",
        "k * 0.1 % 0.3 == 0.1",
        "1 if k * 0.1 - 0.3 else 0",
        "not k * 0.1 - 0.7",
        "k * 0.1 - j * 0.1",
        "k * 0.07 + j * 19.99",
        # Differences that are small, but real.
        "k * 0.1 == 0.3000000000001",
        "0.5 ** (k + 60) - 0.5 ** (j + 60) > 0",
        "k + 9007199254740000 == 9007199254740007",
        "(k + 9007199254740000) / 2 > 4503599627370003",
    ],
)
def test_arithmetic_on_decimals_gives_what_fractions_give(formula):
    assert evaluate(derived(formula), {"k": K, "j": J}).tolist() == in_fractions(formula)


def test_a_tie_goes_to_the_first_label():
    model = model_of(
        "k ~ Poisson(5)", "gain[arm] = [0.3, k * 0.1]", "x = argmax(gain, arm)", dims={"arm": ["A", "B"]}
    )
    assert evaluate(model.derived["x"].expression, {"k": np.array([2.0, 3, 4])}).tolist() == [0, 0, 1]


def test_a_computed_label_selects():
    expression = derived("cost[k * 0.1]", dims={"dose": [0.1, 0.3, 0.7]}, cost__dose=[5, 6, 8])
    np.testing.assert_equal(evaluate(expression, {"k": np.array([1.0, 3, 7, 2])}), [5, 6, 8, np.nan])


def test_a_computed_count_is_whole():
    model = model_of("k ~ DiscreteUniform(1, 29)", "y ~ Binomial(k * 0.01 * 100, 0.5)")
    k = np.arange(1.0, 30)
    assert evaluate(model.random["y"].distribution.arguments["n"], {"k": k}).tolist() == k.tolist()
    assert model.random["y"].node.span == (0, 29)


def test_a_computed_bound_and_probability_keep_their_edges():
    model = model_of("k ~ DiscreteUniform(1, 3)", "u ~ Uniform(0, k * 0.3)", "y ~ Bernoulli(0.3 - k * 0.1)")
    at_three = {"k": np.array([3.0])}
    assert evaluate(model.random["u"].distribution.arguments["upper"], at_three) == 0.9
    assert evaluate(model.random["y"].distribution.arguments["p"], at_three) == 0


@pytest.mark.parametrize("question", ["P(theta * 0.1 > 1e-300)", "P(k + 1 == 3)", "P(theta > k * 0.1)"])
def test_continuous_quantities_and_whole_numbers_are_left_alone(question):
    model = specs.model_of("theta ~ Beta(1, 1)\nk ~ Poisson(5)", ask=[question])
    assert forgive_rounding(model).questions[0].expression is model.questions[0].expression


def test_a_threshold_on_a_count_stays_exact():
    model = model_of("orders ~ Poisson(3)", "profit = orders * 0.1 - 0.3", ask=["P(profit > 0)"])
    (answer,) = specs.fitted(model, "exact").posterior.answers.values()
    assert answer.exact
    assert answer.value == pytest.approx(poisson(3).sf(3), rel=1e-12)


def test_an_implied_require_is_shown_without_its_tolerance():
    model = model_of("k ~ DiscreteUniform(0, 20)", "p = k * 0.1", "y ~ Bernoulli(p)", y=1)
    assert [line.text for line in model.requirements] == ["require p <= 1"]


def test_a_label_computed_from_numbers_selects():
    expression = derived("k * cost[3 * 0.1]", dims={"dose": [0.1, 0.3]}, cost__dose=[5, 6])
    assert evaluate(expression, {"k": np.ones(1)}) == 6
