"""The functions that users call: ops with a spelling, and compositions, which no pass needs to know of."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from bayescheck.errors import BadInput
from bayescheck.graph.declarations import ALONG_A_DIM, ELEMENTWISE
from bayescheck.graph.dims import Dim
from bayescheck.graph.matrices import cholesky
from bayescheck.graph.nodes import Along, Expression, apply
from bayescheck.graph.ops.probabilities import probit_to_logit

_SPELLED = {op.spelling: partial(apply, op) for op in ELEMENTWISE.values() if op.spelling}

OF_TWO: dict[str, Callable[..., Expression]] = {name: _SPELLED[name] for name in ("min", "max", "logaddexp")}
OF_ONE: dict[str, Callable[..., Expression]] = {
    **{name: function for name, function in _SPELLED.items() if name not in OF_TWO},
    # As an expit, whose log and complement every engine takes without loss of digits.
    "invprobit": lambda x: expit(probit_to_logit(x)),
    # As a quotient, whose poles are seen to leave it with no mean.
    "tan": lambda x: np.sin(x) / np.cos(x),
    # As `//`, which forgives rounding: floor(0.3 / 0.1) is 3.
    "floor": lambda x: apply(np.floor_divide, x, 1),
    "ceil": lambda x: 0 - apply(np.floor_divide, -x, 1),
}


@dataclass(frozen=True)
class Pool:
    """The cells that a function along a dim takes together: here, the whole dim."""

    dim: Dim

    def apply(self, op: str, x: Expression) -> Expression:
        return Along(op, x, self.dim)

    def spread(self, reduced: Expression) -> Expression:
        """For each cell, the figure of its own pool."""
        return reduced


def _centred(pool: Pool, x: Expression) -> Expression:
    return x - pool.spread(pool.apply("mean", x))


def _var(pool: Pool, x: Expression) -> Expression:
    return pool.apply("mean", apply(np.square, _centred(pool, x)))


def _sd(pool: Pool, x: Expression) -> Expression:
    return apply(np.sqrt, _var(pool, x))


def _softmax(pool: Pool, x: Expression) -> Expression:
    return apply(np.exp, x - pool.spread(pool.apply("logsumexp", x)))


def _cholesky(pool: Pool, x: Expression) -> Expression:
    rows = pool.dim
    twins = [dim for dim in x.dims if dim is not rows and dim.original is rows.original]
    if len(twins) != 1:
        raise BadInput(f"`cholesky` needs a matrix along `{rows.name}` and one twin of it.")
    return cholesky(x, rows, twins[0])


ALONG: dict[str, Callable[[Pool, Expression], Expression]] = {
    **{name: lambda pool, x, op=name: pool.apply(op, x) for name in ALONG_A_DIM},
    "var": _var,
    "sd": _sd,
    "softmax": _softmax,
    "cholesky": _cholesky,
    "standardize": lambda pool, x: _centred(pool, x) / pool.spread(_sd(pool, x)),
}
REDUCTIONS = (*(name for name, op in ALONG_A_DIM.items() if not op.keeps_dim), "var", "sd")
WITHIN_GROUPS = (*REDUCTIONS, "softmax", "standardize")
