"""What a sampler is asked, and what it gives back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayescheck.engines.pymc.target import Target
from bayescheck.graph import Array


@dataclass(frozen=True, eq=False)
class Chain:
    positions: Array
    """The positions after tuning, (size, draws)."""
    stats: Mapping[str, Array]
    """One number for each draw, under PyMC's names. The log density `lp` is always there."""
    evaluations: int
    """How often the density was evaluated, tuning included."""


class Sampler(Protocol):
    @property
    def target(self) -> Target: ...

    @property
    def overhead(self) -> int:
        """The time that one evaluation takes apart from its arithmetic, in cells."""

    @property
    def description(self) -> str: ...

    def pilots(self, starts: Sequence[Array], rng: np.random.Generator) -> Iterator[Chain | None]:
        """Short runs that show where each start leads. None if the sampler cannot leave it."""

    def suited_to(self, pilots: list[Chain]) -> "Sampler":
        """The sampler with its options chosen for the shape that its pilots met."""

    def run(
        self, starts: Sequence[Array], draws: int, allowance: int, rng: np.random.Generator
    ) -> Iterator[Chain | None]:
        """From each start, tune and then draw. A chain is cut short after `allowance` evaluations."""
