"""Coordinates in which a prior's cells are independent, for a sampler to use in place of the usual ones."""

import numpy as np
from scipy.special import expit

from bayescheck.distributions.constraints import total
from bayescheck.graph import Constant, Dim, Expression, Select, Stack, Variable, expand, where
from bayescheck.graph.matrices import Diagonal, Solve, cholesky, product
from bayescheck.model import Random
from bayescheck.numeric.transforms import Transform, coordinate_for


def score_transform(variable: Random, u: Variable) -> Transform:
    """Correlated vectors as their standard scores `u`."""
    (rows, columns), (*_, centre, matrix) = variable.distribution.own_dims, variable.distribution.operands
    factor = cholesky(matrix, rows, columns)
    value = expand(centre + product(factor, u, rows, columns), variable.dims)
    log_jacobian = total(np.log(np.abs(Diagonal(factor, rows, columns))), rows)
    return Transform(
        u, value, log_jacobian, expand(Solve(factor, variable.node - centre, rows, columns, rows), u.dims)
    )


def split_transform(variable: Random) -> Transform:
    """A Dirichlet's shares as a binary tree of splits, each on the logit scale.

    Under a Dirichlet the splits are independent, which log ratios are not. Node j of the tree has the
    children 2j and 2j + 1, and the k shares are the nodes from k on.
    """
    event = variable.dims[-1]
    size, depth = len(event), (2 * len(event) - 1).bit_length() - 1
    splits, levels = Dim(f"{event.name}'", np.arange(1, size)), Dim("level", np.arange(depth))
    u = coordinate_for(variable, (*variable.plate, splits))
    path = np.arange(size, 2 * size)[:, None] >> levels.labels
    sides = Dim("side", np.arange(2))
    log_splits = Stack(sides, [np.log(expit(u)), np.log(expit(-u))])
    keys = [Constant(key, (event, levels)) for key in (path % 2, np.maximum(path // 2, 1))]
    log_shares = total(
        Constant(path > 1, (event, levels)) * Select(log_splits, (sides, splits), keys), levels
    )

    nodes = Dim("node", np.arange(1, 2 * size))

    def child(masses: Expression, parents: Dim, side: int) -> Expression:
        return Select(
            masses, (nodes,), [Constant(np.minimum(2 * parents.values + side, 2 * size - 1), (parents,))]
        )

    leaves = Select(
        variable.node, (event,), [Constant(event.values[np.maximum(nodes.labels - size, 0)], (nodes,))]
    )
    masses: Expression = leaves
    for _ in range(depth):
        masses = where(
            Constant(nodes.labels < size, (nodes,)), child(masses, nodes, 0) + child(masses, nodes, 1), leaves
        )
    inverse = np.log(child(masses, splits, 0) / child(masses, splits, 1))
    return Transform(
        u, expand(np.exp(log_shares), variable.dims), total(log_shares, event), expand(inverse, u.dims)
    )
