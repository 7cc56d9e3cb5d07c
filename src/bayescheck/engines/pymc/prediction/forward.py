"""Draw forward with PyMC: from the prior, or given draws of a variable's parents."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from bayescheck.distributions.ordered import Ordered
from bayescheck.engines.pymc.prediction.stepping import draw_loop
from bayescheck.engines.pymc.prediction.truncation import draw_by_rejection, needs_rejection
from bayescheck.engines.pymc.prediction.wrappers import draw_from_parts
from bayescheck.engines.pymc.translation.compiling import evaluate
from bayescheck.engines.pymc.translation.distributions import Translated
from bayescheck.engines.pymc.translation.supports import is_discrete
from bayescheck.engines.pymc.translation.tensors import batch_of, batched
from bayescheck.errors import BadInput, NotApplicable
from bayescheck.graph import Array, shape_of
from bayescheck.model import Model, Random
from bayescheck.model.loops import in_turns, is_loop


def prior_draws(model: Model, count: int, rng: np.random.Generator) -> dict[str, Array]:
    """Draws of the unknowns that heed no `require`, with NaN for a variable that PyMC cannot draw."""
    values: dict[str, Array] = {}
    for turn in in_turns(model.unknowns):
        try:
            values |= _start(model, turn, values, count, rng)
        except (BadInput, NotApplicable):
            values |= {variable.name: np.full((*shape_of(variable.dims), count), np.nan) for variable in turn}
    return values


def _start(
    model: Model, turn: list[Random], values: Mapping[str, Array], count: int, rng: np.random.Generator
) -> dict[str, Array]:
    variable = turn[0]
    if is_loop(turn) or not isinstance(variable.distribution, Ordered):
        return _drawn(model, turn, values, count, rng)
    # A start need only be possible, and rejection may never find unlike components in order.
    source = replace(variable, distribution=variable.distribution.inner[0])
    return {variable.name: np.sort(_drawn(model, [source], values, count, rng)[variable.name], axis=-2)}


def predict(
    model: Model,
    variables: Iterable[Random],
    given: Mapping[str, Array],
    count: int,
    rng: np.random.Generator,
) -> dict[str, Array]:
    values = dict(given)
    for turn in in_turns(variables):
        values |= _drawn(model, turn, values, count, rng)
    return values


def _drawn(
    model: Model, turn: list[Random], values: Mapping[str, Array], count: int, rng: np.random.Generator
) -> dict[str, Array]:
    batch, parents = batch_of(count), {name for variable in turn for name in variable.parents}
    translate = batched(model, {name: values[name] for name in parents & values.keys()}, batch)
    if is_loop(turn):
        return draw_loop(turn, translate, batch, partial(draw, rng=rng))
    return {turn[0].name: draw(Translated(turn[0], translate, (batch,)), rng)}


def draw(translated: Translated, rng: np.random.Generator) -> Array:
    """A value given each of a batch of draws of the parents, (*dims, batch)."""
    variable = translated.variable
    if not variable.is_proper:
        hint = "Give it a proper prior, or observe something that depends on it."
        raise BadInput(
            f"`{variable.name}` has a {variable.family_name} prior, which cannot be drawn from.",
            variable.place,
            hint,
        )
    try:
        if (composed := draw_from_parts(translated, partial(draw, rng=rng), rng)) is not None:
            draws = composed
        elif needs_rejection(translated):
            draws = np.moveaxis(draw_by_rejection(translated, rng), 0, -1)
        else:
            (draws,) = evaluate([translated.draw().aligned((*variable.dims, *translated.extra))], rng)
    except (ValueError, IndexError) as error:
        raise _invalid(variable) from error
    # Where the distribution function rounds to 1 its inverse is infinite, which a count stores as 2**63.
    endless = 2.0**62 if is_discrete(variable) else np.inf
    if variable.family.name == "Truncated" and not (abs(draws) < endless).all():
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
