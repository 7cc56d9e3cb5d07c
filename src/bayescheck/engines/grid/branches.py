"""Where a model's density may jump or bend: wherever one of its conditions changes."""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from bayescheck.graph import (
    COMPARISONS,
    Along,
    Constant,
    Expression,
    Smoothness,
    cell_count,
    operands_of,
    shape_of,
    sum_along,
    variables_in,
    walk,
    where,
)
from bayescheck.model import Random, Requirement
from bayescheck.numeric.rewriting.sums import add_up

_MOST_STEPS = 32
_FEW_PIECES = (Smoothness.KINKED, Smoothness.JUMPING)


@dataclass(frozen=True)
class Branches:
    fingerprint: Expression
    """A number that changes wherever a condition does. Conditions on NaN never change."""
    forks: int
    """How many conditions choose between formulas. Unlike a wall, a fork need not show nearby."""


def model_branches(
    statements: Iterable[Random | Requirement],
    as_evaluated: Callable[[Expression], list[Expression]],
    transformed_to_fit: set[str],
) -> Branches | None:
    """`as_evaluated` gives a condition in terms of the coordinates, if it depends on them."""
    walls: list[Expression] = []
    formulas: list[Expression] = []
    for statement in statements:
        if isinstance(statement, Requirement):
            conditions = list(_conjuncts(statement.condition))
            walls += conditions
            formulas += [part for c in conditions for part in (c.children if c.op in COMPARISONS else [c])]
            continue
        distribution = statement.distribution
        rules = distribution.conditions()
        if statement.name not in transformed_to_fit:
            rules += distribution.support.conditions(statement.value)
        walls += [part for condition, _ in rules for part in _conjuncts(condition)]
        formulas += distribution.expressions
        # A density may bend by itself, as a Triangular does at its mode.
        own = walk([distribution.logp(value := statement.value)], skip={value, *distribution.operands})
        formulas += _branches(own, _FEW_PIECES)
    return branches_in(formulas, walls, as_evaluated)


def branches_in(
    formulas: Iterable[Expression],
    walls: Iterable[Expression] = (),
    as_evaluated: Callable[[Expression], list[Expression]] = lambda node: [node] if node.varies else [],
) -> Branches | None:
    def varying(conditions: Iterable[Expression]) -> list[Expression]:
        return list(dict.fromkeys(node for condition in conditions for node in as_evaluated(condition)))

    nodes = list(walk(formulas))
    forks = varying(_branches(nodes, _FEW_PIECES))
    steps = varying(_branches(nodes, [Smoothness.STAIRCASE]))
    # Beyond a wall nothing is possible, so it matters only whether it holds in every cell.
    parts = [*forks, *(_near_zero(step) for step in steps), *map(_in_every_cell, varying(walls))]
    if not parts:
        return None
    rng = np.random.default_rng(0)
    # Whole numbers, so that their sum does not depend on the order in which it is taken.
    weights = [Constant(rng.integers(1, 2**24, shape_of(part.dims)), part.dims) for part in parts]
    fingerprint = add_up(
        sum_along(weight * part, part.dims) for weight, part in zip(weights, parts, strict=True)
    )
    return Branches(fingerprint, sum(cell_count(fork.dims) for fork in forks))


def forking_variables(statements: Iterable[Random]) -> set[str]:
    """The variables that many conditions turn on, as those of every row do on a change point."""
    nodes = walk(part for statement in statements for part in statement.distribution.expressions)
    return set(variables_in(*(fork for fork in _branches(nodes, _FEW_PIECES) if cell_count(fork.dims) > 3)))


def _conjuncts(condition: Expression) -> Iterator[Expression]:
    pending = [condition]
    while pending:
        node = pending.pop()
        if parts := operands_of(node, "logical_and"):
            pending += parts
        else:
            yield node


def _near_zero(step: Expression) -> Expression:
    """A staircase has no end, so only its first steps are sought. Halving finds the others."""
    return where(np.abs(step) < _MOST_STEPS, step, 0)


def _in_every_cell(condition: Expression) -> Expression:
    condition = np.abs(condition) > 0
    for dim in condition.dims:
        condition = Along("min", condition, dim)
    return condition


def _branches(nodes: Iterable[Expression], kinds: Container[Smoothness]) -> list[Expression]:
    found = (node.branch() for node in nodes if node.declaration.smoothness in kinds)
    return [branch for branch in found if branch is not None]
