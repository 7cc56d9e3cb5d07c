"""Fit a block's moves to past states, and tune their step sizes."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from bayescheck.engines.metropolis.blocks import Block
from bayescheck.engines.metropolis.history import History
from bayescheck.engines.metropolis.moves.differential_evolution import DifferentialEvolution
from bayescheck.engines.metropolis.moves.hamiltonian import Hamiltonian
from bayescheck.engines.metropolis.moves.independence import Independence
from bayescheck.engines.metropolis.moves.random_walk import RandomWalk
from bayescheck.engines.metropolis.moves.redraw import Redraw
from bayescheck.engines.metropolis.step import Move
from bayescheck.engines.metropolis.walkers import Walkers
from bayescheck.graph import Array
from bayescheck.numeric.evaluate import Values

_HAMILTONIAN_RATE = 0.85


@dataclass(frozen=True)
class Moves:
    """The moves of one block, fitted to past states."""

    block: Block
    independent: Independence
    jump: Move
    local: list[Move]
    acceptance: float
    """The rate of the independence move, in all but the worst twentieth of the units."""


class Tuner:
    """Fits moves, and remembers each block's step sizes from one fit to the next."""

    def __init__(self) -> None:
        self._steps: dict[Hashable, Array] = {}

    def fit(self, block: Block, past: Values, walkers: Walkers, most_components: int = 1) -> Moves:
        """Fit, then try each move, which also advances the walkers."""
        history = _history(block, past, walkers, most_components)
        local = [Redraw.fitted(history), self._random_walk(history, block, walkers)]
        independent, jump = Independence(history.mixture), DifferentialEvolution(history.x, block.levels)
        rates = np.sort(walkers.advance(block, independent).mean(axis=1))
        return Moves(block, independent, jump, list(filter(None, local)), rates[block.units // 20])

    def hamiltonians(
        self, blocks: list[Block], past: Values, walkers: Walkers, rounds: int, most_steps: int
    ) -> list[tuple[Block, Hamiltonian]]:
        """The move for each block that has one, the cheapest first."""
        moves = [(block, self._hamiltonian(block, past, walkers, rounds, most_steps)) for block in blocks]
        visits = [(block, move) for block, move in moves if move]
        return sorted(visits, key=lambda visit: visit[1].gradients)

    def _hamiltonian(
        self, block: Block, past: Values, walkers: Walkers, rounds: int, most_steps: int
    ) -> Hamiltonian | None:
        """Try the move `rounds` times, or more while it is mostly rejected, correcting its step each time."""
        if (move := Hamiltonian.fitted(_history(block, past, walkers))) is None:
            return None
        key = (block.key, Hamiltonian)
        move = replace(move, step=float(self._steps.get(key, move.step)), most_steps=most_steps)
        for attempt in range(rounds + 8):
            # A short trajectory tells as much about a step that is far too long.
            rate = walkers.advance(block, move if attempt < rounds else replace(move, most_steps=4)).mean()
            move = replace(
                move, step=min(move.step * np.exp(1.5 * (rate - _HAMILTONIAN_RATE)), move.duration)
            )
            if attempt + 1 >= rounds and rate > 0.4:
                break
        self._steps[key] = np.array(move.step)
        return move

    def _random_walk(self, history: History, block: Block, walkers: Walkers) -> Move | None:
        """Try the move, and correct each unit's step towards the best rate of acceptance."""
        if (move := RandomWalk.fitted(history)) is None:
            return None
        key, best = (block.key, RandomWalk), 0.35 + 0.2 / block.reals
        move = replace(move, step=self._steps.get(key, move.step))
        rates = walkers.advance(block, move).mean(axis=1)
        self._steps[key] = move.step * np.exp(2.5 * (rates - best))[:, None, None]
        return replace(move, step=self._steps[key])


def _history(block: Block, past: Values, walkers: Walkers, most_components: int = 1) -> History:
    x = block.pack(past)
    return History(
        x, block.levels, walkers.rng, lambda: block.conditional(past, x.shape[-1])[0], most_components
    )
