"""Send one Flat cell off to infinity, and measure the rate at which the posterior mass dies away.

A cell is scaled by a factor L, or where the model takes its exponential, shifted so as to scale that. Other
Flat cells may be scaled along with it, as a mean can roam more widely when its sd grows. Far out, the log of
density times volume is linear in log L, and the mass is infinite unless its slope is below zero.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescheck.graph import Array, Expression, apply, fold, walk
from bayescheck.graph.program import Program
from bayescheck.model import Model
from bayescheck.numeric.evaluate import Values
from bayescheck.numeric.propriety.motions import Compensated, Motion, motions
from bayescheck.numeric.propriety.states import (
    CELLS_AT_ONCE,
    MOST_WORK,
    FlatCells,
    InfiniteMass,
    expressions_of,
)

_STEP = 60.0
_LOG_FACTORS = 100 + _STEP * np.arange(3)
"""Far beyond any data, yet with squares that floating point can hold."""
_TOLERANCE = 1e-7
_POWERS = (1.0, 0.5)
"""The powers of L by which other cells follow: a mean roams as far as an sd, or the root of a variance."""
_MOST_LEADERS = 8


@dataclass(frozen=True)
class _Flows:
    """A batch of flows, each led by one cell."""

    cell: Array
    sign: Array
    rate: Array
    """0 if the cell is scaled. Otherwise it is shifted, and moves an exponent at this rate."""
    followers: Array
    """The power of L that scales each other cell: (cells, flows), or one row of zeros."""

    def __getitem__(self, picks: Array | slice) -> "_Flows":
        return _Flows(self.cell[picks], self.sign[picks], self.rate[picks], self.followers[:, picks])


def endless_flow(model: Model, cells: FlatCells, state: Values) -> InfiniteMass | None:
    for motion in motions(model, cells, state):
        if (flow := _FlowSearch(motion).endless()) is not None:
            cell, way = int(flow.cell[0]), "grows" if flow.sign[0] > 0 else "falls"
            reason = f"its density does not die away fast enough as {cells.named([cell])} {way}"
            return InfiniteMass([cell], reason)
    return None


class _FlowSearch:
    def __init__(self, motion: Motion) -> None:
        self._motion, self._cells = motion, motion.cells
        self._start = motion.cells.vector(motion.state)
        self._width = max(motion.density.widest, motion.cells.count)
        self._batch = max(2, CELLS_AT_ONCE // self._width)

    def endless(self) -> _Flows | None:
        count, most = self._cells.count, max(_MOST_LEADERS, MOST_WORK // self._width)
        tried = np.unique(np.linspace(0, count - 1, min(count, most)).astype(int))
        tried = tried[[self._motion.may_move(self._cells.owner(cell)) for cell in tried]]
        leaders = np.array([cell for cell in tried if self._motion.may_lead(self._cells.owner(cell))], int)
        signs = np.tile([1.0, -1.0], len(leaders))
        flows = _Flows(np.repeat(leaders, 2), signs, np.zeros(len(signs)), np.zeros((1, len(signs))))
        slopes = self._slopes(flows)
        if len(unsettled := np.flatnonzero(np.isnan(slopes))) and self._exponents:
            flows.rate[unsettled] = np.concatenate([*map(self._rates, self._parts(flows[unsettled]))])
            shifted = np.flatnonzero(flows.rate)
            slopes[shifted] = self._slopes(flows[shifted])
        for leader in np.argsort(-slopes)[:_MOST_LEADERS]:
            # Each follower adds at most 1 to the slope.
            if slopes[leader] + len(tried) - 1 > -_TOLERANCE:
                for flow in self._with_followers(flows[np.array([leader])], slopes[leader], tried):
                    if self._slopes(flow)[0] > -_TOLERANCE and self._meets_no_wall(flow):
                        return flow
        return None

    def _with_followers(self, flow: _Flows, slope: float, tried: Array) -> list[_Flows]:
        """The flow with all the cells that each raise its slope by following it."""
        others = tried[tried != flow.cell[0]]
        if slope > -_TOLERANCE or not len(others):
            return [flow]
        found = []
        for power in _POWERS:
            followers = np.zeros((self._cells.count, 1))
            for part in np.array_split(others, -(-len(others) // self._batch)):
                each = power * (np.arange(self._cells.count)[:, None] == part)
                gains = self._slopes(replace(flow[np.zeros(len(part), int)], followers=each)) - slope
                followers[part[gains > _TOLERANCE]] = power
            found += [replace(flow, followers=followers)] * bool(followers.any())
        return found

    def _parts(self, flows: _Flows) -> list[_Flows]:
        return [flows[start : start + self._batch] for start in range(0, len(flows.cell), self._batch)]

    def _slopes(self, flows: _Flows) -> Array:
        """The slope of log(density * volume) against log L for each flow; NaN where it is not constant."""
        slopes = [np.empty(0)]
        for part in self._parts(flows):
            rises = self._motion.rises(self._moved(part, at) for at in _LOG_FACTORS)
            before, slope = (rise / _STEP for rise in rises)
            volume = (part.rate == 0) + part.followers.sum(axis=0)
            is_straight = np.abs(slope - before) <= _TOLERANCE * (1 + np.abs(before))
            slopes.append(np.where(is_straight & np.isfinite(slope - before), slope + volume, np.nan))
        return np.concatenate(slopes)

    def _moved(self, flows: _Flows, log_factor: float) -> Array:
        vector, start = self._start * np.exp(flows.followers * log_factor), self._start[flows.cell, 0]
        scaled = flows.sign * np.abs(start) * np.exp(log_factor)
        shifted = start + flows.sign * log_factor / flows.rate
        vector[flows.cell, np.arange(len(flows.cell))] = np.where(flows.rate > 0, shifted, scaled)
        return vector

    @cached_property
    def _exponents(self) -> list[Expression]:
        if isinstance(self._motion, Compensated):
            return []
        roots = [part for statement in self._motion.model.factors for part in expressions_of(statement)]
        return [exponent for node in walk(roots) if (exponent := _exponent(node)) is not None]

    def _rates(self, flows: _Flows) -> Array:
        """How fast each leading cell moves the exponent that it moves fastest."""
        program, still = Program(self._exponents), np.repeat(self._start, len(flows.cell), axis=1)
        nudged = still + (np.arange(len(still))[:, None] == flows.cell)
        rates = np.zeros(len(flows.cell))
        for before, after in zip(*(program(self._motion.values(x)) for x in (still, nudged)), strict=True):
            changes = np.abs(after - before).reshape(-1, after.shape[-1])
            rates = np.fmax(rates, np.fmax.reduce(changes, axis=0))
        return np.where(np.isfinite(rates), rates, 0)

    def _meets_no_wall(self, flow: _Flows) -> bool:
        """A shift is short, so go on with the exponents capped, to see whatever else bounds the cell."""
        if not flow.rate[0]:
            return True
        memo: dict[Expression, Expression] = {}
        capped = self._motion.model.mapped(lambda expression: fold(expression, _capped, memo))
        ends = [self._moved(flow, _LOG_FACTORS[-1]) for _ in range(2)]
        for vector, log_factor in zip(ends, _LOG_FACTORS[1:], strict=True):
            vector[flow.cell] = flow.sign * np.exp(log_factor)
        (rise,) = replace(self._motion, model=capped).rises(ends)
        return bool(-_TOLERANCE < rise[0] < np.inf)


def _exponent(node: Expression) -> Expression | None:
    """`x`, where the node is `exp(x)` for a random `x`."""
    if node.op in ("exp", "power") and node.children[-1].varies:
        return node.children[0] if node.op == "exp" else node.children[1] * apply(np.log, node.children[0])
    return None


def _capped(node: Expression, children: list[Expression]) -> Expression:
    rebuilt = node.with_children(children)
    if (exponent := _exponent(rebuilt)) is None:
        return rebuilt
    return apply(np.exp, apply(np.minimum, apply(np.maximum, exponent, -_LOG_FACTORS[-1]), _LOG_FACTORS[-1]))
