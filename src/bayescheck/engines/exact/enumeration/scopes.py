"""Tables of scopes: each row lists the cells that one row of a statement reads."""

from collections.abc import Sequence

import numpy as np

from bayescheck.graph import Array
from bayescheck.graph.dependence import NONE


def distinct_rows(table: Array) -> tuple[Array, Array]:
    """The distinct rows, and which of them each row is. Several times faster than `np.unique(axis=0)`."""
    if np.all(table == table[:1]):
        return table[:1], np.zeros(len(table), dtype=np.intp)
    order = np.lexsort(table.T[::-1])
    ordered = table[order]
    is_new = np.append(True, np.any(ordered[1:] != ordered[:-1], axis=1))
    which = np.empty(len(table), dtype=np.intp)
    which[order] = np.cumsum(is_new) - 1
    return ordered[is_new], which


def pooled_scopes(groups: Sequence[Array], scopes: Sequence[Array], count: int) -> Array:
    """The union of the scopes of the rows in each of `count` groups: (groups, slots)."""
    base = 1 + max(int(scope.max(initial=0)) for scope in scopes)
    pairs = [
        (group[:, None] * base + scope)[scope != NONE] for group, scope in zip(groups, scopes, strict=True)
    ]
    group, cell = np.divmod(np.unique(np.concatenate(pairs)), base)
    sizes = np.bincount(group, minlength=count)
    pooled = np.full((count, sizes.max()), NONE)
    pooled[group, np.arange(len(group)) - np.cumsum(sizes)[group]] = cell
    return pooled
