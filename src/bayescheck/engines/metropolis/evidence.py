"""The evidence, by importance sampling from the independence move."""

import math
from dataclasses import replace

import numpy as np

from bayescheck.engines.metropolis.adaptation.tuner import Moves
from bayescheck.engines.metropolis.mixture import fit_mixture
from bayescheck.engines.metropolis.moves.independence import Independence
from bayescheck.engines.metropolis.space import Space
from bayescheck.graph import Array, impossible_as_minus_infinity
from bayescheck.numeric.evaluate import Values
from bayescheck.numeric.prior import requirements_hold
from bayescheck.numeric.series import outside_loops
from bayescheck.numeric.simulate import draw_variable

_LEAST_EFFECTIVE = 200
_MOST_UNSEEN = 0.02
_DRAWS_TO_FIT = 3_000


def refitted(whole: Moves, draws: Values, rng: np.random.Generator) -> Moves:
    """With its independence move fitted to the draws. Few walkers, as follow a gradient, fit it roughly."""
    x = whole.block.pack({name: x[..., :: 1 + x.shape[-1] // _DRAWS_TO_FIT] for name, x in draws.items()})
    most_components = whole.independent.mixture.weights.shape[-1]
    return replace(whole, independent=Independence(fit_mixture(x, whole.block.levels, rng, most_components)))


def log_evidence(
    space: Space, whole: Moves | None, rng: np.random.Generator, count: int, multimodal: Values | None
) -> tuple[float, float] | tuple[None, None]:
    """The estimate and its standard error, unless too few draws carry the weight to trust either.

    The move may lack a mode, or a combination of the modes of a plate's cells. The draws of a `multimodal`
    posterior show that, by weights beyond any that the move's own draws got.
    """
    if whole is None or not all(variable.is_proper for variable in space.unknowns):
        return None, None
    x = whole.independent.mixture.draw(count, rng)
    log_weights = _log_weights(space, whole, x)
    if multimodal is not None:
        drawn = whole.block.pack(multimodal)
        of_draws = _log_weights(space, whole, drawn[..., :: 1 + drawn.shape[-1] // count])
        if np.mean(of_draws > log_weights.max()) > _MOST_UNSEEN:
            return None, None
    weights = np.exp(log_weights - log_weights.max())
    effective, allowed = weights.sum() ** 2 / np.sum(weights**2), _allowed_draws(space, rng, count)
    if not min(effective, allowed) >= _LEAST_EFFECTIVE:
        return None, None
    estimate = log_weights.max() + math.log(weights.sum() / allowed)
    return float(estimate), math.sqrt(max(1 / effective + 1 / allowed - 2 / count, 1e-18))


def _log_weights(space: Space, whole: Moves, x: Array) -> Array:
    log_joint = space.log_joint(whole.block.unpack(x), x.shape[-1])
    return impossible_as_minus_infinity(log_joint - whole.independent.mixture.log_q(x))


def _allowed_draws(space: Space, rng: np.random.Generator, count: int) -> int:
    """How many of `count` prior draws meet the `require` lines, by which the prior is renormalised."""
    model, values = space.model, dict[str, Array]()
    restricted = (variable for variable in model.unknowns if variable.name in model.restricted)
    for variable in outside_loops(restricted, values, rng, count):
        values[variable.name] = draw_variable(variable, values, rng, count)
    return int(np.broadcast_to(requirements_hold(model, values), count).sum())
