"""The conditions under which a variable's parameters are valid, less those that their ranges prove."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescheck.graph import (
    INEQUALITIES,
    Along,
    Array,
    Constant,
    Expression,
    Range,
    Select,
    Smoothness,
    Stack,
    Variable,
    apply,
    fold,
    range_of,
    walk,
    where,
)
from bayescheck.graph.program import Program
from bayescheck.model import Random
from bayescheck.numeric.evaluate import Values

type Ranges = dict[Expression, Range]

_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Precondition:
    """What must hold in every cell for some parameters to be valid. It tells a breach from rounding."""

    condition: Expression

    @cached_property
    def margin(self) -> Expression:
        """How far each cell is from breaking the condition: negative where it does."""
        condition = self.condition
        if condition.op not in INEQUALITIES:
            return condition - 0.5
        left, right = condition.children
        return right - left if condition.op.startswith("less") else left - right

    @cached_property
    def has_atoms(self) -> bool:
        """Whether a side can sit exactly on its bound with a probability above zero."""
        return any(fold(side, _has_atoms) for side in self.condition.children)

    def is_proven(self, ranges: Ranges) -> bool:
        condition = self.condition
        if not condition.varies:
            return True
        if condition.op == "equal":
            return range_of(condition.children[0], ranges).integer
        least = range_of(self.margin, ranges).lower
        is_strict = condition.op in ("less", "greater")
        return least > 0 or (least == 0 and not (is_strict and self.has_atoms))

    def measure(self, values: Values) -> tuple[Array, Array]:
        """For each state of a batch: the least margin, and whether the condition is truly broken."""
        terms, saturating, program = self._parts
        holds, margin, *others = (x.reshape(-1, x.shape[-1]) for x in program(values))
        least = np.fmin.reduce(margin, axis=0)
        size = np.zeros(1)
        for term in others[: len(terms)]:
            size = np.fmax(size, np.fmax.reduce(np.abs(term), axis=0))
        is_broken = least < -_ROUNDING * size
        if self.has_atoms:
            # A tie or a NaN counts too, unless it may be the work of underflow or overflow.
            is_tied = ((holds == 0) & ~(margin < 0)).any(axis=0)
            for (lower, upper), x in zip(saturating.values(), others[len(terms) :], strict=True):
                is_tied = is_tied & ((x > lower + _ROUNDING) & (x < upper - _ROUNDING)).all(axis=0)
            is_broken = is_broken | is_tied
        return least, is_broken

    @cached_property
    def _parts(self) -> tuple[list[Expression], dict[Expression, tuple[float, float]], Program]:
        """The terms of sums, whose size sets the rounding error; what floating point can push to a bound."""
        terms: list[Expression] = []
        saturating: dict[Expression, tuple[float, float]] = {}
        for node in walk([self.margin]):
            op = node.op
            if op in ("add", "subtract", "sum", "mean"):
                terms += node.children
            elif op in ("exp", "expit"):
                saturating[node] = (0, 1 if op == "expit" else math.inf)
            elif op == "power":
                saturating[apply(np.abs, node) + apply(np.equal, node.children[0], 0)] = (0, math.inf)
            elif isinstance(node, Variable) and not node.integer:
                saturating[node] = node.span
        return terms, saturating, Program([self.condition, self.margin, *terms, *saturating])


def _has_atoms(node: Expression, parts: list[bool]) -> bool:
    if isinstance(node, Variable):
        return node.integer
    if node.op == "select" and all(part.varies for part in walk(node.children[:1])):
        return parts[0]
    return any(parts) or (node.varies and node.declaration.smoothness is not Smoothness.SMOOTH)


def unproven_preconditions(variable: Random, ranges: Ranges, *, joint: bool) -> list[Precondition]:
    """What the parameters of `variable` must meet, where their ranges do not prove it; plainest first."""
    preconditions = map(Precondition, _conditions(variable, ranges, joint))
    return [each for each in preconditions if not each.is_proven(ranges)]


def _conditions(variable: Random, ranges: Ranges, joint: bool) -> Iterator[Expression]:
    distribution = variable.distribution
    memo: dict[Expression, list[Expression]] = {}
    for argument in distribution.expressions:
        yield from fold(argument, lambda node, parts: _defined_if(node, parts, ranges), memo)
    for argument in distribution.base.arguments.values():
        has_poles = any(node.op == "divide" or node.declaration.domain for node in walk([argument]))
        if has_poles and (finite := Precondition(apply(np.abs, argument) < math.inf)).has_atoms:
            yield finite.condition
    for rule, _ in distribution.conditions(joint=joint):
        yield from rule.children if rule.op == "logical_and" else [rule]


def _defined_if(node: Expression, parts: list[list[Expression]], ranges: Ranges) -> list[Expression]:
    """Conditions for `node` to be a number, given those for each of its children."""
    if node.along or not node.children:
        return [_carried(node, position, each) for position, part in enumerate(parts) for each in part]
    first = node.children[0]
    if node.op == "where":
        then, otherwise = (where(first, c, 1) for c in parts[1]), (where(first, 1, c) for c in parts[2])
        return [*parts[0], *then, *otherwise]
    if node.op in ("logical_and", "logical_or"):
        # A side need not be defined where the other, being defined, settles the matter.
        def unless_settled(other: Expression, c: Expression) -> Expression:
            return where(other, c, 1) if node.op == "logical_and" else where(other, 1, c)

        left = parts[0] if parts[1] else [unless_settled(node.children[1], c) for c in parts[0]]
        return [*left, *(unless_settled(first, c) for c in parts[1])]
    own = []
    if node.declaration.domain is not None:
        lower, upper, _ = node.declaration.domain(*(range_of(child, ranges) for child in node.children))
        own = [first >= lower] * (lower > -math.inf) + [first <= upper] * (upper < math.inf)
    inherited = dict.fromkeys(condition for part in parts for condition in part)
    return [*inherited, *(c for c in own if not Precondition(c).is_proven(ranges))]


def _carried(node: Expression, position: int, condition: Expression) -> Expression:
    """A child's condition, for just those of its cells that `node` reads."""
    match node:
        case Stack():
            items = [condition if n == position else Constant(1) for n in range(len(node.dim))]
            return Stack(node.dim, items)
        case Select() if position == 0 and set(node.along) & set(condition.dims):
            if condition.op in INEQUALITIES and not condition.children[1].dims:
                left, bound = condition.children
                return condition.with_children([node.with_children([left, *node.keys]), bound])
            return node.with_children([condition, *node.keys])
        case Along() if node.dim in condition.dims:
            return Along("min", condition, node.dim)
    return condition
