"""Ops for tail areas on the log scale, which keep their digits where the areas underflow or round to 1."""

import math
from functools import partial

import numpy as np
from scipy import special

from bayescheck.graph.declarations import Operand, Smoothness
from bayescheck.graph.dims import Array
from bayescheck.graph.ops.elementwise import declare_op, differences, monotone, softplus
from bayescheck.graph.ranges import Range

SMOOTH = Smoothness.SMOOTH
_LOG_TINY = -650
_FRACTION_TERMS = 30
"""Enough for every digit, so far out."""


def log_expit(x: Operand) -> Operand:
    return -softplus(-x)


def log_standard_normal(z: Operand) -> Operand:
    return -0.5 * np.square(z) - math.log(2 * math.pi) / 2


def _normal_hazard(z: Operand) -> Operand:
    return math.sqrt(2 / math.pi) / special.erfcx(z / math.sqrt(2))


def _log1mexp(x: Array) -> Array:
    return np.where(x > -math.log(2), np.log(-np.expm1(x)), np.log1p(-np.exp(x)))


def _log_ndtr_between(a: Array, b: Array) -> Array:
    # Of the interval and its mirror image, the one further to the left.
    near, far = special.log_ndtr(np.minimum(b, -a)), special.log_ndtr(np.minimum(a, -b))
    return near + np.log(-np.expm1(far - near))


def _probit_to_logit(x: Array) -> Array:
    tail = special.log_ndtr(-np.abs(x))
    return np.copysign(np.log1p(-np.exp(tail)) - tail, x)


def _log_gamma_density(a: Operand, x: Operand) -> Operand:
    return special.xlogy(a - 1, x) - x - special.gammaln(a)


def _log_gamma_area(is_upper: bool, a: Array, x: Array) -> Array:
    a, x = np.broadcast_arrays(a, x)
    logs = np.asarray(np.log((special.gammaincc if is_upper else special.gammainc)(a, x)))
    is_far = (logs < _LOG_TINY) & (x > 0) & (x < math.inf)
    if is_far.any():
        a, x = a[is_far], x[is_far]
        ratio = 1 / _legendre_fraction(a, x) if is_upper else special.hyp1f1(1, a + 1, x) / a
        logs[is_far] = _log_gamma_density(a, x) + np.log(x * ratio)
    return logs


def _legendre_fraction(a: Array, x: Array) -> Array:
    fraction = x + 2 * _FRACTION_TERMS + 1 - a
    for n in range(_FRACTION_TERMS, 0, -1):
        fraction = x + 2 * n - 1 - a - n * (n - a) / fraction
    return fraction


def log_beta_area(is_upper: bool, a: Array, b: Array, x: Array) -> Array:
    """The log of `betaincc`, or of `betainc`. Where those underflow, by the fraction in DLMF 8.17.22."""
    logs = np.asarray(np.log((special.betaincc if is_upper else special.betainc)(a, b, x)))
    if (is_far := logs < _LOG_TINY).any():
        a, b, x = (np.broadcast_to(array, logs.shape)[is_far] for array in (a, b, x))
        log_front = a * np.log(x) + b * np.log1p(-x) - special.betaln(a, b)
        a, b, x = (b, a, 1 - x) if is_upper else (a, b, x)
        fraction = np.ones(len(x))
        for m in range(_FRACTION_TERMS, -1, -1):
            fraction = 1 + (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2)) / fraction
            fraction = 1 - (a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)) / fraction
        logs[is_far] = np.fmax(log_front - np.log(a * fraction), -np.inf)
    return logs


def _gamma_area_gradient(
    name: str, sign: int, g: Operand, y: Operand, a: Operand, x: Operand
) -> tuple[Operand, Operand]:
    return differences(name, g, y, a, x)[0], sign * g * np.exp(_log_gamma_density(a, x) - y)


log1mexp = monotone(
    _log1mexp, name="log1mexp", within=Range(-math.inf, 0), gradient=lambda g, y, x: (-g / np.expm1(-x),)
)
"""log(1 - exp(x)): from the log of a probability to that of its complement."""
log_invcloglog = monotone(
    lambda x: np.where(x < -40, x, _log1mexp(-np.exp(x))),
    name="log_invcloglog",
    gradient=lambda g, y, x: (g * np.exp(x - np.exp(x) - y),),
)
"""log(1 - exp(-exp(x)))."""

declare_op(special.erfcx, SMOOTH)
monotone(special.log_ndtr, gradient=lambda g, y, x: (g * _normal_hazard(-x),))
monotone(
    special.ndtri,
    within=Range(0, 1),
    gradient=lambda g, y, p: (g * np.exp(-log_standard_normal(y)),),
    spelling="probit",
)
probit_to_logit = monotone(
    _probit_to_logit,
    name="probit_to_logit",
    gradient=lambda g, y, x: (g * _normal_hazard(np.abs(x)) / special.expit(np.abs(y)),),
)
log_ndtr_between = declare_op(
    _log_ndtr_between,
    SMOOTH,
    name="log_ndtr_between",
    gradient=lambda g, y, a, b: (
        -g * np.exp(log_standard_normal(a) - y),
        g * np.exp(log_standard_normal(b) - y),
    ),
)

log_gammainc, log_gammaincc = (
    declare_op(
        partial(_log_gamma_area, sign < 0),
        SMOOTH,
        name=name,
        gradient=partial(_gamma_area_gradient, name, sign),
    )
    for name, sign in (("log_gammainc", 1), ("log_gammaincc", -1))
)
