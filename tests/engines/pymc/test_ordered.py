"""PyMC's transforms for an ordered vector, whichever side its cells are bounded on."""

import numpy as np
import pytest

import bayescheck as bc
from tests.specs import model_of


@pytest.mark.parametrize("bounds", ["upper=0", "lower=0", "lower=-1, upper=1"])
def test_every_point_maps_to_an_increasing_vector(bounds):
    model = bc.to_pymc(model_of(f"z[k] ~ Ordered(Truncated(Normal(0, 1), {bounds}))", {"k": "1..3"}))
    z = model["z"]
    values = model.rvs_to_transforms[z].backward(np.array([0.3, -1, 0.5]), *z.owner.inputs)
    assert np.all(np.diff(values.eval(mode="FAST_COMPILE")) > 0)
