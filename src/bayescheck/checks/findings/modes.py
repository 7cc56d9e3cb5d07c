"""Whether a solution has draws near each mode that any engine's search found.

Samplers that share a blind spot match each other, so no gap between them shows it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from bayescheck.checks.comparison.quantities import Sample
from bayescheck.checks.outcome import THEIRS, Finding
from bayescheck.graph import Array
from bayescheck.results.figures import cell_keys
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import Mode

SMALLEST_MODE = 0.005

_FALSE_ALARMS = 0.001
_REFERENCE_EVENTS = 8
_SHORTFALL = 20
"""A mode is missed if it has this many times too few draws. A search gives only a rough share."""


@dataclass(frozen=True)
class FoundMode:
    engine: str
    mode: Mode


@dataclass(frozen=True)
class _Bound:
    """A mode's bounds on one cell, and a solution's draws of that cell."""

    variable: str
    cell: int
    lower: float
    upper: float
    draws: Array

    @property
    def is_met(self) -> Array:
        return (self.draws >= self.lower) & (self.draws <= self.upper)


def missed_mode(fit: Fit, found: Sequence[FoundMode]) -> Finding | None:
    """The heaviest mode that has hardly any of the fit's draws, unless chance explains that."""
    real = sorted((each for each in found if each.mode.share >= SMALLEST_MODE), key=lambda x: -x.mode.share)
    for each in real:
        if is_missed(fit, each.mode, _FALSE_ALARMS / len(real)):
            return _finding(fit, each)
    return None


def is_missed(fit: Fit, mode: Mode, false_alarms: float = _FALSE_ALARMS) -> bool:
    bounds = list(_bounds(fit, mode))
    is_near = _is_near(fit, bounds)
    if is_near.mean() >= mode.share / _SHORTFALL:
        return False
    above_median = np.array([bound.draws > np.median(bound.draws) for bound in bounds[:_REFERENCE_EVENTS]])
    proportions = Sample.of(fit, is_near).proportions_of(is_near[None, None], above_median[None])
    effective, visits = proportions.effective.item(), (proportions.value * proportions.effective).item()
    # The binomial chance of so few visits, if the box holds only half of the mode's share.
    return bool(betainc(effective - visits, visits + 1, 1 - mode.share / 2) < false_alarms)


def _bounds(fit: Fit, mode: Mode) -> Iterator[_Bound]:
    """The mode's bounds on each cell that it restricts and the draws have."""
    draws = fit.posterior.draws
    for name in (name for name in mode.box if name in draws.values):
        lower, upper = map(np.ravel, mode.box[name])
        values = draws.values[name].reshape(-1, draws.count)
        for cell in np.flatnonzero(np.isfinite(lower) | np.isfinite(upper)):
            yield _Bound(name, int(cell), lower[cell], upper[cell], values[cell])


def _is_near(fit: Fit, bounds: Sequence[_Bound]) -> Array:
    is_near = np.ones(fit.posterior.draws.count, dtype=bool)
    for bound in bounds:
        is_near &= bound.is_met
    return is_near


def _finding(fit: Fit, found: FoundMode) -> Finding:
    """Report a missed mode by the two cells whose draws are most seldom within the mode's bounds."""
    mode = found.mode
    bounds = sorted(_bounds(fit, mode), key=lambda bound: bound.is_met.mean())
    where = " and ".join(_in_words(bound, fit) for bound in bounds[:2])
    count, near = fit.posterior.draws.count, int(_is_near(fit, bounds).sum())
    percent = float(f"{100 * mode.share:.2g}")
    whose = f"your {count:,} draws" if fit.engine == THEIRS else f"the {count:,} draws of {fit.engine}"
    return Finding(
        "inconclusive",
        "missed mode",
        f"The search of {found.engine} found a mode with about {percent:g}% of the mass, "
        f"where {where}. {f'Only {near:,}' if near else 'None'} of {whose} came near it.",
        "Start chains there too. If the data lies far from the priors, scale it or widen them.",
        fit.engine,
        bounds[0].variable,
    )


def _in_words(bound: _Bound, fit: Fit) -> str:
    key = cell_keys(bound.variable, fit.prepared.reported[bound.variable].dims)[bound.cell]
    lower, upper = bound.lower, bound.upper
    if lower == upper:
        return f"`{key}` is {lower:g}"
    if not np.isfinite(upper - lower):
        return f"`{key}` is above {lower:.4g}" if np.isfinite(lower) else f"`{key}` is below {upper:.4g}"
    digits = int(np.clip(2 + np.log10(max(abs(lower), abs(upper)) / (upper - lower)), 3, 15))
    return f"`{key}` is between {lower:.{digits}g} and {upper:.{digits}g}"
