"""One look at some solutions: which gaps Monte Carlo error explains, and how many more draws are needed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from bayescheck.checks.comparison.events import Comparison, compare, margin_for
from bayescheck.checks.outcome import THEIRS, Gaps
from bayescheck.engines.pymc import most_effective_draws
from bayescheck.graph import Array
from bayescheck.results.fit import Fit

SAMPLERS = ("metropolis", "pymc")
TOLERANCE = 0.03

_FALSE_SUSPICIONS = 0.02
"""A gap that correct solutions show this seldom is no proof of a fault, but it withholds "agree"."""
_LEFT_OPEN = 0.1
"""The chance that a correct solution is still inconclusive with the draws that it was told to make."""
_SHARPENING = 4


def tolerance_for(draws: int) -> float:
    """What so many draws can show, if about a third of them are effective. A default trace has 4,000."""
    return float(np.clip(round(0.1 * math.sqrt(4000 / draws), 3), TOLERANCE, 0.1))


def is_full(fit: Fit, growth: float = 1) -> bool:
    """Whether memory allows the fit no more draws or, for PyMC's chains, not `growth` times as many."""
    draws, ess = fit.posterior.draws, fit.settings.ess
    if draws.arrangement == "independent":
        return draws.count < ess
    return fit.engine == "pymc" and growth * ess >= most_effective_draws(fit.prepared)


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
        return self._suspicion(comparison).is_off

    def _suspicion(self, comparison: Comparison) -> Gaps:
        return comparison.gaps(_FALSE_SUSPICIONS / self._count, margin_for(self._count))

    def _own_share(self, comparison: Comparison) -> Array:
        """The share of each gap's error that would be left if the reference had none."""
        found = comparison.found
        return np.sqrt(found.variance(found.effective)) / self.gaps[comparison].error

    @property
    def may_hide_a_fault(self) -> bool:
        """Whether any gap is suspect, or would be if the reference had no error."""
        return any(
            np.any(np.abs(gaps.gap) > self._suspicion(comparison).band * self._own_share(comparison))
            for comparison, gaps in self.gaps.items()
        )

    @property
    def is_nearly_settled(self) -> bool:
        """Whether a bound is too wide, and none is expected to be once the reference's error is gone."""
        for comparison, gaps in self.gaps.items():
            share, width = self._own_share(comparison), np.abs(gaps.gap)
            margin = gaps.bound - width - comparison.slack
            hoped = width * share**2 + margin * share + comparison.slack
            # Gaps that are narrow by luck do not stay so, unless the errors are nearly small enough.
            if hoped.max() >= self.tolerance or np.max(gaps.error * share) > 1.4 * self.error_wanted:
                return False
        return any(gaps.bound.max() >= self.tolerance for gaps in self.gaps.values())

    def growth_to_settle(self, engine: str) -> float:
        """How many times their draws the engine and the reference need, to agree if both are correct."""
        own = {c: gaps for c, gaps in self.gaps.items() if c.engine == engine}
        error = np.concatenate([gaps.error.ravel() for gaps in own.values()])
        room = np.concatenate([np.maximum(self.tolerance - c.slack, self.tolerance / 2).ravel() for c in own])
        # Fresh draws have fresh gaps, so only the errors carry over. The chances of a wide bound are summed.
        growth, margin = 1.5, margin_for(self._count)
        while 2 * ndtr(margin - room / error * math.sqrt(growth)).sum() > _LEFT_OPEN:
            growth *= 1.1
        return growth

    @property
    def _is_settled_by_metropolis(self) -> bool:
        """Whether PyMC's draws, which cost ten times as much, would do beside a longer reference."""
        if list(self.fits) != list(SAMPLERS) or self.reference.settings.ess > self.fits["pymc"].settings.ess:
            return False
        is_doubted = any((self.unvisited(c) | self.suspect(c)).any() for c in self.comparisons)
        return self.is_nearly_settled and not is_doubted

    def shortfalls(self) -> dict[str, float]:
        """For each solution whose error leaves the matter open, how many times its draws it needs."""
        if self._is_settled_by_metropolis:
            return {"metropolis": _SHARPENING}
        needs: dict[str, float] = {}
        # Someone else's draws are all that there will be, so the reference must make up the last of the way.
        if THEIRS in self.fits and self.is_nearly_settled:
            needs[self.reference.engine] = _SHARPENING
        for comparison, gaps in self.gaps.items():
            is_open = (gaps.bound >= self.tolerance) | self.unvisited(comparison) | self.suspect(comparison)
            sides = {self.reference.engine: comparison.expected, comparison.engine: comparison.found}
            for engine, side in sides.items():
                variance = side.variance(side.effective)
                if np.any(is_open & (variance > gaps.error**2 / 5)):
                    times = 2 * variance.max() / self.error_wanted**2
                    needs[engine] = max(needs.get(engine, 2), float(times))
        return needs
