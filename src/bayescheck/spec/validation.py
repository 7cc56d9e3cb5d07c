"""Refuse parameters and data that no value of the unknowns could make right."""

from collections.abc import Mapping

import numpy as np

from bayescheck.distributions.vectors import sums_to_one
from bayescheck.errors import BadInput, ImpossibleData
from bayescheck.expressions import Array, Constant, Dims, Expression, cell_count, substitute, variables_in
from bayescheck.model import Model, Random
from bayescheck.numeric.densities import parameter_rules, support_rules
from bayescheck.numeric.evaluate import constant_value, evaluate
from bayescheck.numeric.simulate import draw_variable
from bayescheck.spec.data import Datum, format_number

_PROBES = 16


def validate(model: Model, sources: Mapping[str, Datum]) -> None:
    known = {variable.name: variable.value for variable in model.observed if not variable.missing_count}
    memo: dict[Expression, Expression] = {}

    def constant(expression: Expression) -> Expression | None:
        filled = substitute(expression, known, memo)
        return None if variables_in(filled) else filled

    for variable in model.random.values():
        for name, argument in variable.distribution.arguments.items():
            if (fixed := constant(argument)) is not None:
                _check_argument(variable, name, fixed)
        for rule, demand in parameter_rules(variable.distribution):
            if (fixed := constant(rule)) is not None and not (holds := constant_value(fixed)).all():
                raise _bad_parameter(variable, demand, _cell(fixed.dims, holds == 0))
        if variable.observed is not None:
            rules = support_rules(variable.distribution, variable.value)
            _check_data(variable, [(constant(rule), fault) for rule, fault in rules], sources[variable.name])
        _probe_simplex(variable, model)
    for variable in model.derived.values():
        if (fixed := constant(variable.expression)) is not None and not np.isfinite(
            constant_value(fixed)
        ).any():
            raise BadInput(f"`{variable.name}` is not a finite number.", variable.place)
    for requirement in model.requirements:
        if (fixed := constant(requirement.condition)) is not None and not constant_value(fixed).all():
            raise BadInput(f"`{requirement.text}` can never hold.", requirement.place)


def _cell(dims: Dims, is_bad: Array) -> str:
    position = np.unravel_index(np.argmax(is_bad), is_bad.shape)
    labels = [f"{dim.name} {dim.labels[index]}" for dim, index in zip(dims, position, strict=True)]
    return f" (at {', '.join(labels)})" if labels else ""


def _bad_parameter(variable: Random, demand: str, detail: str) -> BadInput:
    mend = "For numbers that are only in proportion, write `weights=`." if "sum to 1" in demand else ""
    problem = f"in the {variable.family.name} for `{variable.name}`, {demand}{detail}."
    return BadInput(problem, variable.place, mend if variable.family.name == "Categorical" else "")


def _check_argument(variable: Random, name: str, argument: Expression) -> None:
    domain, values = variable.family.domains[name], constant_value(argument)
    is_bad = ~np.all([np.isfinite(values), *domain.conditions(values)], axis=0)
    if is_bad.any():
        found = f", but it is {format_number(values[is_bad][0])}{_cell(argument.dims, is_bad)}"
        raise _bad_parameter(variable, f"`{name}` must be {domain.description}", found)


def _check_data(variable: Random, rules: list[tuple[Expression | None, str]], source: Datum) -> None:
    data = variable.observed
    assert data is not None
    is_missing = np.isnan(data)
    if variable.family.vector_valued and (is_missing.any(axis=-1) != is_missing.all(axis=-1)).any():
        mend = "Give all of its cells, or none."
        raise BadInput(f"`{variable.name}` has a vector that is only partly observed.", source.place, mend)
    lower, upper = variable.node.span
    faults = [(constant_value(rule, variable.dims) == 0, fault) for rule, fault in rules if rule is not None]
    faults += [
        (data < lower, "is below the least possible value"),
        (data > upper, "is above the greatest possible value"),
    ]
    for breaks, fault in faults:
        if (is_bad := breaks & ~is_missing).any():
            raise ImpossibleData(
                f"`{variable.name}` is {format_number(data[is_bad][0])}{_cell(variable.dims, is_bad)}, "
                f"which {fault} under `{variable.text}`.",
                source.locate(int(np.argmax(is_bad))),
                "Check the data against the model.",
            )


def _probe_simplex(variable: Random, model: Model) -> None:
    """Try a few prior draws on a `p` that depends on unknowns: it has to sum to one in all of them."""
    p, dim = variable.distribution.arguments.get("p"), variable.distribution.event_dim
    if p is None or dim is None or isinstance(p, Constant) or not (parents := variables_in(p)):
        return
    needed = model.ancestors(parents)
    ancestors = [other for other in model.random.values() if other.name in needed]
    if max(cell_count(other.dims) for other in [variable, *ancestors]) > 100_000:
        return
    values: dict[str, Array] = {}
    rng = np.random.default_rng(0)
    for other in ancestors:
        if not other.family.is_proper:
            return
        values[other.name] = draw_variable(other, values, rng, _PROBES)
    continuous = not all(other.family.discrete for other in ancestors)
    if (
        continuous
        and np.isfinite(evaluate(p, values)).all()
        and not evaluate(sums_to_one(p, dim), values).any()
    ):
        raise _bad_parameter(variable, f"`p` must sum to 1 along `{dim.name}`", "")
