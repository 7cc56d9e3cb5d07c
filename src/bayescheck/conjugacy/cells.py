"""Number the cells of several variables in one sequence."""

from collections.abc import Iterable
from functools import cached_property
from operator import methodcaller

from bayescheck.graph import Array, Dims, Expression, cell_count, numbered, shape_of
from bayescheck.graph.dependence import Dependence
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

    def has_any(self, names: Iterable[str]) -> bool:
        return not self.slices.keys().isdisjoint(names)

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
