"""Whether a solution has draws near each mode that any engine's search found.

Samplers that share a blind spot match each other, so no gap between them shows it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from bayescheck.checks.outcome import THEIRS, Finding
from bayescheck.checks.quantities import Series
from bayescheck.expressions import Array
from bayescheck.results.figures import cell_keys
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import Mode

SMALLEST_MODE = 0.005

_FALSE_ALARMS = 0.001
_SHORTFALL = 20
"""A mode is missed if it has this many times too few draws. A search gives only a rough share."""


@dataclass(frozen=True)
class FoundMode:
    engine: str
    mode: Mode


def missed_mode(fit: Fit, found: Sequence[FoundMode]) -> Finding | None:
    """The heaviest mode that has hardly any of the fit's draws, unless chance explains that."""
    real = sorted((each for each in found if each.mode.share >= SMALLEST_MODE), key=lambda x: -x.mode.share)
    for each in real:
        if is_missed(fit, each.mode, _FALSE_ALARMS / len(real)):
            return _finding(fit, each)
    return None


def is_missed(fit: Fit, mode: Mode, false_alarms: float = _FALSE_ALARMS) -> bool:
    draws = fit.posterior.draws
    is_near = _is_near(fit, mode)
    if is_near.mean() >= mode.share / _SHORTFALL:
        return False
    rows = np.concatenate([draws.values[name].reshape(-1, draws.count)[:1] for name in _bounded(fit, mode)])
    above_median = rows > np.median(rows, axis=1, keepdims=True)
    shares = Series.of(fit, is_near).shares_of(is_near[None, None], above_median[None])
    effective, visits = shares.effective.item(), (shares.value * shares.effective).item()
    # The binomial chance of so few visits, if the box holds only half of the mode's share.
    return bool(betainc(effective - visits, visits + 1, 1 - mode.share / 2) < false_alarms)


def _bounded(fit: Fit, mode: Mode) -> list[str]:
    return [name for name in mode.box if name in fit.posterior.draws.values]


def _is_inside(fit: Fit, mode: Mode, name: str) -> Array:
    """For each cell of a variable and each draw."""
    draws = fit.posterior.draws
    values, (lower, upper) = draws.values[name], (np.asarray(bound)[..., None] for bound in mode.box[name])
    return ((values >= lower) & (values <= upper)).reshape(-1, draws.count)


def _is_near(fit: Fit, mode: Mode) -> Array:
    is_near = np.ones(fit.posterior.draws.count, dtype=bool)
    for name in _bounded(fit, mode):
        is_near &= _is_inside(fit, mode, name).all(axis=0)
    return is_near


def _finding(fit: Fit, found: FoundMode) -> Finding:
    """It names the two cells in which the draws are furthest from the mode."""
    mode, cells = found.mode, []
    for name in _bounded(fit, mode):
        keys = cell_keys(name, fit.prepared.reported[name].dims)
        lower, upper = (np.ravel(bound) for bound in mode.box[name])
        inside = _is_inside(fit, mode, name).mean(axis=1)
        cells += [(inside[i], name, keys[i], lower[i], upper[i]) for i in np.flatnonzero(inside < 1)]
    cells.sort(key=lambda cell: cell[0])
    where = " and ".join(f"`{key}` is {_between(lower, upper)}" for _, _, key, lower, upper in cells[:2])
    count, near = fit.posterior.draws.count, int(_is_near(fit, mode).sum())
    percent = float(f"{100 * mode.share:.2g}")
    whose = f"your {count:,} draws" if fit.engine == THEIRS else f"the {count:,} draws of {fit.engine}"
    return Finding(
        "inconclusive",
        "missed mode",
        f"The search of {found.engine} found a mode with about {percent:g}% of the mass, "
        f"where {where}. {f'Only {near:,}' if near else 'None'} of {whose} came near it.",
        "Start chains there too. If the data lies far from the priors, scale it or widen them.",
        fit.engine,
        cells[0][1],
    )


def _between(lower: float, upper: float) -> str:
    if lower == upper:
        return f"{lower:g}"
    if not np.isfinite(upper - lower):
        return f"above {lower:.4g}" if np.isfinite(lower) else f"below {upper:.4g}"
    digits = int(np.clip(2 + np.log10(max(abs(lower), abs(upper)) / (upper - lower)), 3, 15))
    return f"between {lower:.{digits}g} and {upper:.{digits}g}"
