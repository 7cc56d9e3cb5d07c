"""Which moves to make, and how often."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayescheck.engines.metropolis.adaptation.tuner import Moves, Tuner
from bayescheck.engines.metropolis.blocking import MOST_JOINT, Blocking
from bayescheck.engines.metropolis.blocks import Block
from bayescheck.engines.metropolis.moves.differential_evolution import DifferentialEvolution
from bayescheck.engines.metropolis.walkers import Visit, Walkers
from bayescheck.graph import Array
from bayescheck.numeric.evaluate import Values

_GOOD_ACCEPTANCE = 0.25
_OCCASIONAL_EVERY = 8
_TRAJECTORIES_A_DRAW = 1.5
_STEPS_AT_ONCE = 16
_MOST_STEPS = 256


@dataclass(frozen=True)
class Schedule:
    """Every sweep makes the `usual` visits, and one in eight the `occasional` ones too."""

    usual: list[Visit]
    occasional: list[Visit]
    whole: Moves | None

    def with_visits(self, usual: Sequence[Visit], occasional: Sequence[Visit]) -> "Schedule":
        return replace(self, usual=[*usual, *self.usual], occasional=[*occasional, *self.occasional])

    def cost(self, walkers: int) -> float:
        """The array cells computed in one sweep."""
        usual, occasional = (
            sum(block.cost(walkers, move.gradients) for block, move in v)
            for v in (self.usual, self.occasional)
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


def fit_schedule(
    blocking: Blocking, past: Values, walkers: Walkers, tuner: Tuner, *, is_hard: bool
) -> Schedule:
    """Fit moves to `past`. A posterior that has proved hard gets more kinds of move, and more often."""

    def fitted(blocks: list[Block]) -> list[Moves]:
        return [
            tuner.fit(block, past, walkers, 4 if is_hard or (block.units == 1 and block.reals) else 1)
            for block in blocks
        ]

    tuned = tuner.hamiltonians(blocking.smooth, past, walkers, 4, _MOST_STEPS)
    following: list[Visit] = [
        (block, move.careful() if is_hard else move)
        for block, move in tuned
        if move.gradients <= 3 * tuned[0][1].gradients
    ]
    whole = None if blocking.whole is None else tuner.fit(blocking.whole, past, walkers, most_components=16)
    non_centred = fitted(blocking.non_centred + (blocking.centred if is_hard else []))
    if following and not is_hard:
        smooth = blocking.smooth[0]
        # Moves that need no gradient reach where it does not lead: past a gap, or into a funnel's neck.
        leap: Visit = (
            (whole.block, whole.independent)
            if whole
            else (smooth, DifferentialEvolution(smooth.pack(past), smooth.levels))
        )
        walks = [(moves.block, moves.local[0]) for moves in non_centred]
        rough = [
            (moves.block, move)
            for moves in fitted(blocking.rough)
            for move in (*moves.local, moves.independent)
        ]
        if whole and _leaps_faster(whole, following[0], walkers.count):
            return Schedule([leap, *rough], [*following, *walks], whole)
        return Schedule([following[0], *rough], [*following[1:], leap, *walks], whole)
    # One plate and nothing else moves best unit by unit.
    joint = (
        []
        if whole is None or (len(blocking.parts) == 1 and blocking.parts[0].units > 2 and not non_centred)
        else [whole]
    )
    if whole is not None and joint and whole.acceptance > _GOOD_ACCEPTANCE and not is_hard:
        # No fitted proposal reaches into every corner, least of all a funnel's, and walkers get held there.
        others = [whole, *fitted(blocking.parts), *non_centred]
        occasional = [(moves.block, move) for moves in others for move in moves.local]
        occasional += [(moves.block, moves.independent) for moves in others[1:]]
        return Schedule([(whole.block, whole.independent)], occasional, whole)
    parts = [
        block
        for block in blocking.parts
        if block in blocking.rough or not following or block.reals <= MOST_JOINT
    ]
    main = [*fitted(parts), *joint, *(non_centred if is_hard else [])]
    dearest = max((moves.block.cost(walkers.count) for moves in main), default=0)
    usual = following
    occasional = [(moves.block, move) for moves in ([] if is_hard else non_centred) for move in moves.local]
    for moves in main:
        is_close = moves.acceptance > _GOOD_ACCEPTANCE
        best, rest = ([moves.independent], moves.local) if is_close else (moves.local, [moves.independent])
        # A cheap block may as well forget where it was before a dear one moves again.
        repeats = int(np.clip(dearest / moves.block.cost(walkers.count) / 2, 1, 6))
        usual += [(moves.block, move) for move in best * repeats + (rest if is_hard else [])]
        occasional += [(moves.block, move) for move in ([moves.jump] if is_hard else [*rest, moves.jump])]
    return Schedule(usual, occasional, whole)


def _leaps_faster(whole: Moves, hamiltonian: Visit, walkers: int) -> bool:
    """Whether independent proposals give an effective draw at less cost than trajectories do."""
    leap, trajectory = whole.block.cost(walkers), hamiltonian[0].cost(walkers, hamiltonian[1].gradients)
    leaps = 2 / max(whole.acceptance, 0.01) * (leap + trajectory / _OCCASIONAL_EVERY)
    return leaps < _TRAJECTORIES_A_DRAW * (trajectory + leap / _OCCASIONAL_EVERY)
