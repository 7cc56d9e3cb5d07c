"""Turn points of the unit cube into points of the posterior, one conditional quantile at a time.

Uniform points give independent draws. This is Rosenblatt's transformation.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from bayescheck.engines.grid.quadrature.lines import starts_of
from bayescheck.engines.grid.quadrature.nesting import Nest
from bayescheck.graph import Array

_LINES_AT_ONCE = 8192
_KNOT_SPACINGS = {2: (0.02, 0.004, 0.0008), 3: (0.1, 0.025)}
_DRAWS_AT_ONCE = 250_000
_ASTRAY = 0.2
_MEAN_STRAYING = 0.01


def conditional_quantiles(nest: Nest, outer: Array, state: Array, q: Array) -> tuple[Array, Array]:
    """The next coordinate of each point, from a line of its own, and the log mass of that line."""
    found, log_mass = np.full(len(q), np.nan), np.empty(len(q))
    for part in np.array_split(np.arange(len(q)), -(-len(q) // _LINES_AT_ONCE)):
        lines = nest.lines(outer[:, part], state[part])
        held = np.flatnonzero(lines.log_mass > -np.inf)
        if len(held):
            found[part[held]] = lines.quantile(held, q[part[held]])
        log_mass[part] = lines.log_mass
    return found, log_mass


def draw(nest: Nest, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
    """Independent draws, as points in the nest's order and their states."""
    points, states = np.empty((nest.size, 0)), np.empty(0, dtype=int)
    probabilities = nest.state_probabilities / nest.state_probabilities.sum()
    # A draw within the quadrature's error of a constraint may fall beyond it, and is made again.
    while (wanted := min(count - len(states), _DRAWS_AT_ONCE)) > 0:
        state, q = rng.choice(len(probabilities), wanted, p=probabilities), rng.random((nest.size, wanted))
        order = np.lexsort((q[0], state))
        new = np.empty_like(q)
        new[:, order] = _from_sorted(nest, state[order], q[:, order])
        is_possible = ~np.isnan(new).any(axis=0)
        points, states = np.hstack([points, new[:, is_possible]]), np.append(states, state[is_possible])
    return points, states


def _from_sorted(nest: Nest, state: Array, q: Array) -> Array:
    first = nest.outermost.quantile(state, q[0])
    if nest.size == 1:
        return first[None]
    for spacing in _KNOT_SPACINGS[nest.size]:
        second, expected = _between_knots(nest, state, first, q, spacing)
        points, heights = _finished(nest, np.stack([first, second]), state, q)
        straying = np.fmin(np.abs(heights - expected), 1)
        if straying.mean() < _MEAN_STRAYING:
            break
    # A draw that has strayed off a ridge or into a gap gets a line of its own after all.
    if len(astray := np.flatnonzero(straying > _ASTRAY)):
        second = conditional_quantiles(nest, first[None, astray], state[astray], q[1, astray])[0]
        again = _finished(nest, np.stack([first[astray], second]), state[astray], q[:, astray])
        points[:, astray], heights[astray] = again
    return np.where(heights > -np.inf, points, np.nan)


def _between_knots(nest: Nest, state: Array, first: Array, q: Array, spacing: float) -> tuple[Array, Array]:
    """Second coordinates, and the log density to be expected there.

    A second line for every draw would cost too much, so some draws, the knots, lend theirs to the others.
    A draw takes the same quantile on the knots either side of it, and a place between the two.
    """
    bins = np.floor(ndtri(np.clip(q[0], 1e-12, 1 - 1e-12)) / spacing)
    is_knot = np.append(True, bins[1:] != bins[:-1])
    is_knot[starts_of(state)] = is_knot[starts_of(state) - 1] = True
    knots, before = np.flatnonzero(is_knot), np.cumsum(is_knot) - 1
    sides = np.stack([before, np.where(is_knot, before, before + 1)])
    low, high = first[knots][sides]
    share = np.nan_to_num((first - low) / (high - low))
    lines = nest.lines(first[None, knots], state[knots])
    is_empty = lines.log_mass[sides] == -np.inf
    held = np.where(is_empty, lines.log_mass.argmax(), sides)
    left, right = (np.array(lines.quantile_and_height(side, q[1])) for side in held)
    second, expected = left + share * (right - left)
    return second, np.where(is_empty.any(axis=0), np.nan, expected)


def _finished(nest: Nest, points: Array, state: Array, q: Array) -> tuple[Array, Array]:
    """The points with their third coordinate if they have one, and the log density of their first two."""
    if nest.size == 2:
        return points, nest.log_density(points, state)
    third, log_mass = conditional_quantiles(nest, points, state, q[2])
    return np.vstack([points, third]), log_mass


def weighted_nodes(nest: Nest, order: int) -> tuple[Array, Array, Array]:
    """A Gauss-Hermite rule carried over to the posterior: points, their states and their weights."""
    scores, shares = np.polynomial.hermite_e.hermegauss(order)
    levels, shares = ndtr(scores), shares / shares.sum()
    state: Array = np.flatnonzero(nest.state_probabilities > 0)
    points: Array = np.empty((0, len(state)))
    weights = nest.state_probabilities[state]
    for level in range(nest.size):
        weights = np.outer(weights, shares).ravel()
        kept = np.flatnonzero(weights > 1e-8)
        parent, q = kept // order, levels[kept % order]
        points, state = points[:, parent], state[parent]
        if level:
            last, _ = conditional_quantiles(nest, points, state, q)
        else:
            last = nest.outermost.quantile(state, q)
        found = ~np.isnan(last)
        points, state, weights = np.vstack([points, last])[:, found], state[found], weights[kept][found]
    return points, state, weights / weights.sum()
