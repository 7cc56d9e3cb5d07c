"""The parts of a model that are linear in some of its variables."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bayescheck.graph import Array, Expression, Variable, fold, substitute, variables_in, walk, widest
from bayescheck.graph.program import Program
from bayescheck.model import Random, Requirement
from bayescheck.numeric.evaluate import Values
from bayescheck.numeric.propriety.states import expressions_of

_FREE, _LINEAR, _OTHER = range(3)


class LinearParts:
    """The largest expressions of `statements` that are linear in the variables `names`, given the others.

    The statements read those variables through these parts alone.
    """

    def __init__(self, statements: Sequence[Random | Requirement], names: Collection[str]) -> None:
        roots = [part for statement in statements for part in expressions_of(statement)]
        degrees: dict[Expression, int] = {}
        for root in roots:
            fold(root, lambda node, parts: _degree(node, parts, names), degrees)
        outer = walk(roots, descend=lambda node: degrees[node] == _OTHER)
        self.nodes = [node for node in outer if degrees[node] == _LINEAR]
        self.inputs = [Variable(f"part {number}", node.dims) for number, node in enumerate(self.nodes)]
        self.widest = widest(roots)
        self._statements, self._degrees = statements, degrees

    @cached_property
    def factors(self) -> tuple[str, ...]:
        """The variables in the products that are linear."""
        products = (n for n in walk(self.nodes) if n.op in ("multiply", "divide"))
        return variables_in(*(node for node in products if self._degrees[node] == _LINEAR))

    def values(self, state: Values) -> dict[str, Array]:
        return {own.name: x for own, x in zip(self.inputs, Program(self.nodes)(state), strict=True)}

    def changes(self, state: Values) -> Array:
        """All cells of all parts, less what they are where the variables are zero: (cells, batch)."""
        return np.concatenate([part.reshape(-1, part.shape[-1]) for part in self._changes(state)])

    def lifted(self) -> list[Random | Requirement]:
        """The statements, with each part replaced by its variable in `inputs`."""
        memo: dict[Expression, Expression] = dict(zip(self.nodes, self.inputs, strict=True))
        lift = partial(substitute, by_name={}, memo=memo)
        return [
            replace(each, distribution=each.distribution.mapped(lift))
            if isinstance(each, Random)
            else replace(each, condition=lift(each.condition))
            for each in self._statements
        ]

    @cached_property
    def _changes(self) -> Program:
        slopes: dict[Expression, Expression] = {}
        for node in walk(self.nodes, descend=lambda node: self._degrees[node] == _LINEAR):
            if self._degrees[node] == _LINEAR:
                slopes[node] = _without_offsets(node, slopes)
        return Program([slopes[node] for node in self.nodes])


def _degree(node: Expression, parts: list[int], names: Collection[str]) -> int:
    if isinstance(node, Variable):
        return _LINEAR if node.name in names else _FREE
    if (highest := max(parts, default=_FREE)) != _LINEAR:
        return highest
    return _LINEAR if node.linear_operands([part == _LINEAR for part in parts]) else _OTHER


def _without_offsets(node: Expression, slopes: dict[Expression, Expression]) -> Expression:
    """A linear node with its constant terms zeroed, as subtracting them afterwards would cost digits."""
    linear = node.linear_operands([child in slopes for child in node.children])
    return node.with_children(
        [slopes.get(child, child * 0 if at in linear else child) for at, child in enumerate(node.children)]
    )
