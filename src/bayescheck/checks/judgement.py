"""From solutions to a verdict.

A gap wider than Monte Carlo error explains is "disagree". "agree" needs every gap shown to be below the
tolerance, and no fault in any solution. All else is "inconclusive".
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescheck.checks.causes import Position, figures_in_words, likely_cause
from bayescheck.checks.comparison import Comparison, compare, margin_for
from bayescheck.checks.health import faults_beside, own_faults
from bayescheck.checks.modes import FoundMode, missed_mode
from bayescheck.checks.outcome import THEIRS, Finding, Gaps, approximation_of, named
from bayescheck.errors import listing
from bayescheck.graph import Array
from bayescheck.results.fit import Fit

SAMPLERS = ("metropolis", "pymc")

_DOUBTS = ("too few draws", "missed mode", "slow chains", "suspect gap")
_FALSE_SUSPICIONS = 0.02
"""A gap that correct solutions show this seldom is no proof of a fault, but it withholds "agree"."""


def is_full(fit: Fit) -> bool:
    """Whether it has all the independent draws that memory allows."""
    return fit.posterior.draws.layout == "independent" and fit.posterior.draws.count < fit.settings.ess


@dataclass(frozen=True)
class Judgement:
    """One look at some solutions, of which the first is the reference."""

    fits: Mapping[str, Fit]
    tolerance: float
    false_alarms: float
    """The chance that correct solutions get "disagree" at this look. The gaps share it equally."""
    modes: Sequence[FoundMode] = ()

    @staticmethod
    def is_doubt(finding: Finding) -> bool:
        """Whether more draws may remove it."""
        return finding.verdict == "inconclusive" and finding.cause in _DOUBTS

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
    def gaps(self) -> list[Gaps]:
        return [self._gaps_of(comparison, self.false_alarms) for comparison in self.comparisons]

    @cached_property
    def findings(self) -> list[Finding]:
        findings = list(own_faults(self.reference))
        for engine, fit in list(self.fits.items())[1:]:
            own = [
                (c, gaps) for c, gaps in zip(self.comparisons, self.gaps, strict=True) if c.engine == engine
            ]
            quantities = {c.variable: c.quantity for c, _ in own if c.quantity is not None}
            faults = [*own_faults(fit), *faults_beside(self.reference, fit, list(quantities.values()))]
            faults += (differences := list(self._differences(fit, own)))
            is_settled = differences or any(fault.verdict == "disagree" for fault in faults)
            findings += faults if is_settled else [*faults, *self._doubts(own)]
        said = {(finding.cause, finding.engine) for finding in findings}
        missed = filter(None, self._missed_modes.values())
        return [*(finding for finding in missed if (finding.cause, finding.engine) not in said), *findings]

    @cached_property
    def _missed_modes(self) -> dict[str, Finding | None]:
        return {engine: missed_mode(fit, self.modes) for engine, fit in self.fits.items()}

    def _is_sound(self, fit: Fit) -> bool:
        return fit.posterior.reliable and self._missed_modes[fit.engine] is None

    def shortfalls(self) -> dict[str, float]:
        """For each solution whose error leaves the matter open, how many times its draws it needs."""
        needs: dict[str, float] = {}
        for comparison, gaps in zip(self.comparisons, self.gaps, strict=True):
            is_open = (gaps.bound >= self.tolerance) | self._unvisited(comparison) | self._suspect(comparison)
            if not is_open.any():
                continue
            sides = {self.reference.engine: comparison.expected, comparison.engine: comparison.found}
            variances = {engine: shares.variance(shares.effective) for engine, shares in sides.items()}
            for engine, variance in variances.items():
                if np.any(is_open & (variance > gaps.error**2 / 5)):
                    times = 2 * variance.max() / self._error_wanted**2
                    needs[engine] = max(needs.get(engine, 2), float(times))
        return needs

    @property
    def _error_wanted(self) -> float:
        """With errors this small, even the widest gap between correct solutions is within the tolerance."""
        return self.tolerance / (margin_for(self._count) + math.sqrt(2 * math.log(10 * self._count)))

    def _gaps_of(self, comparison: Comparison, false_alarms: float) -> Gaps:
        return comparison.gaps(false_alarms / self._count, margin_for(self._count))

    def _unvisited(self, comparison: Comparison) -> Array:
        return comparison.unvisited(self.false_alarms / self._count)

    def _suspect(self, comparison: Comparison) -> Array:
        return self._gaps_of(comparison, _FALSE_SUSPICIONS).is_off

    def _differences(self, fit: Fit, own: Sequence[tuple[Comparison, Gaps]]) -> Iterator[Finding]:
        """The widest gap that chance does not explain. Variables come before what follows from them."""
        model, reference = fit.prepared, self.reference
        off = [(comparison, gaps) for comparison, gaps in own if gaps.is_off.any()]
        if not off:
            return
        variables = list(dict.fromkeys(c.variable for c, _ in off if c.variable in model.reported))
        first = [name for name in variables if name in model.random] or variables
        off = [pair for pair in off if pair[0].variable in first] or off
        off = [pair for pair in off if pair[0].kind == "dependence"] or off
        comparison, gaps = max(off, key=lambda pair: np.abs(pair[1].gap[pair[1].is_off]).max())
        at = _highest(np.abs(gaps.gap) * gaps.is_off)
        cause = likely_cause(comparison, at, reference, fit)
        culprit, reason = (cause.culprit, "") if cause.culprit else self._culprit(fit)
        subject = "Your sampler" if fit.engine == THEIRS else fit.engine
        if method := approximation_of(fit):
            subject = f"Your {method} approximation"
        if culprit is None:
            lead = f"{subject} and {reference.engine} differ"
        else:
            lead = f"{subject if culprit == fit.engine else culprit} is off"
        others = [f"`{name}`" for name in variables if name != comparison.variable]
        text = (
            f"{lead}: "
            f"{figures_in_words(comparison, at, reference)}, a gap of {abs(gaps.gap[at]):.2g} "
            f"where Monte Carlo error explains {gaps.band[at]:.2g}."
        ) + (f" Also off: {listing(others, 5)}." if others else "")
        is_moot = fit.engine == THEIRS and not self._is_sound(reference) and culprit != THEIRS
        advice = " ".join(filter(None, [reason, cause.text]))
        yield Finding(
            "inconclusive" if is_moot else "disagree", cause.name, text, advice, culprit, gaps.variable
        )

    def _culprit(self, fit: Fit) -> tuple[str | None, str]:
        """Which of the reference and `fit` is wrong, if there is evidence, and what that evidence is."""
        reference = self.reference
        if self._is_sound(reference) != self._is_sound(fit):
            return (fit if self._is_sound(reference) else reference).engine, ""
        off = {gaps.engine for gaps in self.gaps if gaps.is_off.any()}
        if len(self.fits) > len(off) + 1:
            return fit.engine, ""
        if reference.engine in SAMPLERS:
            return None, "Both come from samplers, and nothing shows which one is wrong."
        if off >= set(SAMPLERS):
            samplers = Judgement(
                {name: self.fits[name] for name in SAMPLERS}, self.tolerance, self.false_alarms
            )
            if not any(gaps.is_off.any() for gaps in samplers.gaps):
                return (
                    None,
                    f"The two samplers match each other, so {reference.engine} may be the one at fault.",
                )
        return fit.engine, ""

    def _doubts(self, own: Sequence[tuple[Comparison, Gaps]]) -> Iterator[Finding]:
        """Why agreement has not been shown, where it has not."""
        for comparison, _ in own:
            if (is_unvisited := self._unvisited(comparison)).any():
                at = _highest(np.abs(comparison.found.value - comparison.expected.value) * is_unvisited)
                engine = comparison.engine if comparison.found.value[at] % 1 == 0 else self.reference.engine
                yield Finding(
                    "inconclusive",
                    "missed mode",
                    f"A part of the posterior is absent from {named(engine)}: "
                    f"{figures_in_words(comparison, at, self.reference)}.",
                    "The chains may be stuck, or only slow. Run longer ones, from starts far apart.",
                    engine,
                    comparison.variable,
                )
                return
        if wide := [pair for pair in own if pair[1].bound.max() >= self.tolerance]:
            wide = [pair for pair in wide if pair[0].variable in self.reference.prepared.random] or wide
            comparison, gaps = max(wide, key=lambda pair: pair[1].bound.max())
            yield self._too_few_draws(comparison, gaps, _highest(gaps.bound))
            return
        for comparison, gaps in own:
            if (is_suspect := self._suspect(comparison)).any():
                at = _highest(np.abs(gaps.gap) * is_suspect)
                text = (
                    "One gap is wider than chance usually makes it, though not wide enough to prove a fault: "
                    f"{figures_in_words(comparison, at, self.reference)}."
                )
                yield Finding("inconclusive", "suspect gap", text, "Draw more.", variable=gaps.variable)
                return

    def _too_few_draws(self, comparison: Comparison, gaps: Gaps, at: Position) -> Finding:
        subject = "the dependence between variables" if gaps.kind == "dependence" else f"`{gaps.keys[at[0]]}`"
        text = (
            f"The gap between {named(gaps.engine)} and {self.reference.engine} in {subject} is "
            f"{abs(gaps.gap[at]):.3f} and may be {gaps.bound[at]:.3f}; the tolerance is {self.tolerance:g}."
        )
        if comparison.slack[at] > self.tolerance / 2:
            advice = "Most of that is the grid's own error. Leave the grid out, or raise the tolerance."
            return Finding("inconclusive", "coarse grid", text, advice, "grid", gaps.variable)
        sides = {self.reference.engine: comparison.expected, gaps.engine: comparison.found}
        engine = min(sides, key=lambda name: sides[name].effective[at])
        effective, draws = sides[engine].effective[at], self.fits[engine].posterior.draws
        whose = (
            f"Your {draws.count:,} draws" if engine == THEIRS else f"The {draws.count:,} draws of {engine}"
        )
        worth = f"{whose} are worth about {effective:,.0f} independent ones"
        if draws.runs > 1 and effective < min(5 * draws.runs, draws.count / 50):
            text = f"{worth}, too few to judge by: {figures_in_words(comparison, at, self.reference)}."
            advice = "The chains hardly move, or sit in different places."
            return Finding("inconclusive", "slow chains", text, advice, engine, gaps.variable)
        wanted = float(f"{max(0.25 / self._error_wanted**2, 2 * effective):.1g}")
        action = "Draw more" if engine == THEIRS else "Raise `ess`"
        advice = f"{action}, to about {wanted:,.0f} effective draws, or raise the tolerance."
        if is_full(self.fits[engine]):
            advice = "No more are kept of so large a model. Raise the tolerance."
        return Finding("inconclusive", "too few draws", f"{text} {worth}.", advice, engine, gaps.variable)


def _highest(scores: Array) -> Position:
    row, column = np.unravel_index(scores.argmax(), scores.shape)
    return int(row), int(column)
