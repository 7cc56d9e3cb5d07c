"""Tell which of some maxima are modes of their own, and which of those can have mass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayescheck.engines.metropolis.blocking import neck_limits, prior_frame
from bayescheck.engines.metropolis.blocks import Block
from bayescheck.engines.metropolis.modes.designs import is_location
from bayescheck.engines.metropolis.space import Coordinates, Space, joined
from bayescheck.graph import Array, expand, flattened, impossible_as_minus_infinity
from bayescheck.numeric.evaluate import Values, evaluate
from bayescheck.numeric.rewriting.sums import summed

NEGLIGIBLE = 20.0
"""A mode is dropped if its log mass is this far below another's."""
_HIGHEST, _FARTHEST = 8, 3
"""The most modes taken for their height, and then for their distance: a high ridge could fill all places."""
_DEPTH = 1.0
"""How far the log density must dip between two maxima to part them."""
_PATH = np.array([0, 0.002, 0.02, 0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.92, 0.98, 0.998, 1])


class Peaks(NamedTuple):
    """States, and for each of their coordinates a step that is small beside the mode."""

    state: Coordinates
    spacing: Coordinates

    @classmethod
    def joined(cls, parts: Sequence["Peaks"]) -> "Peaks":
        return cls(*map(joined, zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return next(iter(self.state.values())).shape[-1]

    def taken(self, chosen: Sequence[int] | Array) -> "Peaks":
        return Peaks(*({name: x[..., chosen] for name, x in arrays.items()} for arrays in self))


def separate(space: Space, plates: list[Block], peaks: Peaks) -> tuple[list[int], bool]:
    """The first peak, and others that valleys part from all before them; and whether any is in one cell."""
    (state, spacing), count = peaks, peaks.size
    limits = evaluate(summed(neck_limits(space), space.simplify), state)
    heights = impossible_as_minus_infinity(space.log_joint(state, count) + limits)
    shared = spacing.keys() - {coordinate.name for block in plates for coordinate in block.coordinates}
    kept, in_a_cell = [0], False
    is_new = [np.ones((units, count), bool) for units in (1, *(block.units for block in plates))]
    while len(kept) < _HIGHEST + _FARTHEST:
        last, paths = peaks.taken(kept[-1:]).state, {}
        for coordinate in space.coordinates.values():
            start, end = last[coordinate.name][..., None], state[coordinate.name][..., None, :]
            shares = (_PATH.round() if coordinate.integer else _PATH)[:, None]
            paths[coordinate.name] = (start + shares * (end - start)).reshape(*end.shape[:-2], -1)
        profiles = [space.log_joint(paths, len(_PATH) * count)[None]]
        profiles += [block.conditional(state, count)[0].log_p(block.pack(paths)) for block in plates]
        for marks, profile in zip(is_new, profiles, strict=True):
            marks &= _has_valley(profile.reshape(len(marks), len(_PATH), count))
        if plates:
            # Known modes of the cells, combined anew, are a new mode only if they move what the cells share.
            moved = [(np.abs(state[n] - last[n]) > 10 * spacing[n]).reshape(-1, count) for n in shared]
            is_new[0] &= np.vstack([np.zeros(count, bool), *moved]).any(axis=0)
        novelty = sum(marks.any(axis=0) for marks in is_new) * np.isfinite(heights)
        if not novelty.any():
            break
        merits = heights if len(kept) < _HIGHEST else _distances(state, kept)
        kept.append(int(np.lexsort([merits, novelty > 0])[-1]))
        in_a_cell |= any((marks & np.isfinite(heights)).any() for marks in is_new[1:])
    return kept, in_a_cell


def _distances(state: Coordinates, kept: list[int]) -> Array:
    """From each state to the nearest that is kept. Each unknown counts alike, whatever its size or scale."""
    total = np.zeros(1)
    for x in state.values():
        rows = x.reshape(-1, x.shape[-1])
        rows = rows / (np.ptp(rows, axis=1, keepdims=True) + 1e-300)
        total = total + np.array([np.square(rows - rows[:, [index]]).mean(axis=0) for index in kept])
    return total.min(axis=0)


def _has_valley(profiles: Array) -> Array:
    profiles = impossible_as_minus_infinity(profiles)
    before = np.maximum.accumulate(profiles, axis=1)
    after = np.maximum.accumulate(profiles[:, ::-1], axis=1)[:, ::-1]
    return (profiles < np.minimum(before, after) - _DEPTH).any(axis=1)


def weighty(space: Space, peaks: Peaks, known: Peaks, slack: float) -> Peaks:
    """The peaks that are not too low to have mass beside the `known` one.

    A mode may be wider than its spacing shows, by a factor of exp(`slack`) along each coordinate.
    """
    ratios = (np.maximum(x / known.spacing[name], 1) for name, x in peaks.spacing.items())
    widening = sum(np.log(ratio).reshape(-1, peaks.size).sum(axis=0) for ratio in ratios)
    most = space.log_joint(peaks.state, peaks.size) + widening + slack * space.size
    return peaks.taken(~(most < space.log_joint(known.state, 1) - NEGLIGIBLE))


def in_a_neck(space: Space, state: Values, beside: Values | None = None) -> Array:
    """For each state, whether the cells of some hierarchy have all but collapsed onto their centre.

    That is judged by their own scale, or by the least among the states `beside`.
    """
    is_collapsed = np.zeros(1, bool)
    for variable in space.unknowns:
        if variable.dims and (frame := prior_frame(variable, space.model)) is not None and frame[1].varies:
            centre, scale = map(space.density.rewrite, frame)
            coordinate = space.coordinates[variable.name]
            gaps = evaluate(expand(coordinate - centre, coordinate.dims), state)
            scales = evaluate(scale, beside or state, coordinate.dims)
            scores = gaps / (scales.min(axis=-1, keepdims=True) if beside else scales)
            is_collapsed = is_collapsed | (np.square(flattened(scores, coordinate.dims)).mean(axis=0) < 0.1)
    return is_collapsed


def is_within_reach(space: Space, peaks: Peaks, sample: Values, margin: float) -> Array:
    """For each peak, whether each location at the top of the model lies within the range of the sample.

    The range is first widened to either side by `margin` times itself.
    """
    is_within = np.ones(peaks.size, bool)
    for name in (space.coordinates[v.name].name for v in space.unknowns if is_location(v) and not v.parents):
        low, high = sample[name].min(-1, keepdims=True), sample[name].max(-1, keepdims=True)
        inside = np.abs(peaks.state[name] - (low + high) / 2) <= (0.5 + margin) * (high - low)
        is_within &= inside.all(axis=tuple(range(inside.ndim - 1)))
    return is_within
