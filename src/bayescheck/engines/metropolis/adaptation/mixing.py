"""How well a run mixed, judged by the spread between walkers.

A walker's mean over n steps has variance tau / n times that of one draw, where tau is the autocorrelation
time. Walkers that stay in different places therefore show as tau near n, however busy each one looks.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from bayescheck.graph import Array
from bayescheck.numeric.evaluate import Values

_CELLS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Mixing:
    slowest: str
    """The coordinate with the longest autocorrelation time."""
    tau: float
    drifting: str | None
    """A coordinate on which the two halves of the run differ by more than chance."""


def mixing_of(run: Values) -> Mixing:
    """`run` has axes (*dims, walkers, steps)."""
    taus, drifts, cells = {}, {}, 0
    for name, array in run.items():
        walkers, steps = array.shape[-2:]
        series = array.reshape(-1, walkers, steps)
        chunk = max(1, _CELLS_AT_ONCE // (walkers * steps))
        figures = [_figures(series[start : start + chunk]) for start in range(0, len(series), chunk)]
        taus[name], drifts[name] = np.max(figures, axis=0)
        cells += len(series)
    slowest, furthest = max(taus, key=taus.__getitem__), max(drifts, key=drifts.__getitem__)
    by_chance = -stdtrit(walkers - 1, 1e-4 / (4 * cells))
    return Mixing(slowest, float(taus[slowest]), furthest if drifts[furthest] > by_chance else None)


def _figures(series: Array) -> tuple[float, float]:
    """The greatest tau and drift over the cells, of both the location and the spread."""
    _, walkers, steps = series.shape
    sample = series[..., :: max(1, steps // 8)]
    centre, spread = sample.mean(axis=(1, 2), keepdims=True), sample.std(axis=(1, 2), keepdims=True)
    # Clipped, so that a tail with no variance does not decide the figure.
    scores = np.clip(series - centre, -6 * spread, 6 * spread)
    is_early = np.arange(steps) < steps // 2
    contrasts = np.stack(
        [np.full(steps, 1 / steps), is_early / is_early.sum() - ~is_early / (~is_early).sum()], 1
    )
    tau = drift = 0.0
    for values in (scores, np.abs(scores)):
        means, changes = np.moveaxis(values @ contrasts, -1, 0)
        squares = np.einsum("cws,cws->c", values, values) / (walkers * steps)
        variance = squares - means.mean(axis=1) ** 2
        varies = variance > 1e-9 * squares
        tau = np.max(steps * means.var(axis=1, ddof=1) / variance, where=varies, initial=tau)
        scores_of_change = np.abs(changes.mean(axis=1)) / changes.std(axis=1, ddof=1) * np.sqrt(walkers)
        drift = np.max(np.nan_to_num(scores_of_change), where=varies, initial=drift)
    return tau, drift
