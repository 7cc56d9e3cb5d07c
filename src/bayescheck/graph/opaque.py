"""A function that another library computes, of which the passes know only the shape."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, Protocol

import numpy as np

from bayescheck.errors import NotApplicable
from bayescheck.graph.declarations import Op, Smoothness, structural
from bayescheck.graph.dims import (
    Array,
    Dim,
    Dims,
    Kernel,
    aligner,
    cell_count,
    merged_dims,
    numbered,
    shape_of,
)
from bayescheck.graph.nodes import Constant, Expression, Renaming, expand, renamed, sum_along
from bayescheck.graph.ranges import Range
from bayescheck.graph.selection import Select

_SMOOTH = structural("opaque")
_ROUGH = structural("opaque", smoothness=Smoothness.JUMPING)


class Function(Protocol):
    """Its operands and its result have one row for each state, which holds their cells in C order."""

    name: str
    range: Range
    is_smooth: bool

    @property
    def cost(self) -> int: ...

    @property
    def calls(self) -> int: ...

    @property
    def has_gradient(self) -> bool:
        """Whether PyTensor can differentiate it. If not, its `pullback` takes finite differences."""

    def __call__(self, *operands: Array) -> Array: ...

    def symbolic(self, *operands: Any) -> Any:
        """The same on PyTensor tensors, with any number of axes before that of the cells."""

    @property
    def pullback(self) -> "Function":
        """From the operands and a total's slope by each cell of the result, its slopes by theirs, joined."""


class Opaque(Expression):
    """`function` of the cells of each child along its `cores`, which gives cells along `core`.

    Along any other dim that a child has, the function is applied at each label.
    """

    def __init__(
        self, function: Function, children: Sequence[Expression], cores: Sequence[Dims], core: Dims
    ) -> None:
        self.function, self.cores, self.core = function, tuple(cores), core
        pairs = list(zip(children, cores, strict=True))
        self.loops = merged_dims(*([dim for dim in x.dims if dim not in own] for x, own in pairs))
        whole = [expand(x, merged_dims(x.dims, own)) for x, own in pairs]
        super().__init__((*self.loops, *core), whole, merged_dims(core, *cores))

    def with_children(self, children: Sequence[Expression], rename: Renaming | None = None) -> Expression:
        cores = [renamed(own, rename) for own in self.cores]
        return Opaque(self.function, children, cores, renamed(self.core, rename))

    @property
    def declaration(self) -> Op:  # type: ignore[override]
        return _SMOOTH if self.function.is_smooth else _ROUGH

    @property
    def operation(self) -> Hashable:
        return id(self.function), self.cores, self.core

    @property
    def cost(self) -> int:
        return cell_count(self.loops) * self.function.cost

    @property
    def calls(self) -> int:
        return self.function.calls

    def range(self, parts: Sequence[Range]) -> Range:
        return self.function.range

    def branch(self) -> Expression | None:
        if not self.function.is_smooth:
            raise NotApplicable(f"PyTensor's {self.function.name} has kinks or jumps that cannot be located.")
        return None

    def kernel(self) -> Kernel:
        pairs = list(zip(self.children, self.cores, strict=True))
        aligners = [aligner(x.dims, (*own, *self.loops)) for x, own in pairs]

        def call(*arrays: Array) -> Array:
            states = (*shape_of(self.loops), max(array.shape[-1] for array in arrays))
            rows = [
                np.broadcast_to(align(array), (*shape_of(own), *states)).reshape(-1, math.prod(states)).T
                for align, array, own in zip(aligners, arrays, self.cores, strict=True)
            ]
            result = self.function(*rows).reshape(*states, *shape_of(self.core))
            return np.ascontiguousarray(np.moveaxis(result, len(self.loops), -1))

        return call

    def gradient(self, g: Expression) -> list[Expression | None]:
        starts = np.cumsum([0, *map(cell_count, self.cores)])
        cells = Dim("cell", np.arange(starts[-1]))
        joined = Opaque(self.function.pullback, [*self.children, g], [*self.cores, self.core], (cells,))
        return [
            sum_along(
                Select(joined, (cells,), [Constant(start + numbered(own), own)]),
                [dim for dim in self.loops if dim not in child.dims],
            )
            for child, own, start in zip(self.children, self.cores, starts, strict=False)
        ]
