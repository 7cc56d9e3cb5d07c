"""Input that could be read as something else: a column's role, and commas within numbers."""

import pandas as pd
import pytest

import bayescheck as bc
from bayescheck.cli.session import assigned, load_model
from tests.frontends.spec.writing import model_of, observed, refusal, value_of

TABLE = "tables: {variant: t.csv}"
EXPORT = pd.DataFrame(
    {"Variant": ["old", "new"], "Visitors": [1200, 1150], "Orders": [54, 55], "Rate": [0.045, 0.0478]}
)
AB = ["rate[variant] ~ Beta(1, 1)", "orders[variant] ~ Binomial(visitors, rate)"]
BETTER = 'P(rate["new"] > rate["old"])'
POOLED = ["a ~ Gamma(2, 1)", "rate[variant] ~ Beta(a, 20)"]
SCALED = ["u ~ Beta(1, 1)", "orders[variant] ~ Binomial(visitors, u * rate)"]


@pytest.mark.parametrize("header", ["Rate", "rate"])
@pytest.mark.parametrize(
    ("statements", "ask", "sign"),
    [
        (AB, [], "`orders` would depend on no unknown"),
        ([*POOLED, AB[1]], [], "`orders` would depend on no unknown"),
        ([AB[0], *SCALED], [], "its own distribution has no unknown"),
        ([*POOLED, *SCALED], [BETTER], "asks about it"),
        (POOLED, [BETTER], "asks about it"),
    ],
)
def test_a_column_does_not_observe_a_parameter_by_accident(header, statements, ask, sign):
    message = refusal(TABLE, *statements, ask=ask, variant=EXPORT.rename(columns={"Rate": header}))
    assert sign in message
    assert f"`columns: {{rate: {header}}}`" in message


def test_columns_says_which_is_meant():
    def with_rate(header):
        head = f"tables: {{variant: {{file: t.csv, columns: {{rate: {header}}}}}}}"
        return model_of(head, *AB, ask=[BETTER], variant=EXPORT)

    assert observed(with_rate("Rate"), "rate") == [0.045, 0.0478]
    summary = bc.summary(bc.fit(with_rate("null"), seed=1))
    assert summary.loc[["rate[old]", "rate[new]"], "form"].tolist() == ["Beta(55, 1147)", "Beta(56, 1096)"]


def test_what_is_observed_on_purpose():
    assert observed(model_of(TABLE, *AB, variant=EXPORT, rate=[0.1, 0.2]), "rate") == [0.1, 0.2]
    funnel = ["lam ~ Gamma(1, 1)", "visitors[variant] ~ Poisson(lam)", "p ~ Beta(1, 1)"]
    funnel += ["orders[variant] ~ Binomial(visitors, p)", "more ~ Poisson(lam)"]
    for fixed in ({}, {"lam": 1000}):
        model = model_of(TABLE, *funnel, ask=["P(more > max(visitors, variant))"], variant=EXPORT, **fixed)
        assert observed(model, "visitors") == [1200, 1150]
    gaps = model_of(TABLE, AB[0], *SCALED, variant=EXPORT.assign(Rate=[0.5, None]))
    assert observed(gaps, "rate") == [0.5, None]


@pytest.mark.parametrize("name", ["next_orders", "orders_2030", "newOrders", "y_rep"])
def test_a_prediction_beside_its_column_is_no_misspelling(name):
    frame = EXPORT.rename(columns={"Rate": "Notes"})
    model = model_of(TABLE, *AB, f"{name}[variant] ~ Binomial(1000, rate)", variant=frame)
    assert [variable.name for variable in model.predicted] == [name]


def test_a_second_observation_that_lost_its_column_is_no_prediction():
    frame = EXPORT.rename(columns={"Rate": "Phone"})
    assert "has no column" in refusal(TABLE, *AB, "orders_phone[variant] ~ Binomial(99, rate)", variant=frame)


def test_none_on_the_command_line_removes_an_observation():
    assert not load_model("models/coin.yaml", ["heads=None"]).observed


@pytest.mark.parametrize(
    ("numbers", "split"),
    [
        ("[1,200, 3,400]", "1,200"),
        ("[950, -1,200.5]", "-1,200.5"),
        ("[1,200,300, 15]", "1,200,300"),
        ("[1,5, 2,25]", "1,5"),
        ("[1.200,5, 3]", "1.200,5"),
        ("[1,000]", "1,000"),
        ("[1,200,\n    3,400]", "1,200"),
    ],
)
def test_a_number_split_by_its_comma(numbers, split):
    assert f"`{split}`" in refusal(f"data:\n  x[i]: {numbers}", "y[i] = x")
    assert f"`{split}`" in refusal("", f"y[i] = {numbers}")
    with pytest.raises(bc.BadInput, match="one number or several"):
        assigned([f"x={numbers}"], "--set")


def test_a_number_split_in_a_mapping_or_a_call():
    assert "`1,200`" in refusal("data:\n  y[i]: {a: 1,200, b: 3,400}", "y[i] ~ Poisson(9)")
    assert "`1,200`" in refusal("", "y ~ HyperGeometric(1,200, 50)")


@pytest.mark.parametrize(
    ("numbers", "count"),
    [
        ("[1,2,3]", 3),
        ("[100,200,300]", 3),
        ("[1,0,1, 0,1,1]", 6),
        ("[0.5,0.3, 0.2]", 3),
        ("[1000,1050]", 2),
        ("[100,200,300,\n    400,500]", 5),
    ],
)
def test_lists_without_spaces_stay_sound(numbers, count):
    assert len(value_of(model_of(f"data:\n  x[i]: {numbers}", "y[i] = x"), "y")) == count
