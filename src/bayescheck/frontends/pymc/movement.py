"""Ops that only move cells: indexing, slicing, reshaping, joining and the like.

Run on the cells' numbers, such an op shows where each cell of its result comes from, whatever the op is.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.tensor.basic import (
    Alloc,
    AllocEmpty,
    ARange,
    ExtractDiag,
    Eye,
    Join,
    MakeVector,
    Nonzero,
    Split,
)
from pytensor.tensor.extra_ops import Repeat, Unique
from pytensor.tensor.reshape import JoinDims, SplitDims
from pytensor.tensor.shape import Reshape
from pytensor.tensor.subtensor import (
    AdvancedIncSubtensor,
    AdvancedSubtensor,
    IncSubtensor,
    Subtensor,
    indices_from_subtensor,
)

from bayescheck.frontends.pymc.axes import Axes, Laid, Layout, constant_along, dims_of, onto
from bayescheck.graph import Array, Constant, Dim, Expression, Range, Select, Stack, numbered, shape_of, where
from bayescheck.numeric.evaluate import constant_value

PICKS = (Subtensor, AdvancedSubtensor)
UPDATES = (IncSubtensor, AdvancedIncSubtensor)
_REARRANGEMENTS = (Reshape, JoinDims, SplitDims, Alloc, Repeat, ExtractDiag, Split)


def carried(op: Any, count: int) -> range | None:
    """The positions of the inputs whose cells the op moves; None if it does anything else."""
    op = getattr(op, "core_op", op)
    if isinstance(op, PICKS + _REARRANGEMENTS):
        return range(1)
    return (
        range(2) if isinstance(op, UPDATES) else range(count) if isinstance(op, Join | MakeVector) else None
    )


def sizing(tensor: Any) -> Sequence[Any]:
    """The inputs whose values, and not only their shapes, decide the shape of a tensor."""
    if (node := tensor.owner) is None:
        return ()
    op = getattr(node.op, "core_op", node.op)
    if isinstance(op, PICKS):
        entries = indices_from_subtensor(node.inputs[1:], op.idx_list)
        ends = [end for x in entries if isinstance(x, slice) for end in (x.start, x.stop, x.step)]
        return [x for x in node.inputs[1:] if x.dtype == "bool" or any(x is end for end in ends)]
    if isinstance(op, ARange | Nonzero | Unique | AllocEmpty | Eye):
        return node.inputs
    return node.inputs[1:] if isinstance(op, _REARRANGEMENTS) else ()


def gathered(
    layout: Layout, sources: Sequence[Laid], numbers: Array, rest: Array, keys: Sequence[Laid]
) -> Laid:
    """The cells that `numbers` pick: from 1, through each source in turn. Where that is 0, those of `rest`.

    `keys` are the user's named indices, whose names and dims are kept where they fit.
    """
    picks, start = [], 1
    for source in sources:
        shape = [1 if dim is None else len(dim) for dim in source.axes]
        is_own = (numbers >= start) & (numbers < start + np.prod(shape))
        if is_own.any():
            inner, cells = _behind(source, np.where(is_own, numbers - start, 0))
            pairs = zip(inner.dims, np.unravel_index(cells, shape_of(inner.dims) or 1), strict=False)
            picks.append((inner, is_own, {dim: _thinned(at, is_own) for dim, at in pairs}))
        start += int(np.prod(shape))
    axes = layout.for_shape(numbers.shape, _kept_dims(numbers.shape, [at for *_, at in picks], keys))
    result: Expression | None = None if numbers.all() else constant_along(np.where(numbers, 0.0, rest), axes)
    for inner, is_own, positions in picks:
        moved = _selected(inner, positions, axes, keys)
        result = moved if result is None else where(constant_along(is_own, axes), moved, result)
    assert result is not None
    return Laid(result, axes)


def _behind(source: Laid, cells: Array) -> tuple[Expression, Array]:
    """Cells of a tensor as flat positions in its expression, or in what that only selects from."""
    inner = source.expression
    if isinstance(inner, Select) and all(isinstance(key, Constant) and not key.name for key in inner.keys):
        positions, inner = inner.positions, inner.source
    else:
        positions = Constant(numbered(inner.dims), inner.dims)
    return inner, constant_value(positions, source.dims).astype(int).ravel()[cells]


def _thinned(positions: Array, is_needed: Array) -> Array:
    """The positions, with length 1 along each axis on which those that are needed do not depend."""
    positions = np.where(is_needed, positions, -1)
    for axis in range(positions.ndim):
        top = positions.max(axis, keepdims=True)
        if ((positions == top) | (positions < 0)).all():
            positions = top
    return np.maximum(positions, 0)


def _whole_axis(positions: Array, dim: Dim) -> int | None:
    """The axis along which the positions run through all of `dim`, in order."""
    if 1 < positions.size == len(dim) in positions.shape and (positions.ravel() == np.arange(len(dim))).all():
        return positions.shape.index(len(dim))
    return None


def _matches(key: Laid, positions: Array) -> bool:
    assert isinstance(key.expression, Constant)
    return np.array_equal(key.expression.value, positions.squeeze())


def _kept_dims(shape: Sequence[int], picks: list[dict[Dim, Array]], keys: Sequence[Laid]) -> list[Dim | None]:
    kept: list[Dim | None] = [None] * len(shape)
    for dim, positions in (pair for own in picks for pair in own.items()):
        for key in (key for key in keys if _matches(key, positions)):
            long = [axis for axis, length in enumerate(positions.shape) if length > 1]
            for axis, own in zip(long, key.expression.dims, strict=True):
                kept[axis] = own
        if (whole := _whole_axis(positions, dim)) is not None and kept[whole] is None:
            kept[whole] = dim
    return kept


def _selected(
    source: Expression, positions: dict[Dim, Array], axes: Axes, named: Sequence[Laid]
) -> Expression:
    keys = {}
    for dim in source.dims:
        at = positions[dim]
        if (axis := _whole_axis(at, dim)) is not None and axes[axis] is dim:
            continue
        own = dims_of(tuple(each for each, length in zip(axes, at.shape, strict=True) if length > 1))
        labels = dim.values[at].squeeze()
        name = next((key.expression.name for key in named if _matches(key, labels)), None)  # type: ignore[attr-defined]
        keys[dim] = Constant(labels, own, name)
    if isinstance(source, Stack) and keys.keys() == {source.dim} and not keys[source.dim].dims:
        return source.children[int(positions[source.dim].item())]
    return Select(source, tuple(keys), list(keys.values())) if keys else source


def stacked(layout: Layout, items: Sequence[Laid], axis: int) -> Laid:
    """Join items that have length 1 along `axis`."""
    if len(items) == 1:
        return items[0]
    parts, axes = layout.broadcast(items)
    dim = layout.apart(layout.bare(len(items)), axes)
    return Laid(Stack(dim, parts), (*axes[:axis], dim, *axes[axis + 1 :]))


def indexed(layout: Layout, source: Laid, indices: dict[int, Laid], ranges: Sequence[Range]) -> Laid:
    """NumPy's indexing by arrays of positions, by axis, where some of them depend on unknowns."""
    kept = [dim for axis, dim in enumerate(source.axes) if axis not in indices]
    own = layout.distinct([*kept, *layout.common(list(indices.values()))])[len(kept) :]
    keys = {}
    for (axis, index), (lower, *_) in zip(indices.items(), ranges, strict=True):
        if (dim := source.axes[axis]) is not None and dim in source.expression.dims:
            position = onto(index, own)
            position = where(position < 0, position + len(dim), position) if lower < 0 else position
            keys[dim] = _label_at(dim, position, layout.bare(len(dim)))
    first = min(indices) if max(indices) - min(indices) < len(indices) else 0
    picked = Select(source.expression, tuple(keys), list(keys.values())) if keys else source.expression
    return Laid(picked, (*kept[:first], *own, *kept[first:]))


def _label_at(dim: Dim, position: Expression, positions: Dim) -> Expression:
    if not dim.is_consecutive:
        return Select(Constant(dim.values, (positions,)), (positions,), [position])
    return position + dim.values[0] if dim.values[0] else position
