"""Posterior draws, and the Monte Carlo error of a mean taken over them."""

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from bayescheck.graph import Array

type Arrangement = Literal["independent", "walkers", "chains"]
_DRAWS_FOR_A_MEDIAN = 20_000


@dataclass(frozen=True)
class Draws:
    """Arrays with one axis for each dim, then one for the draws: `runs` equal runs, end to end.

    The runs are independent of one another. Within a run, draws are independent too, or they follow one of
    many short walkers, or one of a few long chains.
    """

    values: Mapping[str, Array]
    count: int
    arrangement: Arrangement = "independent"
    runs: int = 4
    stats: Mapping[str, Array] = field(default_factory=dict)
    """One number for each draw, for `sample_stats`."""
    burn_in: Mapping[str, Array] = field(default_factory=dict)
    """The start of each chain, which was set aside; laid out like `values`."""
    logs: Mapping[str, Array] = field(default_factory=dict)
    """The log of each positive variable whose `values` lose digits by underflow or overflow."""
    logits: Mapping[str, Array] = field(default_factory=dict)
    """The logit of each proportion whose `values` lose digits near 0 or 1."""

    @property
    def chains(self) -> int:
        """How many chains ArviZ is shown. Walkers are laid end to end in four."""
        return 4 if self.arrangement == "walkers" else self.runs

    @cached_property
    def efficiency(self) -> float:
        """Effective draws for each draw, at most 1: the least among the first cells of a few variables."""
        if self.arrangement == "independent" or not self.values:
            return 1.0
        series = np.array([x.reshape(-1, self.count)[0] for x in list(self.values.values())[:8]], float)
        above = series > np.median(series[:, :: 1 + self.count // _DRAWS_FOR_A_MEDIAN], axis=1, keepdims=True)
        above = above[above.mean(axis=1) > 0.05]
        if not len(above):
            return 1.0
        with np.errstate(all="ignore"):
            ratios = above.var(axis=1) / self.count / self.standard_error(above) ** 2
        return float(np.fmin.reduce(ratios, initial=1))

    def taken(self, picks: Array, names: Container[str] | None = None) -> "Draws":
        """Some of the draws, of the variables `names` or of all, to be treated as independent."""
        is_run = len(picks) > 1 and np.all(np.diff(picks) == 1)
        chosen = slice(picks[0], picks[-1] + 1) if is_run else picks  # A slice needs no copy.
        values, logs, logits = (
            {name: x[..., chosen] for name, x in arrays.items() if names is None or name in names}
            for arrays in (self.values, self.logs, self.logits)
        )
        return Draws(values, len(picks), logs=logs, logits=logits)

    def standard_error(self, series: Array) -> Array:
        """The Monte Carlo error of the mean of `series` along its last axis, which has one entry a draw."""
        if self.arrangement == "independent":
            return sd_of(series) / np.sqrt(self.count)
        by_run = series.reshape(*series.shape[:-1], self.runs, -1)
        if self.arrangement == "walkers":
            return by_run.mean(axis=-1).std(axis=-1, ddof=1) / np.sqrt(self.runs)
        return _standard_error_of_chains(by_run)


def sd_of(series: Array) -> Array:
    """Along the last axis. `np.std` is twice as slow, and makes a copy of the whole."""
    rows = series.reshape(-1, series.shape[-1])
    gaps = (row - row.mean() for row in rows)
    squares = np.array([np.einsum("i,i", gap, gap) for gap in gaps])
    return np.sqrt(squares / rows.shape[1]).reshape(series.shape[:-1])


@np.errstate(all="ignore")
def _standard_error_of_chains(chains: Array) -> Array:
    """As ArviZ's `mcse` of (..., chains, draws), but for many cells at once, and at any scale.

    The autocorrelations of the split chains are summed by Geyer's rule (Vehtari et al. 2021, section 3.2).
    """
    from scipy.fft import irfft, next_fast_len, rfft

    length, total = chains.shape[-1] // 2, chains.shape[-2] * chains.shape[-1]
    if length < 2:
        return np.full(chains.shape[:-2], np.nan)
    sd = sd_of(chains.reshape(*chains.shape[:-2], total)) * math.sqrt(total / (total - 1))
    halves = np.concatenate([chains[..., :length], chains[..., -length:]], axis=-2, dtype=float)
    means, size = halves.mean(axis=-1, keepdims=True), next_fast_len(2 * length, real=True)
    halves -= means
    halves /= sd[..., None, None]
    power = np.square(np.abs(rfft(halves.astype(np.float32), size))).sum(axis=-2)
    covariances = irfft(power, size)[..., :length].astype(float)
    covariances /= length * halves.shape[-2]
    within = covariances[..., :1]
    between = means.var(axis=-2, ddof=1) / sd[..., None] ** 2
    rho = 1 - (within * length / (length - 1) - covariances) / (within + between)
    rho[..., 0] = 1
    end = 2 * max(1, (length - 1) // 2)
    even, pairs = rho[..., :end:2], rho[..., :end:2] + rho[..., 1:end:2]
    pairs[..., -1] = 0
    falling, last = np.minimum.accumulate(pairs, axis=-1), np.argmax(pairs <= 0, axis=-1, keepdims=True)
    tau = 2 * np.maximum(falling, 0).sum(axis=-1) - 1 + np.take_along_axis(even, last, -1)[..., 0].clip(0)
    count = length * halves.shape[-2]
    return sd * np.sqrt(np.fmax(tau, 1 / math.log10(count)) / count)
