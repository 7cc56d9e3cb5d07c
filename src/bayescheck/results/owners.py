"""Which one cell of a variable each cell of an expression reads."""

from collections.abc import Sequence

import numpy as np

from bayescheck.graph import Array, Expression, numbered, shape_of
from bayescheck.graph.dependence import NONE, Dependence, least_and_greatest
from bayescheck.model import Random


class Owners:
    """Traces the `moved` cells of a variable through expressions and through its predicted `descendants`."""

    def __init__(self, variable: Random, moved: Array, descendants: Sequence[Random]) -> None:
        self.moved, self.descendants, self.met_several = moved, descendants, False
        numbers = np.where(moved[..., 0], numbered(variable.dims), NONE)
        self._dependence = Dependence({variable.name: numbers}, least_and_greatest)
        for other in descendants:
            read = self._dependence.read_by(other.inputs[1:], other.plate)
            read = read.reshape(*shape_of(other.plate), *[1] * len(other.event_dims), -1)
            shape = (*shape_of(other.dims), read.shape[-1])
            self._dependence.slots[other.name] = np.broadcast_to(read, shape)

    def of(self, expression: Expression) -> tuple[Array, bool]:
        """The position that each cell reads, `NONE` if none or several; and whether any reads several."""
        position, has_others = self._dependence.sole([expression], expression.dims)
        self.met_several |= bool(has_others.any())
        return np.where(has_others, NONE, position), bool(has_others.any())

    def pick(self, by_position: Array, expression: Expression, otherwise: float) -> Array:
        """For each cell of `expression`, its row of `by_position`, (..., positions, states)."""
        owner, _ = self.of(expression)
        return np.where(owner[:, None] >= 0, by_position[..., owner, :], otherwise)
