"""Families of ordered labels: a latent number, `eta` plus noise, falls between two of the cutpoints.

The cutpoints lie along `dim`, and the labels along `over`, which has one more. A density reads only the two
cutpoints beside its label.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from bayescheck.distributions.constraints import POSITIVE, REAL, Condition, Labels
from bayescheck.distributions.family import declare
from bayescheck.graph import Array, Constant, Dim, Expression, Operand, Select, where
from bayescheck.graph.ops.probabilities import log1mexp, log_expit, log_ndtr_between


def _neighbours(
    cutpoints: Expression, dim: Dim, over: Dim, x: Expression
) -> list[tuple[Expression, Expression]]:
    """Below the label `x` and above it: whether there is a cutpoint, and that one or else the nearest."""

    def at_x(table: Array) -> Expression:
        return Select(Constant(table, (over,)), (over,), [x])

    return [
        (
            at_x((at >= 0) & (at < len(dim))),
            Select(cutpoints, (dim,), [at_x(dim.values.take(at, mode="clip"))]),
        )
        for at in (np.arange(len(over)) - 1, np.arange(len(over)))
    ]


def _increasing(cutpoints: Expression, dim: Dim, **others: Any) -> list[Condition]:
    cuts = [Select(cutpoints, (dim,), [Constant(label)]) for label in dim.values]
    return [(lower < upper, "the `cutpoints` must increase") for lower, upper in pairwise(cuts)]


def _logistic_logp(x: Expression, eta: Expression, cutpoints: Expression, dim: Dim, over: Dim) -> Operand:
    """expit(b) - expit(a) is expit(b) * expit(-a) * (1 - exp(a - b)), in which nothing cancels."""
    (has_lower, lower), (has_upper, upper) = _neighbours(cutpoints, dim, over, x)
    width = log1mexp(where(has_lower * has_upper, lower - upper, -np.inf))
    return has_lower * log_expit(eta - lower) + has_upper * log_expit(upper - eta) + width


def _probit_logp(
    x: Expression, eta: Expression, cutpoints: Expression, sigma: Expression, dim: Dim, over: Dim
) -> Operand:
    sides = zip(_neighbours(cutpoints, dim, over, x), (-np.inf, np.inf), strict=True)
    return log_ndtr_between(*(where(exists, (cut - eta) / sigma, end) for (exists, cut), end in sides))


def _label_of(latent: Array, cutpoints: Array, over: Dim) -> Array:
    return over.values[sum(latent > cut for cut in np.moveaxis(cutpoints, -1, 0))]


_SHARED: dict[str, Any] = {
    "rules": _increasing,
    "support": lambda over, **others: Labels(over),
    "vector_parameters": frozenset({"cutpoints"}),
}

OrderedLogistic = declare(
    "OrderedLogistic",
    domains={"eta": REAL, "cutpoints": REAL},
    positional=2,
    forms={("eta", "cutpoints"): lambda dim, over, **parameters: parameters},
    logp=_logistic_logp,
    draw=lambda rng, shape, eta, cutpoints, dim, over: _label_of(
        eta + rng.logistic(size=shape), cutpoints, over
    ),
    rigid=True,
    **_SHARED,
)

OrderedProbit = declare(
    "OrderedProbit",
    domains={"eta": REAL, "cutpoints": REAL, "sigma": POSITIVE},
    positional=3,
    forms={("eta", "cutpoints", "sigma"): lambda dim, over, **parameters: parameters},
    defaults={"sigma": 1},
    logp=_probit_logp,
    draw=lambda rng, shape, eta, cutpoints, sigma, dim, over: _label_of(
        eta + sigma * rng.standard_normal(shape), cutpoints, over
    ),
    **_SHARED,
)
