"""Values that do not exist, such as the log of a negative number, and the choices that rest on them."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from bayescheck.graph import (
    CONDITIONS,
    Array,
    Constant,
    Dims,
    Expression,
    Kernel,
    Range,
    Select,
    Variable,
    aligner,
    fold,
    range_of,
    shape_of,
    substitute,
    walk,
)
from bayescheck.graph.matrices import Cholesky
from bayescheck.graph.opaque import Opaque
from bayescheck.graph.program import Program
from bayescheck.graph.recursion import Recursion
from bayescheck.numeric.careful.extended import Extended, Numbers, chosen
from bayescheck.numeric.rewriting.simplify import Simplifier


def _is_choice(node: Expression) -> bool:
    return node.op in CONDITIONS or node.op == "where" or node.declaration.gives_label


def _undefined_where_due(node: Expression, result: Numbers, operands: Sequence[Numbers]) -> Numbers:
    """Arithmetic passes NaN on by itself; choices do not. `and` and `or` follow Kleene's logic."""
    deciding = [_signed(operand) for operand in (operands[:1] if node.op == "where" else operands)]
    if not any(np.isnan(array).any() for array in deciding):
        return result
    if node.along:
        return chosen(
            np.isnan(deciding[0]).any(axis=node.children[0].dims.index(node.along[0])), np.nan, result
        )
    deciding = [aligner(child.dims, node.dims)(x) for child, x in zip(node.children, deciding, strict=False)]
    is_undefined = reduce(np.logical_or, map(np.isnan, deciding))
    if node.op == "logical_and":
        is_undefined = is_undefined & (deciding[0] != 0) & (deciding[1] != 0)
    elif node.op == "logical_or":
        is_undefined = is_undefined & ~(np.abs(deciding[0]) > 0) & ~(np.abs(deciding[1]) > 0)
    return chosen(is_undefined, np.nan, result)


class StrictProgram(Program):
    """A `Program` in which a choice that rests on an undefined value is undefined, within recursions too."""

    def _kernel_for(self, node: Expression, spare: Sequence[bool]) -> Callable[..., Any]:
        plain = node.looping(StrictProgram([node.step])) if type(node) is Recursion else node.kernel()
        compute = self._computing(node, plain)
        if not _is_choice(node):
            return compute
        return lambda *operands: _undefined_where_due(node, compute(*operands), operands)

    def _computing(self, node: Expression, plain: Kernel) -> Callable[..., Any]:
        return plain


def undefined_cells(expression: Expression, dims: Dims) -> Array:
    """The cells of `dims` in which an expression of data alone has no value, as `0 / 0 > 1` has none."""
    (values,) = StrictProgram([expression])({})
    return np.broadcast_to(np.isnan(aligner(expression.dims, dims)(values)[..., 0]), shape_of(dims))


def _signed(numbers: Numbers) -> Array:
    """Floats that are zero, or NaN, just where `numbers` are."""
    return numbers.high.mantissa if isinstance(numbers, Extended) else numbers


class Undefined:
    """Call it on an expression, to learn whether its ranges leave room for an undefined value."""

    def __init__(self) -> None:
        self._known: dict[Expression, bool] = {}
        self._ranges: dict[Expression, Range] = {}

    def __call__(self, expression: Expression) -> bool:
        return fold(expression, lambda node, parts: any(parts) or self._starts_at(node), self._known)

    def _starts_at(self, node: Expression) -> bool:
        if isinstance(node, Constant):
            return bool(np.isnan(node.value).any())
        parts = [range_of(child, self._ranges) for child in node.children]
        if isinstance(node, Select):
            return not node.always_finds(parts[1:])
        if isinstance(node, Recursion):
            ranges = dict(zip(node.inputs, parts, strict=True))
            ranges |= dict.fromkeys(node.pasts.values(), range_of(node, self._ranges))
            known = {v.name: Variable(v.name, v.dims, span[:2], span.integer) for v, span in ranges.items()}
            return self(substitute(node.step, known))
        if node.declaration.domain is not None:
            lower, upper, _ = node.declaration.domain(*parts)
            return parts[0].lower < lower or parts[0].upper > upper
        if node.declaration.divides and parts[-1].lower <= 0 <= parts[-1].upper:
            # A continuous divisor is zero with probability zero.
            return any(isinstance(part, Variable) and part.integer for part in walk(node.children[1:]))
        return isinstance(node, Cholesky | Opaque)


def has_undefined_choice(*expressions: Expression) -> bool:
    """Whether a plain `Program` might take a condition on an undefined value for false."""
    choices = (node for node in walk(expressions) if _is_choice(node) or isinstance(node, Recursion))
    return any(map(Undefined(), choices))


class CarefulSimplifier(Simplifier):
    """Leaves alone a choice on what may be undefined: `sqrt(m) + 1 > 0` is not always true."""

    def __init__(self) -> None:
        super().__init__()
        self._may_be_undefined = Undefined()

    def _as_matrix_product(self, total: Expression) -> None:
        """BLAS knows nothing of `Extended` numbers."""

    def _rewritten(self, node: Expression) -> Expression | None:
        is_choice = _is_choice(node) or node.op in ("minimum", "maximum")
        return None if is_choice and self._may_be_undefined(node) else super()._rewritten(node)
