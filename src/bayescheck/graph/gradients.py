"""Reverse-mode differentiation, which gives the gradient as more expressions."""

from collections.abc import Sequence

from bayescheck.graph.nodes import Constant, Expression, Variable, expand
from bayescheck.graph.traversal import dependence_on, walk


def gradients(expression: Expression, variables: Sequence[Variable]) -> list[Expression]:
    """The slope of the sum of all cells of `expression`, by each cell of each variable."""
    varies = dependence_on(variable.name for variable in variables)
    slopes: dict[Expression | str, Expression] = {}

    def key(node: Expression) -> Expression | str:
        return node.name if isinstance(node, Variable) else node

    slopes[key(expression)] = Constant(1)
    for node in reversed(list(walk([expression], descend=varies))):
        if node.children and node in slopes and varies(node):
            for child, slope in zip(node.children, node.gradient(slopes[node]), strict=True):
                if slope is not None and varies(child):
                    slopes[key(child)] = slopes[key(child)] + slope if key(child) in slopes else slope
    return [expand(slopes.get(variable.name, Constant(0)), variable.dims) for variable in variables]
