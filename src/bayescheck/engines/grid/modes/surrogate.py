"""A polynomial that stands in for a log density that is costly to compute.

A long table makes the density costly, and as a rule also makes it smooth and unimodal. The polynomial is
used only if it matches the density at points that it was not fitted to, in a box that holds all the mass.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from bayescheck.engines.grid.modes.newton import LaplaceApproximations, LogDensity
from bayescheck.graph import Array

_ATTEMPTS = ((8.0, 7), (8.0, 11), (12.0, 19))
"""The half-width of the box, in sds, and the number of nodes along each side."""
_FACES_BELOW_TOP = 18.0
_FAR_IN_LOGS = 18.0
_TEST_POINTS = 200
_TOLERANCE = 2e-4
_POINTS_AT_ONCE = 2048


@dataclass(frozen=True)
class Surrogate:
    top: Array
    whitening: Array
    half_width: float
    coefficients: Array
    error: float = np.inf

    def __call__(self, points: Array, state: Array) -> Array:
        scores = self.whitening @ (points.reshape(len(points), -1) - self.top[:, None])
        inside = np.clip(scores, -self.half_width, self.half_width)
        logs = -(scores**2 - inside**2).sum(axis=0) / 2
        for start in range(0, len(logs), _POINTS_AT_ONCE):
            part = slice(start, start + _POINTS_AT_ONCE)
            logs[part] += self._polynomial(inside[:, part] / self.half_width)
        return np.where(np.isnan(logs), -np.inf, logs).reshape(points.shape[1:])

    def _polynomial(self, unit: Array) -> Array:
        count = len(self.coefficients)
        terms = np.moveaxis(chebyshev.chebvander(unit, count - 1), -1, 0)
        sums = self.coefficients.reshape(-1, count) @ terms[:, -1]
        for axis in reversed(range(len(unit) - 1)):
            sums = np.einsum("ijn,jn->in", sums.reshape(-1, count, unit.shape[1]), terms[:, axis])
        return sums[0]


def fit_surrogate(log_density: LogDensity, modes: LaplaceApproximations, noise: float) -> Surrogate | None:
    if modes.log_mass.size > 1:
        return None
    top, basis, state = modes.centres[0, 0], modes.bases[0, 0], np.array(0)
    size, whitening = len(top), np.linalg.inv(basis)
    # On a log scale, a plateau far outside the box holds no mass, but it decides which moments exist.
    steps = np.diag(np.maximum(_FAR_IN_LOGS, 20 * np.linalg.norm(basis, axis=1)))
    at_top, *far_out = log_density(top[:, None] + np.hstack([np.zeros((size, 1)), steps, -steps]), state)
    if max(far_out) > at_top - 2 * _FAR_IN_LOGS - 30:
        return None
    scores = np.clip(2 * np.random.default_rng(0).standard_normal((size, _TEST_POINTS)), -8, 8)
    tests = top[:, None] + basis @ scores
    truth = log_density(tests, state)
    for half_width, count in _ATTEMPTS:
        nodes = chebyshev.chebpts2(count)
        unit = np.stack(np.meshgrid(*[nodes] * size, indexing="ij"))
        logs = log_density((top + half_width * unit.T @ basis.T).T, state)
        if not np.isfinite(logs).all():
            return None
        coefficients, to_coefficients = logs, np.linalg.inv(chebyshev.chebvander(nodes, count - 1))
        for _ in range(size):
            coefficients = np.tensordot(coefficients, to_coefficients, (0, 1))
        surrogate = Surrogate(top, whitening, half_width, coefficients)
        # A miss counts for less where there is less mass.
        error = np.max(np.abs(surrogate(tests, state) - truth) * np.exp((truth - truth.max()) / 2))
        on_faces = logs[np.abs(unit).max(axis=0) == 1]
        if error < _TOLERANCE + 10 * noise and on_faces.max() < logs.max() - _FACES_BELOW_TOP:
            return Surrogate(top, whitening, half_width, coefficients, float(error))
    return None
