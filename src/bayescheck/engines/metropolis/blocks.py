"""A block is a set of coordinates that move together, with just the part of the density that they change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bayescheck.engines.metropolis.space import BatchedProgram
from bayescheck.expressions import Array, Constant, Dims, Expression, Variable, cell_count, fold, shape_of
from bayescheck.numeric.densities import Term
from bayescheck.numeric.evaluate import Program, Values, aligner
from bayescheck.numeric.lanes import NO_LANE, Lanes
from bayescheck.numeric.simplify import Simplifier
from bayescheck.numeric.sums import add_up, dependence_on, sum_along, summands

# What one NumPy call costs, in array cells. Costs are counted, not timed, so that a seed fixes the draws.
CALL_COST = 2_000


class NotIndependent(Exception):
    """Given all else, the lanes of a would-be block still bear on one another."""


@dataclass(frozen=True)
class Carried:
    """Other coordinates, which a block's moves carry along by holding their standard scores fixed."""

    scores: dict[str, Expression] = field(default_factory=dict)
    coordinates: dict[str, Expression] = field(default_factory=dict)


class Conditional(NamedTuple):
    log_p: Callable[[Array], Array]
    """Of each lane."""
    changes: Callable[[Array], Values]
    """The coordinates that a packed array stands for."""
    summaries: list[Array]
    """The single numbers, such as sums over a plate, through which the rest bears on the block."""


class Block:
    """`coordinates` packed as one array, (lanes, coordinates in a lane, walkers), reals before ranks."""

    def __init__(
        self,
        coordinates: Sequence[Variable],
        lane_dims: Dims,
        terms: Sequence[Term],
        simplify: Simplifier,
        carried: Carried | None = None,
    ) -> None:
        self.coordinates = sorted(coordinates, key=lambda coordinate: coordinate.integer)
        self.lane_dims, self.lanes = lane_dims, cell_count(lane_dims)
        self.key = (tuple(c.name for c in self.coordinates), lane_dims, carried is not None)
        self._orders = [
            (*lane_dims, *(dim for dim in c.dims if dim not in lane_dims)) for c in self.coordinates
        ]
        widths = [cell_count(order) // self.lanes for order in self._orders]
        self._views = [
            (c.name, slice(end - width, end), shape_of(order), aligner(order, c.dims))
            for c, order, width, end in zip(
                self.coordinates, self._orders, widths, np.cumsum(widths), strict=True
            )
        ]
        self.size = sum(widths)
        levels = [c.span[1] + 1 if c.integer else 0 for c in self.coordinates]
        self.levels = np.repeat(levels, widths)[np.repeat(levels, widths) > 0].astype(float)
        self.reals = self.size - len(self.levels)
        varies = dependence_on(coordinate.name for coordinate in coordinates)
        outputs, self._gatherers = self._by_lane(summands(terms, varies, simplify), simplify)
        outputs, fixed = _hoisted(outputs, varies)
        self._program, self._fixed_names = BatchedProgram(outputs), list(fixed)
        self._fixed = BatchedProgram(list(fixed.values()))
        self._carried = carried or Carried()
        self._scores = Program(list(self._carried.scores.values()))
        self._restore = Program(list(self._carried.coordinates.values()))

    def cost(self, walkers: int) -> float:
        """Of one step."""
        cells = self._program.cells + 25 * self.lanes * self.size
        return cells * walkers + CALL_COST * (self._program.calls + 30)

    def pack(self, state: Values) -> Array:
        parts = [
            aligner(c.dims, order)(state[c.name]).reshape(self.lanes, -1, state[c.name].shape[-1])
            for c, order in zip(self.coordinates, self._orders, strict=True)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def unpack(self, x: Array) -> dict[str, Array]:
        return {
            name: align(x[:, rows].reshape(*shape, x.shape[-1])) for name, rows, shape, align in self._views
        }

    def conditional(self, state: Values, count: int) -> Conditional:
        """The block with all else held as in `state`. Its `log_p` also takes several batches, end to end."""
        state = {**state, **dict(zip(self._carried.scores, self._scores(state), strict=True))}
        fixed = dict(zip(self._fixed_names, self._fixed(state, count), strict=True))

        def log_p(x: Array) -> Array:
            given = fixed
            if x.shape[-1] > count > 1:
                given = {
                    n: np.tile(y, x.shape[-1] // count) if y.shape[-1] > 1 else y for n, y in fixed.items()
                }
            results = self._program(given | self.unpack(x), x.shape[-1])
            total = results[0].reshape(self.lanes, -1)
            for gather, result in zip(self._gatherers, results[1:], strict=True):
                total = total + gather(result)
            return total if total.shape[1] == x.shape[-1] else np.broadcast_to(total, x[:, 0].shape)

        def changes(x: Array) -> Values:
            moved = self.unpack(x)
            if not self._carried.coordinates:
                return moved
            return moved | dict(
                zip(self._carried.coordinates, self._restore({**state, **moved}), strict=True)
            )

        return Conditional(log_p, changes, [x for x in fixed.values() if x.shape == (count,)])

    def _by_lane(
        self, parts: list[Expression], simplify: Simplifier
    ) -> tuple[list[Expression], list[Callable]]:
        """The sum of the parts that lie along the lanes, then the others, with ways to add them to it."""
        numbering = Constant(np.arange(self.lanes).reshape(shape_of(self.lane_dims)), self.lane_dims)
        lanes_of = Lanes({c.name: _spread(numbering, c.dims) for c in self.coordinates})
        aligned: list[Expression] = []
        scattered: dict[tuple, tuple[Array, list[Expression]]] = {}
        for part in parts:
            lanes = lanes_of(part) if self.lane_dims else _spread(numbering, part.dims)
            if lanes is None:
                raise NotIndependent
            if set(self.lane_dims) <= set(part.dims) and np.all(lanes == _spread(numbering, part.dims)):
                aligned.append(sum_along(part, [dim for dim in part.dims if dim not in self.lane_dims]))
            elif np.any(lanes != NO_LANE):
                scattered.setdefault((part.dims, lanes.tobytes()), (lanes, []))[1].append(part)
        along_lanes = Constant(np.zeros(numbering.value.shape), self.lane_dims)
        outputs = [add_up([along_lanes, *aligned]), *(add_up(group) for _, group in scattered.values())]
        return list(map(simplify, outputs)), [
            _gatherer(lanes.ravel(), self.lanes) for lanes, _ in scattered.values()
        ]


def _spread(constant: Constant, dims: Dims) -> Array:
    return np.broadcast_to(aligner(constant.dims, dims)(constant.value[..., None])[..., 0], shape_of(dims))


def _gatherer(lanes: Array, count: int) -> Callable[[Array], Array]:
    """A function that adds each cell's value to its lane."""
    order = np.argsort(lanes, kind="stable")[np.count_nonzero(lanes == NO_LANE) :]
    reached, starts = np.unique(lanes[order], return_index=True)

    def gather(values: Array) -> Array:
        ordered = values.reshape(len(lanes), -1).take(order, axis=0)
        totals = np.zeros((count, ordered.shape[1]))
        totals[reached] = ordered if len(starts) == len(order) else np.add.reduceat(ordered, starts)
        return totals

    return gather


def _hoisted(
    outputs: list[Expression], varies: Callable[[Expression], bool]
) -> tuple[list[Expression], dict[str, Expression]]:
    """Replace what the block's moves cannot change by inputs, to be computed once a visit."""
    fixed: dict[str, Expression] = {}
    memo: dict[Expression, Expression] = {}

    def visit(node: Expression, children: list[Expression]) -> Expression:
        if varies(node) or isinstance(node, Constant):
            return node.with_children(children)
        fixed[name := f"fixed {len(fixed)}"] = node
        return Variable(name, node.dims)

    return [fold(output, visit, memo, descend=varies) for output in outputs], fixed
