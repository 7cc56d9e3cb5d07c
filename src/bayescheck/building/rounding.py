"""Make values that differ by rounding alone count as equal, so that 3 * 0.1 is 0.3.

Rounding matters where a result jumps: at a comparison, a whole part, a label, a count or a bound. There the
graph gets a tolerance as wide as the rounding error, in ordinary operations that every engine knows.
Whole numbers, numbers as typed and continuous quantities are left as they are.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bayescheck.building.roundoff import ErrorAnalysis, Roundoff, Snapped, simplest
from bayescheck.distributions import Distribution
from bayescheck.distributions.censored import Censored
from bayescheck.distributions.constraints import BOUND, PROBABILITY, REAL
from bayescheck.graph import (
    COMPARISONS,
    CONDITIONS,
    Along,
    Array,
    Constant,
    Dim,
    Expression,
    Variable,
    apply,
    expand,
    fold,
    rebuilt,
    substitute,
    variables_in,
    where,
)
from bayescheck.model import Model, Random
from bayescheck.numeric.evaluate import constant_value


def forgive_rounding(model: Model) -> Model:
    """The same model, with a tolerance wherever rounding could change a result."""
    continuous = {
        name
        for name, variable in model.random.items()
        if not variable.discrete and (variable.observed is None or variable.missing_count)
    }
    forgiven, random = Tolerant(continuous), {}
    for name, variable in model.random.items():
        distribution = forgiven.distribution(variable.distribution)
        node = variable.node
        if variable.integer and distribution.expressions != variable.distribution.expressions:
            lower, upper, _ = distribution.range()
            node = Variable(name, node.dims, (float(np.ceil(lower)), float(np.floor(upper))), integer=True)
            forgiven.rewritten[variable.node] = node
        variable = replace(variable, node=node, distribution=distribution)
        random[name] = replace(variable, observed=_on_limits(variable, model))
    model = replace(replace(model, random={}).mapped(forgiven), random=random)
    derived = {
        name: replace(variable, expression=forgiven.decimal(variable.expression))
        if name in model.reported and continuous.isdisjoint(variables_in(variable.expression))
        else variable
        for name, variable in model.derived.items()
    }
    return replace(model, derived=derived)


def _on_limits(variable: Random, model: Model) -> Array | None:
    """Its data, with a limit of censoring in place of each value from which only rounding parts it."""
    data, distribution = variable.observed, variable.distribution
    if data is None or variable.discrete or not isinstance(distribution, Censored):
        return data
    known = {other.name: other.value for other in model.observed}
    for limit in (substitute(x, known) for x in distribution.limits):
        if not limit.varies:
            values = constant_value(limit, variable.dims)
            data = np.where(np.isclose(data, values, rtol=1e-14, atol=0), values, data)
    return data


class Tolerant:
    """Rewrites an expression so that each of its jumps has a tolerance for rounding."""

    def __init__(self, continuous: set[str]) -> None:
        self._error = ErrorAnalysis(continuous)
        self.rewritten: dict[Expression, Expression] = {}

    def __call__(self, expression: Expression) -> Expression:
        return fold(expression, self._visit, self.rewritten)

    def distribution(self, distribution: Distribution) -> Distribution:
        return self._snapped_arguments(distribution.mapped(self))

    def _snapped_arguments(self, distribution: Distribution) -> Distribution:
        arguments = dict(distribution.arguments)
        for name, argument in arguments.items():
            domain, error = distribution.family.domains[name], self._error(argument)
            if error is None:
                continue
            overshoots = domain is PROBABILITY and self._error.range(argument).upper > 1
            if domain.is_whole or overshoots or (domain not in (REAL, BOUND) and error.absolute is not None):
                arguments[name] = self.whole(argument)
            elif domain is BOUND or argument in distribution.bounds:
                arguments[name] = self.decimal(argument)
        return replace(
            distribution, arguments=arguments, inner=tuple(map(self._snapped_arguments, distribution.inner))
        )

    def whole(self, x: Expression) -> Expression:
        """`x`, or the whole number from which only rounding parts it."""
        return self._snapped(x, _rounded(x))

    def decimal(self, x: Expression) -> Expression:
        """`x`, or the short decimal from which only rounding parts it."""
        if (error := self._error(x)) is None:
            return x
        places = -np.log(error.tolerance(x)) / math.log(10) - 2
        scale = 10 ** np.floor_divide(np.minimum(np.maximum(places, 0), 22), 1)
        return self._snapped(x, _rounded(x * scale) / scale)

    def label(self, key: Expression, dim: Dim) -> Expression:
        """`key`, or the label of `dim` from which only rounding parts it."""
        if np.all(dim.values % 1 == 0):
            return self.whole(key)
        labels = Dim(f"{dim.name}_label", dim.labels)
        return self._snapped(key, Along("argmin", np.abs(key - Constant(labels.values, (labels,))), labels))

    def _snapped(self, x: Expression, target: Expression) -> Expression:
        if (error := self._error(x)) is None or error.is_as_typed:
            return x
        return _settled(x, Snapped(where, [np.abs(x - target) <= error.tolerance(x), target, x]))

    def _visit(self, original: Expression, children: list[Expression]) -> Expression:
        if original.op == "select":
            children[1:] = map(self.label, children[1:], original.along)
        elif original.op == "where":
            children[0] = self.whole(children[0])
        elif original.op in CONDITIONS - COMPARISONS:
            children = list(map(self.whole, children))
        node = rebuilt(original, children)
        if not (node.op in COMPARISONS | {"floor_divide", "remainder"} or node.declaration.gives_label):
            return node
        errors = [error for child in children if (error := self._error(child))]
        if len(errors) < len(children) or not any(error.roundings for error in errors):
            return node
        if node.op in ("floor_divide", "remainder"):
            return _settled(node, self._divided(node))
        if all(error.is_as_typed for error in errors):
            return node
        both = errors[0].plus(errors[-1])
        return _settled(node, _first_best(node, both) if isinstance(node, Along) else _compared(node, both))

    def _divided(self, node: Expression) -> Expression:
        quotient = node.children[0] / node.children[1]
        error, nearest = self._error(quotient), _rounded(quotient)
        assert error is not None
        divides = np.abs(quotient - nearest) <= error.tolerance(quotient)
        return Snapped(where, [divides, nearest if node.op == "floor_divide" else Constant(0), node])


def _rounded(x: Expression) -> Expression:
    return apply(np.floor_divide, x + 0.5, 1)


def _compared(node: Expression, error: Roundoff) -> Expression:
    """A comparison with a tolerance, put on the simpler side so that a threshold stays a threshold."""
    near = simplest(node.children)
    tolerance = error.tolerance(near)

    def compare(function: Callable[..., Any], gap: Expression) -> Expression:
        """Apply `function` with the right side raised by `gap`."""
        left, right = node.children
        return function(left, right + gap) if near is right else function(left - gap, right)

    if node.op == "equal":
        return compare(np.less_equal, tolerance) & compare(np.greater_equal, -tolerance)
    if node.op == "not_equal":
        return compare(np.greater, tolerance) | compare(np.less, -tolerance)
    return compare(node.declaration, tolerance if node.op in ("less_equal", "greater") else -tolerance)


def _first_best(node: Along, error: Roundoff) -> Expression:
    """The first of the labels that tie for the least or greatest value."""
    best = Along("min" if node.op == "argmin" else "max", node.operand, node.dim)
    tolerance = Along("max", error.tolerance(best), node.dim)
    tied = where(np.abs(node.operand - best) <= tolerance, best, node.operand)
    return Along(node.op, tied, node.dim)


def _settled(plain: Expression, tolerant: Expression) -> Expression:
    """Data alone are worked out at once, and keep their plain form if the tolerance changes nothing."""
    if plain.varies:
        return expand(tolerant, plain.dims)
    values = constant_value(tolerant, plain.dims)
    is_same = np.array_equal(values, constant_value(plain), equal_nan=True)
    return plain if is_same else Constant(values, plain.dims)
