"""Where a model's density may have a kink or a discontinuity: wherever one of its conditions changes."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass

import numpy as np

from bayescheck.graph import (
    COMPARISONS,
    Along,
    Constant,
    Expression,
    Smoothness,
    cell_count,
    shape_of,
    sum_along,
    variables_in,
    walk,
    where,
)
from bayescheck.model import Random, Requirement
from bayescheck.numeric.rewriting.sums import add_up

_MOST_STEPS = 32
_FEW_CELLS = 3
_FEW_PIECES = (Smoothness.KINKED, Smoothness.JUMPING)


@dataclass(frozen=True)
class Branches:
    fingerprint: Expression
    """A number that changes wherever a condition does. Conditions on NaN never change."""
    breakpoints: int
    """How many conditions choose between formulas. Unlike a constraint, they need not show nearby."""


def model_branches(
    statements: Iterable[Random | Requirement],
    as_evaluated: Callable[[Expression], list[Expression]],
    transformed_to_fit: set[str],
) -> Branches | None:
    """`as_evaluated` gives a condition in terms of the coordinates, if it depends on them."""
    constraints: list[Expression] = []
    formulas: list[Expression] = []
    for statement in statements:
        if isinstance(statement, Requirement):
            conditions = _conjuncts(statement.condition)
            constraints += conditions
            formulas += [part for c in conditions for part in (c.children if c.op in COMPARISONS else [c])]
            continue
        distribution = statement.distribution
        rules = distribution.conditions()
        if statement.name not in transformed_to_fit:
            rules += distribution.support_conditions(statement.value)
        constraints += [part for condition, _ in rules for part in _conjuncts(condition)]
        formulas += distribution.expressions
        # A density may bend by itself, as a Triangular does at its mode.
        own = walk([distribution.logp(value := statement.value)], skip={value, *distribution.operands})
        formulas += _branches(own, _FEW_PIECES)
    return branches_in(formulas, constraints, as_evaluated)


def branches_in(
    formulas: Iterable[Expression],
    constraints: Iterable[Expression] = (),
    as_evaluated: Callable[[Expression], list[Expression]] = lambda node: [node] if node.varies else [],
) -> Branches | None:
    def varying(conditions: Iterable[Expression]) -> list[Expression]:
        return list(dict.fromkeys(node for condition in conditions for node in as_evaluated(condition)))

    nodes = list(walk(formulas))
    breakpoints = varying(_branches(nodes, _FEW_PIECES))
    steps = varying(_branches(nodes, [Smoothness.STAIRCASE]))
    parts = [*breakpoints, *(_near_zero(step) for step in steps), *map(_in_every_cell, varying(constraints))]
    if not parts:
        return None
    rng = np.random.default_rng(0)
    # Whole numbers, so that their sum does not depend on the order in which it is taken.
    weights = [Constant(rng.integers(1, 2**24, shape_of(part.dims)), part.dims) for part in parts]
    fingerprint = add_up(sum_along(w * part, part.dims) for w, part in zip(weights, parts, strict=True))
    return Branches(fingerprint, sum(cell_count(node.dims) for node in breakpoints))


def change_points(statements: Iterable[Random]) -> set[str]:
    """The variables that many conditions turn on, as those of every row do on a change point."""
    nodes = walk(part for statement in statements for part in statement.distribution.expressions)
    return set(
        variables_in(*(node for node in _branches(nodes, _FEW_PIECES) if cell_count(node.dims) > _FEW_CELLS))
    )


def _conjuncts(condition: Expression) -> list[Expression]:
    nodes = walk([condition], descend=lambda node: node.op == "logical_and")
    return [node for node in nodes if node.op != "logical_and"]


def _near_zero(step: Expression) -> Expression:
    """A staircase has no end, so only its first steps are sought. Halving finds the others."""
    return where(np.abs(step) < _MOST_STEPS, step, 0)


def _in_every_cell(condition: Expression) -> Expression:
    """Where a constraint fails nothing is possible, so many cells count as one.

    A few stay apart: a line may pass from failing one to failing another, with a sliver between.
    """
    condition = np.abs(condition) > 0
    for dim in condition.dims if cell_count(condition.dims) > _FEW_CELLS else ():
        condition = Along("min", condition, dim)
    return condition


def _branches(nodes: Iterable[Expression], kinds: Container[Smoothness]) -> list[Expression]:
    found = (node.branch() for node in nodes if node.declaration.smoothness in kinds)
    return [branch for branch in found if branch is not None]
