"""Differential evolution from an archive of past states, or DE-MCz (ter Braak and Vrugt 2008)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescheck.engines.metropolis.history import History
from bayescheck.engines.metropolis.step import FullConditional, Move, Proposal, State
from bayescheck.graph import Array


@dataclass(frozen=True)
class DifferentialEvolution(Move):
    """Add the difference between two stored states.

    A fraction of it suits any shape of posterior. The whole of it carries a walker from one mode to
    the same spot in another.
    """

    archive: Array
    levels: Array

    @classmethod
    def fitted(cls, past: History) -> Self | None:
        return cls(past.x, past.levels)

    def propose(self, current: State, target: FullConditional, rng: np.random.Generator) -> Proposal:
        x = current.x
        count, reals = x.shape[-1], x.shape[1] - len(self.levels)
        first, second = rng.integers(self.archive.shape[-1], size=(2, count))
        difference = self.archive.take(first, axis=-1) - self.archive.take(second, axis=-1)
        is_whole = rng.random(count) < (0.25 if reals else 1)
        fraction = 2.4 / np.sqrt(2 * max(reals, 1)) * np.exp(-5 * rng.random(count) ** 3)
        y = x + difference * np.where(is_whole, 1, fraction)
        y[:, reals:] = (x[:, reals:] + difference[:, reals:] * is_whole) % self.levels[:, None]
        return Proposal(y)
