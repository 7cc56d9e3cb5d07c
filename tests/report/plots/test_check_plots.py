import numpy as np
import pytest
from matplotlib.colors import to_hex
from scipy import stats

import bayescheck as bc
from bayescheck.report.plots.canvas import colour_of
from tests.report.plots.looking import curve, layout_faults, words

COIN = bc.load("models/coin.yaml")


def checked(draws, model=COIN, name="theta"):
    return bc.check(model, against={name: draws}, ess=1000, seed=1)


def beta_draws(*shapes):
    return np.random.default_rng(1).beta(*shapes, (4, 2500))


def test_the_gap_is_the_difference_of_the_cdfs_and_is_ringed_where_it_is_off():
    draws = beta_draws(9, 4)
    figure = bc.plots.gaps(checked(draws))
    levels, gaps = curve(figure, "yours")
    found = np.mean(draws.reshape(-1, 1) <= stats.beta(8, 4).ppf(levels), axis=0)
    np.testing.assert_allclose(gaps, found - levels, atol=2e-4)
    assert "beyond error" in words(figure)
    assert "beyond error" not in words(bc.plots.gaps(checked(beta_draws(8, 4))))


def test_an_engine_keeps_its_colour():
    result = bc.check(COIN, engines=["exact", "grid", "metropolis"], ess=1000, seed=1)
    figure = bc.plots.overview(result)
    for axes in figure.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            if label in result.fits:
                colour = handle.get_color() if hasattr(handle, "get_color") else handle.get_edgecolor()
                assert to_hex(colour) == colour_of(label)
    assert set(result.fits) <= set(words(figure))
    assert layout_faults(figure) == []


def test_the_cell_that_is_off_is_found_in_a_large_plate():
    model = bc.parse("dims: {i: 1..200}\nmodel: x[i] ~ Normal(0, 1)")
    draws = np.random.default_rng(1).normal(size=(4, 500, 200))
    draws[..., 136] += 1
    assert bc.plots.engines(checked(draws, model, "x")).axes[0].get_xlabel() == "x[137]"


def leaves_the_band(figure):
    axes = figure.axes[0]
    reach = np.abs(axes.collections[-1].get_paths()[0].vertices[:, 1]).max()
    return any(np.abs(line.get_ydata()).max() > reach for line in axes.lines)


@pytest.mark.parametrize("length", [1000, 1152, 2500])
def test_ranks_show_a_chain_that_is_apart(length):
    draws = beta_draws(8, 4)[:, :length]
    assert not leaves_the_band(bc.plots.ranks(checked(draws)))
    draws[0] *= 0.8
    assert leaves_the_band(bc.plots.ranks(checked(draws)))


def test_chains_of_few_values_have_fair_ranks_and_a_running_share():
    draws = np.random.default_rng(1).random((4, 1000)) < 0.3
    result = checked(draws.astype(int), bc.parse("model: x ~ Bernoulli(0.3)"), "x")
    assert not leaves_the_band(bc.plots.ranks(result))
    ends = [line.get_ydata()[-1] for line in bc.plots.traces(result).axes[0].lines]
    assert ends == pytest.approx(1 - draws.mean(axis=1))


@pytest.mark.parametrize("plot", ["overview", "traces", "ranks"])
@pytest.mark.parametrize("draws", [np.full((4, 100), 0.5), beta_draws(8, 4)[:1, :20]], ids=["stuck", "short"])
def test_poor_draws_can_be_plotted(plot, draws):
    assert layout_faults(getattr(bc.plots, plot)(checked(draws))) == []
