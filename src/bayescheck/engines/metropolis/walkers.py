"""A population of walkers, and the fitted moves that advance it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayescheck.engines.metropolis.blocks import Block
from bayescheck.engines.metropolis.mixture import Mixture, fit_mixture
from bayescheck.engines.metropolis.moves import Autoregression, DifferenceJump, RandomWalk, Redraw, Reflection
from bayescheck.engines.metropolis.step import Move, State, metropolis_step
from bayescheck.expressions import Array
from bayescheck.numeric.evaluate import Values

_MANY_REALS = 8
_RIDGE_SAMPLES = 1024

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
            self._state.update(self._given.changes(self._current.x))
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
            self._given = block.conditional(state, self.count)
            x = block.pack(state)
            self._current, self._block, self._move = State(x, self._given.log_p(x), 0.0), block, None
        if move is not self._move:
            if isinstance(move, Reflection):
                move.aim(self._given.summaries)
            self._current, self._move = self._current._replace(log_q=move.log_q(self._current.x)), move
        self._current, accepted = metropolis_step(self._current, move, self._given.log_p, self.rng)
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
            local.append(self._walk(block, mixture.typical_root(), walkers))
        if block.reals >= _MANY_REALS and mixture.weights.shape[1] == 1:
            local.append(self._autoregression(block, mixture, walkers))
        rates = np.sort(walkers.advance(block, mixture).mean(axis=1))
        return Moves(block, mixture, DifferenceJump(x, block.levels), local, rates[block.lanes // 20])

    def fit_reflection(self, block: Block, past: Values, walkers: Walkers) -> Move | None:
        """None unless the summaries say much about where the block is, and most reflections are accepted."""
        if block.lanes > 1 or len(block.levels):
            return None
        (x,) = block.pack(past)
        summaries = block.conditional(past, x.shape[-1]).summaries
        if not 0 < len(summaries) < x.shape[-1] / 20 or not np.isfinite(summaries).all():
            return None
        design = Reflection.design(summaries)
        coefficients = np.linalg.lstsq(design.T, x.T)[0].T
        explained = (coefficients @ design).var(axis=1) / x.var(axis=1)
        move = Reflection(coefficients)
        return move if explained.min() > 0.15 and walkers.advance(block, move).mean() > 0.7 else None

    def fit_ridges(self, block: Block, past: Values, walkers: Walkers) -> Move:
        """A random walk along the few directions in which many coordinates vary together."""
        x = block.pack(past)[0, :, :_RIDGE_SAMPLES]
        deviations = x - x.mean(axis=1, keepdims=True)
        scores = deviations / (deviations.std(axis=1, keepdims=True) + 1e-300)
        sizes, directions = np.linalg.eigh(scores.T @ scores / x.shape[1])
        # Independent coordinates give eigenvalues up to this edge (Marchenko and Pastur 1967).
        edge = (1 + np.sqrt(x.shape[0] / x.shape[1])) ** 2
        count = int(np.clip(np.sum(sizes > 2 * edge), 1, 16))
        root = (deviations @ directions[:, -count:] / np.sqrt(x.shape[1]))[None]
        self._walk(block, root, walkers)
        return self._walk(block, root, walkers)

    def _autoregression(self, block: Block, normal: Mixture, walkers: Walkers) -> Move:
        step = self._steps.get((block.key, Autoregression), np.full((block.lanes, 1, 1), 0.5))
        for _ in range(2):
            rates = walkers.advance(
                block, Autoregression(normal.centres[:, 0], normal.roots[:, 0], step)
            ).mean(axis=1)
            step = np.minimum(step * np.exp(2.5 * (rates - 0.35))[:, None, None], 1)
        self._steps[block.key, Autoregression] = step
        return Autoregression(normal.centres[:, 0], normal.roots[:, 0], step)

    def _walk(self, block: Block, root: Array, walkers: Walkers) -> RandomWalk:
        """Try the walk, and correct each lane's step towards the best rate of acceptance."""
        directions = root.shape[-1]
        step = self._steps.get(
            (block.key, directions), np.full((block.lanes, 1, 1), 2.4 / np.sqrt(directions))
        )
        rates = walkers.advance(block, RandomWalk(root * step)).mean(axis=1)
        step = self._steps[block.key, directions] = (
            step * np.exp(2.5 * (rates - 0.35 - 0.2 / directions))[:, None, None]
        )
        return RandomWalk(root * step)
