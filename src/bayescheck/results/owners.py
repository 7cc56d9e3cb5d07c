"""Which one cell of a variable each cell of an expression reads."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from bayescheck.expressions import (
    Apply,
    Array,
    Constant,
    Expression,
    Reduce,
    Select,
    Variable,
    apply,
    expand,
    fold,
    shape_of,
    variables_in,
)
from bayescheck.model import Random
from bayescheck.numeric.evaluate import evaluate


class Owners:
    """Traces the `moved` cells of a variable through expressions and through its predicted `descendants`."""

    def __init__(self, variable: Random, moved: Array, descendants: Sequence[Random]) -> None:
        self.moved = moved
        positions = np.where(moved, np.arange(moved.size).reshape(moved.shape), np.nan)
        # The greatest position read, and the greatest negated position: they match if only one is read.
        self._values = {variable.name: np.nan_to_num(positions * np.array([1, -1]), nan=-np.inf)}
        self._memo: dict[Expression, Expression] = {}
        self.met_several = False
        for other in descendants:
            parts = [self._greatest(part) for part in other.distribution.expressions]
            read = reduce(lambda a, b: apply(np.maximum, a, b), parts)
            for dim in read.dims:
                read = Reduce("max", read, dim) if dim not in other.plate else read
            self._values[other.name] = evaluate(expand(read, other.dims), self._values)

    def _greatest(self, expression: Expression) -> Expression:
        def visit(node: Expression, parts: list[Expression]) -> Expression:
            if isinstance(node, Variable) and node.name in self._values:
                return node
            if isinstance(node, Reduce):
                return Reduce("max", parts[0], node.dim)
            if isinstance(node, Select) and not variables_in(*node.keys):
                return node.with_children([parts[0], *node.keys])
            if isinstance(node, Select):
                parts = [reduce(lambda x, dim: Reduce("max", x, dim), node.along, parts[0]), *parts[1:]]
            elif parts and not isinstance(node, Apply):
                return node.with_children(parts)
            nothing: Expression = Constant(-np.inf)
            return expand(reduce(lambda a, b: apply(np.maximum, a, b), parts, nothing), node.dims)

        return fold(expression, visit, self._memo)

    def _span(self, expression: Expression) -> tuple[Array, Array]:
        both = evaluate(self._greatest(expression), self._values)
        highest, negated = np.broadcast_to(both, (*shape_of(expression.dims), 2)).reshape(-1, 2).T
        self.met_several |= bool(np.any(highest > -negated))
        return -negated, highest

    def is_shared(self, expression: Expression) -> bool:
        lowest, highest = self._span(expression)
        return bool(np.any(highest > lowest))

    def of(self, expression: Expression) -> Array:
        """The position that each cell reads; -1 if it reads none or several."""
        lowest, highest = self._span(expression)
        return np.where(lowest == highest, highest, -1).astype(int)

    def pick(self, by_position: Array, expression: Expression, otherwise: float) -> Array:
        """For each cell of `expression`, its row of `by_position`, (..., positions, states)."""
        owner = self.of(expression)
        return np.where(owner[:, None] >= 0, by_position[..., owner, :], otherwise)
