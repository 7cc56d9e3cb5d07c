"""Find which cells of an expression depend on which cells of a plate."""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from bayescheck.expressions import (
    Apply,
    Array,
    Constant,
    Expression,
    Reduce,
    Select,
    Variable,
    fold,
    shape_of,
)
from bayescheck.numeric.evaluate import aligner, kernel_for

NO_LANE = -1


class Lanes:
    """Given the lane of each cell of some variables, finds the one lane that each cell depends on.

    In place of a batch, each node gets the least lane under it and minus the greatest: both are minima.
    """

    def __init__(self, lanes: Mapping[str, Array]) -> None:
        self._lanes = lanes
        self._memo: dict[Expression, Array] = {}

    def __call__(self, expression: Expression) -> Array | None:
        """The lane of each cell, or NO_LANE; None if a cell depends on several."""
        least, negated = np.moveaxis(fold(expression, self._visit, self._memo), -1, 0)
        if np.any(least < -negated):
            return None
        return np.where(np.isfinite(least), least, NO_LANE).astype(np.intp)

    def _visit(self, node: Expression, parts: list[Array]) -> Array:
        return np.broadcast_to(self._extremes(node, parts), (*shape_of(node.dims), 2))

    def _extremes(self, node: Expression, parts: list[Array]) -> Array:
        match node:
            case Variable() if node.name in self._lanes:
                return self._lanes[node.name][..., None] * np.array([1.0, -1.0])
            case Variable() | Constant():
                return np.full(2, np.inf)
            case Reduce():
                return parts[0].min(axis=node.operand.dims.index(node.dim))
            case Select() if all(isinstance(key, Constant) for key in node.keys):
                keys = [key.value[..., None] for key in node.keys if isinstance(key, Constant)]
                return np.nan_to_num(kernel_for(node)(parts[0], *keys), nan=np.inf, posinf=np.inf)
            case Select():
                anywhere = parts[0].min(axis=tuple(map(node.source.dims.index, node.along)))
                dims, parts = [node.kept, *(key.dims for key in node.keys)], [anywhere, *parts[1:]]
            case Apply():
                dims = [child.dims for child in node.children]
            case _:
                return kernel_for(node)(*parts)
        return reduce(
            np.minimum, (aligner(own, node.dims)(part) for own, part in zip(dims, parts, strict=True))
        )
