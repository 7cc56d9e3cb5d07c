"""The random walk, with steps shaped like the posterior."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescheck.engines.metropolis.history import History
from bayescheck.engines.metropolis.mixture import transformed
from bayescheck.engines.metropolis.step import FullConditional, Move, Proposal, State
from bayescheck.graph import Array


@dataclass(frozen=True)
class RandomWalk(Move):
    """Add Normal noise to the real coordinates."""

    root: Array
    """A root of the noise's covariance, (units, reals, reals); or its sds, (units, reals, 1)."""
    step: Array | float = 1.0
    """A factor on it, for each unit."""

    @classmethod
    def fitted(cls, past: History) -> Self | None:
        return cls(past.mixture.typical_root(), 2.4 / np.sqrt(past.reals)) if past.reals else None

    def propose(self, current: State, target: FullConditional, rng: np.random.Generator) -> Proposal:
        (units, reals, _), count = self.root.shape, current.x.shape[-1]
        # Some steps are shrunk, so that narrow places are not closed to the walk.
        noise = rng.standard_normal((units, reals, count)) * np.exp(-4 * rng.random(count) ** 4)
        y = current.x.copy()
        y[:, :reals] += transformed(self.step * self.root, noise)
        return Proposal(y)
