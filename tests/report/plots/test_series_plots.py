import numpy as np
import pytest
from scipy import stats

import bayescheck as bc
from tests.report.plots.looking import curve, layout_faults, words

COIN = bc.load("models/coin.yaml")


def test_an_update_shows_the_posterior_after_each_batch():
    batches = [{"flips": 10, "heads": 7}, {"flips": 20, "heads": 9}]
    figure = bc.plots.update(bc.update(COIN, batches, ess=400, seed=1))
    x, y = curve(figure, "after flips=20, heads=9")
    np.testing.assert_allclose(y, stats.beta(17, 15).pdf(x), rtol=1e-9)
    assert curve(figure, "median", panel=1)[1] == pytest.approx(stats.beta([1, 8, 17], [1, 4, 15]).median())
    assert layout_faults(figure) == []


def test_a_long_update_is_legible():
    result = bc.update(COIN, [{"flips": 1, "heads": flip % 2} for flip in range(40)], ess=400, seed=1)
    assert layout_faults(bc.plots.update(result)) == []


def test_a_sweep_joins_its_values_in_order():
    model = bc.load("models/positive_test.yaml")
    figure = bc.plots.sweep(bc.sweep(model, "prevalence", [0.1, 0.001, 0.01], log=True, ess=400, seed=1))
    x, y = figure.axes[0].lines[0].get_xydata().T
    assert x.tolist() == [0.001, 0.01, 0.1]
    assert y == pytest.approx(0.9 * x / (0.9 * x + 0.05 * (1 - x)))
    assert layout_faults(figure) == []


@pytest.mark.parametrize("weight", [1, 5])
def test_calibration_marks_where_ranks_leave_the_band(weight):
    def sampler(data, rng):
        return {"theta": rng.beta(1 + weight * data["heads"], 1 + weight * (10 - data["heads"]), (2, 100))}

    figure = bc.plots.calibration(bc.calibrate(COIN, sampler, datasets=150, seed=1))
    assert ("outside the band" in words(figure)) == (weight != 1)
    assert layout_faults(figure) == []
