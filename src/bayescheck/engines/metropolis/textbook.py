"""The Metropolis algorithm, whole (Metropolis et al. 1953; Hastings 1970).

To draw from a density p that is known only up to a constant, take a walk. From x, propose a place y.
Go there with probability min(1, r), where

    r = p(y) q(x | y) / (p(x) q(y | x)),

and otherwise stay at x, which then counts again. q is the density of the proposal. A Normal step is as
likely forwards as backwards, so here q cancels, and so does the unknown constant. In the long run the walk
spends time in each place in proportion to p.

`bayescheck fit --jump` runs this file. The tuned sampler has other proposals, and the same `accept`.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike


def accept(log_ratio: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """True with probability min(1, r), given log r. Written this way round, a NaN is a rejection."""
    return np.log(rng.random(np.shape(log_ratio))) < log_ratio


def metropolis(
    log_p: Callable[[np.ndarray], np.ndarray],
    start: ArrayLike,
    jump: float,
    steps: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Take a random walk whose places are draws from p.

    Parameters
    ----------
    log_p : callable
        The log of the density, up to a constant, and minus infinity where it is zero.
    start : float or array
        A place with some density. To run several chains at once, give each a column,
        and let `log_p` return a number for each.
    jump : float
        The sd of a proposed step.
    steps : int
        How many steps to take.
    rng : numpy.random.Generator
        The source of randomness.

    Returns
    -------
    places, accepted : arrays
        For each step: where the walk was after it, and whether it moved.

    Examples
    --------
    Seven heads in ten flips, under a flat prior. The exact mean is 8 / 12.

    >>> def log_p(theta):
    ...     return 7 * np.log(theta) + 3 * np.log(1 - theta) if 0 < theta < 1 else -np.inf
    >>> places, accepted = metropolis(log_p, 0.5, 0.3, 20_000, np.random.default_rng(1))
    >>> print(places.mean().round(1))
    0.7
    """
    x = np.asarray(start, dtype=float)
    log_p_x = log_p(x)
    places, accepted = [], []
    for _ in range(steps):
        y = x + jump * rng.standard_normal(x.shape)
        log_p_y = log_p(y)
        moves = accept(log_p_y - log_p_x, rng)
        x = np.where(moves, y, x)
        log_p_x = np.where(moves, log_p_y, log_p_x)
        places.append(x)
        accepted.append(moves)
    return np.array(places), np.array(accepted)
