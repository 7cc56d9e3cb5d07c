"""The evidence, by importance sampling from the independence move."""

import math

import numpy as np

from bayescheck.engines.metropolis.space import BatchedProgram, Space
from bayescheck.engines.metropolis.walkers import Moves
from bayescheck.expressions import Array, variables_in
from bayescheck.numeric.densities import impossible_as_minus_infinity
from bayescheck.numeric.prior import requirements_hold
from bayescheck.numeric.simulate import draw_variable
from bayescheck.numeric.sums import summed

_LEAST_EFFECTIVE = 200


def log_evidence(
    space: Space, whole: Moves | None, rng: np.random.Generator, count: int
) -> tuple[float, float] | tuple[None, None]:
    """The estimate and its standard error, unless too few draws carry the weight to trust either."""
    if whole is None or not all(variable.family.is_proper for variable in space.model.unknowns):
        return None, None
    x = whole.independent.propose(np.empty((1, whole.block.size, count)), rng)
    (log_joint,) = BatchedProgram([summed(space.terms, space.simplify)])(whole.block.unpack(x), count)
    log_weights = impossible_as_minus_infinity(log_joint - whole.independent.log_q(x))
    weights = np.exp(log_weights - log_weights.max())
    effective, allowed = weights.sum() ** 2 / np.sum(weights**2), _allowed_draws(space, rng, count)
    if not min(effective, allowed) >= _LEAST_EFFECTIVE:
        return None, None
    estimate = log_weights.max() + math.log(weights.sum() / allowed)
    return float(estimate), math.sqrt(max(1 / effective + 1 / allowed - 2 / count, 1e-18))


def _allowed_draws(space: Space, rng: np.random.Generator, count: int) -> int:
    """How many of `count` prior draws meet the `require` lines, by which the prior is renormalised."""
    model, values = space.model, dict[str, Array]()
    required = model.ancestors(variables_in(*(requirement.condition for requirement in model.requirements)))
    for variable in model.unknowns:
        if variable.name in required:
            values[variable.name] = draw_variable(variable, values, rng, count)
    return int(np.broadcast_to(requirements_hold(model, values), count).sum())
