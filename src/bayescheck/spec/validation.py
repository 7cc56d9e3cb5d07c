"""Refuse parameters and data that no value of the unknowns could make right."""

from collections.abc import Mapping

import numpy as np

from bayescheck.distributions.family import COUNT, INTEGER
from bayescheck.errors import BadInput, ImpossibleData
from bayescheck.expressions import (
    Apply,
    Array,
    Constant,
    Dims,
    Expression,
    Variable,
    as_expression,
    fold,
    substitute,
)
from bayescheck.expressions.ranges import range_of
from bayescheck.model import Model, Random
from bayescheck.numeric.densities import parameter_rules, support_rules
from bayescheck.numeric.evaluate import constant_value
from bayescheck.spec import limits
from bayescheck.spec.cells import format_number
from bayescheck.spec.data import Datum
from bayescheck.spec.probing import probe_parameters, refuse_exact_hit
from bayescheck.spec.scope import Scope

_SMALL = 10_000


class _Constants:
    """Works out the expressions that depend on no unknown."""

    def __init__(self, model: Model) -> None:
        self._known = {
            variable.name: variable.value for variable in model.observed if not variable.missing_count
        }
        self._filled: dict[Expression, Expression] = {}
        self._varies: dict[Expression, bool] = {}

    def __call__(self, expression: Expression) -> Constant | None:
        filled = substitute(expression, self._known, self._filled)
        if fold(filled, lambda node, parts: isinstance(node, Variable) or any(parts), self._varies):
            return None
        constant = filled if isinstance(filled, Constant) else Constant(constant_value(filled), filled.dims)
        if constant.value.size <= _SMALL:
            self._filled[expression] = constant
        return constant


def validate(model: Model, sources: Mapping[str, Datum], scope: Scope) -> None:
    constant = _Constants(model)
    for derived in model.derived.values():
        if (fixed := constant(derived.expression)) is not None and not np.isfinite(fixed.value).any():
            mend = "Look for a division by zero, or the log or root of a negative number."
            raise BadInput(f"`{derived.name}` is not a finite number.", derived.place, mend)
    for variable in model.random.values():
        for name, argument in variable.distribution.arguments.items():
            if (fixed := constant(argument)) is not None:
                _check_argument(variable, name, fixed, scope)
        for rule, demand in parameter_rules(variable.distribution):
            if (fixed := constant(rule)) is not None and not fixed.value.all():
                raise _bad_parameter(variable, demand, _cell(fixed.dims, fixed.value == 0, scope))
        if variable.observed is not None:
            rules = support_rules(variable.distribution, variable.value)
            fixed_rules = [(constant(rule), fault) for rule, fault in rules]
            _check_data(variable, fixed_rules, sources[variable.name], scope)
            _check_open_bounds(variable, constant, sources[variable.name], scope)
        probe_parameters(variable, model, constant)
    for requirement in model.requirements:
        if (fixed := constant(requirement.condition)) is not None and not fixed.value.all():
            where = _cell(fixed.dims, fixed.value == 0, scope)
            raise BadInput(f"`{requirement.text}` can never hold{where}.", requirement.place)
        if _is_out_of_reach(requirement.condition):
            mend = "Check its bounds against the priors."
            raise BadInput(f"`{requirement.text}` can never hold.", requirement.place, mend)
        refuse_exact_hit(requirement.condition, requirement, model)
    for question in model.questions:
        if question.given is not None:
            refuse_exact_hit(question.given, question, model)


def _cell(dims: Dims, is_bad: Array, scope: Scope) -> str:
    position = np.unravel_index(np.argmax(is_bad), is_bad.shape)
    labels = [scope.describe(dim, int(index)) for dim, index in zip(dims, position, strict=True)]
    return f" (at {', '.join(labels)})" if labels else ""


def _bad_parameter(variable: Random, demand: str, detail: str) -> BadInput:
    problem = f"in the {variable.family.name} for `{variable.name}`, {demand}{detail}."
    given = variable.distribution.arguments.keys()
    mend = ""
    if "weights" in given and "`p`" in demand:
        problem = f"in the Categorical for `{variable.name}`, some of the `weights` must be above zero."
    elif "sum to 1" in demand and variable.family.name == "Categorical":
        mend = "For numbers that are only in proportion, write `weights=`."
    elif variable.family.name == "Beta" and "sigma" in given:
        mend = "`sigma` must be below sqrt(mu * (1 - mu))."
    return BadInput(problem, variable.place, mend)


def _check_argument(variable: Random, name: str, argument: Constant, scope: Scope) -> None:
    domain, values = variable.family.domains[name], argument.value
    most = limits.WHOLE_NUMBER if domain in (COUNT, INTEGER) else np.finfo(float).max
    is_bad = ~np.all([abs(values) <= most, *domain.conditions(values)], axis=0)
    if not is_bad.any():
        return
    value = values[is_bad][0]
    demand = f"`{name}` must be {domain.description}"
    if most < abs(value) < np.inf:
        demand += f" (up to {most:,})"
    along = [dim.name for dim in argument.dims]
    source = scope.datum(argument.name, along, variable.place) if argument.name else None
    if source is None or source.rows is None:
        raise _bad_parameter(
            variable, demand, f", but it is {format_number(value)}{_cell(argument.dims, is_bad, scope)}"
        )
    problem = f"the column `{source.name}` holds {format_number(value)}, but in `{variable.text}`, {demand}."
    raise BadInput(problem, source.locate(int(np.argmax(is_bad))), "Check the data against the model.")


def _check_data(
    variable: Random, rules: list[tuple[Constant | None, str]], source: Datum, scope: Scope
) -> None:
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
        (variable.family.discrete & (abs(data) > limits.WHOLE_NUMBER), "is too large to count exactly"),
    ]
    for breaks, fault in faults:
        if (is_bad := breaks & ~is_missing).any():
            raise _impossible(variable, is_bad, fault, "Check the data against the model.", source, scope)


def _check_open_bounds(variable: Random, constant: _Constants, source: Datum, scope: Scope) -> None:
    """On a bound of its family, as 0 is for LogNormal, a value may have a density of zero or infinity."""
    distribution, family, data = variable.distribution, variable.family, variable.observed
    assert data is not None
    bounds = family.support(**distribution.parameters, **distribution.event)
    is_on_bound = np.isin(data, [bound for bound in bounds if not isinstance(bound, Expression)])
    if family.discrete or not is_on_bound.any():
        return
    fixed = {name: constant(value) for name, value in distribution.parameters.items()}
    # Only a shape of exactly 1 has a finite density there, and an unknown can be that only if it is whole.
    parameters = {
        name: Constant(1 if range_of(value).integer else 1.5) if fixed[name] is None else fixed[name]
        for name, value in distribution.parameters.items()
    }
    density = as_expression(family.log_kernel(variable.value, **parameters, **distribution.event))
    if (is_bad := is_on_bound & ~np.isfinite(constant_value(density, variable.dims))).any():
        mend = (
            f"If it is rounded, give more digits, and if it stands for no value, leave it blank. "
            f"If it is real, {family.name} does not fit: model such values apart, with a Bernoulli."
        )
        raise _impossible(variable, is_bad, "is on a bound that no value reaches", mend, source, scope)


def _impossible(
    variable: Random, is_bad: Array, fault: str, mend: str, source: Datum, scope: Scope
) -> ImpossibleData:
    assert variable.observed is not None
    cell = _cell(variable.dims, is_bad, scope) if source.rows is None else ""
    value = format_number(variable.observed[is_bad][0])
    problem = f"`{variable.name}` is {value}{cell}, which {fault} under `{variable.text}`."
    return ImpossibleData(problem, source.locate(int(np.argmax(is_bad))), mend)


def _is_out_of_reach(condition: Expression) -> bool:
    """Whether the ranges of its sides alone rule a condition out, as in `probability > 50`."""
    if not isinstance(condition, Apply):
        return False
    if condition.op == "logical_and":
        return any(map(_is_out_of_reach, condition.children))
    if condition.op not in ("less", "less_equal", "greater", "greater_equal"):
        return False
    left, right = map(range_of, condition.children)
    return not (condition.function(left.lower, right.upper) or condition.function(left.upper, right.lower))
