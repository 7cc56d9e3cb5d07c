"""Find states that the data and the `require` lines allow."""

from dataclasses import replace

import numpy as np

from bayescheck.engines.metropolis.blocking import Blocking
from bayescheck.engines.metropolis.moves.random_walk import RandomWalk
from bayescheck.engines.metropolis.moves.redraw import Redraw
from bayescheck.engines.metropolis.space import Space, cauchy_term, joined
from bayescheck.engines.metropolis.walkers import Walkers
from bayescheck.errors import ImpossibleData
from bayescheck.graph import Array, Constant
from bayescheck.numeric.batches import BatchedProgram
from bayescheck.numeric.evaluate import Values
from bayescheck.numeric.rewriting.sums import summed

_PRIOR_BATCHES = 30
_REPAIR_SWEEPS = 600
_PENALTY = 30.0


def valid_starts(space: Space, rng: np.random.Generator, count: int) -> dict[str, Array]:
    """`count` states of positive density: prior draws where enough of those are valid."""

    def valid(state: Values) -> dict[str, Array]:
        is_valid = np.isfinite(space.log_joint(state, count))
        return {name: x[..., is_valid] for name, x in state.items()}

    found: list[dict[str, Array]] = []
    while len(found) < _PRIOR_BATCHES and _count(found) < count:
        found.append(valid(drawn := space.draw_prior(rng, count)))
    if _count(found) < min(count, 16 + 2 * space.size):
        walkers, blocking = Walkers(drawn, count, rng), _repair_blocking(space)
        for _ in range(_REPAIR_SWEEPS // 10):
            _wander(walkers, blocking, sweeps=10)
            if _count([repaired := valid(walkers.state)]) > count // 2:
                break
        found.append(repaired)
        if not _count(found):
            raise _nothing_valid(space, walkers)
    chosen = np.arange(count) % _count(found)
    return {name: x.take(chosen, -1) for name, x in joined(found).items()}


def _count(states: list[dict[str, Array]]) -> int:
    return sum(next(iter(state.values())).shape[-1] for state in states)


def _repair_blocking(space: Space) -> Blocking:
    """A target that only counts impossible cells, with a loose tether to keep coordinates finite."""
    violations = [
        replace(term, expression=np.logical_not(np.abs(term.expression) < np.inf), weight=Constant(-_PENALTY))
        for term in space.terms
    ]
    tethers = [cauchy_term(c, 3, 1) for c in space.coordinates.values() if not c.integer]
    return Blocking(space, violations + tethers)


def _wander(walkers: Walkers, blocking: Blocking, sweeps: int) -> None:
    for sweep in range(sweeps):
        for block in filter(None, [blocking.whole, *blocking.parts]):
            if len(block.levels):
                walkers.advance(block, Redraw(block.levels))
            if block.reals:
                root = np.broadcast_to(np.eye(block.reals), (block.units, block.reals, block.reals))
                walkers.advance(block, RandomWalk(root * 4.0 ** (sweep % 5) / np.sqrt(block.reals)))


def _nothing_valid(space: Space, walkers: Walkers) -> ImpossibleData:
    model = space.model
    places = {v.name: v.place for v in model.random.values()} | {r.text: r.place for r in model.requirements}
    totals = BatchedProgram([summed([term], space.simplify) for term in space.terms])(
        walkers.state, walkers.count
    )
    # Of those that fail most often, the last: an observation, before the prior that it contradicts.
    index = len(totals) - 1 - int(np.argmin([np.isfinite(total).mean() for total in totals[::-1]]))
    return ImpossibleData(
        f"no values of the unknowns were found that make `{space.terms[index].name}` possible.",
        places[space.terms[index].name],
        "Check the data against the model, and the priors against the parameters that they feed.",
    )
