"""Variable elimination over finite cells, in log space.

Summing a cell out joins the tables that hold it into a clique, and leaves a table over its neighbours, a
message, for a later clique. Cliques of one shape that do not wait for one another form a stage, which is one
array: a plate costs a few NumPy calls however long it is. Going back through the stages gives every
marginal, and independent draws.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from bayescheck.distributions.vectors import draw_positions
from bayescheck.engines.exact.enumeration.colouring import MOST_ENTRIES, MOST_STATES, FiniteCells, JointStates
from bayescheck.graph import Array, slices, sum_by


class _Route(NamedTuple):
    """Rows of a table whose axes are `axes` of the `cliques` in one stage."""

    stage: int
    axes: tuple[int, ...]
    rows: Array
    cliques: Array


class _Stage(NamedTuple):
    """Cliques of one shape. The first cell of each is the one that it sums out."""

    shape: tuple[int, ...]
    cliques: list[tuple[int, ...]]


class EliminationOrder:
    """The order of elimination for some tables. Making it is quick, and declines if a clique is too large."""

    def __init__(self, cells: FiniteCells, state_sets: Sequence[JointStates]) -> None:
        self.state_sets = state_sets
        scopes = [scope.tolist() for states in state_sets for _, _, scope in states.kinds]
        order = _cheapest_first(cells, [row for scope in scopes for row in scope])
        self._rank = {cell: rank for rank, cell in enumerate(order)}
        sizes, level = cells.sizes.tolist(), dict.fromkeys(order, 0)
        stages: dict[tuple[int, tuple[int, ...]], _Stage] = {}
        for cell, neighbours in order.items():
            clique = (cell, *sorted(neighbours, key=self._rank.__getitem__))
            shape = tuple([sizes[member] for member in clique])
            stages.setdefault((level[cell], shape), _Stage(shape, [])).cliques.append(clique)
            if neighbours:
                level[clique[1]] = max(level[clique[1]], level[cell] + 1)
        self.stages = [stages[key] for key in sorted(stages)]
        self._home = {
            clique[0]: (number, row, clique)
            for number, stage in enumerate(self.stages)
            for row, clique in enumerate(stage.cliques)
        }
        self.table_routes = [self.routes(scope) for scope in scopes]
        self.message_routes = [self.routes([clique[1:] for clique in stage.cliques]) for stage in self.stages]

    def routes(self, scopes: Sequence[Sequence[int]]) -> list[_Route]:
        """Send each row to the clique of its first cell to go; LookupError or ValueError if too wide."""
        found = defaultdict(list)
        for row, scope in enumerate(scopes):
            if scope:
                stage, place, clique = self._home[min(scope, key=self._rank.__getitem__)]
                found[stage, tuple(map(clique.index, scope))].append((row, place))
        return [_Route(*key, *np.array(pairs).T) for key, pairs in found.items()]


def _cheapest_first(cells: FiniteCells, scopes: list[list[int]]) -> dict[int, set[int]]:
    """Each cell, in the order of elimination, with its neighbours at that time."""
    neighbours: dict[int, set[int]] = defaultdict(set)
    for scope in scopes:
        for cell in scope:
            neighbours[cell].update(scope)
    # Whole numbers, so that adding and removing neighbours leaves no rounding to break ties.
    weight = np.round(np.log2(cells.sizes) * 2**20).astype(int).tolist()
    cost = {cell: sum(weight[member] for member in clique) for cell, clique in neighbours.items()}
    queue = sorted((value, cell) for cell, value in cost.items())
    order: dict[int, set[int]] = {}
    entries = 0.0
    while queue:
        value, cell = heapq.heappop(queue)
        if cell in order or value != cost[cell]:
            continue
        bits = value / 2**20
        if bits > math.log2(MOST_STATES) + 1e-3 or (entries := entries + 2**bits) > MOST_ENTRIES:
            raise cells.too_many(neighbours[cell], max(bits * math.log(2), math.log(max(entries, 1))))
        order[cell] = others = neighbours[cell] - {cell}
        for other in others:
            new = others - neighbours[other]
            neighbours[other] |= new
            neighbours[other].remove(cell)
            cost[other] += sum(weight[member] for member in new) - weight[cell]
            heapq.heappush(queue, (cost[other], other))
    return order


class Elimination:
    """The joint distribution that is proportional to the product of the tables."""

    @np.errstate(all="ignore")
    def __init__(self, order: EliminationOrder, tables: Sequence[Array]) -> None:
        """`tables` holds the logarithms for each of the order's sets of states, (tables, batch)."""
        self.order, self.log_total = order, 0.0
        self._conditionals = [np.zeros((len(stage.cliques), *stage.shape)) for stage in order.stages]
        arrays = chain.from_iterable(map(JointStates.split, order.state_sets, tables))
        for array, routes in zip(arrays, order.table_routes, strict=True):
            self._send(array, routes)
        for clique, routes in zip(self._conditionals, order.message_routes, strict=True):
            peak = np.nan_to_num(clique.max(axis=1, keepdims=True), neginf=0)
            np.exp(clique - peak, out=clique)
            total = clique.sum(axis=1, keepdims=True)
            clique /= np.maximum(total, 1)
            self._send((peak + np.log(total))[:, 0], routes)
        self._beliefs: dict[int, Array] = {}
        for number, routes in reversed(list(enumerate(order.message_routes))):
            clique = self._conditionals[number]
            self._beliefs[number] = clique * self._gather(clique[:, 0].shape, routes)[:, None]

    def _send(self, table: Array, routes: list[_Route]) -> None:
        if not routes:
            self.log_total += float(table.sum())
        for route in routes:
            clique = self._conditionals[route.stage]
            rows = table[route.rows].reshape(len(route.rows), -1)
            summed = sum_by(route.cliques[:, None], rows, len(clique)).reshape(-1, *table.shape[1:])
            spread = (slice(None) if axis in route.axes else None for axis in range(clique.ndim - 1))
            clique += summed.transpose(0, *(1 + np.argsort(route.axes)))[:, *spread]

    def _gather(self, shape: tuple[int, ...], routes: list[_Route]) -> Array:
        table = np.ones(shape)
        for route in routes:
            belief = self._beliefs[route.stage]
            summed = belief.sum(axis=tuple(a + 1 for a in range(belief.ndim - 1) if a not in route.axes))
            table[route.rows] = summed.transpose(0, *(1 + np.argsort(np.argsort(route.axes))))[route.cliques]
        return table

    def probabilities(self, states: JointStates) -> Array | None:
        """The probabilities of `states`, (tables, batch); None unless a clique holds each table."""
        try:
            routes = [self.order.routes(scope.tolist()) for _, _, scope in states.kinds]
        except (LookupError, ValueError):
            return None
        shapes = [(len(scope), *states.cells.sizes[scope[0]]) for _, _, scope in states.kinds]
        return states.merged(map(self._gather, shapes, routes))

    def draw(self, rng: np.random.Generator, cells: int, count: int) -> Array:
        """Independent joint states of the first `cells` cells, which must be all that the order holds."""
        largest = max((stage.shape[0] for stage in self.order.stages), default=1)
        states = np.zeros((cells, count), dtype=np.int8 if largest < 128 else np.int32)
        for stage, conditional in zip(reversed(self.order.stages), reversed(self._conditionals), strict=True):
            for part in slices(len(conditional), 4 * count):
                cliques = np.array(stage.cliques[part])
                rows = np.arange(len(cliques))[:, None]
                for members, size in zip(cliques.T[1:], stage.shape[1:], strict=True):
                    rows = rows * size + states[members]
                chances = np.moveaxis(conditional[part], 1, -1).reshape(-1, stage.shape[0])
                states[cliques[:, 0]] = draw_positions(rng, (len(rows), count), chances, rows)
        return states
