"""Number the cells of several variables in one sequence."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import methodcaller

import numpy as np

from bayescheck.graph import Array, Dims, Expression, cell_count, numbered, shape_of
from bayescheck.graph.dependence import NONE, Dependence
from bayescheck.model import Random
from bayescheck.numeric.careful.extended import Numbers, rearranged


class Cells:
    """The cells of `variables`, end to end, each variable in C order."""

    def __init__(self, variables: Iterable[Random]) -> None:
        self.variables = {variable.name: variable for variable in variables}
        self.slices: dict[str, slice] = {}
        self.count = 0
        for name, variable in self.variables.items():
            self.slices[name] = slice(self.count, self.count + cell_count(variable.dims))
            self.count = self.slices[name].stop

    def numbers(self, name: str) -> Array:
        return self.slices[name].start + numbered(self.variables[name].dims)

    def count_in(self, names: Iterable[str]) -> int:
        return sum(self.slices[name].stop - self.slices[name].start for name in set(names))

    def owner(self, cell: int) -> Random:
        return next(self.variables[name] for name, cells in self.slices.items() if cell < cells.stop)

    def split[T: Numbers](self, array: T) -> dict[str, T]:
        """An array of (cells, batch) as the values of the variables."""
        return {
            name: rearranged(methodcaller("reshape", *shape_of(self.variables[name].dims), -1), array[cells])
            for name, cells in self.slices.items()
        }

    def scopes(self, expressions: Iterable[Expression], dims: Dims) -> Array:
        """For each cell of `dims`, the cells that the expressions may read there: (cells, slots).

        Each row is ascending, with `NONE` in front as padding. Other dims count as summed over.
        """
        return self._dependence.read_by(expressions, dims)

    @cached_property
    def _dependence(self) -> Dependence:
        return Dependence({name: self.numbers(name) for name in self.slices})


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
