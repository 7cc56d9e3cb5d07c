"""The link matcher: how a parameter depends on chosen unknowns, through any derived variables.

It rewrites an expression as `offset + sum(scale * unknown[cell] ** power)`, where `offset`, `scale`, `cell`
and `power` are expressions in the data and the other variables. Identity, scaling, affine maps and selection
are all of this form. A power of NaN marks the cells and states in which the form does not hold after all.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from bayescheck.conjugacy.cells import Cells
from bayescheck.distributions.constraints import Simplex
from bayescheck.graph import (
    Along,
    Constant,
    Dim,
    Dims,
    Expression,
    Operand,
    Variable,
    apply,
    expand,
    fold,
    merged_dims,
    range_of,
    where,
)
from bayescheck.graph.matrices import identity, moved

_ZERO, _ONE = Constant(0), Constant(1)
_MOST_TERMS = 500


def equal(a: Operand, b: Operand) -> Expression:
    return apply(np.equal, a, b)


class NoLink(Exception):
    """An expression is not of the form that a conjugate rule, or another exact method, needs."""


class Monomial(NamedTuple):
    """`scale * unknown[cell] ** power`."""

    scale: Expression
    cell: Expression
    power: Expression
    summed: Dims = ()
    """Dims of its own, over which the term is summed."""


class Link(NamedTuple):
    offset: Expression
    terms: tuple[Monomial, ...] = ()

    def scaled(self, change: Callable[[Expression], Expression]) -> "Link":
        offset = self.offset if self.offset is _ZERO else change(self.offset)
        return Link(offset, tuple(term._replace(scale=change(term.scale)) for term in self.terms))

    def single(self) -> Monomial:
        """The terms as one, which holds where they read no more than one cell between them."""
        if any(term.summed for term in self.terms):
            raise NoLink
        return reduce(_either, self.terms) if self.terms else _ABSENT


_ABSENT = Monomial(_ZERO, _ZERO, _ONE)


def _either(a: Monomial, b: Monomial) -> Monomial:
    only_b = equal(a.scale, 0)
    holds = only_b | equal(b.scale, 0) | (equal(a.cell, b.cell) & equal(a.power, b.power))
    # Where it does not hold, the scales must not cancel: a scale of zero says that nothing is read.
    scale = where(holds, a.scale + b.scale, 1)
    power = where(holds, where(only_b, b.power, a.power), np.nan)
    return Monomial(scale, where(only_b, b.cell, a.cell), power)


class Matcher:
    """Call it on an expression to get its link to `cells`, or NoLink."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._is_signed = any(variable.node.span[0] < 0 for variable in cells.variables.values())
        self._links: dict[Expression, Link | None] = {}

    def __call__(self, expression: Expression) -> Link:
        link = fold(expression, self._visit, self._links)
        if link is None:
            raise NoLink
        return link

    def _visit(self, node: Expression, parts: list[Link | None]) -> Link | None:
        if isinstance(node, Variable) and node.name in self._cells.slices:
            return Link(_ZERO, (Monomial(_ONE, Constant(self._cells.numbers(node.name), node.dims), _ONE),))
        if (undone := _undone(node)) is not None:
            return fold(undone, self._visit, self._links)
        if node.op == "sum" and self._is_whole_simplex(node.children[0], *node.along):
            return Link(expand(_ONE, node.dims))
        links = [part for part in parts if part is not None]
        if len(links) < len(parts):
            return None
        if not any(link.terms for link in links):
            return Link(node)
        try:
            link = _combined(node, links)
        except NoLink:
            return None
        # Powers of a number that may be negative do not compose: sqrt(x ** 2) is not x.
        is_raised = any(term.power is not _ONE for term in link.terms)
        return None if len(link.terms) > _MOST_TERMS or (is_raised and self._is_signed) else link

    def _is_whole_simplex(self, node: Expression, dim: Dim) -> bool:
        while node.op in ("select", "expand") and dim in node.children[0].dims and dim not in node.along:
            if any(dim in key.dims for key in node.children[1:]):
                return False
            node = node.children[0]
        variable = self._cells.variables.get(node.name) if isinstance(node, Variable) else None
        return variable is not None and isinstance(variable.support, Simplex) and variable.support.dim is dim


def _undone(node: Expression) -> Expression | None:
    """The x of `invlogit(logit(x))` or `exp(log(x))`, if it is always within the inner function's domain.

    An offset inside, as in `exp(log(x) + offset)`, comes out as a factor.
    """
    inner = node.children[0] if node.children else node
    if (node.op, inner.op) == ("exp", "add"):
        plain = [apply(np.exp, part) for part in inner.children]
        a, b = map(_undone, plain)
        if a is None and b is None:
            return None
        return (plain[0] if a is None else a) * (plain[1] if b is None else b)
    if (node.op, inner.op) not in (("expit", "logit"), ("exp", "log")):
        return None
    lower, upper, _ = range_of(inner.children[0])
    return inner.children[0] if lower >= 0 and (inner.op == "log" or upper <= 1) else None


def _combined(node: Expression, links: list[Link]) -> Link:
    a, b = links[0], links[-1]
    match node.op:
        case "add":
            return _added(a, b)
        case "subtract":
            return _added(a, b.scaled(np.negative))
        case "negative":
            return a.scaled(np.negative)
        case "multiply" if not (a.terms and b.terms):
            varying, factor = (a, b.offset) if a.terms else (b, a.offset)
            return varying.scaled(lambda part: part * factor)
        case "divide" if not b.terms:
            return a.scaled(lambda part: part / b.offset)
        case "divide" if not a.terms:
            return _raised(b, Constant(-1)).scaled(lambda part: a.offset * part)
        case "power" if not b.terms:
            return _raised(a, b.offset)
        case "sqrt":
            return _raised(a, Constant(0.5))
        case "square":
            return _raised(a, Constant(2))
        case "expand":
            return a
        case "sum":
            return _summed(a, *node.along)
        case "mean":
            return _summed(a, *node.along).scaled(lambda part: part / len(node.along[0]))
        case "solve" if not a.terms:
            spread = Link(b.offset, tuple(_one_cell_along(term, node.along[-1]) for term in b.terms))
            return spread.scaled(lambda part: node.with_children([a.offset, part]))
        case "where" if not a.terms:
            return _chosen(links[1:], lambda branches: where(a.offset, *branches))
        case "stack":
            return _chosen(links, node.with_children)
        case "select" if not any(link.terms for link in links[1:]):
            return _chosen([a], lambda items: node.with_children([items[0], *node.children[1:]]))
    raise NoLink


def _added(a: Link, b: Link) -> Link:
    terms: dict[tuple[object, ...], Monomial] = {}
    for term in a.terms + b.terms:
        twin = terms.get(term[1:])
        terms[term[1:]] = term if twin is None else term._replace(scale=twin.scale + term.scale)
    offset = a.offset if b.offset is _ZERO else b.offset if a.offset is _ZERO else a.offset + b.offset
    return Link(offset, tuple(terms.values()))


def _raised(link: Link, exponent: Expression) -> Link:
    term = link.single()
    is_absent = equal(term.scale, 0)
    holds = equal(link.offset, 0) & (term.scale > 0)
    scale = where(is_absent, 0, where(holds, term.scale**exponent, 1))
    power = where(holds, term.power * exponent, np.nan)
    return Link(where(is_absent, link.offset**exponent, 0), (Monomial(scale, term.cell, power),))


def _chosen(links: Sequence[Link], choose: Callable[[list[Expression]], Expression]) -> Link:
    """The link of an operation that only picks among cells: it picks among the parts of the form alike."""
    plain = [[term for term in link.terms if not term.summed] for link in links]
    rows = [list(row) for row in zip_longest(*plain, fillvalue=_ABSENT)]
    for position, link in enumerate(links):
        for term in link.terms:
            if term.summed:
                rows.append([term if other == position else _ABSENT for other in range(len(links))])
    terms = (
        Monomial(
            choose([term.scale for term in row]),
            choose([term.cell for term in row]),
            _ONE if all(term.power is _ONE for term in row) else choose([term.power for term in row]),
            merged_dims(*(term.summed for term in row)),
        )
        for row in rows
    )
    has_offset = any(link.offset is not _ZERO for link in links)
    return Link(choose([link.offset for link in links]) if has_offset else _ZERO, tuple(terms))


def _summed(link: Link, dim: Dim) -> Link:
    # The sum gets a dim of its own, since the result may be broadcast along `dim` again.
    own = Dim(dim.name, dim.labels)
    return Link(Along("sum", link.offset, dim), tuple(_summed_term(term, dim, own) for term in link.terms))


def _summed_term(term: Monomial, dim: Dim, own: Dim) -> Monomial:
    scale, cell, power = (moved(part, {dim: own}) for part in term[:3])
    return Monomial(scale, cell, power, (*term.summed, own))


def _one_cell_along(term: Monomial, dim: Dim) -> Monomial:
    """The same term, with only its scale along `dim`, so that a matrix can be applied to that alone."""
    if dim not in merged_dims(term.cell.dims, term.power.dims):
        return term
    term = _summed_term(term, dim, own := Dim(dim.name, dim.labels))
    return term._replace(scale=term.scale * identity(dim, own))
