"""Cells that no unknown can move, such as the control in `rate / rate["control"]`.

By their draws alone, they cannot be told from cells that only a rare event moves.
"""

import numpy as np

from bayescheck.distributions.constraints import Correlations
from bayescheck.graph import Array, Expression, Variable, expand, flattened, fold, shape_of, where
from bayescheck.graph.matrices import Cholesky, identity, lower_triangle
from bayescheck.model import Model
from bayescheck.numeric.evaluate import evaluate
from bayescheck.results.precision import FEW_HITS, Average

_ARITHMETIC = {"add", "subtract", "negative", "multiply", "divide", "sum", "mean", "log"}


def with_constants(found: Average, series: Array, expression: Expression, model: Model) -> Average:
    """`found`, the average of `series`, with no error and nothing withheld in the constant cells."""
    may_be = (series[:, 0] == series[:, -1]) & np.isin(found.reasons, ["", FEW_HITS])
    if not may_be.any():
        return found
    values = _constant_cells(model, expression)
    is_constant = may_be & (values == series[:, 0])
    is_constant[is_constant] = [(series[cell] == values[cell]).all() for cell in np.flatnonzero(is_constant)]
    return Average(
        np.where(is_constant, values, found.mean),
        np.where(is_constant, 0, found.mcse),
        found.has_sd | is_constant,
        np.where(is_constant, np.array("", object), found.reasons),
    )


@np.errstate(all="ignore")
def _constant_cells(model: Model, expression: Expression) -> Array:
    """The value of each cell that algebra alone fixes, and NaN for the others.

    Whatever is not plain arithmetic is given random values twice, and such a cell comes out the same.
    """
    rng = np.random.default_rng(0)

    def is_arithmetic(node: Expression) -> bool:
        return not node.varies or node.moves_cells or node.op in _ARITHMETIC

    def visit(node: Expression, parts: list[Array]) -> Array:
        if is_arithmetic(node):
            return node.kernel()(*parts)
        return evaluate(_stand_in(model, node), {"free": rng.uniform(1, 2, (*shape_of(node.dims), 2))})

    values = flattened(fold(expression, visit, descend=is_arithmetic), expression.dims)
    return np.where(values[:, 0] == values[:, -1], values[:, 0], np.nan)


def _stand_in(model: Model, node: Expression) -> Expression:
    """The variable `free`, but for the cells of a matrix that its shape fixes."""
    free: Expression = Variable("free", node.dims)
    if isinstance(node, Cholesky):
        free = free * lower_triangle(node.rows, node.columns)
    elif isinstance(node, Variable) and isinstance(model.random[node.name].support, Correlations):
        free = where(identity(*node.dims[-2:]), 1, free)
    return expand(free, node.dims)
