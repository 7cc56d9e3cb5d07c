"""Which cells of an expression depend on which cells of some variables."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from bayescheck.errors import NotApplicable, quoted
from bayescheck.graph.dims import Array, Dims, aligner, cell_count, flattened, shape_of
from bayescheck.graph.nodes import Expression, Variable
from bayescheck.graph.traversal import fixed_value, fold

NONE = -1
"""Stands for no cell."""
_MOST_LINKS = 30_000_000


def distinct(slots: Array) -> Array:
    """Every number once, ascending, with `NONE` in front to pad each row to the length of the fullest."""
    if slots.shape[-1] < 2:
        return slots
    slots = np.sort(slots, axis=-1)
    slots[..., :-1][slots[..., :-1] == slots[..., 1:]] = NONE
    slots.sort(axis=-1)
    return slots[..., -max(1, int((slots != NONE).sum(axis=-1).max())) :]


def least_and_greatest(slots: Array) -> Array:
    """Enough to tell whether a cell reads one number or several."""
    greatest = slots.max(axis=-1, keepdims=True)
    return np.concatenate(
        [np.where(slots == NONE, greatest, slots).min(axis=-1, keepdims=True), greatest], -1
    )


class Ties:
    """Keeps the greatest of the numbers that a cell reads, and records the others as tied to it."""

    def __init__(self) -> None:
        self.pairs: list[Array] = []

    def __call__(self, slots: Array) -> Array:
        greatest = slots.max(axis=-1, keepdims=True)
        if (is_tied := (slots != NONE) & (slots != greatest)).any():
            self.pairs.append(
                np.column_stack([slots[is_tied], np.broadcast_to(greatest, slots.shape)[is_tied]])
            )
        return greatest


class Dependence:
    """Follows numbers, given to the cells of some variables, through expressions.

    In place of a batch axis, each array has slots for the numbers that a cell reads. Where several meet,
    `keep` cuts them down to what the caller needs.
    """

    def __init__(self, numbers: Mapping[str, Array], keep: Callable[[Array], Array] = distinct) -> None:
        self.slots = {name: array[..., None] for name, array in numbers.items()}
        self._keep, self._memo = keep, dict[Expression, Array | None]()

    def read_by(self, expressions: Iterable[Expression], dims: Dims) -> Array:
        """What any of the expressions reads in each cell of `dims`: (cells, slots). Other dims are pooled."""
        found = ((fold(expression, self._visit, self._memo), expression.dims) for expression in expressions)
        parts = [_pooled(slots, own, dims, dims) for slots, own in found if slots is not None]
        return flattened(self._joined(parts), dims) if parts else np.empty((cell_count(dims), 0), np.intp)

    def sole(self, expressions: Iterable[Expression], dims: Dims) -> tuple[Array, Array]:
        """For each cell of `dims`, flat: the greatest number read or `NONE`, and whether there are others."""
        slots = self.read_by(expressions, dims)
        greatest = slots.max(axis=1, initial=NONE)
        return greatest, ((slots != NONE) & (slots != greatest[:, None])).any(axis=1)

    def _visit(self, node: Expression, parts: list[Array | None]) -> Array | None:
        if isinstance(node, Variable):
            return self.slots.get(node.name)
        if all(part is None for part in parts):
            return None
        if node.moves_cells:
            return self._moved(node, parts)
        pooled = []
        for position, (child, part) in enumerate(zip(node.children, parts, strict=True)):
            if part is not None:
                is_key = bool(node.carried) and position not in node.carried
                kept = tuple(dim for dim in child.dims if is_key or dim not in node.along)
                pooled.append(self._joined([_pooled(part, child.dims, kept, node.dims)]))
        return self._joined(pooled)

    def _moved(self, node: Expression, parts: list[Array | None]) -> Array:
        """The node's own kernel moves the numbers as it would the values."""
        width = max(part.shape[-1] for part in parts if part is not None)
        self._allow(cell_count(node.dims), width)

        def padded(child: Expression, part: Array | None) -> Array:
            slots = np.full((*shape_of(child.dims), width), NONE)
            if part is not None:
                slots[..., width - part.shape[-1] :] = part
            return slots

        operands = enumerate(zip(node.children, parts, strict=True))
        moved = node.kernel()(
            *(padded(x, part) if at in node.carried else fixed_value(x) for at, (x, part) in operands)
        )
        return moved if moved.dtype == np.intp else np.nan_to_num(moved, nan=NONE).astype(np.intp)

    def _joined(self, parts: list[Array]) -> Array:
        if len(parts) == 1:
            return parts[0] if parts[0].shape[-1] == 1 else self._keep(parts[0])
        shape = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
        self._allow(math.prod(shape), sum(part.shape[-1] for part in parts))
        return self._keep(np.concatenate([np.broadcast_to(p, (*shape, p.shape[-1])) for p in parts], axis=-1))

    def _allow(self, cells: int, slots: int) -> None:
        if self._keep is distinct and cells * slots > _MOST_LINKS:
            raise NotApplicable(f"too many cells of {quoted(self.slots, 4)} depend on one another.")


def _pooled(slots: Array, source: Dims, kept: Dims, target: Dims) -> Array:
    """Move the dims that are not `kept` into the slots, and lay the rest along `target`."""
    own = tuple(dim for dim in source if dim in kept)
    arranged = aligner(source, own + tuple(dim for dim in source if dim not in kept))(slots)
    return aligner(own, target)(arranged.reshape(*arranged.shape[: len(own)], -1))


def connected_parts(count: int, scopes: Sequence[Array]) -> Array:
    """Number from 0 the sets of cells that are tied together by sharing a row of one of the `scopes`."""
    ties = Ties()
    for scope in (scope for scope in scopes if scope.shape[1] > 1):
        ties(scope)
    if not ties.pairs:
        return np.arange(count)
    first, second = np.concatenate(ties.pairs).T
    # One cell that is tied to all others settles it, and spares a small model a slow import.
    if np.ptp(second) == 0 and len(np.unique(first)) == count - 1:
        return np.zeros(count, np.intp)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return connected_components(links, directed=False)[1].astype(np.intp)


def ranks_within(groups: Array) -> Array:
    """How many earlier entries are in the same group as each."""
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    ranks = np.empty(len(groups), dtype=np.intp)
    ranks[order] = np.arange(len(groups)) - (np.cumsum(sizes) - sizes)[groups[order]]
    return ranks
