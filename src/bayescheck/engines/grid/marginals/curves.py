"""The marginal of one axis as a fine table, and the marginal of a variable made of such tables."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescheck.engines.grid.axes import Axis
from bayescheck.engines.grid.quadrature.lines import Lines, starts_of
from bayescheck.graph import Array
from bayescheck.results.marginals import Marginal

_TABLE_SIZE = 20_000


@dataclass(frozen=True)
class Curve:
    """The distribution of an axis's coordinate u, at rising values of it."""

    axis: Axis
    u: Array
    log_density: Array
    below: Array
    above: Array
    """The mass on either side, each summed from its own tail so that a small one keeps its digits."""

    @classmethod
    def of(cls, axis: Axis, lines: Lines) -> "Curve":
        """The mixture of the outermost lines."""
        panels = lines.panels
        segments = int(np.clip(4_000_000 // len(panels), 32, 512))
        logs, shares = panels.shares(segments)
        t = panels.points(np.linspace(0, 1, segments + 1))
        log_total = np.logaddexp.reduce(lines.log_mass)
        us = lines.ruler.coordinate(panels.line, t)
        logs = logs - lines.ruler.log_stretch(panels.line, t) - log_total
        # The mass between each point and the one before it.
        masses = np.pad(shares * np.exp(panels.log_mass - log_total), ((1, 0), (0, 0)))
        starts = starts_of(panels.line)
        u = np.unique(us)
        if len(starts) > 1:
            ends = np.unique(us[[0, -1]]) if len(panels) < _TABLE_SIZE / 4 else u[[0, -1]]
            u = np.union1d(u[:: 1 + len(u) // _TABLE_SIZE], ends)
        log_density, below, above = np.full(len(u), -np.inf), np.zeros(len(u)), np.zeros(len(u))
        for own in map(slice, starts, [*starts[1:], len(panels)]):
            own_u, mass = us[:, own].T.ravel(), masses[:, own].T.ravel()
            below += np.interp(u, own_u, np.cumsum(mass))
            above += np.interp(u, own_u, np.append(np.cumsum(mass[:0:-1])[::-1], 0))
            heights = np.interp(u, own_u, logs[:, own].T.ravel(), -np.inf, -np.inf)
            log_density = np.logaddexp(log_density, heights)
        return cls(axis, u, log_density, below, above)

    @cached_property
    def x(self) -> Array:
        return self.axis.value(self.u)

    def masses(self, u: Array) -> Array:
        """The mass between neighbours in a rising series of coordinates."""
        below, above = np.interp(u, self.u, self.below), np.interp(u, self.u, self.above)
        return np.maximum(np.where(below[1:] < 0.5, np.diff(below), -np.diff(above)), 0)

    def mean_of(self, function: Callable[[Array], Array], u: Array | None = None) -> float:
        """The integral of a function of the coordinate against the density, between the ends of `u`."""
        u = self.u if u is None else u
        masses = self.masses(u)
        held = np.flatnonzero(masses > 0)
        middles, widths = (u[held] + u[held + 1]) / 2, u[held + 1] - u[held]
        # Two points with the mean and the variance of a segment whose density rises exponentially.
        rise = np.nan_to_num(np.clip(np.diff(np.interp(u, self.u, self.log_density))[held], -2, 2))
        pairs = middles + widths * (rise / 12 + np.array([[-1], [1]]) / np.sqrt(12))
        return float(function(pairs.ravel()).reshape(2, -1).mean(axis=0) @ masses[held])

    def coordinate_quantile(self, q: Array) -> Array:
        right = np.clip(np.searchsorted(self.below, q), 1, len(self.u) - 1)
        low, high = self.below[right - 1], self.below[right]
        share = np.clip((q - low) / np.maximum(high - low, 1e-300), 0, 1)
        return self.u[right - 1] + share * (self.u[right] - self.u[right - 1])

    def quantile(self, q: Array) -> Array:
        return self.axis.value(self.coordinate_quantile(q))

    def cdf(self, x: Array) -> Array:
        return np.minimum(np.interp(self.axis.coordinate(x), self.u, self.below), 1)

    def density(self, x: Array) -> Array:
        u = self.axis.coordinate(x)
        is_inside = (x >= self.axis.lower) & (x <= self.axis.upper)
        # At a bound itself, give the limit.
        u = np.where(np.isinf(u) & np.isfinite(x), np.clip(u, *self.u[self._resolved][[0, -1]]), u)
        logs = np.interp(u, self.u, self.log_density, -np.inf, -np.inf) - self.axis.log_slope(u)
        return np.where(is_inside & ~np.isnan(logs) & (self._masses_near(u) > 0), np.exp(logs), 0)

    def _masses_near(self, u: Array) -> Array:
        """The mass of the segment at each coordinate, which is nothing across a gap in the support."""
        return self.masses(self.u)[np.clip(np.searchsorted(self.u, u) - 1, 0, len(self.u) - 2)]

    @property
    def _resolved(self) -> Array:
        return np.minimum(self.below, self.above) > 1e-5

    def mode(self, error: float) -> float:
        """The highest point; NaN for a plateau, twin peaks, or a density that is infinite at both ends."""
        chosen = np.flatnonzero(self._resolved)
        u, x, below = self.u[chosen], self.x[chosen], self.below[chosen]
        heights = self.log_density[chosen] - self.axis.log_slope(u)
        centres = np.flatnonzero(heights > heights.max() - np.clip(error, 1e-5, 1e-3))
        inner = heights[np.searchsorted(below, [1e-3, 1 - 1e-3]).clip(0, len(u) - 1)]
        if below[centres[-1]] - below[centres[0]] > 0.2 or np.all(heights[[0, -1]] - inner > 0.1):
            return np.nan
        if centres[0] == 0 or centres[-1] == len(u) - 1:
            return self._end(is_lower=centres[0] == 0)
        best = heights.argmax()
        (a, b, c), (fa, fb, fc) = x[best - 1 : best + 2], heights[best - 1 : best + 2]
        rise = (fb - fa) / (b - a)
        vertex = (a + b) / 2 + rise * (c - a) / (2 * (rise - (fc - fb) / (c - b)))
        # At a kink or a jump the table has two points all but on top of each other.
        return float(vertex if min(b - a, c - b) > 1e-6 * (c - a) and a <= vertex <= c else b)

    def _end(self, *, is_lower: bool) -> float:
        """Where the support ends: where the table does if it stops at a high density, else at the bound."""
        bound, end = (self.axis.lower, 0) if is_lower else (self.axis.upper, -1)
        is_cut_off = not np.isfinite(bound) or self.log_density[end] > self.log_density.max() - 6
        return float(self.x[end]) if is_cut_off else bound


@dataclass(frozen=True)
class Tabulated(Marginal):
    """The marginal of a variable on the grid, with a curve for each cell."""

    curves: list[Curve]
    means: Array
    sds: Array
    error: float

    def moments(self) -> tuple[Array, Array]:
        return self.means, self.sds

    @np.errstate(all="ignore")
    def _each(self, method: Callable[[Curve, Array], Array], points: Array) -> Array:
        rows = np.broadcast_to(points, (len(self.curves), np.shape(points)[-1]))
        return np.array(list(map(method, self.curves, rows)))

    def cdf(self, x: Array) -> Array:
        return self._each(Curve.cdf, x)

    def quantile(self, q: Array) -> Array:
        return self._each(Curve.quantile, q)

    def density(self, x: Array) -> Array:
        return self._each(Curve.density, x)

    def mode(self) -> Array:
        with np.errstate(all="ignore"):
            return np.array([curve.mode(self.error) for curve in self.curves])
