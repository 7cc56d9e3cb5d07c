"""Cut an expression down to chosen cells."""

from collections.abc import Mapping

import numpy as np

from bayescheck.expressions.nodes import (
    Array,
    Constant,
    Dim,
    Expand,
    Expression,
    Select,
    Stack,
    Variable,
    expand,
    merged_dims,
)
from bayescheck.expressions.traversal import fold


def restrict(root: Expression, picks: Mapping[Dim, Array], onto: Dim) -> Expression:
    """The cells at positions `picks`, laid along the one dim `onto`.

    The selection is pushed down to the data, so that the cells left out are never computed.
    """

    def passes_through(node: Expression) -> bool:
        if not any(dim in picks for dim in node.dims) or isinstance(node, Constant | Variable):
            return False
        if isinstance(node, Select):
            return not any(dim in picks for dim in node.kept)
        return not (isinstance(node, Stack) and node.dim in picks) and getattr(node, "dim", None) not in picks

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
        if isinstance(node, Expand):
            return expand(children[0], merged_dims(children[0].dims, kept))
        if isinstance(node, Select):
            return Select(node.source, node.along, children[1:])
        return node.with_children(children)

    return fold(root, restricted, descend=passes_through)
