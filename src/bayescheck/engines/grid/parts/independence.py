"""Which cells of a model's unknowns are tied together by a statement: its connected components."""

import numpy as np

from bayescheck.graph import Array, cell_count, numbered, shape_of
from bayescheck.graph.dependence import Dependence, Ties, connected_parts
from bayescheck.model import Model, Random, Requirement


def along_dims(on_plate: Array, variable: Random) -> Array:
    """A number for each cell of the plate, repeated for each cell of a vector or a matrix."""
    return np.broadcast_to(on_plate[..., *[None] * len(variable.event_dims)], shape_of(variable.dims))


def parts_of_statements(model: Model) -> dict[Random | Requirement, Array]:
    """The independent part, counted from 0, of each cell of each unknown, observation and requirement.

    A cell that reads no unknown is a constant factor, and goes with part 0.
    """
    starts = np.cumsum([0, *(cell_count(variable.plate) for variable in model.unknowns)])
    firsts = zip(model.unknowns, starts, strict=False)
    numbers = {v.name: along_dims(start + numbered(v.plate), v) for v, start in firsts}
    dependence = Dependence(numbers, ties := Ties())
    read = {statement: dependence.sole(statement.inputs, statement.plate)[0] for statement in model.factors}
    parts = np.append(connected_parts(starts[-1], ties.pairs), 0)
    return {statement: parts[cells].reshape(shape_of(statement.plate)) for statement, cells in read.items()}
