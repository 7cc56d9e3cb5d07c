"""The log joint density, as expressions."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bayescheck.distributions.family import INTEGER, Rule
from bayescheck.distributions.truncation import Truncation
from bayescheck.distributions.vectors import sums_to_one, total
from bayescheck.expressions import Array, Constant, Dims, Expression, apply, as_expression, shape_of
from bayescheck.model import Distribution, Model, Random, Requirement
from bayescheck.numeric.evaluate import Program, Values, evaluate
from bayescheck.numeric.simplify import Simplifier, barrier


def parameter_rules(distribution: Distribution, *, joint: bool = True) -> list[Rule]:
    """Every condition that the parameters must meet; without `joint`, only what each must meet alone."""
    family, arguments = distribution.family, dict(distribution.arguments)
    rules = [
        (condition, f"`{name}` must be {family.domains[name].description}")
        for name, value in (arguments | distribution.parameters | arguments).items()
        for condition in family.domains[name].conditions(value)
    ]
    if joint and (family.name != "Categorical" or "p" in distribution.arguments):
        rules += family.rules(**distribution.parameters, **distribution.event)
    if distribution.is_truncated:
        lower, upper = distribution.support
        room = lower <= upper if family.discrete else lower < upper
        rules.append((room, "the bounds of Truncated must leave some values"))
    return rules


def support_rules(distribution: Distribution, x: Expression) -> list[Rule]:
    """Every condition that the value `x` must meet."""
    family, dim = distribution.family, distribution.event_dim
    lower, upper = distribution.support
    if dim is not None and not family.vector_valued:
        return []  # Selecting by anything but a label gives NaN, which counts as impossible.
    rules = [
        (x >= lower, "is below the least possible value"),
        (x <= upper, "is above the greatest possible value"),
    ]
    if family.discrete:
        rules += [(condition, "is not a whole number") for condition in INTEGER.conditions(x)]
    if dim is not None and family.discrete:
        rules.append((apply(np.equal, total(x, dim), upper), f"does not sum to `n` along `{dim.name}`"))
    elif dim is not None:
        rules.append((sums_to_one(x, dim), f"does not sum to 1 along `{dim.name}`"))
    return rules


def log_density(distribution: Distribution, x: Expression, *, within_support: bool = False) -> Expression:
    """The log density of each cell of the plate. Where it is impossible: minus infinity, or NaN."""
    family, parameters, dim = distribution.family, distribution.parameters, distribution.event_dim
    density = as_expression(family.log_kernel(x, **parameters, **distribution.event))
    if distribution.is_truncated:
        ordered = [parameters[name] for name in next(iter(family.forms))]
        density = density - apply(Truncation(family), *distribution.support, *ordered)
    rules = parameter_rules(distribution) + ([] if within_support else support_rules(distribution, x))
    for condition, _ in rules:
        penalty = apply(barrier, condition)
        density = density + (total(penalty, dim) if dim is not None and dim in penalty.dims else penalty)
    return density


@dataclass(frozen=True)
class Term:
    """One statement's share of the log joint: `weight * expression`, summed over every cell of `dims`."""

    name: str
    expression: Expression
    dims: Dims
    weight: Expression

    @classmethod
    def of(cls, statement: Random | Requirement, *, within_support: bool = False) -> "Term":
        if isinstance(statement, Requirement):
            penalty = apply(barrier, statement.condition)
            return cls(statement.text, penalty, penalty.dims, Constant(1))
        density = log_density(statement.distribution, statement.value, within_support=within_support)
        weight = Constant(1) if statement.counts is None else Constant(statement.counts, statement.plate)
        return cls(statement.name, density, statement.plate, weight)


def impossible_as_minus_infinity(log_densities: Array) -> Array:
    return np.where(np.isnan(log_densities), -np.inf, log_densities)


def cell_log_densities(statement: Random | Requirement, values: Values) -> Array:
    """The log density of each cell of a statement's plate, counts left out, with the batch axis last."""
    term = Term.of(statement)
    densities = impossible_as_minus_infinity(evaluate(Simplifier()(term.expression), values, term.dims))
    return np.broadcast_to(densities, (*shape_of(term.dims), densities.shape[-1]))


class LogJoint:
    """The summed log density of some statements, for each of a batch of states on the natural scale."""

    def __init__(self, statements: Iterable[Random | Requirement]) -> None:
        simplify = Simplifier()
        totals = []
        for term in map(Term.of, statements):
            summed = term.weight * term.expression
            for dim in term.dims:
                summed = total(summed, dim)
            totals.append(simplify(summed))
        self._program = Program(totals)

    @classmethod
    def of(cls, model: Model) -> "LogJoint":
        """The unnormalised posterior of a prepared model's unknowns."""
        return cls([*model.unknowns, *model.observed, *model.requirements])

    def __call__(self, values: Values) -> Array:
        with np.errstate(invalid="ignore"):
            return impossible_as_minus_infinity(sum(self._program(values), np.zeros(1)))
