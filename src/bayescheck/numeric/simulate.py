"""Draw random variables forward, from their parents to their children."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

import numpy as np

from bayescheck.distributions import Distribution, Frozen
from bayescheck.distributions.constraints import Condition
from bayescheck.distributions.discrete import LARGEST_DRAWN
from bayescheck.distributions.wrappers import is_truncated_family
from bayescheck.errors import BadInput
from bayescheck.graph import Array, Expression, aligner, flattened, shape_of
from bayescheck.graph.program import Program
from bayescheck.model import Random
from bayescheck.numeric.careful.extended import Numbers, finite_floats, floats, rearranged
from bayescheck.numeric.careful.generator import CarefulGenerator
from bayescheck.numeric.careful.program import CarefulProgram
from bayescheck.numeric.careful.undefined import CarefulSimplifier
from bayescheck.numeric.evaluate import Values, evaluate

type Drawer = Callable[[Values, np.random.Generator, int], Array]

_UNDEFINED = "one is not a number"


def draw_variable(variable: Random, values: Values, rng: np.random.Generator, count: int) -> Array:
    """`count` draws given the parents in `values`: NaN in cells whose parameters are not valid."""
    return drawer(variable)(values, rng, count)


def drawer(variable: Random) -> Drawer:
    """`draw_variable`, set up once for many calls."""
    distribution, expressions = variable.distribution, _parameters(variable)
    rules = [condition for condition, _ in _rules(distribution)]
    program = Program(expressions + rules)

    @np.errstate(all="ignore")
    def draw(values: Values, rng: np.random.Generator, count: int) -> Array:
        arrays = program(values)
        arrays, checks = arrays[: len(expressions)], arrays[len(expressions) :]
        checks += [~np.isnan(array) for array in arrays]
        arrays = [_arranged(variable, *pair) for pair in zip(expressions, arrays, strict=True)]
        shape = (*shape_of(variable.plate), count)
        if all(check.all() for check in checks):
            return _batch_last(variable, distribution.draw(rng, shape, *arrays))
        valid = np.ones(shape, dtype=bool)
        for check, expression in zip(checks, rules + expressions, strict=True):
            holds = _arranged(variable, expression, check != 0)
            valid &= holds.all(axis=tuple(range(len(shape), holds.ndim)))
        draws = np.full(shape + shape_of(variable.event_dims), np.nan)
        if valid.any():
            kept = [np.broadcast_to(array, shape + array.shape[len(shape) :])[valid] for array in arrays]
            draws[valid] = distribution.draw(rng, (len(kept[0]),), *kept)
        return _batch_last(variable, draws)

    return draw


def draw_carefully(
    variable: Random, values: Mapping[str, Numbers], rng: np.random.Generator, count: int
) -> Numbers:
    """Draws of a prediction, in `Extended` numbers where floats would tie. Invalid parameters are refused."""
    distribution, simplify = variable.distribution, CarefulSimplifier()
    expressions, rules = _parameters(variable), _rules(distribution)
    outputs = [*expressions, *(simplify(condition) for condition, _ in rules)]
    results = CarefulProgram(outputs, keep_digits=not variable.discrete)(values)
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
    shape = (*shape_of(variable.plate), count)
    if distribution.inner and not is_truncated_family(distribution):
        draws: Numbers = distribution.draw(rng, shape, *map(finite_floats, parameters))
    else:
        draws = CarefulGenerator(rng).draw(distribution, shape, *parameters)
    draws = rearranged(partial(_batch_last, variable), draws)
    if np.isnan(floats(draws)).any():
        raise _invalid(variable, _UNDEFINED)
    return draws


def _parameters(variable: Random) -> list[Expression]:
    if not variable.is_proper:
        raise BadInput(
            f"`{variable.name}` has a {variable.family_name} prior, which cannot be drawn from.",
            variable.place,
            "Give it a proper prior, or observe something that depends on it.",
        )
    return variable.distribution.operands


def _rules(distribution: Distribution) -> list[Condition]:
    countable = [
        (np.abs(x) <= LARGEST_DRAWN, f"`{name}` is too large to count")
        for name, x, domain in distribution.all_arguments
        if domain.is_whole and x.varies
    ]
    return distribution.conditions() + countable


def _arranged(variable: Random, expression: Expression, array: Array) -> Array:
    """Axes for the plate and the batch, then for those of the distribution's own dims that it has."""
    own = [dim for dim in variable.distribution.own_dims if dim in expression.dims]
    plate = [None if dim is variable.distribution.dim else dim for dim in variable.plate]
    return np.moveaxis(aligner(expression.dims, [*plate, *own])(array), -1, len(plate))


def _batch_last(variable: Random, draws: Array) -> Array:
    return np.ascontiguousarray(np.moveaxis(draws, len(variable.plate), -1), float)


def _invalid(variable: Random, broken: str) -> BadInput:
    return BadInput(
        f"`{variable.name}` can get parameters that {variable.family_name} does not allow: {broken}.",
        variable.place,
        "Narrow the priors that they depend on, or add a `require` line.",
    )


def frozen_given(variable: Random, values: Values) -> Frozen | None:
    """The distribution of each cell, (cells, batch), given all of its parents; None if it has no CDF."""
    family, dims = variable.family, variable.dims
    if not (family.has_cdf or family.cell_marginal):
        return None
    arrays = [evaluate(x, values, dims) for x in variable.distribution.operands]
    arrays = [np.broadcast_to(array, (*shape_of(dims), array.shape[-1])) for array in arrays]
    if family.cell_marginal:
        family, *arrays = family.cell_marginal(*arrays)
    frozen = Frozen(family, *(flattened(array, dims) for array in arrays))
    return frozen if frozen.is_affordable else None


def refuse_failed_draws(variables: Iterable[Random], drawn: Values) -> None:
    for variable in variables:
        if np.isnan(drawn[variable.name]).any():
            conditions = _rules(variable.distribution)
            broken = (text for condition, text in conditions if not evaluate(condition, drawn).all())
            raise _invalid(variable, next(broken, _UNDEFINED))
