import numpy as np
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.workflow.plain_data import plain_data
from tests.workflow.test_updating import COIN, column

TEST = bc.load("models/positive_test.yaml")


def coin_with(prior):
    return bc.parse(f"data: {{heads: 7}}\nmodel: |\n  {prior}\n  heads ~ Binomial(10, theta)")


def test_predictive_value_against_prevalence():
    result = bc.sweep(TEST, "prevalence", "0.001..0.1", steps=3, log=True)
    p = np.array([0.001, 0.01, 0.1])
    assert result.values == tuple(p)
    assert result.log
    assert column(result, "P(ill)") == pytest.approx(0.9 * p / (0.9 * p + 0.05 * (1 - p)))


def test_a_constant_of_the_model():
    result = bc.sweep(coin_with("k = 1\n  theta ~ Beta(k, k)"), "k", [1, 10])
    assert column(result, "theta", "form") == ["Beta(8, 4)", "Beta(17, 13)"]


@pytest.mark.parametrize("prior", ["theta ~ Beta(1, 1)", "theta ~ Beta(beta=1, alpha=3)"])
def test_a_parameter_of_a_prior(prior):
    result = bc.sweep(coin_with(prior), "theta.alpha", np.array([2, 5]))
    assert column(result, "theta", "form") == ["Beta(9, 4)", "Beta(12, 4)"]


def test_a_parameter_that_was_given_by_data():
    model = bc.parse("data: {a: 3}\nmodel: theta ~ Beta(a, 1)")
    assert column(bc.sweep(model, "theta.alpha", [1, 4]), "theta") == pytest.approx([0.5, 0.8])


def test_a_belief_is_solved_again_at_each_value():
    model = bc.parse("model: theta ~ Beta(mode=0.9, above=0.75, mass=0.8)\nask: [P(theta > 0.75)]")
    assert column(bc.sweep(model, "theta.mass", [0.6, 0.9]), "P(theta > 0.75)") == pytest.approx([0.6, 0.9])


def test_a_bound_that_widens_the_support():
    result = bc.sweep(coin_with("theta ~ Truncated(Beta(1, 1), lower=0.8)"), "theta.lower", [0.5], seed=1)
    expected = stats.beta(8, 4).expect(lb=0.5, conditional=True)
    assert column(result, "theta") == pytest.approx([expected], abs=1e-4)


def test_one_cell_of_an_array():
    result = bc.sweep(bc.load("models/ab_test.yaml"), 'orders["new"]', [50, 80], show="rate")
    assert column(result, "rate[new]") == pytest.approx([51 / 1152, 81 / 1152])
    assert column(result, "rate[old]") == pytest.approx([55 / 1202] * 2)
    assert not column(result, "gain")


def test_a_cell_of_data_that_only_makes_up_the_trials():
    statements = "model: |\n  se ~ Beta(1, 1)\n  TP[study] ~ Binomial(TP + FN, se)"
    model = bc.parse(statements, **{"TP": [3, 5], "FN[study]": [1, 2]})
    assert column(bc.sweep(model, "FN[1]", [0, 7]), "se", "form") == ["Beta(9, 2)", "Beta(9, 9)"]


def test_labels_are_values_too():
    model = bc.parse("""
        dims: {urn: [A, B], colour: [red, blue]}
        data: {ball: red}
        model: |
          share[urn, colour] = [[0.75, 0.25], [0.25, 0.75]]
          picked ~ Categorical(over=urn)
          ball ~ Categorical(share[picked], over=colour)
    """)
    assert column(bc.sweep(model, "ball", "red, blue"), 'P(picked == "A")') == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize(
    ("model", "name", "text", "values"),
    [
        (COIN, "heads", "0..3", (0, 1, 2, 3)),
        (COIN, "flips", "10..25", (10, 14, 18, 21, 25)),
        (COIN, "theta.alpha", "1.0..2", (1, 1.25, 1.5, 1.75, 2)),
        (TEST, "prevalence", "0..1", (0, 0.25, 0.5, 0.75, 1)),
        (TEST, "prevalence", "[1/4, 0.1]", (0.25, 0.1)),
    ],
)
def test_ranges_and_lists(model, name, text, values):
    assert bc.sweep(model, name, text, steps=5, ess=100).values == values


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("flps", [1], "Did you mean `flips`"),
        ("theta", [0.5], "`theta.alpha`"),
        ("theta.alfa", [1], "gives no parameter `alfa`"),
        ("theta.alpha", [1, -1], "at theta.alpha=-1, .*positive"),
        ("theta.alpha", ["big"], "at theta.alpha=big"),
        ("heads", "0..11", "at heads=11"),
        ("heads", "0..", "not a range"),
        ("heads", [], "no values"),
        ("heads", 3, "must be a list"),
        ("heads", range(2000), "limit is 1,000"),
    ],
)
def test_refusals(name, values, message):
    with pytest.raises(bc.BadInput, match=message):
        bc.sweep(COIN, name, values)


def test_a_series_keeps_its_first_step_for_a_sweep_and_for_a_sampler():
    spec = "dims: {t: 1..3}\nmodel: |\n  rho ~ Normal(0, 1)\n  y[t] ~ Normal(rho * y[t - 1], 1) where t > 1"
    model = bc.parse(spec, y=[1, 2, 3])
    means = bc.sweep(model, "y[3]", [0, 5], ess=100, seed=1).to_frame()["mean"]
    assert means.tolist() == pytest.approx([(1 * 2 + 2 * last) / (1 + 1 + 4) for last in (0, 5)])
    assert plain_data(model)["y"].tolist() == [1, 2, 3]


def test_a_forecast_can_be_followed():
    spec = "model: y[t] ~ Normal(rho * y[t - 1], 1) where t > 0"
    result = bc.sweep(bc.parse(spec, y=[1, 2, None], rho=0), "rho", [0, 3], show="y", ess=100, seed=1)
    assert column(result, "y[2]") == pytest.approx([0, 6], abs=5 / 100**0.5)
