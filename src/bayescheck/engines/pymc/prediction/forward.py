"""Draw forward with PyMC: from the prior, or given draws of a variable's parents."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from bayescheck.distributions.ordered import Ordered
from bayescheck.engines.pymc.internals import is_drawn_by_rejection
from bayescheck.engines.pymc.prediction.truncation import draw_by_rejection
from bayescheck.engines.pymc.prediction.wrappers import draw_from_parts
from bayescheck.engines.pymc.translation.compiling import evaluate
from bayescheck.engines.pymc.translation.distributions import Translated
from bayescheck.engines.pymc.translation.tensors import batch_of, batched
from bayescheck.errors import BadInput, NotApplicable
from bayescheck.graph import Array, shape_of
from bayescheck.model import Model, Random


def prior_draws(model: Model, count: int, rng: np.random.Generator) -> dict[str, Array]:
    """Draws of the unknowns that heed no `require`, with NaN for a variable that PyMC cannot draw."""
    values: dict[str, Array] = {}
    for variable in model.unknowns:
        # A start need only be possible, and rejection may never find unlike components in order.
        is_ordered = isinstance(variable.distribution, Ordered)
        source = replace(variable, distribution=variable.distribution.inner[0]) if is_ordered else variable
        try:
            draws = draw(_translated(model, source, values, count), rng)
            values[variable.name] = np.sort(draws, axis=-2) if is_ordered else draws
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
        values[variable.name] = draw(_translated(model, variable, values, count), rng)
    return values


def _translated(model: Model, variable: Random, values: Mapping[str, Array], count: int) -> Translated:
    batch = batch_of(count)
    return Translated(
        variable, batched(model, {name: values[name] for name in variable.parents}, batch), (batch,)
    )


def draw(translated: Translated, rng: np.random.Generator) -> Array:
    """A value given each of a batch of draws of the parents, (*dims, batch)."""
    variable = translated.variable
    if not variable.is_proper:
        hint = "Give it a proper prior, or observe something that depends on it."
        raise BadInput(
            f"`{variable.name}` has a Flat prior, which cannot be drawn from.", variable.place, hint
        )
    try:
        if (composed := draw_from_parts(translated, partial(draw, rng=rng), rng)) is not None:
            draws = composed
        elif is_drawn_by_rejection(translated.rv):
            draws = np.moveaxis(draw_by_rejection(translated, rng), 0, -1)
        else:
            (draws,) = evaluate([translated.draw().aligned((*variable.dims, *translated.extra))], rng)
    except (ValueError, IndexError) as error:
        raise _invalid(variable) from error
    if variable.family.name == "Truncated" and not np.isfinite(draws).all():
        raise _too_far_out(variable)
    if np.isnan(draws).any():
        raise _invalid(variable)
    return draws


def _invalid(variable: Random) -> BadInput:
    return BadInput(
        f"`{variable.name}` can get parameters that {variable.family_name} does not allow.",
        variable.place,
        "Narrow the priors that they depend on, or add a `require` line.",
    )


def _too_far_out(variable: Random) -> NotApplicable:
    return NotApplicable(f"PyMC cannot draw `{variable.name}`, which is truncated to so far a tail.")
