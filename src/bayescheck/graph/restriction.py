"""Cut an expression down to chosen cells."""

from collections.abc import Mapping

import numpy as np

from bayescheck.graph.dims import Array, Dim, merged_dims
from bayescheck.graph.nodes import Constant, Expression, expand
from bayescheck.graph.selection import Select
from bayescheck.graph.traversal import fold


def restrict(root: Expression, picks: Mapping[Dim, Array], onto: Dim) -> Expression:
    """The cells at positions `picks`, laid along the one dim `onto`.

    The selection is pushed down to the data, so that the cells left out are never computed.
    """

    def passes_through(node: Expression) -> bool:
        whole = node.kept if isinstance(node, Select) else node.along
        return (
            bool(node.children) and not picks.keys().isdisjoint(node.dims) and picks.keys().isdisjoint(whole)
        )

    def restricted(node: Expression, children: list[Expression]) -> Expression:
        along = tuple(dim for dim in node.dims if dim in picks)
        kept = tuple(dim for dim in node.dims if dim not in picks)
        if not along:
            return node
        if isinstance(node, Constant):
            ordered = np.transpose(node.value, [node.dims.index(dim) for dim in along + kept])
            return Constant(ordered[tuple(picks[dim] for dim in along)], (onto, *kept), node.name)
        if not passes_through(node):
            return Select(node, along, [Constant(dim.values[picks[dim]], (onto,)) for dim in along])
        if node.op == "expand":
            return expand(children[0], merged_dims(children[0].dims, kept))
        if isinstance(node, Select):
            return Select(node.source, node.along, children[1:])
        return node.with_children(children)

    return fold(root, restricted, descend=passes_through)
