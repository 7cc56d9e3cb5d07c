import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayescheck as bc

COIN = bc.load("models/coin.yaml")
URNS = bc.load("models/two_urns.yaml")


def assert_follows(counts, pmf):
    assert stats.chisquare(np.bincount(counts, minlength=len(pmf)), pmf * len(counts)).pvalue > 1e-4


def test_under_a_flat_prior_every_count_is_equally_likely():
    result = bc.simulate(COIN, count=5000, seed=1)
    assert_follows(result.data["heads"], np.full(11, 1 / 11))
    assert np.corrcoef(result.data["heads"], result.truth["theta"])[0, 1] == pytest.approx(0.9129, abs=0.012)


def test_a_fixed_value_is_kept():
    result = bc.simulate(COIN, {"theta": 0.55}, count=20_000, seed=1)
    assert set(result.truth["theta"]) == {0.55}
    assert_follows(result.data["heads"], stats.binom.pmf(np.arange(11), 10, 0.55))


def test_labels_are_fixed_and_shown_as_labels():
    result = bc.simulate(URNS, {"picked": "B"}, count=2000, seed=1)
    assert result[0].truth["picked"] == "B"
    assert result.data["red"].mean() == pytest.approx(20 / 3, abs=5 * 1.5 / 2000**0.5)


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_fixed_values_are_matched_by_label(kind):
    result = bc.simulate(bc.load("models/ab_test.yaml"), {"rate": kind({"new": 1, "old": 0})})
    assert result.data["orders"].tolist() == [0, 1150]


def test_series_that_read_one_another_are_simulated_together():
    statements = "x[t] ~ Normal(y[t - 1] if t > 1 else 0, 1)\n  y[t] ~ Normal(x, 1)"
    data = bc.simulate(bc.parse(f"dims: {{t: 1..2}}\nmodel: |\n  {statements}"), count=2000, seed=1).data
    assert data["y"].var(axis=0) == pytest.approx([2, 4], rel=5 * (2 / 2000) ** 0.5)


def test_the_same_seed_gives_the_same_data():
    first, again, other = (bc.simulate(COIN, seed=seed).to_json() for seed in (1, 1, 2))
    assert first == again
    assert first["truth"] != other["truth"]


def test_a_table_feeds_back_and_recovers_the_truth():
    model = bc.load("models/clinics.yaml")
    result = bc.simulate(model, {"rate": 0.5}, seed=1)
    for again in (result.to_model(), model.with_data(row=result.to_frame())):
        np.testing.assert_array_equal(again.random["readmitted"].observed, result.data["readmitted"])
    assert result.to_frame().eval("readmitted.sum() / patients.sum()") == pytest.approx(0.5, abs=0.07)


def test_data_comes_in_the_order_of_dims_that_the_spec_gives_it():
    model = bc.parse("""
        data:
          y[j, i]: [[0, 0], [0, 0]]
          size[i]: [0, 1000]
        model: y[i, j] ~ Poisson(size)
    """)
    result = bc.simulate(model, seed=1)
    assert (result.data["y"][:, 0] == 0).all()
    assert (result.to_model().random["y"].observed[1] > 800).all()


def test_a_spec_with_no_data_yet_gets_its_leaves():
    assert set(bc.simulate(COIN.with_data(heads=None)).data) == {"heads", "next_flip"}


def test_missing_cells_are_filled_and_require_holds():
    model = bc.parse("model: |\n  m ~ Normal(0, 1)\n  require m > 1\n  y[row] ~ Normal(m, 1)", y=[1, None])
    result = bc.simulate(model, count=50)
    assert np.isfinite(result.data["y"]).all()
    assert result.truth["m"].min() > 1
    with pytest.raises(bc.BadInput, match="break a `require`"):
        bc.simulate(model, {"m": 0})


def test_a_flat_prior_must_be_fixed():
    model = bc.parse("data: {y: 0}\nmodel: |\n  m ~ Flat()\n  y ~ Normal(m, 0.001)")
    assert bc.simulate(model, {"m": 5}).data["y"] == pytest.approx(5, abs=0.01)
    with pytest.raises(bc.BadInput, match="Fix its value"):
        bc.simulate(model)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (COIN, {"fixed": {"theta": 1.5}}, "above the greatest"),
        (COIN, {"fixed": {"theta": [0.1, 0.2]}}, "fixed at 2 values"),
        (COIN, {"fixed": {"theta": [[1], [1, 0]]}}, "differ in length"),
        (COIN, {"fixed": {"theta": None}}, "`theta` is missing"),
        (COIN, {"fixed": {"thet": 0.5}}, "Did you mean `theta`"),
        (COIN, {"fixed": {"heads": 3}}, "cannot be fixed"),
        (URNS, {"fixed": {"picked": "C"}}, "not a label"),
        (COIN, {"count": 0}, "1 or more"),
        (COIN, {"count": 10**9}, "limit"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(bc.BadInput, match=message):
        bc.simulate(model, **options)
