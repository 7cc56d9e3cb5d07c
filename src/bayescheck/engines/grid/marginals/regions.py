"""The modes that the search found, as regions that another engine's draws should reach."""

import numpy as np

from bayescheck.engines.grid.quadrature.orders import Quadrature
from bayescheck.graph import Array, shape_of
from bayescheck.results.posterior import Mode

_HALF_WIDTH = 3.0
_MOST_MODES = 32


def modes_of(quadrature: Quadrature, points: Array) -> tuple[Mode, ...]:
    """A box around each of several modes, with the share of the drawn `points` that it holds."""
    log_mass = quadrature.search.modes.log_mass
    if log_mass.shape[1] == 1:
        return ()
    count = min(_MOST_MODES, np.isfinite(log_mass).sum())
    heaviest = np.argsort(-log_mass, axis=None, kind="stable")[:count]
    is_inside = np.ones((len(heaviest), points.shape[1]), bool)
    bounds: dict[str, list[Array]] = {}
    for nest in quadrature.nests:
        mean, sd = (array.ravel()[heaviest, None] for array in nest.laplace_marginals)
        is_inside &= np.abs(nest.axis.from_model(points)[0] - mean) <= _HALF_WIDTH * sd
        ends = nest.axis.value(mean + _HALF_WIDTH * sd * np.array([-1, 1]))
        bounds.setdefault(nest.axis.variable.name, []).append(ends)
    boxes = {
        v.name: np.stack(bounds[v.name], axis=-1).reshape(-1, 2, *shape_of(v.dims))
        for v in quadrature.layout.continuous
    }
    modes = tuple(
        Mode(share, {name: (box[at, 0, ...], box[at, 1, ...]) for name, box in boxes.items()})
        for at, share in enumerate(is_inside.mean(axis=1).tolist())
        if share > 0
    )
    return modes if len(modes) > 1 else ()
