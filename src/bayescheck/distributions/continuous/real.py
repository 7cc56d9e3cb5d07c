"""Families on the whole real line."""

import math
from typing import Any

import numpy as np
from scipy import special
from scipy.special import betaln, log_ndtr

from bayescheck.distributions.constraints import POSITIVE, REAL, real_line
from bayescheck.distributions.family import declare
from bayescheck.graph import Array, Operand, where
from bayescheck.graph.ops.elementwise import softplus
from bayescheck.graph.ops.probabilities import log_expit, log_invcloglog

LOG_2 = math.log(2)
LOG_PI = math.log(math.pi)


def normal_logp(x: Operand, mu: Operand, sigma: Operand) -> Operand:
    return -0.5 * (np.square(x - mu) / np.square(sigma)) - np.log(sigma) - (LOG_2 + LOG_PI) / 2


def _cauchy_logp(x: Operand, alpha: Operand, beta: Operand) -> Operand:
    return -np.log1p(np.square((x - alpha) / beta)) - np.log(beta) - LOG_PI


def _laplace_log_cdf(z: Operand) -> Operand:
    return where(z < 0, z - LOG_2, np.log1p(-np.exp(-np.abs(z)) / 2))


def _draw_skew_normal(rng: Any, shape: tuple[int, ...], alpha: Array, mu: Array, sigma: Array) -> Array:
    folded, free = np.abs(rng.standard_normal(shape)), rng.standard_normal(shape)
    return mu + sigma * (alpha * folded + free) / np.sqrt(1 + alpha**2)


def existing_moments(index: Array, mean: Array, variance: Array) -> tuple[Array, Array]:
    """The mean and the variance, under a power-law tail with this index."""
    return np.where(index > 1, mean, np.nan), np.where(index > 2, variance, np.nan)


Normal = declare(
    "Normal",
    domains={"mu": REAL, "sigma": POSITIVE, "tau": POSITIVE},
    positional=3,
    forms={("mu", "sigma"): dict, ("mu", "tau"): lambda mu, tau: {"mu": mu, "sigma": tau**-0.5}},
    defaults={"mu": 0, "sigma": 1},
    support=real_line,
    logp=normal_logp,
    draw=lambda rng, shape, mu, sigma: mu + sigma * rng.standard_normal(shape),
    in_scipy=lambda mu, sigma: ("norm", {"loc": mu, "scale": sigma}),
    log_cdf=lambda x, mu, sigma: special.log_ndtr((x - mu) / sigma),
    log_sf=lambda x, mu, sigma: special.log_ndtr((mu - x) / sigma),
    quantile=lambda q, mu, sigma: mu + sigma * special.ndtri(q),
    tail_quantile=lambda log, right, mu, sigma: mu + sigma * np.where(right, -1, 1) * special.ndtri_exp(log),
    moments=lambda mu, sigma: (mu, sigma**2),
    mode=lambda mu, sigma: mu,
    frame=lambda mu, sigma: (mu, sigma),
    normal_after=lambda x: x,
    grows_with=lambda mu, sigma: (mu, sigma),
    light_tailed=True,
    tail_indices=lambda mu, sigma: {0: 1},
    symbolic_tails=True,
)

SkewNormal = declare(
    "SkewNormal",
    domains={"alpha": REAL, **Normal.domains},
    positional=4,
    forms={
        ("alpha", "mu", "sigma"): dict,
        ("alpha", "mu", "tau"): lambda alpha, mu, tau: {"alpha": alpha, "mu": mu, "sigma": tau**-0.5},
    },
    defaults={"alpha": 1, **Normal.defaults},
    support=real_line,
    logp=lambda x, alpha, mu, sigma: normal_logp(x, mu, sigma) + log_ndtr(alpha * (x - mu) / sigma) + LOG_2,
    draw=_draw_skew_normal,
    in_scipy=lambda alpha, mu, sigma: ("skewnorm", {"a": alpha, "loc": mu, "scale": sigma}),
    frame=lambda alpha, mu, sigma: (mu, sigma),
    grows_with=lambda alpha, mu, sigma: (mu, sigma),
    light_tailed=True,
    tail_indices=lambda alpha, mu, sigma: {0: 1},
)

StudentT = declare(
    "StudentT",
    domains={"nu": POSITIVE, "mu": REAL, "sigma": POSITIVE, "lam": POSITIVE},
    positional=2,
    forms={
        ("nu", "mu", "sigma"): dict,
        ("nu", "mu", "lam"): lambda nu, mu, lam: {"nu": nu, "mu": mu, "sigma": lam**-0.5},
    },
    defaults={"mu": 0, "sigma": 1},
    support=real_line,
    logp=lambda x, nu, mu, sigma: (
        -(nu + 1) / 2 * np.log1p(np.square(x - mu) / (nu * np.square(sigma)))
        - betaln(nu / 2, 0.5)
        - np.log(nu) / 2
        - np.log(sigma)
    ),
    draw=lambda rng, shape, nu, mu, sigma: mu + sigma * rng.standard_t(nu, shape),
    in_scipy=lambda nu, mu, sigma: ("t", {"df": nu, "loc": mu, "scale": sigma}),
    log_cdf=lambda x, nu, mu, sigma: np.log(special.stdtr(nu, (x - mu) / sigma)),
    log_sf=lambda x, nu, mu, sigma: np.log(special.stdtr(nu, (mu - x) / sigma)),
    quantile=lambda q, nu, mu, sigma: mu + sigma * np.where(q > 0, special.stdtrit(nu, q), -np.inf),
    moments=lambda nu, mu, sigma: existing_moments(nu, mu, sigma**2 * nu / (nu - 2)),
    mode=lambda nu, mu, sigma: mu,
    written="StudentT({nu}, mu={mu}, sigma={sigma})".format,
    frame=lambda nu, mu, sigma: (mu, sigma),
    grows_with=lambda nu, mu, sigma: (mu, sigma),
    tail_indices=lambda nu, mu, sigma: {0: 1, math.inf: nu, -math.inf: nu},
)

Cauchy = declare(
    "Cauchy",
    domains={"alpha": REAL, "beta": POSITIVE},
    positional=2,
    forms={("alpha", "beta"): dict},
    support=real_line,
    logp=_cauchy_logp,
    draw=lambda rng, shape, alpha, beta: alpha + beta * rng.standard_cauchy(shape),
    in_scipy=lambda alpha, beta: ("cauchy", {"loc": alpha, "scale": beta}),
    cell_marginal=lambda alpha, beta: (StudentT, np.ones(1), alpha, beta),
    frame=lambda alpha, beta: (alpha, beta),
)

Laplace = declare(
    "Laplace",
    domains={"mu": REAL, "b": POSITIVE},
    positional=2,
    forms={("mu", "b"): dict},
    support=real_line,
    logp=lambda x, mu, b: -np.abs(x - mu) / b - np.log(2 * b),
    draw=lambda rng, shape, mu, b: mu + b * rng.laplace(0.0, 1.0, shape),
    in_scipy=lambda mu, b: ("laplace", {"loc": mu, "scale": b}),
    log_cdf=lambda x, mu, b: _laplace_log_cdf((x - mu) / b),
    log_sf=lambda x, mu, b: _laplace_log_cdf((mu - x) / b),
    symbolic_tails=True,
    mode=lambda mu, b: mu,
    frame=lambda mu, b: (mu, b),
)

Logistic = declare(
    "Logistic",
    domains={"mu": REAL, "s": POSITIVE},
    positional=2,
    forms={("mu", "s"): dict},
    defaults={"mu": 0, "s": 1},
    support=real_line,
    logp=lambda x, mu, s: (x - mu) / s - 2 * softplus((x - mu) / s) - np.log(s),
    draw=lambda rng, shape, mu, s: mu + s * rng.logistic(0.0, 1.0, shape),
    in_scipy=lambda mu, s: ("logistic", {"loc": mu, "scale": s}),
    log_cdf=lambda x, mu, s: log_expit((x - mu) / s),
    log_sf=lambda x, mu, s: log_expit((mu - x) / s),
    symbolic_tails=True,
    mode=lambda mu, s: mu,
    frame=lambda mu, s: (mu, 1.8 * s),
    grows_with=lambda mu, s: (mu, s),
    light_tailed=True,
    tail_indices=lambda mu, s: {0: 1},
)

Gumbel = declare(
    "Gumbel",
    domains={"mu": REAL, "beta": POSITIVE},
    positional=2,
    forms={("mu", "beta"): dict},
    support=real_line,
    logp=lambda x, mu, beta: (mu - x) / beta - np.exp((mu - x) / beta) - np.log(beta),
    draw=lambda rng, shape, mu, beta: mu + beta * rng.gumbel(0.0, 1.0, shape),
    in_scipy=lambda mu, beta: ("gumbel_r", {"loc": mu, "scale": beta}),
    log_cdf=lambda x, mu, beta: -np.exp((mu - x) / beta),
    log_sf=lambda x, mu, beta: log_invcloglog((mu - x) / beta),
    symbolic_tails=True,
    mode=lambda mu, beta: mu,
    frame=lambda mu, beta: (mu, beta),
    grows_with=lambda mu, beta: (mu, beta),
    light_tailed=True,
    tail_indices=lambda mu, beta: {0: 1},
)

Flat = declare(
    "Flat",
    domains={},
    positional=0,
    forms={(): dict},
    support=real_line,
    logp=lambda x: 0,
    draw=None,
)
