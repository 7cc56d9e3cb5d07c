"""The log joint density, as expressions."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from bayescheck.distributions import Distribution
from bayescheck.distributions.saddle_point import LARGE
from bayescheck.graph import (
    Array,
    Constant,
    Dims,
    Expression,
    Operand,
    as_expression,
    barrier,
    impossible_as_minus_infinity,
    shape_of,
    sum_along,
    walk,
)
from bayescheck.graph.matrices import Margin
from bayescheck.graph.program import Program
from bayescheck.model import Model, Random, Requirement
from bayescheck.numeric.evaluate import Values, evaluate
from bayescheck.numeric.rewriting.simplify import Simplifier


def log_density(distribution: Distribution, x: Expression, *, within_support: bool = False) -> Expression:
    """The log density of each cell of the plate. Where it is impossible: minus infinity, or NaN."""
    density = distribution.logp(x)
    # A matrix is spared a second factorisation: a model in which it can be invalid has a `require` for that.
    rules = [rule for rule in distribution.conditions() if not _tests_matrix(rule[0])]
    for condition, _ in rules + ([] if within_support else distribution.support_conditions(x)):
        penalty = barrier(condition)
        density = density + sum_along(penalty, [dim for dim in distribution.own_dims if dim in penalty.dims])
    return density


def _tests_matrix(condition: Operand) -> bool:
    return any(isinstance(side, Margin) for side in as_expression(condition).children)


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
            penalty = barrier(statement.condition)
            return cls(statement.text, penalty, penalty.dims, Constant(1))
        density = log_density(statement.distribution, statement.value, within_support=within_support)
        weight = Constant(1) if statement.counts is None else Constant(statement.counts, statement.plate)
        return cls(statement.name, density, statement.plate, weight)


def with_all_digits(variable: Random) -> Random:
    """The variable with its family's `precise_logp`, if it holds large numbers."""
    is_refinable = any(layer.family.precise_logp for layer in variable.distribution.layers)
    constants = (node for node in walk(variable.inputs) if isinstance(node, Constant))
    if not is_refinable or not any(np.any(node.value > LARGE) for node in constants):
        return variable

    def refined(layer: Distribution) -> Distribution:
        family = replace(layer.family, logp=layer.family.precise_logp or layer.family.logp)
        return replace(layer, family=family, inner=tuple(map(refined, layer.inner)))

    return replace(variable, distribution=refined(variable.distribution))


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
            totals.append(simplify(sum_along(term.weight * term.expression, term.dims)))
        self._program = Program(totals)

    @classmethod
    def of(cls, model: Model) -> "LogJoint":
        """The unnormalised posterior of a prepared model's unknowns."""
        return cls(model.factors)

    def __call__(self, values: Values) -> Array:
        with np.errstate(invalid="ignore"):
            return impossible_as_minus_infinity(sum(self._program(values), np.zeros(1)))
