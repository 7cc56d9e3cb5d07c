"""Values that do not exist, such as the log of a negative number, and the choices that rest on them."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from bayescheck.graph import (
    CONDITIONS,
    Array,
    Dims,
    Expression,
    Kernel,
    aligner,
    shape_of,
    walk,
)
from bayescheck.graph.program import Program
from bayescheck.graph.recursion import Recursion
from bayescheck.numeric.careful.extended import Extended, Numbers, chosen
from bayescheck.numeric.definedness import Undefined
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


def has_undefined_choice(*expressions: Expression) -> bool:
    """Whether a plain `Program` might take a condition on an undefined value for false."""
    choices = (node for node in walk(expressions) if _is_choice(node) or isinstance(node, Recursion))
    return any(map(Undefined({}), choices))


class CarefulSimplifier(Simplifier):
    """Leaves alone a choice on what may be undefined, since rewriting would take it for false."""

    def _as_matrix_product(self, total: Expression) -> None:
        """BLAS knows nothing of `Extended` numbers."""

    def _rewritten(self, node: Expression) -> Expression | None:
        is_choice = _is_choice(node) or node.op in ("minimum", "maximum")
        return None if is_choice and self._may_be_undefined(node) else super()._rewritten(node)
