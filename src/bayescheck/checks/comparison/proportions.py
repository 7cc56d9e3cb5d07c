"""The proportion of draws in which an event occurs, and its effective sample size.

Errors come from batch means. The draws are cut into 256 batches, and neighbours are merged for as long as
the batches are short beside the autocorrelation time, or longer ones vary significantly more. This is the
blocking method of Flyvbjerg and Petersen (1989), and its last steps compare whole chains.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache

import numpy as np
from scipy.special import fdtri, kl_div

from bayescheck.graph import Array

CERTAIN = 1e10
"""The number of draws that a figure known without simulation counts as."""

_BATCHES = 256
_FEWEST_BATCHES = 4
_EFFECTIVE_DRAWS_A_BATCH = 16
_ONCE_SLOW = 0.25
"""Once a slow drift has shown, weaker evidence than at first is enough to merge further."""
_PACKED_FROM = 8192
_UNSEEN_EXCURSION = 200
"""How many times longer than usual a chain may linger where it has not yet been."""


@dataclass(frozen=True)
class Proportions:
    """The probabilities of some events. Every field has the same shape."""

    value: Array
    effective: Array
    """The best estimate of the effective number of draws."""
    cautious: Array
    """A low estimate of it, by which a sampler is judged before it is blamed."""
    freedom: Array
    """The degrees of freedom of `cautious`."""
    slack: Array
    """An allowance for the error of quadrature, which more draws would not reduce."""

    @classmethod
    def independent(cls, value: Array, count: float, slack: float = 0.0) -> "Proportions":
        counts = np.full(value.shape, float(count))
        return cls(value, counts, counts, np.full(value.shape, CERTAIN), np.full(value.shape, slack))

    @classmethod
    def joined(cls, parts: Sequence["Proportions"]) -> "Proportions":
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)))

    def variance(self, draws: Array) -> Array:
        """The binomial variance, with two more draws on each side (Agresti and Coull) to keep it above 0."""
        proportion = (self.value * draws + 2) / (draws + 4)
        return proportion * (1 - proportion) / draws


def correlated_proportions(events: Array, reference_events: Array) -> Proportions:
    """Estimate proportions from booleans along chains laid end to end, (keys, points, draws).

    `reference_events`, (keys, any, draws), are common events of the same quantity. Their autocorrelation time
    is a floor for that of a rare event, which cannot itself show how slowly the quantity moves.
    """
    count = events.shape[-1]
    sums, sizes = _batch_sums(events)
    value = sums.sum(axis=-1) / count
    times = _autocorrelation_times(sums, sizes)
    # Among thousands of events, some batches vary by chance. That may prevent "disagree", but not "agree".
    time, _ = _plateau(times, sizes, significance=1e-3 / value.size)
    slow, freedom = _plateau(times, sizes, significance=1e-3)
    reference_times = _autocorrelation_times(*_batch_sums(reference_events))
    floor, floor_freedom = _plateau(reference_times, sizes, significance=1e-3)
    floor, floor_freedom = floor.max(axis=1, keepdims=True), floor_freedom.min(axis=1, keepdims=True)
    visits = np.minimum((sums > 0).sum(axis=-1), (sums < sizes).sum(axis=-1))
    slow = np.maximum(slow, floor) * (1 + _UNSEEN_EXCURSION / (1 + visits) ** 2)
    time = np.where(visits > 0, time, floor)
    return Proportions(
        value, count / time, count / slow, np.minimum(freedom, floor_freedom), np.zeros(value.shape)
    )


def likelihood_ratio_statistic(
    found: Array, found_draws: Array, expected: Array, expected_draws: Array
) -> Array:
    """The statistic G² for the hypothesis that two binomial proportions are equal.

    Unlike the gap over its standard error, its root stays close to normal for rare events.
    """
    pooled = (found * found_draws + expected * expected_draws) / (found_draws + expected_draws)
    pooled = np.clip(pooled, 1e-300, 1 - 1e-16)
    deviance = sum(
        2 * draws * (kl_div(proportion, pooled) + kl_div(1 - proportion, 1 - pooled))
        for proportion, draws in ((found, found_draws), (expected, expected_draws))
    )
    return np.maximum(deviance, 0)


def _batch_sums(events: Array) -> tuple[Array, Array]:
    count = events.shape[-1]
    batches = min(_BATCHES, 2 ** int(np.log2(count)))
    grain = 8 if count >= _PACKED_FROM else 1
    if grain > 1:
        events = np.bitwise_count(np.packbits(events, axis=-1))
    starts = np.arange(batches) * events.shape[-1] // batches
    return np.add.reduceat(events, starts, axis=-1, dtype=np.int32), np.diff(starts * grain, append=count)


def _autocorrelation_times(sums: Array, sizes: Array) -> list[Array]:
    """The draws that one independent draw costs, as estimated from all batches, from pairs, and so on."""
    proportion = sums.sum(axis=-1) / sizes.sum()
    deviations = sums - proportion[..., None] * sizes
    variance = np.maximum(proportion * (1 - proportion), 1e-300)
    times: list[Array] = []
    while not times or len(sizes) >= _FEWEST_BATCHES:
        times.append(deviations**2 @ (1 / sizes) / (max(len(sizes) - 1, 1) * variance))
        deviations, sizes = deviations[..., ::2] + deviations[..., 1::2], sizes[::2] + sizes[1::2]
    return times


def _plateau(times: list[Array], sizes: Array, significance: float) -> tuple[Array, Array]:
    """The estimate from the shortest batches that are long enough, and its degrees of freedom."""
    strict, lenient = (
        _largest_ratios(len(sizes), len(times), chance) for chance in (significance, _ONCE_SLOW)
    )
    time, level = times[0], np.zeros(times[0].shape, dtype=np.intp)
    is_slow = np.zeros(time.shape, dtype=bool)
    for coarser in range(1, len(times)):
        is_short = time * _EFFECTIVE_DRAWS_A_BATCH > sizes.mean() * 2.0**level
        is_growing = times[coarser] > time * np.where(
            is_slow, lenient[coarser, level], strict[coarser, level]
        )
        merge = is_short | is_growing
        # An estimate that falls as batches grow does so by chance more often than not.
        time = np.where(merge, np.maximum(time, times[coarser]), time)
        level, is_slow = np.where(merge, coarser, level), is_slow | is_growing
    return np.maximum(time, 1), np.maximum(len(sizes) / 2.0**level - 1, 1)


@cache
def _largest_ratios(batches: int, levels: int, significance: float) -> Array:
    """How far the estimate at one level may exceed that at a finer one, which includes it, by chance."""
    freedom = batches / 2.0 ** np.arange(levels) - 1
    coarse, fine = freedom[:, None], freedom[None, :]
    within = np.maximum(fine - coarse, 1)
    ratio = fdtri(coarse, within, 1 - significance)
    return ratio * (coarse + within) / (coarse * ratio + within)
