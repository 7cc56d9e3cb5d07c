"""Integrate once with each axis outermost, and vouch for the result only if all the orders agree."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescheck.engines.grid.curves import Curve
from bayescheck.engines.grid.drawing import conditional_quantiles
from bayescheck.engines.grid.nesting import Nest
from bayescheck.engines.grid.refusals import improper, nothing_possible
from bayescheck.engines.grid.tails import Tails
from bayescheck.engines.grid.target import Target
from bayescheck.engines.grid.terrain import Terrain
from bayescheck.errors import NotApplicable
from bayescheck.expressions import Array

LEAST_ERROR = 1e-5
"""That of interpolating in the table of a marginal."""
_GOOD_ERROR = 3e-3
_WORST_ERROR = 1e-2
_WORK = 3e9
# A sampler would pay for each row as well, so a long table is allowed more.
_POINTS_OF_A_LONG_TABLE = 60_000
_MOST_WORK = 6e10
_FEWEST_POINTS = {1: 600, 2: 2_000, 3: 4_000}
_WORK_OF_A_DRAW = 100_000
# By the Dvoretzky-Kiefer-Wolfowitz inequality, right draws exceed this once in 1e10 runs.
_LARGEST_GAP = 3.45


@dataclass(frozen=True)
class Quadrature:
    terrain: Terrain
    nests: list[Nest]

    @property
    def target(self) -> Target:
        return self.terrain.target

    @property
    def best(self) -> Nest:
        return min(self.nests, key=lambda nest: nest.error)

    @cached_property
    def error(self) -> float:
        """Relative to the whole mass: the worst of what each order estimates and of how they differ."""
        errors = [nest.error for nest in self.nests]
        errors.append(np.ptp([nest.log_mass for nest in self.nests]))
        errors.append(np.ptp([nest.state_probabilities for nest in self.nests], axis=0).max())
        surrogate = self.terrain.surrogate
        return float(np.max(errors) + self.terrain.noise + (0 if surrogate is None else surrogate.error))

    @cached_property
    def tails(self) -> list[Tails]:
        return [Tails(nest, Curve.of(nest.axis, nest.outermost)) for nest in self.nests]

    def allow_draws(self, count: int) -> None:
        self.target.work_left += _WORK + count * (_WORK_OF_A_DRAW + self.target.work_of_a_point)

    def verify(self, points: Array) -> None:
        """Draws come from one order; a part of the mass that it missed shows in the marginals of the others."""
        count = points.shape[1]
        for tails in self.tails:
            curve = tails.curve
            below = np.interp(np.sort(curve.axis.from_model(points)[0]), curve.u, curve.below)
            gap = np.abs(below - (np.arange(count) + 0.5) / count).max()
            if gap > _LARGEST_GAP / np.sqrt(count) + self.error:
                raise NotApplicable(f"two orders of integration disagree about `{curve.axis.key}`.")


def integrate(target: Target) -> Quadrature:
    names, work = target.layout.names, target.work_of_a_point
    target.work_left = max(_WORK, min(_POINTS_OF_A_LONG_TABLE * work, _MOST_WORK))
    if _FEWEST_POINTS[target.size] * target.state_count * work > target.work_left:
        raise NotApplicable(f"a grid over {names} would take too long with this many observations.")
    terrain = Terrain(target)
    for strictness in (1, 10):
        quadrature = Quadrature(terrain, [_checked(Nest(terrain, axis, strictness)) for axis in target.axes])
        if quadrature.error < _GOOD_ERROR + terrain.noise:
            break
    if not quadrature.error < _WORST_ERROR:
        raise NotApplicable(
            f"the integral over {names} has an error of {quadrature.error:.1g}, which is too large."
        )
    return quadrature


def _checked(nest: Nest) -> Nest:
    terrain, key = nest.terrain, nest.axis.key
    if nest.log_mass == -np.inf:
        raise nothing_possible(terrain.target, np.moveaxis(terrain.probes, -1, 0))
    if nest.outermost.is_open.any():
        if terrain.may_be_improper:
            raise improper(terrain.target.layout, key)
        raise NotApplicable(f"`{key}` has mass beyond the range of floating point.")
    state, u = nest.outermost.cliffs(nest.tail_emphasis)
    points = u[None]
    while len(state) and len(points) < nest.size:
        points = np.vstack([points, conditional_quantiles(nest, points, state, np.full(len(state), 0.5))[0]])
    if len(state) and terrain.target.is_at_floating_point_limit(nest.axis.to_model(list(points)), state):
        raise NotApplicable(f"`{key}` has mass where the density cannot be computed in floating point.")
    return nest
