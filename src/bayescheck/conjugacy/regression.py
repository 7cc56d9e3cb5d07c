"""Weighted least squares for a batch of problems whose unknowns are mostly local to a few rows.

Modified Gram-Schmidt turns the rows into a chain: each unknown is Normal given the later ones. It works on
the design itself, not on its square, which keeps the digits of covariates such as years. Local unknowns
fall into groups that share no row, and all groups are reduced at once; the shared unknowns come last.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescheck.conjugacy.bands import Band
from bayescheck.conjugacy.cells import Cells
from bayescheck.conjugacy.columns import picked, side_by_side
from bayescheck.graph import Array
from bayescheck.graph.dependence import NONE, connected_parts, ranks_within

_ALWAYS_SHARED = 6
_WORTH_OF_A_BAND = 8
"""How many columns it must save, besides half of them, to be worth loading its compiled loops."""


@dataclass(frozen=True)
class Sparsity:
    """Each cell's group, `NONE` if it is shared, and its column: the `local` ones come first."""

    group: Array
    column: Array
    local: int

    @cached_property
    def width(self) -> int:
        return int(self.column.max()) + 1

    @cached_property
    def cells_of_columns(self) -> list[Array]:
        """For each column, its cell in each group, or `NONE` in a group that is too small to have one."""
        groups = self.group.max() + 1
        cells = [np.full(groups if j < self.local else 1, NONE) for j in range(self.width)]
        for j, column in enumerate(cells):
            own = np.flatnonzero(self.column == j)
            column[np.maximum(self.group[own], 0)] = own
        return cells

    def by_cell(self, columns: Sequence[Array]) -> Array:
        """Arrays of (groups, batch), one for each column, as (cells, batch)."""
        result = np.empty((len(self.group) + 1, max(column.shape[-1] for column in columns)))
        for cells, column in zip(self.cells_of_columns, columns, strict=True):
            result[cells] = column
        return result[:-1]

    @classmethod
    def sharing(cls, is_shared: Array, scopes: Sequence[Array]) -> "Sparsity":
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
        """The group of each row, `NONE` if it reads no local cell; None if a row reads two groups."""
        groups = np.where(scopes == NONE, NONE, self.group[scopes])
        largest = groups.max(axis=1, initial=NONE)
        return largest if np.all((groups == NONE) | (groups == largest[:, None])) else None

    def arranged(self, groups: Array) -> "Groups":
        return Groups(self, groups)


def narrowest(cells: Cells, scopes: Sequence[Array]) -> Sparsity | Band:
    """Share the variables smaller than some size, whichever size leaves the fewest columns."""
    sizes = np.concatenate([np.full(s.stop - s.start, s.stop - s.start) for s in cells.slices.values()])
    limits = [np.inf] if cells.count <= _ALWAYS_SHARED else [np.inf, *np.unique(sizes)]
    choices = [sizes < limit for limit in limits]
    grouped = min((Sparsity.sharing(is_shared, scopes) for is_shared in choices), key=lambda x: x.width)
    widest = (grouped.width - _WORTH_OF_A_BAND) / 2
    if max(scope.shape[1] for scope in scopes) > widest:
        return grouped
    bands = (Band.sharing(is_shared, scopes) for is_shared in choices if is_shared.sum() < widest)
    band = min(bands, key=lambda x: x.width)
    return band if band.width <= widest else grouped


class Stacks:
    """Rows in stacks of one depth, so that sums within groups run along an axis: (depth, stacks, batch).

    A group far larger than the mean takes several stacks. Rows of no group fill the last ones.
    """

    def __init__(self, groups: Array, count: int) -> None:
        groups = np.where(groups == NONE, count, groups)
        sizes = np.bincount(groups, minlength=count + 1)
        mean, largest = -(-int(sizes[:-1].sum()) // max(count, 1)), int(sizes[:-1].max(initial=1))
        depth = max(1, largest if largest <= 2 * mean else mean)
        lengths = np.maximum(-(-sizes // depth), np.arange(count + 1) < count)
        starts, ranks = np.cumsum(lengths) - lengths, ranks_within(groups)
        self.shape, self._count = (depth, int(lengths.sum())), count
        self._places = ranks % depth * self.shape[1] + starts[groups] + ranks // depth
        self._starts, self._lengths = starts[lengths > 0], lengths[lengths > 0]
        self._is_split = largest > depth

    def filled(self, parts: Sequence[Array]) -> Array:
        """Arrays of (..., rows, batch or 1) that hold all the rows in turn, as one in stacks."""
        outer, batch, start = parts[0].shape[:-2], max(part.shape[-1] for part in parts), 0
        result = np.zeros((*outer, self.shape[0] * self.shape[1], batch))
        for part in parts:
            result[..., self._places[start : (start := start + part.shape[-2])], :] = part
        return result.reshape(*outer, *self.shape, batch)

    def _products(self, columns: Array, weighted: Array, is_local: bool) -> Array:
        if not is_local:
            return np.einsum("cdsb,dsb->cb", columns, weighted)[:, None]
        sums = np.einsum("cdsb,dsb->csb", columns, weighted)
        return np.add.reduceat(sums, self._starts, axis=1) if self._is_split else sums

    def _of_groups(self, array: Array, is_local: bool) -> Array:
        return array[..., : self._count, :] if is_local else array

    def orthogonalise(
        self, table: Array, weights: Array, local: int
    ) -> tuple[list[Array], list[Array], Array]:
        """The precisions and slopes of a `NormalChain`, and the sum of squares left of the last column."""
        precisions, slopes = [], []
        for j in range(len(table) - 1):
            sums = self._products(table, weights * table[0], j < local)
            slope = sums[1:] / np.where(sums[0] > 0, sums[0], np.inf)
            precisions.append(self._of_groups(sums[0], j < local))
            slopes.append(self._of_groups(slope, j < local))
            if j < local and self._is_split:
                slope = np.repeat(slope, self._lengths, axis=1)
            explained = slope[:, None] * table[0]
            table = np.subtract(table[1:], explained, out=explained)
        return precisions, slopes, np.einsum("dsb,dsb->b", table[0], weights * table[0])


class Groups(Stacks):
    """The stacks of a whole regression."""

    def __init__(self, sparsity: Sparsity, groups: Array) -> None:
        super().__init__(groups, sparsity.group.max() + 1)
        self._sparsity = sparsity

    def squares_by_cell(self, table: Array, weights: Array) -> Array:
        """The weighted sum of squares of each cell's column."""
        local = self._sparsity.local
        sums = (self._products(x[None], weights * x, j < local)[0] for j, x in enumerate(table))
        return self._sparsity.by_cell([self._of_groups(array, j < local) for j, array in enumerate(sums)])

    def fit(self, table: Array, weights: Array) -> tuple["NormalChain", Array]:
        precisions, slopes, squares = self.orthogonalise(table, weights, self._sparsity.local)
        return NormalChain(self._sparsity, precisions, slopes), squares


@dataclass(frozen=True)
class NormalChain:
    """Column j is Normal with precision `precisions[j]` and mean `slopes[j] @ (-later columns, 1)`.

    Both have an axis for the groups (of length 1 for a shared column), and then the batch.
    """

    sparsity: Sparsity
    precisions: list[Array]
    slopes: list[Array]

    def joined(self, others: Sequence["NormalChain"]) -> "NormalChain":
        precisions = side_by_side(chain.precisions for chain in (self, *others))
        return NormalChain(self.sparsity, precisions, side_by_side(x.slopes for x in (self, *others)))

    @property
    def precision_by_cell(self) -> Array:
        return self.sparsity.by_cell(self.precisions)

    def solve(self, noise: Array | None = None, picks: Array | None = None) -> Array:
        """The means, (cells, batch); or draws, given standard `noise` and each cell's place in the batch."""
        solved: list[Array] = []
        for j in reversed(range(self.sparsity.width)):
            cells = self.sparsity.cells_of_columns[j]
            places = picks if picks is None or len(picks) == 1 else picks[cells]
            *slopes, value = self.slopes[j]
            value = picked(value, places)
            if noise is not None:
                precision = picked(self.precisions[j], places)
                value = value + noise[cells] / np.sqrt(np.where(precision > 0, precision, np.inf))
            for slope, later in zip(slopes, reversed(solved), strict=True):
                if slope.any():
                    value = value - picked(slope, places) * later
            solved.append(value)
        return self.sparsity.by_cell(solved[::-1])

    def variances(self, design: Array, groups: Array) -> Array:
        """The variance of each row's combination of the unknowns. `design` is overwritten."""
        total = np.zeros(design.shape[1:])
        for j, column in enumerate(design):
            rows = groups if j < self.sparsity.local else slice(None)
            total += np.where(column != 0, column**2 / self.precisions[j][rows], 0)
            design[j + 1 :] -= self.slopes[j][:-1, rows] * column
        return total
