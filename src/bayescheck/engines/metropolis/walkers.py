"""A population of walkers, and the fitted moves that advance it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayescheck.engines.metropolis.blocks import Block
from bayescheck.engines.metropolis.mixture import fit_mixture
from bayescheck.engines.metropolis.moves import DifferenceJump, RandomWalk, Redraw
from bayescheck.engines.metropolis.step import Move, State, metropolis_step
from bayescheck.expressions import Array
from bayescheck.numeric.evaluate import Values

type Visit = tuple[Block, Move]


class Walkers:
    """Densities carry over from step to step for as long as the block, or the move, stays the same."""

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
        """One step for every walker; which were accepted, (lanes, walkers)."""
        if block is not self._block:
            state = self.state
            self._log_p, self._changes = block.conditional(state, self.count)
            x = block.pack(state)
            self._current, self._block, self._move = State(x, self._log_p(x), 0.0), block, None
        if move is not self._move:
            self._current, self._move = self._current._replace(log_q=move.log_q(self._current.x)), move
        self._current, accepted = metropolis_step(self._current, move, self._log_p, self.rng)
        self.spent += block.cost(self.count)
        return accepted

    def sweep(self, visits: Sequence[Visit]) -> None:
        for block, move in visits:
            self.advance(block, move)


@dataclass
class Moves:
    """The moves of one block, fitted to past states."""

    block: Block
    independent: Move
    jump: Move
    local: list[Move]
    acceptance: float
    """Of the independence move, in all but the worst twentieth of the lanes."""


class Tuner:
    """Fits moves, and remembers each block's step size from one fit to the next."""

    def __init__(self) -> None:
        self._steps: dict[tuple, Array] = {}

    def fit(self, block: Block, past: Values, walkers: Walkers, most_components: int = 1) -> Moves:
        """Fit, then try each move once, which also advances the walkers."""
        x = block.pack(past)
        mixture = fit_mixture(x, block.levels, walkers.rng, most_components)
        local: list[Move] = [Redraw(block.levels)] if len(block.levels) else []
        if block.reals:
            root = mixture.typical_root()
            step = self._steps.get(block.key, np.full((block.lanes, 1, 1), 2.4 / np.sqrt(block.reals)))
            rates = walkers.advance(block, RandomWalk(root * step)).mean(axis=1)
            wanted = 0.35 + 0.2 / block.reals
            self._steps[block.key] = step = step * np.exp(2.5 * (rates - wanted))[:, None, None]
            local.append(RandomWalk(root * step))
        rates = np.sort(walkers.advance(block, mixture).mean(axis=1))
        return Moves(block, mixture, DifferenceJump(x, block.levels), local, rates[block.lanes // 20])
