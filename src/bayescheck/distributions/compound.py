"""Families that only results have: what a conjugate posterior predicts for a new observation."""

import math
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from bayescheck.distributions.constraints import Integers, half_line, natural_numbers
from bayescheck.distributions.continuous.positive import Pareto
from bayescheck.distributions.continuous.real import existing_moments
from bayescheck.distributions.family import Family, declare
from bayescheck.distributions.saddle_point import log_beta_binomial, log_negative_binomial
from bayescheck.graph import Array


def _declare(name: str, parameters: tuple[str, ...], **facts: Any) -> Family:
    return declare(
        name,
        in_language=False,
        domains={},
        positional=len(parameters),
        forms={parameters: dict},
        draw=None,
        **facts,
    )


def _lomax_log_sf(x: Array, alpha: Array, scale: Array) -> Array:
    return -alpha * np.log1p(np.maximum(x, 0) / scale)


Lomax = _declare(
    "Lomax",
    ("alpha", "scale"),
    support=half_line,
    logp=lambda x, alpha, scale: np.log(alpha / scale) - (alpha + 1) * np.log1p(x / scale),
    log_cdf=lambda *operands: np.log(-np.expm1(_lomax_log_sf(*operands))),
    log_sf=_lomax_log_sf,
    quantile=lambda q, alpha, scale: scale * np.expm1(-np.log1p(-q) / alpha),
    moments=lambda alpha, scale: existing_moments(
        alpha, scale / (alpha - 1), Pareto.formula("moments")(alpha, scale)[1]
    ),
    mode=lambda alpha, scale: np.zeros_like(alpha * scale),
    tail_indices=lambda alpha, scale: {math.inf: alpha},
)
"""An Exponential whose rate is a Gamma."""


def _gamma_poisson_log_tail(is_cdf: bool, x: Array, mu: Array, alpha: Array) -> Array:
    size, (lower, upper) = np.floor(x) + 1, (special.betainc, special.betaincc)[:: 1 if is_cdf else -1]
    # Each form keeps its digits where its last argument is small.
    area = np.where(
        mu > alpha, lower(alpha, size, alpha / (mu + alpha)), upper(size, alpha, mu / (mu + alpha))
    )
    return np.log(np.where(x < 0, not is_cdf, np.where(np.isinf(x), is_cdf, area)))


GammaPoisson = _declare(
    "GammaPoisson",
    ("mu", "alpha"),
    support=natural_numbers,
    logp=lambda x, mu, alpha: log_negative_binomial(x, alpha, alpha / (mu + alpha), mu / (mu + alpha)),
    log_cdf=partial(_gamma_poisson_log_tail, True),
    log_sf=partial(_gamma_poisson_log_tail, False),
    moments=lambda mu, alpha: (mu, mu + mu**2 / alpha),
    mode=lambda mu, alpha: np.floor(np.maximum(alpha - 1, 0) * mu / alpha),
    written="NegativeBinomial(mu={mu}, alpha={alpha})".format,
)
"""A NegativeBinomial held by its mean, which keeps the digits of a `p` near 1."""


def _still_waiting(x: Array, n: Array, alpha: Array, beta: Array, start: Array) -> Array:
    """The chance of fewer than `n` successes in the trials that `x` allows."""
    failures = np.floor(x) - start
    trials = n + np.clip(failures, 0, 1e300)
    chances = (
        np.where(k < n, np.exp(log_beta_binomial(k, alpha, beta, trials)), 0) for k in np.arange(n.max())
    )
    return np.where(failures < 0, 1, np.minimum(sum(chances), 1))


def _waiting_moments(n: Array, alpha: Array, beta: Array, start: Array) -> tuple[Array, Array]:
    a = alpha - 1
    return existing_moments(alpha, start + n * beta / a, n * beta * (n + a) * (beta + a) / ((a - 1) * a**2))


BetaNegativeBinomial = _declare(
    "BetaNegativeBinomial",
    ("n", "alpha", "beta", "start"),
    support=lambda n, alpha, beta, start: Integers(start),
    logp=lambda x, n, alpha, beta, start: (
        log_beta_binomial(n, alpha, beta, n + x - start) + np.log(n / (n + x - start))
    ),
    log_cdf=lambda *operands: np.log1p(-_still_waiting(*operands)),
    log_sf=lambda *operands: np.log(_still_waiting(*operands)),
    moments=_waiting_moments,
    mode=lambda n, alpha, beta, start: start + np.floor(np.maximum(0, (n - 1) * (beta - 1) / (alpha + 1))),
    # Each term is a NumPy call of its own, and each quantile takes dozens of sums.
    summed_terms=lambda n, *others: math.inf if np.any(n % 1) or n.max() > 100 else 30 * n.max(),
    written=lambda n, alpha, beta, start: (
        f"BetaGeometric({alpha}, {beta})" if start == "1" else f"BetaNegativeBinomial({n}, {alpha}, {beta})"
    ),
)
"""`start` plus the failures before success number `n`, at a chance that is a Beta."""
