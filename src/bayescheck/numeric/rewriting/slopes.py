"""A log density in the form that is cheapest to differentiate, and what its shape proves.

Walls are dropped and digits are given up, so this form may steer a proposal but must never judge one.
"""

from collections.abc import Iterable, Sequence
from itertools import permutations

from bayescheck.graph import (
    Expression,
    Operand,
    Variable,
    dependence_on,
    is_number,
    operands_of,
    range_of,
    sum_along,
    walk,
)
from bayescheck.graph.gradients import gradients
from bayescheck.graph.ops.elementwise import softplus
from bayescheck.graph.products import MatrixProduct
from bayescheck.numeric.densities import Term
from bayescheck.numeric.rewriting.simplify import Simplifier, log_expit_tail
from bayescheck.numeric.rewriting.sums import add_up, summands, weighted_parts


class RoughSimplifier(Simplifier):
    def _barrier(self, condition: Expression) -> Operand:
        return 0

    def _impossible_as_minus_infinity(self, logs: Expression) -> Operand:
        return logs

    def _multiply(self, a: Expression, b: Expression) -> Operand:
        return -b if is_number(a, -1) else -a if is_number(b, -1) else super()._multiply(a, b)

    def _add(self, a: Expression, b: Expression) -> Operand:
        for first, second in ((a, b), (b, a)):
            if second.op == "negative":
                return first - second.children[0]
        return super()._add(a, b)

    def _subtract(self, a: Expression, b: Expression) -> Operand:
        """Undo `_log` of an expit, so that log p and log(1 - p) share one softplus."""
        if (
            a.op != "minimum"
            or not is_number(a.children[1], 0)
            or b is not self(log_expit_tail(x := a.children[0]))
        ):
            return super()._subtract(a, b)
        return -softplus(x.children[0]) if x.op == "negative" else x - softplus(x)

    def _rewritten(self, node: Expression) -> Expression | None:
        if node.op in ("sum", "scatter", "matrix product") and node.children[0].op == "negative":
            return -node.with_children([node.children[0].children[0], *node.children[1:]])
        if isinstance(node, MatrixProduct) and node.varies:
            operand, matrix = node.children
            for x, factor in permutations(operands_of(operand, "multiply"), 2):
                if not factor.varies and set(factor.dims) <= set(node.along):
                    return node.with_children([x, matrix * factor])
        return super()._rewritten(node)


def slopes_of(terms: Iterable[Term], variables: Sequence[Variable]) -> list[Expression]:
    """The gradient of the sum of the terms by each variable."""
    simplify = RoughSimplifier()
    parts = summands(terms, simplify, dependence_on(variable.name for variable in variables))
    total = simplify(add_up(sum_along(part, part.dims) for part in parts))
    return list(map(simplify, gradients(total, variables)))


def is_concave(terms: Iterable[Term]) -> bool:
    """Whether the terms are shown to sum to a concave function, which then has one mode.

    Each part must be linear, or a convex op on something linear with a weight that is never positive.
    """
    terms = list(terms)
    if any(node.op == "barrier" and node.varies for node in walk(term.expression for term in terms)):
        return False

    def is_linear(root: Expression) -> bool:
        nodes = (node for node in walk([root]) if node.varies and node.children)
        return all(node.linear_operands([child.varies for child in node.children]) for node in nodes)

    def is_concave_part(weight: Expression, node: Expression) -> bool:
        bends_down = node.declaration.is_convex and range_of(weight).upper <= 0
        return is_linear(node.children[0] if bends_down else node)

    return all(is_concave_part(*pair) for pair in weighted_parts(terms, RoughSimplifier()))
