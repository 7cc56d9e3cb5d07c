"""Families with a dim of their own: they give a label along it, or a vector over it."""

from itertools import accumulate

import numpy as np
from scipy.special import betaln, gammaln, softmax, xlogy

from bayescheck.distributions.constraints import (
    COUNT,
    NON_NEGATIVE,
    PROBABILITY,
    REAL,
    SHAPE,
    Condition,
    Counts,
    Labels,
    Simplex,
    sums_to_one,
    total,
)
from bayescheck.distributions.continuous.bounded import Beta
from bayescheck.distributions.discrete import BetaBinomial, Binomial, whole
from bayescheck.distributions.family import Family, Parameters, declare
from bayescheck.distributions.saddle_point import log_multinomial
from bayescheck.graph import Along, Array, Dim, Expression, Select


def _from_weights(weights: Expression, dim: Dim) -> Parameters:
    return {"p": weights / total(weights, dim)}


def _from_logits(logit_p: Expression, dim: Dim) -> Parameters:
    return _from_weights(np.exp(logit_p - Along("max", logit_p, dim)), dim)


def _simplex_rule(p: Expression, dim: Dim, **others: Expression) -> list[Condition]:
    return [(sums_to_one(p, dim), f"`p` must sum to 1 along `{dim.name}`")]


def draw_positions(
    rng: np.random.Generator, shape: tuple[int, ...], p: Array, rows: Array | None = None
) -> Array:
    """Positions along the last axis of the weights `p`, whose other axes broadcast to `shape`.

    With `rows`, `p` is a table, and each draw takes its weights from that row of it.
    """
    size, levels = p.shape[-1], rng.random(shape)
    if size <= 8:
        *sums, total = accumulate(np.moveaxis(p, -1, 0))
        shares = (part / np.maximum(total, 1e-308) for part in sums)
        edges = (edge if rows is None else edge[rows] for edge in shares)
        return sum(((levels >= edge).view(np.int8) for edge in edges), np.zeros(shape, np.int8))
    cumulative = np.cumsum(p, axis=-1)
    cumulative = cumulative / np.maximum(cumulative[..., -1:], 1e-308)
    # Shifting row i by i lets one search serve all rows, with no array of draws by categories.
    shifts = np.arange(p.size // size).reshape(p.shape[:-1])
    rows = shifts if rows is None else rows
    found = np.searchsorted((np.fmin(cumulative, 1) + shifts[..., None]).ravel(), rows + levels, side="right")
    return np.minimum(found - rows * size, size - 1)


def draw_dirichlet(rng: np.random.Generator, shape: tuple[int, ...], a: Array) -> Array:
    # Gamma(a) is Gamma(a + 1) * U ** (1 / a), and its logarithm survives shapes like 0.001.
    size = (*shape, a.shape[-1])
    return softmax(np.log(rng.standard_gamma(a + 1, size)) - rng.standard_exponential(size) / a, axis=-1)


def dirichlet_shares(a: Array) -> tuple[Family, Array, Array]:
    """The Beta of each share, for vectors along the last axis but one."""
    # The total less the cell's own part would lose a small rest beside a huge count.
    rest = np.zeros(a.shape)
    rest[..., 1:, :] = np.cumsum(a, axis=-2)[..., :-1, :]
    rest[..., :-1, :] += np.cumsum(a[..., ::-1, :], axis=-2)[..., -2::-1, :]
    return Beta, a, rest


def _log_multisets(a: Expression, x: Expression) -> Expression:
    """log((a + x - 1)! / (x! (a - 1)!)), by `betaln`, which keeps its digits where `a` dwarfs `x`."""
    return -np.log(a + x) - betaln(a, x + 1)


Categorical = declare(
    "Categorical",
    domains={"p": PROBABILITY, "logit_p": REAL, "weights": NON_NEGATIVE},
    positional=2,
    forms={("p",): lambda p, dim: {"p": p}, ("weights",): _from_weights, ("logit_p",): _from_logits},
    defaults={"weights": 1},
    rules=_simplex_rule,
    support=lambda p, dim: Labels(dim),
    logp=lambda x, p, dim: np.log(Select(p, (dim,), [x])),
    draw=lambda rng, shape, p, dim: dim.values[draw_positions(rng, shape, p)],
    vector_parameters=frozenset({"p", "logit_p", "weights"}),
    rigid=True,
)

Dirichlet = declare(
    "Dirichlet",
    domains={"a": SHAPE},
    positional=1,
    forms={("a",): lambda a, dim: {"a": a}},
    support=lambda a, dim: Simplex(dim),
    logp=lambda x, a, dim: total(xlogy(a - 1, x) - gammaln(a), dim) + gammaln(total(a, dim)),
    draw=lambda rng, shape, a, dim: draw_dirichlet(rng, shape, a),
    vector_parameters=frozenset({"a"}),
    event_rank=1,
    cell_marginal=dirichlet_shares,
    rigid=True,
)

Multinomial = declare(
    "Multinomial",
    domains={"n": COUNT, "p": PROBABILITY},
    positional=2,
    forms={("n", "p"): lambda n, p, dim: {"n": n, "p": p}},
    rules=_simplex_rule,
    support=lambda n, p, dim: Counts(n, dim),
    logp=lambda x, n, p, dim: total(xlogy(x, p) - gammaln(x + 1), dim) + gammaln(n + 1),
    draw=lambda rng, shape, n, p, dim: rng.multinomial(whole(n), p / p.sum(-1, keepdims=True), shape),
    vector_parameters=frozenset({"p"}),
    event_rank=1,
    precise_logp=log_multinomial,
    cell_marginal=lambda n, p: (Binomial, n, p),
    rigid=True,
    out_of_n=True,
)

DirichletMultinomial = declare(
    "DirichletMultinomial",
    domains={"n": COUNT, "a": SHAPE},
    positional=2,
    forms={("n", "a"): lambda n, a, dim: {"n": n, "a": a}},
    support=lambda n, a, dim: Counts(n, dim),
    logp=lambda x, n, a, dim: total(_log_multisets(a, x), dim) - _log_multisets(total(a, dim), n),
    draw=lambda rng, shape, n, a, dim: rng.multinomial(whole(n), draw_dirichlet(rng, shape, a), shape),
    vector_parameters=frozenset({"a"}),
    event_rank=1,
    cell_marginal=lambda n, a: (BetaBinomial, *dirichlet_shares(a)[1:], n),
    out_of_n=True,
)
