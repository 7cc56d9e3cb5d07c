import pytest

from tests.specs import fitted, model_of


def test_a_fractional_label_is_spelt_one_way_and_gets_its_probability():
    model = model_of("rate[dose] ~ Beta([2, 1], 1)\nbest = argmax(rate, dose)", {"dose": [10, 2.5]})
    variables = fitted(model, "metropolis").to_json()["variables"]
    assert list(variables) == ["rate[10]", "rate[2.5]", "best"]
    error = 5 * (2 / 9 / 10_000) ** 0.5
    assert variables["best"]["probs"] == pytest.approx({"10": 2 / 3, "2.5": 1 / 3}, abs=error)
