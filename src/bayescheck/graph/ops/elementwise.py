"""The ops that work cell by cell. Most are named as the NumPy or SciPy ufunc that builds their node."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from bayescheck.graph.declarations import ELEMENTWISE, EVERY_OPERAND, FIRST, SECOND, Op, Operand, Smoothness
from bayescheck.graph.dims import Array
from bayescheck.graph.ops import kernels
from bayescheck.graph.ranges import TRUTH_VALUES, Range, at_corners, hull

SMOOTH, KINKED, JUMPING, STAIRCASE = Smoothness
_NON_NEGATIVE = Range(0, math.inf)


def declare_op(function: Callable[..., Any], smoothness: Smoothness, **facts: Any) -> Op:
    """Declare an op. With no `range` it is unbounded, and with no `gradient` it gets finite differences."""
    name = facts.pop("name", None) or function.__name__
    defaults: dict[str, Any] = {
        "kernel": function,
        "range": lambda *parts: Range(),
        "gradient": partial(differences, name),
    }
    ELEMENTWISE[name] = Op(name, smoothness=smoothness, **defaults | facts)
    return ELEMENTWISE[name]


def differences(name: str, g: Operand, result: Operand, *operands: Operand) -> list[Operand]:
    def slope(at: int, x: Operand) -> Operand:
        step = 1e-5 * np.abs(x) + 1e-9
        up, down = (ELEMENTWISE[name](*operands[:at], x + h, *operands[at + 1 :]) for h in (step, -step))
        return where(np.abs(x) < math.inf, g * (up - down) / (2 * step), 0)

    return [slope(at, x) for at, x in enumerate(operands)]


def _flat(g: Operand, result: Operand, *operands: Operand) -> Sequence[None]:
    return [None] * len(operands)


def monotone(
    function: Callable[..., Any],
    smoothness: Smoothness = SMOOTH,
    *,
    within: Range | None = None,
    keeps_whole: bool = False,
    **facts: Any,
) -> Op:
    """An op that is monotone in each operand. `within` is its domain, if not every number."""

    def bounds(*parts: Range) -> Range:
        is_whole = smoothness is STAIRCASE or (keeps_whole and hull(*parts).integer)
        clipped = parts if within is None else [Range(*np.clip(parts[0][:2], within.lower, within.upper))]
        return at_corners(function, *clipped, integer=is_whole)

    return declare_op(function, smoothness, range=bounds, domain=within and (lambda x: within), **facts)


def _magnitude(x: Range, power: int = 1) -> Range:
    lower, upper = np.array([max(x.lower, -x.upper, 0), max(-x.lower, x.upper)], dtype=float) ** power
    return Range(float(lower), float(upper), x.integer)


def _power_range(base: Range, exponent: Range) -> Range:
    if exponent[:2] == (2, 2):
        return _magnitude(base, 2)
    is_whole = base.integer and exponent.integer and exponent.lower >= 0
    return (
        at_corners(np.power, base, exponent, integer=is_whole) if base.lower >= 0 else Range(integer=is_whole)
    )


def _quotient_range(function: np.ufunc, a: Range, b: Range) -> Range:
    is_whole = function is np.floor_divide
    return at_corners(function, a, b, integer=is_whole) if b.lower >= 0 else Range(integer=is_whole)


def _remainder_range(a: Range, b: Range) -> Range:
    is_whole = a.integer and b.integer
    return Range(0, b.upper - is_whole, is_whole) if b.lower > 0 else Range(integer=is_whole)


def share_of_sum(log_term: Operand, log_sum: Operand) -> Operand:
    """A term over the sum that it is part of; 0 if all terms are."""
    return np.exp(log_term - np.maximum(log_sum, float(np.finfo(np.float32).min)))


# Arithmetic.
monotone(np.add, keeps_whole=True, gradient=lambda g, y, a, b: (g, g), linear_in=(EVERY_OPERAND,))
monotone(np.subtract, keeps_whole=True, gradient=lambda g, y, a, b: (g, -g), linear_in=(EVERY_OPERAND,))
monotone(np.negative, keeps_whole=True, gradient=lambda g, y, x: (-g,), linear_in=(FIRST,))
monotone(np.multiply, keeps_whole=True, gradient=lambda g, y, a, b: (g * b, g * a), linear_in=(FIRST, SECOND))
declare_op(
    np.divide,
    SMOOTH,
    range=partial(_quotient_range, np.divide),
    gradient=lambda g, y, a, b: (g / b, -g / b * y),
    linear_in=(FIRST,),
    divides=True,
)
declare_op(
    np.square,
    SMOOTH,
    range=partial(_magnitude, power=2),
    gradient=lambda g, y, x: (2 * g * x,),
    is_convex=True,
)
declare_op(
    np.power,
    SMOOTH,
    range=_power_range,
    gradient=lambda g, y, a, b: (g * b * a ** (b - 1), g * times(y, np.log(a))),
    domain=lambda base, exponent: Range() if exponent.integer else _NON_NEGATIVE,
)

# Smooth functions.
monotone(np.exp, gradient=lambda g, y, x: (g * y,), spelling="exp", is_convex=True)
monotone(np.log, within=_NON_NEGATIVE, gradient=lambda g, y, x: (g / x,), spelling="log")
monotone(np.log1p, within=Range(-1, math.inf), gradient=lambda g, y, x: (g / (1 + x),), spelling="log1p")
monotone(np.sqrt, within=_NON_NEGATIVE, gradient=lambda g, y, x: (g / 2 / y,), spelling="sqrt")
monotone(special.logit, within=Range(0, 1), gradient=lambda g, y, x: (g / (x * (1 - x)),), spelling="logit")
monotone(
    special.expit,
    kernel=kernels.expit,
    gradient=lambda g, y, x: (g * y * (1 - y),),
    spelling="invlogit",
)
monotone(np.expm1, gradient=lambda g, y, x: (g * np.exp(x),), spelling="expm1")
monotone(np.tanh, gradient=lambda g, y, x: (g * (1 - np.square(y)),), spelling="tanh")
declare_op(
    np.sin, SMOOTH, range=lambda x: Range(-1, 1), gradient=lambda g, y, x: (g * np.cos(x),), spelling="sin"
)
declare_op(
    np.cos, SMOOTH, range=lambda x: Range(-1, 1), gradient=lambda g, y, x: (-g * np.sin(x),), spelling="cos"
)
monotone(np.arcsinh)
monotone(
    np.logaddexp,
    kernel=kernels.logaddexp,
    gradient=lambda g, y, *terms: [g * share_of_sum(x, y) for x in terms],
    spelling="logaddexp",
)
softplus = monotone(
    kernels.softplus,
    name="softplus",
    gradient=lambda g, y, x: (g * special.expit(x),),
    spelling="softplus",
    is_convex=True,
)

# The parts of log densities.
declare_op(special.digamma, SMOOTH, kernel=kernels.digamma)
declare_op(special.i1e, SMOOTH)
declare_op(special.i0e, SMOOTH, gradient=lambda g, y, x: (g * (special.i1e(x) - where(x < 0, -y, y)),))
declare_op(
    special.gammaln,
    SMOOTH,
    kernel=kernels.gammaln,
    gradient=lambda g, y, x: (g * special.digamma(x),),
    spelling="lgamma",
)
declare_op(
    special.betaln,
    SMOOTH,
    kernel=kernels.betaln,
    gradient=lambda g, y, a, b: [g * (special.digamma(x) - special.digamma(a + b)) for x in (a, b)],
)
declare_op(special.xlogy, SMOOTH, gradient=lambda g, y, a, x: (g * np.log(x), g * a / x))
declare_op(special.xlog1py, SMOOTH, gradient=lambda g, y, a, x: (g * np.log1p(x), g * a / (1 + x)))
times: Op = declare_op(
    lambda factor, x: np.where(factor == 0, 0.0, factor * x),
    SMOOTH,
    name="times",
    gradient=lambda g, y, factor, x: (g * x, g * factor),
    linear_in=(SECOND,),
)
"""A product in which zero times infinity is zero, as in x log y."""
barrier = declare_op(lambda holds: np.where(holds, 0.0, -np.inf), JUMPING, name="barrier", gradient=_flat)
"""The logarithm of a condition: 0 where it holds, minus infinity elsewhere."""
impossible_as_minus_infinity = declare_op(
    lambda logs: np.fmax(logs, -np.inf),
    SMOOTH,
    name="impossible_as_minus_infinity",
    gradient=lambda g, y, logs: (g,),
)

# Kinks and steps.
declare_op(
    np.absolute,
    KINKED,
    range=_magnitude,
    gradient=lambda g, y, x: (where(x > 0, g, -g),),
    branch=lambda x: x > 0,
    spelling="abs",
    is_convex=True,
)
for _extreme, _is_first in ((np.minimum, np.less_equal), (np.maximum, np.greater_equal)):
    monotone(
        _extreme,
        KINKED,
        keeps_whole=True,
        gradient=lambda g, y, a, b, wins=_is_first: (g * wins(a, b), g * (1 - wins(a, b))),
        branch=np.greater,
        spelling=_extreme.__name__[:3],
    )
for _rounding in (np.floor, np.ceil):
    monotone(_rounding, STAIRCASE, gradient=_flat, branch=_rounding)
declare_op(
    np.floor_divide,
    STAIRCASE,
    range=partial(_quotient_range, np.floor_divide),
    gradient=_flat,
    branch=np.floor_divide,
    divides=True,
)
declare_op(
    np.remainder,
    STAIRCASE,
    range=_remainder_range,
    gradient=lambda g, y, a, b: (g, -g * np.floor_divide(a, b)),
    branch=np.floor_divide,
    divides=True,
)


# Conditions.
def _condition(test: np.ufunc, *, branches: bool) -> str:
    def kernel(*operands: Array) -> Array:
        return test(*operands).astype(np.float32 if operands[0].dtype == np.float32 else float)

    facts = {"range": lambda *parts: TRUTH_VALUES, "gradient": _flat, "branch": test if branches else None}
    return declare_op(test, JUMPING, kernel=kernel, **facts).name


INEQUALITIES = frozenset(
    _condition(test, branches=True) for test in (np.less, np.less_equal, np.greater, np.greater_equal)
)
COMPARISONS = INEQUALITIES | {_condition(test, branches=True) for test in (np.equal, np.not_equal)}
CONDITIONS = COMPARISONS | {
    _condition(test, branches=False) for test in (np.logical_and, np.logical_or, np.logical_not)
}
where: Op = declare_op(
    np.where,
    SMOOTH,  # Its jumps are those of its condition.
    range=lambda condition, *branches: hull(*branches),
    gradient=lambda g, y, condition, a, b: (None, where(condition, g, 0), where(condition, 0, g)),
    linear_in=(slice(1, 3),),
    carries=slice(1, 3),
)
