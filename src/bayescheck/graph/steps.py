"""Lags, and a series that reads its own past seen one step at a time."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from bayescheck.graph.dims import Array, Dim, Dims
from bayescheck.graph.nodes import Constant, Expression, Variable, expand
from bayescheck.graph.selection import Select
from bayescheck.graph.traversal import dependence_on


class Circular(Exception):
    """A series reads more of itself than single earlier steps."""


def lag(series: Expression, dim: Dim, steps: int) -> Expression:
    """The value `steps` earlier. Where there is none, the nearest stands in, and must not be read."""
    if not steps or dim not in series.dims:
        return series
    return Select(series, (dim,), [Constant(np.clip(dim.values - steps, *dim.values[[0, -1]]), (dim,))])


def lag_of(node: Expression) -> int:
    """By how many steps a node lags its source; 0 if it is not a lag."""
    if not (isinstance(node, Select) and isinstance(key := node.keys[0], Constant)):
        return 0
    if len(node.along) > 1 or key.dims != node.along or not (dim := node.along[0]).is_consecutive:
        return 0
    steps = max(int(dim.values[-1] - key.value[-1]), 1)
    return steps * np.array_equal(key.value, np.maximum(dim.values - steps, dim.values[0]))


def without(dims: Dims, dim: Dim) -> Dims:
    return tuple(other for other in dims if other is not dim)


class Steps:
    """Turns expressions of some series into expressions of one step, which lack the dim of time.

    What they read becomes variables: `inputs` for all that does not depend on the series, and `reads` for
    each series at each lag, where 0 is the step itself.
    """

    def __init__(self, names: Iterable[str], dim: Dim) -> None:
        self.dim, self._depends = dim, dependence_on(names)
        self.inputs: dict[Expression, Variable] = {}
        self.reads: dict[tuple[Expression | str, int], Variable] = {}
        """A series goes by its name. A recursion that depends on one is a series too, known by its node."""
        self.of = cache(self._of)

    def read(self, series: Expression, steps: int) -> Variable:
        key = series.name if isinstance(series, Variable) else series
        fresh = Variable(f"read {len(self.reads)}", without(series.dims, self.dim))
        return self.reads.setdefault((key, steps), fresh)

    def _of(self, node: Expression, steps: int = 0) -> Expression:
        if isinstance(node, Constant) and not node.dims and node.name is None:
            return node
        if not self._depends(node):
            whole = lag(node, self.dim, steps)
            fresh = Variable(f"input {len(self.inputs)}", without(whole.dims, self.dim))
            return self.inputs.setdefault(whole, fresh)
        if isinstance(node, Variable) or (node.op == "recursion" and node.along[0] is self.dim):
            if self.dim not in node.dims:
                raise Circular
            return self.read(node, steps)
        if self.dim in node.along:
            if not (further := lag_of(node)):
                raise Circular
            return self.of(node.children[0], steps + further)
        children = [self.of(child, steps) for child in node.children]
        return (
            expand(children[0], without(node.dims, self.dim))
            if node.op == "expand"
            else node.with_children(children)
        )


def at_each_step(array: Array, dims: Dims, dim: Dim) -> Array:
    """A view of an array along `dims` with an axis for `dim` in front, whether or not it had one."""
    return (
        np.moveaxis(array, dims.index(dim), 0)
        if dim in dims
        else np.broadcast_to(array, (len(dim), *array.shape))
    )
