"""Stretches of a line on which the log density is known at nine Chebyshev points.

It is the logarithm that is interpolated. That is nearly a parabola however narrow the peak, so two panels
hold a bell curve, and values far out in a tail still point the way to the mass.
"""

from dataclasses import dataclass, fields
from functools import cache
from typing import Self

import numpy as np
from numpy.polynomial import chebyshev, legendre

from bayescheck.graph import Array

DEGREE = 8
NODES = (1 - np.cos(np.pi * np.arange(DEGREE + 1) / DEGREE)) / 2
GAPS = np.diff(NODES)[:, None]
# The Gauss rule integrates the exponential of a polynomial to six digits if it spans no more than this,
# or twice this on the flank of a peak.
WIDEST_SPAN = 32.0
_ROUGHEST = 0.3
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(2 * NODES - 1, DEGREE))
_GAUSS_NODES, _GAUSS_WEIGHTS = legendre.leggauss(24)
_TO_GAUSS = chebyshev.chebvander(_GAUSS_NODES, DEGREE) @ _TO_COEFFICIENTS
_NOTHING = -1e300


@dataclass
class Panels:
    """Panels in order along their lines. The last axis of every array counts them."""

    line: Array
    left: Array
    right: Array
    logs: Array
    """The log density at the nodes."""
    inherited: Array
    """The relative error of those densities, where they are themselves integrals."""
    smooth: Array
    """Whether a polynomial follows the log density. Elsewhere straight lines join the nodes."""
    roughness: Array
    """The size of the polynomial's last two terms, which is taken as its error."""
    log_mass: Array
    switch: Array
    """After which node the model changes branch; -1 if it is not seen to."""

    @classmethod
    def fitted(cls, line: Array, left: Array, right: Array, logs: Array, errors: Array | None) -> Self:
        top = np.maximum(logs.max(axis=0), _NOTHING)
        relative = np.maximum(logs - top, _NOTHING)
        roughness = np.abs(_TO_COEFFICIENTS[-2:] @ relative).sum(axis=0)
        is_slope = np.maximum(relative[0], relative[-1]) > -0.5
        smooth = (roughness < _ROUGHEST) & (relative.min(axis=0) > -WIDEST_SPAN * (1 + is_slope))
        mean = np.empty(len(line))
        mean[smooth] = _GAUSS_WEIGHTS / 2 @ np.exp(_TO_GAUSS @ relative[:, smooth])
        mean[~smooth] = GAPS[:, 0] @ _mean_heights(relative[:, ~smooth])
        inherited = np.zeros(len(line))
        if errors is not None:
            heights = np.exp(relative)
            inherited = (heights * errors).sum(axis=0) / np.maximum(heights.sum(axis=0), 1)
        log_mass = np.where(top > _NOTHING, top + np.log(mean) + np.log(right - left), -np.inf)
        return cls(line, left, right, logs, inherited, smooth, roughness, log_mass, np.full(len(line), -1))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts], -1) for f in fields(cls)))

    def take(self, chosen: Array) -> Self:
        return type(self)(*(getattr(self, f.name).take(chosen, -1) for f in fields(self)))

    def __len__(self) -> int:
        return len(self.line)

    @property
    def width(self) -> Array:
        return self.right - self.left

    def points(self, shares: Array = NODES) -> Array:
        points = self.left + shares[:, None] * self.width
        points[-1] = self.right  # Rounding must not carry it across a jump.
        return points

    def shares(self, segments: int) -> tuple[Array, Array]:
        """The log density at the ends of equal segments, and the share of each panel's mass in each."""
        polynomial, straight = _refiners(segments)
        top = np.maximum(self.logs.max(axis=0), _NOTHING)
        relative = np.maximum(self.logs - top, _NOTHING)
        logs = polynomial @ relative
        logs[:, ~self.smooth] = straight @ relative[:, ~self.smooth]
        logs += top
        heights = _mean_heights(logs - logs.max(axis=0))
        return logs, heights / heights.sum(axis=0)


def _mean_heights(logs: Array) -> Array:
    """The mean density between neighbouring points, if its logarithm is straight there."""
    fall = np.maximum(np.abs(np.diff(logs, axis=0)), 1e-9)
    return np.exp(np.maximum(logs[:-1], logs[1:])) * -np.expm1(-fall) / fall


@cache
def _refiners(segments: int) -> tuple[Array, Array]:
    shares = np.linspace(0, 1, segments + 1)
    straight = np.stack([np.interp(shares, NODES, column) for column in np.eye(DEGREE + 1)], axis=1)
    return chebyshev.chebvander(2 * shares - 1, DEGREE) @ _TO_COEFFICIENTS, straight


def ceilings(panels: Panels, chosen: Array) -> tuple[Array, Array]:
    """How high a concave log density can get between the nodes of some panels, and where it must peak."""

    def slopes(at: Array, gaps: slice) -> Array:
        logs = panels.logs.take(at, 1)
        rise = (logs[1:][gaps] - logs[:-1][gaps]) / (GAPS[gaps] * (panels.right[at] - panels.left[at]))
        return np.where(panels.line[at] == panels.line[chosen], rise, 0)

    logs, gaps = panels.logs.take(chosen, 1), GAPS * panels.width[chosen]
    own = slopes(chosen, slice(None))
    before = np.concatenate([slopes(np.maximum(chosen - 1, 0), slice(-1, None)), own[:-1]])
    after = np.concatenate([own[1:], slopes(np.minimum(chosen + 1, len(panels) - 1), slice(1))])
    from_left = np.where(logs[:-1] > -np.inf, logs[:-1] + np.maximum(before, 0) * gaps, np.nan)
    from_right = np.where(logs[1:] > -np.inf, logs[1:] - np.minimum(after, 0) * gaps, np.nan)
    highest = np.fmax(np.fmin(from_left, from_right), np.maximum(logs[:-1], logs[1:]))
    return highest, (before > 0) & (after < 0) & np.isfinite(before - after)


def cuts(panels: Panels) -> tuple[Array, Array]:
    """Two shares of each panel's width at which to split it: around its mass, or both at the middle."""
    logs, columns = panels.logs, np.arange(len(panels))
    best = logs.argmax(axis=0)
    matters = logs > logs[best, columns] - 0.7 * WIDEST_SPAN
    low = NODES[np.maximum(matters.argmax(axis=0) - 1, 0)]
    high = NODES[np.minimum(DEGREE + 1 - matters[::-1].argmax(axis=0), DEGREE)]
    # A lone high node: the parabola through it and its neighbours says where to look.
    around = np.add.outer([-1, 0, 1], np.clip(best, 1, DEGREE - 1))
    (a, b, c), (fa, fb, fc) = NODES[around], logs[around, columns]
    rise = (fb - fa) / (b - a)
    bend = 2 * (rise - (fc - fb) / (c - b)) / (c - a)
    vertex, reach = (a + b) / 2 + rise / bend, np.maximum(7 / np.sqrt(bend), (c - a) / 64)
    lone = (matters.sum(axis=0) <= 2) & (vertex > low) & (vertex < high) & np.isfinite(reach)
    low = np.where(lone, np.maximum(low, vertex - reach), low)
    high = np.where(lone, np.minimum(high, vertex + reach), high)
    is_narrow = high - low < 0.7
    return np.where(is_narrow, low, 0.5), np.where(is_narrow, high, 0.5)
