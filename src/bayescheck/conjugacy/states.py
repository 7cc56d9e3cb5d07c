"""The states of finite unknowns."""

import math
from collections.abc import Sequence

import numpy as np

from bayescheck.conjugacy.cells import Cells
from bayescheck.graph import Array, cell_count, sum_by
from bayescheck.model import Random
from bayescheck.results.marginals import Finite

_MOST_TABULATED = 20_000_000


def state_count(variables: Sequence[Random]) -> int:
    return math.prod(variable.value_count ** cell_count(variable.dims) for variable in variables)


def all_states(variables: Sequence[Random]) -> dict[str, Array]:
    """Every joint state, along the batch axis."""
    domains = [variable.values for variable in variables for _ in range(cell_count(variable.dims))]
    states, stride = np.empty((len(domains), state_count(variables))), 1
    for row, values in zip(states[::-1], domains[::-1], strict=True):
        row[:] = values[np.arange(len(row)) // stride % len(values)]
        stride *= len(values)
    return Cells(variables).split(states)


def tabulated(values: Array, weights: Array) -> Finite | None:
    """The distribution of `values`, (cells, states), unless it is too large or one is not a number."""
    values, weights = np.broadcast_arrays(values, weights)
    is_possible = weights > 0
    distinct = np.unique(values[is_possible])
    if len(distinct) * len(values) > _MOST_TABULATED or not np.isfinite(distinct).all():
        return None
    # 0.1 + 0.2 and 0.3 are one value.
    is_new = np.append(True, np.diff(distinct) > 1e-15 * np.abs(distinct[1:]))
    codes = (np.cumsum(is_new) - 1)[np.searchsorted(distinct, np.where(is_possible, values, distinct[0]))]
    return Finite(distinct[is_new], sum_by(codes.T, weights.T, int(is_new.sum())).T)
