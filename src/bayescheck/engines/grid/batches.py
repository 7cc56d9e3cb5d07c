"""Run expressions on many points, and count the work."""

import numpy as np

from bayescheck.expressions import Array, Expression, cell_count, walk
from bayescheck.numeric.evaluate import Program, Values

# Work is counted in array elements computed, each about half a nanosecond.
_WORK_OF_A_CALL = 3_000
_CELLS_AT_ONCE = 60_000
_SHORTEST_BATCH = 32


class Batched:
    """Single numbers computed for a flat batch of points, in parts that fit the processor's cache."""

    def __init__(self, outputs: list[Expression]) -> None:
        self._program = Program(outputs)
        sizes = [cell_count(node.dims) for node in walk(outputs) if node.children]
        self.cells, self._calls = sum(sizes), len(sizes)
        self._step = min(16_384, _CELLS_AT_ONCE // max(sizes, default=1))
        if self._step < _SHORTEST_BATCH:  # NumPy's inner loops run along the batch, unless it has length 1.
            self._step = 1 if self._step < 12 else _SHORTEST_BATCH

    def work(self, count: int) -> float:
        return count * self.cells + _WORK_OF_A_CALL * self._calls * -(-count // self._step)

    def __call__(self, values: Values, count: int) -> Array:
        """(outputs, count)."""
        parts = []
        for start in range(0, max(count, 1), self._step):
            outputs = self._program({name: x[..., start : start + self._step] for name, x in values.items()})
            parts.append(np.empty((len(outputs), min(self._step, count - start))))
            for row, output in zip(parts[-1], outputs, strict=True):
                row[:] = output
        return np.concatenate(parts, axis=1)
