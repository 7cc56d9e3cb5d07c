"""Test that numbers are uniform, by how far their ECDF strays from the diagonal.

The statistic is the smallest binomial tail area over a row of points, and the band is the set of ECDFs that
keep it above a threshold (Säilynoja, Bürkner and Vehtari 2022, arXiv:2103.10522). Its distribution is
computed, not simulated, so the error rate is as stated.
"""

import math
from bisect import bisect_right
from functools import cache

import numpy as np
from scipy.special import bdtr, gammaln

from bayescheck.graph import Array

POINTS = np.arange(1, 50) / 50


def counts_below(values: Array) -> Array:
    """How many of the values along the last axis lie at or below each of `POINTS`."""
    return np.stack([np.sum(values <= point, axis=-1) for point in POINTS], axis=-1)


def p_value(counts: Array, size: int) -> float:
    """The chance that `size` uniform numbers stray at least as far as those behind `counts`."""
    return _chance_outside(float(_tail_areas(size)[np.arange(len(POINTS)), counts].min()), size)


@cache
def band(size: int, alpha: float) -> tuple[Array, Array]:
    """The least and greatest count at each point: uniform numbers break one with chance `alpha` at most."""
    areas = _tail_areas(size)
    candidates = np.unique(areas[(areas <= alpha) & (areas >= alpha / (2 * len(POINTS)))])
    # The union bound makes the lowest threshold safe; find the highest that is.
    thresholds = [alpha / (2 * len(POINTS)), *candidates.tolist()]
    safe = bisect_right(thresholds, alpha, lo=1, key=lambda threshold: _chance_outside(threshold, size))
    return _limits(thresholds[safe - 1], size)


@cache
def _tail_areas(size: int) -> Array:
    """For each point and each count, the smaller of its two binomial tails."""
    lower = bdtr(np.arange(size + 1), size, POINTS[:, None])
    return np.minimum(lower, lower[::-1, ::-1])


def _limits(threshold: float, size: int) -> tuple[Array, Array]:
    inside = _tail_areas(size) > threshold
    return inside.argmax(axis=1), size - inside[:, ::-1].argmax(axis=1)


def _chance_outside(threshold: float, size: int) -> float:
    """The chance of a tail area of `threshold` or less anywhere.

    Uniform numbers are a Poisson process given its total, and the process gains an independent count from
    each point to the next.
    """
    union_bound = 2 * len(POINTS) * threshold
    if union_bound < 1e-9:  # The subtraction below has no digits left here.
        return union_bound
    if (_tail_areas(size).max(axis=1) <= threshold).any():
        return 1.0
    rate = size / (len(POINTS) + 1)
    gain = _poisson(np.arange(math.ceil(rate + 12 * math.sqrt(rate) + 20)), rate)
    least, greatest = (np.append(limit, size) for limit in _limits(threshold, size))
    chances, offset = np.ones(1), 0
    for low, high in zip(least, greatest, strict=True):
        reached = np.pad(np.convolve(chances, gain), (0, high - offset + 1))
        chances, offset = reached[low - offset : high - offset + 1], low
    return float(np.clip(1 - chances[0] / _poisson(np.array(size), size), 0, 1))


def _poisson(counts: Array, rate: float) -> Array:
    return np.exp(counts * math.log(rate) - rate - gammaln(counts + 1))
