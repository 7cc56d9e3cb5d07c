"""Find which cell of a plate each cell of a statement reads: if just one, the plate sums out cell by cell."""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from bayescheck.engines.pymc.translation.compiling import evaluate
from bayescheck.engines.pymc.translation.tensors import Translator
from bayescheck.graph import (
    Array,
    Dim,
    Dims,
    Expression,
    Select,
    Stack,
    Variable,
    cell_count,
    fold,
    shape_of,
    variables_in,
)
from bayescheck.model import Random

type Anchors = Mapping[str, list[Expression]]
"""For each sampled unknown, the expressions that its value depends on besides its own coordinates."""

# Each cell of a node holds (greatest cell read, minus the least), so that a maximum merges two.
_NOTHING = np.full(2, -np.inf)


def numbering(dims: Dims, time: Dim | None = None) -> Array:
    """A number for each cell, in the order of `dims` but with the steps of `time` side by side."""
    order = sorted(dims, key=lambda dim: dim is time)
    return np.arange(cell_count(dims)).reshape(shape_of(order)).transpose([order.index(dim) for dim in dims])


def owners(
    plate: Random, expressions: list[Expression], dims: Dims, anchors: Anchors, time: Dim | None = None
) -> Array | None:
    """The cell of `plate` that `expressions` read in each cell of `dims`, both flattened, with -1 for none.

    None if some cell reads several, but that along `time` it may read the one before too.
    """
    memo: dict[Expression, Array | None] = {}

    def merged(parts: list[Expression], onto: Dims) -> Array | None:
        reads = [(fold(part, visit, memo), part.dims) for part in parts]
        spread = [_spread(read, own, onto) for read, own in reads if read is not None]
        return reduce(np.maximum, spread) if spread else None

    def visit(node: Expression, parts: list[Array | None]) -> Array | None:
        if isinstance(node, Variable):
            if node.name != plate.name:
                return merged(anchors.get(node.name, []), node.dims)
            cells = numbering(node.dims, time).astype(float)
            return np.stack([cells, -cells], axis=-1)
        if all(part is None for part in parts):
            return None
        if isinstance(node, Stack):
            items = zip(parts, node.children, strict=True)
            rest = node.dims[1:]
            return np.stack(
                [
                    _spread(_NOTHING, (), rest) if x is None else _spread(x, item.dims, rest)
                    for x, item in items
                ]
            )
        if isinstance(node, Select) and parts[0] is not None and not variables_in(*node.keys):
            return _gathered(node, parts[0])
        if isinstance(node, Select) and parts[0] is not None:
            source = _spread(_spread(parts[0], node.source.dims, node.kept), node.kept, node.dims)
            keys = merged(list(node.keys), node.dims)
            return source if keys is None else np.maximum(source, keys)
        across = tuple(dim for dim in node.dims if dim not in node.along or isinstance(node, Select))
        reads = merged(list(node.children), across)
        return None if reads is None else _spread(reads, across, node.dims)

    reads = merged(expressions, dims)
    assert reads is not None
    greatest, minus_least = reads.reshape(-1, 2).T
    cells = np.maximum(greatest, -1).astype(np.int64)
    reach = 0 if time is None else cells % len(time) > 0
    return None if (greatest + minus_least > reach).any() else cells


def _spread(reads: Array, own: Dims, onto: Dims) -> Array:
    """Merge along the dims that `onto` lacks, and repeat along those that it adds."""
    kept = [dim for dim in own if dim in onto]
    reads = reads.max(axis=tuple(axis for axis, dim in enumerate(own) if dim not in onto))
    reads = reads.transpose(*(kept.index(dim) for dim in onto if dim in kept), -1)
    added = [axis for axis, dim in enumerate(onto) if dim not in kept]
    return np.broadcast_to(np.expand_dims(reads, tuple(added)), (*shape_of(onto), 2))


def _gathered(node: Select, source: Array) -> Array:
    translate = Translator()
    keys = dict(zip(node.along, node.keys, strict=True))
    fixed = evaluate([translate.position_of(dim, key)[0].aligned(node.dims) for dim, key in keys.items()])
    index = dict(zip(node.dims, np.indices(shape_of(node.dims), sparse=True), strict=True))
    index.update(zip(keys, fixed, strict=True))
    return np.broadcast_to(source[tuple(index[dim] for dim in node.source.dims)], (*shape_of(node.dims), 2))
