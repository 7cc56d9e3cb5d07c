import numpy as np
import pytest

from bayescheck.testing import assert_agrees
from tests.checks.correct_samplers import TARGETS

COIN = "models/coin.yaml"


def test_right_draws_pass():
    result = assert_agrees(COIN, {"p": np.random.default_rng(1).beta(8, 4, 20_000)}, names={"p": "theta"})
    assert (result.checked, result.unchecked) == (["theta"], ["next_flip"])


@pytest.mark.parametrize(
    ("heads", "count", "message"),
    [
        (6, 20_000, r"(?s)^disagree: Your sampler is off: P\(theta <= .*sd lower.*Beta\(8, 4\)"),
        (7, 300, "^inconclusive: .*Draw more"),
    ],
)
def test_a_failure_explains_itself(heads, count, message):
    with pytest.raises(AssertionError, match=message):
        assert_agrees(COIN, {"theta": np.random.default_rng(1).beta(heads + 1, 11 - heads, count)})


@pytest.mark.parametrize(("length", "tolerance"), [(1000, 0.1), (4000, 0.05), (12_000, 0.03)])
def test_the_tolerance_suits_the_length_of_the_run(length, tolerance):
    draws = TARGETS["coin"].sample(np.random.default_rng(1), length, 0.5)
    assert assert_agrees(COIN, draws).tolerance == tolerance


def test_a_tolerance_that_is_given_is_kept():
    draws = TARGETS["coin"].sample(np.random.default_rng(1), 1000, 0.5)
    with pytest.raises(AssertionError, match=r"^inconclusive: No fault found; every gap .*would settle it"):
        assert_agrees(COIN, draws, tolerance=0.03)
