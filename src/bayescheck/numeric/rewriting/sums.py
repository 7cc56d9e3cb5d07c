"""Sum the terms of a log density with as little work as possible.

Weights are pushed down through sums, differences and selections, the way gradients are, until they meet
a node that is not linear. Rows that share such a node then cost one multiplication between them.
"""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import cast

import numpy as np

from bayescheck.graph import Expression, Select, as_expression, sum_along, times, walk
from bayescheck.graph.traversal import fixed_value
from bayescheck.numeric.densities import Term
from bayescheck.numeric.rewriting.simplify import Simplifier

type Varies = Callable[[Expression], bool]


def summed(terms: Iterable[Term], simplify: Simplifier | None = None) -> Expression:
    """The sum of the terms over all of their cells, constants included."""
    simplify = simplify or Simplifier()
    parts = summands(terms, simplify, with_constants=True)
    return simplify(add_up(sum_along(part, part.dims) for part in parts))


def summands(
    terms: Iterable[Term],
    simplify: Simplifier,
    varies: Varies = attrgetter("varies"),
    *,
    with_constants: bool = False,
) -> list[Expression]:
    """Expressions whose cells add up to the terms; without `with_constants`, up to what does not vary."""
    return [
        simplify(times(*pair))
        for pair in weighted_parts(terms, simplify, varies, with_constants=with_constants)
    ]


def weighted_parts(
    terms: Iterable[Term],
    simplify: Simplifier,
    varies: Varies = attrgetter("varies"),
    *,
    with_constants: bool = False,
) -> Iterator[tuple[Expression, Expression]]:
    """Each node past which the weights cannot be pushed, after its weight."""
    weights: dict[Expression, Expression] = {}

    def give(node: Expression, weight: Expression) -> None:
        if with_constants or varies(node):
            weights[node] = simplify(weights[node] + weight if node in weights else weight)

    for term in terms:
        node = simplify(term.expression)
        give(node, sum_along(term.weight, [dim for dim in term.dims if dim not in node.dims]))
    for node in reversed(list(walk(list(weights), descend=varies))):
        if node in weights:
            shares = _linear_shares(weights[node], node, varies) if varies(node) else []
            for child, weight in shares:
                give(child, weight)
            if not shares:
                yield weights[node], node


def add_up(parts: Iterable[Expression]) -> Expression:
    return as_expression(sum(parts))


def _linear_shares(
    weight: Expression, node: Expression, varies: Varies
) -> list[tuple[Expression, Expression]]:
    """Each child with its weight, if `node` is linear in those that vary."""
    positions = node.linear_operands(list(map(varies, node.children)))
    is_moved = node.op != "expand" and (node.carried or node.op in ("scatter", "matrix product"))
    if not positions or (is_moved and not _is_free_to_move(weight, node)):
        return []
    slopes = node.gradient(weight)
    return [(node.children[at], cast(Expression, slopes[at])) for at in positions]


def _is_free_to_move(weight: Expression, node: Expression) -> bool:
    """Whether the weights can be moved once and for all, and no NaN is picked or left out on the way."""
    if weight.varies or node.op == "where" or (node.carried and not node.moves_cells):
        return False
    return not (isinstance(node, Select) and np.isnan(fixed_value(node.positions)).any())
