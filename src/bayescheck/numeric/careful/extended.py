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
from scipy.special import log_expit, ndtri_exp

from bayescheck.graph import COMPARISONS, Array, Operand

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
        exponent = np.where(np.isfinite(log) & (np.abs(log) > 700), np.floor(log / math.log(2)), 0)
        rest = log - exponent * math.log(2)
        return cls.of(np.exp(np.where(exponent == 0, log, rest.clip(0, math.log(2)))), exponent)

    def log(self) -> Array:
        is_ordinary = np.abs(self.exponent) < 1000
        unit = np.where(is_ordinary | ~np.isfinite(self.exponent), 0, self.exponent)
        return np.log(self.floats(unit)) + unit * math.log(2)

    def floats(self, unit: Operand = 0.0) -> Array:
        """The nearest floats, in units of `2 ** unit`."""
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
    def shape(self) -> tuple[int, ...]:
        return self.high.mantissa.shape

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
    extended = list(map(Extended.of, numbers))

    def moved(parts: list[Scaled]) -> Scaled:
        shaped = [
            (np.broadcast_to(part.mantissa, each.shape), np.broadcast_to(part.exponent, each.shape))
            for part, each in zip(parts, extended, strict=True)
        ]
        return Scaled(*(move(*arrays) for arrays in zip(*shaped, strict=True)))

    high = moved([each.high for each in extended])
    return Extended(high) if _are_short(*extended) else Extended(high, moved([each.low for each in extended]))


def _are_short(*numbers: Extended) -> bool:
    """Whether none has a low part, which saves most of the work."""
    return all(each.low is _ZERO for each in numbers)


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
    return highs if _are_short(a, b) else _corrected(highs.high, highs.low + (a.low + b.low))


def _multiply(a: Extended, b: Extended) -> Extended:
    product = a.high * b.high
    return Extended(product) if _are_short(a, b) else _corrected(product, a.high * b.low + a.low * b.high)


def _divide(a: Extended, b: Extended) -> Extended:
    quotient = a.high / b.high
    plain = (
        Extended(quotient) if _are_short(a, b) else _corrected(quotient, (a.low + -quotient * b.low) / b.high)
    )
    is_near = np.abs(quotient.floats() - 1) < _NEAR
    return _patched(plain, is_near, lambda a, b: 1 + Extended((a - b).high / b.high), a, b)


def _exp(x: Extended) -> Extended:
    nearest = x.high.floats()
    power = Scaled.exp(nearest)
    plain = (
        Extended(power)
        if _are_short(x)
        else _corrected(power, power * x.low.where(x.low.exponent < -20, _ZERO))
    )
    return _patched(plain, np.abs(nearest) < _NEAR, lambda x: 1 + x * (1 + x.high.floats() / 2), x)


def _log(x: Extended) -> Extended:
    log = Scaled.of(x.high.log())
    return Extended(log) if _are_short(x) else _corrected(log, x.low / x.high)


def _patched(plain: Extended, is_due: Array, better: Callable[..., Extended], *operands: Extended) -> Any:
    """`plain`, with `better` of the operands in the entries that need it."""
    if not is_due.any():
        return plain

    def scattered(array: Array, entries: Array) -> Array:
        array = array.copy()
        array[is_due] = entries
        return array

    picked = (rearranged(lambda array: np.broadcast_to(array, is_due.shape)[is_due], x) for x in operands)
    return rearranged(scattered, plain, better(*picked))


def _power(base: Extended, exponent: Extended) -> Extended:
    plain = np.power(finite_floats(base), finite_floats(exponent))
    sign = np.power(np.sign(base.high.mantissa), finite_floats(exponent))
    general = sign * np.exp(exponent * np.log(np.abs(base)))
    # The plain power is exact for whole numbers, and knows the conventions such as 0 ** 0.
    is_ordinary = (np.abs(base.high.exponent) < 900) & (np.abs(np.log(np.abs(plain))) < 600)
    is_ordinary &= np.abs(plain - 1) > _NEAR
    return chosen(is_ordinary | np.isnan(general.high.mantissa), plain, general)


def _expit(x: Extended) -> Extended:
    nearest = x.high.floats()
    lesser, is_high = Scaled.exp(log_expit(-np.abs(nearest))), nearest > 0
    plain = _two_sum(Scaled.of(is_high), (-lesser).where(is_high, lesser))
    return _patched(plain, np.abs(nearest) < _NEAR, lambda x: 0.5 + x / 4, x)


def _logit(x: Extended) -> Extended:
    complement = Scaled.of(1 - x.high.floats()) + -x.low
    return Extended.of((x.high / complement).log())


def _probit(x: Extended) -> Extended:
    is_high = x.high.floats() > 0.5
    return Extended.of(np.where(is_high, -1, 1) * ndtri_exp(chosen(is_high, 1 - x, x).high.log()))


def _order(a: Extended, b: Extended) -> Array:
    """A float with the sign of `a - b`; 0 for two like infinities."""
    is_same_infinity = np.isinf(a.high.mantissa) & (a.high.mantissa == b.high.mantissa)
    gap = a.high + -b.high
    return np.where(is_same_infinity, 0, (gap if _are_short(a, b) else gap + (a.low + -b.low)).mantissa)


def _comparison(name: str) -> Callable[[Extended, Extended], Array]:
    return lambda a, b: getattr(np, name)(_order(a, b), 0)


OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": _add,
    "subtract": lambda a, b: a + -b,
    "negative": lambda x: Extended(-x.high, _ZERO if _are_short(x) else -x.low),
    "absolute": lambda x: chosen(x.high.mantissa < 0, -x, x),
    "multiply": _multiply,
    "square": lambda x: x * x,
    "divide": _divide,
    "power": _power,
    "sqrt": lambda x: x**0.5,
    "exp": _exp,
    "log": _log,
    "log1p": lambda x: np.log(1 + x),
    "softplus": lambda x: np.log(1 + np.exp(x)),
    "logaddexp": lambda a, b: np.log(np.exp(a) + np.exp(b)),
    "expit": _expit,
    "logit": _logit,
    "ndtri": _probit,
    "minimum": lambda a, b: chosen((a <= b) | np.isnan(a.high.mantissa), a, b),
    "maximum": lambda a, b: chosen((a >= b) | np.isnan(a.high.mantissa), a, b),
    **{name: _comparison(name) for name in COMPARISONS},
}
"""The function on `Extended` numbers for each ufunc, by name."""
