"""What a move is fitted to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayescheck.engines.metropolis.mixture import StudentMixture, fit_mixture
from bayescheck.graph import Array

if TYPE_CHECKING:
    from bayescheck.engines.metropolis.step import FullConditional


@dataclass(frozen=True)
class History:
    """Past states of one block."""

    x: Array
    """The states, as (units, coordinates, samples)."""
    levels: Array
    """How many values each finite site has."""
    rng: np.random.Generator
    target: Callable[[], "FullConditional"]
    """Gives the block's density, with the rest as it was in each sample."""
    most_components: int = 1

    @property
    def reals(self) -> int:
        return self.x.shape[1] - len(self.levels)

    @cached_property
    def mixture(self) -> StudentMixture:
        return fit_mixture(self.x, self.levels, self.rng, self.most_components)
