"""The independence sampler (Tierney 1994)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescheck.engines.metropolis.history import History
from bayescheck.engines.metropolis.mixture import StudentMixture
from bayescheck.engines.metropolis.step import FullConditional, Move, Proposal, State


@dataclass(frozen=True)
class Independence(Move):
    """Draw afresh from a fitted mixture, wherever the walker is."""

    mixture: StudentMixture

    @classmethod
    def fitted(cls, past: History) -> Self | None:
        return cls(past.mixture)

    def propose(self, current: State, target: FullConditional, rng: np.random.Generator) -> Proposal:
        y = self.mixture.draw(current.x.shape[-1], rng)
        old = self.mixture.log_q(current.x)[:, None] if current.cache is None else current.cache
        new = self.mixture.log_q(y)[:, None]
        return Proposal(y, (old - new)[:, 0], (old, new))
