import numpy as np
import pytest

from bayescheck.engines.pymc.sampling.trace import Trace
from bayescheck.graph import dims


@pytest.mark.parametrize("cells_at_once", [1, 10**6])
def test_draws_survive_growth_and_thinning_in_place(cells_at_once, monkeypatch):
    monkeypatch.setattr(dims, "_CELLS_AT_ONCE", cells_at_once)
    rng, trace, expected = np.random.default_rng(1), Trace(chains=2, longest=40), np.empty((3, 2, 0))
    for step, room in [(1, 3), (1, 5), (2, 30), (3, 28), (4, 0)]:
        picks, new = np.arange(0, trace.length, step), rng.random((3, 2, room))
        trace.keep(picks, room)
        for chain in range(2):
            trace.put(chain, len(picks), {"x": new[:, chain]})
        expected = np.concatenate([expected[..., picks], new], axis=-1)
        np.testing.assert_equal(trace.end_to_end()["x"], expected.reshape(3, -1))
