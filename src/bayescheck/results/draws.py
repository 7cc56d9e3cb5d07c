"""Posterior draws, and the Monte Carlo error of a mean taken over them."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from bayescheck.graph import Array

type Arrangement = Literal["independent", "walkers", "chains"]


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
        above = series > np.median(series, axis=1, keepdims=True)
        above = above[above.mean(axis=1) > 0.05]
        if not len(above):
            return 1.0
        with np.errstate(all="ignore"):
            ratios = above.var(axis=1) / self.count / self.standard_error(above) ** 2
        return float(np.fmin.reduce(ratios, initial=1))

    def taken(self, picks: Array, names: Container[str] | None = None) -> "Draws":
        """Some of the draws, of the variables `names` or of all, to be treated as independent."""
        values, logs, logits = (
            {name: x[..., picks] for name, x in arrays.items() if names is None or name in names}
            for arrays in (self.values, self.logs, self.logits)
        )
        return Draws(values, len(picks), logs=logs, logits=logits)

    def standard_error(self, series: Array) -> Array:
        """The Monte Carlo error of the mean of `series` along its last axis, which has one entry a draw."""
        if self.arrangement == "independent":
            return series.std(axis=-1) / np.sqrt(self.count)
        by_run = series.reshape(*series.shape[:-1], self.runs, -1)
        if self.arrangement == "walkers":
            return by_run.mean(axis=-1).std(axis=-1, ddof=1) / np.sqrt(self.runs)
        from arviz_stats.base import array_stats

        return np.asarray(array_stats.mcse(by_run.astype(float), method="mean"))
