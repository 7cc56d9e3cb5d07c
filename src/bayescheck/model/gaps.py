"""Follow cells that have no value through expressions.

NaN would not do: a comparison turns it into a plain no, and it spoils the gradient of an `if` that avoids it.
So a gap is filled with a harmless number, and a second expression says which results rest on one.
"""

import operator
from collections.abc import Mapping
from functools import reduce

import numpy as np

from bayescheck.graph import (
    Along,
    Apply,
    Array,
    Constant,
    Dim,
    Dims,
    Expression,
    Select,
    Stack,
    aligner,
    apply,
    expand,
    fold,
    rebuilt,
    shape_of,
    substitute,
    variables_in,
)
from bayescheck.graph.traversal import fixed_value

_NONE = Constant(0)


class Gaps:
    def __init__(self) -> None:
        self.observed: dict[str, Expression] = {}
        """The data of the observed variables, by which an `if` may avoid a gap."""
        self._filled: dict[Expression, Expression] = {}
        self._gaps: dict[Expression, Expression] = {}

    def filled(self, expression: Expression) -> Expression:
        """`expression` with no NaN in its data."""
        return fold(expression, self._fill, self._filled)

    def marked(self, filled: Constant, is_gap: Array) -> Constant:
        """`filled`, whose cells that `is_gap` marks hold only a stand-in."""
        self._gaps[filled] = Constant(is_gap, filled.dims)
        return filled

    def of(self, expression: Expression) -> Expression | None:
        """The condition under which a cell of a filled expression has no value; None if all have one."""
        gaps = fold(expression, self._visit, self._gaps) if self._gaps else _NONE
        return None if gaps is _NONE else gaps

    def cells(self, expression: Expression, dims: Dims) -> Array:
        """The cells of `dims` that may rest on a gap."""
        if (gaps := self.of(expression)) is None:
            return np.zeros(shape_of(dims), bool)
        holds, is_open = decide(_anywhere(gaps, [d for d in gaps.dims if d not in dims]), self.observed, dims)
        return holds | is_open

    def _fill(self, node: Expression, children: list[Expression]) -> Expression:
        if not isinstance(node, Constant) or not (is_gap := np.isnan(node.value)).any():
            return rebuilt(node, children)
        stand_in = np.append(node.value[~is_gap], 1)[0]
        return self.marked(Constant(np.where(is_gap, stand_in, node.value), node.dims, node.name), is_gap)

    def _visit(self, node: Expression, parts: list[Expression]) -> Expression:
        if all(part is _NONE for part in parts) or node.op == "recursion":  # Its equations had none.
            return _NONE
        if node.op == "where":
            may_hold, may_fail = (self._may_be(node.children[0], truth) for truth in (True, False))
            return _either([parts[0], may_hold & parts[1], may_fail & parts[2]])
        if node.op in ("logical_and", "logical_or") and self._is_known(node):
            # A side that has a value may settle the matter alone.
            left, right = (
                gaps | apply(np.not_equal if node.op == "logical_and" else np.equal, side, 0)
                for side, gaps in zip(node.children, parts, strict=True)
            )
            return _either(parts) & left & right
        if isinstance(node, Stack):
            return Stack(node.dim, parts)
        if isinstance(node, Select) and all(map(self._is_known, node.keys)):
            source = expand(parts[0], node.source.dims)
            # A key that is a missing observation may be any label, so it meets a gap only if there is one.
            picked = Select(source, node.along, node.keys) & _anywhere(source, list(node.along))
            return _either(parts[1:] if parts[0] is _NONE else [picked, *parts[1:]])
        if isinstance(node, Apply):
            return _either(parts)
        return _either([_anywhere(x, [dim for dim in node.along if dim in x.dims]) for x in parts])

    def _may_be(self, condition: Expression, truth: bool) -> Expression:
        """The cells in which the data allows a condition to be true, or to be false."""
        if self._is_known(condition):
            return condition if truth else apply(np.logical_not, condition)
        if condition.op not in ("logical_and", "logical_or"):
            return Constant(1)
        left, right = (self._may_be(side, truth) for side in condition.children)
        return left & right if truth == (condition.op == "logical_and") else left | right

    def _is_known(self, expression: Expression) -> bool:
        return self.observed.keys() >= set(variables_in(expression))


def decide(condition: Expression, observed: Mapping[str, Expression], dims: Dims) -> tuple[Array, Array]:
    """The cells of `dims` in which a condition on data holds, and those that missing data leaves open."""
    gaps = Gaps()
    condition = gaps.filled(substitute(condition, observed))
    unknown = gaps.of(condition)
    holds, is_open = (
        np.broadcast_to(aligner(x.dims, dims)(fixed_value(x))[..., 0] != 0, shape_of(dims))
        for x in (condition, _NONE if unknown is None else unknown)
    )
    return holds & ~is_open, is_open


def _either(parts: list[Expression]) -> Expression:
    return reduce(operator.or_, [part for part in parts if part is not _NONE] or [_NONE])


def _anywhere(gaps: Expression, dims: list[Dim]) -> Expression:
    return reduce(lambda x, dim: Along("max", x, dim), dims, gaps)
