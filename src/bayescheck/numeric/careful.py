"""Evaluate what is reported: derived variables, predictions and questions.

Densities need speed, and to them NaN only means impossible. A figure needs two things more. A condition on
an undefined value is itself undefined, where NumPy would call it false. And values that floats would tie at
0, 1 or infinity are kept apart, in `Extended` numbers, wherever that can change the result.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from bayescheck.expressions import (
    Apply,
    Expression,
    Reduce,
    Select,
    Variable,
    fold,
    walk,
)
from bayescheck.expressions.ranges import COMPARISONS, CONDITIONS, Range, range_of
from bayescheck.numeric.evaluate import Kernel, Program, Values, aligner, evaluate, kernel_for
from bayescheck.numeric.extended import (
    OPERATIONS,
    Extended,
    Numbers,
    chosen,
    finite_floats,
    floats,
    rearranged,
    reduced,
)
from bayescheck.numeric.sums import dependence_on
from bayescheck.numeric.undefined import undefined_where_due

_SATURATING = 30
"""Beyond this, 1 + exp(x) has lost nearly all the digits of one of its terms."""
_MAGNIFYING = CONDITIONS | {"argmin", "argmax", "log", "logit", "sqrt", "power", "prod", "where"}
_PAIRWISE = {"sum": np.add, "mean": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}
_PAIRWISE |= {"argmin": np.minimum, "argmax": np.maximum}


class CarefulProgram(Program):
    """Takes arrays or `Extended` numbers, and may return either."""

    def __init__(self, outputs: Sequence[Expression], *, keep_digits: bool = False) -> None:
        """With `keep_digits`, the outputs' own distance from 0 or 1 matters, as it does to a logarithm."""
        self._delicate = set(walk(outputs if keep_digits else _magnifiers(outputs)))
        self.delicate_variables = {node.name for node in self._delicate if isinstance(node, Variable)}
        super().__init__(outputs)

    def __call__(self, values: Mapping[str, Any]) -> list[Any]:
        """Only `delicate_variables` gain from being `Extended`."""
        return super().__call__(values)

    def _kernel_for(self, node: Expression) -> Kernel:
        plain = kernel_for(node)

        def kernel(*operands: Any) -> Any:
            if node in self._delicate:
                result = _keeping_digits(node, plain, operands)
            else:
                result = plain(*map(floats, operands))
            return undefined_where_due(node, result, operands)

        return kernel


@np.errstate(all="ignore")
def in_extended_numbers(expression: Expression, values: Values) -> Numbers:
    """The value with every step in `Extended` numbers, so that even 1 - 1e-20 is below 1."""

    def visit(node: Expression, parts: list[Numbers]) -> Numbers:
        if parts:
            return _keeping_digits(node, kernel_for(node), parts)
        return Extended.of(evaluate(node, values))

    return fold(expression, visit)


def _magnifiers(outputs: Sequence[Expression]) -> list[Expression]:
    """The nodes whose value can hang on digits that a float loses."""
    varies = dependence_on(None)
    ranges: dict[Expression, Range] = {}

    def magnifies(node: Apply | Reduce) -> bool:
        if node.op == "log1p":
            return range_of(node.children[0], ranges).lower < 0
        if node.op in ("multiply", "divide"):
            return varies(node.children[1]) and (node.op == "divide" or varies(node.children[0]))
        return node.op in _MAGNIFYING

    return [node for node in walk(outputs) if isinstance(node, Apply | Reduce) and magnifies(node)]


def _aligned(node: Expression, operands: Sequence[Numbers]) -> list[Any]:
    pairs = zip(node.children, operands, strict=True)
    return [rearranged(aligner(child.dims, node.dims), operand) for child, operand in pairs]


def _keeping_digits(node: Expression, plain: Kernel, operands: Sequence[Any]) -> Numbers:
    op = getattr(node, "op", None)
    if not any(isinstance(operand, Extended) for operand in operands):
        saturates = op in ("exp", "expit") and np.any(np.abs(operands[0]) > _SATURATING)
        if not saturates:
            with suppress(FloatingPointError), np.errstate(over="raise", under="raise"):
                return plain(*operands)
    match node:
        case Apply(op="where"):
            condition, then, otherwise = _aligned(node, operands)
            return chosen(finite_floats(condition) != 0, then, otherwise)
        case Apply() if node.op in OPERATIONS:
            result = OPERATIONS[node.op](*map(Extended.of, _aligned(node, operands)))
            return result.astype(float) if node.op in COMPARISONS else result
        case Apply():
            return plain(*map(finite_floats, operands))
        case Reduce():
            return _reduced(node, Extended.of(operands[0]))
        case Select():
            return rearranged(lambda source: plain(source, *map(finite_floats, operands[1:])), operands[0])
    return rearranged(plain, *operands)


def _reduced(node: Reduce, operand: Extended) -> Numbers:
    axis = node.operand.dims.index(node.dim)
    result = reduced(_PAIRWISE[node.op], operand, axis)
    if node.op in ("argmin", "argmax"):
        return node.dim.values[np.equal(operand, result).argmax(axis=axis)]  # type: ignore[call-overload]
    result = rearranged(lambda array: array.squeeze(axis), result)
    return result / len(node.dim) if node.op == "mean" else result
