"""Where a model's density may jump or bend: wherever one of its conditions changes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from bayescheck.expressions import (
    Apply,
    Constant,
    Expression,
    Reduce,
    apply,
    cell_count,
    shape_of,
    variables_in,
    walk,
    where,
)
from bayescheck.expressions.ranges import COMPARISONS
from bayescheck.model import Random, Requirement
from bayescheck.numeric.densities import parameter_rules, support_rules
from bayescheck.numeric.simplify import operands_of
from bayescheck.numeric.sums import add_up, sum_along

_MOST_STEPS = 32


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
            formulas += [part for c in conditions for part in (c.children if _is_comparison(c) else [c])]
            continue
        distribution = statement.distribution
        rules = parameter_rules(distribution)
        if statement.name not in transformed_to_fit:
            rules += support_rules(distribution, statement.value)
        walls += [part for condition, _ in rules for part in _conjuncts(condition)]
        formulas += distribution.expressions
        if statement.family.name == "Triangular":
            formulas.append(statement.value < distribution.parameters["c"])
    return branches_in(formulas, walls, as_evaluated)


def branches_in(
    formulas: Iterable[Expression],
    walls: Iterable[Expression] = (),
    as_evaluated: Callable[[Expression], list[Expression]] = lambda node: (
        [node] if variables_in(node) else []
    ),
) -> Branches | None:
    def varying(conditions: Iterable[Expression]) -> list[Expression]:
        return list(dict.fromkeys(node for condition in conditions for node in as_evaluated(condition)))

    nodes = list(walk(formulas))
    forks = varying(fork for node in nodes for fork in _forks(node))
    steps = varying(step for node in nodes for step in _steps(node))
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
    return set(variables_in(*(fork for node in nodes for fork in _forks(node) if cell_count(fork.dims) > 3)))


def _is_comparison(node: Expression) -> bool:
    return isinstance(node, Apply) and node.op in COMPARISONS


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
        condition = Reduce("min", condition, dim)
    return condition


def _forks(node: Expression) -> Iterator[Expression]:
    match node:
        case Apply(op="absolute"):
            yield node.children[0] > 0
        case Apply(op="minimum" | "maximum"):
            yield node.children[0] > node.children[1]
        case Apply() if node.op in COMPARISONS:
            yield node
        case Reduce(op="min" | "argmin"):
            yield node.operand > Reduce("min", node.operand, node.dim)
        case Reduce(op="max" | "argmax"):
            yield node.operand < Reduce("max", node.operand, node.dim)


def _steps(node: Expression) -> Iterator[Expression]:
    match node:
        case Apply(op="floor" | "ceil" | "floor_divide"):
            yield node
        case Apply(op="remainder"):
            yield apply(np.floor_divide, *node.children)
