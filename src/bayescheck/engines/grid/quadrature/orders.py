"""Integrate once with each axis outermost, and vouch for the result only if all the orders agree."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescheck.engines.grid.axes import has_fixed_support
from bayescheck.engines.grid.integrand import Integrand
from bayescheck.engines.grid.layout import Layout
from bayescheck.engines.grid.marginals.curves import Curve
from bayescheck.engines.grid.marginals.tails import Tails
from bayescheck.engines.grid.modes.search import USUAL_POINTS, ModeSearch
from bayescheck.engines.grid.quadrature.nesting import Nest
from bayescheck.engines.grid.quadrature.refusals import checked, refuse_endless_ridge
from bayescheck.errors import NotApplicable
from bayescheck.graph import Array

LEAST_ERROR = 1e-5
"""The error of interpolating in the table of a marginal."""
_WORST_ERROR = 1e-2
_WORST_DISAGREEMENT = 1e-3
_WORST_ERROR_OF_MASS = 2e-3
_WORK = {1: 2e9, 2: 3e9, 3: 1.2e10}
MOST_WORK = 4e10
"""A sampler would pay for each row as well, so a long table is allowed up to this."""
_POINTS_OF_A_SEARCH = 1_500
_COST_OF_KINKS = 3
_POINTS_OF_A_DRAW = 500
# By the Dvoretzky-Kiefer-Wolfowitz inequality, right draws exceed this once in 1e10 runs.
_LARGEST_GAP = 3.45


@dataclass(frozen=True)
class Quadrature:
    search: ModeSearch
    nests: list[Nest]

    @property
    def integrand(self) -> Integrand:
        return self.search.integrand

    @property
    def layout(self) -> Layout:
        return self.integrand.layout

    @property
    def reported_error(self) -> float:
        return max(self.error, LEAST_ERROR)

    @property
    def best(self) -> Nest:
        return min(self.nests, key=lambda nest: nest.error)

    @cached_property
    def disagreement(self) -> float:
        """How far the orders differ, relative to the whole mass. One of them may have missed a part."""
        masses = [[nest.log_mass, *nest.state_probabilities] for nest in self.nests]
        return float(np.ptp(masses, axis=0).max())

    @cached_property
    def error(self) -> float:
        """The worst of what each order estimates and of how they differ, relative to the whole mass."""
        errors = [self.disagreement, *(nest.error for nest in self.nests)]
        surrogate = self.search.surrogate
        return float(np.max(errors) + self.search.noise + (0 if surrogate is None else surrogate.error))

    @cached_property
    def tails(self) -> list[Tails]:
        return [Tails(nest, Curve.of(nest.axis, nest.outermost)) for nest in self.nests]

    def refined_log_mass(self) -> float:
        """All orders can fall short alike, so a rough one is done again more finely, if that is quick."""
        if self.best.error > _WORST_ERROR_OF_MASS:
            with suppress(NotApplicable), self.integrand.allowance(_WORK[self.integrand.size] / 4):
                finer = Nest(self.search, self.best.axis, strictness=4)
                if abs(finer.log_mass - self.best.log_mass) < self.error:
                    return finer.log_mass
        return self.best.log_mass

    def allow_draws(self, count: int) -> None:
        integrand = self.integrand
        integrand.work_left += _WORK[integrand.size] + count * _POINTS_OF_A_DRAW * integrand.work_of_a_point

    def verify(self, points: Array) -> None:
        """Draws come from one order; any mass that it missed shows in the marginals of the others."""
        count = points.shape[1]
        for tails in self.tails:
            curve = tails.curve
            below = np.interp(np.sort(curve.axis.from_model(points)[0]), curve.u, curve.below)
            gap = np.abs(below - (np.arange(count) + 0.5) / count).max()
            if gap > _LARGEST_GAP / np.sqrt(count) + self.error:
                raise NotApplicable(f"two orders of integration disagree about `{curve.axis.key}`.")


def integrate(
    integrand: Integrand, patience: float = 1, foresee: Callable[[float], None] = lambda points: None
) -> Quadrature:
    """`patience` is the share of the usual work that may be spent before giving up.

    `foresee` is told how many points each stage is likely to take, and may call it off.
    """
    names, size, work = integrand.layout.names, integrand.size, integrand.work_of_a_point
    integrand.work_left = float(np.clip(3 * USUAL_POINTS[size] * work, _WORK[size], MOST_WORK))
    too_long = NotApplicable(f"a grid over {names} would take too long with this many observations.")
    if _POINTS_OF_A_SEARCH * size * work > MOST_WORK:
        raise too_long
    # A sampler is at its worst with several states or modes, and cannot tell that a posterior is improper.
    is_plain = integrand.state_count == 1 and all(v.is_proper for v in integrand.layout.continuous)
    if is_plain:
        foresee(_POINTS_OF_A_SEARCH * size)
    with integrand.allowance(MOST_WORK):
        search = ModeSearch(integrand)
    if search.surrogate is None and USUAL_POINTS[size] * work > integrand.work_left:
        raise too_long
    if is_plain and search.surrogate is None and search.modes.log_mass.size == 1:
        has_walls = not all(map(has_fixed_support, integrand.layout.continuous))
        has_kinks = search.branches is not None and search.branches.breakpoints > 0
        foresee(USUAL_POINTS[size] * (_COST_OF_KINKS if has_kinks or has_walls else 1))
    integrand.work_left *= patience
    if size == 1 and not search.modes.is_complete:
        raise NotApplicable(f"the density of {names} has too many hills to follow.")
    refuse_endless_ridge(search)
    for strictness in (1, 10):
        quadrature = Quadrature(search, [checked(Nest(search, axis, strictness)) for axis in integrand.axes])
        error, rounding = quadrature.error, 3 * search.noise
        if error < _WORST_ERROR + rounding and quadrature.disagreement < _WORST_DISAGREEMENT + rounding:
            return quadrature
    raise NotApplicable(f"the integral over {names} has an error of {error:.1g}, which is too large.")
