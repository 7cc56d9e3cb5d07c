"""Work on many states a slice at a time, so that arrays stay small."""

from collections.abc import Sequence

import numpy as np

from bayescheck.graph import Array, Expression, cell_count, slices, walk
from bayescheck.numeric.evaluate import Program, Values

_CELLS_IN_CACHE = 1 << 16
_SHORTEST_BATCH = 16


def sliced(values: Values, part: slice) -> dict[str, Array]:
    """Some states of a batch. What is the same in every state stays as it is."""
    return {name: x[..., part] if x.shape[-1] > 1 else x for name, x in values.items()}


def batches(values: Values, width: int) -> list[Values]:
    """Cut a batch of states into pieces for which arrays of `width` cells a state stay small."""
    size = max((array.shape[-1] for array in values.values()), default=1)
    whole = {name: np.broadcast_to(array, (*array.shape[:-1], size)) for name, array in values.items()}
    return [sliced(whole, part) for part in slices(size, width)]


class BatchedProgram:
    """A Program that takes its batch in slices which fit the processor's cache, and counts its own cost."""

    def __init__(self, outputs: Sequence[Expression]) -> None:
        self._program = Program(outputs)
        sizes = [cell_count(node.dims) for node in walk(outputs) if node.varies]
        self.cells, self.calls = sum(sizes), len(sizes)
        """The array cells computed for each state, and the NumPy calls made for each slice."""
        step = min(_CELLS_IN_CACHE // max(sizes, default=1), _CELLS_IN_CACHE // 4)
        # NumPy's inner loops run along the batch, unless it has length 1.
        self.step = max(step, _SHORTEST_BATCH) if step >= 4 else 1

    def __call__(self, values: Values, count: int) -> list[Array]:
        if count <= self.step:
            return self._program(values)
        results: list[Array] = []
        for start in range(0, count, self.step):
            arrays = self._program(sliced(values, part := slice(start, start + self.step)))
            results = results or [np.empty((*array.shape[:-1], count)) for array in arrays]
            for result, array in zip(results, arrays, strict=True):
                result[..., part] = array
        return results

    def rows(self, values: Values, count: int) -> Array:
        """Outputs that are single numbers, as one array of (outputs, count)."""
        return np.array([np.broadcast_to(output.ravel(), count) for output in self(values, count)])
