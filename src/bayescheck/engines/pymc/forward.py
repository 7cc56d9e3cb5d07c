"""Draw forward with PyMC: from the prior, or given draws of a variable's parents."""

from collections.abc import Iterable, Mapping

import numpy as np

from bayescheck.engines.pymc.compiling import evaluate
from bayescheck.engines.pymc.distributions import Law
from bayescheck.engines.pymc.tensors import batch_of, batched
from bayescheck.engines.pymc.truncation import draw_by_rejection, needs_rejection
from bayescheck.errors import BadInput, NotApplicable
from bayescheck.expressions import Array, shape_of
from bayescheck.model import Model, Random


def prior_draws(model: Model, count: int, rng: np.random.Generator) -> dict[str, Array]:
    """Draws of the unknowns that heed no `require`, with NaN for a variable that PyMC cannot draw."""
    values: dict[str, Array] = {}
    for variable in model.unknowns:
        try:
            values[variable.name] = draw(_law(model, variable, values, count), rng)
        except (BadInput, NotApplicable):
            values[variable.name] = np.full((*shape_of(variable.dims), count), np.nan)
    return values


def predict(
    model: Model,
    variables: Iterable[Random],
    given: Mapping[str, Array],
    count: int,
    rng: np.random.Generator,
) -> dict[str, Array]:
    values = dict(given)
    for variable in variables:
        values[variable.name] = draw(_law(model, variable, values, count), rng)
    return values


def _law(model: Model, variable: Random, values: Mapping[str, Array], count: int) -> Law:
    batch = batch_of(count)
    return Law(variable, batched(model, {name: values[name] for name in variable.parents}, batch), (batch,))


def draw(law: Law, rng: np.random.Generator) -> Array:
    """A value given each of a batch of draws of the parents, (*dims, batch)."""
    variable = law.variable
    if not variable.family.is_proper:
        mend = "Give it a proper prior, or observe something that depends on it."
        raise BadInput(
            f"`{variable.name}` has a Flat prior, which cannot be drawn from.", variable.place, mend
        )
    try:
        if needs_rejection(law):
            draws = np.moveaxis(draw_by_rejection(law, rng), 0, -1)
        else:
            (draws,) = evaluate([law.draw().aligned((*variable.dims, *law.extra))], rng)
    except (ValueError, IndexError) as error:
        raise _invalid(variable) from error
    if variable.distribution.is_truncated and not np.isfinite(draws).all():
        raise _too_far_out(variable)
    if np.isnan(draws).any():
        raise _invalid(variable)
    return draws


def _invalid(variable: Random) -> BadInput:
    return BadInput(
        f"`{variable.name}` can get parameters that {variable.family.name} does not allow.",
        variable.place,
        "Narrow the priors that they depend on, or add a `require` line.",
    )


def _too_far_out(variable: Random) -> NotApplicable:
    return NotApplicable(f"PyMC cannot draw `{variable.name}`, which is truncated to so far a tail.")
