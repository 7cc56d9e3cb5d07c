"""Derived variables and questions that depend on one axis alone, or on the finite unknowns alone."""

import numpy as np

from bayescheck.engines.grid.batches import Batched
from bayescheck.engines.grid.branches import branches_in
from bayescheck.engines.grid.quadrature import LEAST_ERROR, Quadrature
from bayescheck.engines.grid.tails import Tails
from bayescheck.expressions import (
    Apply,
    Array,
    Constant,
    Expression,
    Select,
    Variable,
    cell_count,
    shape_of,
    substitute,
    variables_in,
    walk,
    where,
)
from bayescheck.expressions.ranges import range_of
from bayescheck.model import Derived, Question, Random
from bayescheck.numeric.evaluate import constant_value
from bayescheck.numeric.simplify import operands_of
from bayescheck.results.marginals import Finite
from bayescheck.results.posterior import Answer

_LARGEST_TABLE = 50_000_000
# The parameters whose missing moments a prediction lacks as well.
_INHERITS_TAILS = {
    "Normal": ("mu", "sigma"),
    "StudentT": ("mu", "sigma"),
    "HalfNormal": ("sigma",),
    "Poisson": ("mu",),
}


def only_axis(quadrature: Quadrature, *expressions: Expression) -> Tails | None:
    """The axis whose cell is all that single numbers depend on, if there is one."""

    def is_pick(node: Expression) -> bool:
        picks = isinstance(node, Select) and isinstance(node.source, Variable)
        return picks and not variables_in(*node.children[1:])

    cells: set[tuple[str, float]] = set()
    for node in walk(expressions, descend=lambda node: not is_pick(node)):
        source = node.children[0] if is_pick(node) else node
        if isinstance(source, Variable):
            numbers = Constant(np.arange(cell_count(source.dims)).reshape(shape_of(source.dims)), source.dims)
            picked = constant_value(substitute(node, {source.name: numbers}))
            cells |= {(source.name, cell) for cell in np.unique(picked)[:2].tolist()}
    matching = (t for t in quadrature.tails if cells == {(t.curve.axis.variable.name, t.curve.axis.cell)})
    cells_computed = sum(cell_count(node.dims) for node in walk(expressions))
    return next((t for t in matching if cells_computed * len(t.curve.u) < _LARGEST_TABLE), None)


def _with_switches(tails: Tails, *expressions: Expression) -> Array:
    """The table's coordinates, and those at which a condition in the expressions changes."""
    u, branches = tails.curve.u, branches_in(expressions)
    if branches is None:
        return u
    branch = tails.curve.axis.function(branches.fingerprint)
    for _ in range(10):
        fingerprints = branch(u)
        changes = np.flatnonzero(fingerprints[1:] != fingerprints[:-1])[:1000]
        u = np.union1d(u, np.linspace(u[changes], u[changes + 1], 9))
    return u


def finite_moments_of(quadrature: Quadrature, variable: Random | Derived) -> int:
    """2, unless a derived number or a prediction is known to lack an sd (1) or even a mean (0)."""
    if isinstance(variable, Derived):
        return 2 if variable.dims else _finite_moments(quadrature, variable.expression)
    layout, distribution = quadrature.target.layout, variable.distribution
    if variable not in layout.model.predicted or variable in layout.continuous or distribution.is_truncated:
        return 2
    parameters = [distribution.parameters[name] for name in _INHERITS_TAILS.get(variable.family.name, ())]
    return min((_finite_moments(quadrature, part) for part in parameters if not part.dims), default=2)


def _finite_moments(quadrature: Quadrature, expression: Expression) -> int:
    tails = only_axis(quadrature, expression)
    if _has_pole(quadrature, expression):
        return 0
    return 2 if tails is None else tails.finite_moments(tails.curve.axis.function(expression))


def _has_pole(quadrature: Quadrature, expression: Expression) -> bool:
    """Whether it is a ratio whose denominator passes through zero, where its numerator need not."""
    while isinstance(expression, Apply) and expression.op in ("negative", "add", "subtract", "multiply"):
        varying = [child for child in expression.children if variables_in(child)]
        if len(varying) != 1:
            return False
        (expression,) = varying
    if not (parts := operands_of(expression, "divide")) or (tails := only_axis(quadrature, parts[1])) is None:
        return False
    if only_axis(quadrature, parts[0]) is tails or branches_in([parts[1]]) is not None:
        return False
    curve = tails.curve
    signs = np.sign(tails.curve.axis.function(parts[1])(curve.u))
    return bool(
        np.any((signs[1:] * signs[:-1] <= 0) & (signs[1:] != signs[:-1]) & (curve.masses(curve.u) > 1e-12))
    )


def answer(quadrature: Quadrature, question: Question) -> Answer | None:
    """By quadrature, or None if it must come from the draws."""
    error, given = (
        max(quadrature.error, LEAST_ERROR),
        Constant(1) if question.given is None else question.given,
    )
    weight = np.abs(given) > 0
    product = where(weight, question.expression, 0)
    names = set(variables_in(*question.expressions))
    if names and names <= quadrature.target.states.keys():
        probabilities = quadrature.best.state_probabilities
        values, weights = Batched([product, weight])(quadrature.target.states, len(probabilities))
        held = probabilities > 0
        total, mass = values[held] @ probabilities[held], weights[held] @ probabilities[held]
        # The states that hold next to nothing were integrated roughly.
        return Answer(float(total / mass), error=float(error * np.ptp(values[held]))) if mass > 1e-3 else None
    if question.given is None and _finite_moments(quadrature, question.expression) == 0:
        return Answer(np.nan, error=np.nan)
    if (tails := only_axis(quadrature, *question.expressions)) is None:
        return None
    curve, u = tails.curve, _with_switches(tails, *question.expressions)
    function, holds = curve.axis.function(product), curve.axis.function(weight)
    # Only the tails that the axis's own moments need have been followed with care.
    rough = tails.nest.accuracy.tolerance / 100
    bulk = np.unique(np.clip(u, *curve.coordinate_quantile(np.array([rough, 1 - rough]))))
    size, in_bulk = (curve.mean_of(lambda u: np.abs(function(u)), part) for part in (u, bulk))
    mass, is_bounded = curve.mean_of(holds, u), np.isfinite(sum(range_of(question.expression)[:2]))
    if not (mass > 1e3 * rough and np.isfinite(size) and (is_bounded or size - in_bulk <= 1e-3 * size)):
        return None
    value = curve.mean_of(function, u) / mass
    spread = np.sqrt(curve.mean_of(lambda u: (function(u) - value) ** 2 * holds(u), bulk) / mass)
    return Answer(value, error=float(error * spread + abs(size - in_bulk) / mass))


def indicator_marginal(quadrature: Quadrature, variable: Derived) -> Finite | None:
    """The marginal of a condition on one axis."""
    if variable.dims or range_of(variable.expression) != (0, 1, True):
        return None
    found = answer(quadrature, Question(variable.text, variable.expression, None, variable.place))
    if found is None:
        return None
    return Finite(np.array([0.0, 1.0]), np.array([[1 - found.value, found.value]]).clip(0, 1), found.error)
