"""Named axes, and arrays that lie along them.

An array has one axis for each of its dims, then a batch axis. That axis has length 1 where the value is
the same in every state. It comes last so that NumPy's inner loops run along it.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Dims = tuple[Dim, ...]
type Kernel = Callable[..., Array]

_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True, eq=False)
class Dim:
    """A named axis with distinct labels: all numbers, or all text (held as objects)."""

    name: str
    labels: Array = field(repr=False)
    twin_of: "Dim | None" = field(default=None, repr=False)
    """The dim whose labels it repeats, as a matrix's columns repeat those of its rows."""

    def twin(self, name: str) -> "Dim":
        return Dim(name, self.labels, self.original)

    @property
    def original(self) -> "Dim":
        """The same for a dim and all of its twins."""
        return self if self.twin_of is None else self.twin_of

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_text(self) -> bool:
        return self.labels.dtype == object

    @cached_property
    def values(self) -> Array:
        """The number that stands for each label."""
        return np.arange(len(self), dtype=float) if self.is_text else self.labels.astype(float)

    @cached_property
    def is_consecutive(self) -> bool:
        return bool(np.all(np.diff(self.values) == 1) and np.all(self.values % 1 == 0))

    @cached_property
    def _order(self) -> Array:
        return np.argsort(self.values)

    def positions(self, values: Array) -> tuple[Array, Array]:
        """Where each value lies along the dim, and whether it is a label at all (if not, 0)."""
        if self.is_consecutive:
            offsets = values - self.values[0]
            found = (offsets >= 0) & (offsets < len(self)) & (offsets == np.floor(offsets))
            return (offsets if found.all() else np.where(found, offsets, 0)).astype(np.intp), found
        nearest = self._order[np.searchsorted(self.values, values, sorter=self._order) % len(self)]
        found = self.values[nearest] == values
        return np.where(found, nearest, 0), found


def shape_of(dims: Iterable[Dim]) -> tuple[int, ...]:
    return tuple(len(dim) for dim in dims)


def cell_count(dims: Iterable[Dim]) -> int:
    return math.prod(shape_of(dims))


def merged_dims(*groups: Iterable[Dim]) -> Dims:
    return tuple(dict.fromkeys(dim for group in groups for dim in group))


def numbered(dims: Dims) -> Array:
    """The position of each cell in C order, shaped by `dims`."""
    return np.arange(cell_count(dims)).reshape(shape_of(dims))


def flattened(array: Array, dims: Dims) -> Array:
    """An array that broadcasts along `dims` and a last axis, as (cells, last axis)."""
    return np.broadcast_to(array, (*shape_of(dims), array.shape[-1])).reshape(cell_count(dims), -1)


def unchanged(array: Array) -> Array:
    return array


def aligner(source: Dims, target: Sequence[Dim | None]) -> Kernel:
    """A function that views an array along `source` as one that broadcasts along `target`."""
    if source == tuple(target):
        return unchanged
    order = [*(source.index(dim) for dim in target if dim in source), len(source)]
    index = tuple(slice(None) if dim in source else None for dim in target)
    return lambda array: array.transpose(order)[index]


def slices(count: int, width: int) -> list[slice]:
    """Cut `count` states into slices, so that an array of `width` cells a state stays a few megabytes."""
    step = max(1, _CELLS_AT_ONCE // max(1, width))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]
