import numpy as np
import pytest

import bayescheck as bc
from tests.specs import MODELS, assert_mean, fitted

COIN = bc.load(MODELS / "coin.yaml")


def test_the_plain_walk_starts_where_told_and_finds_the_posterior():
    fit = fitted(COIN, "auto", jump=0.2, start=0.51, ess=3_000)
    draws = fit.posterior.draws
    assert np.all(draws.burn_in["theta"].reshape(4, -1)[:, 0] == 0.51)
    assert_mean(fit, draws.values["theta"], 8 / 12)
    stayed = np.diff(draws.values["theta"].reshape(4, -1)) == 0
    assert np.array_equal(stayed, ~draws.stats["accepted"].reshape(4, -1)[:, 1:])


def test_a_flat_posterior_stays_within_its_support():
    fit = fitted(COIN.with_data(flips=0, heads=0), "metropolis", jump=0.5, ess=1_000)
    assert_mean(fit, fit.posterior.draws.values["theta"] ** 2, 1 / 3)


def test_a_timid_walk_is_unreliable():
    assert "try a larger jump" in fitted(COIN, "metropolis", jump=0.002, start=0.51).posterior.problems[0]


def test_refusals():
    with pytest.raises(bc.BadInput, match="no density at the start"):
        fitted(COIN, "metropolis", jump=0.2, start=1.5)
    with pytest.raises(bc.NotApplicable, match="picked"):
        fitted(bc.load(MODELS / "two_urns.yaml"), "metropolis", jump=0.2)
