"""Derived variables and questions that depend on one axis alone, or on the finite unknowns alone."""

from collections.abc import Callable

import numpy as np

from bayescheck.engines.grid.branches import branches_in
from bayescheck.engines.grid.marginals.tails import Tails
from bayescheck.engines.grid.quadrature.orders import Quadrature
from bayescheck.graph import (
    Array,
    Constant,
    Expression,
    Kernel,
    Variable,
    cell_count,
    numbered,
    operands_of,
    range_of,
    substitute,
    variables_in,
    walk,
    where,
)
from bayescheck.model import Derived, Question, Random
from bayescheck.numeric.batches import BatchedProgram
from bayescheck.numeric.careful.undefined import has_undefined_choice
from bayescheck.numeric.evaluate import constant_value
from bayescheck.results.marginals import Finite
from bayescheck.results.posterior import Answer

_LARGEST_TABLE = 50_000_000


def _is_pick(node: Expression) -> bool:
    """Whether a node selects fixed cells of a variable or a constant."""
    return node.op == "select" and node.moves_cells and not node.children[0].children


def only_axis(quadrature: Quadrature, *expressions: Expression) -> Tails | None:
    """The axis whose cell is all that single numbers depend on, if there is one."""
    cells: set[tuple[str, float]] = set()
    for node in walk(expressions, descend=lambda node: not _is_pick(node)):
        source = node.children[0] if _is_pick(node) else node
        if isinstance(source, Variable):
            numbers = Constant(numbered(source.dims), source.dims)
            picked = constant_value(substitute(node, {source.name: numbers}))
            cells |= {(source.name, cell) for cell in np.unique(picked)[:2].tolist()}
    matching = (t for t in quadrature.tails if cells == {(t.curve.axis.variable.name, t.curve.axis.cell)})
    cells_computed = sum(cell_count(node.dims) for node in walk(expressions))
    return next((t for t in matching if cells_computed * len(t.curve.u) < _LARGEST_TABLE), None)


def _with_switches(
    u: Array, compiled: Callable[[Expression], Kernel], expressions: list[Expression]
) -> Array:
    """The coordinates `u`, and those at which a condition in the expressions changes."""
    if (branches := branches_in(expressions)) is None:
        return u
    branch = compiled(branches.fingerprint)
    for _ in range(10):
        fingerprints = np.nan_to_num(branch(u), nan=-1)
        changes = np.flatnonzero(fingerprints[1:] != fingerprints[:-1])[:1000]
        u = np.union1d(u, np.linspace(u[changes], u[changes + 1], 9))
    return u


def finite_moments_of(quadrature: Quadrature, variable: Random | Derived) -> int:
    """2, unless a derived number or a prediction is known to lack an sd (1) or even a mean (0).

    Unlike `results.tails`, the marginal of an axis shows tails that need several unknowns to move together.
    """
    if isinstance(variable, Derived):
        return 2 if cell_count(variable.dims) > 1 else _finite_moments(quadrature, variable.expression)
    layout, sizes = quadrature.layout, variable.family.grows_with
    if variable not in layout.model.predicted or variable in layout.continuous or sizes is None:
        return 2
    single = (size for size in sizes(*variable.distribution.operands) if cell_count(size.dims) == 1)
    return min((_finite_moments(quadrature, size) for size in single), default=2)


def _finite_moments(quadrature: Quadrature, expression: Expression) -> int:
    tails = only_axis(quadrature, expression)
    if _has_pole(quadrature, expression):
        return 0
    return 2 if tails is None else tails.finite_moments(tails.curve.axis.function(expression))


def _has_pole(quadrature: Quadrature, expression: Expression) -> bool:
    """Whether it is a ratio whose denominator passes through zero, where its numerator need not."""
    while expression.op in ("negative", "add", "subtract", "multiply"):
        varying = [child for child in expression.children if child.varies]
        if len(varying) != 1:
            return False
        (expression,) = varying
    if not (parts := operands_of(expression, "divide")) or (tails := only_axis(quadrature, parts[1])) is None:
        return False
    if only_axis(quadrature, parts[0]) is tails or branches_in([parts[1]]) is not None:
        return False
    curve = tails.curve
    signs = np.sign(curve.axis.function(parts[1])(curve.u))
    return bool(np.any((np.abs(np.diff(signs)) > 0) & (curve.masses(curve.u) > 1e-12)))


def answer(quadrature: Quadrature, question: Question) -> Answer | None:
    """The answer by quadrature, or None if it must come from the draws."""
    error = quadrature.reported_error
    weight = np.abs(Constant(1) if question.given is None else question.given) > 0
    product = question.expression if question.given is None else where(weight, question.expression, 0)
    names, states = set(variables_in(*question.expressions)), quadrature.integrand.states
    if names and names <= states.keys() and not has_undefined_choice(product):
        probabilities = quadrature.best.state_probabilities
        values, weights = BatchedProgram([product, weight]).rows(states, len(probabilities))
        held = probabilities > 0
        total, mass = values[held] @ probabilities[held], weights[held] @ probabilities[held]
        # The states that hold next to nothing were integrated roughly.
        return Answer(float(total / mass), error=float(error * np.ptp(values[held]))) if mass > 1e-3 else None
    if question.given is None and _finite_moments(quadrature, question.expression) == 0:
        return Answer(np.nan, error=np.nan)
    if (tails := only_axis(quadrature, *question.expressions)) is None:
        return None
    if question.given is None and (not product.children or _is_pick(product)):
        mean, sd = tails.moments()
        if np.isfinite(sd):
            return Answer(mean, error=error * sd)
    return _along_axis(tails, question, product, weight, error)


def _along_axis(
    tails: Tails, question: Question, product: Expression, weight: Expression, error: float
) -> Answer | None:
    # Only the tails that the axis's own moments need have been followed with care.
    curve, rough = tails.curve, tails.nest.accuracy.tolerance / 100
    needs_care = has_undefined_choice(product) or curve.mean_of(curve.axis.loses_digits) > rough
    compiled = curve.axis.careful_function if needs_care else curve.axis.function
    u = _with_switches(curve.u, compiled, question.expressions)
    function, holds = compiled(product), compiled(weight)
    if curve.mean_of(lambda u: np.isnan(function(u)), u) > rough:
        return Answer(np.nan, error=np.nan)
    bulk = np.unique(np.clip(u, *curve.coordinate_quantile(np.array([rough, 1 - rough]))))
    size, in_bulk = (curve.mean_of(lambda u: np.abs(function(u)), part) for part in (u, bulk))
    mass, width = curve.mean_of(holds, u), np.ptp(range_of(question.expression)[:2])
    is_settled = np.isfinite(width) or size - in_bulk < 1e-3 * size
    if not (mass > 1e3 * rough and np.isfinite(size) and is_settled):
        return None
    value = curve.mean_of(function, u) / mass
    spread = np.sqrt(curve.mean_of(lambda u: (function(u) - value) ** 2 * holds(u), bulk) / mass)
    # What does not vary over the bulk, as a rare event does not, may still do anything beyond it.
    unseen = rough * width if np.ptp(function(bulk)[holds(bulk) > 0]) == 0 and width < np.inf else 0
    return Answer(value, error=float(error * spread + (abs(size - in_bulk) + unseen) / mass))


def indicator_marginal(quadrature: Quadrature, variable: Derived) -> Finite | None:
    """The marginal of a condition on one axis."""
    if variable.dims or range_of(variable.expression) != (0, 1, True):
        return None
    found = answer(quadrature, Question(variable.text, variable.expression, None, variable.place))
    if found is None or np.isnan(found.value):
        return None
    return Finite(np.array([0.0, 1.0]), np.array([[1 - found.value, found.value]]).clip(0, 1), found.error)
