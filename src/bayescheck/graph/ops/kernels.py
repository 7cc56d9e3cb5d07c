"""Special functions from NumPy's SIMD operations, where SciPy's take one number at a time.

Single precision serves only gradients, which steer a proposal and never judge one, so there they are rough.
"""

import math

import numpy as np
from scipy import special

from bayescheck.graph.dims import Array

_WORTH_MANY_CALLS = 2_000
_STIRLING = (-691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


def expit(x: Array) -> Array:
    result = np.negative(x, dtype=np.result_type(x, np.float32))
    return np.divide(1, np.add(np.exp(result, out=result), 1, out=result), out=result)


def _log1p_exp(x: Array) -> Array:
    small = np.exp(x)
    return np.log(1 + small) if small.dtype == np.float32 else np.log1p(small)


def softplus(x: Array) -> Array:
    return np.maximum(x, 0) + _log1p_exp(-np.abs(x))


def logaddexp(a: Array, b: Array) -> Array:
    larger = np.maximum(a, b)
    return larger + _log1p_exp(np.fmin(np.minimum(a, b) - larger, 0))


def _are_many_within(x: Array, lower: float, upper: float) -> bool:
    return np.size(x) >= _WORTH_MANY_CALLS and bool(lower < x.min() and x.max() < upper)


def gammaln(x: Array) -> Array:
    """Stirling's series at x + 8, right to about 1e-14."""
    if not _are_many_within(x, 0, 1e30) or x.dtype != float:
        return special.gammaln(x)
    ends, shifted = x * (x + 7), x + 8
    series, inverse_square = np.array(_STIRLING[0]), 1 / np.square(shifted)
    for coefficient in _STIRLING[1:]:
        series = series * inverse_square + coefficient
    rising = ends * (ends + 6) * (ends + 10) * (ends + 12)
    return (
        (shifted - 0.5) * np.log(shifted)
        - shifted
        + series / shifted
        + math.log(2 * math.pi) / 2
        - np.log(rising)
    )


def betaln(a: Array, b: Array) -> Array:
    # At larger shapes, the difference would lose digits that SciPy keeps.
    is_plain = _are_many_within(total := a + b, 0, 1e4) and a.min() > 0 and b.min() > 0
    return gammaln(a) + gammaln(b) - gammaln(total) if is_plain else special.betaln(a, b)


def digamma(x: Array) -> Array:
    if not _are_many_within(x, 0, 1e18) or x.dtype != np.float32:
        return special.digamma(x)
    middle = x + 1.5
    return np.log(middle + 1 / (24 * middle + 3.5 / middle)) - 1 / x - 1 / (x + 1)
