"""Values that do not exist, such as the log of a negative number, and the choices that rest on them."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from bayescheck.expressions import Apply, Array, Constant, Expression, Reduce, Select, Variable, fold, walk
from bayescheck.expressions.ranges import CONDITIONS, Range, range_of
from bayescheck.numeric.evaluate import aligner
from bayescheck.numeric.extended import Extended, Numbers, chosen
from bayescheck.numeric.simplify import Simplifier

_CHOICES = CONDITIONS | {"where", "argmin", "argmax"}


def undefined_where_due(node: Expression, result: Numbers, operands: Sequence[Numbers]) -> Numbers:
    """Arithmetic passes NaN on by itself; choices do not. `and` and `or` follow Kleene's logic."""
    if not isinstance(node, Apply | Reduce) or node.op not in _CHOICES:
        return result
    deciding = [_signed(operand) for operand in (operands[:1] if node.op == "where" else operands)]
    if not any(np.isnan(array).any() for array in deciding):
        return result
    if isinstance(node, Reduce):
        return chosen(np.isnan(deciding[0]).any(axis=node.operand.dims.index(node.dim)), np.nan, result)
    deciding = [aligner(child.dims, node.dims)(x) for child, x in zip(node.children, deciding, strict=False)]
    is_undefined = reduce(np.logical_or, map(np.isnan, deciding))
    if node.op == "logical_and":
        is_undefined = is_undefined & (deciding[0] != 0) & (deciding[1] != 0)
    elif node.op == "logical_or":
        is_undefined = is_undefined & ~(np.abs(deciding[0]) > 0) & ~(np.abs(deciding[1]) > 0)
    return chosen(is_undefined, np.nan, result)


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
        if isinstance(node, Select):
            keys = zip(node.along, (range_of(key, self._ranges) for key in node.keys), strict=True)
            return not all(
                dim.is_consecutive
                and key.integer
                and dim.values[0] <= key.lower <= key.upper <= dim.values[-1]
                for dim, key in keys
            )
        if not isinstance(node, Apply):
            return False
        first, last = (range_of(node.children[end], self._ranges) for end in (0, -1))
        match node.op:
            case "log" | "sqrt":
                return first.lower < 0
            case "log1p":
                return first.lower < -1
            case "logit":
                return first.lower < 0 or first.upper > 1
            case "power":
                return first.lower < 0 and not last.integer
            case "divide" | "floor_divide" | "remainder" if last.lower <= 0 <= last.upper:
                # A continuous divisor is zero with probability zero.
                return any(isinstance(part, Variable) and part.integer for part in walk(node.children[1:]))
        return False


def has_undefined_choice(*expressions: Expression) -> bool:
    """Whether a plain `Program` might take a condition on an undefined value for false."""
    return any(
        map(Undefined(), (node for node in walk(expressions) if getattr(node, "op", None) in _CHOICES))
    )


class CarefulSimplifier(Simplifier):
    """Leaves alone a choice on what may be undefined: `sqrt(m) + 1 > 0` is not always true."""

    def __init__(self) -> None:
        super().__init__()
        self._may_be_undefined = Undefined()

    def _rewritten(self, node: Expression) -> Expression | None:
        is_choice = getattr(node, "op", None) in _CHOICES | {"minimum", "maximum"}
        return None if is_choice and self._may_be_undefined(node) else super()._rewritten(node)
