"""Integrate along many lines at once: split, and add, panels until each line's error is small."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayescheck.engines.grid.quadrature.lines import Lines, Ruler, log_sums, starts_of
from bayescheck.engines.grid.quadrature.panels import DEGREE, GAPS, NODES, Panels, ceilings, cuts
from bayescheck.graph import Array

_MOST_ROUNDS = 80
_FARTHEST = 1e120
_SEARCHED_WHEN_EMPTY = 25.0
# A peak that no polynomial has followed yet may be a spike, this many nats above what concavity allows.
_SPIKE = 30.0
# A node between two that underflow may be this far below its peak. Any lower, it is rounding error.
_UNDERFLOW = 1000.0
_BISECTIONS = 42
_POINTS_OF_A_CALL = 2048


@dataclass
class Accuracy:
    """What is asked of all the lines of one integral, however deeply they are nested."""

    tolerance: float
    noise: float
    """The rounding error of the log density, below which splitting is in vain."""
    is_multimodal: bool
    """Between modes the log density is not concave, so every peak is followed, however low it seems."""
    largest: float = -np.inf
    """The log of the largest contribution so far. Lines far below it are done roughly."""


@dataclass(frozen=True)
class LineIntegrand:
    """A density on many lines. Callables take line numbers, and coordinates that broadcast with them."""

    log_density: Callable[[Array, Array, Callable[[], tuple[Array, Array]]], tuple[Array, Array | None]]
    """If it is itself an integral, it asks for each point's weight and emphasis, and gives errors too."""
    log_weight: Array
    """Roughly what each line counts for in the whole integral."""
    emphasis: Array
    """How many nats more each line counts for in the moments."""
    branch: Callable[[Array, Array], Array] | None = None
    """A number that changes wherever the density may jump or bend."""
    splits_at_every_branch: bool = False
    tail_emphasis: Callable[[Array], Array] | None = None


class Refinement:
    def __init__(self, integrand: LineIntegrand, ruler: Ruler, accuracy: Accuracy) -> None:
        self.integrand, self.ruler, self.accuracy = integrand, ruler, accuracy

    def run(self, edges: Array) -> Lines:
        """Start from panels between `edges`: coordinates, (lines, edges), sorted, with NaN last."""
        t = self.ruler.t(np.arange(len(edges))[:, None], edges)
        line, column = np.nonzero(t[:, 1:] > t[:, :-1])
        count = len(edges)
        lines = Lines(self.ruler, [], np.full(count, -np.inf), np.full(count, np.inf), np.zeros(count, bool))
        if not len(line):
            return lines
        panels = self._measured(line, t[line, column], t[line, column + 1])
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            to_split, reach = self._judge(panels, lines)
            starts = starts_of(panels.line)
            is_unfinished = to_split | ~np.isnan(reach).all(axis=0)
            is_busy = np.logical_or.reduceat(is_unfinished, starts) & (rounds_left > 0)
            busy = np.repeat(is_busy, np.diff(starts, append=len(panels)))
            lines.parts.append(panels.take(np.flatnonzero(~busy)) if busy.any() else panels)
            if not busy.any():
                break
            panels = self._improved(panels, busy, to_split, reach)
        return lines

    def _measured(self, line: Array, left: Array, right: Array) -> Panels:
        integrand = self.integrand
        t = left + NODES[:, None] * (right - left)
        t[-1] = right
        x, log_stretch = self.ruler.coordinate(line, t), self.ruler.log_stretch(line, t)

        def standing() -> tuple[Array, Array]:
            log_step = np.log(np.minimum(right - left, 1) / DEGREE)
            log_weight = integrand.log_weight[line] + log_stretch + log_step
            return log_weight, integrand.emphasis[line] + self._tail_emphasis(x)

        logs, errors = integrand.log_density(line, x, standing)
        panels = Panels.fitted(line, left, right, logs + log_stretch, errors)
        if integrand.branch is not None:
            suspect = ~panels.smooth | (panels.roughness > self.accuracy.tolerance)
            chosen = np.flatnonzero(suspect | integrand.splits_at_every_branch)
            if len(chosen):
                branches = integrand.branch(line[chosen], x[:, chosen])
                changes = np.cumsum(branches[1:] != branches[:-1], axis=0)
                middle = np.argmax(2 * changes >= changes[-1], axis=0)
                panels.switch[chosen] = np.where(changes[-1] > 0, middle, -1)
        return panels

    def _tail_emphasis(self, x: Array) -> Array:
        tail_emphasis = self.integrand.tail_emphasis
        return np.zeros(x.shape) if tail_emphasis is None else tail_emphasis(x)

    def _judge(self, panels: Panels, lines: Lines) -> tuple[Array, Array]:
        """Record each line's mass and error. Say which panels to split, and how far to go on beyond each."""
        accuracy, starts = self.accuracy, starts_of(panels.line)
        line, lengths = panels.line[starts], np.diff(starts, append=len(panels))
        log_mass, log_weight = log_sums(panels.log_mass, starts), self.integrand.log_weight[line]
        sure = np.where(panels.smooth, panels.log_mass, -np.inf) + self.integrand.log_weight[panels.line]
        accuracy.largest = max(accuracy.largest, sure.max())
        whole = accuracy.largest - log_weight - self.integrand.emphasis[line]
        whole = np.where(np.isfinite(whole), np.maximum(whole, log_mass), log_mass)
        deficit = np.where(log_mass > -np.inf, whole - log_mass, 0)
        # An unimportant line may be rough, but not so rough that it seems a peak among its neighbours.
        allowed = log_mass + np.minimum(np.log(accuracy.tolerance) + 0.4 * deficit, 0.1 * deficit)

        log_error = panels.log_mass + np.log(np.maximum(panels.roughness - 3 * accuracy.noise, 0))
        rough = np.flatnonzero(~panels.smooth)
        highest, is_peak = ceilings(panels, rough)
        has_room = self._has_room(panels)
        top = panels.logs[:, rough].max(axis=0)
        highest = np.where(has_room[rough], np.where(highest < np.inf, highest, top + _UNDERFLOW), top)
        bounds = highest + np.log(GAPS * panels.width[rough])
        log_error[rough] = bounds.max(axis=0) + 1
        log_error[panels.log_mass == -np.inf] = -np.inf
        # The bound on a rough panel is far tighter than the estimate for a smooth one.
        urgency = log_error + 2 * ~panels.smooth
        if self.integrand.tail_emphasis is not None:
            tilted = panels.logs + self._tail_emphasis(self.ruler.coordinate(panels.line, panels.points()))
            most = np.where(panels.smooth, np.repeat(log_mass, lengths) - panels.log_mass, np.inf)
            urgency += np.fmax(np.minimum(tilted.max(axis=0) - panels.logs.max(axis=0), most), 0)
        to_split = urgency > np.repeat(allowed, lengths)
        spikes = np.where(is_peak & (panels.switch[rough] < 0), bounds, -np.inf).max(axis=0) + _SPIKE
        to_split[rough] |= spikes > np.repeat(whole, lengths)[rough]
        seeks_switch = self.integrand.splits_at_every_branch | (panels.log_mass == -np.inf)
        to_split |= (panels.switch >= 0) & seeks_switch
        if accuracy.is_multimodal:
            to_split[rough] |= (spikes > -np.inf) & np.repeat(deficit < _SPIKE, lengths)[rough]
        to_split &= has_room

        reach, log_beyond = np.full((2, len(panels)), np.nan), np.empty((2, len(line)))
        lines.is_open[line] = False
        for side, ends in enumerate((starts, starts + lengths - 1)):
            reach[side, ends], log_beyond[side], is_open = self._beyond(panels, ends, side, log_mass, allowed)
            lines.is_open[line] |= is_open
        log_error = np.logaddexp(log_error, panels.log_mass + np.log(panels.inherited))
        log_error = np.logaddexp(log_sums(log_error, starts), np.logaddexp(*log_beyond))
        lines.log_mass[line] = log_mass
        lines.error[line] = np.where(log_mass > -np.inf, np.exp(np.fmin(log_error - log_mass, 20)), 0)
        return to_split, reach

    def _has_room(self, panels: Panels) -> Array:
        """Whether floating point can still tell each panel's nodes apart."""
        line, left, right = panels.line, panels.left, panels.right
        low, high = self.ruler.coordinate(line, left), self.ruler.coordinate(line, right)
        return (high - low > 1e-14 * np.abs(low)) & (right - left > 1e-14 * np.maximum(np.abs(left), 0.1))

    def _beyond(
        self, panels: Panels, ends: Array, side: int, log_mass: Array, allowed: Array
    ) -> tuple[Array, Array, Array]:
        """At one end of each line: how far to go on, the mass out there, and whether it is out of reach."""
        outward, (last, inner) = 2 * side - 1, ((0, 1), (-1, -2))[side]
        line, t = panels.line[ends], (panels.left, panels.right)[side][ends]
        height, x = panels.logs[last, ends], self.ruler.coordinate(line, t)
        step = GAPS[0] * (panels.right[ends] - panels.left[ends])
        # Far below any mass, a slope is lost in rounding; it is then taken to be downhill.
        fall = (panels.logs[inner, ends] - height + 1e-13 * np.abs(height)) / step
        log_beyond = np.where(height > -np.inf, np.where(fall > 0, height - np.log(fall), np.inf), -np.inf)
        is_wanted = np.fmax(log_beyond, height - 3 + self._tail_emphasis(x)) > allowed
        can_go_on = np.abs(x) < _FARTHEST
        reach = np.where(is_wanted & can_go_on, t + outward * np.clip(0.7 * np.abs(t), 0.5, 40), np.nan)
        if self.integrand.branch is not None:
            is_empty = (log_mass == -np.inf) & (outward * t < _SEARCHED_WHEN_EMPTY)
            reach[is_empty] = outward * _SEARCHED_WHEN_EMPTY
        return reach, log_beyond, (log_beyond > allowed) & ~can_go_on

    def _improved(self, panels: Panels, busy: Array, to_split: Array, reach: Array) -> Panels:
        """The busy lines' panels. Each gives way to at most five: three parts, and one beyond each end."""
        lefts, rights = np.full((2, len(panels), 5), np.nan)
        lefts[:, 0], rights[:, 0], lefts[:, 4], rights[:, 4] = reach[0], panels.left, panels.right, reach[1]
        chosen = np.flatnonzero(to_split)
        split = panels.take(chosen)
        low, high = (np.where(cut < 1, split.left + cut * split.width, split.right) for cut in cuts(split))
        switching = np.flatnonzero(split.switch >= 0)
        if len(switching):
            low[switching], high[switching] = self._either_side_of_switch(split.take(switching))
        lefts[chosen, 1:4] = np.stack([split.left, np.where(split.switch >= 0, np.nan, low), high], axis=1)
        rights[chosen, 1:4] = np.stack([low, high, split.right], axis=1)
        parent, place = np.nonzero(rights > lefts)
        fresh = self._measured(panels.line[parent], lefts[parent, place], rights[parent, place])
        kept = np.flatnonzero(busy & ~to_split)
        order = np.argsort(np.concatenate([5 * kept + 2, 5 * parent + place]), kind="stable")
        return Panels.joined([panels.take(kept), fresh]).take(order)

    def _either_side_of_switch(self, panels: Panels) -> tuple[Array, Array]:
        branch, line, columns = self.integrand.branch, panels.line, np.arange(len(panels))
        assert branch is not None
        low, high = panels.points()[np.add.outer([0, 1], panels.switch), columns]
        first = branch(line, self.ruler.coordinate(line, low))
        # A call costs the same for few points as for many, so few panels are halved several times in each.
        halvings = int(np.clip(np.log2(_POINTS_OF_A_CALL / len(panels)), 1, 6))
        shares = np.linspace(0, 1, 2**halvings + 1)[:, None]
        for _ in range(-(-_BISECTIONS // halvings)):
            t = low + shares * (high - low)
            t[-1] = high
            is_same = branch(line, self.ruler.coordinate(line, t[1:-1])) == first
            last_same = np.logical_and.accumulate(is_same).sum(axis=0)
            low, high = t[last_same, columns], t[last_same + 1, columns]
        return low, high
