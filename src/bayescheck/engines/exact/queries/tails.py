"""Find means and sds that do not exist, for derived variables that are summarised from draws.

Near an edge, an unknown has probability about `distance ** index` of being so close. If the derived variable
grows like `distance ** -power` there, it has moments only of orders below `index / power`.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from bayescheck.conjugacy.mixtures import MixtureMarginal
from bayescheck.distributions import Frozen
from bayescheck.distributions.continuous.positive import Gamma
from bayescheck.distributions.continuous.real import StudentT
from bayescheck.graph import Array, Dims, Expression, cell_count, shape_of, variables_in
from bayescheck.graph.program import Program
from bayescheck.model import Model
from bayescheck.numeric.evaluate import Values
from bayescheck.results.marginals import Marginal

_DISTANCES = 2.0 ** -np.array([28, 38, 48])
_MOST_CELLS = 200


def _edges(frozen: Frozen, is_alone: bool, is_share: bool) -> Iterator[tuple[Array, Array | float]]:
    """Values that close in on each edge, and its index. Heavy tails may belong to a shared variance."""
    indices = frozen.family.tail_indices(*frozen.parameters) if frozen.family.tail_indices else {}
    for edge, index in indices.items():
        is_own = (edge == 0 and frozen.family is not Gamma) or (edge == 1 and not is_share)
        if is_alone or is_own:
            yield (np.sign(edge) / _DISTANCES if np.isinf(edge) else np.abs(edge - _DISTANCES)), index


@np.errstate(all="ignore")
def moments_at_edges(
    model: Model, expression: Expression, marginals: Mapping[str, Marginal], draws: Values
) -> int:
    """0 if no cell has a mean, 1 if none has an sd, and otherwise, or if it is not known, 2."""
    names = variables_in(expression)
    dims = {name: model.random[name].dims for name in names}
    cells = sum(map(cell_count, dims.values()))
    is_large = max(cells, cell_count(expression.dims)) > _MOST_CELLS
    if not names or is_large or not all(name in marginals for name in names):
        return 2
    # A prediction moves with its parents, so it cannot be held while they go to an edge.
    if len(names) > 1 and any(name not in draws and model.random[name].parents for name in names):
        return 2
    # The heaviest tail may belong to a state of a finite unknown in which the expression does not grow.
    extreme = np.max if any(model.random[name].discrete for name in names) else np.min
    # Any possible values of the others will do, but they must not be special ones such as a median of 0.
    usual = {n: draws[n][..., :1] if n in draws else _usual(marginals[n], dims[n]) for n in names}
    mixtures = {name: m for name in names if isinstance(m := marginals[name], MixtureMarginal)}
    has_means = any(marginal.frozen.family is StudentT for marginal in mixtures.values())
    program, limit = Program([expression]), np.full(cell_count(expression.dims), np.inf)
    for name, marginal in mixtures.items():
        count, is_share = len(marginal.weights), bool(model.random[name].event_dims)
        for values, index in _edges(marginal.frozen, cells == 1 or not (has_means or is_share), is_share):
            moved = np.where(np.eye(count)[..., None], values, usual[name].reshape(count, 1, 1))
            (sizes,) = program(usual | {name: moved.reshape(*usual[name].shape[:-1], -1)})
            logs = np.log(np.abs(sizes)).reshape(len(limit), count, len(values))
            slopes = np.diff(logs) / np.log(_DISTANCES[0] / _DISTANCES[1])
            power = np.where(np.abs(slopes[..., 0] - slopes[..., 1]) < 1e-3, slopes[..., 1], 0)
            power = np.where(np.isposinf(logs).all(axis=-1), np.inf, power)
            least = extreme(np.broadcast_to(index, marginal.weights.shape), axis=1)
            limit = np.minimum(limit, np.where(power > 1e-3, least / power, np.inf).min(axis=1))
    return int(np.sum(limit.max() > np.array([1, 2]) + 1e-5))


def _usual(marginal: Marginal, dims: Dims) -> Array:
    levels = np.linspace(0.43, 0.69, cell_count(dims))[:, None]
    return marginal.quantile(levels).reshape(*shape_of(dims), 1)
