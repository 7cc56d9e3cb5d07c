"""What a move is fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescheck.engines.metropolis.mixture import StudentMixture, fit_mixture
from bayescheck.graph import Array


@dataclass(frozen=True)
class History:
    """Past states of one block."""

    x: Array
    """The states, as (units, coordinates, samples)."""
    levels: Array
    """How many values each finite site has."""
    rng: np.random.Generator
    most_components: int = 1
    summaries: Callable[[], Sequence[Array]] = tuple
    """Gives `FullConditional.summaries` at each sample."""

    @property
    def reals(self) -> int:
        return self.x.shape[1] - len(self.levels)

    @cached_property
    def mixture(self) -> StudentMixture:
        return fit_mixture(self.x, self.levels, self.rng, self.most_components)
