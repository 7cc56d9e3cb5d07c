"""Work on many states a slice at a time, so that arrays stay small."""

from collections.abc import Sequence

import numpy as np

from bayescheck.graph import Array, Expression, Variable, cell_count, slices, walk
from bayescheck.graph.program import Program
from bayescheck.numeric.evaluate import Values

CALL_COST = 2_000
"""What one NumPy call costs, in array cells. Costs are counted, not timed, so that a seed fixes the draws."""
_BYTES_IN_CACHE, _MOST_CELLS = 1 << 19, 1 << 22
_SHORTEST_BATCH, _LONGEST_BATCH = 16, 1 << 14

# Once it has freed so large a block, glibc keeps smaller ones for reuse. Otherwise it hands each slice's
# arrays back to the system, and to fault their pages in again takes longer than the arithmetic.
np.empty(30_000_000, np.uint8)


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

    def __init__(self, outputs: Sequence[Expression], precision: type = float) -> None:
        self._program, self._precision = Program(outputs, precision), precision
        nodes = [node for node in walk(outputs) if node.varies]
        self._inputs = [node.name for node in nodes if isinstance(node, Variable)]
        self._echoes = [output.name if isinstance(output, Variable) else None for output in outputs]
        """An output that is just an input is handed back, not copied."""
        sizes = [cell_count(node.dims) for node in nodes]
        self.cells, self.calls = sum(node.cost for node in nodes), sum(node.calls for node in nodes)
        """The array cells computed for each state, and the NumPy calls made for each slice."""
        step = min(_BYTES_IN_CACHE // np.dtype(precision).itemsize // max(sizes, default=1), _LONGEST_BATCH)
        if self.calls > len(nodes):  # A loop along time costs about the same for few states as for many.
            step = max(step, min(CALL_COST * self.calls // self.cells, _MOST_CELLS // max(sizes)))
        # NumPy's inner loops run along the batch, unless it has length 1.
        self.step = max(step, _SHORTEST_BATCH) if step >= 4 else 1

    def __call__(self, values: Values, count: int) -> list[Array]:
        if count <= self.step or all(values[name].shape[-1] == 1 for name in self._inputs):
            return self._program(values)
        results: list[Array] = []
        step = -(-count // -(-count // self.step))
        for start in range(0, count, step):
            arrays = self._program(sliced(values, part := slice(start, start + step)))
            results = results or [
                values[name] if name else np.empty((*array.shape[:-1], count), self._precision)
                for name, array in zip(self._echoes, arrays, strict=True)
            ]
            for name, result, array in zip(self._echoes, results, arrays, strict=True):
                if not name:
                    result[..., part] = array
        return results

    def rows(self, values: Values, count: int) -> Array:
        """Outputs that are single numbers, as one array of (outputs, count)."""
        return np.array([np.broadcast_to(output.ravel(), count) for output in self(values, count)])
