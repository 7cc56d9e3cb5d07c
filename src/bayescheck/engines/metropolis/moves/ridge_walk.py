"""A random walk along the few directions in which many coordinates vary together."""

from typing import Self

import numpy as np

from bayescheck.engines.metropolis.history import History
from bayescheck.engines.metropolis.moves.random_walk import RandomWalk

_SAMPLES = 1024
_MOST_DIRECTIONS = 16


class RidgeWalk(RandomWalk):
    """A random walk whose directions are the leading principal components of the past states."""

    @classmethod
    def fitted(cls, past: History) -> Self | None:
        if len(past.x) > 1 or not past.reals:
            return None
        x = past.x[0, : past.reals, :_SAMPLES]
        deviations = x - x.mean(axis=1, keepdims=True)
        scores = deviations / (deviations.std(axis=1, keepdims=True) + 1e-300)
        sizes, directions = np.linalg.eigh(scores.T @ scores / x.shape[1])
        # Independent coordinates give eigenvalues up to this edge (Marchenko and Pastur 1967).
        edge = (1 + np.sqrt(x.shape[0] / x.shape[1])) ** 2
        count = int(np.clip(np.sum(sizes > 2 * edge), 1, _MOST_DIRECTIONS))
        return cls((deviations @ directions[:, -count:] / np.sqrt(x.shape[1]))[None], 2.4 / np.sqrt(count))
