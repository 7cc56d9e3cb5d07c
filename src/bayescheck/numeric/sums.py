"""Sum the terms of a log density with as little work as possible.

Weights are pushed down through sums, differences and selections, the way gradients are, until they meet
a node that is not linear. Rows that share such a node then cost one multiplication between them.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from bayescheck.expressions import (
    Apply,
    Constant,
    Dim,
    Expand,
    Expression,
    Reduce,
    Select,
    Stack,
    Variable,
    as_expression,
    cell_count,
    fold,
    shape_of,
    walk,
)
from bayescheck.numeric.densities import Term
from bayescheck.numeric.evaluate import constant_value
from bayescheck.numeric.simplify import Simplifier, times

type Weighted = tuple[Expression, Expression]
"""A weight and a node: their product, summed over the node's dims."""


def dependence_on(names: Iterable[str] | None) -> Callable[[Expression], bool]:
    """A test of whether an expression depends on these variables, or on any if None."""
    wanted = None if names is None else set(names)
    memo: dict[Expression, bool] = {}

    def depends(node: Expression, parts: list[bool]) -> bool:
        return wanted is None or node.name in wanted if isinstance(node, Variable) else any(parts)

    return lambda expression: fold(expression, depends, memo)


def summed(terms: Iterable[Term], simplify: Simplifier | None = None) -> Expression:
    """The sum of the terms over all of their cells, constants included."""
    simplify = simplify or Simplifier()
    parts = summands(terms, dependence_on(None), simplify, with_constants=True)
    return simplify(add_up(sum_along(part, part.dims) for part in parts))


def summands(
    terms: Iterable[Term],
    varies: Callable[[Expression], bool],
    simplify: Simplifier,
    *,
    with_constants: bool = False,
) -> list[Expression]:
    """Expressions whose cells add up to the terms; without `with_constants`, up to what does not vary."""
    weights: dict[Expression, Expression] = {}

    def give(node: Expression, weight: Expression, dims: Iterable[Dim]) -> None:
        if with_constants or varies(node):
            weight = sum_along(weight, [dim for dim in dims if dim not in node.dims])
            weights[node] = simplify(weights[node] + weight if node in weights else weight)

    for term in terms:
        give(simplify(term.expression), term.weight, term.dims)
    parts = []
    for node in reversed(list(walk(list(weights), descend=varies))):
        if node not in weights:
            continue
        shares = list(_linear_shares(weights[node], node, varies)) if varies(node) else []
        for weight, child in shares:
            give(child, weight, node.dims if isinstance(node, Apply | Expand) else weight.dims)
        if not shares:
            parts.append(simplify(Apply(times, [weights[node], node])))
    return parts


def add_up(parts: Iterable[Expression]) -> Expression:
    return as_expression(sum(parts))


def sum_along(expression: Expression, dims: Iterable[Dim]) -> Expression:
    for dim in dims:
        expression = Reduce("sum", expression, dim) if dim in expression.dims else len(dim) * expression
    return expression


def _linear_shares(
    weight: Expression, node: Expression, varies: Callable[[Expression], bool]
) -> Iterator[Weighted]:
    """The weight of each child, if `node` is linear in those that vary."""
    first, last = node.children[:1], node.children[-1:]
    match node:
        case Expand() | Reduce(op="sum"):
            yield weight, node.operand
        case Apply(op="add"):
            yield from ((weight, child) for child in node.children)
        case Apply(op="subtract" | "negative"):
            yield from ((weight, child) for child in node.children[:-1])
            yield -weight, last[0]
        case Apply(op="multiply" | "times") if not varies(first[0]):
            yield weight * first[0], last[0]
        case Apply(op="multiply" | "divide") if not varies(last[0]):
            yield node.function(weight, last[0]), first[0]
        case Select() if isinstance(weight, Constant) and not any(map(varies, node.keys)):
            yield from _scattered(weight, node)
        case Stack() if isinstance(weight, Constant):
            for cells, item in zip(constant_value(weight, node.dims), node.children, strict=True):
                yield Constant(cells, node.dims[1:]), item


def _scattered(weight: Constant, node: Select) -> Iterator[Weighted]:
    """Add up the weights that fall on each cell of the source."""
    if not all(isinstance(key, Constant) for key in node.keys):
        return
    source = node.source
    numbering = Constant(np.arange(cell_count(source.dims)).reshape(shape_of(source.dims)), source.dims)
    cells = constant_value(Select(numbering, node.along, node.keys), node.dims).ravel()
    if not np.isnan(cells).any():
        totals = np.bincount(
            cells.astype(int), constant_value(weight, node.dims).ravel(), numbering.value.size
        )
        yield Constant(totals.reshape(numbering.value.shape), source.dims), source
