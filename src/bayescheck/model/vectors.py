"""Split a MvNormal whose vectors are partly observed: the cells with data, and the others given those."""

import math
from dataclasses import replace

import numpy as np

from bayescheck.distributions import Distribution
from bayescheck.distributions.multivariate import MISSING_CELLS
from bayescheck.graph import Constant, Dim, Expression, Select, shape_of, where
from bayescheck.graph.matrices import identity, moved
from bayescheck.model.statements import Random


def known_cells(variable: Random) -> Random:
    """The same vectors with the marginal density of their known cells, and no gaps but whole ones.

    A gap becomes a zero that is independent of the rest, with the variance at which its density is 1.
    """
    if not variable.is_partly_observed:
        return variable
    assert variable.observed is not None
    distribution, plate, is_known = variable.distribution, variable.plate, ~np.isnan(variable.observed)
    (rows, columns), (mu, cov) = distribution.own_dims, distribution.operands

    def masked(known: Expression) -> Expression:
        return where(known * moved(known, {rows: columns}), cov, identity(rows, columns) / (2 * math.pi))

    known = Constant(is_known, variable.dims)
    if plate and set(plate).isdisjoint(cov.dims):  # One factorisation for each pattern of gaps.
        patterns, keys = np.unique(is_known.reshape(-1, len(rows)), axis=0, return_inverse=True)
        pattern = Dim("pattern", np.arange(len(patterns)))
        key = Constant(keys.reshape(shape_of(plate)), plate)
        matrix: Expression = Select(masked(Constant(patterns, (pattern, rows))), (pattern,), [key])
    else:
        matrix = masked(known)
    return replace(
        variable,
        distribution=replace(distribution, arguments={"mu": known * mu, "cov": matrix}),
        observed=np.where(is_known.any(axis=-1, keepdims=True), np.nan_to_num(variable.observed), np.nan),
    )


def missing_cells(variable: Random) -> Random:
    """The same vectors given their known cells."""
    if not variable.is_partly_observed:
        return variable
    assert variable.observed is not None
    own, data = variable.distribution, variable.observed
    given = {
        "known": Constant(~np.isnan(data), variable.dims),
        "value": Constant(np.nan_to_num(data), variable.dims),
    }
    return replace(
        variable, distribution=Distribution(MISSING_CELLS, own.parameters | given, own.dim, over=own.over)
    )
