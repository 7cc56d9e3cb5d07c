"""Reductions within groups, such as `mean(p, row, by=group)`."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from bayescheck.errors import BadInput, Place
from bayescheck.graph import Along, Array, Constant, Dim, Expression, Select, cell_count, shape_of, where
from bayescheck.graph.declarations import ALONG_A_DIM
from bayescheck.graph.ops.functions import Pool

_MOST_PADDING = 4


@dataclass(frozen=True)
class Groups(Pool):
    """A pool for each group. `grouping` holds each row's place along each dim of groups."""

    grouping: dict[Dim, Array]
    place: Place

    def apply(self, op: str, x: Expression) -> Expression:
        return _reduce_by(op, x, self.dim, self.grouping, self.place)

    def spread(self, reduced: Expression) -> Expression:
        keys = [Constant(group.values[at], (self.dim,)) for group, at in self.grouping.items()]
        return Select(reduced, tuple(self.grouping), keys)


def _reduce_by(
    op: str, operand: Expression, dim: Dim, grouping: dict[Dim, Array], place: Place
) -> Expression:
    """Reduce along `dim` within each group.

    The rows are gathered into a padded array with a line for each group. Where sizes differ widely, groups of
    like size share an array, so that the cost grows with the rows and not with rows times groups.
    """
    groups = tuple(grouping)
    cells = np.ravel_multi_index(tuple(grouping.values()), shape_of(groups))
    sizes = np.bincount(cells, minlength=cell_count(groups))
    if ALONG_A_DIM[op].neutral is None and not sizes.all():
        empty = np.unravel_index(np.argmin(sizes), shape_of(groups))
        labels = " and ".join(f"`{g.name}` {g.labels[at]}" for g, at in zip(groups, empty, strict=True))
        problem = f"no `{dim.name}` has {labels}, so that group has no {op}."
        raise BadInput(problem, place, "Leave the label out, or give it a row.")
    order, starts = np.argsort(cells, kind="stable"), np.cumsum(sizes) - sizes
    is_even = sizes.max() * len(sizes) <= _MOST_PADDING * len(dim)
    size_classes = np.zeros(len(sizes)) if is_even else np.log(np.maximum(sizes, 1)) // np.log(_MOST_PADDING)
    result = None
    for size_class in np.unique(size_classes):
        is_chosen = size_classes == size_class
        chosen = np.flatnonzero(is_chosen)
        line = Dim(f"groups of {dim.name}", np.arange(len(chosen)))
        slot = Dim(f"{dim.name} in its group", np.arange(sizes[chosen].max(initial=1)))
        is_member = slot.labels < sizes[chosen, None]
        # Padding repeats the group's first row, which changes no minimum or maximum.
        rows = order.take(starts[chosen, None] + slot.labels * is_member, mode="clip")
        keys = {dim: Constant(dim.values[rows], (line, slot))}
        for group, positions in zip(groups, np.unravel_index(chosen, shape_of(groups)), strict=True):
            if group in operand.dims:
                keys[group] = Constant(group.values[positions], (line,))
        members = Select(operand, tuple(keys), list(keys.values()))
        reduced = _reduce_lines(op, members, Constant(is_member, (line, slot)), keys[dim])
        lines = np.maximum(np.cumsum(is_chosen) - 1, 0).reshape(shape_of(groups))
        spread = Select(reduced, (line,), [Constant(lines, groups)])
        is_here = Constant(is_chosen.reshape(shape_of(groups)), groups)
        result = spread if result is None else where(is_here, spread, result)
    return cast(Expression, result)


def _reduce_lines(op: str, members: Expression, is_member: Constant, labels: Constant) -> Expression:
    line, slot = is_member.dims
    if op in ("argmin", "argmax"):
        return Select(labels, (slot,), [Along(op, members, slot)])
    if op in ("min", "max") or is_member.value.all():
        return Along(op, members, slot)
    if op == "mean":
        return _reduce_lines("sum", members, is_member, labels) / Constant(is_member.value.sum(1), (line,))
    return Along(op, where(is_member, members, ALONG_A_DIM[op].neutral), slot)
