"""A variable's posterior as a distribution, known without simulation."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bayescheck.graph import Array

MOST_LISTED_VALUES = 1000


class Marginal(ABC):
    """The distribution of each cell of one variable. Cells are flattened in C order, along the first axis."""

    error: float | None = None
    """The estimated error of quadrature, in posterior sds; None if the figures are exact."""

    @abstractmethod
    def moments(self) -> tuple[Array, Array]:
        """The mean and the sd of each cell: NaN where one does not exist."""

    @abstractmethod
    def cdf(self, x: Array) -> Array:
        """P(X <= x), for `x` of shape (cells, points)."""

    @abstractmethod
    def quantile(self, q: Array) -> Array:
        """The smallest x with CDF(x) >= q, for `q` of shape (points,) or (cells, points)."""

    @abstractmethod
    def density(self, x: Array) -> Array:
        """The density, or the mass if discrete, for `x` of shape (cells, points)."""

    @abstractmethod
    def mode(self) -> Array:
        """The highest point of each cell; NaN where there is no single one."""

    def forms(self) -> list[str] | None:
        """Each cell's name, such as "Beta(8, 4)", if it has one."""
        return None

    def table(self) -> tuple[Array, Array] | None:
        """For a discrete variable, its sorted values and their probabilities, (cells, values)."""
        return None

    def shortest(self, mass: float) -> Array:
        """The ends of the shortest interval that holds `mass`, (cells, 2)."""
        cells = len(self.moments()[0])
        low, high = np.zeros((cells, 1)), np.full((cells, 1), 1 - mass)
        for _ in range(8):
            starts = low + (high - low) * np.linspace(0, 1, 13)
            levels = np.concatenate([starts, np.minimum(starts + mass, 1)], axis=1)
            ends = self.quantile(levels).reshape(cells, 2, -1)
            best = np.argmin(ends[:, 1] - ends[:, 0], axis=1)[:, None]
            low, high = (np.take_along_axis(starts, np.clip(best + side, 0, 12), 1) for side in (-1, 1))
        return np.take_along_axis(ends, best[:, None], 2)[..., 0]


@dataclass(frozen=True)
class Finite(Marginal):
    """Sorted values, (values,), with their probabilities in each cell, (cells, values)."""

    values: Array
    probabilities: Array
    error: float | None = None

    def moments(self) -> tuple[Array, Array]:
        mean = self.probabilities @ self.values
        return mean, np.sqrt(np.sum(self.probabilities * (self.values - mean[:, None]) ** 2, axis=1))

    def cdf(self, x: Array) -> Array:
        cumulative = np.pad(np.cumsum(self.probabilities, axis=1), ((0, 0), (1, 0)))
        return np.take_along_axis(cumulative, np.searchsorted(self.values, x, side="right"), 1)

    def quantile(self, q: Array) -> Array:
        cumulative = np.cumsum(self.probabilities, axis=1)
        # Rounding must not push a quantile past a step that the CDF meets exactly.
        levels = np.clip(np.asarray(q) - 1e-12, 1e-300, None)
        positions = np.sum(cumulative[:, None, :] < np.atleast_2d(levels)[..., None], axis=2)
        return self.values[np.minimum(positions, len(self.values) - 1)]

    def density(self, x: Array) -> Array:
        positions = np.searchsorted(self.values, x) % len(self.values)
        return np.take_along_axis(self.probabilities, positions, 1) * (self.values[positions] == x)

    def mode(self) -> Array:
        return self.values[np.argmax(self.probabilities, axis=1)]

    def table(self) -> tuple[Array, Array]:
        return self.values, self.probabilities

    def shortest(self, mass: float) -> Array:
        intervals = []
        for probabilities in self.probabilities:
            cumulative = np.cumsum(probabilities)
            last = np.searchsorted(cumulative, cumulative - probabilities + mass - 1e-12)
            first = np.flatnonzero(last < len(cumulative))
            best = np.argmin(self.values[last[first]] - self.values[first])
            intervals.append(self.values[[first[best], last[first[best]]]])
        return np.array(intervals)
