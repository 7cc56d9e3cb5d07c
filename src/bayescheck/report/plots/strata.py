"""The data that an observed variable reads, and the groups of cells that it makes, such as a trial's arms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayescheck.graph import (
    Array,
    Constant,
    Dim,
    Dims,
    Expression,
    Select,
    aligner,
    cell_count,
    shape_of,
    walk,
)
from bayescheck.model import Random

MOST_CURVES = 6


@dataclass(frozen=True)
class Column:
    """A value for each cell of an observed variable, in C order."""

    name: str
    values: Array
    over: Dim | None = None
    """The dim whose labels the values stand for."""

    def label(self, cell: int) -> str:
        value = self.values[cell]
        return self.over.labels[int(value)] if self.over and self.over.is_text else f"{value:g}"


@dataclass(frozen=True)
class Stratum:
    cells: Array
    labels: dict[str, str]
    """What its cells share, by the name of the column."""

    def __str__(self) -> str:
        return ", ".join(f"{name} = {label}" for name, label in self.labels.items())


def by_cell(values: Array, dims: Dims, variable: Random) -> Array:
    aligned = aligner(dims, variable.dims)(values[..., None])[..., 0]
    return np.broadcast_to(aligned, shape_of(variable.dims)).ravel()


def trials_of(variable: Random) -> Expression | None:
    base = variable.distribution.base
    return base.parameters["n"] if base.family.out_of_n else None


def parameter_nodes(variable: Random) -> list[Expression]:
    """All that goes into the distribution of new data, but for the number of trials."""
    return list(walk(x for x in variable.distribution.unrecorded.expressions if x is not trials_of(variable)))


def name_of(data: Constant) -> str:
    """Its own name, or that of the dim whose labels it holds."""
    return data.name or next((dim.name for dim in data.dims if np.array_equal(data.value, dim.values)), "")


def columns_read(variable: Random) -> dict[Constant, Column]:
    """The data that makes one cell's distribution differ from another's, and the dims, if it has several."""
    nodes = parameter_nodes(variable)
    selections = (node for node in nodes if isinstance(node, Select))
    picks = {key: dim for node in selections for key, dim in zip(node.keys, node.along, strict=True)}
    data = [node for node in nodes if isinstance(node, Constant) and set(node.dims) & set(variable.dims)]
    for dim in variable.dims if len(variable.dims) > 1 else ():
        if any(dim in node.dims for node in nodes):
            data.append(Constant(dim.values, (dim,), dim.name))
            picks[data[-1]] = dim

    def column(node: Constant) -> Column:
        name = picks[node].name if node in picks else name_of(node) or "group"
        if set(node.dims) <= set(variable.dims):
            return Column(name, by_cell(node.value, node.dims, variable), picks.get(node))
        return Column(name, np.arange(cell_count(variable.dims)))  # Each cell reads a vector of its own.

    return {node: column(node) for node in data}


def stratify(cells: Array, columns: Sequence[Column], most: int = MOST_CURVES) -> tuple[list[Stratum], bool]:
    """Split `cells` by as many of the columns as leave few groups, and say whether that was all of them."""
    codes, used = np.zeros(len(cells), int), list[Column]()
    levels = [np.unique(column.values[cells], return_inverse=True)[1] for column in columns]
    is_complete = True
    for column, level in sorted(zip(columns, levels, strict=True), key=lambda pair: pair[1].max()):
        finer = np.unique(codes * len(cells) + level, return_inverse=True)[1]
        if finer.max() >= min(most, max(1, len(cells) // 2)):
            is_complete = False
        elif finer.max() > codes.max():
            codes, used = finer, [*used, column]
    groups = (cells[codes == code] for code in range(codes.max() + 1))
    return [Stratum(own, {c.name: c.label(own[0]) for c in used}) for own in groups], is_complete
