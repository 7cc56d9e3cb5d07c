import numpy as np
import pytest
from scipy.signal import lfilter

from bayescheck.engines.pymc.sampling.diagnostics import MOST_RHAT, mixing
from tests.specs import model_of

MODEL = model_of("x[k] ~ Normal(0, 1)", {"k": ["good", "bad"]})
NOISE = np.random.default_rng(1).standard_normal((2, 4, 2_000))


def judged(bad):
    return mixing(MODEL, {"x": np.stack([NOISE[0], bad])})


def test_draws_without_a_mean_pass():
    found = judged(NOISE[1] / NOISE[0])
    assert found.rhat < MOST_RHAT
    assert found.ess == pytest.approx(8_000, rel=0.2)


def test_the_slowest_cell_is_named():
    found = judged(lfilter([1], [1, -0.9], NOISE[1]))
    assert (found.slowest, found.modes) == ("x[bad]", None)
    assert found.ess == pytest.approx(8_000 * 0.1 / 1.9, rel=0.3)


def test_chains_in_separate_modes_are_told_from_chains_that_wander():
    assert judged(NOISE[1] + [[0], [0], [0], [9]]).modes == pytest.approx((0, 9), abs=0.2)
    wandering = judged(NOISE[1].cumsum(axis=1))
    assert (wandering.rhat > MOST_RHAT, wandering.modes) == (True, None)


def test_chains_of_different_spread_fail():
    assert judged(NOISE[1] * [[1], [1], [1], [0.3]]).rhat > MOST_RHAT


def test_a_constant_cell_hides_no_other():
    x = np.stack([np.zeros((4, 2_000)), NOISE[1] + [[0], [0], [0], [1]]])
    found = mixing(MODEL, {"x": x})
    assert (found.most_divided, found.rhat > MOST_RHAT) == ("x[bad]", True)


def test_a_draw_that_is_not_a_number_fails():
    assert judged(np.where(NOISE[1] > 3, np.nan, NOISE[1])).ess == 0
