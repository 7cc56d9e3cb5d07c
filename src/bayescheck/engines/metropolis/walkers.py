"""A population of walkers, which moves block by block."""

from collections.abc import Sequence

import numpy as np

from bayescheck.engines.metropolis.blocks import Block
from bayescheck.engines.metropolis.step import Move, State, metropolis_step
from bayescheck.graph import Array
from bayescheck.numeric.evaluate import Values

type Visit = tuple[Block, Move]


class Walkers:
    """The states of many chains. Their densities carry over from step to step while the block is the same."""

    def __init__(self, state: Values, count: int, rng: np.random.Generator, spent: float = 0) -> None:
        self._state, self.count, self.rng = dict(state), count, rng
        self.spent = spent
        """The cost of all steps so far."""
        self._block: Block | None = None
        self._move: Move | None = None

    @property
    def state(self) -> dict[str, Array]:
        if self._block is not None:
            self._state.update(self._changes(self._current.x))
        return self._state

    def taken(self, chosen: Array) -> "Walkers":
        state = {
            name: x.take(chosen, axis=-1) if x.shape[-1] == self.count else x
            for name, x in self.state.items()
        }
        return Walkers(state, len(chosen), self.rng, self.spent)

    def advance(self, block: Block, move: Move) -> Array:
        """One step for every walker; which were accepted, (units, walkers)."""
        if block is not self._block:
            state = self.state
            self._target, self._changes = block.conditional(state, self.count)
            x = block.pack(state)
            self._current, self._block, self._move = State(x, self._target.log_p(x)), block, None
        if move is not self._move:
            self._current, self._move = self._current._replace(cache=None), move
        self._current, accepted = metropolis_step(self._current, move, self._target, self.rng)
        self.spent += block.cost(self.count, move.gradients)
        return accepted

    def sweep(self, visits: Sequence[Visit]) -> None:
        for block, move in visits:
            self.advance(block, move)
