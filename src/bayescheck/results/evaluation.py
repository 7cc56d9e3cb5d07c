"""Evaluate expressions at each draw, drawing the predictions that they read."""

from collections.abc import Iterable, Iterator, Mapping
from typing import cast

import numpy as np
from scipy.special import expit, logit

from bayescheck.errors import BadInput
from bayescheck.graph import Array, Expression, Variable, cell_count, shape_of, slices, variables_in, widest
from bayescheck.model import Model, Random
from bayescheck.numeric.careful.extended import Extended, Numbers, finite_floats, floats
from bayescheck.numeric.careful.program import CarefulProgram
from bayescheck.numeric.careful.undefined import CarefulSimplifier
from bayescheck.numeric.series import outside_loops
from bayescheck.numeric.simulate import draw_carefully, refuse_failed_draws
from bayescheck.results.draws import Draws

_CELLS_IN_PART = 4_000_000
_LARGEST_PLAIN_LOG = 20
"""While logs or logits stay within this, floats keep the digits of the values and of their ratios."""


def evaluate_on_draws(
    model: Model, expressions: list[Expression], draws: Draws, rng: np.random.Generator
) -> list[Array]:
    """Each expression at each draw, in batches small enough for any intermediate array.

    It is NaN where it is undefined, or rests on a condition that is. Drawn variables are not copied.
    """
    drawn = {
        node: np.asarray(draws.values[node.name], float)
        for node in expressions
        if isinstance(node, Variable) and node.name in draws.values
    }
    rest = [expression for expression in expressions if expression not in drawn]
    series = drawn | dict(zip(rest, _evaluated(model, rest, draws, rng), strict=True))
    _refuse_undefined_choices(model, series)
    return [series[expression] for expression in expressions]


def evaluate_in_parts(
    model: Model, expression: Expression, draws: Draws, rng: np.random.Generator
) -> Iterator[Array]:
    """One expression at a run of the draws at a time, for a reader that need not hold them all."""
    step = max(1, _CELLS_IN_PART // cell_count(expression.dims))
    for start in range(0, draws.count, step):
        part = draws if step >= draws.count else draws.taken(np.arange(start, min(start + step, draws.count)))
        yield evaluate_on_draws(model, [expression], part, rng)[0]


def _evaluated(
    model: Model, expressions: list[Expression], draws: Draws, rng: np.random.Generator
) -> list[Array]:
    needed = model.ancestors(variables_in(*expressions))
    forward = [variable for variable in model.unobserved if variable.name in needed - draws.values.keys()]
    program = CarefulProgram(list(map(CarefulSimplifier(), expressions)))
    roots = [
        *expressions,
        *(part for variable in forward for part in (variable.whole or variable).distribution.expressions),
    ]
    read = set(variables_in(*roots)) & draws.values.keys()
    delicate = program.delicate_variables.union(*(variable.parents for variable in forward))
    outputs = [np.empty((*shape_of(expression.dims), draws.count)) for expression in expressions]
    for part in slices(draws.count, widest(roots)):
        values = {name: _numbers(draws, name, part, name in delicate) for name in read}
        for variable in outside_loops(forward, values, rng, part.stop - part.start):
            values[variable.name] = draw_carefully(variable, values, rng, part.stop - part.start)
        if looped := [variable for variable in forward if variable.name in model.looped]:
            refuse_failed_draws(looped, {name: floats(x) for name, x in values.items()})
        for output, result in zip(outputs, program(values), strict=True):
            output[..., part] = floats(result)
    return outputs


def descendants_of(variable: Random, among: Iterable[Random]) -> list[Random]:
    """The variables in `among`, where parents come first, that depend on `variable`."""
    found = {variable.name: variable}
    for other in among:
        if not found.keys().isdisjoint(other.parents):
            found[other.name] = other
    return list(found.values())[1:]


def _numbers(draws: Draws, name: str, part: slice, is_delicate: bool) -> Numbers:
    for scale, inverse in ((draws.logits, expit), (draws.logs, np.exp)) if is_delicate else ():
        if name in scale:
            return inverse(cast(Array, Extended.of(scale[name][..., part])))
    return np.asarray(draws.values[name][..., part], float)


def draws_with_logs(model: Model, numbers: Mapping[str, Numbers], count: int) -> Draws:
    """Independent draws, with the logs or logits of the `Extended` ones that lose digits as floats."""
    values: dict[str, Array] = {}
    logs: dict[str, Array] = {}
    logits: dict[str, Array] = {}
    for name, x in numbers.items():
        values[name] = finite_floats(x)
        if isinstance(x, Extended):
            is_proportion = model.random[name].node.span[1] <= 1
            if is_proportion:
                values[name] = np.minimum(values[name], np.nextafter(1, 0))
            scaled = floats((logit if is_proportion else np.log)(cast(Array, x)))
            if np.abs(scaled).max() > _LARGEST_PLAIN_LOG:
                (logits if is_proportion else logs)[name] = scaled
    return Draws(values, count, logs=logs, logits=logits)


def _refuse_undefined_choices(model: Model, series: Mapping[Expression, Array]) -> None:
    """A number that is undefined gets no figure. A label or a `given` has no such way out."""
    choices = [
        (q.given, f"the condition given in `{q.text}`", q.place)
        for q in model.questions
        if q.given is not None
    ]
    choices += [(v.expression, f"`{v.name}`", v.place) for v in model.derived.values() if v.over is not None]
    for expression, subject, place in choices:
        if expression in series and np.isnan(series[expression]).any():
            raise BadInput(
                f"{subject} is undefined for some values of the unknowns.",
                place,
                "Look for 0 / 0, or the log or root of a negative number, and guard it with `if` or `and`.",
            )
