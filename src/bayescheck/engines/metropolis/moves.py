"""Local moves. A state holds its real coordinates first, then the ranks of its finite sites."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayescheck.engines.metropolis.noise import normal
from bayescheck.expressions import Array


def transformed(matrices: Array, vectors: Array) -> Array:
    """`matrices @ vectors`; matmul is slow on a stack of 1 x 1 matrices."""
    return matrices * vectors if matrices.shape[-1] == 1 else matrices @ vectors


def inverted(roots: Array) -> Array:
    """Rows are brought to one size first, since coordinates may differ in scale by any factor."""
    sizes = np.abs(roots).max(axis=-1, keepdims=True)
    return np.linalg.inv(roots / sizes) / sizes.swapaxes(-1, -2)


class Symmetric:
    def log_q(self, x: Array) -> float:
        return 0.0


@dataclass
class RandomWalk(Symmetric):
    """Add Normal noise to the real coordinates."""

    root: Array
    """A square root of the noise's covariance in each lane, (lanes, reals, directions)."""
    varied: bool = True
    """Whether each step is shrunk by a random factor, so that narrow places are not closed to the walk."""

    def propose(self, x: Array, rng: np.random.Generator) -> Array:
        lanes, reals, directions = self.root.shape
        noise = normal(rng, (lanes, directions, x.shape[-1]))
        if self.varied:
            noise *= np.exp(-4 * rng.random(x.shape[-1]) ** 4)
        y = x.copy()
        y[:, :reals] += transformed(self.root, noise)
        return y


@dataclass
class Autoregression:
    """A step that would leave a fitted Normal as it is (Cotter et al. 2013).

    Near that Normal, it can take long steps in many dimensions, where a random walk must creep.
    """

    centre: Array
    root: Array
    step: Array
    """From 0, which stays, to 1, which draws afresh from the Normal; (lanes, 1, 1)."""

    @cached_property
    def _inverse_root(self) -> Array:
        return inverted(self.root)

    def propose(self, x: Array, rng: np.random.Generator) -> Array:
        y, reals = x.copy(), self.root.shape[1]
        noise = self.root @ normal(rng, y[:, :reals].shape)
        y[:, :reals] = (
            self.centre + np.sqrt(1 - self.step**2) * (x[:, :reals] - self.centre) + self.step * noise
        )
        return y

    def log_q(self, x: Array) -> Array:
        return -0.5 * np.square(self._inverse_root @ (x[:, : self.root.shape[1]] - self.centre)).sum(axis=1)


@dataclass
class Reflection(Symmetric):
    """Cross to the far side of where the block is expected, given the rest (Adler 1981).

    A plate and its parents otherwise hold each other back, and creep. The expected place is a regression on
    the block's summaries, which its own moves do not change, so reflecting twice leads back.
    """

    coefficients: Array
    centre: Array = field(init=False)

    @staticmethod
    def design(summaries: list[Array]) -> Array:
        return np.stack([np.ones_like(summaries[0]), *summaries])

    def aim(self, summaries: list[Array]) -> None:
        self.centre = self.coefficients @ self.design(summaries)

    def propose(self, x: Array, rng: np.random.Generator) -> Array:
        return 2 * self.centre - x


@dataclass
class Redraw(Symmetric):
    """Change one finite site and, half of the time, redraw a second: one at a time cannot cross an XOR."""

    levels: Array

    def propose(self, x: Array, rng: np.random.Generator) -> Array:
        lanes, size, count = x.shape
        y, walkers = x.copy(), np.arange(count)
        for least_shift, is_active in ((1, True), (0, rng.random(count) < 0.5)):
            site = rng.integers(len(self.levels), size=count)
            levels, row = self.levels[site], size - len(self.levels) + site
            shift = least_shift + np.floor(rng.random((lanes, count)) * (levels - least_shift))
            y[:, row, walkers] = (y[:, row, walkers] + shift * is_active) % levels
        return y


@dataclass
class DifferenceJump(Symmetric):
    """Add the difference between two stored states (ter Braak and Vrugt 2008).

    A fraction of it suits any shape of posterior. The whole of it carries a walker from one mode to
    the same spot in another.
    """

    archive: Array
    levels: Array

    def propose(self, x: Array, rng: np.random.Generator) -> Array:
        count, reals = x.shape[-1], x.shape[1] - len(self.levels)
        first, second = rng.integers(self.archive.shape[-1], size=(2, count))
        difference = self.archive.take(first, axis=-1) - self.archive.take(second, axis=-1)
        is_whole = rng.random(count) < (0.25 if reals else 1)
        fraction = 2.4 / np.sqrt(2 * max(reals, 1)) * np.exp(-5 * rng.random(count) ** 3)
        y = x + difference * np.where(is_whole, 1, fraction)
        y[:, reals:] = (x[:, reals:] + difference[:, reals:] * is_whole) % self.levels[:, None]
        return y
