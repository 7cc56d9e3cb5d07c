"""The move for finite unknowns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescheck.engines.metropolis.history import History
from bayescheck.engines.metropolis.step import FullConditional, Move, Proposal, State
from bayescheck.graph import Array


@dataclass(frozen=True)
class Redraw(Move):
    """Change one finite site and, half of the time, redraw a second: one at a time cannot cross an XOR."""

    levels: Array

    @classmethod
    def fitted(cls, past: History) -> Self | None:
        return cls(past.levels) if len(past.levels) else None

    def propose(self, current: State, target: FullConditional, rng: np.random.Generator) -> Proposal:
        return Proposal(redrawn(current.x, self.levels, rng))


def redrawn(x: Array, sizes: Array, rng: np.random.Generator) -> Array:
    units, size, count = x.shape
    y, walkers = x.copy(), np.arange(count)
    for least_shift, is_active in ((1, True), (0, rng.random(count) < 0.5)):
        site = rng.integers(len(sizes), size=count)
        levels, row = sizes[site], size - len(sizes) + site
        shift = least_shift + np.floor(rng.random((units, count)) * (levels - least_shift))
        y[:, row, walkers] = (y[:, row, walkers] + shift * is_active) % levels
    return y
