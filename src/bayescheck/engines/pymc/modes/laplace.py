"""The Laplace approximation at a mode: its mass, its extent, and what it says of the unknowns."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from bayescheck.engines.pymc.modes.optimisation import MOST_DENSE, Density, Optimum, scaled_precision
from bayescheck.graph import Array

_TRIAL_DRAWS = 9


@dataclass(frozen=True, eq=False)
class LaplaceApproximation:
    optimum: Optimum
    factor: Array | None
    """The lower Cholesky factor of the precision, in units of the optimum's scales. None is the identity."""

    @classmethod
    def at(cls, optimum: Optimum, density: Density) -> "LaplaceApproximation | None":
        """The approximation, or None where the maximum is not smooth: at a wall, or in a funnel's neck."""
        if not optimum.converged:
            return None
        if len(optimum.position) > MOST_DENSE:
            return cls(optimum, None)
        try:
            factor = np.linalg.cholesky(scaled_precision(density, optimum.position, optimum.scales))
        except np.linalg.LinAlgError:
            return None
        return cls(optimum, factor) if np.isfinite(factor).all() else None

    @property
    def position(self) -> Array:
        return self.optimum.position

    @property
    def log_mass(self) -> float:
        widths = self.optimum.scales / (1 if self.factor is None else self.factor.diagonal())
        return self.optimum.log_density + float(np.log(np.sqrt(2 * np.pi) * widths).sum())

    @property
    def whitening(self) -> Array:
        """The matrix that turns an offset from the mode into standard scores."""
        factor = np.eye(len(self.position)) if self.factor is None else self.factor
        return factor.T / self.optimum.scales

    def is_faithful(self, density: Density, rng: np.random.Generator) -> bool:
        """Whether the density at its draws is as it predicts. On a hierarchy's curved ridge it is not."""
        misfits = [
            abs(density(x)[0] - self.optimum.log_density + self.distance(x) ** 2 / 2)
            for x in self.draws(_TRIAL_DRAWS, rng).T
        ]
        return bool(np.median(misfits) < 1 + np.sqrt(len(self.position)) / 2)

    def distance(self, position: Array) -> float:
        """Mahalanobis's."""
        offset = (position - self.position) / self.optimum.scales
        return float(np.linalg.norm(offset if self.factor is None else offset @ self.factor))

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        """Positions, (size, count)."""
        scores = rng.standard_normal((len(self.position), count))
        if self.factor is not None:
            scores = solve_triangular(self.factor.T, scores)
        return self.position[:, None] + self.optimum.scales[:, None] * scores
