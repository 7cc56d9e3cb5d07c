"""PyTensor's scalar ops as ours. What PyMC adds only for safety, such as the sign of a scale, is dropped."""

import math
import operator
from collections.abc import Callable
from functools import reduce

import numpy as np
from scipy import special

from bayescheck.graph import (
    Constant,
    Expression,
    Range,
    Variable,
    apply,
    is_number,
    operands_of,
    range_of,
    where,
)
from bayescheck.graph.ops.functions import OF_ONE

_PLAIN: dict[str, Callable[..., Expression]] = {
    "TrueDiv": lambda a, b: a if is_number(b, 1) else a / b,
    "Sub": lambda a, b: a if is_number(b, 0) else a - b,
    "Pow": lambda a, b: a**b,
    "IntDiv": np.floor_divide,
    "Mod": np.remainder,
    "Neg": np.negative,
    "Identity": lambda x: x,
    "Sqr": lambda x: x**2,
    "Sqrt": np.sqrt,
    "Exp": np.exp,
    "Exp2": lambda x: 2**x,
    "Expm1": np.expm1,
    "Log": np.log,
    "Log2": lambda x: np.log(x) / math.log(2),
    "Log10": lambda x: np.log(x) / math.log(10),
    "Log1p": np.log1p,
    "Log1mexp": lambda x: np.log(-np.expm1(x)),
    "Sigmoid": special.expit,
    "Softplus": OF_ONE["softplus"],
    "GammaLn": special.gammaln,
    "Sin": np.sin,
    "Cos": np.cos,
    "Tan": OF_ONE["tan"],
    "Tanh": np.tanh,
    "Sinh": lambda x: (np.expm1(x) - np.expm1(-x)) / 2,
    "Cosh": lambda x: (np.exp(x) + np.exp(-x)) / 2,
    "ArcTanh": lambda x: (np.log1p(x) - np.log1p(-x)) / 2,
    "Erf": lambda x: 2 * OF_ONE["invprobit"](scaled(math.sqrt(2), x)) - 1,
    "Erfc": lambda x: 2 * OF_ONE["invprobit"](scaled(-math.sqrt(2), x)),
    "Erfcx": lambda x: np.exp(x**2 + np.log(_PLAIN["Erfc"](x))),
    "Erfinv": lambda x: special.ndtri((x + 1) / 2) / math.sqrt(2),
    "Erfcinv": lambda x: special.ndtri(scaled(0.5, x)) / -math.sqrt(2),
    "LT": np.less,
    "LE": np.less_equal,
    "GE": np.greater_equal,
    "EQ": np.equal,
    "IsNan": lambda x: np.not_equal(x, x),
    "IsInf": lambda x: np.equal(np.abs(x), math.inf),
}
_LOGICAL: dict[str, Callable[..., Expression]] = {
    **dict.fromkeys(["Add", "OR"], lambda *parts: reduce(np.logical_or, parts)),
    **dict.fromkeys(["Mul", "AND"], lambda *parts: reduce(np.logical_and, parts)),
    "XOR": np.not_equal,
    "Invert": np.logical_not,
}
"""What these ops do to booleans."""
_LONGEST_DETOUR = 4


class Arithmetic:
    def __init__(self) -> None:
        self._ranges: dict[Expression, Range] = {}

    def range(self, x: Expression) -> Range:
        return range_of(x, self._ranges)

    def __call__(self, name: str, dtype: str, operands: list[Expression]) -> Expression | None:
        """The scalar op of this name, whose result has `dtype`; None if we have nothing like it."""
        is_bitwise = name in ("AND", "OR") and all(map(self.is_condition, operands))
        if name in _LOGICAL and (dtype == "bool" or is_bitwise):
            return _LOGICAL[name](*operands)
        if name == "Cast":
            return self.cast(operands[0], dtype)
        rule = _PLAIN.get(name) or getattr(self, f"_{name.lower()}", None)
        result = None if rule is None else rule(*operands)
        return None if result is None else _plain_probability(result)

    def is_condition(self, x: Expression) -> bool:
        lower, upper, integer = self.range(x)
        return integer and lower >= 0 and upper <= 1

    def cast(self, x: Expression, dtype: str) -> Expression:
        if dtype == "bool":
            return self._neq(x, Constant(0))
        return x if dtype.startswith("float") else self._trunc(x)

    def _add(self, *terms: Expression) -> Expression:
        return reduce(operator.add, [term for term in terms if not _is_literal(term, 0)] or terms[:1])

    def _mul(self, *factors: Expression) -> Expression:
        def product(a: Expression, b: Expression) -> Expression:
            if (number := literal(a)) is not None:
                return scaled(number, b)
            return a if _is_literal(b, 1) else a * b

        return reduce(product, factors)

    def _reciprocal(self, x: Expression) -> Expression:
        return reciprocal(x)

    def size(self, x: Expression) -> Expression:
        return x if self.range(x).lower >= 0 else apply(np.absolute, x)

    _abs = size

    def _sign(self, x: Expression) -> Expression:
        return Constant(1) if self.range(x).lower >= 0 and self._is_never_zero(x) else (x > 0) - (x < 0)

    def _is_never_zero(self, x: Expression) -> bool:
        """Whether it is zero with probability zero. A clipped value is not."""
        lower, _, integer = self.range(x)
        if lower > 0 or x.op in ("exp", "expit", "softplus") or (isinstance(x, Variable) and not integer):
            return True
        if x.op == "add":
            return min(self.range(part).lower for part in x.children) >= 0 and any(
                map(self._is_never_zero, x.children)
            )
        if x.op in ("power", "sqrt", "absolute", "divide", "select", "expand"):
            return self._is_never_zero(x.children[0])
        parts = x.children[1:] if x.op == "where" else x.children if x.op in ("multiply", "stack") else ()
        return bool(parts) and all(map(self._is_never_zero, parts))

    def _gamma(self, x: Expression) -> Expression | None:
        return apply(np.exp, special.gammaln(x)) if self.range(x).lower >= 0 else None

    def _floor(self, x: Expression) -> Expression:
        return x if self.range(x).integer else apply(np.floor, x)

    def _ceil(self, x: Expression) -> Expression:
        return x if self.range(x).integer else apply(np.ceil, x)

    def _trunc(self, x: Expression) -> Expression:
        lower, _, integer = self.range(x)
        return self._floor(x) if lower >= 0 or integer else where(x < 0, self._ceil(x), self._floor(x))

    def _maximum(self, a: Expression, b: Expression) -> Expression:
        return a if self._never_below(a, b) else b if self._never_below(b, a) else apply(np.maximum, a, b)

    def _minimum(self, a: Expression, b: Expression) -> Expression:
        return b if self._never_below(a, b) else a if self._never_below(b, a) else apply(np.minimum, a, b)

    def _never_below(self, a: Expression, b: Expression) -> bool:
        return self.range(a).lower >= self.range(b).upper

    def _clip(self, x: Expression, lower: Expression, upper: Expression) -> Expression:
        return self._minimum(self._maximum(x, lower), upper)

    def _neq(self, a: Expression, b: Expression) -> Expression:
        return a if _is_literal(b, 0) and self.is_condition(a) else apply(np.not_equal, a, b)

    def _gt(self, a: Expression, b: Expression) -> Expression:
        return a if _is_literal(b, 0) and self.is_condition(a) else a > b

    def _switch(self, condition: Expression, then: Expression, otherwise: Expression) -> Expression:
        if (number := literal(condition)) is not None:
            return then if number else otherwise
        if otherwise.op == "expit" and (sides := operands_of(condition, "equal")) and sides[0] is otherwise:
            # Bambi's guard against a probability that has rounded to 0 or 1. We keep its digits instead.
            bound, nearby = literal(sides[1]), literal(then)
            if bound in (0, 1) and nearby is not None and abs(nearby - bound) < 1e-15:
                return otherwise
        return where(self._neq(condition, Constant(0)), then, otherwise)


def literal(x: Expression) -> float | None:
    """The value of a single number that has no name."""
    return float(x.value) if isinstance(x, Constant) and not x.dims and x.name is None else None


def _is_literal(x: Expression, number: float) -> bool:
    return literal(x) == number


def _plain_probability(x: Expression) -> Expression:
    """`x`, or the expit that it comes to, as `0.5 + 0.5 * erf(z / sqrt(2))` does. That keeps its digits."""
    inner, slope, offset = x, 1.0, 0.0
    for _ in range(_LONGEST_DETOUR):
        if inner.op not in ("add", "subtract", "multiply", "divide"):
            break
        first, last = inner.children
        if (number := literal(last)) is None:
            if inner.op not in ("add", "multiply") or (number := literal(first)) is None:
                break
            first = last
        if inner.op in ("add", "subtract"):
            offset += slope * (number if inner.op == "add" else -number)
        elif number:
            slope *= number if inner.op == "multiply" else 1 / number
        else:
            break
        inner = first
    return inner if inner.op == "expit" and (slope, offset) == (1, 0) else x


def scaled(factor: float, x: Expression) -> Expression:
    """`factor * x`, less any factors in `x` that cancel it, as they do in `pm.math.invprobit`."""
    rest, inner = factor, x
    while not math.isclose(rest, 1, rel_tol=1e-15):
        first, last = (inner.children[0], inner.children[-1]) if inner.children else (inner, inner)
        if inner.op == "negative":
            rest, inner = -rest, first
        elif inner.op == "multiply" and (number := literal(first)):
            rest, inner = rest * number, last
        elif inner.op == "divide" and (number := literal(last)):
            rest, inner = rest / number, first
        else:
            return factor * x
    return inner


def reciprocal(x: Expression) -> Expression:
    """PyMC stores a rate as a scale. This gives back what the user wrote."""
    if (parts := operands_of(x, "divide")) and _is_literal(parts[0], 1):
        return parts[1]
    if not isinstance(x, Constant) or x.name is not None:
        return 1 / x
    with np.errstate(all="ignore"):
        exact = 1 / x.value
        short = np.round(exact, 10)
        return Constant(np.where(1 / short == x.value, short, exact), x.dims)
