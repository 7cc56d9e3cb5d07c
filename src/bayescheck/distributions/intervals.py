"""A family's probability of an interval, both ends included, and its quantiles given that interval.

Each function takes arrays: the two ends, and then the family's canonical parameters.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from bayescheck.graph import Array

if TYPE_CHECKING:
    from bayescheck.distributions.family import Family

_NARROW = 1e-5
"""An interval that holds less than this share of a tail loses its digits as a difference of two tails."""
_LEAST_LOG_AREA, _LEAST_LOG_AREA_OF_COUNTS = -650, -18
"""Below these, SciPy's inverses underflow, or round where they take the area from 1."""

# The tanh-sinh rule on (0, 1), which is also right where the density is steep at an end, as 1 / x is.
_STEPS = np.linspace(-3, 3, 37)
_NODES = expit(math.pi * np.sinh(_STEPS))
_LOG_WEIGHTS = np.log(math.pi * (_STEPS[1] - _STEPS[0]) * np.cosh(_STEPS) * _NODES * _NODES[::-1])


def _log_tails(
    family: "Family", lower: Array, upper: Array, *parameters: Array
) -> tuple[Array, Array, Array]:
    """Whether an interval is nearer the right tail, and the log areas beyond its far and its near end."""
    log_cdf, log_sf = family.formula("log_cdf"), family.formula("log_sf")
    before = lower - 1 if family.support(*parameters).discrete else lower
    below = log_cdf(before, *parameters)
    from_right = below > math.log(0.5)
    smaller = np.where(from_right, log_sf(upper, *parameters), below)
    larger = np.where(from_right, log_sf(before, *parameters), log_cdf(upper, *parameters))
    return from_right, smaller, larger


def _cells(chosen: Array, *arrays: Array) -> list[Array]:
    return [np.broadcast_to(array, chosen.shape)[chosen] for array in arrays]


def log_mass(family: "Family", *operands: Array) -> Array:
    _, smaller, larger = _log_tails(family, *operands)
    logs = np.asarray(larger + np.log(-np.expm1(smaller - larger)))
    if (is_narrow := larger - smaller < _NARROW).any() and not family.support(*operands[2:]).discrete:
        lower, upper, *parameters = _cells(is_narrow, *operands)
        total, width = np.full(len(lower), -np.inf), upper - lower
        for node, log_weight in zip(_NODES, _LOG_WEIGHTS, strict=True):
            total = np.logaddexp(total, log_weight + family.logp(lower + node * width, *parameters))
        logs[is_narrow] = total + np.log(width)
    return logs


@np.errstate(all="ignore")
def quantile_between(family: "Family", share: Array, *operands: Array) -> Array:
    """The value with `share` of an interval's probability below it, found from the nearer tail."""
    lower, upper, *parameters = operands
    from_right, smaller, larger = _log_tails(family, *operands)
    below, above = np.log(share), np.log1p(-share)
    log_area = np.logaddexp(
        smaller + np.where(from_right, below, above), larger + np.where(from_right, above, below)
    )
    discrete = family.support(*parameters).discrete
    least = _LEAST_LOG_AREA_OF_COUNTS if discrete else -math.inf if family.tail_quantile else _LEAST_LOG_AREA
    is_hard = np.asarray((log_area < least) | (larger - smaller < _NARROW))
    found = family.formula("tail_quantile")(np.where(is_hard, -1, log_area), from_right, *parameters)
    found = np.array(np.clip(found, lower, upper))
    if is_hard.any():
        found[is_hard] = _by_search(family, discrete, *_cells(is_hard, share, from_right, *operands))
    return found


def _by_search(family: "Family", discrete: bool, share: Array, from_right: Array, *operands: Array) -> Array:
    lower, upper, *parameters = operands
    wanted = np.log(share) + log_mass(family, *operands)

    def is_enough(x: Array, cells: Array) -> Array:
        return log_mass(family, lower[cells], x, *(each[cells] for each in parameters)) >= wanted[cells]

    # Where even the log of the mass is lost, the tail is so steep that the near end has all of it.
    near = np.where(from_right, lower, upper)
    first, last = (np.where(np.isfinite(wanted), end, near) for end in (lower, upper))
    return _least_where(is_enough, first, last, discrete)


def _least_where(holds: Callable[[Array, Array], Array], lower: Array, upper: Array, discrete: bool) -> Array:
    """Bisect the floats themselves, which takes at most 64 steps even between infinities."""
    low, high = _rank(lower) - 1, _rank(upper)
    middle = low + 1  # Most often it is the first count.
    while (cells := np.flatnonzero(low + 1 < high)).size:
        x = np.floor(_ranked(middle[cells])) if discrete else _ranked(middle[cells])
        after = np.maximum(x + discrete, np.nextafter(x, np.inf))
        is_held = holds(x, cells)
        high[cells[is_held]], low[cells[~is_held]] = _rank(x[is_held]), _rank(after[~is_held]) - 1
        middle = low // 2 + high // 2 + (low & high & 1)
    return _ranked(high)


def _rank(x: Array) -> Array:
    """The place of each float among all floats, counted from zero."""
    return np.where(x < 0, -1, 1) * np.abs(x, dtype=float).view(np.int64)


def _ranked(rank: Array) -> Array:
    return np.sign(rank) * np.abs(rank).view(float)
