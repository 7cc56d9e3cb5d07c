from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayescheck as bc
from bayescheck.engines import ENGINES
from tests.specs import MODELS, model_of

SAVED = Path(__file__).with_name("saved")


@pytest.mark.parametrize("engine", ENGINES)
def test_arviz_takes_every_engine_s_result_before_and_after_saving(engine, tmp_path):
    idata = bc.fit(bc.load(MODELS / "ab_test.yaml"), engine, ess=400, seed=1)
    idata.to_netcdf(tmp_path / "fit.nc")
    loaded = xr.load_datatree(tmp_path / "fit.nc")
    for tree in (idata, loaded):
        row = az.summary(tree, round_to="none").loc["rate[old]"]
        assert row["mean"] == pytest.approx(55 / 1202, abs=5 * row["mcse_mean"])
        assert az.plot_trace_dist(tree, backend="matplotlib").viz["figure"].item().axes
        plt.close("all")
    pd.testing.assert_frame_equal(bc.summary(idata), bc.summary(loaded))
    assert (loaded.attrs["engine"], loaded.attrs["seed"]) == (engine, 1)
    assert bc.parse(loaded.attrs["spec"]).title == "Does the new page convert better?"


def test_labels_are_positions_along_the_coordinate_that_over_names():
    idata = bc.fit(bc.load(MODELS / "two_urns.yaml"), seed=1)
    picked = idata["posterior"]["picked"]
    labels = idata["posterior"][picked.attrs["over"]].values[picked.values]
    assert np.mean(labels == "A") == pytest.approx(0.8, abs=5 * np.sqrt(0.16 / labels.size))
    assert bc.summary(idata).loc['P(picked == "B")', "mean"] == pytest.approx(0.2)


def test_an_unreliable_result_warns_and_says_so():
    with pytest.warns(bc.UnreliableWarning):
        idata = bc.fit(model_of("a ~ Normal(0, 1)\ny ~ Normal(a, 1)", y=1), jump=1e-6, ess=100, seed=1)
    assert idata.attrs["reliable"] == 0


def test_a_variable_for_each_of_many_rows_is_left_out_with_a_note():
    rows = np.linspace(0, 1, 5_000)
    model = model_of(
        "a ~ Normal(0, 1)\nline[row] = a * x\ntop = max(line, row)\ny ~ Normal(a, 1)", x__row=rows, y=0
    )
    idata = bc.fit(model, seed=1)
    assert set(idata["posterior"].data_vars) == {"a", "top"}
    assert "`line`" in idata.attrs["notes"]


def test_a_result_saved_in_format_1_opens_whole():
    """Made by `bayescheck fit models/two_urns.yaml --seed 1 --ess 100 --out ...`. Never regenerate it."""
    idata = xr.load_datatree(SAVED / "two_urns_format_1.nc")
    assert idata.attrs["format_version"] == 1
    assert bc.summary(idata).loc['P(picked == "A")', "mean"] == pytest.approx(4 / 5)
    assert idata["posterior"]["picked"].shape == (4, 25)
    assert idata["observed_data"]["red"] == 4
    assert bc.check(bc.parse(idata.attrs["spec"]), against=idata, seed=1).verdict == "inconclusive"


def test_a_saved_result_may_have_a_dim_called_sample():
    model = model_of("p[sample] ~ Beta(1, 1)\ny[sample] ~ Binomial(10, p)", {"sample": ["a", "b"]}, y=[1, 9])
    idata = bc.fit(model, "metropolis", ess=100, seed=1)
    idata["posterior"] = idata["posterior"].to_dataset().rename(sample_="sample")
    means = idata["posterior"]["p"].mean(("chain", "draw")).values
    assert bc.table(idata, model)["mean"].tolist() == pytest.approx(means)
