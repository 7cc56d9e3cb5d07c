"""Refuse parameters and data that no value of the unknowns could make right."""

import numpy as np

from bayescheck import limits
from bayescheck.building.locator import Locator
from bayescheck.building.matrices import probe_matrices, refuse_large_matrix, refuse_partial_vectors
from bayescheck.building.partial import inside
from bayescheck.building.point_masses import refuse_point_masses
from bayescheck.building.probing import parameter_error, probe_parameters, refuse_exact_hit
from bayescheck.distributions.constraints import PROBABILITY, Domain
from bayescheck.errors import BadInput, ImpossibleData, format_number
from bayescheck.graph import (
    INEQUALITIES,
    Array,
    Constant,
    Dims,
    Expression,
    aligner,
    as_expression,
    range_of,
    substitute,
)
from bayescheck.model import Model, Random
from bayescheck.numeric.evaluate import constant_value

_SMALL = 10_000


class _Constants:
    """Works out the expressions that depend on no unknown."""

    def __init__(self, model: Model) -> None:
        self._known = {v.name: v.value for v in model.observed if not v.missing_count}
        self._filled: dict[Expression, Expression] = {}

    def __call__(self, expression: Expression) -> Constant | None:
        filled = substitute(expression, self._known, self._filled)
        if filled.varies:
            return None
        constant = filled if isinstance(filled, Constant) else Constant(constant_value(filled), filled.dims)
        if constant.value.size <= _SMALL:
            self._filled[expression] = constant
        return constant


def validate(model: Model, locate: Locator) -> None:
    for variable in model.random.values():
        refuse_large_matrix(variable)
        refuse_partial_vectors(variable, model, locate)
    refuse_point_masses(model)
    constant = _Constants(model)
    for derived in model.derived.values():
        if (fixed := constant(derived.expression)) is not None and not np.isfinite(fixed.value).any():
            hint = "Look for a division by zero, or the log or root of a negative number."
            raise BadInput(f"`{derived.name}` is not a finite number.", derived.place, hint)
    for variable in model.random.values():
        for name, argument, domain in variable.distribution.all_arguments:
            if (fixed := constant(argument)) is not None:
                _check_argument(variable, name, domain, fixed, locate)
        for rule, demand in variable.distribution.conditions():
            fixed = constant(rule)
            if fixed is not None and (is_bad := (fixed.value == 0) & _is_needed(variable, fixed.dims)).any():
                raise _bad_parameter(variable, demand, locate.cell(fixed.dims, is_bad))
        if variable.observed is not None:
            _check_data(variable, constant, locate)
            _check_open_bounds(variable, constant, locate)
        if variable.holds.any():
            probe_parameters(inside(variable), model, constant)
            probe_matrices(inside(variable), model)
    for requirement in model.requirements:
        if (fixed := constant(requirement.condition)) is not None and not fixed.value.all():
            where = locate.cell(fixed.dims, fixed.value == 0)
            raise BadInput(f"`{requirement.text}` can never hold{where}.", requirement.place)
        if _is_out_of_reach(requirement.condition):
            hint = "Check its bounds against the priors."
            raise BadInput(f"`{requirement.text}` can never hold.", requirement.place, hint)
        refuse_exact_hit(requirement.condition, requirement, model)
    for question in model.questions:
        if question.given is not None:
            refuse_exact_hit(question.given, question, model)


def _is_needed(variable: Random, dims: Dims) -> Array:
    """The cells of a parameter along `dims` that the statement reads where it holds."""
    others = tuple(axis for axis, dim in enumerate(variable.plate) if dim not in dims)
    shared = tuple(dim for dim in variable.plate if dim in dims)
    return aligner(shared, dims)(np.asarray(variable.holds.any(axis=others))[..., None])[..., 0]


def _bad_parameter(variable: Random, demand: str, detail: str) -> BadInput:
    family, given = variable.distribution.base.family, variable.distribution.base.arguments.keys()
    if "weights" in given and "`p`" in demand:
        return parameter_error(variable, "some of the `weights` must be above zero")
    hint = ""
    if "sum to 1" in demand and "weights" in family.domains:
        hint = "For numbers that are only in proportion, write `weights=`."
    elif "sigma" in given and family.domains.get("mu") is PROBABILITY:
        hint = "`sigma` must be below sqrt(mu * (1 - mu))."
    elif family.name == "Uniform" and "inf" in detail:
        hint = "For a flat prior, write `HalfFlat()` from zero upwards, or `Flat()` for all numbers."
    return parameter_error(variable, demand + detail, hint)


def _check_argument(variable: Random, name: str, domain: Domain, argument: Constant, locate: Locator) -> None:
    values, most = argument.value, domain.largest
    is_bad = ~np.all([abs(values) <= most, *domain.conditions(values)], axis=0) & _is_needed(
        variable, argument.dims
    )
    if not is_bad.any():
        return
    value, demand = format_number(values[is_bad][0]), f"`{name}` must be {domain.description}"
    if most < abs(values[is_bad][0]) < np.inf:
        demand += f" (up to {most:,})"
    row = locate.row(argument.name, argument.dims, int(np.argmax(is_bad))) if argument.name else None
    if row is None:
        raise _bad_parameter(variable, demand, f", but it is {value}{locate.cell(argument.dims, is_bad)}")
    problem = f"the column `{argument.name}` holds {value}, but in `{variable.text}`, {demand}."
    raise BadInput(problem, row, "Check the data against the model.")


def _check_data(variable: Random, constant: _Constants, locate: Locator) -> None:
    data = variable.observed
    assert data is not None
    is_missing = np.isnan(data)
    # The span dates from before rounding was forgiven, so it may be a last digit short of the bounds.
    lower, upper = (
        end + sign * 1e-12 * abs(end) for end, sign in zip(variable.node.span, (-1, 1), strict=True)
    )
    rules = [(constant(x), fault) for x, fault in variable.support.conditions(variable.value)]
    faults = [(constant_value(rule, variable.dims) == 0, fault) for rule, fault in rules if rule is not None]
    faults += [
        (data < lower, "is below the least possible value"),
        (data > upper, "is above the greatest possible value"),
        (variable.discrete & (abs(data) > limits.WHOLE_NUMBER), "is too large to count exactly"),
    ]
    for breaks, fault in faults:
        if (is_bad := breaks & ~is_missing).any():
            raise _impossible(variable, is_bad, fault, "Check the data against the model.", locate)


def _check_open_bounds(variable: Random, constant: _Constants, locate: Locator) -> None:
    """On a bound of its family, as 0 is for LogNormal, a value may have a density of zero or infinity."""
    distribution, data = variable.distribution.base, variable.observed
    assert data is not None
    family, bounds = distribution.family, (distribution.support.lower, distribution.support.upper)
    is_on_bound = np.isin(data, [bound for bound in bounds if not isinstance(bound, Expression)])
    uses_base = constant(variable.distribution.uses_base(variable.value))
    is_on_bound &= uses_base is not None and constant_value(uses_base, variable.dims) != 0
    if variable.discrete or not is_on_bound.any():
        return
    fixed = {name: constant(value) for name, value in distribution.parameters.items()}
    # Only a shape of exactly 1 has a finite density there, and an unknown can be that only if it is whole.
    parameters = {
        name: Constant(1 if range_of(value).integer else 1.5) if fixed[name] is None else fixed[name]
        for name, value in distribution.parameters.items()
    }
    density = as_expression(family.logp(variable.value, **parameters, **distribution.keywords))
    if (is_bad := is_on_bound & ~np.isfinite(constant_value(density, variable.dims))).any():
        hint = (
            f"If it is rounded, give more digits, and if it stands for no value, leave it blank. "
            f"If it is real, {family.name} does not fit: model such values apart, as HurdleGamma does."
        )
        raise _impossible(variable, is_bad, "is on a bound that no value reaches", hint, locate)


def _impossible(variable: Random, is_bad: Array, fault: str, hint: str, locate: Locator) -> ImpossibleData:
    assert variable.observed is not None
    row = locate.row(variable.name, variable.dims, int(np.argmax(is_bad)))
    cell = "" if row else locate.cell(variable.dims, is_bad)
    value = format_number(variable.observed[is_bad][0])
    problem = f"`{variable.name}` is {value}{cell}, which {fault} under `{variable.text}`."
    return ImpossibleData(problem, row or locate.entry(variable.name, variable.dims), hint)


def _is_out_of_reach(condition: Expression) -> bool:
    """Whether the ranges of its sides alone rule a condition out, as in `probability > 50`."""
    if condition.op == "logical_and":
        return any(map(_is_out_of_reach, condition.children))
    if condition.op not in INEQUALITIES:
        return False
    left, right = map(range_of, condition.children)
    return not condition.declaration.kernel(np.array(left[:2]), np.array(right[1::-1])).any()
