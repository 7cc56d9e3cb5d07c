import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayescheck as bc
from tests.frontends.spec.writing import COIN, COIN_DATA, labels_of, model_of, observed

ARMS = ("dims: {arm: [A, B]}\ndata:\n  wins[arm]: [1, 2]", "wins[arm] ~ Poisson(3)")
FLIPS = ("data:\n  y[i]: [1]", "y[i] ~ Bernoulli(0.5)")


def test_numbers_give_a_copy():
    model = model_of(COIN_DATA, *COIN)
    changed = model.with_data(flips=np.int64(100), heads=58.0)
    assert (observed(changed, "heads"), changed.data["flips"].value) == (58, 100)
    assert observed(model, "heads") == 7


def test_none_turns_an_observation_into_a_prediction():
    assert not model_of(COIN_DATA, *COIN).with_data(heads=None).observed
    assert not bc.load("models/clinics.yaml").with_data(readmitted=None).observed


@pytest.mark.parametrize(
    "given",
    [
        [1, None, 0],
        ["yes", "", "no"],
        np.array([1, np.nan, 0]),
        np.ma.masked_array([1, 1, 0], mask=[False, True, False]),
        pd.Series([True, None, False], dtype="boolean"),
        pd.Series([1, None, 0], dtype="Int64", index=[7, 7, 3]),
        pd.Series(["heads", None, "tails"], dtype="category"),
    ],
)
def test_arrays_of_any_length_with_any_kind_of_gap(given):
    assert observed(model_of(*FLIPS).with_data(y=given), "y") == [1, None, 0]


@pytest.mark.parametrize(
    "given",
    [
        {"B": 3, "A": 5},
        pd.Series({"B": 3, "A": 5}),
        xr.DataArray([3, 5], {"arm": ["B", "A"]}),
        pd.Series([5, 3]),
    ],
)
def test_labelled_values_are_matched_by_label(given):
    assert observed(model_of(*ARMS).with_data(wins=given), "wins") == [5, 3]


@pytest.mark.parametrize(
    "given",
    [
        pd.Series([7, 6, 5], index=range(3, 0, -1)),
        pd.DataFrame({"t": [3, 2, 1], "y": [7, 6, 5]}).set_index("t")["y"],
        pd.Series([0, 0, 5, 6, 7]).tail(3),
    ],
)
def test_evenly_spaced_labels_are_labels_but_a_slice_has_none(given):
    assert observed(model_of("dims: {t: 1..3}", "y[t] ~ Poisson(3)", y=given), "y") == [5, 6, 7]


def test_a_frame_or_a_data_array_fills_two_dims_by_label():
    model = model_of("dims: {a: [p, q], b: [r, s]}", "n[a, b] ~ Poisson(3)")
    frame = pd.DataFrame([[4, 3], [2, 1]], index=["q", "p"], columns=["s", "r"])
    assert observed(model.with_data(n=frame), "n") == [[1, 2], [3, 4]]
    assert observed(model.with_data(n=xr.DataArray(frame, dims=("a", "b")).T), "n") == [[1, 2], [3, 4]]


def test_a_frame_replaces_a_table():
    frame = pd.DataFrame({"Clinic": ["01", "no", "01"], "patients": [5, 6, 7], "readmitted": [1, None, 3]})
    model = bc.load("models/clinics.yaml").with_data(row=frame.assign(Clinic=["01", "Harbour", "01"]))
    assert (labels_of(model, "rate"), observed(model, "readmitted")) == (["01", "Harbour"], [1, None, 3])


def test_the_index_that_groupby_leaves_is_a_column():
    frame = pd.read_csv("models/clinics.csv").groupby("clinic").sum()
    assert labels_of(bc.load("models/clinics.yaml", row=frame), "rate") == sorted(frame.index)


def test_later_edits_do_not_reach_the_model():
    array, frame = np.array([1.0, 0.0]), pd.read_csv("models/clinics.csv")
    flips, clinics = model_of(*FLIPS, y=array), bc.load("models/clinics.yaml", row=frame)
    array[0] = frame.loc[0, "readmitted"] = 0
    assert (observed(flips.with_data(), "y")[0], observed(clinics.with_data(), "readmitted")[0]) == (1, 27)


def test_one_column_of_a_table_can_be_replaced():
    assert observed(bc.load("models/clinics.yaml").with_data(readmitted=range(8)), "readmitted") == [
        *range(8)
    ]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"win": 3}, "nothing in the model uses the data `win`"),
        ({"wins": [1, 2, 3]}, "3 values along `arm`"),
        ({"wins": 3}, "single value"),
        ({"wins": []}, "no values"),
        ({"wins": [[1], [1, 2]]}, "differ in length"),
        ({"wins": [1, np.inf]}, "not a number"),
        ({"wins": pd.Series({"A": 1, "C": 2})}, "`C`, which is not a label of `arm`"),
        ({"wins": {"A": 1}}, "0 values for the label B"),
        ({"losses": None}, "no data called `losses`"),
    ],
)
def test_mistakes_are_refused(data, words):
    with pytest.raises(bc.BadInput, match=words):
        model_of(*ARMS).with_data(**data)
