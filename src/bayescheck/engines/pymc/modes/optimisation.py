"""Maximise a log density whose coordinates may differ in scale by many orders, and measure its curvature."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from bayescheck.graph import Array

type Density = Callable[[Array], tuple[float, Array]]
"""From a position to the log density and its gradient."""

MOST_RESTARTS, MOST_EVALUATIONS = 16, 40
MOST_DENSE = 300
"""With more coordinates than this, their correlations are ignored."""
_SETTLED = 0.01
"""A restart that gains less than this, in logs, is the last."""
_STEP = 1e-3
"""The step of a finite difference, in conditional sds."""


@dataclass(frozen=True)
class Optimum:
    position: Array
    log_density: float
    scales: Array
    """Each coordinate's sd given the others, from the curvature."""
    converged: bool

    @property
    def rough_log_mass(self) -> float:
        """The log mass around the optimum, up to a constant, if the coordinates were independent."""
        return self.log_density + float(np.log(self.scales).sum())


def maximise(density: Density, start: Array, groups: list[Array]) -> Optimum:
    """L-BFGS, restarted in the units that the curvature gives wherever it has got to.

    Only the coordinates in `groups` move. The curvature is measured along all those of a group at once.
    """
    position, height = start, density(start)[0]
    scales = _STEP * np.maximum(1, abs(start))
    for _ in range(MOST_RESTARTS if np.isfinite(height) else 0):
        scales = _scales(density, position, scales, groups)
        position, gain = _ascend(density, position, height, scales)
        height += gain
        if gain < _SETTLED:
            is_level = abs(density(position)[1] * scales).max() < 0.1
            return Optimum(position, height, scales, bool(is_level))
    return Optimum(position, height, scales, converged=False)


def scaled_precision(density: Density, position: Array, scales: Array) -> Array:
    """Minus the Hessian, in units of `scales`, by central differences of the gradient."""
    steps = np.diag(_STEP * scales)
    rows = [density(position - step)[1] - density(position + step)[1] for step in steps]
    precision = np.array(rows) * scales / (2 * _STEP)
    return (precision + precision.T) / 2


def log_volume(density: Density, position: Array, guess: Array, groups: list[Array]) -> float:
    """Minus half the log determinant of the curvature at any position. `guess` is a rough set of scales."""
    scales = _scales(density, position, guess, groups)
    volume = float(np.log(scales).sum())
    if len(position) > MOST_DENSE:
        return volume
    return volume - float(np.linalg.slogdet(scaled_precision(density, position, scales))[1]) / 2


def _scales(density: Density, position: Array, guess: Array, groups: list[Array]) -> Array:
    scales = np.zeros_like(position)
    for group in groups:
        scale = guess[group]
        # Twice, because the right step depends on the answer.
        for _ in range(2):
            step = np.zeros_like(position)
            step[group] = np.maximum(_STEP * scale, 1e-13 * abs(position[group]))
            change = density(position - step)[1][group] - density(position + step)[1][group]
            measured = np.sqrt(2 * step[group] / abs(change))
            scale = np.where(np.isfinite(measured) & (measured > 0), measured, 1.0)
        scales[group] = scale
    # Where the density is nearly linear, the slope limits the scale.
    return np.fmin(scales, 1e6 / abs(density(position)[1]))


def _ascend(density: Density, origin: Array, height: float, scales: Array) -> tuple[Array, float]:
    """The highest position that one run of L-BFGS sees, and how much higher it is."""
    best, gain = origin, 0.0

    def loss(offset: Array) -> tuple[float, Array]:
        nonlocal best, gain
        position = origin + scales * offset
        log_density, gradient = density(position)
        if not np.isfinite(log_density + gradient.sum()):
            # Finite, so that the line search steps back and does not give up.
            return 1 + gain, np.zeros_like(offset)
        if log_density - height > gain:
            best, gain = position, log_density - height
        return height - log_density, -scales * gradient

    options = {"maxfun": MOST_EVALUATIONS, "gtol": 1e-4, "ftol": 1e-12, "maxcor": 20}
    minimize(loss, np.zeros_like(origin), jac=True, method="L-BFGS-B", options=options)
    return best, gain
