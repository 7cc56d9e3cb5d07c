"""Families with an event dim: a label along it, or a vector over it."""

import numpy as np
from scipy.special import gammaln, softmax, xlogy

from bayescheck.distributions.discrete import whole
from bayescheck.distributions.family import (
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    REAL,
    Family,
    Parameters,
    Rule,
    declare,
    unit_interval,
)
from bayescheck.expressions import Array, Dim, Expression, Reduce, Select

SUM_TOLERANCE = 1e-6


def total(vector: Expression, dim: Dim) -> Expression:
    return Reduce("sum", vector, dim)


def sums_to_one(vector: Expression, dim: Dim) -> Expression:
    return np.abs(total(vector, dim) - 1) <= SUM_TOLERANCE


def _from_weights(weights: Expression, dim: Dim) -> Parameters:
    return {"p": weights / total(weights, dim)}


def _from_logits(logit_p: Expression, dim: Dim) -> Parameters:
    return _from_weights(np.exp(logit_p - Reduce("max", logit_p, dim)), dim)


def _simplex_rule(p: Expression, dim: Dim, **others: Expression) -> list[Rule]:
    return [(sums_to_one(p, dim), f"`p` must sum to 1 along `{dim.name}`")]


def draw_positions(rng: np.random.Generator, shape: tuple[int, ...], p: Array) -> Array:
    """Positions along the last axis of `p`, whose other axes broadcast to `shape`."""
    if p.shape[-1] <= 8:
        steps = np.moveaxis(np.cumsum(p, axis=-1), -1, 0)
        levels = rng.random(shape) * steps[-1]
        return sum((levels >= step for step in steps[:-1]), np.zeros(shape, np.intp))
    cumulative = np.cumsum(p, axis=-1).reshape(-1, p.shape[-1])
    rows = np.broadcast_to(np.arange(len(cumulative)).reshape(p.shape[:-1]), shape)
    # Shifting row i by i lets one search serve all rows, with no array of draws by categories.
    edges = cumulative / cumulative[:, -1:] + np.arange(len(cumulative))[:, None]
    found = np.searchsorted(edges.ravel(), rows + rng.random(shape), side="right")
    return np.minimum(found - rows * p.shape[-1], p.shape[-1] - 1)


def draw_dirichlet(rng: np.random.Generator, shape: tuple[int, ...], a: Array) -> Array:
    # Gamma(a) is Gamma(a + 1) * U ** (1 / a), and its logarithm survives shapes like 0.001.
    size = (*shape, a.shape[-1])
    return softmax(np.log(rng.standard_gamma(a + 1, size)) - rng.standard_exponential(size) / a, axis=-1)


Categorical = declare(
    Family(
        "Categorical",
        domains={"p": PROBABILITY, "logit_p": REAL, "weights": NON_NEGATIVE},
        positional=2,
        forms={("p",): lambda p, dim: {"p": p}, ("weights",): _from_weights, ("logit_p",): _from_logits},
        defaults={"weights": 1},
        rules=_simplex_rule,
        support=lambda p, dim: (dim.values.min(), dim.values.max()),
        log_kernel=lambda x, p, dim: np.log(Select(p, (dim,), [x])),
        draw=lambda rng, shape, p, dim: dim.values[draw_positions(rng, shape, p)],
        discrete=True,
        vector_parameters=frozenset({"p", "logit_p", "weights"}),
    )
)

Dirichlet = declare(
    Family(
        "Dirichlet",
        domains={"a": POSITIVE},
        positional=1,
        forms={("a",): lambda a, dim: {"a": a}},
        support=unit_interval,
        log_kernel=lambda x, a, dim: total(xlogy(a - 1, x) - gammaln(a), dim) + gammaln(total(a, dim)),
        draw=lambda rng, shape, a, dim: draw_dirichlet(rng, shape, a),
        vector_parameters=frozenset({"a"}),
        vector_valued=True,
    )
)

Multinomial = declare(
    Family(
        "Multinomial",
        domains={"n": COUNT, "p": PROBABILITY},
        positional=2,
        forms={("n", "p"): lambda n, p, dim: {"n": n, "p": p}},
        rules=_simplex_rule,
        support=lambda n, p, dim: (0, n),
        log_kernel=lambda x, n, p, dim: total(xlogy(x, p) - gammaln(x + 1), dim) + gammaln(n + 1),
        draw=lambda rng, shape, n, p, dim: rng.multinomial(whole(n), p / p.sum(-1, keepdims=True), shape),
        discrete=True,
        vector_parameters=frozenset({"p"}),
        vector_valued=True,
    )
)
