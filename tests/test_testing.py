import numpy as np
import pytest

from bayescheck.testing import assert_agrees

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
