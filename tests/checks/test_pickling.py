"""A `CheckResult` can be sent to another process, or kept in a cache."""

import pickle

import numpy as np
import pytest

import bayescheck as bc

DRAWS = {"theta": np.random.default_rng(1).beta(7, 4, (4, 1000))}


@pytest.mark.parametrize(
    ("spec", "options"),
    [
        ("coin", {}),
        ("two_urns", {"engines": ["exact", "metropolis"]}),
        ("coin", {"against": DRAWS}),
        ("coin", {"against": DRAWS, "engines": "grid"}),
    ],
    ids=["every engine", "labels", "against exact", "against grid"],
)
def test_a_result_comes_back_whole(spec, options):
    result = bc.check(f"models/{spec}.yaml", ess=400, tolerance=0.2, seed=1, **options)
    fresh = pickle.dumps(result)
    shown, trees = repr(result), result.idata
    for copy in map(pickle.loads, (fresh, pickle.dumps(result))):
        assert (type(copy), repr(copy), copy.to_json()) == (bc.CheckResult, shown, result.to_json())
        for engine, fit in result.fits.items():
            assert copy.fits[engine].derivation() == fit.derivation()
            assert copy.idata[engine]["posterior"].equals(trees[engine]["posterior"])
