"""Means over draws, with a Monte Carlo error that can be believed, or with the reason why there is none.

The usual standard error is itself estimated from the draws. It fails when a handful of them decide the mean:
the hits of a rare event, the draws that meet a rare condition, or the extremes of a heavy tail.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv, softmax

from bayescheck.graph import Array, slices
from bayescheck.results.draws import Draws

FEWEST_HITS = 10
FEWEST_GIVEN = 30
_DRAWS_FOR_QUARTILES = 256
_MOST_SHARES_MEASURED = 500
_ROUNDING = 1e-12
# A tail with Pareto k of 0.5 or more puts its largest draw hundreds of quartile ranges out.
_FAR_OUT = 15

NO_MEAN = "It has no mean: its tail is too heavy."
NO_SD = "It has no sd: its tail is too heavy."
FEW_FOR_SD = "Too few draws decide its sd."
_HEAVY_MEAN = "Its tail is too heavy for draws to give a mean, if it has one (Pareto k is above 0.7)."
_HEAVY_SD = "Its tail is too heavy for draws to give an sd, if it has one (Pareto k is above 0.5)."
_UNDEFINED = "It is undefined or infinite in some draws."
FEW_HITS = f"It rests on an event with fewer than {FEWEST_HITS} effective draws; a larger `ess` gives more."
_FEW_GIVEN = f"Its condition holds in fewer than {FEWEST_GIVEN} effective draws; a larger `ess` gives more."


@dataclass(frozen=True)
class Average:
    """The mean of each cell and its Monte Carlo error. Both are NaN where the mean is withheld."""

    mean: Array
    mcse: Array
    has_sd: Array
    """Whether the draws can also give an sd."""
    reasons: Array
    """Why the mean or the sd is withheld; empty where neither is."""


def in_blocks(series: Array) -> Iterator[tuple[slice, Array]]:
    """A few rows of (cells, draws) at a time, as floats in C order: few enough to stay in the cache."""
    for cells in slices(len(series), 4 * series.shape[1]):
        yield cells, np.ascontiguousarray(series[cells], float)


def average(
    series: Array,
    draws: Draws,
    width: float,
    weights: Array | None = None,
    unseen: Array | float = 0,
    is_light: bool = False,
) -> Average:
    """Average `series`, (cells, draws), whose values could lie in a range of this `width`.

    `weights` is the probability of a condition at each draw. `unseen` is the error due to events too rare
    to show in the series. A tail that `is_light` is known to have every moment, and is not tested.
    """
    unseen = np.broadcast_to(unseen, len(series))
    with np.errstate(all="ignore"):
        parts = [
            vars(_average(rows, draws, width, weights, unseen[cells], is_light))
            for cells, rows in in_blocks(series)
        ]
    return Average(**{name: np.concatenate([part[name] for part in parts]) for name in parts[0]})


def _average(
    series: Array, draws: Draws, width: float, weights: Array | None, unseen: Array, is_light: bool
) -> Average:
    cells, met = len(series), float(draws.count)
    usual = series
    if weights is not None:
        met = float(_kish_size(weights / weights.max()))
        if met * draws.efficiency < FEWEST_GIVEN:
            absent = np.full(cells, np.nan)
            return Average(absent, absent, absent > 0, np.full(cells, _FEW_GIVEN, object))
        usual, weights = series[:, weights > 0], weights / weights.mean()
    sample = np.sort(usual[:, :: max(1, usual.shape[1] // _DRAWS_FOR_QUARTILES)], axis=1)
    lower, centre, upper = (sample[:, sample.shape[1] * quarter // 4] for quarter in (1, 2, 3))
    gaps = series - centre[:, None]
    if weights is None:
        mean, mcse = series.mean(axis=1), draws.standard_error(series)
    else:
        gaps = np.where(weights > 0, gaps * weights, 0)
        mean = centre + gaps.mean(axis=1)
        mcse = draws.standard_error(gaps - (mean - centre)[:, None] * weights)
    sizes = np.abs(gaps, out=gaps)
    largest = sizes.max(axis=1)
    sizes /= largest[:, None]
    hits = np.where(largest > _ROUNDING * np.abs(centre), _kish_size(sizes), 0) * draws.efficiency

    # One more draw could land anywhere in the range, so no error is smaller than what that would change.
    reach = width if math.isfinite(width) else np.maximum(largest, np.abs(mean))
    least = np.where(hits < FEWEST_HITS, reach * np.sqrt(hits + 1) / (met * draws.efficiency), 0)
    least = np.maximum(least, unseen)
    is_rare = (hits < FEWEST_HITS) | (unseen > mcse)
    is_lost = is_rare & (np.abs(mean) <= math.sqrt(FEWEST_HITS) * least)

    # A bounded quantity has every moment, but a tiny mean may still rest on the extreme draws.
    may_be_heavy = (np.abs(mean - centre) * met < FEWEST_HITS * width) & (not is_light)
    k = np.zeros(cells)
    for cell in np.flatnonzero(may_be_heavy & (upper > lower) & (largest > _FAR_OUT * (upper - lower))):
        k[cell] = pareto_k(sizes[cell])
    margin = 2 * (1 + k) / math.sqrt(_tail_length(draws.count))
    no_mean, no_sd = k - margin > 0.7, k - margin > 0.5
    faults = {_UNDEFINED: ~np.isfinite(mean), _HEAVY_MEAN: no_mean, FEW_HITS: is_lost, _HEAVY_SD: no_sd}
    reasons = np.select(list(faults.values()), [np.array(reason, object) for reason in faults], "")
    is_withheld = no_mean | is_lost
    mcse = np.fmax(np.fmax(mcse, least), np.spacing(np.abs(mean)))
    mean, mcse = (np.where(is_withheld, np.nan, x) for x in (mean, mcse))
    return Average(mean, mcse, ~(no_sd | is_lost), reasons)


def _kish_size(weights: Array) -> Array:
    """How many equal weights would be as evenly spread, along the last axis. The largest must be about 1."""
    return np.nan_to_num(weights.sum(axis=-1) ** 2 / np.einsum("...i,...i", weights, weights))


def share_errors(series: Array, values: Array, shares: Array, draws: Draws) -> Array:
    """The Monte Carlo error of the share of draws, (cells, values), that `series` has at each value."""
    errors = np.sqrt(shares * (1 - shares) / draws.count)
    if shares.size > _MOST_SHARES_MEASURED:
        errors /= math.sqrt(draws.efficiency)
    elif draws.arrangement != "independent":
        for index, value in enumerate(values):
            if (varies := errors[:, index] > 0).any():
                errors[varies, index] = draws.standard_error(series[varies] == value)
    effective = draws.count * draws.efficiency
    hits = np.minimum(shares, 1 - shares) * effective
    return np.where(hits < FEWEST_HITS, np.fmax(errors, np.sqrt(hits + 1) / effective), errors)


def upper_bound(share: float, effective: float) -> float:
    """A 97.5% Poisson bound on a small probability, seen in this share of so many effective draws."""
    return min(1.0, float(gammaincinv(share * effective + 1, 0.975)) / effective)


def _tail_length(count: int) -> int:
    return max(1, int(min(count / 5, 3 * math.sqrt(count))))


def pareto_k(sizes: Array) -> float:
    """The shape of a generalised Pareto fitted to the largest of `sizes`, after Zhang and Stephens (2009).

    Moments exist only for orders below 1 / k. A tail with ties is made of atoms, and gets 0.
    """
    length = _tail_length(len(sizes))
    # A sample gives a threshold that about twice as many pass, which spares ordering all the rest.
    sample = np.sort(sizes[:: max(1, length // 16)])
    largest = sizes.compress(sizes >= sample[-min(len(sample), 32)])
    tail = np.sort(largest if len(largest) > length else sizes)[-length - 1 :]
    excess = tail[1:] - tail[0]
    quartile = excess[length // 4]
    if not quartile > 0 or 1 + np.count_nonzero(np.diff(excess)) < max(5, length / 10):
        return 0.0
    points = 30 + math.isqrt(length)
    thetas = 1 / excess[-1] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-thetas[:, None] * excess).mean(axis=1)
    theta = softmax(length * (np.log(-thetas / shapes) - shapes - 1)) @ thetas
    return float(np.log1p(-theta * excess).mean())
