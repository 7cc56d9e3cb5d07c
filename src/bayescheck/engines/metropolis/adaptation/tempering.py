"""Carry walkers from the prior to the posterior by raising the likelihood to a growing power.

Between powers the walkers are resampled by weight, so that separate modes end with about their share
(Del Moral, Doucet and Jasra 2006). This is only warm-up: none of its states is kept.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from bayescheck.engines.metropolis.adaptation.tuner import Tuner
from bayescheck.engines.metropolis.blocking import MOST_JOINT, Blocking
from bayescheck.engines.metropolis.blocks import Block
from bayescheck.engines.metropolis.space import Space, reweighted
from bayescheck.engines.metropolis.walkers import Walkers
from bayescheck.graph import Array, Variable
from bayescheck.numeric.batches import BatchedProgram
from bayescheck.numeric.rewriting.sums import summed
from bayescheck.results.posterior import Progress

POWER = Variable("power of the likelihood", span=(1e-300, 1))
_MOST_STAGES = 400
ISLANDS = 16
_FEW_WALKERS = 256


def temper(space: Space, walkers: Walkers, tuner: Tuner, progress: Progress) -> Walkers:
    heated = space.likelihood + space.stand_ins(-1)
    blocking = Blocking(space, [*space.prior, *space.stand_ins(1), *reweighted(heated, POWER)])
    log_likelihood = BatchedProgram([summed(heated, space.simplify)])
    # In many dimensions a few walkers cannot track the weights, and moving them matters more.
    least_growth = 1.2 if space.size <= MOST_JOINT and not blocking.smooth else 2
    islands = ISLANDS if space.size > MOST_JOINT or walkers.count <= _FEW_WALKERS else 1
    power, before = 0.0, np.zeros(walkers.count)

    def blocks() -> Iterator[Block | None]:
        yield blocking.whole
        yield from (*blocking.parts, *blocking.non_centred)

    for stage in range(_MOST_STAGES):
        logs = np.broadcast_to(log_likelihood(walkers.state, walkers.count)[0], walkers.count)
        logs, chosen = np.nan_to_num(logs, nan=-1e300, neginf=-1e300), np.arange(walkers.count)
        if power < 1:
            increase, weights = _next_increase(logs, 1 - power)
            power = min(1.0, max(power + increase, power * least_growth))
            chosen = _resampled(weights, islands, walkers.rng)
        elif not (blocking.smooth and _is_rising(logs - before)):
            break
        progress("metropolis: warming up", 1 - 0.95**stage)
        walkers, before = walkers.taken(chosen), logs[chosen]
        walkers.state[POWER.name] = np.array([power])
        rejuvenate(walkers, blocking, blocks(), tuner, None if blocking.non_centred else blocking.whole)
    return Walkers(
        {c.name: walkers.state[c.name] for c in space.coordinates.values()}, walkers.count, walkers.rng
    )


def _is_rising(gains: Array) -> bool:
    """Whether the walkers still gain in log likelihood by more than chance.

    Under a weak likelihood the groups of a hierarchy look alike, so the last power finds them in its neck.
    """
    return bool(gains.mean() > 1 + 2.5 * gains.std() / np.sqrt(len(gains)))


def _resampled(weights: Array, islands: int, rng: np.random.Generator) -> Array:
    """Systematic resampling within each island; walker i is on island i % islands.

    Where weights are too noisy to weigh modes, one line of descent would soon take over, and the walkers
    would agree on its mode. Islands that end in different modes show as walkers that stay apart.
    """
    chosen = np.empty(len(weights), np.intp)
    for island in range(islands):
        cumulative = np.cumsum(weights[island::islands] + 1e-300)
        positions = (rng.random() + np.arange(len(cumulative))) / len(cumulative) * cumulative[-1]
        chosen[island::islands] = island + islands * rng.permutation(
            np.searchsorted(cumulative[:-1], positions)
        )
    return chosen


def _next_increase(logs: Array, most: float) -> tuple[float, Array]:
    """The largest rise in the power whose weights keep half of the walkers effective, and those weights."""
    gaps = logs - logs.max()
    low, high = np.log(1e-300), np.log(most)
    middle = high
    while True:
        weights = np.exp(np.exp(middle) * gaps)
        is_gentle = weights.sum() ** 2 >= 0.5 * len(weights) * (weights @ weights)
        low, high = (middle, high) if is_gentle else (low, middle)
        if high - low < 0.1:
            return (most if is_gentle and middle == np.log(most) else float(np.exp(middle))), weights
        middle = (low + high) / 2


def rejuvenate(
    walkers: Walkers,
    blocking: Blocking,
    blocks: Iterable[Block | None],
    tuner: Tuner,
    enough: Block | None = None,
) -> None:
    """Move copies apart: along the gradient if that is followed, or else by fitted moves of `blocks`.

    If the block `enough` mixes well, it is the last.
    """
    if tuner.hamiltonians(blocking.smooth, walkers.state, walkers, rounds=2, most_steps=6):
        blocks = blocking.rough
    for block in filter(None, blocks):
        moves = tuner.fit(block, walkers.state, walkers)
        walkers.sweep([(block, moves.jump), (block, moves.independent)] if block.units == 1 else [])
        if moves.acceptance < 0.5:
            walkers.sweep(
                [(block, move) for move in (*moves.local, moves.jump)] * min(1 + block.size // 8, 4)
            )
        elif block is enough:
            return
