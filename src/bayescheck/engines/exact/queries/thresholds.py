"""Expressions that depend on one continuous quantity only through comparisons, such as `0.4 < theta < 0.6`.

They are constant between a few cut points. Undoing the arithmetic around the quantity finds the cuts, a value
from each region gives the expression there, and the distribution function gives the region's probability.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from bayescheck.conjugacy.columns import Columns, reported
from bayescheck.conjugacy.links import NoLink
from bayescheck.graph import (
    COMPARISONS,
    CONDITIONS,
    Apply,
    Array,
    Constant,
    Dims,
    Expression,
    Kernel,
    Operand,
    Variable,
    as_expression,
    expand,
    flattened,
    fold,
    rebuilt,
    shape_of,
    substitute,
    variables_in,
)
from bayescheck.numeric.careful.program import in_extended_numbers
from bayescheck.numeric.evaluate import Values

type _Cuts = tuple[Expression, list[Operand]]
"""A quantity, and the values of it at which a comparison may change."""

_FREE, _STEPPED, _VARYING = range(3)
_SUBJECT = "the subject"
_MOST_CUTS = 64
_TINY = 1e-290
_NEGLIGIBLE = 1e-12

# From a value of the function, and its other operand, to each x at which it takes that value or breaks.
_UNDO: dict[tuple[str, int], Callable[..., list[Operand]]] = {
    ("add", 0): lambda y, c: [y - c],
    ("add", 1): lambda y, c: [y - c],
    ("subtract", 0): lambda y, c: [y + c],
    ("subtract", 1): lambda y, c: [c - y],
    ("multiply", 0): lambda y, c: [y / c],
    ("multiply", 1): lambda y, c: [y / c],
    ("divide", 0): lambda y, c: [y * c],
    ("divide", 1): lambda y, c: [c / y, 0],
    ("power", 0): lambda y, c: [np.abs(y) ** (1 / c), -(np.abs(y) ** (1 / c)), 0],
    ("power", 1): lambda y, c: [np.log(y) / np.log(c)],
    ("negative", 0): lambda y: [-y],
    ("absolute", 0): lambda y: [y, -y],
    ("square", 0): lambda y: [np.sqrt(y), -np.sqrt(y)],
    ("sqrt", 0): lambda y: [y * y, 0],
    ("exp", 0): lambda y: [np.log(y)],
    ("log", 0): lambda y: [np.exp(y), 0],
    ("log1p", 0): lambda y: [np.expm1(y), -1],
    ("expit", 0): lambda y: [logit(y)],
    ("logit", 0): lambda y: [expit(y), 0, 1],
}


@dataclass(frozen=True)
class StepFunction:
    """Expressions that are constant while `subject` stays between two of the `cuts`."""

    expressions: Sequence[Expression]
    subject: Expression
    cuts: list[Operand]

    @classmethod
    def of(cls, expressions: Sequence[Expression], free: Container[str]) -> "StepFunction":
        """`free` names the enumerated variables. Equal nodes must be one node. NoLink if no match."""
        kinds: dict[Expression, int] = {}
        found: dict[Expression, list[Operand]] = {}

        def visit(node: Expression, parts: list[int]) -> int:
            if isinstance(node, Variable):
                return _FREE if node.name in free else _VARYING
            if node.op in CONDITIONS and _VARYING in parts:
                for subject, cuts in _compared(node, kinds):
                    found.setdefault(subject, []).extend(cuts)
                return _STEPPED
            kind = max(parts, default=_FREE)
            if kind == _STEPPED and node.along:
                raise NoLink
            return kind

        if max(fold(expression, visit, kinds) for expression in expressions) != _STEPPED or len(found) != 1:
            raise NoLink
        ((subject, cuts),) = found.items()
        if len(cuts) > _MOST_CUTS:
            raise NoLink
        return cls(expressions, subject, cuts)

    @np.errstate(all="ignore")
    def outcomes(
        self, dims: Dims, values: Values, cdf: Kernel, sf: Kernel, discrete: bool
    ) -> tuple[list[Array], Array]:
        """The expressions in each region and the regions' probabilities, each (regions, cells, batch)."""
        found = Columns(self.cuts, dims)(values)
        for cut, rounded in () if discrete else zip(self.cuts, found, strict=True):
            _decline_if_lost(expand(as_expression(cut), dims), rounded, values, cdf)
        cuts = np.nan_to_num(np.broadcast_arrays(*found), posinf=0, neginf=0)
        cuts = np.sort(np.round(cuts) if discrete else cuts, axis=0)
        outer = np.maximum(1, np.abs(cuts[[0, -1]]))
        points = [cuts[0] - outer[0], *(cuts[:-1] + cuts[1:]) / 2, cuts[-1] + outer[1]]
        edges = list(cuts)
        if discrete:
            # Each cut is a region of its own.
            points = [*(point for pair in zip(points, cuts, strict=False) for point in pair), points[-1]]
            edges = list(np.maximum.accumulate([edge for cut in cuts for edge in (cut - 1, cut)]))
        below, above = (np.array([function(edge) for edge in edges]) for function in (cdf, sf))
        between = np.where(below[1:] < 0.5, np.diff(below, axis=0), -np.diff(above, axis=0))
        replaced: dict[Expression, Expression] = {self.subject: Variable(_SUBJECT, dims)}
        stepped = [substitute(expression, {}, replaced) for expression in self.expressions]
        at_points = ({**values, _SUBJECT: x.reshape(*shape_of(dims), -1)} for x in points)
        results = [reported(stepped, dims, point) for point in at_points]
        by_expression = [np.array(np.broadcast_arrays(*each)) for each in zip(*results, strict=True)]
        return by_expression, np.concatenate([below[:1], np.maximum(between, 0), above[-1:]])


def _decline_if_lost(cut: Expression, rounded: Array, values: Values, cdf: Kernel) -> None:
    """NoLink if a cut such as exp(-800) has been rounded to an edge, past some of the probability."""
    edges = [np.abs(rounded) < _TINY, rounded > 1 / _TINY, np.abs(rounded - 1) < 1e-6]
    if not np.any(edges):
        return
    is_moved = in_extended_numbers(cut, values) != rounded.reshape(*shape_of(cut.dims), -1)
    if not is_moved.any():
        return
    low = np.select(edges, [-_TINY, 1 / _TINY, rounded - 2**-52])
    high = np.select(edges, [_TINY, np.inf, rounded + 2**-52])
    if np.any(flattened(is_moved, cut.dims) & (cdf(high) - cdf(low) > _NEGLIGIBLE)):
        raise NoLink


def _is_elementwise(node: Expression) -> bool:
    return isinstance(node, Apply)


def _compared(node: Expression, kinds: dict[Expression, int]) -> list[_Cuts]:
    if node.op not in COMPARISONS:
        return [_undone(child, [Constant(0)], kinds) for child in node.children if kinds[child] == _VARYING]
    varying, other = sorted(node.children, key=kinds.__getitem__, reverse=True)
    if kinds[other] != _FREE:
        raise NoLink
    return [_undone(varying, [other], kinds)]


def _undone(node: Expression, cuts: list[Operand], kinds: dict[Expression, int]) -> _Cuts:
    while _is_elementwise(node) and len(cuts) <= _MOST_CUTS:
        varying = [position for position, child in enumerate(node.children) if kinds[child] != _FREE]
        if len(varying) > 1:
            return _undone_ratio(node, cuts, kinds)
        if (undo := _UNDO.get((node.op, varying[0]))) is None:
            break
        others = [child for child in node.children if kinds[child] == _FREE]
        cuts = [as_expression(x) for cut in cuts for x in undo(cut, *others)]
        node = node.children[varying[0]]
    return node, cuts


def _undone_ratio(node: Expression, cuts: list[Operand], kinds: dict[Expression, int]) -> _Cuts:
    """Undo (a + b x) / (c + d x), such as odds or a predictive value, where there is one x."""
    sides = node.children if node.op == "divide" else (node, Constant(1))
    degrees: dict[Expression, int] = {}
    leaves: set[Expression] = set()

    def degree(part: Expression, parts: list[int]) -> int:
        if kinds.get(part, _FREE) == _FREE:
            return 0
        if not _is_elementwise(part):
            leaves.add(part)
            return 1
        is_affine = part.op != "where" and part.linear_operands(list(map(bool, parts)))
        return sum(parts) if part.op == "multiply" else max(parts) if is_affine else 2

    if max(fold(side, degree, degrees, _is_elementwise) for side in sides) > 1 or len(leaves) > 1:
        return node, cuts
    (leaf,) = leaves
    (a, c), (ab, cd) = ([substitute(side, {}, {leaf: Constant(x)}) for side in sides] for x in (0, 1))
    return leaf, [c / (c - cd), *((y * c - a) / (ab - a - y * (cd - c)) for y in cuts)]


def as_differences(expression: Expression, free: Container[str]) -> Expression:
    """Write `a > b` as `a - b > 0` wherever both sides vary, since a difference of Normals is Normal."""

    def rewritten(node: Expression, children: list[Expression]) -> Expression:
        is_comparison = node.op in COMPARISONS
        if is_comparison and all(any(name not in free for name in variables_in(side)) for side in children):
            return node.with_children([children[0] - children[1], Constant(0)])
        return rebuilt(node, children)

    return fold(expression, rewritten)
