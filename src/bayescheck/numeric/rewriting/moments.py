"""Stand a few rows in for the many that a MvNormal observes under one covariance.

If the residuals are linear in the data, their density depends only on the data's means and covariances.
So p columns of data need p + 1 rows, at the corners of a simplex that has the same.
"""

from dataclasses import replace

import numpy as np

from bayescheck.distributions.multivariate import MvNormal
from bayescheck.graph import Array, Constant, Dim, Expression, Variable, cell_count, fold, shape_of, walk
from bayescheck.model import Random
from bayescheck.model.preparation import cut
from bayescheck.numeric.evaluate import constant_value


def with_fewer_rows(variable: Random) -> Random:
    """An observed variable with the same log density in all, but not row by row."""
    if variable.family is not MvNormal or variable.observed is None or not variable.plate:
        return variable
    row = Dim("row", np.arange(cell_count(variable.plate)))
    flat = cut(variable, row.labels, row, variable.name)
    value, arguments = flat.value, flat.distribution.arguments

    def is_open(node: Expression) -> bool:
        return row in node.dims and node.varies

    nodes = [node for node in walk([value, *arguments.values()], descend=is_open) if row in node.dims]
    if any(node.varies and row in node.along for node in nodes):
        return variable
    tables = {x: constant_value(x, _row_first(x, row)).reshape(len(row), -1) for x in nodes if not x.varies}
    # Rows are pooled only with those that agree in all that the residuals are not linear in.
    held = set(walk([x for name, x in arguments.items() if name != "mu"], descend=is_open))
    for node in (node for node in nodes if node.varies):
        with_rows = [child for child in node.children if row in child.dims and child not in held]
        if with_rows and not node.linear_operands([child in with_rows for child in node.children]):
            held.update(walk(with_rows[: 1 if node.op == "multiply" else None], descend=is_open))
        if held.issuperset(with_rows):
            held.add(node)
    linear = [x for x in tables if x not in held]
    keys = np.hstack([np.zeros((len(row), 1)), *(table for x, table in tables.items() if x in held)])
    _, firsts, strata = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    data = np.hstack([tables[x] for x in linear])
    corners = data.shape[1] + 1
    if 2 * corners * len(firsts) > len(row) or not np.isfinite(data).all():
        return variable
    weights = np.ones(len(row)) if variable.counts is None else variable.counts.ravel()
    members = np.split(np.argsort(strata, kind="stable"), np.cumsum(np.bincount(strata))[:-1])
    points = np.vstack([_simplex(data[own], weights[own]) for own in members])
    few = Dim(f"{variable.name}_case", np.arange(len(points)))
    parts = np.split(points, np.cumsum([tables[x].shape[1] for x in linear])[:-1], axis=1)
    tables = {x: table[firsts.repeat(corners)] for x, table in tables.items()} | dict(
        zip(linear, parts, strict=True)
    )

    def shortened(node: Expression, children: list[Expression]) -> Expression:
        if node in tables:
            dims = (few, *_row_first(node, row)[1:])
            return Constant(tables[node].reshape(shape_of(dims)), dims)
        return node.with_children(children, lambda dim: few if dim is row else dim) if is_open(node) else node

    return replace(
        flat,
        node=Variable(variable.name, (few, *variable.event_dims)),
        distribution=flat.distribution.mapped(lambda x: fold(x, shortened, descend=is_open)),
        observed=tables[value],
        counts=np.bincount(strata, weights).repeat(corners) / corners,
    )


def _row_first(node: Expression, row: Dim) -> tuple[Dim, ...]:
    return (row, *(dim for dim in node.dims if dim is not row))


def _simplex(data: Array, weights: Array) -> Array:
    """One row more than there are columns, with the weighted means and covariances of `data`."""
    size, shares = data.shape[1], weights / weights.sum()
    means = shares @ data
    spread = np.linalg.qr(np.sqrt(shares)[:, None] * (data - means), mode="r")
    contrasts = np.linalg.qr(np.ones((size + 1, 1)), mode="complete").Q[:, 1 : len(spread) + 1]
    return means + np.sqrt(size + 1) * contrasts @ spread
