"""A recursion that is linear in its past, as most are. All but one sum is then done for all steps at once."""

import numpy as np

from bayescheck.graph import (
    Array,
    Constant,
    Expression,
    Kernel,
    Variable,
    aligner,
    cell_count,
    dependence_on,
    expand,
    range_of,
    shape_of,
    walk,
)
from bayescheck.graph.gradients import gradients
from bayescheck.graph.recursion import Recursion
from bayescheck.graph.steps import without


class LinearRecursion(Recursion):
    """Its children are an offset and then a coefficient for each lag."""

    @property
    def cost(self) -> int:
        return 2 * len(self.children) * cell_count(self.dims)

    @property
    def calls(self) -> int:
        return 4 * len(self.children)

    def kernel(self) -> Kernel:
        from bayescheck.numeric.kernels import accumulate

        aligners, lags = (
            [aligner(child.dims, self.dims) for child in self.children],
            np.array(list(self.pasts)),
        )

        def run(*arrays: Array) -> Array:
            shape = (*shape_of(self.dims), max(array.shape[-1] for array in arrays))
            offset, *factors = (
                np.broadcast_to(align(x), shape) for align, x in zip(aligners, arrays, strict=True)
            )
            series = offset.astype(np.result_type(np.float32, *arrays), order="C")
            coefficients = np.stack(
                factors, axis=1, out=np.empty((shape[0], len(lags), *shape[1:]), series.dtype)
            )
            accumulate(series.reshape(shape[0], -1), coefficients.reshape(shape[0], len(lags), -1), lags)
            return series

        return run


def linearised(node: Recursion) -> Expression | None:
    """The same series as a `LinearRecursion`, if each cell is linear in its own past."""
    is_past = dependence_on(past.name for past in node.pasts.values())
    inner = [part for part in walk([node.step]) if part.children and is_past(part)]
    if isinstance(node, LinearRecursion) or not all(
        not part.along and part.linear_operands(list(map(is_past, part.children))) for part in inner
    ):
        return None
    zeros = dict.fromkeys(node.pasts, Constant(0))
    parts = [
        node.whole(part, zeros) for part in (node.step, *gradients(node.step, list(node.pasts.values())))
    ]
    inputs = {Variable(f"input {at}", without(part.dims, node.dim)): part for at, part in enumerate(parts)}
    offset, *coefficients = inputs
    step = sum(
        (a * past for a, past in zip(coefficients, node.pasts.values(), strict=True)), start=1 * offset
    )
    return LinearRecursion(node.dim, expand(step, node.step.dims), node.pasts, inputs)


def is_stable(series: Expression) -> bool:
    """Whether no recursion in it can magnify a rounding error from step to step."""
    linear = [linearised(node) for node in walk([series]) if type(node) is Recursion]
    return all(
        node is not None and sum(range_of(np.abs(x)).upper for x in node.children[1:]) <= 1 for node in linear
    )
