"""Convergence checks, of which nutpie runs none.

R-hat and ESS are ArviZ's, taken on ranks and in both tails as Vehtari et al. (2021) advise, since a
posterior may have no mean.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats
from scipy.stats import rankdata

from bayescheck.graph import Array, slices
from bayescheck.model import Model
from bayescheck.results.figures import cell_keys

MOST_RHAT = 1.01
TAIL = 0.05
STEADY_ESS = 50


@dataclass(frozen=True)
class Convergence:
    """The worst figures over every cell of every unknown, and the cells that have them."""

    ess: float
    slowest: str
    rhat: float
    most_divided: str
    modes: tuple[float, float] | None
    """The medians of two chains of that cell, if each stays within a mode of its own."""


def mixing(model: Model, values: Mapping[str, Array]) -> Convergence:
    """Judge draws that are shaped (*dims, chains, draws)."""
    keys = [key for name in values for key in cell_keys(name, model.random[name].dims)]
    series = [cell for x in values.values() for cell in x.reshape(-1, *x.shape[-2:])]
    # Ranks and Fourier transforms take several times the memory of the draws.
    parts = [_ess_and_rhat(np.array(series[part])) for part in slices(len(series), 8 * series[0].size)]
    ess, rhat = np.concatenate(parts, axis=1)
    slowest, divided = ess.argmin(), rhat.argmax()
    modes = _modes(series[divided]) if rhat[divided] > MOST_RHAT else None
    return Convergence(float(ess[slowest]), keys[slowest], float(rhat[divided]), keys[divided], modes)


@np.errstate(invalid="ignore")
def _ess_and_rhat(series: Array) -> Array:
    count = series[0].size
    ranks = (rankdata(series.reshape(-1, count), axis=1).reshape(series.shape) - 0.5) / count
    ess = [array_stats.ess(x.astype(float), method="mean") for x in (ranks, ranks < TAIL, ranks > 1 - TAIL)]
    rhat = [array_stats.rhat(x, method="split") for x in (ranks, abs(ranks - 0.5))]
    # A cell that never varies has no R-hat. That may be the truth, so whether chains move is checked apart.
    is_number = ~np.isnan(ranks).any(axis=(1, 2))
    return np.array([np.where(is_number, np.min(ess, axis=0), 0), np.fmax(np.fmax(*rhat), 1)])


def _modes(chains: Array) -> tuple[float, float] | None:
    lower, middle, upper = np.quantile(chains, [0.1, 0.5, 0.9], axis=1)
    low, high = middle.argmin(), middle.argmax()
    is_steady = _ess_and_rhat(chains[[low, high], None])[0].min() >= STEADY_ESS
    return (middle[low], middle[high]) if is_steady and upper[low] < lower[high] else None
