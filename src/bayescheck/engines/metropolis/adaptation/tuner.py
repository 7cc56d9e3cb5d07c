"""Fit a block's moves to past states, and tune their step sizes."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from bayescheck.engines.metropolis.blocks import Block
from bayescheck.engines.metropolis.history import History
from bayescheck.engines.metropolis.moves.crank_nicolson import CrankNicolson
from bayescheck.engines.metropolis.moves.differential_evolution import DifferentialEvolution
from bayescheck.engines.metropolis.moves.hamiltonian import Hamiltonian
from bayescheck.engines.metropolis.moves.independence import Independence
from bayescheck.engines.metropolis.moves.over_relaxation import OverRelaxation
from bayescheck.engines.metropolis.moves.random_walk import RandomWalk
from bayescheck.engines.metropolis.moves.redraw import Redraw
from bayescheck.engines.metropolis.moves.ridge_walk import RidgeWalk
from bayescheck.engines.metropolis.step import Move
from bayescheck.engines.metropolis.walkers import Visit, Walkers
from bayescheck.graph import Array
from bayescheck.numeric.evaluate import Values

_MANY_REALS = 8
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
        local: list[Move | None] = [
            Redraw.fitted(history),
            self._tuned(RandomWalk.fitted(history), block, walkers),
        ]
        if block.reals >= _MANY_REALS:
            local.append(self._tuned(CrankNicolson.fitted(history), block, walkers, rounds=2))
        independent, jump = Independence(history.mixture), DifferentialEvolution(history.x, block.levels)
        rates = np.sort(walkers.advance(block, independent).mean(axis=1))
        return Moves(block, independent, jump, list(filter(None, local)), rates[block.units // 20])

    def over_relaxation(self, block: Block, past: Values, walkers: Walkers) -> Move | None:
        """The move, if the summaries say much about where the block is and most proposals are accepted."""
        move = OverRelaxation.fitted(_history(block, past, walkers))
        return move if move and walkers.advance(block, move).mean() > 0.7 else None

    def ridge_walk(self, block: Block, past: Values, walkers: Walkers) -> Move | None:
        return self._tuned(RidgeWalk.fitted(_history(block, past, walkers)), block, walkers, rounds=2)

    def hamiltonians(
        self, blocks: list[Block], past: Values, walkers: Walkers, rounds: int, most_steps: int
    ) -> list[Visit]:
        """The move for each block that has one, the cheapest first."""
        moves = [(block, self._hamiltonian(block, past, walkers, rounds, most_steps)) for block in blocks]
        visits: list[Visit] = [(block, move) for block, move in moves if move]
        return sorted(visits, key=lambda visit: visit[1].gradients)

    def _hamiltonian(
        self, block: Block, past: Values, walkers: Walkers, rounds: int, most_steps: int
    ) -> Move | None:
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

    def _tuned(
        self, move: RandomWalk | CrankNicolson | None, block: Block, walkers: Walkers, rounds: int = 1
    ) -> Move | None:
        """Try the move, and correct each unit's step towards the best rate of acceptance."""
        if move is None:
            return None
        directions = move.root.shape[-1]
        best, most = (0.35, 1) if isinstance(move, CrankNicolson) else (0.35 + 0.2 / directions, np.inf)
        key = (block.key, type(move), directions)
        step = self._steps.get(key, move.step)
        for _ in range(rounds):
            rates = walkers.advance(block, replace(move, step=step)).mean(axis=1)
            step = self._steps[key] = np.minimum(step * np.exp(2.5 * (rates - best))[:, None, None], most)
        return replace(move, step=step)


def _history(block: Block, past: Values, walkers: Walkers, most_components: int = 1) -> History:
    x = block.pack(past)
    return History(
        x, block.levels, walkers.rng, lambda: block.conditional(past, x.shape[-1])[0], most_components
    )
