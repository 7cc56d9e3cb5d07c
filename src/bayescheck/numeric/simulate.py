"""Draw random variables forward, from their parents to their children."""

from collections.abc import Iterable

import numpy as np

from bayescheck.distributions.truncation import Truncation
from bayescheck.errors import BadInput
from bayescheck.expressions import Array, Expression, shape_of
from bayescheck.model import Random
from bayescheck.numeric.densities import parameter_rules
from bayescheck.numeric.evaluate import Program, Values, aligner, evaluate


def draw_variable(variable: Random, values: Values, rng: np.random.Generator, count: int) -> Array:
    """`count` draws given the parents in `values`: NaN in cells whose parameters are not valid."""
    distribution, family = variable.distribution, variable.family
    if family.draw is None:
        raise BadInput(
            f"`{variable.name}` has a Flat prior, which cannot be drawn from.",
            variable.place,
            "Give it a proper prior, or observe something that depends on it.",
        )
    names = next(iter(family.forms))
    expressions = [distribution.parameters[name] for name in names]
    expressions += distribution.support if distribution.is_truncated else ()
    rules = [condition for condition, _ in parameter_rules(distribution)]
    arrays = Program(expressions + rules)(values)
    arrays, checks = arrays[: len(expressions)], arrays[len(expressions) :]
    event = distribution.event_dim
    plate = [None if dim is event else dim for dim in variable.plate]

    def arranged(array: Array, expression: Expression) -> Array:
        """Axes for the plate and the batch, then one for the event if it has that dim."""
        if event not in expression.dims:
            return aligner(expression.dims, plate)(array)
        return np.moveaxis(aligner(expression.dims, [event, *plate])(array), 0, -1)

    valid = np.ones(1, dtype=bool)
    for check, expression in zip(checks + [~np.isnan(a) for a in arrays], rules + expressions, strict=True):
        holds = arranged(check != 0, expression)
        valid = valid & (holds.all(axis=-1) if event in expression.dims else holds)
    arrays = [arranged(array, expression) for array, expression in zip(arrays, expressions, strict=True)]

    def draw(shape: tuple[int, ...], arrays: list[Array]) -> Array:
        assert family.draw is not None
        with np.errstate(all="ignore"):
            if distribution.is_truncated:
                return Truncation(family).draw(rng, shape, *arrays[-2:], *arrays[:-2])
            return family.draw(rng, shape, *arrays, **distribution.event)

    shape = (*shape_of(variable.plate), count)
    if valid.all():
        draws = np.asarray(draw(shape, arrays), dtype=float)
    else:
        valid = np.broadcast_to(valid, shape)
        draws = np.full(shape + shape_of(variable.dims[len(plate) :]), np.nan)
        if valid.any():
            kept = [np.broadcast_to(array, shape + array.shape[len(shape) :])[valid] for array in arrays]
            draws[valid] = draw((len(kept[0]),), kept)
    return np.ascontiguousarray(draws.swapaxes(-1, -2)) if family.vector_valued else draws


def draw_forward(
    variables: Iterable[Random], values: Values, rng: np.random.Generator, count: int
) -> dict[str, Array]:
    """`values` with draws added for each of `variables` that it lacks. Invalid parameters are refused."""
    drawn = dict(values)
    for variable in variables:
        if variable.name not in drawn:
            drawn[variable.name] = draw_variable(variable, drawn, rng, count)
            if np.isnan(drawn[variable.name]).any():
                raise invalid_parameters(variable, drawn)
    return drawn


def invalid_parameters(variable: Random, values: Values) -> BadInput:
    rules = parameter_rules(variable.distribution)
    broken = next((text for rule, text in rules if not evaluate(rule, values).all()), "one is not a number")
    return BadInput(
        f"`{variable.name}` can get parameters that {variable.family.name} does not allow: {broken}.",
        variable.place,
        "Narrow the priors that they depend on, or add a `require` line.",
    )
