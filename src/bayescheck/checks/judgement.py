"""One look at some solutions: which gaps Monte Carlo error explains, and how many more draws are needed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescheck.checks.comparison.events import Comparison, compare, margin_for
from bayescheck.checks.outcome import Gaps
from bayescheck.graph import Array
from bayescheck.results.fit import Fit

SAMPLERS = ("metropolis", "pymc")

_FALSE_SUSPICIONS = 0.02
"""A gap that correct solutions show this seldom is no proof of a fault, but it withholds "agree"."""


def is_full(fit: Fit) -> bool:
    """Whether the fit has all the independent draws that memory allows."""
    return fit.posterior.draws.arrangement == "independent" and fit.posterior.draws.count < fit.settings.ess


@dataclass(frozen=True)
class Judgement:
    fits: Mapping[str, Fit]
    """The solutions by engine. The first is the reference."""
    tolerance: float
    false_alarms: float
    """The chance that correct solutions get "disagree" at this look. The gaps share it equally."""

    @property
    def reference(self) -> Fit:
        return next(iter(self.fits.values()))

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return [each for fit in list(self.fits.values())[1:] for each in compare(self.reference, fit)]

    @cached_property
    def _count(self) -> int:
        return max(1, sum(comparison.points.size for comparison in self.comparisons))

    @cached_property
    def gaps(self) -> dict[Comparison, Gaps]:
        return {c: c.gaps(self.false_alarms / self._count, margin_for(self._count)) for c in self.comparisons}

    @property
    def engines_off(self) -> set[str]:
        """The engines that have a gap wider than Monte Carlo error explains."""
        return {gaps.engine for gaps in self.gaps.values() if gaps.is_off.any()}

    @property
    def error_wanted(self) -> float:
        """With errors this small, even the widest gap between correct solutions is within the tolerance."""
        return self.tolerance / (margin_for(self._count) + math.sqrt(2 * math.log(10 * self._count)))

    def unvisited(self, comparison: Comparison) -> Array:
        return comparison.unvisited(self.false_alarms / self._count)

    def suspect(self, comparison: Comparison) -> Array:
        return comparison.gaps(_FALSE_SUSPICIONS / self._count, margin_for(self._count)).is_off

    def shortfalls(self) -> dict[str, float]:
        """For each solution whose error leaves the matter open, how many times its draws it needs."""
        needs: dict[str, float] = {}
        for comparison, gaps in self.gaps.items():
            is_open = (gaps.bound >= self.tolerance) | self.unvisited(comparison) | self.suspect(comparison)
            sides = {self.reference.engine: comparison.expected, comparison.engine: comparison.found}
            for engine, side in sides.items():
                variance = side.variance(side.effective)
                if np.any(is_open & (variance > gaps.error**2 / 5)):
                    times = 2 * variance.max() / self.error_wanted**2
                    needs[engine] = max(needs.get(engine, 2), float(times))
        return needs
