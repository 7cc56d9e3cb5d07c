"""What is known of an expression's values without evaluating it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayescheck.expressions.nodes import Apply, Constant, Expression, Reduce, Select, Variable
from bayescheck.expressions.traversal import fold, walk


class Range(NamedTuple):
    """Bounds that hold in every cell, NaN aside. They may be wider than the truth."""

    lower: float = -math.inf
    upper: float = math.inf
    integer: bool = False


COMPARISONS = frozenset({"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"})
CONDITIONS = COMPARISONS | {"logical_and", "logical_or", "logical_not"}
_KEEP_INTEGERS = frozenset(
    {"add", "subtract", "multiply", "negative", "absolute", "square", "minimum", "maximum", "remainder"}
)
# Monotone in each argument while the other is held, so the extremes lie at the corners.
_MONOTONE = frozenset(
    {"add", "subtract", "multiply", "negative", "minimum", "maximum", "exp", "expit", "floor", "ceil"}
)
_DOMAINS = {"log": (0, math.inf), "sqrt": (0, math.inf), "log1p": (-1, math.inf), "logit": (0, 1)}


def range_of(expression: Expression, memo: dict[Expression, Range] | None = None) -> Range:
    known = {} if memo is None else memo

    def visit(node: Expression, parts: list[Range]) -> Range:
        found = _node_range(node, parts)
        is_ratio = isinstance(node, Apply) and node.op == "divide" and parts[0].lower >= 0
        is_share = is_ratio and found.upper > 1 and _is_part(node.children[0], node.children[1], known)
        return found._replace(upper=1) if is_share else found

    with np.errstate(all="ignore"):
        return fold(expression, visit, known)


def _is_part(part: Expression, whole: Expression, known: dict[Expression, Range]) -> bool:
    """Whether `whole` adds up terms that are never negative, and `part` is one of them."""

    def is_sum(node: Expression) -> bool:
        adds = getattr(node, "op", None) in ("add", "sum")
        return adds and all(known[child].lower >= 0 for child in node.children)

    return any(_is_same(part, term) for term in walk([whole], descend=is_sum))


def _is_same(first: Expression, second: Expression) -> bool:
    """Each mention of `rate["A"]` is a node of its own."""
    if not (isinstance(first, Select) and isinstance(second, Select)):
        return first is second
    return (first.source, first.along) == (second.source, second.along) and all(
        isinstance(a, Constant)
        and isinstance(b, Constant)
        and a.dims == b.dims
        and np.all(a.value == b.value)
        for a, b in zip(first.keys, second.keys, strict=True)
    )


def range_of_values(values: np.ndarray) -> Range:
    known = values[~np.isnan(values)]
    if not known.size:
        return Range()
    return Range(float(known.min()), float(known.max()), bool(np.all(known == np.floor(known))))


def _node_range(node: Expression, parts: list[Range]) -> Range:
    match node:
        case Constant():
            return range_of_values(node.value)
        case Variable():
            return Range(*node.span, node.integer)
        case Apply():
            return Range(*_bounds(node, parts), _is_integer(node.op, parts))
        case Select():
            return parts[0]
        case Reduce():
            return _reduced_range(node, parts[0])
    return _hull(parts)


def _hull(parts: list[Range]) -> Range:
    lowers, uppers, integers = zip(*parts, strict=True)
    return Range(min(lowers), max(uppers), all(integers))


def _is_integer(op: str, parts: list[Range]) -> bool:
    if op == "where":
        return _hull(parts[1:]).integer
    whole = op in _KEEP_INTEGERS or (op == "power" and parts[1].lower >= 0)
    return op in CONDITIONS | {"floor", "ceil", "floor_divide"} or (whole and _hull(parts).integer)


def _bounds(node: Apply, parts: list[Range]) -> tuple[float, float]:
    op, first = node.op, parts[0]
    if op in CONDITIONS:
        return 0, 1
    if op == "where":
        return _hull(parts[1:])[:2]
    if op in ("absolute", "square") or (op == "power" and parts[1][:2] == (2, 2)):
        sizes = np.array([max(first.lower, -first.upper, 0), max(-first.lower, first.upper)], dtype=float)
        lower, upper = sizes if op == "absolute" else sizes**2
        return float(lower), float(upper)
    if op in _DOMAINS:
        return _corners(node.function, [Range(*np.clip(first[:2], *_DOMAINS[op]))])
    if op == "remainder" and parts[1].lower > 0:
        return 0, parts[1].upper - _hull(parts).integer
    positive_divisor = op in ("divide", "floor_divide") and parts[1].lower >= 0
    if op in _MONOTONE or positive_divisor or (op == "power" and first.lower >= 0):
        return _corners(node.function, parts)
    return -math.inf, math.inf


def _corners(function: Callable[..., np.ndarray], parts: list[Range]) -> tuple[float, float]:
    # Adding zero turns -0.0 into 0.0, whose reciprocal has the right sign.
    corners = function(*np.ix_(*(np.array(part[:2], dtype=float) + 0.0 for part in parts)))
    if function in (np.multiply, np.divide):
        corners = np.where(np.isnan(corners), 0, corners)
    if np.isnan(corners).any():
        return -math.inf, math.inf
    return float(corners.min()), float(corners.max())


def _reduced_range(node: Reduce, part: Range) -> Range:
    length = len(node.dim)
    match node.op:
        case "sum":
            return Range(part.lower * length, part.upper * length, part.integer)
        case "prod" if part.lower >= 0:
            lower, upper = np.power(part[:2], float(length))
            return Range(float(lower), float(upper), part.integer)
        case "prod":
            return Range(integer=part.integer)
        case "mean":
            return part._replace(integer=False)
        case "argmin" | "argmax":
            return range_of_values(node.dim.values)
    return part
