"""Gradient-free steps, for a density that moves in jumps.

Each sweep makes the move of `pm.Metropolis` on one coordinate after another, then that of `pm.DEMetropolisZ`
on all at once. The second proposes differences of past positions, so it follows ridges. A third moves one
unit between two whole numbers, since a fixed sum freezes the first.

The loop is written out here because PyMC's classes spend thirty times as long on a step as a small density.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from bayescheck.engines.pymc.internals import tuned_scales
from bayescheck.engines.pymc.sampling.chains import Chain
from bayescheck.engines.pymc.target import Target
from bayescheck.engines.pymc.translation.supports import is_discrete
from bayescheck.graph import Array

TUNING = 1_000
TUNING_INTERVAL = 25
_JITTER = 0.001
"""The noise on a difference of past positions, as a share of each coordinate's own step."""


class _Walker:
    """A position, which takes symmetric proposals by Metropolis's rule."""

    def __init__(self, target: Target, position: Array) -> None:
        self._function = target.function
        self.position = np.array(position)
        self.log_density = float(self._function(self.position)[0])

    def moves_by(self, coordinates: int | list[int] | slice, change: Array | float, slack: float) -> bool:
        """Whether the change is accepted. `slack` is minus the log of a uniform draw."""
        proposal = self.position.copy()
        proposal[coordinates] += change
        log_density = float(self._function(proposal)[0])
        if is_accepted := self.log_density - slack < log_density < np.inf:
            self.position, self.log_density = proposal, log_density
        return is_accepted


class Stepping:
    overhead = 1_500
    description = "Metropolis and DEMetropolisZ"
    jumps = 0
    """How many proposals `_jump` makes."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._whole = np.array(
            [i for v in target.sampled if is_discrete(v) for i in target.coordinates[v.name].ravel()], int
        )
        self._differences, self._exchanges = 1 + target.size // 4, len(self._whole) // 2

    def _jump(self, position: Array, log_density: float, rng: np.random.Generator) -> tuple[Array, float]:
        """The last move of a sweep, for a subclass that knows of other modes."""
        return position, log_density

    def suited_to(self, pilots: list[Chain]) -> "Stepping":
        return self

    def pilots(self, starts: Sequence[Array], rng: np.random.Generator) -> Iterator[Chain | None]:
        return (self._chain(start, 8 * TUNING_INTERVAL, 100, 10**6, rng) for start in starts)

    def run(
        self, starts: Sequence[Array], draws: int, allowance: int, rng: np.random.Generator
    ) -> Iterator[Chain | None]:
        return (self._chain(start, TUNING, draws, allowance, rng) for start in starts)

    def _chain(self, start: Array, tune: int, draws: int, allowance: int, rng: np.random.Generator) -> Chain:
        size = self.target.size
        cost = size + self._differences + self._exchanges + self.jumps
        tune = min(tune, allowance // cost // 2)
        draws = max(4, min(draws, allowance // cost - tune))
        path, densities = np.empty((tune + draws, size)), np.empty(tune + draws)
        walker, scales, accepted = _Walker(self.target, start), np.ones(size), np.zeros(size)
        first_jump = tune - tune // 10  # Steps are tuned to one mode, and then the chain forgets its start.
        for sweep in range(tune + draws):
            if 0 < sweep <= tune and sweep % TUNING_INTERVAL == 0:
                scales, accepted = tuned_scales(scales, accepted / TUNING_INTERVAL), np.zeros(size)
            accepted += self._move_singly(walker, scales, rng)
            # The first half of tuning may have been far from the mass.
            if len(past := path[min(sweep, tune) // 2 : sweep]):
                self._move_by_differences(walker, past, scales, rng)
            if self._exchanges:
                self._exchange(walker, rng)
            if sweep >= first_jump:
                walker.position, walker.log_density = self._jump(walker.position, walker.log_density, rng)
            path[sweep], densities[sweep] = walker.position, walker.log_density
        return Chain(path[tune:].T, {"lp": densities[tune:]}, len(path) * cost - first_jump * self.jumps)

    def _move_singly(self, walker: _Walker, scales: Array, rng: np.random.Generator) -> list[bool]:
        changes, slacks = rng.standard_normal(len(scales)) * scales, rng.standard_exponential(len(scales))
        return list(map(walker.moves_by, range(len(scales)), changes.tolist(), slacks.tolist()))

    def _move_by_differences(
        self, walker: _Walker, past: Array, scales: Array, rng: np.random.Generator
    ) -> None:
        """Ter Braak and Vrugt (2008), with the factor that suits a Normal."""
        factor, count = 2.38 / np.sqrt(2 * len(scales)), self._differences
        pairs = rng.integers(len(past), size=(count, 2)).tolist()
        for (first, second), slack in zip(pairs, rng.standard_exponential(count).tolist(), strict=True):
            jitter = _JITTER * scales * rng.standard_normal(len(scales))
            walker.moves_by(slice(None), factor * (past[first] - past[second]) + jitter, slack)

    def _exchange(self, walker: _Walker, rng: np.random.Generator) -> None:
        pairs = self._whole[rng.integers(len(self._whole), size=(self._exchanges, 2))].tolist()
        unit = np.array([1.0, -1.0])
        for pair, slack in zip(pairs, rng.standard_exponential(self._exchanges).tolist(), strict=True):
            if pair[0] != pair[1]:
                walker.moves_by(pair, unit, slack)
