"""The prior probability of breaking a condition, where plain draws seldom do: subset simulation.

Au and Beck (2001). Each level keeps the tenth of the draws that come nearest to breaking it, and moves
them by Metropolis steps under the prior, held to that nearness.
"""

from collections.abc import Sequence

import numpy as np

from bayescheck.building.validity import Precondition
from bayescheck.graph import Array
from bayescheck.model import Random, Requirement
from bayescheck.numeric.densities import LogJoint
from bayescheck.numeric.evaluate import Values

_PARTICLES = 500
_LEVELS = 9
_STEPS = 6
_KEPT = 0.1


def rare_share(
    condition: Precondition, prior: Sequence[Random | Requirement], draws: Values, rng: np.random.Generator
) -> float:
    """The share of `prior` that breaks `condition`, from `draws` of it. Rough: below 1e-9, often 0."""
    variables = [statement for statement in prior if isinstance(statement, Random)]
    state = {variable.name: draws[variable.name] for variable in variables}
    margin, is_broken = condition.measure(state)
    log_prior, share = None, 1.0
    for _ in range(_LEVELS):
        known = margin[np.isfinite(margin)]
        if is_broken.mean() >= _KEPT or not known.size or np.ptp(known) <= 1e-8 * np.abs(known).max():
            break
        level = np.quantile(known, _KEPT, method="lower")
        if level == known.max():
            level = known[known < level].max()
        near = np.flatnonzero(margin <= level)
        share *= len(near) / len(margin)
        picks = rng.choice(near, min(_PARTICLES, len(margin)))
        state = {name: values[..., picks] for name, values in state.items()}
        log_prior = log_prior or LogJoint(prior)
        margin, is_broken, density = margin[picks], is_broken[picks], log_prior(state)
        for _ in range(_STEPS):
            proposal = _proposal(variables, state, rng)
            new_density, (new_margin, breaks) = log_prior(proposal), condition.measure(proposal)
            moves = (new_margin <= level) & (new_density + rng.exponential(size=len(picks)) > density)
            moves &= np.isfinite(new_density)
            state = {name: np.where(moves, proposal[name], state[name]) for name in state}
            margin, is_broken = np.where(moves, new_margin, margin), np.where(moves, breaks, is_broken)
            density = np.where(moves, new_density, density)
    return share * float(is_broken.mean())


def _proposal(variables: list[Random], state: Values, rng: np.random.Generator) -> dict[str, Array]:
    """Differential evolution, whose steps stay on a simplex. Whole numbers also step by one."""
    count = state[variables[0].name].shape[-1]
    first, second, scale = rng.permutation(count), rng.permutation(count), 2 * rng.random(count)
    proposal, is_inside = {}, np.ones(count, dtype=bool)
    for variable in variables:
        x = state[variable.name]
        with np.errstate(invalid="ignore"):
            step = x[..., first] - x[..., second]
        if not variable.discrete:
            step = step * scale
        elif not variable.event_dims:
            chance = 0.5 / (len(variables) * x[..., 0].size)
            step = np.round(step * scale + rng.choice([-1, 1], x.shape) * (rng.random(x.shape) < chance))
        proposal[variable.name] = moved = x + step
        # Densities take a variable's span on trust.
        lower, upper = variable.node.span
        is_inside &= ((moved >= lower) & (moved <= upper)).reshape(-1, count).all(axis=0)
    return {name: np.where(is_inside, moved, state[name]) for name, moved in proposal.items()}
