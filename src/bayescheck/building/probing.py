"""Refuse mistakes that show only at some values of the unknowns, by trying draws from the prior.

An engine takes a state with an invalid parameter for an impossible one. That is right for a population
smaller than its sample, but it would turn a slip in one row of a table into a wrong posterior.
"""

from collections.abc import Callable, Sequence

import numpy as np

from bayescheck.distributions.constraints import BOUND, Domain, sums_to_one
from bayescheck.distributions.mixture import ONE
from bayescheck.errors import BadInput, format_number, listing
from bayescheck.graph import (
    Array,
    Constant,
    Dim,
    Expression,
    Select,
    Smoothness,
    cell_count,
    range_of,
    variables_in,
    walk,
    widest,
)
from bayescheck.model import Model, Question, Random, Requirement
from bayescheck.numeric.evaluate import constant_value, evaluate
from bayescheck.numeric.series import outside_loops
from bayescheck.numeric.simulate import draw_variable

type Fixed = Callable[[Expression], Constant | None]
"""Gives the value of an expression that depends on no unknown."""

_FEW, _MANY = 16, 50_000
_MOST_VALUES = 1_600_000


def probe_parameters(variable: Random, model: Model, fixed: Fixed) -> None:
    _probe_simplex(variable, model)
    _probe_weights(variable, model)
    _probe_counts(variable, model)
    for name, argument, domain in variable.distribution.all_arguments:
        if fixed(argument) is None and domain is not BOUND:
            _probe_keys(variable, argument, model, fixed)
            for entries in _alternatives(argument, fixed):
                _probe_entries(variable, name, argument, domain, entries, model)


def prior_probes(expression: Expression, model: Model, most: int) -> dict[str, Array] | None:
    """Prior draws of what `expression` reads, as many as are cheap."""
    needed = model.ancestors(variables_in(expression))
    ancestors = [other for other in model.random.values() if other.name in needed]
    read = [expression, *(part for other in ancestors for part in other.distribution.expressions)]
    cells = widest(read) + sum(cell_count(other.dims) for other in ancestors)
    count = min(most, _MOST_VALUES // cells)
    if count < _FEW or not all(other.is_proper for other in ancestors):
        return None
    values: dict[str, Array] = {}
    rng = np.random.default_rng(0)
    for other in outside_loops(ancestors, values, rng, count):
        values[other.name] = draw_variable(other, values, rng, count)
    return values


def _continuous_probes(expression: Expression, model: Model) -> dict[str, Array] | None:
    """A few prior draws of what `expression` reads; None if all of that is discrete."""
    if all(model.random[name].discrete for name in model.ancestors(variables_in(expression))):
        return None
    values = prior_probes(expression, model, _FEW)
    return values if values and np.isfinite(evaluate(expression, values)).all() else None


def _reachable_probes(expression: Expression, model: Model) -> dict[str, Array] | None:
    """Enough draws to meet rare states, unless a `require` line may rule some of them out."""
    is_free = model.restricted.isdisjoint(variables_in(expression))
    return prior_probes(expression, model, _MANY) if is_free else None


def _alternatives(argument: Expression, fixed: Fixed) -> list[Constant]:
    """The constants that unknowns choose among, through selections, lists and `if`."""
    found, waiting, seen = [], [argument], set()
    while waiting:
        if (node := waiting.pop()) in seen:
            continue
        seen.add(node)
        if (constant := fixed(node)) is not None:
            found.append(constant)
        else:
            waiting += [node.children[position] for position in node.carried]
    return found


def _probe_entries(
    variable: Random, name: str, argument: Expression, domain: Domain, entries: Constant, model: Model
) -> None:
    dim = variable.distribution.dim
    invalid = entries.value[~np.all([np.isfinite(entries.value), *domain.conditions(entries.value)], axis=0)]
    if invalid.size and (values := _reachable_probes(argument, model)):
        for value in np.intersect1d(invalid, evaluate(argument, values)):
            demand = f"`{name}` must be {domain.description}, but it can be {format_number(value)}"
            raise parameter_error(variable, demand)
    if name == "p" and dim and dim in entries.dims and not constant_value(sums_to_one(entries, dim)).all():
        values = _reachable_probes(argument, model)
        if values and not evaluate(sums_to_one(argument, dim), values).all():
            raise _bad_sum(variable, dim)


def parameter_error(variable: Random, demand: str, hint: str = "") -> BadInput:
    return BadInput(f"in the {variable.family_name} for `{variable.name}`, {demand}.", variable.place, hint)


def _bad_sum(variable: Random, dim: Dim) -> BadInput:
    hint = "Check each row of its table, or write `weights=`." if "weights" in variable.family.domains else ""
    return parameter_error(variable, f"`p` must sum to 1 along `{dim.name}`", hint)


def _probe_keys(variable: Random, argument: Expression, model: Model, fixed: Fixed) -> None:
    """An unknown must not select by a number that is no label, unless an `if` guards against it."""
    selections = (node for node in walk([argument]) if isinstance(node, Select))
    for dim, key in (pair for node in selections for pair in zip(node.along, node.keys, strict=True)):
        lower, upper, integer = range_of(key)
        is_safe = integer and dim.is_consecutive and dim.values[0] <= lower <= upper <= dim.values[-1]
        if dim.is_text or is_safe or fixed(key) is not None:
            continue
        if any(model.random[name].has_data for name in variables_in(key)):
            continue
        if (values := _reachable_probes(argument, model)) and np.isnan(evaluate(argument, values)).any():
            keys = evaluate(key, values)
            for stray in keys[np.isfinite(keys) & ~dim.positions(keys)[1]]:
                raise BadInput(
                    f"`{variable.text}` can select by {format_number(stray)}, "
                    f"which is not a label of `{dim.name}`.",
                    variable.place,
                    f"Selection is by label, never by position; the labels are {listing(dim.labels)}.",
                )


def refuse_exact_hit(condition: Expression, statement: Requirement | Question, model: Model) -> None:
    """A quantity that moves smoothly with continuous unknowns equals another with probability zero."""
    if condition.op == "logical_and":
        for part in condition.children:
            refuse_exact_hit(part, statement, model)
    if condition.op != "equal" or not _is_smooth(condition.children, model):
        return
    gap = condition.children[0] - condition.children[1]
    if (values := _continuous_probes(gap, model)) and not np.isclose(evaluate(gap, values), 0).any():
        raise BadInput(
            f"`{statement.text}` asks a continuous quantity to hit one value, which has probability zero.",
            statement.place,
            "Allow a range of values, or define one variable from the other with `=`.",
        )


def _is_smooth(expressions: Sequence[Expression], model: Model) -> bool:
    variables = (model.random[name] for name in variables_in(*expressions))
    has_jumps = any(node.declaration.smoothness is not Smoothness.SMOOTH for node in walk(expressions))
    return not has_jumps and not any(variable.discrete or variable.has_data for variable in variables)


def _probe_simplex(variable: Random, model: Model) -> None:
    """A `p` that depends on unknowns has to sum to one whatever they are."""
    p, dim = variable.distribution.arguments.get("p"), variable.distribution.dim
    if p is None or dim is None or not p.varies or not (values := _continuous_probes(p, model)):
        return
    if not evaluate(sums_to_one(p, dim), values).any():
        raise _bad_sum(variable, dim)


def _probe_weights(variable: Random, model: Model) -> None:
    """So do the weights of a mixture."""
    for _, total, domain in variable.distribution.all_arguments:
        values = _continuous_probes(total, model) if domain is ONE and total.varies else None
        if values and not np.any(domain.conditions(evaluate(total, values))):
            hint = "Give them a Dirichlet prior, or write `[p, 1 - p]`."
            raise parameter_error(variable, "the weights must sum to 1", hint)


def _probe_counts(variable: Random, model: Model) -> None:
    """A count that moves with a continuous unknown is almost never whole."""
    for name, argument, domain in variable.distribution.all_arguments:
        if not domain.is_whole or range_of(argument).integer:
            continue
        moving = [v for v in map(model.random.__getitem__, variables_in(argument)) if not v.discrete]
        if not moving or any(other.has_data for other in moving):
            continue
        if (values := _continuous_probes(argument, model)) and (evaluate(argument, values) % 1).all():
            demand = f"`{name}` must be a whole number, but `{moving[0].name}` is continuous"
            hint = "Give it a discrete prior, such as DiscreteUniform or Poisson, or round down with `// 1`."
            raise parameter_error(variable, demand, hint)
