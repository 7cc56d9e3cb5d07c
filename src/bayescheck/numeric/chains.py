"""The paths of a hidden Markov chain: their sum by the forward algorithm, its slope, and a draw of one."""

from collections.abc import Sequence

import numpy as np

from bayescheck.graph import Array, Dims, Expression, Kernel, expand, merged_dims
from bayescheck.graph.declarations import structural
from bayescheck.graph.nodes import Renaming, renamed


class PathSum(Expression):
    """The log weight of all paths, from `logs` along `along`: time, the state before, and the state."""

    declaration = structural("path sum")

    def __init__(self, logs: Expression, along: Dims) -> None:
        logs = expand(logs, merged_dims(along, logs.dims))
        super().__init__(self._dims_of(logs), [logs], along)

    def _dims_of(self, logs: Expression) -> Dims:
        return logs.dims[3:]

    def with_children(self, children: Sequence[Expression], rename: Renaming | None = None) -> Expression:
        return type(self)(children[0], renamed(self.along, rename))

    @property
    def cost(self) -> int:
        return 10 * super().cost

    def gradient(self, g: Expression) -> list[Expression | None]:
        return [g * PairChances(self.children[0], self.along)]

    def kernel(self) -> Kernel:
        def total(logs: Array) -> Array:
            last = _forward(_by_series(logs))[-1]
            return np.logaddexp.reduce(last).reshape(logs.shape[3:]).astype(logs.dtype)

        return total


class PairChances(PathSum):
    """The chance of each pair of states at each step, which is the slope of the `PathSum`."""

    declaration = structural("pair chances")

    def _dims_of(self, logs: Expression) -> Dims:
        return logs.dims

    gradient = Expression.gradient

    def kernel(self) -> Kernel:
        def chances(logs: Array) -> Array:
            flat = _by_series(logs)
            before, after = _forward(flat), _forward(_by_series(logs[::-1].swapaxes(1, 2)))[::-1]
            shares = before[:-1, :, None] + flat + (after[1:] - np.logaddexp.reduce(before[-1]))[:, None]
            return np.exp(shares).reshape(logs.shape).astype(logs.dtype)

        return chances


def draw_paths(logs: Array, rng: np.random.Generator) -> Array:
    """The state at each step, given log weights (steps, state before, state, *series)."""
    from bayescheck.numeric.kernels import draw_backward

    flat = _by_series(logs)
    path = draw_backward(flat, _forward(flat), rng.random((len(flat), flat.shape[-1])))
    return path.reshape(len(path), *logs.shape[3:])


def _by_series(logs: Array) -> Array:
    # Numba compiles again for another layout or precision, and for an array that is read-only.
    return np.require(logs.reshape(*logs.shape[:3], -1), float, ["C", "W"])


def _forward(logs: Array) -> Array:
    from bayescheck.numeric.kernels import forward

    return forward(logs)
