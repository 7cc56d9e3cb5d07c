"""Visit every joint state of many small sets of finite cells in one batch.

Cells get colours so that no set holds a colour twice. All cells of a colour then move together, and the batch
runs through the joint states of the colours: four states serve 10,000 patients with two conditions each.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from bayescheck.conjugacy.cells import Cells
from bayescheck.engines.exact.enumeration.scopes import distinct_rows
from bayescheck.errors import NotApplicable, quoted
from bayescheck.graph import Array, Dims, Expression, cell_count, shape_of, slices
from bayescheck.graph.dependence import NONE, distinct
from bayescheck.model import Random

MOST_STATES = 2**22
MOST_ENTRIES = 30_000_000
_MOST_WORK = 150_000_000


class FiniteCells(Cells):
    """The cells of finite variables. A cell's state is the position of its value in the domain."""

    def __init__(self, variables: Iterable[Random]) -> None:
        super().__init__(variables)
        each = self.variables.values()
        sizes = np.array([min(variable.value_count, 2**62) for variable in each], dtype=np.int64)
        # The last entry answers for NONE.
        self.sizes = np.append(np.repeat(sizes, [cell_count(variable.dims) for variable in each]), 1)

    def values(self, name: str, states: Array) -> Array:
        variable = self.variables[name]
        return variable.values[states].reshape(*shape_of(variable.dims), -1)

    def scopes(self, expressions: Iterable[Expression], dims: Dims) -> Array:
        scopes = super().scopes(expressions, dims)
        # Each step of a recursion reads every cell. So far that is a view, but sorting it would fill it.
        if scopes.size > MOST_ENTRIES and (logs := np.log(self.sizes[scopes[-1]]).sum()) > math.log(
            MOST_STATES
        ):
            raise self.too_many(scopes[-1], logs)
        return scopes

    def too_many(self, cells: Iterable[int], log_states: float) -> NotApplicable:
        firsts, read = [own.start for own in self.slices.values()], [cell for cell in cells if cell != NONE]
        owners = np.unique(np.searchsorted(firsts, read, side="right") - 1)
        digits = log_states / math.log(10)
        count = f"{10**digits:,.0f}" if digits < 9 else f"about 1e{digits:.0f}"
        names = quoted(np.array(list(self.slices))[owners])
        return NotApplicable(f"{names} would have to be summed over {count} joint states, which is too many.")


def colours_for(scopes: Array, count: int) -> Array:
    """A colour for each of `count` cells, and a last for NONE, such that those in one row differ."""
    colour = np.full(count + 1, NONE)
    colour[scopes] = np.arange(scopes.shape[1])
    if np.any((colour[scopes] != np.arange(scopes.shape[1])) & (scopes != NONE)):
        neighbours: dict[int, set[int]] = {}
        for row in scopes.tolist():
            for cell in row:
                neighbours.setdefault(cell, set()).update(row)
        chosen: dict[int, int] = {}
        for cell in sorted(neighbours.keys() - {NONE}):
            taken = {chosen.get(other) for other in neighbours[cell]}
            chosen[cell] = next(free for free in range(len(taken) + 1) if free not in taken)
        colour[list(chosen)] = list(chosen.values())
    colour[NONE] = NONE
    return colour


def by_colour(scopes: Array, colour: Array) -> Array:
    """The rows of `scopes` with each cell in the column of its colour."""
    arranged = np.full((len(scopes), colour.max() + 2), NONE)
    np.put_along_axis(arranged, colour[scopes], scopes, 1)
    return arranged[:, :-1]


class JointStates:
    """The batch for rows that read the finite cells `scopes`. Rows that read the same cells share a table."""

    def __init__(self, cells: FiniteCells, scopes: Array, width: int) -> None:
        """`width` is the size of the arrays that will be computed for each state."""
        self.cells, self._width = cells, width
        scopes, self.table_of_row = distinct_rows(distinct(np.where(cells.sizes[scopes] > 1, scopes, NONE)))
        log_states = np.log(cells.sizes[scopes]).sum(axis=1)
        if log_states.max() > math.log(MOST_STATES) + 1e-9:
            raise cells.too_many(scopes[log_states.argmax()], log_states.max())
        self._colour = colours_for(scopes, cells.count)
        self.scopes = by_colour(scopes, self._colour)
        self.shape = tuple(cells.sizes[self.scopes].max(axis=0).tolist())
        self.batch = math.prod(self.shape)
        if self.batch * len(scopes) > MOST_ENTRIES or self.batch * width > _MOST_WORK:
            raise cells.too_many(np.unique(scopes), math.log(self.batch) + math.log(max(width, len(scopes))))

    def _strides(self) -> Array:
        return np.array([*(math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))), 1])

    def of_variable(self, name: str, places: Array) -> Array:
        """The state of each cell of a variable at `places` in the batch."""
        own = self.cells.slices[name]
        digits = places // self._strides()[:, None] % np.array([*self.shape, 1])[:, None]
        return np.minimum(digits, self.cells.sizes[own.start] - 1)[self._colour[own]]

    def values(self, names: Iterable[str], start: int = 0, stop: int | None = None) -> dict[str, Array]:
        places = np.arange(start, self.batch if stop is None else min(stop, self.batch))
        return {name: self.cells.values(name, self.of_variable(name, places)) for name in names}

    def pieces(self, names: Sequence[str]) -> Iterator[tuple[slice, dict[str, Array]]]:
        """The batch in pieces that keep memory bounded."""
        return ((part, self.values(names, part.start, part.stop)) for part in slices(self.batch, self._width))

    def places(self, states: Array) -> Array:
        """Where each table's cells are in the given `states`, (cells, draws), along the batch."""
        places = np.zeros((len(self.scopes), states.shape[1]), dtype=np.intp)
        for cells, stride in zip(self.scopes.T, self._strides(), strict=False):
            places += states[cells] * np.where(cells == NONE, 0, stride)[:, None]
        return places

    @cached_property
    def kinds(self) -> list[tuple[Array, tuple[slice | int, ...], Array]]:
        """For each set of tables of one shape: their rows, their part of the colours' states, their cells."""
        sizes, kind_of = distinct_rows(self.cells.sizes[self.scopes])
        kinds = []
        for kind, shape in enumerate(sizes):
            rows = np.flatnonzero(kind_of == kind)
            part = tuple(slice(size) if size > 1 else 0 for size in shape.tolist())
            kinds.append((rows, part, self.scopes[rows][:, shape > 1]))
        return kinds

    def split(self, tables: Array) -> list[Array]:
        """(tables, batch) as one array of each kind, with an axis for each cell."""
        shaped = tables.reshape(len(tables), *self.shape)
        return [shaped[:, *part][rows] for rows, part, _ in self.kinds]

    def merged(self, arrays: Iterable[Array]) -> Array:
        """The inverse of `split`, with zeros for the states that a table does not have."""
        shaped = np.zeros((len(self.scopes), *self.shape))
        for (rows, part, _), array in zip(self.kinds, arrays, strict=True):
            shaped[:, *part][rows] = array
        return shaped.reshape(len(shaped), -1)
