"""Draw random variables forward, from their parents to their children."""

from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np

from bayescheck.distributions.truncation import Truncation
from bayescheck.errors import BadInput
from bayescheck.expressions import Array, Expression, shape_of
from bayescheck.model import Random
from bayescheck.numeric.careful import CarefulProgram
from bayescheck.numeric.densities import parameter_rules
from bayescheck.numeric.evaluate import Program, Values, aligner, evaluate
from bayescheck.numeric.extended import Numbers, floats, rearranged
from bayescheck.numeric.generator import CarefulGenerator
from bayescheck.numeric.undefined import CarefulSimplifier

_UNDEFINED = "one is not a number"


def draw_variable(variable: Random, values: Values, rng: np.random.Generator, count: int) -> Array:
    """`count` draws given the parents in `values`: NaN in cells whose parameters are not valid."""
    distribution, family = variable.distribution, variable.family
    expressions = _parameters(variable)
    rules = [condition for condition, _ in parameter_rules(distribution)]
    arrays = Program(expressions + rules)(values)
    arrays, checks = arrays[: len(expressions)], arrays[len(expressions) :]
    valid = np.ones(1, dtype=bool)
    for check, expression in zip(checks + [~np.isnan(a) for a in arrays], rules + expressions, strict=True):
        holds = _arranged(variable, expression, check != 0)
        valid = valid & (holds.all(axis=-1) if distribution.event_dim in expression.dims else holds)
    arrays = [_arranged(variable, *pair) for pair in zip(expressions, arrays, strict=True)]

    def draw(shape: tuple[int, ...], arrays: list[Array]) -> Array:
        assert family.draw is not None
        with np.errstate(all="ignore"):
            if distribution.is_truncated:
                return Truncation(family).draw(rng, shape, *arrays[-2:], *arrays[:-2])
            return family.draw(rng, shape, *arrays, **distribution.event)

    shape = (*shape_of(variable.plate), count)
    if valid.all():
        draws = draw(shape, arrays)
    else:
        valid = np.broadcast_to(valid, shape)
        draws = np.full(shape + shape_of(variable.dims[len(variable.plate) :]), np.nan)
        if valid.any():
            kept = [np.broadcast_to(array, shape + array.shape[len(shape) :])[valid] for array in arrays]
            draws[valid] = draw((len(kept[0]),), kept)
    return _batch_last(variable, draws)


def draw_carefully(
    variable: Random, values: Mapping[str, Numbers], rng: np.random.Generator, count: int
) -> Numbers:
    """Draws of a prediction, in `Extended` numbers where floats would tie. Invalid parameters are refused."""
    distribution, family, simplify = variable.distribution, variable.family, CarefulSimplifier()
    expressions, rules = _parameters(variable), parameter_rules(distribution)
    outputs = [*expressions, *(simplify(condition) for condition, _ in rules)]
    results = CarefulProgram(outputs, keep_digits=not family.discrete)(values)
    parameters, checks = results[: len(expressions)], results[len(expressions) :]
    if any(np.isnan(floats(parameter)).any() for parameter in parameters):
        raise _invalid(variable, _UNDEFINED)
    for check, (_, demand) in zip(checks, rules, strict=True):
        if not np.all(check == 1):
            raise _invalid(variable, demand)
    parameters = [
        rearranged(partial(_arranged, variable, expression), parameter)
        for expression, parameter in zip(expressions, parameters, strict=True)
    ]
    generator, shape = CarefulGenerator(rng), (*shape_of(variable.plate), count)
    draw = generator.truncated if distribution.is_truncated else generator.draw
    draws = rearranged(partial(_batch_last, variable), draw(family, shape, *parameters, **distribution.event))
    if np.isnan(floats(draws)).any():
        raise _invalid(variable, _UNDEFINED)
    return draws


def _parameters(variable: Random) -> list[Expression]:
    """The canonical parameters in order, and then the bounds of a truncated variable."""
    distribution = variable.distribution
    if not variable.family.is_proper:
        raise BadInput(
            f"`{variable.name}` has a Flat prior, which cannot be drawn from.",
            variable.place,
            "Give it a proper prior, or observe something that depends on it.",
        )
    parameters = [distribution.parameters[name] for name in next(iter(variable.family.forms))]
    return [*parameters, *(distribution.support if distribution.is_truncated else ())]


def _arranged(variable: Random, expression: Expression, array: Array) -> Array:
    """Axes for the plate and the batch, then one for the event if `expression` has that dim."""
    event = variable.distribution.event_dim
    plate = [None if dim is event else dim for dim in variable.plate]
    if event not in expression.dims:
        return aligner(expression.dims, plate)(array)
    return np.moveaxis(aligner(expression.dims, [event, *plate])(array), 0, -1)


def _batch_last(variable: Random, draws: Array) -> Array:
    return np.ascontiguousarray(draws.swapaxes(-1, -2) if variable.family.vector_valued else draws, float)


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
    return _invalid(
        variable, next((text for rule, text in rules if not evaluate(rule, values).all()), _UNDEFINED)
    )


def _invalid(variable: Random, broken: str) -> BadInput:
    return BadInput(
        f"`{variable.name}` can get parameters that {variable.family.name} does not allow: {broken}.",
        variable.place,
        "Narrow the priors that they depend on, or add a `require` line.",
    )
