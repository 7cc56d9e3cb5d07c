"""Find the modes of a density, and how wide each is, by Newton's method from many starts at once.

Derivatives are differences over about half a mode's width, in a basis that follows its shape, so that
neither a kink nor a width of 1e-9 is in the way. The modes only say where to put the first panels.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayescheck.graph import Array

type LogDensity = Callable[[Array, Array], Array]
"""A function of coordinates, (axes, ...), and of states of the finite unknowns that broadcast with them."""

_STEP = 0.5
_MULTIPLES = np.array([1 / 64, 1 / 8, 1 / 2, 1, 3, 16])
_MOST_STEPS = 60
_MOST_SEARCHES = 6
_SAME_MODE = 3.0
_NEGLIGIBLE = 40.0


@dataclass(frozen=True)
class LaplaceApproximations:
    """A Normal at each mode, (states, modes, ...), the heaviest first. Spare places have no mass."""

    centres: Array
    bases: Array
    """Square roots of the covariances: each column is a step of one sd."""
    log_mass: Array
    is_complete: bool
    """Whether there was room for every mode that was found."""

    @property
    def heaviest_state(self) -> Array:
        return np.asarray(self.log_mass[:, 0].argmax())


def likelihood_peaks(weakened: LogDensity, probes: Array, starts: int) -> tuple[Array, Array]:
    """Where the data alone leads from `starts` of the `probes`, and the widths there, (states, starts, axes).

    A mode on the data's scale may lie any number of prior sds away, behind a valley that the prior makes.
    """
    heights = weakened(np.moveaxis(probes, -1, 0), np.arange(len(probes))[:, None])
    picked = np.argsort(_preference(heights, starts), axis=1, kind="stable")[:, :starts, None]
    spread = _spread(probes)
    centres, bases, _ = _climb_from(weakened, np.take_along_axis(probes, picked, 1), spread)
    return centres, np.fmin(np.linalg.norm(bases, axis=3), spread)


def _preference(heights: Array, starts: int) -> Array:
    """Least for the highest probes, which are to make up half of the starts; greatest for impossible ones."""
    rank = np.argsort(np.argsort(-heights, axis=1, kind="stable"), axis=1)
    return np.where(heights == -np.inf, 2, rank >= -(-starts // 2))


def _spread(probes: Array) -> Array:
    return np.median(np.abs(probes - np.median(probes, axis=1, keepdims=True)), axis=1, keepdims=True)


def find_modes(
    log_density: LogDensity, probes: Array, starts: int, most: int, peaks: tuple[Array, Array]
) -> LaplaceApproximations:
    """Climb from the likelihood's `peaks`, and from `starts` of the `probes`, (states, probes, axes).

    While that keeps finding new modes, climb again from the highest probes that none of them accounts for.
    """
    heights = log_density(np.moveaxis(probes, -1, 0), np.arange(len(probes))[:, None])
    preference, spread = _preference(heights, starts), _spread(probes)
    if probes.shape[2] == 1:
        # Along one axis the probes show every mode that they touch, and each is worth a climb.
        is_peak = _peaks(probes[..., 0], heights)
        preference[is_peak] = -1
        starts = max(starts, min(is_peak.sum(axis=1).max(), most + 1))
    climbs: list[tuple[Array, ...]] = []
    known, is_untried = 1, np.ones(heights.shape, dtype=bool)
    for _ in range(_MOST_SEARCHES):
        picked = np.argsort(preference, axis=1, kind="stable")[:, :starts]
        np.put_along_axis(is_untried, picked, False, 1)
        points = np.take_along_axis(probes, picked[..., None], 1)
        widths = np.broadcast_to(spread, points.shape)
        if not climbs:
            points, widths = np.hstack([points, peaks[0]]), np.hstack([widths, peaks[1]])
        climbs.append(_climb_from(log_density, points, widths))
        centres, bases, maxima = (np.concatenate(parts, axis=1) for parts in zip(*climbs, strict=True))
        log_mass = maxima + np.linalg.slogdet(bases)[1]
        # With no foothold, the lines themselves may yet find a narrow window between two conditions.
        is_lost = maxima.max(axis=1) == -np.inf
        log_mass[is_lost, 0], centres[is_lost, 0] = -1e300, np.median(probes[is_lost], axis=1)
        modes = _distinct(centres, bases, maxima, log_mass, most)
        if modes.log_mass.shape[1] <= known or not modes.is_complete:
            break
        known = modes.log_mass.shape[1]
        preference = np.where(is_untried & ~_is_accounted_for(probes, heights, modes), -heights, np.inf)
    return modes


def _is_accounted_for(probes: Array, heights: Array, modes: LaplaceApproximations) -> Array:
    """Whether each probe is below one of the Laplace approximations, were that twice as wide."""
    whitening = np.linalg.pinv(modes.bases, 1e-300).swapaxes(2, 3)
    scores = (probes[:, None] - modes.centres[:, :, None]) @ whitening
    maxima = modes.log_mass - np.linalg.slogdet(modes.bases)[1]
    return heights < np.max(maxima[..., None] - np.sum(scores**2, axis=3) / 8, axis=1) + 1


def _climb_from(log_density: LogDensity, points: Array, widths: Array) -> tuple[Array, ...]:
    """The mode, the basis and the height that each of the points, (states, points, axes), leads to."""
    centres, heights = points.copy(), log_density(np.moveaxis(points, -1, 0), np.arange(len(points))[:, None])
    bases = np.eye(points.shape[2]) * np.maximum(widths, 1e-9 * np.abs(centres))[:, :, None]
    climbing = heights > -np.inf
    for _ in range(_MOST_STEPS):
        if not climbing.any():
            break
        state = np.nonzero(climbing)[0]
        centres[climbing], bases[climbing], heights[climbing], settled = _climb(
            log_density, state, centres[climbing], bases[climbing], heights[climbing]
        )
        climbing[climbing] = ~settled
    return centres, bases, heights


def _peaks(places: Array, heights: Array) -> Array:
    """Which probes along a line stand above their neighbours, and not far below the highest."""
    order = np.argsort(places, axis=1)
    rises = np.diff(np.take_along_axis(heights, order, 1), axis=1, prepend=-np.inf, append=-np.inf)
    is_peak = np.empty(heights.shape, dtype=bool)
    np.put_along_axis(is_peak, order, (rises[:, :-1] > 1e-6) & (rises[:, 1:] <= 0), 1)
    return is_peak & (heights > heights.max(axis=1, keepdims=True) - _NEGLIGIBLE)


def _climb(
    log_density: LogDensity, state: Array, top: Array, basis: Array, height: Array
) -> tuple[Array, ...]:
    """One Newton step: the new points, bases and heights, and whether each has settled."""
    size, everyone = top.shape[1], np.arange(len(top))
    pairs, unit = list(itertools.combinations(range(size), 2)), np.eye(size)
    directions = _STEP * np.array([*unit, *(unit[i] + unit[j] for i, j in pairs)])
    around = top + np.einsum("nij,kj->kni", basis, np.concatenate([directions, -directions]))
    around_heights = log_density(np.moveaxis(around, -1, 0), state)
    # An impossible point counts as the flank of a Normal that is as wide as the basis already says.
    rises = np.where(around_heights > -np.inf, np.maximum(around_heights - height, -1e200), -(_STEP**2) / 2)
    forward, backward = rises.reshape(2, len(directions), -1)
    bends, slope = -(forward + backward) / _STEP**2, ((forward - backward) / (2 * _STEP))[:size].T
    curvature = bends[:size].T[:, :, None] * unit
    is_constrained = (around_heights == -np.inf).any(axis=0)
    for (i, j), bend in zip(pairs, bends[size:], strict=True):
        mixed = (bend - bends[i] - bends[j]) / 2
        curvature[:, i, j] = curvature[:, j, i] = np.where(is_constrained, 0, mixed)
    sizes, turns = np.linalg.eigh(curvature)
    sizes = np.maximum(np.abs(sizes), 1e-3)
    step = np.einsum("nij,nj->ni", basis @ turns, np.einsum("nji,nj->ni", turns, slope) / sizes)
    along = top + _MULTIPLES[:, None, None] * step
    along = np.where(np.abs(along) < 1e100, along, top)
    points = np.concatenate([top[None], around, along])
    heights = np.concatenate([height[None], around_heights, log_density(np.moveaxis(along, -1, 0), state)])
    best = heights.argmax(axis=0)
    # Far down a slope, a basis any smaller would see nothing but rounding error.
    stretch = np.clip(np.sqrt(np.maximum(1, 1e-13 * np.abs(height))[:, None] / sizes), 1 / 16, 4)
    stretch[(around_heights == -np.inf).all(axis=0)] = 1 / 16
    stretch = np.where(np.abs(np.log(stretch)) < 1, stretch**0.7, stretch)
    settled = (heights[best, everyone] - height < 0.01) & (np.abs(np.log(stretch)).max(axis=1) < 0.2)
    return points[best, everyone], basis @ turns * stretch[:, None], heights[best, everyone], settled


def _distinct(
    centres: Array, bases: Array, heights: Array, log_mass: Array, most: int
) -> LaplaceApproximations:
    states, inverses = np.arange(len(centres)), np.linalg.pinv(bases, rcond=1e-300)
    remaining = log_mass >= log_mass.max(axis=1, keepdims=True) - _NEGLIGIBLE
    picks: list[Array] = []
    masses = []
    while remaining.any() and len(picks) < most:
        best = np.where(remaining, np.maximum(heights, -1e300), -np.inf).argmax(axis=1)
        picks.append(best)
        masses.append(np.where(remaining.any(axis=1), log_mass[states, best], -np.inf))
        offsets = centres - centres[states, best][:, None]
        remaining &= np.linalg.norm(offsets @ inverses[states, best].swapaxes(1, 2), axis=2) > _SAME_MODE
    log_mass = np.array(masses).T
    order = states[:, None], np.argsort(-log_mass, axis=1, kind="stable")
    chosen = states[:, None], np.array(picks).T[order]
    return LaplaceApproximations(centres[chosen], bases[chosen], log_mass[order], not remaining.any())


def rounding_noise(log_density: LogDensity, modes: LaplaceApproximations) -> float:
    """The rounding error of the log density at the heaviest mode, which matters from counts of about 1e10."""
    state = modes.heaviest_state
    centre, diagonal = modes.centres[state, 0, :, None], modes.bases[state, 0].sum(axis=1, keepdims=True)
    points = centre + diagonal * np.linspace(-1e-3, 1e-3, 35)
    jitter = np.abs(np.diff(log_density(points, state), 3))
    jitter = np.sort(jitter[np.isfinite(jitter)])
    # A jump or a kink spoils three differences. The third difference of unit noise has a variance of 20.
    return float(np.sqrt(np.mean(jitter[:-3] ** 2) / 20)) if len(jitter) > 3 else 0.0
