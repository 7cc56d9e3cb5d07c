"""Shorten a sum of squared residuals from one term a row to one a coefficient.

If the residuals are r = C v + c, with constants C and c, then |r| = |R (v, 1)| for the triangular factor R
of (C, c). Unlike expanding the square, this loses no digits.
"""

import numpy as np

from bayescheck.graph import (
    Array,
    Constant,
    Dim,
    Expression,
    Variable,
    cell_count,
    fold,
    shape_of,
    sum_along,
    walk,
)
from bayescheck.numeric.evaluate import evaluate

_MOST_CELLS = 20_000_000
# Probing with so large a power of two makes the offset c vanish in rounding, and scales back exactly.
_PROBE = 2.0**200


def short_residuals(residuals: Expression, weights: Array) -> Expression | None:
    """A few residuals whose squares sum to those of these times `weights`, if that saves work."""
    (row,) = residuals.dims

    def has_rows(node: Expression) -> bool:
        return row in node.dims

    nodes = list(walk([residuals], descend=has_rows))
    inputs = [node for node in nodes if not has_rows(node) and node.varies]
    ends = np.cumsum([cell_count(node.dims) for node in inputs], dtype=int)
    size = int(ends[-1]) if inputs else 0
    is_worthwhile = 0 < size * (size + 1) < len(row) and size * len(row) <= _MOST_CELLS
    if (
        not is_worthwhile
        or weights.min() < 0
        or not all(
            node.linear_operands([c.varies for c in node.children])
            for node in nodes
            if has_rows(node) and node.varies
        )
    ):
        return None

    def probed(node: Expression, children: list[Expression]) -> Expression:
        return (
            Variable(str(inputs.index(node)), node.dims) if node in inputs else node.with_children(children)
        )

    probes = np.split(_PROBE * np.eye(size, size + 1), ends[:-1])
    values = {str(i): probe.reshape(*shape_of(inputs[i].dims), -1) for i, probe in enumerate(probes)}
    table = evaluate(fold(residuals, probed, descend=has_rows), values)
    table = np.column_stack([(table[:, :-1] - table[:, -1:]) / _PROBE, table[:, -1]])
    if not np.isfinite(table).all():
        return None
    *columns, offset = np.split(np.linalg.qr(np.sqrt(weights)[:, None] * table, mode="r"), ends, axis=1)
    short = Dim("residual", np.arange(size + 1))
    total: Expression = Constant(offset[:, 0], (short,))
    for node, column in zip(inputs, columns, strict=True):
        part = Constant(column.reshape(len(short), *shape_of(node.dims)), (short, *node.dims)) * node
        total = total + sum_along(part, node.dims)
    return total
