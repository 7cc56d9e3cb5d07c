"""Arrays of (cells, batch): evaluate expressions into them, join them and pick from them."""

from collections.abc import Iterable, Sequence

import numpy as np

from bayescheck.graph import Array, Dims, Expression, Operand, as_expression, expand, flattened
from bayescheck.graph.program import Program
from bayescheck.numeric.careful.extended import floats
from bayescheck.numeric.careful.program import CarefulProgram
from bayescheck.numeric.evaluate import Values


class Columns:
    """Expressions evaluated together, each as (cells of `dims`, batch)."""

    def __init__(self, operands: Sequence[Operand], dims: Dims) -> None:
        self.dims = dims
        self._program = Program([expand(as_expression(operand), dims) for operand in operands])

    def __call__(self, values: Values) -> list[Array]:
        return [flattened(array, self.dims) for array in self._program(values)]


def reported(expressions: Sequence[Expression], dims: Dims, values: Values) -> list[Array]:
    """Evaluate as `Columns` does, but for a reported figure: a condition on an undefined value is NaN."""
    program = CarefulProgram([expand(expression, dims) for expression in expressions])
    return [flattened(floats(result), dims) for result in program(values)]


def stacked(parts: Sequence[Array]) -> Array:
    """Arrays of (rows, batch or 1), one below the other."""
    if len(parts) == 1:
        return parts[0]
    batch = max(part.shape[-1] for part in parts)
    return np.concatenate([np.broadcast_to(part, (*part.shape[:-1], batch)) for part in parts])


def side_by_side(pieces: Iterable[Sequence[Array]]) -> list[Array]:
    """Join the same list of arrays from each piece of a batch."""
    return [np.concatenate(arrays, -1) if arrays[1:] else arrays[0] for arrays in zip(*pieces, strict=True)]


def picked(array: Array, picks: Array | None) -> Array:
    """The entries of (rows, batch) at positions `picks`, (rows or 1, draws), along the batch; or all."""
    if picks is None or array.shape[-1] == 1:
        return array
    return array[:, picks[0]] if len(picks) == 1 else np.take_along_axis(array, picks, 1)
