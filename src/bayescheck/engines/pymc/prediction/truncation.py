"""Draw from a truncated distribution that has no inverse CDF in PyMC.

PyMC's own rejection sampler is a scan, which sets memory aside for 10,000 rounds of the whole batch.
"""

import numpy as np
import pytensor.tensor as pt

from bayescheck.engines.pymc.internals import is_drawn_by_rejection
from bayescheck.engines.pymc.translation.compiling import evaluate
from bayescheck.engines.pymc.translation.distributions import Translated
from bayescheck.engines.pymc.translation.tensors import shared
from bayescheck.graph import Array, shape_of

FEWEST_PROPOSALS = 20_000
MOST_ROUNDS, MOST_FRUITLESS_ROUNDS = 2_000, 50


def needs_rejection(translated: Translated) -> bool:
    # A LogitNormal has an inverse, but its CDF is NaN at the infinity that stands for a missing bound.
    held = [inner.family.name for inner in translated.variable.distribution.inner]
    return held == ["LogitNormal"] or is_drawn_by_rejection(translated.rv)


def draw_by_rejection(translated: Translated, rng: np.random.Generator) -> Array:
    """A value in every cell of `translated.dims`, with NaN where no proposal fell between the bounds."""
    (held,), (_, bounds) = translated.variable.distribution.inner, translated.call
    family, arguments = translated.call_of(held)
    shape, given = shape_of(translated.dims), [bounds.get("lower", -np.inf), bounds.get("upper", np.inf)]
    lower, upper, *parameters = (
        np.broadcast_to(value, shape).ravel()
        for value in evaluate([*map(pt.as_tensor, given), *arguments.values()])
    )
    holders = [shared(value) for value in parameters]
    proposal = family.dist(**dict(zip(arguments, holders, strict=True)))
    draws = np.full(lower.size, np.nan)
    pending, fruitless = np.arange(lower.size), 0
    for _ in range(MOST_ROUNDS):
        if not pending.size or fruitless == MOST_FRUITLESS_ROUNDS:
            break
        # The cells that are left share all the proposals, so that the unlikeliest get the most.
        cells = np.tile(pending, max(lower.size, FEWEST_PROPOSALS) // pending.size)
        for holder, value in zip(holders, parameters, strict=True):
            holder.set_value(value[cells], borrow=True)
        (proposed,) = evaluate([proposal], rng)
        is_inside = (lower[cells] <= proposed) & (proposed <= upper[cells])
        draws[cells[is_inside]] = proposed[is_inside]
        pending = pending[np.isnan(draws[pending])]
        fruitless = 0 if is_inside.any() else fruitless + 1
    return draws.reshape(shape)
