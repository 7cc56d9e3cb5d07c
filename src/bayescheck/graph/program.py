"""Expressions as a list of NumPy calls."""

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from bayescheck.graph.dims import Array, Kernel, aligner, cell_count
from bayescheck.graph.nodes import Constant, Expression, Variable
from bayescheck.graph.traversal import walk

_WORTH_OVERWRITING = 200


def _reader(slots: Sequence[int]) -> Callable[[list[Any]], Sequence[Any]]:
    """Faster than a comprehension, which shows where arrays are small."""
    return itemgetter(*slots) if len(slots) > 1 else itemgetter(slice(slots[0], slots[0] + 1))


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
                _reader([slot[child] for child in node.children]),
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

    @np.errstate(all="ignore")
    def __call__(self, values: Mapping[str, Array]) -> list[Array]:
        return self.run(values)

    def run(self, values: Mapping[str, Array]) -> list[Array]:
        """The same for a loop that has silenced NumPy's warnings once, and calls this at every step."""
        slots = self._start.copy()
        for index, name in self._inputs:
            slots[index] = values[name]
        for index, kernel, operands, finished in self._steps:
            slots[index] = kernel(*operands(slots))
            for slot in finished:
                slots[slot] = None
        return [slots[index] for index in self._outputs]
