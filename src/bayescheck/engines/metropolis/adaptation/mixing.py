"""How well a run mixed, judged by the spread between walkers.

A walker's mean over n steps has variance tau / n times that of one draw, where tau is the autocorrelation
time. Walkers that stay in different places therefore show as tau near n, however busy each one looks.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import stdtrit

from bayescheck.graph import Array, slices
from bayescheck.numeric.evaluate import Values

_SHORTEST_PIECE = 24
_MOST_PIECES = 512


@dataclass(frozen=True)
class Mixing:
    slowest: str
    """The coordinate with the longest autocorrelation time."""
    tau: float
    drifting: str | None
    """A coordinate on which the two halves of the run differ by more than chance."""


def mixing_of(run: Values) -> Mixing:
    """`run` has axes (*dims, walkers, steps)."""
    taus, drifts, cells = {}, {}, sum(math.prod(array.shape[:-2]) for array in run.values())
    for name, array in run.items():
        walkers, steps = array.shape[-2:]
        series = array.reshape(-1, walkers, steps)
        figures = [_figures(series[part]) for part in slices(len(series), 4 * walkers * steps)]
        whole, in_pieces, drifts[name] = np.max(figures, axis=0)
        # Few walkers give a noisy figure, and pieces of their runs a steadier one that misses slow modes.
        taus[name] = max(in_pieces, whole / overstatement(cells, walkers)) if in_pieces else whole
    slowest, furthest = max(taus, key=taus.__getitem__), max(drifts, key=drifts.__getitem__)
    by_chance = -stdtrit(walkers - 1, 1e-4 / (4 * cells))
    return Mixing(slowest, float(taus[slowest]), furthest if drifts[furthest] > by_chance else None)


def overstatement(cells: int, walkers: int) -> float:
    """About how far the greatest of many noisy taus lies above the truth, as a factor."""
    return 1 + math.sqrt(4 * math.log(2 * cells) / walkers)


def _figures(series: Array) -> tuple[float, float, float]:
    """The greatest tau from whole runs, that from pieces of them (0 if too short), and the greatest drift.

    Each is over the cells, and of both the location and the spread.
    """
    _, walkers, steps = series.shape
    sample = series[..., :: max(1, steps // 8)]
    centre, spread = sample.mean(axis=(1, 2), keepdims=True), sample.std(axis=(1, 2), keepdims=True)
    # Clipped, so that a tail with no variance does not decide the figure.
    scores = ((series - centre) / np.where(spread > 0, spread, 1)).astype(np.float32).clip(-6, 6)
    count = 2 * int(np.clip(steps // _SHORTEST_PIECE // 2, 1, _MOST_PIECES // walkers + 1))
    membership = np.arange(steps)[:, None] * count // steps == np.arange(count)
    averaging = (membership / membership.sum(axis=0)).astype(np.float32)
    whole = in_pieces = drift = 0.0
    for values in (scores, np.abs(scores)):
        pieces = (values.reshape(-1, steps) @ averaging).reshape(-1, walkers, count).astype(float)
        early, late = (half.mean(axis=2) for half in np.split(pieces, 2, axis=2))
        squares = np.einsum("cws,cws->cw", values, values).mean(axis=1, dtype=float) / steps
        variance = squares - pieces.mean(axis=(1, 2)) ** 2
        greatest = partial(np.max, where=variance > 1e-5 * squares)
        whole = greatest(steps * ((early + late) / 2).var(axis=1, ddof=1) / variance, initial=whole)
        in_pieces = greatest(steps / count * pieces.var(axis=(1, 2), ddof=1) / variance, initial=in_pieces)
        changes = np.abs((early - late).mean(axis=1)) / (early - late).std(axis=1, ddof=1) * np.sqrt(walkers)
        drift = greatest(np.nan_to_num(changes), initial=drift)
    # The mean of a piece is less variable than its length suggests, by about tau / (2 * length).
    is_long = steps / count >= 8 * in_pieces and steps >= 2 * _SHORTEST_PIECE
    return whole, is_long * in_pieces / (1 - min(in_pieces * count / steps, 1) / 2), drift
