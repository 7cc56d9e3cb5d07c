"""Replace the rows of a regression by a few that have the same sum of squares, whatever the held values.

That can be done once for all states where the held unknowns only scale whole columns, or the sd of whole
classes of rows. The new rows are the triangular factor of the old: a few for each group, and a few more.
"""

from collections.abc import Callable
from itertools import compress, product

import numpy as np

from bayescheck.conjugacy.columns import Columns, stacked
from bayescheck.conjugacy.links import Link, NoLink
from bayescheck.conjugacy.regression import Stacks
from bayescheck.graph import (
    Apply,
    Array,
    Constant,
    Dims,
    Expression,
    Select,
    cell_count,
    expand,
    fold,
    merged_dims,
    shape_of,
)
from bayescheck.graph.dependence import NONE
from bayescheck.numeric.evaluate import Values, constant_value

type Separated = dict[Expression, Expression]
"""A sum of products: each key is a single number that may vary, and its value is constant."""

_ZERO, _ONE = Constant(0), Constant(1)
_FEW_CELLS = 3
_MOST_FACTORS = 12


class CompressedRows:
    """Call it for a table, (columns and then the response, rows, batch), and the weight of each row."""

    def __init__(
        self,
        error: Link,
        sigma: Expression,
        dims: Dims,
        counts: Array,
        groups: Array,
        local: int,
        table_of: Callable[[Link], Array],
    ) -> None:
        """`table_of` gives the table of a constant link, whose first `local` columns differ by group."""
        links, sds = _by_factor(error), _separated(sigma, {})
        multiples = stacked(Columns(list(sds.values()), dims)({})).reshape(len(sds), -1)
        table = np.stack([table_of(link)[..., 0] for link in links.values()], axis=1)
        is_finite = np.isfinite(table).all() and np.isfinite(multiples).all()
        if not is_finite or np.any(np.count_nonzero(multiples, axis=0) != 1):
            raise NoLink
        # A factor that no row has may be anything, even NaN.
        is_read = table.any(axis=(0, 2)) | (np.arange(len(links)) == 0)
        factors, table = list(compress(links, is_read)), table[:, is_read]
        is_used = table.any(axis=2)
        weights, classes = counts / multiples.sum(axis=0) ** 2, np.abs(multiples).argmax(axis=0)
        columns, local = table[is_used], int(is_used[:local].sum())
        parts = [
            _shortened(columns[:, own], weights[own], groups[own], local)
            for own in (classes == each for each in range(len(sds)))
        ]
        columns, weights, self.groups = (np.concatenate(arrays, -1) for arrays in zip(*parts, strict=True))
        self._classes = np.repeat(np.arange(len(sds)), [len(part[1]) for part in parts])
        self._weights, self._basis = weights[:, None], np.zeros((len(table), len(weights), len(factors)))
        self._basis.swapaxes(1, 2)[is_used] = columns
        self._factors = Columns([*factors, *(sd**-2 for sd in sds)], ())

    def __call__(self, values: Values) -> tuple[Array, Array]:
        factors, count = self._factors(values), self._basis.shape[2]
        precisions = stacked(factors[count:])
        precisions = precisions if len(precisions) == 1 else precisions[self._classes]
        return self._basis @ stacked(factors[:count]), self._weights * precisions


def _shortened(columns: Array, weights: Array, groups: Array, local: int) -> tuple[Array, Array, Array]:
    """The columns, weights and groups of rows with the same weighted products; the old ones, if fewer."""
    width, present = len(columns), np.unique(groups[groups != NONE])
    if not width or len(weights) <= local * len(present) + width - local:
        return columns, weights, groups
    stacks = Stacks(np.where(groups == NONE, NONE, np.searchsorted(present, groups)), len(present))
    table = stacks.filled([np.vstack([columns, np.zeros(len(weights))])[..., None]])
    precisions, slopes, _ = stacks.orthogonalise(table, stacks.filled([weights[:, None]]), local)
    rows = [
        np.vstack([np.zeros((j, slope.shape[1])), np.ones(slope.shape[1]), slope[:-1, :, 0]])
        for j, slope in enumerate(slopes)
    ]
    weights = np.concatenate(precisions)[:, 0]
    groups, kept = np.append(np.tile(present, local), np.full(width - local, NONE)), weights > 0
    return np.hstack(rows)[:, kept], weights[kept], groups[kept]


def _by_factor(link: Link) -> dict[Expression, Link]:
    """The link as a sum of constant links, each times a single number."""
    if any(term.cell.varies or term.power.varies for term in link.terms):
        raise NoLink
    memo: dict[Expression, Separated] = {}
    offset, scales = _separated(link.offset, memo), [_separated(term.scale, memo) for term in link.terms]
    pairs = list(zip(link.terms, scales, strict=True))
    return {
        factor: Link(
            offset.get(factor, _ZERO),
            tuple(t._replace(scale=own[factor]) for t, own in pairs if factor in own),
        )
        for factor in dict.fromkeys([_ONE, *(factor for part in (offset, *scales) for factor in part)])
    }


def _separated(expression: Expression, memo: dict[Expression, Separated]) -> Separated:
    return fold(expression, _visit, memo, descend=lambda n: n.varies and cell_count(n.dims) > _FEW_CELLS)


def _visit(node: Expression, parts: list[Separated]) -> Separated:
    if not node.varies:
        return {_ONE: node}
    if cell_count(node.dims) <= _FEW_CELLS:
        return _cell_by_cell(node)
    wide = [at for at, child in enumerate(node.children) if child.dims]
    if linear := node.linear_operands([child.varies for child in node.children]):
        factors = dict.fromkeys(factor for at in linear for factor in parts[at])
        found = {
            factor: _share_of(node, {at: parts[at].get(factor, _ZERO) for at in linear}) for factor in factors
        }
    elif node.op == "multiply" or (node.op == "divide" and len(parts[1]) == 1):
        found = {
            f if g is _ONE else node.with_children([f, g]): _share_of(node, {0: a, 1: b})
            for (f, a), (g, b) in product(parts[0].items(), parts[1].items())
        }
    elif isinstance(node, Apply) and len(wide) == 1 and _is_a_choice(parts[wide[0]]):
        before, after = node.children[: wide[0]], node.children[wide[0] + 1 :]
        found = {node.with_children([*before, f, *after]): is_here for f, is_here in parts[wide[0]].items()}
    else:
        raise NoLink
    if len(found) > _MOST_FACTORS:
        raise NoLink
    return found


def _is_a_choice(separated: Separated) -> bool:
    """Whether each cell is just one of the factors, so that a function of it is one of theirs."""
    dims = merged_dims(*(share.dims for share in separated.values()))
    shares = np.array([constant_value(share, dims) for share in separated.values()])
    return bool(np.isin(shares, (0, 1)).all() and np.all(shares.sum(axis=0) == 1))


def _share_of(node: Expression, constants: dict[int, Expression]) -> Expression:
    """The node with constants in place of some children."""
    children = enumerate(node.children)
    return node.with_children([expand(constants[at], x.dims) if at in constants else x for at, x in children])


def _cell_by_cell(node: Expression) -> Separated:
    if not node.dims:
        return {node: _ONE}
    shape, found = shape_of(node.dims), {}
    for place, is_here in zip(np.ndindex(shape), np.eye(cell_count(node.dims)), strict=True):
        keys = [Constant(dim.values[at]) for dim, at in zip(node.dims, place, strict=True)]
        cell: Expression = Select(node, node.dims, keys)
        found[cell] = Constant(is_here.reshape(shape), node.dims)
    return dict(found)
