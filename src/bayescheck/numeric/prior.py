"""Draw from the joint prior, as `require` lines restrict it."""

from collections.abc import Iterable

import numpy as np

from bayescheck.errors import BadInput
from bayescheck.graph import Array, cell_count, slices, variables_in, widest
from bayescheck.graph.program import Program
from bayescheck.model import Model, Random
from bayescheck.model.loops import in_turns
from bayescheck.numeric.batches import sliced
from bayescheck.numeric.evaluate import Values, evaluate
from bayescheck.numeric.series import outside_loops
from bayescheck.numeric.simulate import draw_variable, refuse_failed_draws

_CELLS_PER_TRY = 4_000_000
_MOST_TRIES = 50


def requirements_hold(model: Model, values: Values) -> Array:
    """For each state of the batch, whether every `require` line holds."""
    conditions = [requirement.condition for requirement in model.requirements]
    read = {name: values[name] for name in variables_in(*conditions)}
    holds, program = np.ones(max((x.shape[-1] for x in read.values()), default=1), bool), Program(conditions)
    for part in slices(len(holds), widest(conditions)):
        for condition in program(sliced(read, part)):
            holds[part] &= (condition != 0).reshape(-1, condition.shape[-1]).all(axis=0)
    return holds


def draw_prior(
    model: Model, rng: np.random.Generator, count: int, fixed: Values | None = None
) -> dict[str, Array]:
    """Draw every random variable, observed ones too, from the prior that `require` leaves.

    Variables in `fixed` keep those values, and only what depends on them is affected.
    """
    fixed = dict(fixed or {})
    restricted = [v for v in model.random.values() if v.name in model.restricted and v.name not in fixed]
    if restricted:
        fixed |= _draw_restricted(model, restricted, fixed, rng, count)
    return draw_forward(model.random.values(), fixed, rng, count)


def _draw_restricted(
    model: Model, variables: list[Random], fixed: Values, rng: np.random.Generator, count: int
) -> dict[str, Array]:
    most = max(count, _CELLS_PER_TRY // sum(cell_count(variable.dims) for variable in variables))
    kept: list[dict[str, Array]] = []
    found, batch = 0, count
    for _ in range(_MOST_TRIES):
        batch = min(4 * batch, most)
        values = dict(fixed)
        for variable in outside_loops(variables, values, rng, batch):
            values[variable.name] = draw_variable(variable, values, rng, batch)
        holds = np.broadcast_to(requirements_hold(model, values), batch)
        kept.append({variable.name: values[variable.name][..., holds] for variable in variables})
        if (found := found + holds.sum()) >= count:
            return {name: np.concatenate([part[name] for part in kept], -1)[..., :count] for name in kept[0]}
    first = model.requirements[0]
    raise BadInput(
        f"`{first.text}` holds too seldom under the prior to draw from it.",
        first.place,
        "Build the restriction into the priors, for example with Truncated.",
    )


def draw_forward(
    variables: Iterable[Random], values: Values, rng: np.random.Generator, count: int
) -> dict[str, Array]:
    """`values` with draws added for each of `variables` that it lacks. Invalid parameters are refused."""
    drawn = dict(values)
    for turn in in_turns(variable for variable in variables if variable.name not in values):
        for variable in outside_loops(turn, drawn, rng, count):
            cells = draw_variable(variable, drawn, rng, count)
            if variable.where is not None:  # A draw may leave it no cell, and so no valid parameters.
                holds = evaluate(variable.where.condition, drawn, variable.plate) != 0
                cells = variable.within(holds, cells, np.nan_to_num(cells))
            drawn[variable.name] = cells
        refuse_failed_draws(turn, drawn)
    return drawn
