"""Which moves to make, and how often."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayescheck.engines.metropolis.blocks import Block
from bayescheck.engines.metropolis.plan import Plan
from bayescheck.engines.metropolis.walkers import Moves, Tuner, Visit, Walkers
from bayescheck.expressions import Array
from bayescheck.numeric.evaluate import Values

_GOOD_ACCEPTANCE = 0.25
_OCCASIONAL_EVERY = 8
_STEPS_AT_ONCE = 16


@dataclass(frozen=True)
class Schedule:
    """Every sweep makes the `usual` visits, and one in eight the `occasional` ones too."""

    usual: list[Visit]
    occasional: list[Visit]
    whole: Moves | None

    def with_visits(self, visits: Sequence[Visit]) -> "Schedule":
        return replace(self, usual=[*visits, *self.usual])

    def cost(self, walkers: int) -> float:
        """Of one sweep."""
        usual, occasional = (
            sum(block.cost(walkers) for block, _ in v) for v in (self.usual, self.occasional)
        )
        return usual + occasional / _OCCASIONAL_EVERY

    def run(
        self, walkers: Walkers, length: int, thin: int, report: Callable[[float], None]
    ) -> dict[str, Array]:
        """Every `thin`th state, with axes (*dims, walkers, length). `report` is told the share done."""
        kept = {name: np.empty((*x.shape, length)) for name, x in walkers.state.items()}
        for start in range(0, length, _STEPS_AT_ONCE):
            report(start / length)
            steps = range(start, min(start + _STEPS_AT_ONCE, length))
            # Written one step at a time, each number would touch a cache line of its own.
            states = [self._advance(walkers, range(step * thin, (step + 1) * thin)) for step in steps]
            for name, array in kept.items():
                array[..., start : steps.stop] = np.moveaxis(
                    np.array([state[name] for state in states]), 0, -1
                )
        return kept

    def _advance(self, walkers: Walkers, sweeps: range) -> dict[str, Array]:
        for sweep in sweeps:
            if sweep % _OCCASIONAL_EVERY == 0:
                walkers.sweep(self.occasional)
            walkers.sweep(self.usual)
        return dict(walkers.state)


def fit_schedule(plan: Plan, past: Values, walkers: Walkers, tuner: Tuner, *, is_hard: bool) -> Schedule:
    """Fit moves to `past`. A posterior that has proved hard gets more kinds of move, and more often."""

    def fitted(blocks: list[Block]) -> list[Moves]:
        return [
            tuner.fit(block, past, walkers, 4 if is_hard or (block.lanes == 1 and block.reals) else 1)
            for block in blocks
        ]

    whole = None if plan.whole is None else tuner.fit(plan.whole, past, walkers, most_components=16)
    carrying = fitted(plan.carrying + (plan.centring if is_hard else []))
    # One plate and nothing else moves best lane by lane.
    joint = (
        []
        if whole is None or (len(plan.parts) == 1 and plan.parts[0].lanes > 2 and not carrying)
        else [whole]
    )
    if whole is not None and joint and whole.acceptance > _GOOD_ACCEPTANCE and not is_hard:
        # No fitted proposal reaches into every corner, least of all a funnel's, and walkers get held there.
        others = [whole, *fitted(plan.parts), *carrying]
        occasional = [(moves.block, move) for moves in others for move in moves.local]
        occasional += [(moves.block, moves.independent) for moves in others[1:]]
        return Schedule([(whole.block, whole.independent)], occasional, whole)
    main = [*fitted(plan.parts), *joint, *(carrying if is_hard else [])]
    dearest = max(moves.block.cost(walkers.count) for moves in main)
    usual: list[Visit] = []
    occasional = [(moves.block, move) for moves in ([] if is_hard else carrying) for move in moves.local]
    for moves in main:
        is_close = moves.acceptance > _GOOD_ACCEPTANCE
        best, rest = ([moves.independent], moves.local) if is_close else (moves.local, [moves.independent])
        if not is_hard and (reflection := tuner.fit_reflection(moves.block, past, walkers)):
            usual.append((moves.block, reflection))
            occasional += [(moves.block, move) for move in (*best, *rest)]
            continue
        # A cheap block may as well forget where it was before a dear one moves again.
        repeats = int(np.clip(dearest / moves.block.cost(walkers.count) / 2, 1, 6))
        usual += [(moves.block, move) for move in best * repeats + (rest if is_hard else [])]
        occasional += [(moves.block, move) for move in ([moves.jump] if is_hard else [*rest, moves.jump])]
    if is_hard and plan.reals is not None:
        usual.append((plan.reals, tuner.fit_ridges(plan.reals, past, walkers)))
    return Schedule(usual, occasional, whole)
