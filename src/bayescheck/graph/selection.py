"""The nodes that move cells: a list, a selection by label, and the transpose of a selection."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from bayescheck.graph.declarations import EVERY_OPERAND, FIRST, structural
from bayescheck.graph.dims import (
    Array,
    Dim,
    Dims,
    Kernel,
    aligner,
    cell_count,
    flattened,
    merged_dims,
    numbered,
    shape_of,
)
from bayescheck.graph.nodes import Constant, Expression, Renaming, expand, renamed, sum_along
from bayescheck.graph.ops.elementwise import where
from bayescheck.graph.ranges import Range


class Stack(Expression):
    """A list: one child for each label of `dim`."""

    declaration = structural("stack", EVERY_OPERAND)

    def __init__(self, dim: Dim, children: Sequence[Expression]) -> None:
        super().__init__(merged_dims((dim,), *(child.dims for child in children)), children, (dim,))
        self.dim = dim

    def with_children(self, children: Sequence[Expression], rename: Renaming | None = None) -> Expression:
        return Stack(renamed(self.along, rename)[0], children)

    def kernel(self) -> Kernel:
        aligners, shape = [aligner(item.dims, self.dims[1:]) for item in self.children], shape_of(self.dims)

        def stack(*items: Array) -> Array:
            batch, precision = max(item.shape[-1] for item in items), np.result_type(np.float32, *items)
            stacked = np.empty((*shape, batch), precision)
            for position, (align, item) in enumerate(zip(aligners, items, strict=True)):
                stacked[position] = align(item)
            return stacked

        return stack

    def gradient(self, g: Expression) -> list[Expression | None]:
        return [
            sum_along(
                Select(g, self.along, [Constant(label)]) if self.dim in g.dims else g,
                [dim for dim in self.dims[1:] if dim not in item.dims],
            )
            for label, item in zip(self.dim.values, self.children, strict=True)
        ]


class Select(Expression):
    """`source` at the labels that `keys` give along the dims `along`; NaN where a key is no label."""

    declaration = structural("select", FIRST)

    def __init__(self, source: Expression, along: Dims, keys: Sequence[Expression]) -> None:
        self.source, self.keys = source, tuple(keys)
        self.kept = tuple(dim for dim in source.dims if dim not in along)
        super().__init__(merged_dims(*(key.dims for key in keys), self.kept), (source, *keys), along)

    def with_children(self, children: Sequence[Expression], rename: Renaming | None = None) -> Expression:
        along = renamed(self.along, rename)
        return Select(expand(children[0], merged_dims(children[0].dims, along)), along, children[1:])

    @property
    def positions(self) -> Expression:
        """For each cell, the position of the one that it picks in the flattened source."""
        return Select(Constant(numbered(self.source.dims), self.source.dims), self.along, self.keys)

    @property
    def changes_nothing(self) -> bool:
        return all(
            isinstance(key, Constant) and key.dims == (dim,) and np.array_equal(key.value, dim.values)
            for dim, key in zip(self.along, self.keys, strict=True)
        )

    def always_finds(self, keys: Sequence[Range]) -> bool:
        """Whether keys within these ranges are sure to be labels."""
        return all(
            dim.is_consecutive and key.integer and dim.values[0] <= key.lower <= key.upper <= dim.values[-1]
            for dim, key in zip(self.along, keys, strict=True)
        )

    def gradient(self, g: Expression) -> list[Expression | None]:
        return [Scatter(g, self.positions, self.source.dims), *[None] * len(self.keys)]

    def kernel(self) -> Kernel:
        key_dims = tuple(dim for dim in self.dims if any(dim in key.dims for key in self.keys))
        # Kept dims that a key also has are matched cell by cell; the others come along whole.
        matched = tuple(dim for dim in self.kept if dim in key_dims)
        carried = self.dims[len(key_dims) :]
        arrange = aligner(self.source.dims, self.along + matched + carried)
        key_aligners = [aligner(key.dims, key_dims) for key in self.keys]
        matched_positions = [aligner((dim,), key_dims)(np.arange(len(dim))[:, None]) for dim in matched]
        lengths, carried_shape = shape_of(self.along + matched), shape_of(carried)
        spread = (..., *[None] * len(carried), slice(None))

        def locate(keys: Sequence[Array]) -> tuple[Array, Array | None]:
            located = [
                dim.positions(align(key))
                for dim, align, key in zip(self.along, key_aligners, keys, strict=True)
            ]
            flat, *others = [position for position, _ in located] + matched_positions
            for position, length in zip(others, lengths[1:], strict=True):
                flat = flat * length + position
            if all(found.all() for _, found in located):
                return flat, None
            return flat, np.all(np.broadcast_arrays(*(found for _, found in located)), axis=0)[spread]

        constant_keys = [key.value[..., None] for key in self.keys if isinstance(key, Constant)]
        fixed = locate(constant_keys) if len(constant_keys) == len(self.keys) else None

        def select(source: Array, *keys: Array) -> Array:
            flat, found = fixed or locate(keys)
            batch = source.shape[-1]
            table = arrange(source).reshape(-1, *carried_shape, batch)
            if flat.shape[-1] == 1:
                picked = table.take(flat[..., 0], axis=0)
            else:
                inner = np.arange(table[0].size).reshape(table.shape[1:])
                picked = table.take(
                    flat if inner.size == 1 and not carried else flat[spread] * inner.size + inner
                )
            return picked if found is None else np.where(found, picked, np.nan)

        return select


class Scatter(Expression):
    """Each cell of `amounts` added to the cell of `dims` at its flat position, or to none if that is NaN."""

    declaration = structural("scatter", linear_in=FIRST)

    def __init__(self, amounts: Expression, positions: Expression, dims: Dims) -> None:
        self._rows = merged_dims(positions.dims, amounts.dims)
        super().__init__(dims, (amounts, positions), merged_dims(self._rows, dims))

    def with_children(self, children: Sequence[Expression], rename: Renaming | None = None) -> Expression:
        return Scatter(children[0], children[1], renamed(self.dims, rename))

    def range(self, parts: Sequence[Range]) -> Range:
        (lower, upper, integer), rows = parts[0], cell_count(self._rows)
        return Range(min(rows * lower, 0), max(rows * upper, 0), integer)

    def gradient(self, g: Expression) -> list[Expression | None]:
        amounts, positions = self.children
        cells = Dim("cell", np.arange(cell_count(self.dims)))
        keys = zip(self.dims, np.unravel_index(cells.labels, shape_of(self.dims) or 1), strict=False)
        flat = Select(expand(g, self.dims), self.dims, [Constant(d.values[at], (cells,)) for d, at in keys])
        picked = Select(expand(flat, (cells,)), (cells,), [positions])
        picked = where(np.equal(positions, positions), picked, 0)  # type: ignore[call-overload]
        return [sum_along(picked, [dim for dim in self._rows if dim not in amounts.dims]), None]

    def kernel(self) -> Kernel:
        rows, count, shape = self._rows, cell_count(self.dims), shape_of(self.dims)
        aligners = [aligner(child.dims, rows) for child in self.children]

        def cells_at(positions: Array) -> Array:
            return np.nan_to_num(flattened(aligners[1](positions), rows), nan=count).astype(np.intp)

        @cache
        def matrix() -> Any:
            from scipy.sparse import csr_array

            cells = cells_at(self.children[1].kernel()())[:, 0]
            ones = np.ones(len(cells), np.float32)
            return csr_array((ones, (cells, np.arange(len(cells)))), (count + 1, len(cells)))[:count]

        def scatter(amounts: Array, positions: Array) -> Array:
            amounts = flattened(aligners[0](amounts), rows)
            if amounts.shape[1] > 1 and isinstance(self.children[1], Constant):
                return (matrix() @ amounts).reshape(*shape, -1)
            return sum_by(cells_at(positions), amounts, count + 1)[:count].reshape(*shape, -1)

        return scatter


def sum_by(groups: Array, amounts: Array, count: int) -> Array:
    """Add up `amounts`, (rows, batch), by `groups`, (rows, batch or 1), giving (count, batch)."""
    groups, amounts = np.broadcast_arrays(groups, amounts)
    if count == 1:
        return amounts.sum(axis=0, keepdims=True)
    batch = amounts.shape[1]
    return np.bincount((groups * batch + np.arange(batch)).ravel(), amounts.ravel(), count * batch).reshape(
        count, batch
    )


def sum_into(amounts: Expression, dims: Dims, positions: Array, target: Dims) -> Expression:
    """Add each cell of `dims` to the cell of `target` at its flat position, if that is not negative."""
    if set(target) <= set(dims):
        own = flattened(aligner(target, dims)(numbered(target)[..., None]), dims)[:, 0]
        if not target or np.array_equal(positions, own):
            return sum_along(amounts, [dim for dim in dims if dim not in target])
    return Scatter(
        amounts, Constant(np.where(positions < 0, np.nan, positions).reshape(shape_of(dims)), dims), target
    )
