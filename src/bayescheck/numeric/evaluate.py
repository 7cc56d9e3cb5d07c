"""Evaluate expressions on a batch of states.

An array has one axis for each of its dims, then a batch axis. That axis has length 1 where the value is
the same in every state. It comes last so that NumPy's inner loops run along it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from bayescheck.expressions import (
    Apply,
    Array,
    Constant,
    Dim,
    Dims,
    Expand,
    Expression,
    Reduce,
    Select,
    Stack,
    Variable,
    shape_of,
    walk,
)
from bayescheck.expressions.ranges import CONDITIONS

type Values = Mapping[str, Array]
type Kernel = Callable[..., Array]


class Program:
    """Expressions turned once into a list of NumPy calls, to be run on many batches."""

    def __init__(self, outputs: Sequence[Expression]) -> None:
        nodes = list(walk(outputs))
        slot = {node: index for index, node in enumerate(nodes)}
        self._outputs = [slot[output] for output in outputs]
        self._inputs = [(slot[node], node.name) for node in nodes if isinstance(node, Variable)]
        self._start: list[Any] = [n.value[..., None] if isinstance(n, Constant) else None for n in nodes]
        last_reader = {child: node for node in nodes for child in node.children}
        for output in outputs:
            last_reader.pop(output, None)
        self._steps = [
            (
                slot[node],
                self._kernel_for(node),
                [slot[child] for child in node.children],
                [slot[child] for child in node.children if last_reader.get(child) is node],
            )
            for node in nodes
            if node.children
        ]

    def _kernel_for(self, node: Expression) -> Kernel:
        return kernel_for(node)

    def __call__(self, values: Values) -> list[Array]:
        slots = self._start.copy()
        for index, name in self._inputs:
            slots[index] = values[name]
        with np.errstate(all="ignore"):
            for index, kernel, reads, finished in self._steps:
                slots[index] = kernel(*[slots[read] for read in reads])
                for read in finished:
                    slots[read] = None
        return [slots[index] for index in self._outputs]


def evaluate(expression: Expression, values: Values | None = None, dims: Dims | None = None) -> Array:
    """The value of `expression`, along its own dims or broadcastable to `dims`, then the batch axis."""
    (result,) = Program([expression])(values or {})
    return result if dims is None else aligner(expression.dims, dims)(result)


def constant_value(expression: Expression, dims: Dims | None = None) -> Array:
    """The value of an expression with no variables, shaped by `dims` and without a batch axis."""
    dims = expression.dims if dims is None else dims
    return np.broadcast_to(evaluate(expression, dims=dims)[..., 0], shape_of(dims))


def _unchanged(array: Array) -> Array:
    return array


def aligner(source: Dims, target: Sequence[Dim | None]) -> Kernel:
    """A function that views an array along `source` as one that broadcasts along `target`."""
    if source == tuple(target):
        return _unchanged
    order = [*(source.index(dim) for dim in target if dim in source), len(source)]
    index = tuple(slice(None) if dim in source else None for dim in target)
    return lambda array: array.transpose(order)[index]


def kernel_for(node: Expression) -> Kernel:
    """The NumPy function from the arrays of a node's children to its own."""
    match node:
        case Apply():
            return _apply_kernel(node)
        case Select():
            return _select_kernel(node)
        case Stack():
            return _stack_kernel(node)
        case Reduce():
            return _reduce_kernel(node)
        case Expand():
            align, shape = aligner(node.operand.dims, node.dims), shape_of(node.dims)
            return lambda array: np.broadcast_to(align(array), (*shape, array.shape[-1]))
    raise TypeError(f"{type(node).__name__} has no kernel")


def _vectorised_expit(x: Array) -> Array:
    # Several times faster than SciPy's, which does not use NumPy's SIMD exponential.
    return 1 / (1 + np.exp(-x))


def _apply_kernel(node: Apply) -> Kernel:
    function = _vectorised_expit if node.function is expit else node.function
    compute: Kernel = (lambda *arrays: function(*arrays).astype(float)) if node.op in CONDITIONS else function
    # NumPy lines up trailing axes by itself.
    aligners = [
        _unchanged
        if child.dims == node.dims[len(node.dims) - len(child.dims) :]
        else aligner(child.dims, node.dims)
        for child in node.children
    ]
    if all(align is _unchanged for align in aligners):
        return compute
    return lambda *arrays: compute(*[align(array) for align, array in zip(aligners, arrays, strict=True)])


def _stack_kernel(node: Stack) -> Kernel:
    aligners, shape = [aligner(item.dims, node.dims[1:]) for item in node.children], shape_of(node.dims)

    def stack(*items: Array) -> Array:
        stacked = np.empty((*shape, max(item.shape[-1] for item in items)))
        for position, (align, item) in enumerate(zip(aligners, items, strict=True)):
            stacked[position] = align(item)
        return stacked

    return stack


def _reduce_kernel(node: Reduce) -> Kernel:
    axis = node.operand.dims.index(node.dim)
    if node.op in ("argmin", "argmax"):
        return lambda array: node.dim.values[getattr(array, node.op)(axis=axis)]
    return lambda array: getattr(array, node.op)(axis=axis)


def _select_kernel(node: Select) -> Kernel:
    key_dims = tuple(dim for dim in node.dims if any(dim in key.dims for key in node.keys))
    # Kept dims that a key also has are matched cell by cell; the others come along whole.
    matched = tuple(dim for dim in node.kept if dim in key_dims)
    carried = node.dims[len(key_dims) :]
    arrange = aligner(node.source.dims, node.along + matched + carried)
    key_aligners = [aligner(key.dims, key_dims) for key in node.keys]
    matched_positions = [aligner((dim,), key_dims)(np.arange(len(dim))[:, None]) for dim in matched]
    lengths, carried_shape = shape_of(node.along + matched), shape_of(carried)
    spread = (..., *[None] * len(carried), slice(None))

    def locate(keys: Sequence[Array]) -> tuple[Array, Array | None]:
        located = [
            dim.positions(align(key)) for dim, align, key in zip(node.along, key_aligners, keys, strict=True)
        ]
        flat, *others = [position for position, _ in located] + matched_positions
        for position, length in zip(others, lengths[1:], strict=True):
            flat = flat * length + position
        if all(found.all() for _, found in located):
            return flat, None
        return flat, np.all(np.broadcast_arrays(*(found for _, found in located)), axis=0)[spread]

    constant_keys = [key.value[..., None] for key in node.keys if isinstance(key, Constant)]
    fixed = locate(constant_keys) if len(constant_keys) == len(node.keys) else None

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
