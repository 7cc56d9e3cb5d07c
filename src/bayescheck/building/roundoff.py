"""Running error analysis: how far rounding can have moved a value from what exact arithmetic gives."""

import math
import operator
from collections.abc import Container, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from bayescheck.graph import (
    Along,
    Apply,
    Constant,
    Expression,
    Range,
    Variable,
    fold,
    range_of,
    variables_in,
    where,
)

_EPSILON = 2.0**-52
_LARGEST_TOLERANCE = 1e-3
"""Numbers so large that they are rounded by more than this are taken as they stand."""


class Roundoff(NamedTuple):
    """A value `x` is off by at most `roundings * epsilon * |x| + absolute`."""

    roundings: float = 0
    absolute: Expression | None = None
    """What cancellation leaves: 3 * 0.1 - 0.3 is tiny, and its error is not."""

    @property
    def is_as_typed(self) -> bool:
        """Whether the value is the nearest float, so that equal numbers are equal floats."""
        return self.roundings <= 1 and self.absolute is None

    def plus(self, other: "Roundoff") -> "Roundoff":
        return Roundoff(self.roundings + other.roundings, _total([self.absolute, other.absolute]))

    def at(self, x: Expression) -> Expression:
        relative = self.roundings * _EPSILON * np.abs(x)
        return relative if self.absolute is None else relative + self.absolute

    def tolerance(self, x: Expression) -> Expression:
        bound = self.at(x)
        return where(bound < _LARGEST_TOLERANCE, bound, 0)


class Snapped(Apply):
    """`where(is_near, round_number, x)`: to a reader it is just `x`, its last child."""


class ErrorAnalysis:
    """Gives the `Roundoff` of an expression, or None if it is continuous and so ties with nothing."""

    def __init__(self, continuous: Container[str]) -> None:
        self._continuous = continuous
        self._errors: dict[Expression, Roundoff | None] = {}
        self._ranges: dict[Expression, Range] = {}

    def __call__(self, expression: Expression) -> Roundoff | None:
        return fold(expression, self._visit, self._errors)

    def range(self, expression: Expression) -> Range:
        return range_of(expression, self._ranges)

    def _visit(self, node: Expression, parts: list[Roundoff | None]) -> Roundoff | None:
        if self.range(node).integer:
            return Roundoff()
        if isinstance(node, Variable) and node.name in self._continuous:
            return None
        if not node.children or node.declaration.gives_label:
            return Roundoff(1)
        if node.carried:
            return _chosen(node, parts)
        known = [part for part in parts if part]
        if known and node.op in ("minimum", "maximum"):
            return Roundoff(max(p.roundings for p in known), _total([p.absolute for p in known]))
        if len(known) < len(parts):
            return None
        return self._along_dim(node, known[0]) if isinstance(node, Along) else self._applied(node, known)

    def _sign(self, node: Expression) -> int:
        """1 or -1 if `node` never has the other sign, otherwise 0."""
        lower, upper, _ = self.range(node)
        return 1 if lower >= 0 else -1 if upper <= 0 else 0

    def _applied(self, node: Expression, parts: list[Roundoff]) -> Roundoff:
        both = reduce(Roundoff.plus, parts)
        if node.op in ("negative", "absolute"):
            return both
        if node.op in ("add", "subtract"):
            if math.prod(map(self._sign, node.children)) == (1 if node.op == "add" else -1):
                return Roundoff(max(part.roundings for part in parts) + 1, both.absolute)
            # One term is at most the result plus the other, so the bound need read only the simpler.
            return Roundoff(both.roundings + 1, both.at(simplest(node.children)))
        if node.op == "remainder":
            return Roundoff(1, both.at(node.children[0]))
        is_product = node.op in ("multiply", "divide", "sqrt")
        shifts = []
        for position, (child, part) in enumerate(zip(node.children, parts, strict=True)):
            if node.op == "multiply" and part.absolute is not None:
                shifts.append(part.absolute * np.abs(node.children[1 - position]))
            elif node.op == "divide" and position == 0 and part.absolute is not None:
                shifts.append(part.absolute / np.abs(node.children[1]))
            elif part.absolute is not None or (part.roundings and not is_product):
                moved = [*node.children[:position], child + part.at(child), *node.children[position + 1 :]]
                shifts.append(np.abs(node.with_children(moved) - node))
        # Two roundings, since a compiler may turn a quotient into a product with the reciprocal.
        return Roundoff(2 + is_product * both.roundings, _total(shifts))

    def _along_dim(self, node: Along, part: Roundoff) -> Roundoff:
        length = len(node.dim)
        if node.op in ("min", "max"):
            absolute = None if part.absolute is None else Along("max", part.absolute, node.dim)
            return Roundoff(part.roundings, absolute)
        if node.op == "logsumexp":
            return Roundoff(2, Along("max", part.at(node.operand), node.dim) + length * _EPSILON)
        if node.op == "prod":
            share = None if part.absolute is None else part.absolute / np.abs(node.operand)
            absolute = None if share is None else np.abs(node) * Along("sum", share, node.dim)
            return Roundoff(length * (part.roundings + 1), absolute)
        if not node.declaration.linear_in:
            raise NotImplementedError(f"`{node.op}` has no rule for its rounding error")
        if not part.roundings:
            return Roundoff(2)
        # The roundings of a long sum partly cancel.
        summed = Roundoff(part.roundings + min(length, 32 + math.sqrt(length)), part.absolute)
        if self._sign(node.operand) and part.absolute is None:
            return summed
        return Roundoff(1, Along(node.op, summed.at(node.operand), node.dim))


def simplest(expressions: Sequence[Expression]) -> Expression:
    """The expression that reads the fewest variables; of equals, the last."""
    return min(reversed(expressions), key=lambda expression: len(variables_in(expression)))


def _total(terms: Sequence[Expression | None]) -> Expression | None:
    present = [term for term in terms if term is not None]
    return reduce(operator.add, present) if present else None


def _chosen(node: Expression, parts: list[Roundoff | None]) -> Roundoff | None:
    """The roundoff of a node whose value is that of one of its carried children."""
    known = {position: part for position in node.carried if (part := parts[position])}
    if not known:
        return None
    roundings = max(part.roundings for part in known.values())
    absolutes = {position: part.absolute for position, part in known.items() if part.absolute is not None}
    if not absolutes:
        return Roundoff(roundings)
    children = [
        absolutes.get(position, Constant(0)) if position in node.carried else child
        for position, child in enumerate(node.children)
    ]
    return Roundoff(roundings, node.with_children(children))
