"""Climb a block's density by Newton's method with finite differences, or by its gradient if it is large.

Many starts climb at once, and each unit of each start climbs apart. Arrays have the axes of a packed block:
(units, coordinates, starts).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayescheck.engines.metropolis.blocks import Block
from bayescheck.engines.metropolis.moves.redraw import redrawn
from bayescheck.graph import Array
from bayescheck.numeric.evaluate import Values

MOST_AT_ONCE = 32
"""Coordinates in one Hessian. A larger block climbs a part at a time."""
SHORT_STRIDES = np.array([0.004, 0.03, 0.15, 0.5, 1, 2])
LONG_STRIDES = np.append(SHORT_STRIDES, [6, 50, 2_000])
_BEND = 0.01
"""The second difference that each coordinate's spacing is adjusted to give."""
_LEAST_GAIN = 0.01
_LONGEST_STEP = 10.0
_REDRAWS = 8
_MOST_BY_DIFFERENCES = 100
_MOST_ITERATIONS, _MEMORY = 60, 8

type Heights = Callable[[Array], Array]
"""The log density (units, points, starts) of points (units, coordinates, points, starts)."""


class Maximum(NamedTuple):
    x: Array
    spacing: Array
    """For each real coordinate, a tenth of its sd given the others, or less."""


def climb(
    block: Block,
    state: Values,
    start: Maximum,
    active: Array,
    is_location: Array,
    strides: Array,
    rng: np.random.Generator,
) -> Maximum:
    """Take the `active` starts to maxima, with all else held as in `state`.

    Each step tries the multiples `strides` of Newton's.
    `is_location` marks the real coordinates that are not logs or logits, and so have no natural unit.
    """
    x, spacing = start.x.copy(), start.spacing.copy()
    if block.units == 1 and block.size == block.reals > _MOST_BY_DIFFERENCES and len(active):
        given = {name: y[..., active] if y.shape[-1] > 1 else y for name, y in state.items()}
        x[..., active] = quasi_newton(block, given, Maximum(x[..., active], spacing[..., active]), strides)
        return Maximum(x, spacing)
    parts = np.array_split(np.arange(block.reals), max(1, -(-block.reals // MOST_AT_ONCE)))
    for _ in range(max(3, 40 // len(parts) ** 2)):
        heights = _heights(block, {name: y[..., active] for name, y in state.items()}, len(active))
        here, is_moving = x[..., active], np.zeros(len(active), bool)
        if len(block.levels):
            redraws = [redrawn(here, block.levels, rng)[:, :, None] for _ in range(_REDRAWS)]
            here, is_moving = _highest(heights, here, redraws)
        for rows in parts if block.reals else []:
            old = spacing[:, rows][..., active]
            steps, new = _newton_steps(heights, here, rows, old, is_location[rows])
            trials = [_shifted(here, rows, step[:, :, None] * strides[:, None]) for step in steps]
            here, has_gained = _highest(heights, here, trials)
            is_moving |= has_gained | (np.abs(np.log(new / old)) > 3).any(axis=(0, 1))
            spacing[:, rows[:, None], active] = new
        x[..., active] = here
        if not len(active := active[is_moving]):
            break
    return Maximum(x, spacing)


def quasi_newton(block: Block, state: Values, start: Maximum, strides: Array) -> Array:
    """L-BFGS (Nocedal 1980), whose cost grows only as the block does."""
    x, spacing = start.x, start.spacing[0]
    heights, gradient = _heights(block, state, x.shape[-1]), block.conditional(state, x.shape[-1])[0].gradient
    assert gradient is not None
    slope, past = np.nan_to_num(gradient(x, float)[0], posinf=0, neginf=0), list[tuple[Array, Array, Array]]()
    scales = spacing**2 / np.maximum(np.abs(spacing * slope).max(axis=0), 0.01)
    for _ in range(_MOST_ITERATIONS):
        direction, shares = slope.copy(), []
        for step, change, weight in reversed(past):
            shares.append(weight * np.sum(step * direction, axis=0))
            direction -= shares[-1] * change
        direction *= scales
        for (step, change, weight), share in zip(past, reversed(shares), strict=True):
            direction += step * (share - weight * np.sum(change * direction, axis=0))
        higher, has_gained = _highest(heights, x, [x[:, :, None] + direction[:, None] * strides[:, None]])
        if not has_gained.any():
            break
        new_slope = np.nan_to_num(gradient(higher, float)[0], posinf=0, neginf=0)
        step, change = (higher - x)[0], slope - new_slope
        is_bent = (bend := np.sum(step * change, axis=0)) > 0
        past = [*past[1 - _MEMORY :], (step, change, np.where(is_bent, 1 / bend, 0))]
        scales = scales * np.where(
            is_bent, bend / np.sum(change**2 * scales, axis=0), np.where(has_gained, 10, 0.01)
        )
        x, slope = higher, new_slope
    return x


def _highest(heights: Heights, x: Array, trials: list[Array]) -> tuple[Array, Array]:
    """The best of `x` and the trials in each unit, and which starts have gained by it."""
    points = np.concatenate([x[:, :, None], *trials], axis=2)
    found = heights(points)
    best = np.take_along_axis(points, found.argmax(axis=1)[:, None, None], axis=2)[:, :, 0]
    return best, (found.max(axis=1) > found[:, 0] + _LEAST_GAIN).any(axis=0)


def _heights(block: Block, state: Values, count: int) -> Heights:
    log_p = block.conditional(state, count)[0].log_p

    def heights(points: Array) -> Array:
        found = log_p(points.reshape(block.units, block.size, -1)).reshape(block.units, -1, count)
        return np.where(np.isfinite(found), found, -np.inf)

    return heights


def _shifted(x: Array, rows: Array, shifts: Array) -> Array:
    points = np.repeat(x[:, :, None], shifts.shape[2], axis=2)
    points[:, rows] += shifts
    return points


def _newton_steps(
    heights: Heights, x: Array, rows: Array, spacing: Array, is_location: Array
) -> tuple[list[Array], Array]:
    """Steps for all of `rows`, for the locations alone and for the rest alone; and a better spacing.

    Where a location and a scale form a curved ridge, moving them in turn is far quicker than following it.
    """
    size = len(rows)
    unit, (first, second) = np.eye(size), np.triu_indices(size, 1)
    stencil = np.hstack([np.zeros((size, 1)), unit, -unit, unit[:, first] + unit[:, second]])
    found = heights(_shifted(x, rows, spacing[:, :, None] * stencil[..., None])).swapaxes(1, 2)
    up, down, both = np.split(found[..., 1:] - found[..., :1], [size, 2 * size], axis=-1)
    bend = up + down
    is_smooth = np.isfinite(bend)
    hessian = np.where(is_smooth, bend, -1)[..., None] * unit
    hessian[..., first, second] = hessian[..., second, first] = both - up[..., first] - up[..., second]
    # Beside a wall, a coordinate only tries a step away from it.
    gradient = np.where(is_smooth, (up - down) / 2, 1.0 * np.isfinite(up) - np.isfinite(down))
    hessian = np.where(np.isfinite(hessian), hessian, 0)
    groups = [np.ones(size, bool)] + ([is_location, ~is_location] if 0 < is_location.sum() < size else [])
    steps = [spacing * _ascent(hessian, gradient, group).swapaxes(1, 2) for group in groups]
    # Along a straight stretch, as in the log of a scale near zero, Newton's step has no end.
    longest = np.where(is_location, np.inf, _LONGEST_STEP)[:, None]
    steps = [np.clip(step, -longest, longest) for step in steps]
    wanted = np.maximum(_BEND, 1e-10 * np.abs(found[..., :1]))
    growth = np.where(is_smooth, np.clip(np.sqrt(wanted / np.abs(bend)), 1e-3, 1e3), 0.1).swapaxes(1, 2)
    widest = np.where(is_location[:, None], np.where(bend.swapaxes(1, 2) == 0, 30 * spacing, 1e100), 0.1)
    return steps, np.clip(spacing * growth, 1e-14 * np.abs(x[:, rows]) + 1e-100, widest)


def _ascent(hessian: Array, gradient: Array, group: Array) -> Array:
    """Newton's step within `group`, with every curvature taken as downward so that it leads uphill."""
    hessian = hessian[..., group, :][..., group]
    sizes = np.sqrt(np.abs(np.diagonal(hessian, axis1=-2, axis2=-1)) + 1e-9)
    scaled = hessian / sizes[..., None] / sizes[..., None, :]
    curvatures, axes = np.linalg.eigh(np.clip(scaled, -1e6, 1e6))
    along = np.einsum("...ij,...i->...j", axes, gradient[..., group] / sizes) / (np.abs(curvatures) + 1e-9)
    step = np.zeros_like(gradient)
    step[..., group] = np.einsum("...ij,...j->...i", axes, along) / sizes
    return step
