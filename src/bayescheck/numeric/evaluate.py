"""Evaluate expressions on a batch of states."""

from collections.abc import Mapping

import numpy as np

from bayescheck.graph import Array, Dims, Expression, aligner, shape_of
from bayescheck.graph.program import Program

type Values = Mapping[str, Array]


def evaluate(expression: Expression, values: Values | None = None, dims: Dims | None = None) -> Array:
    """The value of `expression`, along its own dims or broadcastable to `dims`, then the batch axis."""
    (result,) = Program([expression])(values or {})
    return result if dims is None else aligner(expression.dims, dims)(result)


def constant_value(expression: Expression, dims: Dims | None = None) -> Array:
    """The value of an expression with no variables, shaped by `dims` and without a batch axis."""
    dims = expression.dims if dims is None else dims
    return np.broadcast_to(evaluate(expression, dims=dims)[..., 0], shape_of(dims))
