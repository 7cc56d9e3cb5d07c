"""The mode search: where it starts, what it may cost, and what it hands to the quadrature."""

import numpy as np

from bayescheck.distributions.constraints import Increasing, Simplex
from bayescheck.engines.grid.integrand import WORK_OF_A_POINT, Integrand
from bayescheck.engines.grid.layout import Layout
from bayescheck.engines.grid.modes.newton import find_modes, likelihood_peaks, rounding_noise
from bayescheck.engines.grid.modes.surrogate import Surrogate, fit_surrogate
from bayescheck.graph import Array, shape_of
from bayescheck.numeric.evaluate import evaluate
from bayescheck.numeric.simulate import draw_variable

_PROBES = 2048
_STARTS = 48
_MOST_MODES = {1: 300, 2: 32, 3: 6}
_WORK_OF_SEARCH = 3e8
# More breakpoints than this, on lines of each depth, are each slight, or else plain to see in the density.
_MOST_BREAKPOINTS = {1: (1000,), 2: (200, 24), 3: (64, 6, 6)}
_COSTLY = 4e8
USUAL_POINTS = {1: 1_000, 2: 40_000, 3: 800_000}


class ModeSearch:
    """The modes of an integrand, its rounding noise, and a surrogate for it if it is costly."""

    def __init__(self, integrand: Integrand) -> None:
        self.integrand, self.branches = integrand, integrand.branches
        self.may_be_improper = not all(variable.is_proper for variable in integrand.layout.continuous)
        # Many states share out the search. A long table halves it at most, lest a mirror image be missed.
        size, points = integrand.size, _WORK_OF_SEARCH / integrand.work_of_a_point
        # A regression is slow to set up, however few its rows, and every round of a climb or a line does so.
        has_regression = size > 1 and any(block.gaussian for block in integrand.layout.blocks)
        points /= 8 if has_regression else 1
        probes = max(32, int(np.clip(points / 8, _PROBES / 8, _PROBES)) // integrand.state_count)
        starts = int(np.clip(points / 200 / size, _STARTS / 2, _STARTS))
        starts = int(np.clip(4 * starts // integrand.state_count, 4, starts))
        self.probes = _probes(integrand, probes)
        peaks = likelihood_peaks(integrand.weakened_log_density, self.probes, max(2, starts // 4))
        self.modes = find_modes(integrand.log_density, self.probes, starts, _MOST_MODES[size], peaks)
        self.noise = rounding_noise(integrand.log_density, self.modes)
        self.surrogate: Surrogate | None = None
        is_costly = USUAL_POINTS[size] * (integrand.work_of_a_point - WORK_OF_A_POINT) > _COSTLY
        if (is_costly or has_regression) and not self.seeks_breakpoints(0):
            self.surrogate = fit_surrogate(integrand.log_density, self.modes, self.noise)
        if self.surrogate is not None:
            self.branches = None

    def seeks_breakpoints(self, level: int) -> bool:
        count = 0 if self.branches is None else self.branches.breakpoints
        return 0 < count <= _MOST_BREAKPOINTS[self.integrand.size][level]

    def log_density(self, points: Array, state: Array) -> Array:
        if self.surrogate is None:
            return self.integrand.log_density(points, state)
        self.integrand.spend(WORK_OF_A_POINT * points[0].size)
        return self.surrogate(points, state)


def _probes(integrand: Integrand, count: int) -> Array:
    """Points from the prior, (states, count, axes), and others of every size where it gives none.

    They are the same whatever the user's seed, and so is every figure.
    """
    layout, total = integrand.layout, integrand.state_count * count
    rng = np.random.default_rng(0)
    values = {name: np.repeat(table, count, axis=-1) for name, table in integrand.states.items()}
    needed = layout.model.ancestors(integrand.transforms)
    for variable in layout.model.unobserved:
        if variable.name in needed and variable.name not in values:
            if variable.is_proper and variable.name not in layout.model.looped:
                values[variable.name] = draw_variable(variable, values, rng, total)
            else:
                values[variable.name] = np.sinh(3 * rng.standard_normal((*shape_of(variable.dims), total)))
    _place_at_observations(layout, values, rng)
    coordinates = (evaluate(transform.inverse, values) for transform in integrand.transforms.values())
    points = np.vstack([array.reshape(-1, total) for array in coordinates])
    is_replaced = ~(np.abs(points) < 1e100) | (np.arange(total) % 8 == 6)
    others = np.sinh(1.5 * rng.standard_normal(points.shape))
    # Where prior and data are both in tiny units, the density at 1 is mere rounding error.
    for row in (axis.order[0] for axis in integrand.axes if not axis.has_bound):
        others[row] *= np.fmin(100 * np.abs(points[row]).max(), 1)
    points = np.where(is_replaced, others, points)
    return points.T.reshape(integrand.state_count, count, -1)


def _place_at_observations(layout: Layout, values: dict[str, Array], rng: np.random.Generator) -> None:
    """Move some coordinates to observed numbers: a mixture with outliers has narrow modes just there."""
    data = [v.observed.ravel() for v in layout.model.observed if v.observed is not None and not v.discrete]
    seen = np.unique(np.concatenate([np.empty(0), *data]))
    for variable in layout.continuous:
        lower, upper = variable.node.span
        possible = seen[(seen > lower) & (seen < upper)]
        if len(possible) and not isinstance(variable.support, Simplex):
            for cell in np.ndindex(shape_of(variable.dims)):
                probes = values[variable.name][cell][3::4]
                moved = np.flatnonzero(rng.random(len(probes)) < 1 / layout.size)
                probes[moved] = np.resize(rng.permutation(possible), len(moved))
            if isinstance(variable.support, Increasing):
                values[variable.name].sort(axis=-2)
