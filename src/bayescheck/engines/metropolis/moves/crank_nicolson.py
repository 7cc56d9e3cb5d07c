"""The preconditioned Crank-Nicolson proposal (Cotter et al. 2013)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescheck.engines.metropolis.history import History
from bayescheck.engines.metropolis.mixture import inverted
from bayescheck.engines.metropolis.step import FullConditional, Move, Proposal, State
from bayescheck.graph import Array


@dataclass(frozen=True)
class CrankNicolson(Move):
    """A step that would leave a fitted Normal as it is.

    Near that Normal, it can take long steps in many dimensions, where a random walk must creep.
    """

    centre: Array
    root: Array
    inverse_root: Array
    step: Array | float = 0.5
    """The size of a step: from 0, which stays, to 1, which draws afresh from the Normal."""

    @classmethod
    def fitted(cls, past: History) -> Self | None:
        if not past.reals or past.mixture.weights.shape[1] > 1:
            return None
        return cls(past.mixture.centres[:, 0], root := past.mixture.roots[:, 0], inverted(root))

    def propose(self, current: State, target: FullConditional, rng: np.random.Generator) -> Proposal:
        y, reals = current.x.copy(), self.root.shape[1]
        old = self.inverse_root @ (y[:, :reals] - self.centre) if current.cache is None else current.cache
        new = np.sqrt(1 - self.step**2) * old + self.step * rng.standard_normal(old.shape)
        y[:, :reals] = self.centre + self.root @ new
        return Proposal(y, (np.square(new) - np.square(old)).sum(axis=1) / 2, (old, new))
