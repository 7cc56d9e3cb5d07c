"""Arrays of numbers that neither underflow nor overflow, and that keep their distance from 1.

A draw from Gamma(0.001, 1) is typically 1e-400, and one from Beta(0.01, 0.01) may be 1 - 1e-50. Both need
more than a float. A `Scaled` is a float with an unbounded exponent, and an `Extended` is the unevaluated sum
of two of them, as in double-double arithmetic. NumPy's ufuncs work on it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from bayescheck.expressions import Array, Operand
from bayescheck.expressions.ranges import COMPARISONS

_NEAR = 2.0**-26
"""Results this near 1 are worked out as 1 plus a difference."""
_TINY, _HUGE = 1e-300, 1e300


@dataclass(frozen=True)
class Scaled:
    """`mantissa * 2 ** exponent`. Zero has the exponent minus infinity."""

    mantissa: Array
    exponent: Array

    @classmethod
    def of(cls, number: Operand, exponent: Operand = 0.0) -> "Scaled":
        mantissa, shift = np.frexp(np.asarray(number, float))
        return cls(mantissa, np.where(mantissa == 0, -np.inf, exponent + shift))

    @classmethod
    def exp(cls, log: Array) -> "Scaled":
        is_far, power = np.isfinite(log) & (np.abs(log) > 700), log / math.log(2)
        return cls.of(np.where(is_far, 2 ** (power % 1), np.exp(log)), np.where(is_far, np.floor(power), 0))

    def log(self) -> Array:
        far = np.log(self.mantissa) + np.where(self.mantissa == np.inf, 0, self.exponent) * math.log(2)
        return np.where(np.abs(self.exponent) < 1000, np.log(self.floats()), far)

    def floats(self, unit: Operand = 0.0) -> Array:
        """In units of `2 ** unit`."""
        return np.ldexp(self.mantissa, np.fmin(np.fmax(self.exponent - unit, -1100), 1100).astype(np.intc))

    def __neg__(self) -> "Scaled":
        return Scaled(-self.mantissa, self.exponent)

    def __add__(self, other: "Scaled") -> "Scaled":
        top = np.fmax(self.exponent, other.exponent)
        return Scaled.of(self.floats(top) + other.floats(top), top)

    def __mul__(self, other: "Scaled") -> "Scaled":
        return Scaled.of(self.mantissa * other.mantissa, self.exponent + other.exponent)

    def __truediv__(self, other: "Scaled") -> "Scaled":
        return Scaled.of(self.mantissa / other.mantissa, self.exponent - other.exponent)

    def where(self, condition: Array, other: "Scaled") -> "Scaled":
        return Scaled(
            np.where(condition, self.mantissa, other.mantissa),
            np.where(condition, self.exponent, other.exponent),
        )


_ZERO = Scaled.of(0.0)


@dataclass(frozen=True, eq=False)
class Extended(NDArrayOperatorsMixin):
    """`high + low`, where `low` is below the last digit of `high`."""

    high: Scaled
    low: Scaled = _ZERO

    @classmethod
    def of(cls, number: Operand) -> "Extended":
        return number if isinstance(number, Extended) else cls(Scaled.of(number))

    @property
    def arrays(self) -> tuple[Array, ...]:
        """The four arrays that it is made of, all of one shape."""
        return np.broadcast_arrays(
            self.high.mantissa, self.high.exponent, self.low.mantissa, self.low.exponent
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.arrays[0].shape

    def __getitem__(self, index: Any) -> "Extended":
        return rearranged(lambda array: array[index], self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Operand) -> Any:
        if method != "__call__" or ufunc.__name__ not in OPERATIONS:
            return NotImplemented
        with np.errstate(all="ignore"):
            return OPERATIONS[ufunc.__name__](*map(Extended.of, inputs))


type Numbers = Array | Extended


def rearranged(move: Callable[..., Any], *numbers: Operand) -> Any:
    """Apply a function that only moves, picks or repeats entries."""
    if not any(isinstance(each, Extended) for each in numbers):
        return move(*numbers)
    moved = [move(*arrays) for arrays in zip(*(Extended.of(each).arrays for each in numbers), strict=True)]
    return Extended(Scaled(*moved[:2]), Scaled(*moved[2:]))


def chosen(condition: Array, then: Operand, otherwise: Operand) -> Any:
    return rearranged(partial(np.where, condition), then, otherwise)


@np.errstate(all="ignore")
def floats(numbers: Numbers) -> Array:
    """The nearest floats, which may be 0 or infinite."""
    return numbers.high.floats() if isinstance(numbers, Extended) else numbers


def finite_floats(numbers: Numbers) -> Array:
    """The nearest floats, short of underflow and overflow."""
    if not isinstance(numbers, Extended):
        return numbers
    mantissa = numbers.high.mantissa
    inside = np.sign(mantissa) * np.clip(np.abs(floats(numbers)), _TINY, _HUGE)
    return np.where(np.isinf(mantissa), mantissa, inside)


def reduced(function: Callable[[Any, Any], Any], numbers: Any, axis: int) -> Any:
    """Combine the entries along `axis` by halves, keeping it with length 1."""
    numbers = rearranged(lambda array: np.moveaxis(array, axis, 0), numbers)
    while (length := numbers.shape[0]) > 1:
        pairs = function(numbers[: length // 2], numbers[length // 2 : length // 2 * 2])
        numbers = rearranged(lambda *parts: np.concatenate(parts), pairs, numbers[length // 2 * 2 :])
    return rearranged(lambda array: np.moveaxis(array, 0, axis), numbers)


def _two_sum(a: Scaled, b: Scaled) -> Extended:
    """The rounded sum, and exactly what the rounding lost (Dekker)."""
    is_larger = a.exponent >= b.exponent
    large, small = a.where(is_larger, b), b.where(is_larger, a)
    aligned = small.floats(large.exponent)
    total = large.mantissa + aligned
    lost = Scaled.of(aligned - (total - large.mantissa), large.exponent)
    lost = small.where(large.exponent - small.exponent > 60, lost)
    return Extended(Scaled.of(total, large.exponent), lost.where(np.isfinite(total), _ZERO))


def _corrected(high: Scaled, correction: Scaled) -> Extended:
    # Beside zero or infinity, a first-order correction has no meaning.
    return _two_sum(high, correction.where(np.isfinite(correction.mantissa), _ZERO))


def _add(a: Extended, b: Extended) -> Extended:
    highs = _two_sum(a.high, b.high)
    return _corrected(highs.high, highs.low + (a.low + b.low))


def _multiply(a: Extended, b: Extended) -> Extended:
    return _corrected(a.high * b.high, a.high * b.low + a.low * b.high)


def _divide(a: Extended, b: Extended) -> Extended:
    quotient = a.high / b.high
    plain = _corrected(quotient, (a.low + -quotient * b.low) / b.high)
    return chosen(np.abs(quotient.floats() - 1) < _NEAR, 1 + Extended((a - b).high / b.high), plain)


def _exp(x: Extended) -> Extended:
    nearest = x.high.floats()
    expm1 = x.high.where(np.abs(nearest) < 1e-20, Scaled.of(np.expm1(nearest)))
    power = Scaled.exp(nearest)
    plain = _corrected(power, power * x.low.where(x.low.exponent < -20, _ZERO))
    return chosen(np.abs(nearest) < _NEAR, 1 + Extended(expm1), plain)


def _log(x: Extended) -> Extended:
    return _corrected(Scaled.of(x.high.log()), x.low / x.high)


def _power(base: Extended, exponent: Extended) -> Extended:
    plain = np.power(finite_floats(base), finite_floats(exponent))
    sign = np.power(np.sign(base.high.mantissa), finite_floats(exponent))
    general = sign * np.exp(exponent * np.log(np.abs(base)))
    # The plain power is exact for whole numbers, and knows the conventions such as 0 ** 0.
    is_ordinary = (np.abs(base.high.exponent) < 900) & (np.abs(np.log(np.abs(plain))) < 600)
    is_ordinary &= np.abs(plain - 1) > _NEAR
    return chosen(is_ordinary | np.isnan(general.high.mantissa), plain, general)


def _expit(x: Extended) -> Extended:
    odds = np.exp(-np.abs(x))
    lesser = odds / (1 + odds)
    return chosen(x.high.mantissa > 0, 1 - lesser, lesser)


def _order(a: Extended, b: Extended) -> Array:
    """A float with the sign of `a - b`; 0 for two like infinities."""
    is_same_infinity = np.isinf(a.high.mantissa) & (a.high.mantissa == b.high.mantissa)
    return np.where(is_same_infinity, 0, ((a.high + -b.high) + (a.low + -b.low)).mantissa)


def _comparison(name: str) -> Callable[[Extended, Extended], Array]:
    return lambda a, b: getattr(np, name)(_order(a, b), 0)


OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": _add,
    "subtract": lambda a, b: a + -b,
    "negative": lambda x: Extended(-x.high, -x.low),
    "absolute": lambda x: chosen(x.high.mantissa < 0, -x, x),
    "multiply": _multiply,
    "square": lambda x: x * x,
    "divide": _divide,
    "power": _power,
    "sqrt": lambda x: x**0.5,
    "exp": _exp,
    "log": _log,
    "log1p": lambda x: np.log(1 + x),
    "expit": _expit,
    "logit": lambda x: np.log(x) - np.log(1 - x),
    "minimum": lambda a, b: chosen((a <= b) | np.isnan(a.high.mantissa), a, b),
    "maximum": lambda a, b: chosen((a >= b) | np.isnan(a.high.mantissa), a, b),
    **{name: _comparison(name) for name in COMPARISONS},
}
"""By the name of the ufunc."""
