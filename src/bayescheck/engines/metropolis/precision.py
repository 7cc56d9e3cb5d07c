"""Keep the walkers out of places where floating point cannot tell them the truth."""

import math

import numpy as np

from bayescheck.distributions.constraints import SHAPE
from bayescheck.graph import Array, Constant, Expression, barrier
from bayescheck.model import Model, Random
from bayescheck.numeric.densities import Term
from bayescheck.numeric.evaluate import Values, evaluate
from bayescheck.numeric.memberships import Memberships

# A density is a small difference of terms as large as its shape. Past the limit that difference is
# rounding noise, and a walker that lands on a lucky error never leaves.
LARGEST_SHAPE = 1e12


def _unknown_shapes(model: Model) -> list[tuple[Random, Expression]]:
    return [
        (variable, shape)
        for variable in (*model.unknowns, *model.observed)
        for layer in variable.distribution.layers
        for name, shape in layer.parameters.items()
        if layer.family.domains[name] is SHAPE and shape.varies
    ]


def shape_limits(model: Model, summed_out: Memberships | None) -> list[Term]:
    return [
        Term(variable.name, barrier(case <= LARGEST_SHAPE), case.dims, Constant(1))
        for variable, shape in _unknown_shapes(model)
        for case in (summed_out.with_each_choice(shape) if summed_out else [shape])
    ]


def at_shape_limit(model: Model, values: Values) -> str | None:
    """The limit may cut off only what no walker wants."""
    for variable, shape in _unknown_shapes(model):
        if np.mean(evaluate(shape, values) > LARGEST_SHAPE / 100) > 1e-3:
            return f"The shape of `{variable.name}` grows so large that its density is lost to rounding."
    return None


def runaway(variable: Random, before: Array, now: Array) -> str | None:
    """A problem if walkers scatter without end or pile up where floats end, as with no finite mass."""
    is_logarithm = not variable.discrete and any(map(math.isfinite, variable.node.span))
    at_a_wall = is_logarithm and np.any((np.abs(now.mean(-1)) > 300) & (now.std(-1) < 30))
    if at_a_wall or (not variable.is_proper and np.any(_spread(now) > 1e3 * _spread(before))):
        return f"`{variable.name}` runs off without limit: the posterior seems to be improper."
    return None


def _spread(x: Array) -> Array:
    return np.ptp(np.quantile(x, [0.25, 0.75], axis=-1), axis=0)
