"""Which moments exist, judged by the marginal density at three points far out in each tail.

If the integrand of a moment is a power law there, its exponent says whether the integral is finite, and how
much of it lies farther out still.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescheck.engines.grid.marginals.curves import Curve
from bayescheck.engines.grid.quadrature.nesting import Nest
from bayescheck.errors import NotApplicable
from bayescheck.graph import Array

_STRAIGHT = 0.01
_WORST_REST = 1e-3
_WORK_OF_A_TAIL = 5e8
_TOWARDS_A_BOUND = np.array([10.0, 14.0, 18.0])


@dataclass(frozen=True)
class Tail:
    """One tail of an axis's marginal: the lower if `outward` is -1, and the upper if it is 1."""

    nest: Nest
    curve: Curve
    outward: int

    @property
    def is_unbounded(self) -> bool:
        return bool(np.isinf(self.nest.axis.upper if self.outward > 0 else self.nest.axis.lower))

    def _quantile(self, share: float) -> Array:
        """The coordinate that has this share of the mass between it and the median."""
        return self.curve.coordinate_quantile(np.array(0.5 + share * self.outward))

    @cached_property
    def rungs(self) -> Array:
        """Coordinates at equal ratios of distance: from the centre, or from the bound that ends the tail."""
        if not self.is_unbounded:
            return self._quantile(0.49) + self.outward * _TOWARDS_A_BOUND
        typical, spread, farthest = self.nest.tail_scale
        distances = spread * farthest ** np.array([0.5, 0.75, 1])
        return self.nest.axis.coordinate(typical + self.outward * distances)

    @cached_property
    def _log_distances(self) -> Array:
        if self.is_unbounded:
            return np.log(np.abs(self.nest.axis.value(self.rungs) - self.nest.tail_scale[0]))
        return self.outward * self.rungs

    @cached_property
    def _log_densities(self) -> Array:
        """The log of the marginal density at the rungs, per unit of log distance."""
        nest, states = self.nest, np.flatnonzero(self.nest.outermost.log_mass > -np.inf)
        u, state = np.repeat(self.rungs, len(states))[None], np.tile(states, len(self.rungs))
        logs = nest.log_density(u, state) if nest.size == 1 else nest.lines(u, state).log_mass
        logs = np.logaddexp.reduce(logs.reshape(len(self.rungs), -1), axis=1) - nest.log_mass
        return logs + self._log_distances - nest.axis.log_slope(self.rungs) if self.is_unbounded else logs

    def beyond(self, sizes: Array) -> tuple[float, float]:
        """The integral past the last rung of a function with these sizes at the rungs, and its error."""
        logs = np.log(np.abs(sizes)) + self._log_densities
        if logs[-1] == -np.inf:
            return 0.0, 0.0
        near, far = np.diff(logs) / np.diff(self._log_distances)
        if far < -_STRAIGHT:
            rest = float(np.exp(logs[-1]) / -far)
            return rest, rest * float(np.fmin(abs(1 - near / far), 1))
        if np.inf > far > near - _STRAIGHT:
            return np.inf, 0.0
        # A rise that is slowing, as in the tail of a LogNormal, will turn: all that is known is a rough size.
        bend = (near - far) / np.diff(self._log_distances).mean()
        return 0.0, float(np.fmin(np.exp(logs[-1] + far**2 / (2 * bend)) * np.sqrt(2 * np.pi / bend), np.inf))

    def is_outgrown_by(self, function: Callable[[Array], Array]) -> bool:
        """Whether the tail is a power law, and a function grows so fast that it overflows there."""
        median = self._quantile(0)
        sizes = np.abs(function(median + (self.rungs[-1] - median) * np.geomspace(1e-70, 1, 4000)))
        # In log(1 + exp(x)) only a step on the way overflows.
        if sizes[sizes < np.inf].max(initial=0) < 1e100:
            return False
        near, far = np.diff(self._log_densities) / np.diff(self._log_distances)
        return bool(abs(near - far) < 0.1 * abs(near))

    def may_outgrow(self, function: Callable[[Array], Array]) -> bool:
        """Whether, for all the table shows, the square of a function grows as fast as the density falls."""
        curve = self.curve
        known = curve.u[(curve.log_density > -1e200) & (self.outward * (self.rungs[-1] - curve.u) >= 0)]
        u = np.array([self._quantile(0.499), known[-(self.outward > 0)]])
        logs = 2 * np.log(np.abs(function(u))) + np.interp(u, curve.u, curve.log_density)
        if self.is_unbounded:
            logs += np.log(np.abs(curve.axis.value(u) - self.nest.tail_scale[0])) - curve.axis.log_slope(u)
        return bool(logs[1] > logs[0] - 3)

    @property
    def is_heavy(self) -> bool:
        """Whether the variance may still be gathering at the last rung."""
        if not self.is_unbounded:
            return False
        log_density = np.interp(self.rungs[-1], self.curve.u, self.curve.log_density, -np.inf, -np.inf)
        log_mass = log_density + self._log_distances[-1] - self.nest.axis.log_slope(self.rungs[-1])
        return bool(log_mass + 2 * np.log(self.nest.tail_scale[2]) > -30)


@dataclass(frozen=True)
class Tails:
    """The marginal of one axis with both its tails, which together give its moments."""

    nest: Nest
    curve: Curve

    @cached_property
    def sides(self) -> tuple[Tail, Tail]:
        return Tail(self.nest, self.curve, -1), Tail(self.nest, self.curve, 1)

    def moments(self) -> tuple[float, float]:
        """The mean and sd of the axis's own value, NaN where one does not exist."""
        try:
            return self._moments()
        except NotApplicable:
            nest = Nest(self.nest.search, self.nest.axis, farthest=min(self.nest.tail_scale[2] ** 4, 1e110))
            return Tails(nest, Curve.of(nest.axis, nest.outermost))._moments()

    def _moments(self) -> tuple[float, float]:
        first, second = self._moment(1), self._moment(2)
        if not np.isfinite(first):
            return np.nan, np.nan
        sd = np.sqrt(max(second - first**2, 0)) if np.isfinite(second) else np.nan
        return self.nest.tail_scale[0] + first, float(sd)

    def _moment(self, power: int) -> float:
        """A moment about a typical value, so that no digits are lost."""
        axis, curve, typical = self.nest.axis, self.curve, self.nest.tail_scale[0]

        def powers(u: Array) -> Array:
            return (axis.value(u) - typical) ** power

        ends = [tail.rungs[-1] if tail.is_unbounded else tail.outward * np.inf for tail in self.sides]
        within = np.unique(np.clip(curve.u, ends[0], ends[1]))
        moment = curve.mean_of(powers, within)
        for tail in self.sides:
            if tail.is_heavy:
                rest, error = tail.beyond(powers(tail.rungs))
                if error > _WORST_REST * curve.mean_of(lambda u: np.abs(powers(u)), within):
                    raise NotApplicable(f"the tail of `{axis.key}` is too long to find its mean and sd.")
                moment += rest * tail.outward**power
        return moment

    def finite_moments(self, function: Callable[[Array], Array]) -> int:
        """2, unless a function of the coordinate is seen to lack a variance (1) or even a mean (0)."""
        count = 2
        for tail in self.sides:
            sizes = np.abs(function(tail.rungs))
            with suppress(NotApplicable), self.nest.search.integrand.allowance(_WORK_OF_A_TAIL):
                if sizes[-1] == np.inf and tail.is_outgrown_by(function):
                    return 0
                if np.all(sizes[1:] > 1.5 * sizes[:-1]) and tail.may_outgrow(function):
                    lacking = [power for power in (1, 2) if tail.beyond(sizes**power)[0] == np.inf]
                    count = min(count, min(lacking, default=3) - 1)
        return count
