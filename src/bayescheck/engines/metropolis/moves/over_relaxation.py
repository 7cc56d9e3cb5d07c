"""Over-relaxation (Adler 1981)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescheck.engines.metropolis.history import History
from bayescheck.engines.metropolis.step import FullConditional, Move, Proposal, State
from bayescheck.graph import Array

_LEAST_EXPLAINED = 0.15


@dataclass(frozen=True)
class OverRelaxation(Move):
    """Cross to the far side of where the block is expected, given the rest.

    A plate and its parents otherwise hold each other back, and creep. The expected place is a regression on
    the block's summaries, which its own moves do not change, so crossing twice leads back.
    """

    coefficients: Array

    @classmethod
    def fitted(cls, past: History) -> Self | None:
        if len(past.x) > 1 or len(past.levels):
            return None
        x, summaries = past.x[0], past.target().summaries
        if not 0 < len(summaries) < x.shape[-1] / 20 or not np.isfinite(summaries).all():
            return None
        coefficients = np.linalg.lstsq(_design(summaries).T, x.T)[0].T
        explained = (coefficients @ _design(summaries)).var(axis=1) / x.var(axis=1)
        return cls(coefficients) if explained.min() > _LEAST_EXPLAINED else None

    def propose(self, current: State, target: FullConditional, rng: np.random.Generator) -> Proposal:
        return Proposal(2 * self.coefficients @ _design(target.summaries) - current.x)


def _design(summaries: Sequence[Array]) -> Array:
    return np.stack([np.ones_like(summaries[0]), *summaries])
