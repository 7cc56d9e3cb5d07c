"""Shorten a sum of squared residuals from one term a row to one a coefficient.

If the residuals are r = C v + c, with constants C and c, then |r| = |R (v, 1)| for the triangular factor R
of (C, c). Unlike expanding the square, this loses no digits. Group effects, of which each row reads one cell,
are swept out first, all groups at once, so that R keeps their block structure.
"""

import numpy as np

from bayescheck.graph import (
    Array,
    Constant,
    Dim,
    Dims,
    Expression,
    Variable,
    cell_count,
    numbered,
    shape_of,
    substitute,
    sum_along,
    sum_by,
    walk,
)
from bayescheck.graph.dependence import NONE, Dependence, least_and_greatest
from bayescheck.numeric.evaluate import evaluate

_MOST_CELLS = 20_000_000
_MOST_GROUP_EFFECTS = 6
# Probing with so large a power of two makes the offset c vanish in rounding, and scales back exactly.
_PROBE = 2.0**200


def short_residuals(residuals: Expression, weights: Array) -> list[Expression] | None:
    """Fewer residuals whose squares sum to those of these times `weights`, if that saves work."""
    (row,) = residuals.dims

    def has_rows(node: Expression) -> bool:
        return row in node.dims and node.varies

    nodes = list(walk([residuals], descend=has_rows))
    inputs = [node for node in nodes if node.varies and not has_rows(node)]
    is_linear = all(
        node.linear_operands([x.varies for x in node.children]) for node in nodes if has_rows(node)
    )
    if not inputs or weights.min() < 0 or not is_linear:
        return None
    names = {node: Variable(str(number), node.dims) for number, node in enumerate(inputs)}
    linear = substitute(residuals, {}, dict(names))
    plate = max((node.dims for node in inputs), key=cell_count)
    local = [node for node in inputs if plate and node.dims == plate]
    group, has_others = Dependence({names[x].name: numbered(plate) for x in local}, least_and_greatest).sole(
        [linear], (row,)
    )
    if has_others.any() or group.min() == NONE or len(local) > _MOST_GROUP_EFFECTS:
        local = []
    shared = [node for node in inputs if node not in local]
    size = sum(cell_count(node.dims) for node in shared) + len(local)
    if (size + 1) * (size + len(local) * cell_count(plate) // 2) >= len(row) or size * len(row) > _MOST_CELLS:
        return None
    table = np.sqrt(weights)[:, None] * _design(linear, [names[x] for x in local], [names[x] for x in shared])
    if not np.isfinite(table).all():
        return None
    short = []
    for column in range(len(local)):
        own = table[:, column]
        norms = np.sqrt(np.bincount(group, own**2, cell_count(plate)))
        unit = own / np.where(norms > 0, norms, 1)[group]
        rows = sum_by(group[:, None], unit[:, None] * table[:, column:], cell_count(plate))
        table[:, column:] -= unit[:, None] * rows[group]
        short.append(_combination(rows, plate, local[column:], shared))
    rest = np.linalg.qr(table[:, len(local) :], mode="r")
    return [*short, _combination(rest, (Dim("residual", np.arange(len(rest))),), [], shared)]


def _design(linear: Expression, local: list[Variable], shared: list[Variable]) -> Array:
    """A column for each group effect, one for each cell of the others, and then the offset."""
    ends = np.cumsum([1] * len(local) + [cell_count(variable.dims) for variable in shared])
    probes = np.split(_PROBE * np.eye(ends[-1], ends[-1] + 1), ends[:-1])
    values = {
        v.name: np.broadcast_to(probe, (cell_count(v.dims), probe.shape[1])).reshape(*shape_of(v.dims), -1)
        for v, probe in zip([*local, *shared], probes, strict=True)
    }
    table = evaluate(linear, values)
    return np.column_stack([(table[:, :-1] - table[:, -1:]) / _PROBE, table[:, -1]])


def _combination(rows: Array, dims: Dims, local: list[Expression], shared: list[Expression]) -> Expression:
    """The residuals along `dims` whose coefficients are `rows`, in the order of the design's columns."""
    shape, ends = (
        shape_of(dims),
        np.cumsum([1] * len(local) + [cell_count(node.dims) for node in shared], dtype=int),
    )
    *columns, offset = np.split(rows, ends, axis=1)
    total: Expression = Constant(offset.reshape(shape), dims)
    for node, column in zip([*local, *shared], columns, strict=True):
        if node in local:
            total = total + Constant(column.reshape(shape), dims) * node
        else:
            total = total + sum_along(
                Constant(column.reshape(*shape, *shape_of(node.dims)), dims + node.dims) * node, node.dims
            )
    return total
