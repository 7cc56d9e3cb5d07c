import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot

import bayescheck as bc
from tests.report.plots.looking import curve, layout_faults, words

COIN = bc.load("models/coin.yaml")
TITLE = "<script>alert(1)</script> for $5 or $6"
LABELS = ["$5 or $6", "[red]", "R&D", r"_a^\$"]
MARKED_UP = f"""
title: {TITLE}
dims:
  kind: ['$5 or $6', '[red]', 'R&D', '_a^\\$']
data:
  k[kind]: [1, 2, 3, 4]
model: |
  rate[kind] ~ Beta(1, 1)
  k[kind] ~ Binomial(9, rate)
  best = argmax(rate, kind)
"""


@pytest.mark.parametrize("plot", ["overview", "forest", "predictive", "pairs", "traces"])
def test_the_users_words_appear_as_typed(plot):
    figure = getattr(bc.plots, plot)(bc.parse(MARKED_UP))
    seen = words(figure)
    assert TITLE in seen
    assert all(any(label in line for line in seen) for label in LABELS)
    assert layout_faults(figure) == []


@pytest.mark.parametrize("plot", ["posterior", "pairs"])
def test_a_notebook_shows_a_figure_once(plot):
    figure = getattr(bc.plots, plot)(bc.load("models/ab_test.yaml"))
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert pyplot.get_fignums() == []


def test_a_samplers_own_draws_are_plotted_after_saving(tmp_path):
    bc.fit(COIN, "metropolis", ess=400, seed=1).to_netcdf(tmp_path / "coin.nc")
    with xr.open_datatree(tmp_path / "coin.nc") as idata:
        lines = bc.plots.traces(idata, COIN, names="theta").axes[0].lines
        np.testing.assert_array_equal([line.get_ydata() for line in lines], idata["posterior"]["theta"])


def test_the_classroom_grid_keeps_its_points():
    idata = bc.fit(COIN, points=11, ess=400, seed=1)
    _, posterior = curve(bc.plots.posterior(idata, COIN), "posterior")
    assert len(posterior) == 11
    assert posterior.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "other", [COIN.with_data(heads=6), COIN.with_data(flips=11), bc.load("models/coin_u_shaped.yaml")]
)
def test_inference_data_is_refused_beside_another_model(other):
    with pytest.raises(bc.BadInput, match="another model, or from other data"):
        bc.plots.posterior(bc.fit(COIN, ess=400, seed=1), other)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bc.plots.posterior(bc.fit(COIN, ess=400)), "followed by its model"),
        (lambda: bc.plots.posterior(xr.DataTree(), COIN), "not a result of"),
        (lambda: bc.plots.posterior(COIN, names="thta"), "Did you mean `theta`"),
        (lambda: bc.plots.predictive(COIN, names="theta"), "`theta` is not observed"),
        (lambda: bc.plots.engines(COIN), "result of `bayescheck.check`"),
        (lambda: bc.plots.forest(COIN), "has a dim"),
        (lambda: bc.plots.pairs(COIN), "from 2 to 5"),
        (lambda: bc.plots.people(COIN), "one unknown with two values"),
    ],
)
def test_a_plot_that_cannot_be_made_says_why(call, message):
    with pytest.raises(bc.BadInput, match=message):
        call()
