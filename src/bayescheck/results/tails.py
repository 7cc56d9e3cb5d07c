"""Find means and sds that do not exist, from the densities of the families.

One variable is moved toward an edge of its support, or a denominator toward zero, with the rest held. If the
probability of coming within a distance d falls like `d ** index` while a quantity grows like `d ** -power`,
that quantity has moments only of orders below `index / power`. A moment that is infinite given the rest is
infinite outright, so nothing is withheld wrongly. Tails that need several variables to move together are not
found here, and are left to the Pareto k of the draws.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bayescheck.distributions.continuous.positive import LogNormal
from bayescheck.distributions.continuous.real import Normal
from bayescheck.graph import (
    Array,
    Constant,
    Expression,
    Variable,
    apply,
    cell_count,
    dependence_on,
    expand,
    flattened,
    numbered,
    variables_in,
    walk,
    widest,
)
from bayescheck.graph.program import Program
from bayescheck.model import Model, Random, Requirement
from bayescheck.model.pruning import predicted_series
from bayescheck.numeric.densities import Term
from bayescheck.numeric.evaluate import evaluate
from bayescheck.numeric.rewriting.simplify import Simplifier
from bayescheck.numeric.simulate import draw_variable
from bayescheck.results.draws import Draws
from bayescheck.results.evaluation import descendants_of
from bayescheck.results.owners import Owners

type States = dict[str, Array]

_DISTANCES = 2.0 ** -np.array([20, 30, 40])
_LADDER = 2.0 ** -np.arange(41)
_STATES = 12
_CELLS_MOVED_ALONE = 8
_WORK = 20_000_000
_TOLERANCE = 1e-3
_LOG_SMALLEST_FLOAT = -745
_LOG_NEGLIGIBLE = -100


@np.errstate(all="ignore")
def finite_moments(model: Model, targets: Sequence[Expression], draws: Draws) -> list[Array]:
    """For each cell of each target: 0 if it has no mean, 1 if it has no sd, and 2 unless that is shown."""
    # The steps of a series cannot be moved apart, so its tails are left to the draws.
    is_ahead = dependence_on(predicted_series(model))
    targets = [expand(Constant(0), target.dims) if is_ahead(target) else target for target in targets]
    means = {target: mean for target in targets if (mean := _lognormal_mean(model, target)) is not None}
    search = _TailSearch(model, [*targets, *means.values()], draws)
    if search.states:
        search.run()
    limits = dict(zip(search.targets, search.limits, strict=True))
    least = (np.minimum(limits[target], limits[means.get(target, target)]) for target in targets)
    return [np.sum(limit[:, None] > np.array([1, 2]) + _TOLERANCE / 10, axis=1) for limit in least]


def _lognormal_mean(model: Model, target: Expression) -> Expression | None:
    """The mean of a lognormal prediction given its parameters, which grows faster than any one draw of it."""
    is_exp = target.op == "exp"
    node = target.children[0] if is_exp else target
    variable = model.random.get(node.name) if isinstance(node, Variable) else None
    if variable is None or variable not in model.predicted:
        return None
    if variable.family is not (Normal if is_exp else LogNormal):
        return None
    mu, sigma = (variable.distribution.parameters[name] for name in ("mu", "sigma"))
    return expand(apply(np.exp, mu + sigma * sigma / 2), target.dims)


class _TailSearch:
    """Lowers `limits`, the order at which the moments of each cell of each target end."""

    def __init__(self, model: Model, targets: Sequence[Expression], draws: Draws) -> None:
        self.model, self.targets = model, targets
        self.limits = [np.full(cell_count(target.dims), np.inf) for target in targets]
        self.needed = model.ancestors(variables_in(*targets))
        self.predictions = [variable for variable in model.predicted if variable.name in self.needed]
        self.reads = [set(variables_in(target)) for target in targets]
        self.draws, self.work = draws, 0
        self.simplify = Simplifier()
        self.terms: dict[Random | Requirement, Expression] = {}
        self.states: States = {}
        if targets and model.random:
            cells = sum(cell_count(variable.dims) for variable in model.random.values())
            self.count = int(np.clip(_WORK // (100 * cells), 1, min(_STATES, draws.count)))
            picks = np.linspace(0, draws.count - 1, self.count).astype(int)
            states = {v.name: np.asarray(draws.values[v.name][..., picks], float) for v in model.unknowns}
            self.states = self._predicted(states, self.predictions)

    def run(self) -> None:
        needed = (
            variable for variable in self.model.unobserved if variable.name in self.needed - self.model.looped
        )
        sources = [variable for variable in needed if not (variable.discrete or variable.event_dims)]
        for variable in sources:
            self._move(variable, self.states)
        for variable in self.predictions:
            if variable in sources:
                for states in self._with_small_parameters(variable, sources):
                    self._move(variable, states)
        for node in walk([*self.targets, *(e for v in self.predictions for e in v.distribution.expressions)]):
            if node.op == "divide":
                self._cross_zero(node.children[1])

    def _predicted(self, states: States, variables: Sequence[Random]) -> States:
        """`states` with `variables` redrawn from fixed seeds, so that each moves only with its parents."""
        states = dict(states)
        for seed, variable in enumerate(variables):
            states[variable.name] = draw_variable(variable, states, np.random.default_rng(seed), self.count)
        return states

    def _densities(self, variable: Random) -> list[Expression]:
        """The log densities that involve `variable`, its own first. Those of its predictions sum to one."""
        statements: list[Random | Requirement] = [variable]
        statements += [v for v in (*self.model.unknowns, *self.model.observed) if variable.name in v.parents]
        statements += [r for r in self.model.requirements if variable.name in variables_in(r.condition)]
        for statement in statements:
            if statement not in self.terms:
                term = Term.of(statement)
                self.terms[statement] = expand(term.weight * self.simplify(term.expression), term.dims)
        return [self.terms[statement] for statement in statements]

    def _evaluate(self, expressions: Sequence[Expression], path: Sequence[States]) -> list[Array]:
        """The values of each expression along a path of states, (points, cells, states)."""
        program = Program(expressions)
        self.work += len(path) * self.count * sum(1000 + cell_count(each.dims) for each in expressions)
        return [
            np.stack([flattened(x * np.ones(self.count), each.dims) for x in points])
            for each, points in zip(expressions, zip(*map(program, path), strict=True), strict=True)
        ]

    def _with_small_parameters(self, variable: Random, sources: Sequence[Random]) -> Iterator[States]:
        """States with a parent near its least value: an unknown `nu` may be below 1 though no draw is."""
        for parent in sources:
            if parent.name in variable.parents and math.isfinite(lowest := parent.node.span[0]):
                small = lowest + (self.states[parent.name] - lowest) / 1000
                redrawn = descendants_of(parent, self.predictions)
                states = self._predicted(self.states | {parent.name: small}, redrawn)
                if all(np.isfinite(x).all() for x in self._evaluate(self._densities(parent), [states])):
                    yield states

    def _move(self, variable: Random, states: States) -> None:
        """Move all cells at once, which tells of whatever reads just one of them, then a few cells alone."""
        cells = cell_count(variable.dims)
        positions = numbered(variable.dims)[..., None]
        for cell in (None, *range(min(cells, _CELLS_MOVED_ALONE))):
            if self.work > _WORK:
                return
            moved = positions >= 0 if cell is None else positions == cell
            owners = Owners(variable, moved, descendants_of(variable, self.predictions))
            for edge in _edges(variable, states):
                self._approach(variable, states, edge, owners)
            if cell is None and not owners.met_several:
                return

    def _approach(self, variable: Random, states: States, edge: "_Edge", owners: Owners) -> None:
        changed = {variable.name, *(other.name for other in owners.descendants)}
        targets = [index for index, reads in enumerate(self.reads) if reads & changed]
        outputs = [self.targets[index] for index in targets]

        def along(distances: Array) -> list[States]:
            points = (np.where(owners.moved, edge.at(d), states[variable.name]) for d in distances)
            return [self._predicted(states | {variable.name: x}, owners.descendants) for x in points]

        path = along(_DISTANCES)
        sizes = self._evaluate(outputs, path)
        powers, overflows = [_power(size) for size in sizes], [np.isinf(size[-1]) for size in sizes]
        if not any(x.any() for x in (*powers, *overflows)):
            return
        index = self._index(variable, path, edge.value, owners, states if edge.is_inside else None)
        for target, power in zip(targets, powers, strict=True):
            if power.any():
                self._lower(target, owners.pick(index, self.targets[target], np.inf), power)
        if not any(x.any() for x in overflows):
            return
        ladder = along(_LADDER)
        masses = self._log_masses(variable, ladder, edge.value, owners)
        for target, overflow, size in zip(targets, overflows, self._evaluate(outputs, ladder), strict=True):
            # Growth passes through huge values. An infinity that does not is mere saturation.
            explodes = overflow & (np.isfinite(size) & (np.abs(size) > 1e40)).any(axis=0)
            expression = self.targets[target]
            self._lower(target, owners.pick(index, expression, np.inf), np.where(explodes, np.inf, 0))
            if masses is not None and np.isinf(edge.value).all():
                limit = _exponential_limit(owners.pick(masses, expression, np.nan), np.log(np.abs(size)))
                self._lower(target, limit, explodes * 1.0)

    def _lower(self, target: int, index: Array | float, power: Array) -> None:
        limits = np.where((power > 0) & np.isfinite(index), index / power, np.inf)
        self.limits[target] = np.minimum(self.limits[target], limits.min(axis=1))

    def _index(
        self, variable: Random, path: list[States], edge: Array, owners: Owners, start: States | None
    ) -> Array:
        """The tail index of each cell in each state; infinite unless its tail is a power.

        With a `start`, the edge lies inside the support, and counts only if its density is not nil beside it.
        """
        masses = self._log_masses(variable, path, edge, owners)
        if masses is None:
            return np.full((cell_count(variable.dims), self.count), np.inf)
        distances = self._log_distances(variable, path, edge)
        first, second = -np.diff(masses, axis=0) / np.abs(np.diff(distances, axis=0))
        counts = np.abs(first - second) < _TOLERANCE * np.maximum(1, 10 * second)
        if start and (drop := self._log_masses(variable, [start, path[0]], edge, owners)) is not None:
            counts &= drop[1] > _LOG_SMALLEST_FLOAT
        return np.where(counts, second, np.inf)

    def _log_distances(self, variable: Random, path: list[States], edge: Array) -> Array:
        values = np.stack([states[variable.name] for states in path])
        distances = np.abs(np.where(np.isinf(edge), values, values - edge))
        return np.log(distances).reshape(len(path), -1, self.count)

    def _log_masses(self, variable: Random, path: list[States], edge: Array, owners: Owners) -> Array | None:
        """The log density of each cell's log distance from the edge, less that at the path's first point.

        None if the moved cells depend on one another, or if the tail is far too light to matter.
        """
        masses = self._log_distances(variable, path, edge)
        masses -= masses[0].copy()
        for density in self._densities(variable):
            owner, is_shared = owners.of(density)
            if is_shared:
                return None
            (logs,) = self._evaluate([density], path)
            np.add.at(masses.swapaxes(0, 1), owner[owner >= 0], (logs - logs[0]).swapaxes(0, 1)[owner >= 0])
            if not (masses[1] > -1e9).any():
                return None
        return masses

    def _cross_zero(self, denominator: Expression) -> None:
        """Close in on a zero of a denominator that lies between two draws, where the tail index is 1.

        It does not count if a `require` line keeps the unknowns away from it.
        """
        names, values = variables_in(denominator), self.draws.values
        if not denominator.children or not names or not values.keys() >= set(names):
            return
        kept = min(self.draws.count, _WORK // 10 // widest([denominator]) + 1)
        program = Program([denominator])
        (series,) = program({name: np.asarray(values[name][..., :kept], float) for name in names})
        series = series.reshape(-1, kept)
        for cell in np.flatnonzero((series.min(axis=1) < 0) & (series.max(axis=1) > 0))[:_CELLS_MOVED_ALONE]:
            ends = {name: values[name][..., [series[cell].argmin(), series[cell].argmax()]] for name in names}

            def between(share: float, ends: Mapping[str, Array] = ends) -> States:
                return {
                    name: x[..., :1] + (0 if self.model.random[name].integer else share * np.diff(x))
                    for name, x in ends.items()
                }

            low, high = 0.0, 1.0
            for _ in range(60):
                middle = (low + high) / 2
                is_below = program(between(middle))[0].flat[cell] < 0
                low, high = (middle, high) if is_below else (low, middle)
            changed = {o for name in names for o in descendants_of(self.model.random[name], self.predictions)}
            redrawn = [v for v in self.predictions if v in changed and v.name not in names]
            path = [self._predicted(self.states | between(low - d), redrawn) for d in _DISTANCES * 256]
            is_allowed = np.ones(self.count, bool)
            for holds in self._evaluate([line.condition for line in self.model.requirements], path):
                is_allowed &= holds.all(axis=(0, 1))
            for target, size in enumerate(self._evaluate(self.targets, path)):
                self._lower(target, 1.0, np.round(_power(size), 2) * is_allowed)


def _power(sizes: Array) -> Array:
    """The power at which values grow along `_DISTANCES`, or 0 if they do not grow as a power."""
    first, second = np.diff(np.log(np.abs(sizes)), axis=0) / math.log(_DISTANCES[0] / _DISTANCES[1])
    return np.where((np.abs(first - second) < 10 * _TOLERANCE) & (second > 50 * _TOLERANCE), second, 0)


def _exponential_limit(masses: Array, logs: Array) -> Array:
    """The order at which moments end, where log mass falls no faster than the log of a quantity grows.

    Both lie along `_LADDER`. It counts only if the growth outweighs the fall at a mass that is not nil.
    """
    last = np.isfinite(logs).sum(axis=0) - 1
    points = np.maximum(last + np.arange(-2, 1)[:, None, None], 0)
    fall, growth = (np.diff(np.take_along_axis(x, points, 0), axis=0) for x in (-masses, logs))
    first, second = fall / growth
    far = np.where((second > 0) & (second < 1.2 * first), np.maximum(second, 2 * second - first), np.inf)
    is_near = (masses > _LOG_NEGLIGIBLE) & (masses < -1) & (logs > logs[0]) & np.isfinite(logs)
    return np.maximum(far, np.where(is_near, -masses / (logs - logs[0]), np.inf).min(axis=0))


class _Edge(NamedTuple):
    """An end of a variable's support, or zero inside it."""

    value: Array
    scale: Array
    """The signed offset from a finite edge at distance 1, or the value at distance 1 from an infinite one."""
    is_inside: bool = False

    def at(self, distance: float) -> Array:
        return np.where(np.isinf(self.value), self.scale / distance, self.value + self.scale * distance)


def _edges(variable: Random, states: States) -> Iterator[_Edge]:
    start = states[variable.name]
    for bound, inward in zip(variable.distribution.bounds, (1, -1), strict=True):
        edge = evaluate(bound, states, variable.dims)
        near = inward * np.maximum(np.abs(start - edge), np.abs(edge) / 1024)
        yield _Edge(edge, np.where(np.isinf(edge), -inward * np.maximum(np.abs(start), 1), near))
    if variable.node.span[0] < 0 < variable.node.span[1]:
        yield _Edge(np.zeros(1), start, is_inside=True)
