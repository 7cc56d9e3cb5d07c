"""An integral over several axes, as integrals along lines whose values are integrals along lines.

Each inner line finds its own mass, so the nodes follow a curved ridge or a funnel, and a slanting constraint
is only a jump on each line that meets it. The outermost lines, one for each state of the finite unknowns,
give the marginal density of their axis.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from bayescheck.engines.grid.axes import Axis
from bayescheck.engines.grid.modes.search import ModeSearch
from bayescheck.engines.grid.quadrature.lines import Lines, Ruler
from bayescheck.engines.grid.quadrature.refinement import Accuracy, LineIntegrand, Refinement
from bayescheck.graph import Array

TOLERANCE = {1: 1e-6, 2: 1e-4, 3: 1e-3}
_LINES_AT_ONCE = 4096
_WORK_OF_A_ROUND = 1e6
_HALF_WIDTH = 6.5
_EVEN_WITHIN = 8.0
_RELEVANT = 25.0
# By the number of axes: for outermost and for inner lines, the number of edges spread over the prior.
_SCANS = {1: (64, 0), 2: (12, 4), 3: (2, 2)}
_FARTHEST, _FARTHEST_ON_ONE_AXIS = 1e8, 1e60
_FAR_IN_LOGS = 30.0
_FAR_EDGES = np.array([-16, -8, -4, -2, 2, 4, 8, 16])


class Nest:
    """The integral in the order that has `axis` outermost."""

    def __init__(self, search: ModeSearch, axis: Axis, strictness: float = 1, farthest: float = 0) -> None:
        self._farthest = farthest or (_FARTHEST_ON_ONE_AXIS if len(axis.order) == 1 else _FARTHEST)
        self.search, self.axis, self.size = search, axis, len(axis.order)
        modes = search.modes
        self.accuracy = Accuracy(TOLERANCE[self.size] / strictness, search.noise, modes.log_mass.shape[1] > 1)
        centres, steps = np.moveaxis(modes.centres, -1, 0), np.moveaxis(modes.bases, -2, 0) / 2
        self._centres = axis.from_model(centres)
        bases = axis.from_model(centres[..., None] + steps) - axis.from_model(centres[..., None] - steps)
        factors = np.linalg.qr(np.moveaxis(bases, 0, -1), mode="r").swapaxes(-1, -2)
        self._factors = np.moveaxis(factors, (-2, -1), (0, 1))
        self._probes = axis.from_model(np.moveaxis(search.probes, -1, 0))

    @cached_property
    def outermost(self) -> Lines:
        states = np.arange(self._centres.shape[1])
        return self.lines(np.empty((0, len(states))), states)

    @cached_property
    def log_mass(self) -> float:
        return float(np.logaddexp.reduce(self.outermost.log_mass))

    @cached_property
    def state_probabilities(self) -> Array:
        return np.exp(self.outermost.log_mass - self.log_mass)

    @cached_property
    def error(self) -> float:
        return float(self.state_probabilities @ self.outermost.error)

    @cached_property
    def tail_scale(self) -> tuple[float, float, float]:
        """A typical value and spread, and for how many spreads the tails are followed for the moments."""
        state = self.search.modes.heaviest_state
        top, sd = self._centres[0, state, 0], abs(self._factors[0, 0, state, 0])
        if self.axis.has_bound:
            sd = min(sd, 1)
        spread = sd * np.exp(self.axis.log_slope(top))
        return float(self.axis.value(top)), float(spread), self._farthest

    @property
    def laplace_marginals(self) -> tuple[Array, Array]:
        """The mean and sd of the outermost coordinate at each mode, (states, modes)."""
        return self._centres[0], np.abs(self._factors[0, 0])

    def tail_emphasis(self, u: Array) -> Array:
        """How many nats more a point counts for in the variance than in the mass."""
        if self.axis.is_bounded:
            return np.zeros(u.shape)
        typical, spread, farthest = self.tail_scale
        distance = np.abs(self.axis.value(u) - typical) / spread
        return np.where(distance < 10 * farthest, np.log1p(distance**2), 0)

    def log_density(self, points: Array, state: Array) -> Array:
        return self.search.log_density(self.axis.to_model(list(points)), state)

    def lines(self, outer: Array, state: Array, standing: tuple[Array, Array] | None = None) -> Lines:
        """Integrate along the next axis, at each of the points `outer`, (outer axes, lines).

        Without their `standing` in the whole integral, inner lines are all done to the full tolerance.
        """
        level, integrand, axis = len(outer), self.search.integrand, self.axis

        def points(line: Array, x: Array) -> Array:
            return axis.to_model([*outer[:, line], x, *[np.array(np.nan)] * (self.size - level - 1)])

        def log_density(
            line: Array, x: Array, standing: Callable[[], tuple[Array, Array]]
        ) -> tuple[Array, Array | None]:
            integrand.spend(_WORK_OF_A_ROUND)
            if level == self.size - 1:
                return self.search.log_density(points(line, x), state[line]), None
            # Panel by panel, so that a batch of lines is a compact part of the space.
            line, (log_weight, emphasis) = np.repeat(line, len(x)), (part.T.ravel() for part in standing())
            inner = np.vstack([outer[:, line], x.T.ravel()])
            logs, errors = np.empty((2, len(line)))
            order = np.argsort(-self._expected(inner, state[line])[0].max(axis=1), kind="stable")
            for part in np.array_split(order, -(-len(line) // _LINES_AT_ONCE)):
                lines = self.lines(inner[:, part], state[line[part]], (log_weight[part], emphasis[part]))
                logs[part], errors[part] = lines.log_mass, lines.error
            return logs.reshape(-1, len(x)).T, errors.reshape(-1, len(x)).T

        def branch(line: Array, x: Array) -> Array:
            return integrand.branch(points(line, x), state[line])

        count, branches = len(state), self.search.branches
        log_weight, emphasis = standing or (np.full(count, -np.inf if level else 0.0), np.zeros(count))
        along_lines = LineIntegrand(
            log_density,
            log_weight,
            emphasis,
            None if branches is None else branch,
            self.search.seeks_breakpoints(level),
            None if level or axis.is_bounded else self.tail_emphasis,
        )
        ruler, edges = self._first_edges(outer, state)
        return Refinement(along_lines, ruler, self.accuracy).run(edges)

    def _expected(self, outer: Array, state: Array) -> tuple[Array, Array, Array]:
        """For each line and mode: how much the mode matters there, and the mean and sd that it expects."""
        level = len(outer)
        scores: list[Array] = []
        relevance = self.search.modes.log_mass[state]
        for row in range(level + 1):
            factors = self._factors[row][:, state]
            mean = self._centres[row, state] + sum(map(np.multiply, factors, scores))
            sd = np.copysign(np.maximum(np.abs(factors[row]), 1e-13 * np.abs(mean)), factors[row])
            if row < level:
                scores.append((outer[row, :, None] - mean) / sd)
                relevance = relevance - np.minimum(scores[-1] ** 2 / 2, 1e300)
        return relevance, mean, np.abs(sd)

    def _first_edges(self, outer: Array, state: Array) -> tuple[Ruler, Array]:
        """Two panels on each mode that is near the line, and others over the bulk of the prior."""
        level, rows = len(outer), np.arange(len(state))
        relevance, means, sds = self._expected(outer, state)
        best = relevance.argmax(axis=1)
        centre, sd = means[rows, best, None], sds[rows, best, None]
        ruler, offsets = Ruler(centre[:, 0], _EVEN_WITHIN * sd[:, 0]), _HALF_WIDTH * np.array([-1, 0, 1])
        is_apart = (np.abs(means - centre) > 2 * sd) | (sds < sd / 4)
        matters = is_apart & (relevance > relevance[rows, best, None] - _RELEVANT)
        others = np.where(matters[..., None], means[..., None] + sds[..., None] * offsets, np.nan)
        if self.search.surrogate is not None:
            return ruler, centre + sd * offsets
        scan = self._scan[level][state]
        if level == 0:
            far = _FAR_EDGES if self.size < 3 or self.search.may_be_improper else _FAR_EDGES[2:-2]
            reach = ruler.coordinate(rows[:, None], far) - centre
            if self.size > 1 and self.axis.has_bound:
                reach = reach.clip(-_FAR_IN_LOGS, _FAR_IN_LOGS)
            scan = np.hstack([scan, centre + reach])
        if self.size > 1:
            scan = np.where(np.abs(scan - centre) < 1.5 * _HALF_WIDTH * sd, np.nan, scan)
        edges = np.hstack([centre + sd * offsets, _thinned(others, sds), scan])
        return ruler, np.sort(edges, axis=1)

    @cached_property
    def _scan(self) -> list[Array]:
        counts = [_SCANS[self.size][level > 0] for level in range(self.size)]
        if self._probes.shape[1] > 8:
            counts = [min(count, 4) for count in counts]
        levels = (np.linspace(0.02, 0.98, count) for count in counts)
        return [np.quantile(probes, q, axis=1).T for probes, q in zip(self._probes, levels, strict=True)]


def _thinned(edges: Array, sds: Array) -> Array:
    """The edges of several modes, (lines, modes, 3), less those that crowd the one before."""
    edges, sds = edges.reshape(len(edges), -1), np.repeat(sds, 3, axis=1)
    order = np.argsort(edges, axis=1)
    edges, sds = np.take_along_axis(edges, order, 1), np.take_along_axis(sds, order, 1)
    edges[:, 1:][np.diff(edges, axis=1) < 2 * np.minimum(sds[:, 1:], sds[:, :-1])] = np.nan
    return edges
