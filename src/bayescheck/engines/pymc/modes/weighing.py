"""Say which of the modes that a search found matter, and mark each off by bounds on the unknowns."""

from collections.abc import Mapping

import numpy as np
from scipy.special import softmax

from bayescheck.engines.pymc.modes.laplace import LaplaceApproximation
from bayescheck.engines.pymc.target import Target
from bayescheck.graph import Array, cell_count, shape_of
from bayescheck.results.posterior import Mode

NEGLIGIBLE = 10
"""A mode lighter than the heaviest by this much, in logs, is passed over,"""
NEGLIGIBLE_VARIANCE = 0.01
"""unless it is so far off that it adds this share to the variance of an unknown."""
_DRAWS = 200


def weighty_modes(
    target: Target, found: list[LaplaceApproximation], rng: np.random.Generator
) -> dict[LaplaceApproximation, Mode]:
    """The modes that have real mass, out of several that come heaviest first.

    A box bounds only the cells that best tell its mode from each of the others.
    """
    if len(found) < 2:
        return {}
    shares = softmax([mode.log_mass for mode in found])
    quartiles = [_quartiles(target, mode, rng) for mode in found]
    centres = np.array([middle for _, middle, _ in quartiles])
    sds = np.array([(upper - lower) / 1.35 for lower, _, upper in quartiles])
    added_variance = shares * np.nan_to_num(((centres - centres[0]) / sds[0]) ** 2).max(axis=1)
    matters = (shares > shares[0] * np.exp(-NEGLIGIBLE)) | (added_variance > NEGLIGIBLE_VARIANCE)
    modes = {}
    for index in np.flatnonzero(matters):
        separation = np.nan_to_num(abs(centres - centres[index]) / (sds + sds[index]))
        cells = np.delete(separation, index, axis=0).argmax(axis=1)
        bounds = np.full((2, centres.shape[1]), [[-np.inf], [np.inf]])
        bounds[:, cells] = centres[index, cells] + sds[index, cells] * [[-3], [3]]
        modes[found[index]] = Mode(float(shares[index]), _by_variable(target, bounds))
    return modes


def is_visited(mode: Mode, values: Mapping[str, Array]) -> bool:
    """Whether any draw lies in the mode's box. Each of `values` is (*dims, draws)."""
    inside = [
        ((lower[..., None] <= values[name]) & (values[name] <= upper[..., None])).reshape(lower.size, -1)
        for name, (lower, upper) in mode.box.items()
    ]
    return not inside or bool(np.concatenate(inside).all(axis=0).any())


def _quartiles(target: Target, mode: LaplaceApproximation, rng: np.random.Generator) -> Array:
    """The quartiles of every cell of the sampled unknowns, on the natural scale."""
    values = target.values_at(mode.draws(_DRAWS, rng), rng)
    cells = np.concatenate([values[variable.name].reshape(-1, _DRAWS) for variable in target.sampled])
    return np.quantile(cells, [0.25, 0.5, 0.75], axis=1)


def _by_variable(target: Target, bounds: Array) -> dict[str, tuple[Array, Array]]:
    """From lower and upper bounds on every cell, those of each variable that has any."""
    box, first = {}, 0
    for variable in target.sampled:
        own = bounds[:, first : (first := first + cell_count(variable.dims))]
        if np.isfinite(own).any():
            lower, upper = (bound.reshape(shape_of(variable.dims)) for bound in own)
            box[variable.name] = (lower, upper)
    return box
