"""The PyTensor function for each of the graph's ops, in a form that is stable without rewrites."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

type Tensor = Any


def _indicator(test: Callable[..., Tensor]) -> Callable[..., Tensor]:
    # To PyTensor, the sum of two booleans is their OR.
    return lambda *operands: test(*operands).astype("float64")


def _log_add(a: Tensor, b: Tensor) -> Tensor:
    """`pt.logaddexp` is stable only after rewrites, which an interpreted graph does not get."""
    is_first = pt.gt(a, b)  # With `maximum` and `abs`, the slope at a tie would be wrong.
    larger, smaller = pt.switch(is_first, a, b), pt.switch(is_first, b, a)
    return larger + pt.log1p(pt.exp(smaller - _unless_infinite(larger)))


def logsumexp(x: Tensor, axis: int) -> Tensor:
    top = disconnected_grad(_unless_infinite(x.max(axis, keepdims=True)))
    return pt.log(pt.exp(x - top).sum(axis)) + top.squeeze(axis)


def _unless_infinite(shift: Tensor) -> Tensor:
    return pt.switch(pt.isinf(shift), 0, shift)


def _probit_to_logit(x: Tensor) -> Tensor:
    sign = pt.switch(x > 0, 1, -1)
    tail = pt.log(pt.erfcx(sign * x / np.sqrt(2)) / 2) - x**2 / 2
    return sign * (pt.log1p(-pt.exp(tail)) - tail)


PARTIAL = {
    "log",
    "log1p",
    "sqrt",
    "logit",
    "ndtri",
    "power",
    "divide",
    "floor_divide",
    "remainder",
    "select",
    "cholesky",
    "recursion",
}
"""The ops that are undefined for some operands."""
FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "negative": operator.neg,
    "absolute": pt.abs,
    "exp": pt.exp,
    "log": pt.log,
    "log1p": pt.log1p,
    "expm1": pt.expm1,
    "softplus": pt.softplus,
    "gammaln": pt.gammaln,
    "sin": pt.sin,
    "cos": pt.cos,
    "tanh": pt.tanh,
    "square": pt.square,
    "logaddexp": _log_add,
    "floor": pt.floor,
    "ceil": pt.ceil,
    "sqrt": pt.sqrt,
    "logit": lambda p: pt.log(p) - pt.log1p(-p),
    "ndtri": lambda p: -np.sqrt(2) * pt.erfcinv(2 * p),
    "probit_to_logit": _probit_to_logit,
    "expit": pt.sigmoid,
    "minimum": pt.minimum,
    "maximum": pt.maximum,
    "where": lambda condition, then, otherwise: pt.switch(pt.neq(condition, 0), then, otherwise),
    "less": _indicator(pt.lt),
    "less_equal": _indicator(pt.le),
    "greater": _indicator(pt.gt),
    "greater_equal": _indicator(pt.ge),
    "equal": _indicator(pt.eq),
    "not_equal": _indicator(pt.neq),
    "logical_and": _indicator(lambda a, b: pt.neq(a, 0) & pt.neq(b, 0)),
    "logical_or": _indicator(lambda a, b: pt.neq(a, 0) | pt.neq(b, 0)),
    "logical_not": _indicator(lambda a: pt.eq(a, 0)),
}
