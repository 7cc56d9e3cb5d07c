"""The ops that work on a whole dim at once. Users call each by its name, as in `sum(x, dim)`."""

import math
from typing import Any

import numpy as np

from bayescheck.graph.declarations import ALONG_A_DIM, FIRST, Op, Smoothness
from bayescheck.graph.dims import Array, Dim
from bayescheck.graph.nodes import Along, Expression
from bayescheck.graph.ops.elementwise import share_of_sum
from bayescheck.graph.ranges import Range, range_of_values

SMOOTH, KINKED, JUMPING, _ = Smoothness


def _declare(name: str, smoothness: Smoothness, **facts: Any) -> None:
    ALONG_A_DIM[name] = Op(name, smoothness=smoothness, spelling=name, **facts)


def _product_range(x: Range, dim: Dim) -> Range:
    if x.lower < 0:
        return Range(integer=x.integer)
    lower, upper = np.power(x[:2], float(len(dim)))
    return Range(float(lower), float(upper), x.integer)


@np.errstate(divide="ignore")
def log_sum_exp(x: Array, axis: int) -> Array:
    """Several times faster than SciPy's."""
    top = x.max(axis=axis, keepdims=True)
    top[np.isinf(top)] = 0
    return np.log(np.exp(x - top).sum(axis=axis)) + top.squeeze(axis)


def _is_extreme(op: str, x: Expression, dim: Dim) -> Expression:
    return x <= Along(op, x, dim) if op == "min" else x >= Along(op, x, dim)


_declare(
    "sum",
    SMOOTH,
    kernel=np.add.reduce,
    range=lambda x, dim: Range(x.lower * len(dim), x.upper * len(dim), x.integer),
    gradient=lambda g, y, x, dim: (g,),
    linear_in=(FIRST,),
    pairwise=np.add,
    neutral=0,
)
_declare(
    "prod",
    SMOOTH,
    kernel=np.multiply.reduce,
    range=_product_range,
    gradient=lambda g, y, x, dim: (g * y / x,),
    pairwise=np.multiply,
    neutral=1,
)
_declare(
    "logsumexp",
    SMOOTH,
    kernel=log_sum_exp,
    range=lambda x, dim: Range(x.lower + math.log(len(dim)), x.upper + math.log(len(dim))),
    gradient=lambda g, y, x, dim: (g * share_of_sum(x, y),),
    pairwise=np.logaddexp,
    neutral=-math.inf,
)
_declare(
    "mean",
    SMOOTH,
    kernel=np.mean,
    range=lambda x, dim: x._replace(integer=False),
    gradient=lambda g, y, x, dim: (g / len(dim),),
    linear_in=(FIRST,),
    pairwise=np.add,
)
for _op, _pairwise in (("min", np.minimum), ("max", np.maximum)):
    _shared = {"branch": lambda x, dim, op=_op: _is_extreme(op, x, dim), "pairwise": _pairwise}
    _declare(
        _op,
        KINKED,
        kernel=_pairwise.reduce,
        range=lambda x, dim: x,
        gradient=lambda g, y, x, dim, op=_op: (g * _is_extreme(op, x, dim),),
        **_shared,
    )
    _declare(
        f"arg{_op}",
        JUMPING,
        kernel=getattr(np, f"arg{_op}"),
        range=lambda x, dim: range_of_values(dim.values),
        gradient=lambda g, y, x, dim: (None,),
        gives_label=True,
        **_shared,
    )
_declare(
    "cumsum",
    SMOOTH,
    kernel=np.cumsum,
    range=lambda x, dim: Range(min(x.lower, x.lower * len(dim)), max(x.upper, x.upper * len(dim)), x.integer),
    gradient=lambda g, y, x, dim: (Along("sum", g, dim) - Along("cumsum", g, dim) + g,),
    linear_in=(FIRST,),
    keeps_dim=True,
    pairwise=np.add,
)
