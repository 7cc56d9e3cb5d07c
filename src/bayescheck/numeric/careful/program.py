"""Evaluate what is reported: derived variables, predictions and questions.

Densities need speed, and to them NaN only means impossible. A figure needs two things more. A condition on
an undefined value is itself undefined, where NumPy would call it false. And values that floats would tie at
0, 1 or infinity are kept apart, in `Extended` numbers, wherever that can change the result.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from bayescheck.graph import (
    COMPARISONS,
    CONDITIONS,
    Array,
    Expression,
    Kernel,
    Range,
    Variable,
    aligner,
    fold,
    range_of,
    walk,
)
from bayescheck.numeric.careful.extended import (
    OPERATIONS,
    Extended,
    Numbers,
    finite_floats,
    floats,
    rearranged,
    reduced,
)
from bayescheck.numeric.careful.undefined import StrictProgram
from bayescheck.numeric.evaluate import Values, evaluate

_SATURATING = 30
"""Beyond this, 1 + exp(x) has lost nearly all the digits of one of its terms."""
_MAGNIFYING = CONDITIONS | {"argmin", "argmax", "log", "logit", "ndtri", "sqrt", "power", "prod", "where"}


class CarefulProgram(StrictProgram):
    """A `Program` for figures. It takes arrays or `Extended` numbers, and may return either."""

    def __init__(self, outputs: Sequence[Expression], *, keep_digits: bool = False) -> None:
        """With `keep_digits`, the outputs' own distance from 0 or 1 matters, as it does to a logarithm."""
        self._delicate = set(walk(outputs if keep_digits else _magnifiers(outputs)))
        self.delicate_variables = {node.name for node in self._delicate if isinstance(node, Variable)}
        super().__init__(outputs)

    def __call__(self, values: Mapping[str, Any]) -> list[Any]:
        """Evaluate. Only the values of `delicate_variables` gain from being `Extended`."""
        return super().__call__(values)

    def _computing(self, node: Expression, plain: Kernel) -> Callable[..., Any]:
        if node in self._delicate:
            return lambda *operands: _keeping_digits(node, plain, operands)
        return lambda *operands: plain(*map(floats, operands))


@np.errstate(all="ignore")
def in_extended_numbers(expression: Expression, values: Values) -> Numbers:
    """The value with every step in `Extended` numbers, so that even 1 - 1e-20 is below 1."""

    def visit(node: Expression, parts: list[Numbers]) -> Numbers:
        if parts:
            return _keeping_digits(node, node.kernel(), parts)
        return Extended.of(evaluate(node, values))

    return fold(expression, visit)


def _magnifiers(outputs: Sequence[Expression]) -> list[Expression]:
    """The nodes whose value can hang on digits that a float loses."""
    ranges: dict[Expression, Range] = {}

    def magnifies(node: Expression) -> bool:
        if node.op == "log1p":
            return range_of(node.children[0], ranges).lower < 0
        if node.op in ("multiply", "divide"):
            return node.children[1].varies and (node.op == "divide" or node.children[0].varies)
        return node.op in _MAGNIFYING

    return [node for node in walk(outputs) if magnifies(node)]


def _aligned(node: Expression, operands: Sequence[Numbers]) -> list[Any]:
    pairs = zip(node.children, operands, strict=True)
    return [rearranged(aligner(child.dims, node.dims), operand) for child, operand in pairs]


def _keeping_digits(node: Expression, plain: Kernel, operands: Sequence[Any]) -> Numbers:
    if not any(isinstance(operand, Extended) for operand in operands):
        saturates = node.op in ("exp", "expit") and np.any(np.abs(operands[0]) > _SATURATING)
        if not saturates:
            with suppress(FloatingPointError), np.errstate(over="raise", under="raise"):
                return plain(*operands)
    if node.carried:
        return _picked(node, plain, operands)
    if node.op in OPERATIONS:
        result = OPERATIONS[node.op](*map(Extended.of, _aligned(node, operands)))
        return result.astype(float) if node.op in COMPARISONS else result
    if (pairwise := node.declaration.pairwise) is not None:
        return _along_dim(node, pairwise, Extended.of(operands[0]))
    return plain(*map(finite_floats, operands))


def _picked(node: Expression, plain: Kernel, operands: Sequence[Any]) -> Numbers:
    def move(*carried: Array) -> Array:
        by_position = dict(zip(node.carried, carried, strict=True))
        return plain(
            *(by_position[at] if at in by_position else finite_floats(x) for at, x in enumerate(operands))
        )

    return rearranged(move, *(operands[position] for position in node.carried))


def _along_dim(node: Expression, pairwise: np.ufunc, operand: Extended) -> Numbers:
    (dim,), axis = node.along, node.children[0].dims.index(node.along[0])
    if node.declaration.keeps_dim:
        cells = (operand[(slice(None),) * axis + (at,)] for at in range(len(dim)))
        return rearranged(lambda *parts: np.stack(parts, axis), *itertools.accumulate(cells, pairwise))
    result = reduced(pairwise, operand, axis)
    if node.declaration.gives_label:
        return dim.values[np.equal(operand, result).argmax(axis=axis)]  # type: ignore[call-overload]
    result = rearranged(lambda array: array.squeeze(axis), result)
    return result / len(dim) if node.op == "mean" else result
