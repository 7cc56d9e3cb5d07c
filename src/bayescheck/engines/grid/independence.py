"""Which cells of a model's unknowns are tied together by a statement: its connected components."""

from collections.abc import Iterable, Mapping

import numpy as np

from bayescheck.expressions import (
    Apply,
    Array,
    Constant,
    Dims,
    Expand,
    Expression,
    Reduce,
    Select,
    Stack,
    Variable,
    cell_count,
    fold,
    shape_of,
    variables_in,
)
from bayescheck.model import Model, Random, Requirement
from bayescheck.numeric.evaluate import aligner, constant_value, kernel_for

NONE = -1

type _Numbers = tuple[Array, Dims]
"""A number for each cell along the dims, then a batch axis of length 1."""


class Ties:
    """Follows the numbers given to the cells of some variables through expressions.

    A cell that reads several numbers passes the largest on, and the others are recorded as tied to it.
    """

    def __init__(self, numbers: Mapping[str, Array]) -> None:
        self._numbers = numbers
        self._memo: dict[Expression, _Numbers] = {}
        self.pairs: list[Array] = []

    def read_by(self, expressions: Iterable[Expression], dims: Dims) -> Array:
        """For each cell along `dims`, one of the numbers that the expressions read there, or NONE."""
        return self._tied([fold(part, self._visit, self._memo) for part in expressions], dims)[0][..., 0]

    def _tied(self, inputs: list[_Numbers], dims: Dims) -> _Numbers:
        inputs = [self._reduced(each, dims) for each in inputs if each[0].max(initial=NONE) > NONE]
        largest = np.array([NONE])
        for numbers, own in inputs:
            aligned = aligner(own, dims)(numbers)
            self._record(largest, aligned)
            largest = np.maximum(largest, aligned)
        return np.broadcast_to(largest, (*shape_of(dims), 1)), dims

    def _reduced(self, given: _Numbers, kept: Dims) -> _Numbers:
        numbers, dims = given
        if not (axes := tuple(axis for axis, dim in enumerate(dims) if dim not in kept)):
            return given
        largest = numbers.max(axis=axes, keepdims=True)
        self._record(numbers, largest)
        return largest.squeeze(axes), tuple(dim for dim in dims if dim in kept)

    def _record(self, first: Array, second: Array) -> None:
        if (is_tie := (first != second) & (first > NONE) & (second > NONE)).any():
            self.pairs.append(np.stack([side[is_tie] for side in np.broadcast_arrays(first, second)]))

    def _visit(self, node: Expression, inputs: list[_Numbers]) -> _Numbers:
        arrays = [numbers for numbers, _ in inputs]
        match node:
            case Variable() if node.name in self._numbers:
                return self._numbers[node.name][..., None], node.dims
            case Variable() | Constant() | Reduce():
                return self._tied(inputs, node.dims)
            case Apply(op="where") if not variables_in(node.children[0]):
                arrays[0] = constant_value(node.children[0])[..., None]
            case Apply():
                return self._tied(inputs, node.dims)
            case Select() if variables_in(*node.keys):
                return self._tied([self._reduced(inputs[0], node.kept), *inputs[1:]], node.dims)
            case Select():
                arrays[1:] = [constant_value(key)[..., None] for key in node.keys]
            case Stack() | Expand():
                pass
            case _:
                raise TypeError(f"{type(node).__name__} is not a known kind of node")
        return np.nan_to_num(kernel_for(node)(*arrays), nan=NONE).astype(np.intp), node.dims


def along_dims(on_plate: Array, variable: Random) -> Array:
    """A number for each cell of the plate, repeated for each share of a vector."""
    return (
        np.broadcast_to(on_plate[..., None], shape_of(variable.dims))
        if variable.family.vector_valued
        else on_plate
    )


def parts_of_statements(model: Model) -> dict[Random | Requirement, Array]:
    """The independent part, counted from 0, of each cell of each unknown, observation and requirement.

    A cell that reads no unknown is a constant factor, and goes with part 0.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    numbers, count = {}, 0
    for variable in model.unknowns:
        size = cell_count(variable.plate)
        numbers[variable.name] = along_dims(
            count + np.arange(size).reshape(shape_of(variable.plate)), variable
        )
        count += size
    ties = Ties(numbers)
    read: dict[Random | Requirement, Array] = {
        v: read_by_variable(ties, v) for v in (*model.unknowns, *model.observed)
    }
    read |= {r: ties.read_by([r.condition], r.condition.dims) for r in model.requirements}
    first, second = np.hstack([np.empty((2, 0), np.intp), *ties.pairs])
    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    parts = np.append(connected_components(graph, directed=False)[1], 0)
    return {statement: np.asarray(parts[cells]) for statement, cells in read.items()}


def read_by_variable(ties: Ties, variable: Random) -> Array:
    """For each cell of the plate, one of the numbers that its density reads."""
    plate, expressions = variable.plate, [variable.node, *variable.distribution.expressions]
    # Along a dim that is also that of its labels, each cell reads the parameters of all.
    apart = tuple(dim for dim in plate if dim is not variable.distribution.event_dim)
    numbers = aligner(apart, plate)(ties.read_by(expressions, apart)[..., None])[..., 0]
    return np.broadcast_to(numbers, shape_of(plate))
