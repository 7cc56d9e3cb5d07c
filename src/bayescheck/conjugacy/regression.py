"""Weighted least squares for a batch of problems whose unknowns are mostly local to a few rows.

Modified Gram-Schmidt turns the rows into a chain: each unknown is Normal given the later ones. It works on
the design itself, not on its square, which keeps the digits of covariates such as years. Local unknowns
fall into groups that share no row, and all groups are reduced at once; the shared unknowns come last.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayescheck.conjugacy.cells import Cells
from bayescheck.conjugacy.columns import picked, side_by_side
from bayescheck.graph import Array
from bayescheck.graph.dependence import NONE, connected_parts, ranks_within

_ALWAYS_SHARED = 6


@dataclass(frozen=True)
class Sparsity:
    """Each cell's group, `NONE` if it is shared, and its column: the `local` ones come first."""

    group: Array
    column: Array
    local: int

    @property
    def width(self) -> int:
        return int(self.column.max()) + 1

    @classmethod
    def narrowest(cls, cells: Cells, scopes: Sequence[Array]) -> "Sparsity":
        """Share the variables smaller than some size, whichever size leaves the fewest columns."""
        sizes = np.concatenate([np.full(s.stop - s.start, s.stop - s.start) for s in cells.slices.values()])
        limits = [np.inf] if cells.count <= _ALWAYS_SHARED else [np.inf, *np.unique(sizes)]
        return min((cls._sharing(sizes < limit, scopes) for limit in limits), key=lambda each: each.width)

    @classmethod
    def _sharing(cls, is_shared: Array, scopes: Sequence[Array]) -> "Sparsity":
        group, column = np.full(len(is_shared), NONE), np.zeros(len(is_shared), dtype=np.intp)
        local = np.flatnonzero(~is_shared)
        if len(local):
            parts = connected_parts(len(is_shared), [np.where(is_shared[s], NONE, s) for s in scopes])
            group[local] = np.unique(parts[local], return_inverse=True)[1]
            column[local] = ranks_within(group[local])
        width = int(column.max()) + 1 if len(local) else 0
        column[is_shared] = width + np.arange(is_shared.sum())
        return cls(group, column, width)

    def group_of_rows(self, scopes: Array) -> Array | None:
        """The group of each row, 0 if it reads no local cell; None if a row reads two groups."""
        groups = np.where(scopes == NONE, NONE, self.group[scopes])
        largest = groups.max(axis=1, initial=0)
        return largest if np.all((groups == NONE) | (groups == largest[:, None])) else None


@dataclass(frozen=True)
class NormalChain:
    """Column j is Normal with precision `precisions[j]` and mean `slopes[j] @ (-later columns, 1)`.

    Both have an axis for the groups (of length 1 for a shared column), and then the batch.
    """

    sparsity: Sparsity
    precisions: list[Array]
    slopes: list[Array]

    @classmethod
    def fit(
        cls, sparsity: Sparsity, table: Array, weights: Array, groups: Array
    ) -> tuple["NormalChain", Array]:
        """Orthogonalise `table`, (columns and then the response, rows, batch), in place.

        Also gives the share of each cell's column that the earlier ones leave unexplained.
        """
        order = np.argsort(groups, kind="stable")
        starts = np.searchsorted(groups[order], np.arange(sparsity.group.max() + 1))

        def products(columns: Array, weighted: Array, is_local: bool) -> Array:
            if is_local:
                return np.add.reduceat((columns * weighted)[:, order], starts, axis=1)
            return np.einsum("crb,rb->cb", columns, weighted)[:, None]

        before = [products(x[None], weights * x, j < sparsity.local)[0] for j, x in enumerate(table[:-1])]
        precisions, slopes = [], []
        for j, column in enumerate(table[:-1]):
            sums = products(table[j:], weights * column, j < sparsity.local)
            precisions.append(sums[0])
            slopes.append(np.where(sums[0] > 0, sums[1:] / sums[0], 0))
            table[j + 1 :] -= (slopes[j][:, groups] if j < sparsity.local else slopes[j]) * column
        chain = cls(sparsity, precisions, slopes)
        return chain, chain.by_cell(precisions) / chain.by_cell(before)

    @classmethod
    def joined(cls, chains: Sequence["NormalChain"]) -> "NormalChain":
        precisions = side_by_side(chain.precisions for chain in chains)
        return cls(chains[0].sparsity, precisions, side_by_side(chain.slopes for chain in chains))

    def by_cell(self, columns: Sequence[Array]) -> Array:
        """Arrays of (groups, batch), one for each column, as (cells, batch)."""
        sparsity = self.sparsity
        result = np.empty((len(sparsity.group), max(column.shape[-1] for column in columns)))
        for j, column in enumerate(columns):
            cells = np.flatnonzero(sparsity.column == j)
            result[cells] = column[np.maximum(sparsity.group[cells], 0)]
        return result

    def solve(self, noise: Array | None = None, picks: Array | None = None) -> Array:
        """The means, (cells, batch); or draws, given standard `noise` and each cell's place in the batch."""
        sparsity = self.sparsity
        solved: list[Array] = []
        for j in reversed(range(sparsity.width)):
            slopes, value = self.slopes[j], np.zeros((len(self.precisions[j]), 1))
            if noise is not None and picks is not None:
                own = np.flatnonzero(sparsity.column == j)
                cells = np.zeros(slopes.shape[1], dtype=np.intp)
                cells[np.maximum(sparsity.group[own], 0)] = own
                places = picks if len(picks) == 1 else picks[cells]
                precision = picked(self.precisions[j], places)
                value = np.where(precision > 0, noise[cells] / np.sqrt(precision), 0)
            for slope, later in zip(slopes, [*reversed(solved), -1.0], strict=True):
                if slope.any():
                    value = value - (slope if picks is None else picked(slope, places)) * later
            solved.append(value)
        return self.by_cell(solved[::-1])

    def variances(self, design: Array, groups: Array) -> Array:
        """The variance of each row's combination of the unknowns. `design` is overwritten."""
        total = np.zeros(design.shape[1:])
        for j, column in enumerate(design):
            rows = groups if j < self.sparsity.local else slice(None)
            total += np.where(column != 0, column**2 / self.precisions[j][rows], 0)
            design[j + 1 :] -= self.slopes[j][:-1, rows] * column
        return total
