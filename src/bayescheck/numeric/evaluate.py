"""Evaluate expressions on a batch of states."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayescheck.graph import (
    Array,
    Constant,
    Dims,
    Expression,
    Kernel,
    Variable,
    aligner,
    cell_count,
    shape_of,
    walk,
)

type Values = Mapping[str, Array]

_WORTH_OVERWRITING = 200


class Program:
    """Expressions turned once into a list of NumPy calls, to be run on many batches."""

    def __init__(self, outputs: Sequence[Expression], precision: type = float) -> None:
        nodes = list(walk(outputs))
        slot = {node: index for index, node in enumerate(nodes)}
        self._outputs = [slot[output] for output in outputs]
        self._inputs = [(slot[node], node.name) for node in nodes if isinstance(node, Variable)]
        self._start: list[Any] = [
            n.value.astype(precision, copy=False)[..., None] if isinstance(n, Constant) else None
            for n in nodes
        ]
        last_reader = {child: node for node in nodes for child in node.children}
        for output in outputs:
            last_reader.pop(output, None)
        viewed = {node.children[0] for node in nodes if node.op == "expand"}
        self._steps = [
            (
                slot[node],
                self._kernel_for(
                    node, spare=[last_reader.get(x) is node and x not in viewed for x in node.children]
                ),
                [slot[child] for child in node.children],
                [slot[child] for child in node.children if last_reader.get(child) is node],
            )
            for node in nodes
            if node.children
        ]

    def _kernel_for(self, node: Expression, spare: Sequence[bool]) -> Kernel:
        """A ufunc writes over a `spare` child's array, which nothing reads again, to stay in the cache."""
        plain, ufunc = node.kernel(), node.declaration.kernel
        fits = (x.children and x.op != "expand" and x.dims == node.dims and x.varies for x in node.children)
        at = next((at for at, fit in enumerate(fits) if fit and spare[at]), None)
        if at is None or not isinstance(ufunc, np.ufunc) or cell_count(node.dims) < _WORTH_OVERWRITING:
            return plain
        aligners = [aligner(child.dims, node.dims) for child in node.children]

        def overwriting(*arrays: Array) -> Array:
            if arrays[at].shape[-1] == 1 or arrays[at].dtype.kind != "f":
                return plain(*arrays)
            return ufunc(*[align(x) for align, x in zip(aligners, arrays, strict=True)], out=arrays[at])

        return overwriting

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
