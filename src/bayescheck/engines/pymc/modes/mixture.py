"""A mixture of Student's t that covers the modes of a density, as a proposal to jump between them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from bayescheck.engines.pymc.modes.laplace import LaplaceApproximation
from bayescheck.graph import Array

FREEDOM = 4
EVEN_SHARE = 0.2
"""This share of the proposals goes to all components alike, in case one is heavier than it seems."""
MOST_CLUSTERS = 32
_LEAST_GAIN = 10
"""A cut must raise the log likelihood of the points by this much."""


class StudentMixture:
    """Points are (count, size). `whitening` turns an offset from each centre into standard scores."""

    def __init__(self, shares: Array, centres: Array, whitening: Array) -> None:
        self._shares = (1 - EVEN_SHARE) * shares + EVEN_SHARE / len(shares)
        self._centres, self._whitening, self._colouring = centres, whitening, np.linalg.inv(whitening)
        self._log_heights = np.log(self._shares) + np.linalg.slogdet(whitening)[1]

    @classmethod
    def at_modes(cls, modes: Sequence[LaplaceApproximation]) -> "StudentMixture":
        centres, whitening = np.array([m.position for m in modes]), np.array([m.whitening for m in modes])
        return cls(softmax([mode.log_mass for mode in modes]), centres, whitening)

    @classmethod
    def fitted_to(cls, points: Array) -> "StudentMixture":
        points = np.unique(points, axis=0)
        groups = [points[members] for members in clusters(points)]
        shares = np.array([len(group) / len(points) for group in groups])
        return cls(shares, np.array([x.mean(axis=0) for x in groups]), np.array([*map(_whitening, groups)]))

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        chosen = rng.choice(len(self._shares), count, p=self._shares)
        scores = rng.standard_normal((count, self._centres.shape[1]))
        scores /= np.sqrt(rng.chisquare(FREEDOM, (count, 1)) / FREEDOM)
        return self._centres[chosen] + np.einsum("nij,nj->ni", self._colouring[chosen], scores)

    def log_density(self, points: Array) -> Array:
        """Up to a constant."""
        scores = (points - self._centres[:, None]) @ self._whitening.mT
        falls = (FREEDOM + points.shape[1]) / 2 * np.log1p(np.square(scores).sum(axis=-1) / FREEDOM)
        return np.logaddexp.reduce(self._log_heights[:, None] - falls)


def clusters(points: Array) -> list[Array]:
    """The rows of each cluster. The points are cut in two again and again, wherever that gains most."""
    groups = [np.arange(len(points))]
    cuts = [_best_cut(points)]
    while len(groups) < MOST_CLUSTERS:
        best = int(np.argmax([gain for gain, _ in cuts]))
        if cuts[best][0] < _LEAST_GAIN:
            break
        rows, (_, is_low) = groups.pop(best), cuts.pop(best)
        for side in (rows[is_low], rows[~is_low]):
            groups.append(side)
            cuts.append(_best_cut(points[side]))
    return groups


def _best_cut(points: Array) -> tuple[float, Array]:
    """What is gained by a Normal on each side of a cut along one coordinate, and which points lie below."""
    count, fewest = len(points), 5 + 2 * points.shape[1]
    if count < 2 * fewest:
        return 0, np.ones(count, bool)
    order = points.argsort(axis=0)
    scores = (np.take_along_axis(points, order, axis=0) - points.mean(axis=0)) / _spread(points)
    sizes = np.arange(1, count + 1)[:, None]

    def log_likelihoods(ordered: Array) -> Array:
        variances = np.square(ordered).cumsum(axis=0) / sizes - np.square(ordered.cumsum(axis=0) / sizes)
        return sizes * (np.log(sizes / count) - np.log(np.maximum(variances, 1e-12)) / 2)

    below, above = log_likelihoods(scores), log_likelihoods(scores[::-1])
    gains = (below[:-1] + above[-2::-1] - below[-1])[fewest - 1 : count - fewest]
    place, coordinate = np.unravel_index(gains.argmax(), gains.shape)
    return float(gains.max()), np.isin(np.arange(count), order[: place + fewest, coordinate])


def _whitening(points: Array) -> Array:
    spread = _spread(points)
    scores = (points - points.mean(axis=0)) / spread
    variances, axes = np.linalg.eigh(scores.T @ scores / len(points))
    return (axes / np.sqrt(np.maximum(variances, 1e-10))).T / spread


def _spread(points: Array) -> Array:
    return np.maximum(points.std(axis=0), 1e-12 * (1 + abs(points[0])))
