"""Rewrite expressions so that they are cheap to evaluate and keep their digits near 0 and 1.

Constants are folded and repeated work is shared. Logarithms and complements are pushed inwards:
log(1 - expit(u)) is still right at u = 1000, where 1 - expit(u) has long been zero.
"""

import math
from collections.abc import Callable, Hashable
from itertools import permutations
from typing import Any

import numpy as np
from scipy.special import expit

from bayescheck.graph import (
    Along,
    Constant,
    Dim,
    Expression,
    Operand,
    Range,
    Select,
    apply,
    as_expression,
    expand,
    fold,
    is_number,
    operands_of,
    range_of,
    sum_along,
    times,
)
from bayescheck.graph.products import MatrixProduct
from bayescheck.graph.recursion import Recursion
from bayescheck.graph.traversal import fixed_value
from bayescheck.numeric.definedness import Undefined
from bayescheck.numeric.rewriting.linear_recursion import linearised
from bayescheck.numeric.rewriting.squares import short_residuals

# Rules call each other; below this depth they stop, which costs speed or digits but never meaning.
_DEEPEST_REWRITE = 40


class Simplifier:
    """Rewrites expressions into equal ones, which share every node that they can."""

    def __init__(self) -> None:
        self._simplified: dict[Expression, Expression] = {}
        self._shared: dict[Hashable, Expression] = {}
        self._ranges: dict[Expression, Range] = {}
        self._may_be_undefined = Undefined(self._ranges)
        self._depth = 0

    def __call__(self, operand: Operand) -> Expression:
        return fold(as_expression(operand), self._visit, self._simplified)

    def range(self, node: Expression) -> Range:
        return range_of(node, self._ranges)

    def assume(self, expression: Expression, number: float) -> None:
        """From now on, take `expression` to be `number` in every cell."""
        node = expression.with_children([self(child) for child in expression.children])
        self._shared[node.identity] = self(expand(Constant(number), node.dims))

    def _visit(self, original: Expression, children: list[Expression]) -> Expression:
        node = original.with_children(children)
        if children and node is children[0]:
            return node
        key = node.identity
        if key not in self._shared:
            self._depth += 1
            better = self._rewritten(node) if self._depth < _DEEPEST_REWRITE else None
            result = node if better is None else self(expand(better, node.dims))
            self._depth -= 1
            self._shared[key] = self._simplified[result] = result
        return self._shared[key]

    def _rewritten(self, node: Expression) -> Expression | None:
        if not node.children:
            return None
        if not node.varies:
            return Constant(fixed_value(node)[..., 0], node.dims)
        if isinstance(node, Select):
            return node.source if node.changes_nothing else None
        if isinstance(node, Recursion):
            return linearised(node)
        if node.op == "sum":
            shorter = _shorter_sum(node.children[0], node.along[0])
            return self._as_matrix_product(node) if shorter is None else shorter
        if node.along:
            return None
        if any(child.op == "expand" for child in node.children):
            return node.with_children([(*operands_of(child, "expand"), child)[0] for child in node.children])
        if node.op != "expand" and (lookup := _one_lookup(node)) is not None:
            return lookup
        rewritten = rule(*node.children) if (rule := getattr(self, f"_{node.op}", None)) else None
        return None if rewritten is None else as_expression(rewritten)

    def _as_matrix_product(self, total: Expression) -> Expression | None:
        summand, along = total, tuple[Dim, ...]()
        while summand.op == "sum":
            summand, along = summand.children[0], summand.along + along
        for operand, matrix in permutations(
            operands_of(summand, "multiply") or operands_of(summand, "times"), 2
        ):
            if matrix.varies or set(matrix.dims) & set(operand.dims) != set(along):
                continue
            # A plain product passes NaN on through a zero, and `times` does not.
            are_weights = set(matrix.dims) == set(along)
            keeps_meaning = are_weights == (summand.op == "times") or fixed_value(matrix).all()
            if keeps_meaning or math.isfinite(sum(self.range(operand)[:2])):
                return MatrixProduct(operand, matrix, along)
        return None

    def _add(self, a: Expression, b: Expression) -> Operand:
        return b if is_number(a, 0) else a if is_number(b, 0) else None

    def _subtract(self, a: Expression, b: Expression) -> Operand:
        if is_number(b, 0):
            return a
        if a in (terms := operands_of(b, "add")):
            return -terms[1 - terms.index(a)]
        if b in (terms := operands_of(a, "add")):
            return terms[1 - terms.index(b)]
        return self._complement(b) if is_number(a, 1) else None

    def _complement(self, x: Expression) -> Operand:
        if inner := operands_of(x, "expit"):
            return expit(-inner[0])
        if (terms := operands_of(x, "subtract")) and is_number(terms[0], 1):
            return terms[1]
        return _inside(x, lambda part: 1 - part)

    def _negative(self, x: Expression) -> Operand:
        return next(iter(operands_of(x, "negative")), None)

    def _absolute(self, x: Expression) -> Operand:
        return np.abs(inner[0]) if (inner := operands_of(x, "negative")) else None

    def _multiply(self, a: Expression, b: Expression) -> Operand:
        return b if is_number(a, 1) else a if is_number(b, 1) else None

    def _divide(self, a: Expression, b: Expression) -> Operand:
        return a if is_number(b, 1) else None

    def _power(self, base: Expression, exponent: Expression) -> Operand:
        if is_number(exponent, 2):
            return np.square(base)
        return 1 / np.sqrt(base) if is_number(exponent, -0.5) else None

    def _maximum(self, a: Expression, b: Expression) -> Operand:
        return a if self._greater_equal(a, b) else b if self._greater_equal(b, a) else None

    def _minimum(self, a: Expression, b: Expression) -> Operand:
        return b if self._greater_equal(a, b) else a if self._greater_equal(b, a) else None

    def _floor(self, x: Expression) -> Operand:
        return x if self.range(x).integer else None

    def _equal(self, a: Expression, b: Expression) -> Operand:
        return 1 if a is b and self._is_defined(a) else None

    def _greater_equal(self, a: Expression, b: Expression) -> Operand:
        return 1 if self.range(a).lower >= self.range(b).upper and self._is_defined(a, b) else None

    def _less_equal(self, a: Expression, b: Expression) -> Operand:
        return self._greater_equal(b, a)

    def _greater(self, a: Expression, b: Expression) -> Operand:
        is_above = (is_number(b, 0) and self._is_positive(a)) or self.range(a).lower > self.range(b).upper
        return 1 if is_above and self._is_defined(a, b) else None

    def _is_defined(self, *nodes: Expression) -> bool:
        # Ranges ignore NaN, and a comparison with NaN is false.
        return not any(map(self._may_be_undefined, nodes))

    def _is_positive(self, x: Expression) -> bool:
        """Whether `x` is above zero in exact arithmetic, even where it underflows."""
        factors = operands_of(x, "multiply") or operands_of(x, "divide") or operands_of(x, "sqrt")
        if factors:
            return all(is_number(self(factor > 0), 1) for factor in factors)
        return x.op in ("exp", "expit")

    def _where(self, condition: Expression, then: Expression, otherwise: Expression) -> Operand:
        return then if is_number(condition, 1) else otherwise if is_number(condition, 0) else None

    def _times(self, factor: Expression, logarithm: Expression) -> Operand:
        if is_number(factor, 0):
            return 0
        if not factor.varies:
            never_zero = bool(np.all(fixed_value(factor) != 0))
        else:
            never_zero = (
                self._is_positive(factor) or self.range(factor).lower > 0 or self.range(factor).upper < 0
            )
        return factor * logarithm if never_zero or math.isfinite(sum(self.range(logarithm)[:2])) else None

    def _xlogy(self, factor: Expression, y: Expression) -> Operand:
        return times(factor, np.log(y))

    def _xlog1py(self, factor: Expression, y: Expression) -> Operand:
        return times(factor, np.log1p(y))

    def _log1p(self, y: Expression) -> Operand:
        if not (negated := operands_of(y, "negative")):
            return None
        inside = _inside(negated[0], lambda part: np.log1p(-part))
        if inside is not None:
            return inside
        complement = self._complement(negated[0])
        return None if complement is None else np.log(complement)

    def _logit(self, x: Expression) -> Operand:
        return next(iter(operands_of(x, "expit")), None)

    def _log(self, x: Expression) -> Operand:
        if x.carried or not x.children:
            return _inside(x, np.log)
        first, last = x.children[0], x.children[-1]
        if x.op == "exp":
            return first
        if x.op == "expit":
            return apply(np.minimum, first, 0) - log_expit_tail(first)
        if x.op == "sqrt":
            return np.log(first) / 2
        if x.along or self.range(first).lower < 0:
            return None
        if x.op == "power":
            return times(last, np.log(first))
        if x.op == "square":
            return 2 * np.log(first)
        if x.op in ("multiply", "divide") and self.range(last).lower >= 0:
            return np.log(first) + np.log(last) if x.op == "multiply" else np.log(first) - np.log(last)
        return None


def log_expit_tail(x: Expression) -> Expression:
    """How far log(expit(x)) lies below min(x, 0). It is the same for -x."""
    return np.log1p(np.exp(-np.abs(x)))


def _inside(node: Expression, function: Callable[[Any], Any]) -> Expression | None:
    """Apply `function` before cells are picked or repeated, where it has fewer to do and more to see."""
    return node.carrying(function) if node.carried else None


def _shorter_sum(summand: Expression, dim: Dim) -> Expression | None:
    """Take out of a sum the factors that do not vary along it."""
    if isinstance(summand, Select) and dim in summand.kept and all(dim not in k.dims for k in summand.keys):
        return Select(Along("sum", summand.source, dim), summand.along, summand.keys)
    if (factors := operands_of(summand, "times")) and not all(dim in factor.dims for factor in factors):
        return times(*(Along("sum", factor, dim) if dim in factor.dims else factor for factor in factors))
    inside, outside = _factors(summand, dim, depth=4)
    if outside is not None:
        return outside * Along("sum", inside, dim)
    weight, last = operands_of(summand, "multiply") or (Constant(1), summand)
    residuals = operands_of(last, "square")
    if residuals and summand.dims == (dim,) == last.dims and isinstance(weight, Constant):
        sign = np.sign(weight.value.sum())
        short = (
            short_residuals(residuals[0], np.broadcast_to(sign * weight.value, len(dim))) if sign else None
        )
        return None if short is None else sign * sum(sum_along(np.square(part), part.dims) for part in short)
    return None


def _factors(node: Expression, dim: Dim, depth: int) -> tuple[Operand, Operand]:
    """A product as the part that varies along `dim` and the part that does not; None for an empty part."""
    if dim not in node.dims:
        return None, node
    if not (depth and node.op in ("multiply", "divide")):
        return node, None

    def joined(a: Operand, b: Operand) -> Operand:
        return a if b is None else node.declaration(1 if a is None else a, b)

    inside, outside = map(joined, *(_factors(child, dim, depth - 1) for child in node.children))
    return inside, outside


def _one_lookup(node: Expression) -> Expression | None:
    """Work on constant tables that one key selects from, and select once from the result."""
    lookups = [child for child in node.children if not (isinstance(child, Constant) and not child.dims)]
    first = lookups[0]
    if isinstance(first, Select) and all(
        isinstance(lookup, Select)
        and isinstance(lookup.source, Constant)
        and (lookup.along, lookup.keys) == (first.along, first.keys)
        for lookup in lookups
    ):
        table = node.with_children([c.source if isinstance(c, Select) else c for c in node.children])
        return Select(table, first.along, first.keys)
    return None
