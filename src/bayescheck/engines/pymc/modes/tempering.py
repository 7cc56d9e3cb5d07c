"""Find the mass of a density that has too many modes to list, or no gradient that leads to them.

This is sequential Monte Carlo (Del Moral, Doucet and Jasra 2006): particles go from a wide distribution to
the posterior through their geometric means. Modes without mass die out on the way. Independent populations
that end in the same places are the evidence that no mode was missed.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from bayescheck.engines.pymc.modes.mixture import StudentMixture, clusters
from bayescheck.engines.pymc.sampling.starts import find_starts
from bayescheck.engines.pymc.target import Target
from bayescheck.graph import Array

MOST_TEMPERED = 20
"""With more coordinates, particles would need far more moves than they get."""
POPULATIONS, SIZES = 4, (1_000, 4_000)
MOST_UNSHARED = 0.01
"""The share of the particles that may lie in clusters which some population lacks."""
WORK, _OVERHEAD = 6 * 10**9, 1_500
"""The budget in cells computed, and the time that one evaluation takes apart from them."""
_MOVES, _FEWEST_STAGES = 5, 10


@dataclass(frozen=True)
class Particles:
    points: Array
    """Those of all the populations, (count, size)."""
    representatives: Array
    """One point of each cluster."""
    are_complete: bool
    """Whether every population reached the same places."""


def temper(target: Target, rng: np.random.Generator) -> Particles | None:
    """None if the model is too large, or the particles cannot reach the posterior within the budget."""
    particles, allowance = None, WORK // (target.cost + _OVERHEAD)
    for count in SIZES if target.size <= MOST_TEMPERED else ():
        if (stages := allowance // (POPULATIONS * count * _MOVES)) < _FEWEST_STAGES:
            break
        starts = find_starts(target, 60, rng)
        populations = [_Population(target, starts, count, rng) for _ in range(POPULATIONS)]
        if not all(population.reaches_posterior(stages) for population in populations):
            break
        points = np.concatenate([population.points for population in populations])
        groups = clusters(points)
        unshared = sum(len(rows) for rows in groups if len(set(rows // count)) < POPULATIONS)
        particles = Particles(points, points[[x[0] for x in groups]], unshared <= MOST_UNSHARED * len(points))
        if particles.are_complete:
            break
    return particles


class _Population:
    """It starts as a Student's t in each coordinate, as wide as `starts`: a prior may be improper."""

    def __init__(self, target: Target, starts: Array, count: int, rng: np.random.Generator) -> None:
        self.target, self.rng, self.beta = target, rng, 0.0
        lower, self._centre, upper = np.quantile(starts, [0.25, 0.5, 0.75], axis=1)
        self._width = np.where(upper > lower, (upper - lower) / 2, 1)
        self.points = self._wide_draws(count)
        self.log_densities = self._log_posterior(self.points)

    def reaches_posterior(self, stages: int) -> bool:
        for _ in range(stages if np.isfinite(self.log_densities).any() else 0):
            self._reweigh()
            proposal = StudentMixture.fitted_to(self.points)
            self._jump(proposal)
            self._redraw_a_coordinate()
            self._step()
            self._jump(proposal)
            self._step()
            if self.beta >= 1:
                return True
        return False

    def _reweigh(self) -> None:
        """Raise `beta` as far as leaves half the particles effective, and resample them."""
        ratios, step = self.log_densities - self._log_wide(self.points), 1 - self.beta
        while np.square(weights := softmax(step * ratios)).sum() * np.isfinite(ratios).sum() > 2:
            step *= 0.7
        self.beta = 1 if step == 1 - self.beta else self.beta + step
        places = (np.arange(len(weights)) + self.rng.random()) / len(weights)
        chosen = np.searchsorted(weights.cumsum(), places * weights.cumsum()[-1])
        self.points, self.log_densities = self.points[chosen], self.log_densities[chosen]

    def _jump(self, proposal: StudentMixture) -> None:
        points = proposal.draws(len(self.points), self.rng)
        self._accept(points, proposal.log_density(self.points) - proposal.log_density(points))

    def _redraw_a_coordinate(self) -> None:
        """This finds a mode that no particle is near, such as another period with the same amplitude."""
        count, size = self.points.shape
        is_redrawn = self.rng.integers(size, size=(count, 1)) == np.arange(size)
        points = np.where(is_redrawn, self._wide_draws(count), self.points)
        self._accept(points, self._log_wide(self.points) - self._log_wide(points))

    def _step(self) -> None:
        """By a difference of two particles, at any scale from a thousandth of it."""
        first, second = self.points[self.rng.integers(len(self.points), size=(2, len(self.points)))]
        self._accept(self.points + 10 ** self.rng.uniform(-3, 0, (len(first), 1)) * (first - second), 0)

    def _accept(self, points: Array, log_ratio: Array | float) -> None:
        log_densities = self._log_posterior(points)
        gain = self.beta * (log_densities - self.log_densities) + log_ratio
        gain += (1 - self.beta) * (self._log_wide(points) - self._log_wide(self.points))
        moves = gain > -self.rng.standard_exponential(len(points))
        self.points[moves], self.log_densities[moves] = points[moves], log_densities[moves]

    def _log_posterior(self, points: Array) -> Array:
        function = self.target.function
        log_densities = np.array([function(point)[0] for point in np.ascontiguousarray(points)])
        return np.where(np.isfinite(log_densities), log_densities, -np.inf)

    def _wide_draws(self, count: int) -> Array:
        return self._centre + self._width * self.rng.standard_t(3, (count, self.target.size))

    def _log_wide(self, points: Array) -> Array:
        return -2 * np.log1p(np.square((points - self._centre) / self._width) / 3).sum(axis=1)
