"""Draw forward with PyMC: from the prior, and the predictions and derived variables of a posterior."""

from collections.abc import Iterable, Mapping

import numpy as np

from bayescheck.engines.pymc.compiling import evaluate
from bayescheck.engines.pymc.distributions import Law
from bayescheck.engines.pymc.tensors import batch_of, batched, batches
from bayescheck.engines.pymc.truncation import draw_by_rejection, needs_rejection
from bayescheck.errors import BadInput, NotApplicable
from bayescheck.expressions import Array, cell_count, shape_of, variables_in, walk
from bayescheck.model import Model, Random
from bayescheck.results.completion import too_large_to_keep


def prior_draws(model: Model, count: int, rng: np.random.Generator) -> dict[str, Array]:
    """Draws of the unknowns that heed no `require`, with NaN for a variable that PyMC cannot draw."""
    values: dict[str, Array] = {}
    for variable in model.unknowns:
        try:
            values[variable.name] = _draw(model, variable, values, count, rng)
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
        values[variable.name] = _draw(model, variable, values, count, rng)
    return values


def consequences(
    model: Model, unknowns: Mapping[str, Array], count: int, rng: np.random.Generator
) -> dict[str, Array]:
    """Every reported variable that is small enough to keep, given draws of the unknowns."""
    kept = model.reported.keys() - {*too_large_to_keep(model, count), *unknowns}
    derived = {name: v.expression for name, v in model.derived.items() if name in kept}
    needed = model.ancestors([*kept - derived.keys(), *variables_in(*derived.values())])
    predicted = [variable for variable in model.predicted if variable.name in needed]
    roots = [*derived.values(), *(e for v in predicted for e in (v.node, *v.distribution.expressions))]
    results = {name: np.empty((*shape_of(model.reported[name].dims), count)) for name in sorted(kept)}
    for part in batches(count, max((cell_count(node.dims) for node in walk(roots)), default=1)):
        batch = batch_of(part.stop - part.start)
        values = predict(
            model, predicted, {name: x[..., part] for name, x in unknowns.items()}, len(batch), rng
        )
        if derived:
            translate = batched(model, values, batch)
            outputs = [translate.full(translate(e), (*e.dims, batch)) for e in derived.values()]
            values.update(zip(derived, evaluate(outputs), strict=True))
        for name, result in results.items():
            result[..., part] = values[name]
    return {**unknowns, **results}


def _draw(
    model: Model, variable: Random, values: Mapping[str, Array], count: int, rng: np.random.Generator
) -> Array:
    if not variable.family.is_proper:
        mend = "Give it a proper prior, or observe something that depends on it."
        raise BadInput(
            f"`{variable.name}` has a Flat prior, which cannot be drawn from.", variable.place, mend
        )
    batch = batch_of(count)
    translate = batched(model, {name: values[name] for name in variable.parents}, batch)
    law = Law(variable, translate, (batch,))
    try:
        if needs_rejection(law):
            draws = np.moveaxis(draw_by_rejection(law, rng), 0, -1)
        else:
            (draws,) = evaluate([law.draw().aligned((*variable.dims, batch))], rng)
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
