"""Number the cells of several variables in one sequence, and find which cells depend on which."""

from collections.abc import Iterable, Sequence
from operator import methodcaller

import numpy as np

from bayescheck.errors import NotApplicable, listing
from bayescheck.expressions import (
    Array,
    Dims,
    Expression,
    Reduce,
    Select,
    Stack,
    Variable,
    cell_count,
    fold,
    shape_of,
    variables_in,
    walk,
)
from bayescheck.model import Random
from bayescheck.numeric.evaluate import Values, aligner, evaluate, kernel_for
from bayescheck.numeric.extended import Numbers, rearranged

NONE = -1
"""Stands for no cell."""
_MOST_LINKS = 30_000_000
_CELLS_AT_ONCE = 500_000


class Cells:
    """The cells of `variables`, end to end, each variable in C order."""

    def __init__(self, variables: Iterable[Random]) -> None:
        self.variables = {variable.name: variable for variable in variables}
        self.slices: dict[str, slice] = {}
        self.count = 0
        for name, variable in self.variables.items():
            self.slices[name] = slice(self.count, self.count + cell_count(variable.dims))
            self.count = self.slices[name].stop
        self._reach: dict[Expression, Array | None] = {}

    def numbers(self, name: str) -> Array:
        cells = self.slices[name]
        return np.arange(cells.start, cells.stop).reshape(shape_of(self.variables[name].dims))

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
        parts = []
        for expression in expressions:
            if (reach := fold(expression, self._reached, self._reach)) is not None:
                parts.append(_along(reach, expression.dims, dims))
        if not parts:
            return np.empty((cell_count(dims), 0), dtype=np.intp)
        return flattened(self._joined(parts), dims).astype(np.intp)

    def _reached(self, node: Expression, parts: list[Array | None]) -> Array | None:
        if isinstance(node, Variable):
            return self.numbers(node.name)[..., None].astype(float) if node.name in self.slices else None
        reached = [
            (child, part) for child, part in zip(node.children, parts, strict=True) if part is not None
        ]
        if not reached:
            return None
        if isinstance(node, Stack):
            width = max(part.shape[-1] for _, part in reached)
            blanks = (np.empty((*[1] * len(child.dims), 0)) for child in node.children)
            items = [blank if part is None else part for blank, part in zip(blanks, parts, strict=True)]
            return kernel_for(node)(*(_padded(item, width) for item in items))
        if isinstance(node, Select) and parts[0] is not None and not variables_in(*node.keys):
            self._allow(cell_count(node.dims) * parts[0].shape[-1])
            source = np.broadcast_to(parts[0], (*shape_of(node.source.dims), parts[0].shape[-1]))
            return np.nan_to_num(kernel_for(node)(source, *map(evaluate, node.keys)), nan=NONE)
        if isinstance(node, Select | Reduce) and parts[0] is not None:
            kept = node.kept if isinstance(node, Select) else node.dims
            pooled = aligner(kept, node.dims)(_along(parts[0], node.children[0].dims, kept))
            return self._joined([pooled, *(_along(part, key.dims, node.dims) for key, part in reached[1:])])
        return self._joined([_along(part, child.dims, node.dims) for child, part in reached])

    def _joined(self, parts: list[Array]) -> Array:
        shape = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
        self._allow(int(np.prod(shape)) * sum(part.shape[-1] for part in parts))
        return distinct(np.concatenate([np.broadcast_to(p, (*shape, p.shape[-1])) for p in parts], axis=-1))

    def _allow(self, links: int) -> None:
        if links > _MOST_LINKS:
            raise NotApplicable(f"too many cells of {quoted(self.variables)} depend on one another.")


def quoted(names: Iterable[str]) -> str:
    return listing((f"`{name}`" for name in names), 4)


def _along(reach: Array, source: Dims, target: Dims) -> Array:
    """Lay `reach` along `target`, moving the dims that `target` lacks into the slots."""
    pooled = tuple(dim for dim in source if dim not in target)
    arranged = aligner(source, target + pooled)(reach)
    return arranged.reshape(*arranged.shape[: len(target)], -1)


def _padded(reach: Array, width: int) -> Array:
    return np.concatenate([np.full((*reach.shape[:-1], width - reach.shape[-1]), NONE), reach], axis=-1)


def distinct(slots: Array) -> Array:
    """Sort along the last axis, drop repeats, and keep as few slots as the fullest row needs."""
    if slots.shape[-1] < 2:
        return slots
    slots = np.sort(slots, axis=-1)
    slots[..., :-1][slots[..., :-1] == slots[..., 1:]] = NONE
    slots.sort(axis=-1)
    return slots[..., -max(1, int((slots != NONE).sum(axis=-1).max())) :]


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


def flattened(array: Array, dims: Dims) -> Array:
    """An array that broadcasts along `dims` and a last axis, as (cells, last axis)."""
    return np.broadcast_to(array, (*shape_of(dims), array.shape[-1])).reshape(cell_count(dims), -1)


def connected_parts(count: int, scopes: Sequence[Array]) -> Array:
    """Number from 0 the sets of cells that the rows of `scopes` tie together."""
    root = np.arange(count)
    ends = [(np.broadcast_to(s.max(axis=1)[:, None], s.shape), s) for s in scopes if s.shape[1] > 1]
    if not ends:
        return root
    a, b = (np.concatenate([pair[side][pair[1] != NONE] for pair in ends]) for side in (0, 1))
    while (apart := root[a] != root[b]).any():
        a, b = root[a[apart]], root[b[apart]]
        np.minimum.at(root, np.maximum(a, b), np.minimum(a, b))
        while not np.array_equal(higher := root[root], root):
            root = higher
    return np.unique(root, return_inverse=True)[1]


def ranks_within(groups: Array) -> Array:
    """How many earlier entries are in the same group as each."""
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    ranks = np.empty(len(groups), dtype=np.intp)
    ranks[order] = np.arange(len(groups)) - (np.cumsum(sizes) - sizes)[groups[order]]
    return ranks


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


def sum_by(groups: Array, amounts: Array, count: int) -> Array:
    """Add up `amounts`, (rows, batch), by `groups`, (rows, batch or 1), giving (count, batch)."""
    groups, amounts = np.broadcast_arrays(groups, amounts)
    if count == 1:
        return amounts.sum(axis=0, keepdims=True)
    batch = amounts.shape[1]
    return np.bincount((groups * batch + np.arange(batch)).ravel(), amounts.ravel(), count * batch).reshape(
        count, batch
    )


def widest(expressions: Iterable[Expression]) -> int:
    """The most cells that evaluating the expressions holds in one array, for each state."""
    return max((cell_count(node.dims) for node in walk(expressions)), default=1)


def batch_step(width: int) -> int:
    return max(1, _CELLS_AT_ONCE // width)


def batches(values: Values, width: int) -> list[Values]:
    """Cut a batch of states into pieces for which arrays of `width` cells a state stay small."""
    size, step = max((array.shape[-1] for array in values.values()), default=1), batch_step(width)
    whole = {name: np.broadcast_to(array, (*array.shape[:-1], size)) for name, array in values.items()}
    return [
        {name: x[..., start : start + step] for name, x in whole.items()} for start in range(0, size, step)
    ]
