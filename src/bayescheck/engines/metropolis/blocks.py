"""A block is a set of coordinates that move together, with just the part of the density that they change."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

import numpy as np

from bayescheck.engines.metropolis.step import FullConditional
from bayescheck.graph import (
    Array,
    Constant,
    Dims,
    Expression,
    Variable,
    aligner,
    cell_count,
    dependence_on,
    fold,
    numbered,
    shape_of,
    sum_along,
    sum_into,
)
from bayescheck.graph.dependence import Dependence, least_and_greatest
from bayescheck.graph.program import Program
from bayescheck.numeric.batches import CALL_COST, BatchedProgram
from bayescheck.numeric.densities import Term
from bayescheck.numeric.evaluate import Values, constant_value
from bayescheck.numeric.rewriting.simplify import Simplifier
from bayescheck.numeric.rewriting.slopes import slopes_of
from bayescheck.numeric.rewriting.sums import add_up, summands


class NotIndependent(Exception):
    """Given all else, the units of a would-be block still bear on one another."""


@dataclass(frozen=True)
class Interweaving:
    """Coordinates that a block holds, or moves, as their standard scores."""

    scores: dict[str, Expression] = field(default_factory=dict)
    coordinates: dict[str, Expression] = field(default_factory=dict)


class Block:
    """`coordinates` packed as one array, (units, coordinates in a unit, walkers), reals before ranks."""

    def __init__(
        self,
        coordinates: Sequence[Variable],
        unit_dims: Dims,
        terms: Sequence[Term],
        simplify: Simplifier,
        interweaving: Interweaving | None = None,
    ) -> None:
        self.coordinates = sorted(coordinates, key=lambda coordinate: coordinate.integer)
        self.unit_dims, self.units = unit_dims, cell_count(unit_dims)
        self.key = (tuple(c.name for c in self.coordinates), unit_dims, interweaving is not None)
        self._orders = [
            (*unit_dims, *(dim for dim in c.dims if dim not in unit_dims)) for c in self.coordinates
        ]
        widths = [cell_count(order) // self.units for order in self._orders]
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
        self._terms, self._simplify = terms, simplify
        self._varies = dependence_on(coordinate.name for coordinate in coordinates)
        self._interweaving = interweaving or Interweaving()
        # Many blocks are never visited, so only the proof that units are independent is worked out at once.
        self._by_unit = self._summed_by_unit() if unit_dims else None

    @cached_property
    def _density(self) -> "_Hoisted":
        if (total := self._by_unit) is None:
            total = add_up(sum_along(x, x.dims) for x in summands(self._terms, self._simplify, self._varies))
        return _Hoisted([self._simplify(total)], self._varies)

    @cached_property
    def _slopes(self) -> "_Hoisted":
        return _Hoisted(slopes_of(self._terms, [c for c in self.coordinates if not c.integer]), self._varies)

    @cached_property
    def _scores(self) -> Program:
        return Program(list(self._interweaving.scores.values()))

    @cached_property
    def _restore(self) -> Program:
        return Program(list(map(self._simplify, self._interweaving.coordinates.values())))

    def cost(self, walkers: int, gradients: int = 0) -> float:
        """The array cells computed in one step."""
        density = self._density.program(float)
        cost: float = (density.cells + 25 * self.units * self.size) * walkers + CALL_COST * (
            density.calls + 30
        )
        if gradients:
            slopes = self._slopes.program(np.float32)
            cost += gradients * (
                (slopes.cells / 2 + 8 * self.size) * walkers + CALL_COST * (slopes.calls + 15)
            )
        return cost

    def _gradient_given(self, state: Values, count: int) -> Callable[[Array, type], Array]:
        @cache
        def fixed(precision: type) -> dict[str, Array]:
            return {name: x.astype(precision) for name, x in self._slopes.inputs(state, count).items()}

        def gradient(x: Array, precision: type) -> Array:
            slopes = self._slopes.program(precision)(
                fixed(precision) | self.unpack(x.astype(precision)), count
            )
            packed: Array = np.empty((self.units, self.reals, count), precision)
            for (_, rows, shape, align), slope in zip(self._views, slopes, strict=False):
                align(packed[:, rows].reshape(*shape, count))[...] = slope
            return packed

        return gradient

    def _with_scores(self, state: Values) -> Values:
        return {**state, **dict(zip(self._interweaving.scores, self._scores(state), strict=True))}

    def pack(self, state: Values) -> Array:
        if self.coordinates[-1].name not in state:
            state = self._with_scores(state)
        parts = [
            aligner(c.dims, order)(state[c.name]).reshape(self.units, -1, state[c.name].shape[-1])
            for c, order in zip(self.coordinates, self._orders, strict=True)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def unpack(self, x: Array) -> dict[str, Array]:
        return {
            name: align(x[:, rows].reshape(*shape, x.shape[-1])) for name, rows, shape, align in self._views
        }

    def conditional(self, state: Values, count: int) -> tuple[FullConditional, Callable[[Array], Values]]:
        """The density with all else held as in `state`, and the coordinates that a packed array stands for.

        The density also takes several batches, end to end.
        """
        state = self._with_scores(state)
        fixed, program = self._density.inputs(state, count), self._density.program(float)

        def log_p(x: Array) -> Array:
            given = fixed
            if x.shape[-1] > count > 1:
                given = {
                    n: np.tile(y, x.shape[-1] // count) if y.shape[-1] > 1 else y for n, y in fixed.items()
                }
            total = program(given | self.unpack(x), x.shape[-1])[0].reshape(self.units, -1)
            return total if total.shape[1] == x.shape[-1] else np.broadcast_to(total, x[:, 0].shape)

        def changes(x: Array) -> Values:
            moved = self.unpack(x)
            if not self._interweaving.coordinates:
                return moved
            restored = zip(self._interweaving.coordinates, self._restore({**state, **moved}), strict=True)
            # Where a scale is zero there is no way back from the scores, and no proposal is accepted.
            has_moved = np.any(np.abs(x - self.pack(state)) > 0, axis=(0, 1))
            return {n: x for n, x in moved.items() if n not in self._interweaving.scores} | {
                name: np.where(has_moved, new, state[name]) for name, new in restored
            }

        return FullConditional(
            log_p,
            self._gradient_given(state, count) if self.units == 1 and self.reals else None,
        ), changes

    def _summed_by_unit(self) -> Expression:
        numbers = Constant(numbered(self.unit_dims), self.unit_dims)
        spread = {c.name: constant_value(numbers, c.dims).astype(np.intp) for c in self.coordinates}
        dependence = Dependence(spread, least_and_greatest)
        alike: dict[Hashable, tuple[Array, list[Expression]]] = {}
        for part in summands(self._terms, self._simplify, self._varies):
            units, has_others = dependence.sole([part], part.dims)
            if has_others.any():
                raise NotIndependent
            alike.setdefault((part.dims, units.tobytes()), (units, []))[1].append(part)
        sums = (
            sum_into(add_up(group), group[0].dims, units, self.unit_dims) for units, group in alike.values()
        )
        return add_up([Constant(np.zeros(numbers.value.shape), self.unit_dims), *sums])


class _Hoisted:
    """Expressions in which what a block's moves cannot change has become inputs, computed once a visit."""

    def __init__(self, outputs: list[Expression], varies: Callable[[Expression], bool]) -> None:
        fixed: dict[str, Expression] = {}
        memo: dict[Expression, Expression] = {}

        def visit(node: Expression, children: list[Expression]) -> Expression:
            if varies(node) or not node.varies:
                return node.with_children(children)
            fixed[name := f"fixed {len(fixed)}"] = node
            return Variable(name, node.dims)

        outputs = [fold(output, visit, memo, descend=varies) for output in outputs]
        self.program = cache(partial(BatchedProgram, outputs))
        """The program in a given precision."""
        self._names, self._fixed = list(fixed), BatchedProgram(list(fixed.values()))

    def inputs(self, state: Values, count: int) -> dict[str, Array]:
        return dict(zip(self._names, self._fixed(state, count), strict=True))
