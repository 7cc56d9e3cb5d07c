"""Densities along many lines at once, each as a row of panels.

A line's coordinate is `centre + scale * sinh(t)`: even steps near the centre, and equal ratios in the tails.
Panels lie along t, and their densities are per unit of t.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescheck.engines.grid.quadrature.panels import Panels
from bayescheck.graph import Array

_SEGMENTS = 32


@dataclass(frozen=True)
class Ruler:
    """The map between t and each line's coordinate."""

    centre: Array
    scale: Array

    def coordinate(self, line: Array, t: Array) -> Array:
        return self.centre[line] + self.scale[line] * np.sinh(t)

    def t(self, line: Array, coordinate: Array) -> Array:
        return np.arcsinh((coordinate - self.centre[line]) / self.scale[line])

    def log_stretch(self, line: Array, t: Array) -> Array:
        return np.log(self.scale[line] * np.cosh(t))


def starts_of(line: Array) -> Array:
    """Where each run of equal numbers begins."""
    return np.flatnonzero(np.concatenate([[True], line[1:] != line[:-1]]))


def log_sums(logs: Array, starts: Array) -> Array:
    """The logarithm of the sum of each run."""
    top = np.maximum(np.maximum.reduceat(logs, starts), -1e300)
    heights = np.exp(logs - np.repeat(top, np.diff(starts, append=len(logs))))
    return top + np.log(np.add.reduceat(heights, starts))


@dataclass(frozen=True)
class Lines:
    ruler: Ruler
    parts: list[Panels]
    log_mass: Array
    error: Array
    """The error of each line's mass, relative to it."""
    is_open: Array
    """Whether the line still held mass as far out as it was followed."""

    @cached_property
    def panels(self) -> Panels:
        """The panels that hold mass."""
        panels = Panels.joined(self.parts)
        order = np.argsort(panels.line, kind="stable")
        return panels.take(order[panels.log_mass[order] > -np.inf])

    def quantile(self, line: Array, q: Array) -> Array:
        """The coordinate below which each given line, which must hold mass, has the share `q` of it."""
        return self.quantile_and_height(line, q)[0]

    def quantile_and_height(self, line: Array, q: Array) -> tuple[Array, Array]:
        shares = np.exp(self.panels.log_mass - self.log_mass[self.panels.line])
        ends = np.cumsum(shares)
        first, last = (np.searchsorted(self.panels.line, line, side) for side in ("left", "right"))
        wanted = ends[first] - shares[first] + q
        found = np.clip(np.searchsorted(ends, wanted), first, last - 1)
        within = np.clip(1 - (ends[found] - wanted) / np.maximum(shares[found], 1e-300), 0, 1)

        used, column = np.unique(found, return_inverse=True)
        panels = self.panels.take(used)
        logs, parts = panels.shares(_SEGMENTS)
        below = np.pad(np.cumsum(parts, axis=0), ((1, 0), (0, 0)))
        ladder = (below[1:] + np.arange(len(used))).T.ravel()
        segment = np.clip(np.searchsorted(ladder, column + within) - column * _SEGMENTS, 0, _SEGMENTS - 1)
        low, high = below[segment, column], below[segment + 1, column]
        share = np.clip((within - low) / np.maximum(high - low, 1e-300), 1e-12, 1 - 1e-12)
        rise = np.clip(logs[segment + 1, column] - logs[segment, column], -700, 700)
        step = np.where(np.abs(rise) < 1e-9, share, np.log1p(share * np.expm1(rise)) / rise)
        t = panels.left[column] + panels.width[column] * (segment + step) / _SEGMENTS
        height = logs[segment, column] + step * rise - self.ruler.log_stretch(line, t)
        return self.ruler.coordinate(line, t), height

    def drops_to_zero(self, emphasis: Callable[[Array], Array]) -> tuple[Array, Array]:
        """The lines and coordinates at which a density that is far from negligible drops to nothing."""
        panels = Panels.joined(self.parts)
        logs, t = panels.logs.T.ravel(), panels.points().T.ravel()
        line = np.repeat(panels.line, len(panels.logs))
        is_zero, same_line = logs == -np.inf, line[1:] == line[:-1]
        beside_zero = np.append(is_zero[1:] & same_line, False) | np.append(False, is_zero[:-1] & same_line)
        line, x = line[beside_zero], self.ruler.coordinate(line[beside_zero], t[beside_zero])
        matters = logs[beside_zero] + emphasis(x) > np.logaddexp.reduce(self.log_mass) - 12
        return line[matters], x[matters]
