"""Families of correlated real numbers, and of correlation matrices.

A matrix has its rows along `dim` and its columns along `over`. The densities give NaN where it has no
Cholesky factor, which makes that one state impossible.
"""

import math
from typing import Any, NoReturn

import numpy as np
from scipy.special import betaln

from bayescheck.distributions.constraints import POSITIVE, REAL, SHAPE, Correlations, Vectors, ZeroSum, total
from bayescheck.distributions.continuous.real import LOG_2, LOG_PI
from bayescheck.distributions.family import declare
from bayescheck.graph import Array, Constant, Dim, Expression, Select, apply
from bayescheck.graph.linear_algebra import factorise, solve_triangular, square_root
from bayescheck.graph.matrices import Diagonal, Gram, Solve, cholesky, identity

LOG_2PI = LOG_2 + LOG_PI


def _inverse(tau: Expression, dim: Dim, over: Dim) -> Expression:
    """Factorised from its last row to its first, a precision gives the inverse of the covariance's factor."""
    last_row, last_column = (Constant(own.values[::-1], (own,)) for own in (dim, over))
    backwards = cholesky(Select(tau, (dim, over), [last_row, last_column]), dim, over)
    whitening = Select(backwards, (dim, over), [last_column, last_row])
    return Gram(Solve(whitening, identity(dim, over), dim, over, dim), dim, over)


def _forms(matrix: str, *others: str) -> dict[tuple[str, ...], Any]:
    return {
        (*others, matrix): lambda dim, over, **given: given,
        (*others, "chol"): lambda chol, dim, over, **given: given | {matrix: Gram(chol, dim, over)},
        (*others, "tau"): lambda tau, dim, over, **given: given | {matrix: _inverse(tau, dim, over)},
    }


def _spreads(factor: Expression, dim: Dim, over: Dim) -> Expression:
    """The sd of each cell given those before it."""
    return np.abs(Diagonal(factor, dim, over))


def _distance(x: Expression, matrix: Expression, dim: Dim, over: Dim) -> tuple[Expression, Expression]:
    """The squared Mahalanobis length of `x`, and half the log determinant."""
    factor = cholesky(matrix, dim, over)
    scores = Solve(factor, x, dim, over, dim)
    return total(np.square(scores), dim), total(np.log(_spreads(factor, dim, over)), dim)


def _normal_logp(x: Expression, mu: Expression, cov: Expression, dim: Dim, over: Dim) -> Expression:
    distance, log_volume = _distance(x - mu, cov, dim, over)
    return -0.5 * distance - log_volume - len(dim) * LOG_2PI / 2


def _t_logp(
    x: Expression, nu: Expression, mu: Expression, scale: Expression, dim: Dim, over: Dim
) -> Expression:
    (distance, log_volume), half = _distance(x - mu, scale, dim, over), len(dim) / 2
    # A ratio of gamma functions, by `betaln`, which keeps its digits at a huge `nu`.
    constant = math.lgamma(half) - betaln(nu / 2, half) - half * (np.log(nu) + LOG_PI)
    return constant - (nu / 2 + half) * np.log1p(distance / nu) - log_volume


def _matrix_first(matrices: Array) -> Array:
    return np.moveaxis(matrices, (-2, -1), (0, 1))


def _noise(rng: Any, shape: tuple[int, ...], cov: Array) -> Array:
    scores = rng.standard_normal((*shape, cov.shape[-1]))
    return np.einsum("ij...,...j->...i", square_root(_matrix_first(cov)), scores)


def _draw_t(rng: Any, shape: tuple[int, ...], nu: Array, mu: Array, scale: Array, **dims: Dim) -> Array:
    return mu + _noise(rng, shape, scale) / np.sqrt(rng.chisquare(nu, shape) / nu)[..., None]


def _draw_missing(
    rng: Any, shape: tuple[int, ...], mu: Array, cov: Array, known: Array, value: Array, **dims: Dim
) -> Array:
    """A free draw, corrected by the regression of its cells on those that are known (Matheron's rule)."""
    free = mu + _noise(rng, shape, cov)
    among_known = np.where(known[..., None] * known[..., None, :], cov, np.eye(cov.shape[-1]))
    factor, weights = factorise(_matrix_first(among_known)), np.moveaxis(known * (value - free), -1, 0)
    for transposed in (False, True):
        weights = solve_triangular(factor, weights, transposed=transposed)
    return np.where(known, value, free + np.einsum("...ij,j...->...i", cov, weights))


def _no_density(x: Expression, **parameters: Any) -> NoReturn:
    raise NotImplementedError("the missing cells of a vector are drawn, never weighed")


def _lkj_logp(x: Expression, eta: Expression, dim: Dim, over: Dim) -> Expression:
    """Each partial correlation is a Beta on (-1, 1), which gives the constant (Lewandowski et al. 2009)."""
    counts = Constant(np.arange(len(dim) - 1, -1, -1), (dim,))
    log_volume = total(counts * betaln(0.5, eta + apply(np.maximum, counts - 1, 0) / 2), dim)
    return 2 * (eta - 1) * total(np.log(_spreads(cholesky(x, dim, over), dim, over)), dim) - log_volume


def _draw_lkj(rng: Any, shape: tuple[int, ...], eta: Array, dim: Dim, over: Dim) -> Array:
    size = len(dim)
    shapes = eta[..., None, None] + np.maximum(size - 2 - np.arange(size), 0) / 2
    partial = np.tril(2 * rng.beta(shapes, shapes, (*shape, size, size)) - 1, -1)
    left = np.ones(partial.shape)
    left[..., 1:] = np.cumprod(1 - partial**2, axis=-1)[..., :-1]
    factor = (partial + np.eye(size)) * np.sqrt(left)
    below = np.tril(np.clip(factor @ factor.swapaxes(-1, -2), -1, 1), -1)
    return below + below.swapaxes(-1, -2) + np.eye(size)


def _draw_zero_sum(rng: Any, shape: tuple[int, ...], sigma: Array, dim: Dim) -> Array:
    free = sigma[..., None] * rng.standard_normal((*shape, len(dim)))
    return free - free.mean(axis=-1, keepdims=True)


def _zero_sum_logp(x: Expression, sigma: Expression, dim: Dim) -> Expression:
    return -0.5 * total(np.square(x), dim) / np.square(sigma) - (len(dim) - 1) * (np.log(sigma) + LOG_2PI / 2)


MvNormal = declare(
    "MvNormal",
    domains=dict.fromkeys(["mu", "cov", "tau", "chol"], REAL),
    positional=2,
    forms=_forms("cov", "mu"),
    defaults={"mu": 0},
    support=lambda dim, **parameters: Vectors(dim=dim),
    logp=_normal_logp,
    draw=lambda rng, shape, mu, cov, **dims: mu + _noise(rng, shape, cov),
    vector_parameters=frozenset({"mu"}),
    matrix_parameters=frozenset({"cov", "tau", "chol"}),
    event_rank=1,
    frame=lambda mu, cov, dim, over: (mu, _spreads(cholesky(cov, dim, over), dim, over)),
)

MvStudentT = declare(
    "MvStudentT",
    domains={"nu": POSITIVE, **dict.fromkeys(["mu", "scale", "tau", "chol"], REAL)},
    positional=1,
    forms=_forms("scale", "nu", "mu"),
    defaults={"mu": 0},
    support=MvNormal.support,
    logp=_t_logp,
    draw=_draw_t,
    vector_parameters=frozenset({"mu"}),
    matrix_parameters=frozenset({"scale", "tau", "chol"}),
    event_rank=1,
    frame=lambda nu, mu, scale, dim, over: (mu, _spreads(cholesky(scale, dim, over), dim, over)),
)

MISSING_CELLS = declare(
    "MissingCells",
    in_language=False,
    domains=dict.fromkeys(["mu", "cov", "known", "value"], REAL),
    positional=0,
    forms={("mu", "cov", "known", "value"): lambda dim, over, **given: given},
    support=MvNormal.support,
    logp=_no_density,
    draw=_draw_missing,
    vector_parameters=frozenset({"mu", "known", "value"}),
    matrix_parameters=frozenset({"cov"}),
    event_rank=1,
)
"""A MvNormal given that it has `value` in its `known` cells. It is only ever predicted."""

LKJCorr = declare(
    "LKJCorr",
    domains={"eta": SHAPE},
    positional=1,
    forms={("eta",): lambda eta, dim, over: {"eta": eta}},
    support=lambda eta, dim, over: Correlations(dim, over),
    logp=_lkj_logp,
    draw=_draw_lkj,
    event_rank=2,
    rigid=True,
)

ZeroSumNormal = declare(
    "ZeroSumNormal",
    domains={"sigma": POSITIVE},
    positional=1,
    forms={("sigma",): lambda sigma, dim: {"sigma": sigma}},
    defaults={"sigma": 1},
    support=lambda sigma, dim: ZeroSum(dim=dim),
    logp=_zero_sum_logp,
    draw=_draw_zero_sum,
    event_rank=1,
    frame=lambda sigma, dim: (0, sigma),
)
