"""Families of one real number."""

import math
from functools import partial

import numpy as np
from scipy import special
from scipy.special import betaln, gammaln, xlog1py, xlogy

from bayescheck.distributions.constraints import (
    POSITIVE,
    PROBABILITY,
    REAL,
    SHAPE,
    Interval,
    half_line,
    real_line,
    unit_interval,
)
from bayescheck.distributions.family import Parameters, declare
from bayescheck.distributions.saddle_point import log_beta, log_gamma
from bayescheck.graph import Array, Operand, where

LOG_2 = math.log(2)
LOG_PI = math.log(math.pi)


def _beta_from_mean(mu: Operand, nu: Operand) -> Parameters:
    return {"alpha": mu * nu, "beta": (1 - mu) * nu}


def _normal_logp(x: Operand, mu: Operand, sigma: Operand) -> Operand:
    return -0.5 * (np.square(x - mu) / np.square(sigma)) - np.log(sigma) - (LOG_2 + LOG_PI) / 2


def _cauchy_logp(x: Operand, alpha: Operand, beta: Operand) -> Operand:
    return -np.log1p(np.square((x - alpha) / beta)) - np.log(beta) - LOG_PI


def _triangular_logp(x: Operand, lower: Operand, upper: Operand, c: Operand) -> Operand:
    falling = where(x > c, (upper - x) / (upper - c), 1)
    return np.log(where(x < c, (x - lower) / (c - lower), falling)) + LOG_2 - np.log(upper - lower)


def _beta_logp(x: Operand, alpha: Operand, beta: Operand) -> Operand:
    return xlogy(alpha - 1, x) + xlog1py(beta - 1, -x) - betaln(alpha, beta)


def _beta_moments(alpha: Array, beta: Array) -> tuple[Array, Array]:
    size = alpha + beta
    return alpha / size, alpha / size * (beta / size) / (size + 1)


def _beta_mode(alpha: Array, beta: Array) -> Array:
    a, b = alpha - 1, beta - 1
    at_edge = np.where((a > b) & (a >= 0), 1, np.where((b > a) & (b >= 0), 0, np.nan))
    return np.where((a > 0) & (b > 0), a / (a + b), at_edge)


def _beta_mirrored(offset: Array, scale: Array, alpha: Array, beta: Array) -> tuple[Array, Array] | None:
    is_mirrored = (offset == 1) & (scale == -1)
    if not np.all(is_mirrored | ((offset == 0) & (scale == 1))):
        return None
    return np.where(is_mirrored, beta, alpha), np.where(is_mirrored, alpha, beta)


def _stretched(
    power: int, offset: Array, scale: Array, alpha: Array, beta: Array
) -> tuple[Array, ...] | None:
    return (alpha, beta * scale**power) if np.all((offset == 0) & (scale > 0)) else None


def existing_moments(index: Array, mean: Array, variance: Array) -> tuple[Array, Array]:
    """The mean and the variance, under a power-law tail with this index."""
    return np.where(index > 1, mean, np.nan), np.where(index > 2, variance, np.nan)


def _pareto_log_sf(x: Array, alpha: Array, m: Array) -> Array:
    return alpha * np.log(m / np.maximum(x, m))


Beta = declare(
    "Beta",
    domains={"alpha": SHAPE, "beta": SHAPE, "mu": PROBABILITY, "sigma": POSITIVE, "nu": POSITIVE},
    positional=5,
    forms={
        ("alpha", "beta"): dict,
        ("mu", "sigma"): lambda mu, sigma: _beta_from_mean(mu, mu * (1 - mu) / sigma**2 - 1),
        ("mu", "nu"): _beta_from_mean,
    },
    support=unit_interval,
    logp=_beta_logp,
    draw=lambda rng, shape, alpha, beta: rng.beta(alpha, beta, shape),
    in_scipy=lambda alpha, beta: ("beta", {"a": alpha, "b": beta}),
    log_cdf=lambda x, alpha, beta: np.log(special.betainc(alpha, beta, np.clip(x, 0, 1))),
    log_sf=lambda x, alpha, beta: np.log(special.betaincc(alpha, beta, np.clip(x, 0, 1))),
    quantile=lambda q, alpha, beta: special.betaincinv(alpha, beta, q),
    moments=_beta_moments,
    mode=_beta_mode,
    precise_logp=lambda x, alpha, beta: where(
        (x > 0) & (x < 1), log_beta(x, alpha, beta), _beta_logp(x, alpha, beta)
    ),
    rescaled=_beta_mirrored,
    frame=lambda alpha, beta: (np.log(alpha / beta), np.sqrt(1 / alpha + 1 / beta)),
    rigid=True,
    tail_indices=lambda alpha, beta: {0: alpha, 1: beta},
)

Uniform = declare(
    "Uniform",
    domains={"lower": REAL, "upper": REAL},
    positional=2,
    forms={("lower", "upper"): dict},
    defaults={"lower": 0, "upper": 1},
    rules=lambda lower, upper: [(lower < upper, "`lower` must be below `upper`")],
    support=lambda lower, upper: Interval(lower, upper),
    logp=lambda x, lower, upper: -np.log(upper - lower),
    draw=lambda rng, shape, lower, upper: rng.uniform(lower, upper, shape),
    in_scipy=lambda lower, upper: ("uniform", {"loc": lower, "scale": upper - lower}),
    rigid=True,
)

Triangular = declare(
    "Triangular",
    domains={"lower": REAL, "upper": REAL, "c": REAL},
    positional=0,
    forms={("lower", "upper", "c"): dict},
    defaults={"lower": 0, "upper": 1, "c": 0.5},
    rules=lambda lower, upper, c: [
        (lower < upper, "`lower` must be below `upper`"),
        ((lower <= c) & (c <= upper), "the mode `c` must lie between `lower` and `upper`"),
    ],
    support=lambda lower, upper, c: Interval(lower, upper),
    logp=_triangular_logp,
    draw=lambda rng, shape, lower, upper, c: rng.triangular(lower, c, upper, shape),
    in_scipy=lambda lower, upper, c: (
        "triang",
        {"c": (c - lower) / (upper - lower), "loc": lower, "scale": upper - lower},
    ),
    mode=lambda lower, upper, c: c,
)

Gamma = declare(
    "Gamma",
    domains={"alpha": SHAPE, "beta": POSITIVE, "mu": POSITIVE, "sigma": POSITIVE},
    positional=4,
    forms={
        ("alpha", "beta"): dict,
        ("mu", "sigma"): lambda mu, sigma: {"alpha": (mu / sigma) ** 2, "beta": mu / sigma**2},
    },
    support=half_line,
    logp=lambda x, alpha, beta: xlogy(alpha - 1, x) - beta * x + alpha * np.log(beta) - gammaln(alpha),
    draw=lambda rng, shape, alpha, beta: rng.standard_gamma(alpha, shape) / beta,
    in_scipy=lambda alpha, beta: ("gamma", {"a": alpha, "scale": 1 / beta}),
    log_cdf=lambda x, alpha, beta: np.log(special.gammainc(alpha, beta * np.maximum(x, 0))),
    log_sf=lambda x, alpha, beta: np.log(special.gammaincc(alpha, beta * np.maximum(x, 0))),
    quantile=lambda q, alpha, beta: special.gammaincinv(alpha, q) / beta,
    moments=lambda alpha, beta: (alpha / beta, alpha / beta**2),
    mode=lambda alpha, beta: np.maximum(alpha - 1, 0) / beta,
    precise_logp=log_gamma,
    rescaled=partial(_stretched, -1),
    frame=lambda alpha, beta: (np.log(alpha / beta), np.sqrt(1 / alpha)),
    light_tailed=True,
    rigid=True,
    tail_indices=lambda alpha, beta: {0: alpha},
)

InverseGamma = declare(
    "InverseGamma",
    domains={"alpha": SHAPE, "beta": POSITIVE, "mu": POSITIVE, "sigma": POSITIVE},
    positional=4,
    forms={
        ("alpha", "beta"): dict,
        ("mu", "sigma"): lambda mu, sigma: {
            "alpha": 2 + (mu / sigma) ** 2,
            "beta": mu * (1 + (mu / sigma) ** 2),
        },
    },
    defaults={"beta": 1},
    support=half_line,
    logp=lambda x, alpha, beta: -(alpha + 1) * np.log(x) - beta / x + alpha * np.log(beta) - gammaln(alpha),
    draw=lambda rng, shape, alpha, beta: beta / rng.standard_gamma(alpha, shape),
    in_scipy=lambda alpha, beta: ("invgamma", {"a": alpha, "scale": beta}),
    log_cdf=lambda x, alpha, beta: np.log(special.gammaincc(alpha, beta / np.maximum(x, 0))),
    log_sf=lambda x, alpha, beta: np.log(special.gammainc(alpha, beta / np.maximum(x, 0))),
    quantile=lambda q, alpha, beta: beta / special.gammainccinv(alpha, q),
    moments=lambda alpha, beta: existing_moments(
        alpha, beta / (alpha - 1), (beta / (alpha - 1)) ** 2 / (alpha - 2)
    ),
    mode=lambda alpha, beta: beta / (alpha + 1),
    precise_logp=lambda x, alpha, beta: log_gamma(1 / x, alpha, beta) - 2 * np.log(x),
    rescaled=partial(_stretched, 1),
    tail_indices=lambda alpha, beta: {math.inf: alpha},
)

Exponential = declare(
    "Exponential",
    domains={"lam": POSITIVE, "scale": POSITIVE},
    positional=1,
    forms={("lam",): dict, ("scale",): lambda scale: {"lam": 1 / scale}},
    defaults={"lam": 1},
    support=half_line,
    logp=lambda x, lam: np.log(lam) - lam * x,
    draw=lambda rng, shape, lam: rng.standard_exponential(shape) / lam,
    in_scipy=lambda lam: ("expon", {"scale": 1 / lam}),
    cell_marginal=lambda lam: (Gamma, np.ones(1), lam),
    frame=lambda lam: (-np.log(lam), 1),
    light_tailed=True,
    rigid=True,
)

Pareto = declare(
    "Pareto",
    domains={"alpha": POSITIVE, "m": POSITIVE},
    positional=2,
    forms={("alpha", "m"): dict},
    support=lambda alpha, m: Interval(m, math.inf),
    logp=lambda x, alpha, m: np.log(alpha) - np.log(x) + alpha * np.log(m / x),
    draw=lambda rng, shape, alpha, m: m * (1 + rng.pareto(alpha, shape)),
    in_scipy=lambda alpha, m: ("pareto", {"b": alpha, "scale": m}),
    log_cdf=lambda x, alpha, m: np.log(-np.expm1(_pareto_log_sf(x, alpha, m))),
    log_sf=_pareto_log_sf,
    quantile=lambda q, alpha, m: m * np.exp(-np.log1p(-q) / alpha),
    moments=lambda alpha, m: existing_moments(
        alpha, alpha * m / (alpha - 1), alpha * (m / (alpha - 1)) ** 2 / (alpha - 2)
    ),
    mode=lambda alpha, m: m,
    tail_indices=lambda alpha, m: {math.inf: alpha},
)

Weibull = declare(
    "Weibull",
    domains={"alpha": POSITIVE, "beta": POSITIVE},
    positional=2,
    forms={("alpha", "beta"): dict},
    support=half_line,
    logp=lambda x, alpha, beta: np.log(alpha / beta) + xlogy(alpha - 1, x / beta) - (x / beta) ** alpha,
    draw=lambda rng, shape, alpha, beta: beta * rng.weibull(alpha, shape),
    in_scipy=lambda alpha, beta: ("weibull_min", {"c": alpha, "scale": beta}),
    mode=lambda alpha, beta: beta * np.maximum(1 - 1 / alpha, 0) ** (1 / alpha),
)

Normal = declare(
    "Normal",
    domains={"mu": REAL, "sigma": POSITIVE, "tau": POSITIVE},
    positional=3,
    forms={("mu", "sigma"): dict, ("mu", "tau"): lambda mu, tau: {"mu": mu, "sigma": tau**-0.5}},
    defaults={"mu": 0, "sigma": 1},
    support=real_line,
    logp=_normal_logp,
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
)

HalfNormal = declare(
    "HalfNormal",
    domains={"sigma": POSITIVE, "tau": POSITIVE},
    positional=2,
    forms={("sigma",): dict, ("tau",): lambda tau: {"sigma": tau**-0.5}},
    defaults={"sigma": 1},
    support=half_line,
    logp=lambda x, sigma: _normal_logp(x, 0, sigma) + LOG_2,
    draw=lambda rng, shape, sigma: sigma * np.abs(rng.standard_normal(shape)),
    in_scipy=lambda sigma: ("halfnorm", {"scale": sigma}),
    mode=np.zeros_like,
    frame=lambda sigma: (np.log(sigma), 1),
    grows_with=lambda sigma: (sigma,),
    light_tailed=True,
)

LogNormal = declare(
    "LogNormal",
    domains=Normal.domains,
    positional=3,
    forms=Normal.forms,
    defaults=Normal.defaults,
    support=half_line,
    logp=lambda x, mu, sigma: _normal_logp(np.log(x), mu, sigma) - np.log(x),
    draw=lambda rng, shape, mu, sigma: rng.lognormal(mu, sigma, shape),
    in_scipy=lambda mu, sigma: ("lognorm", {"s": sigma, "scale": np.exp(mu)}),
    mode=lambda mu, sigma: np.exp(mu - sigma**2),
    frame=Normal.frame,
    normal_after=np.log,
    grows_with=lambda mu, sigma: (np.exp(mu), np.exp(sigma**2 / 2)),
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

HalfCauchy = declare(
    "HalfCauchy",
    domains={"beta": POSITIVE},
    positional=1,
    forms={("beta",): dict},
    support=half_line,
    logp=lambda x, beta: _cauchy_logp(x, 0, beta) + LOG_2,
    draw=lambda rng, shape, beta: beta * np.abs(rng.standard_cauchy(shape)),
    in_scipy=lambda beta: ("halfcauchy", {"scale": beta}),
    mode=np.zeros_like,
    frame=lambda beta: (np.log(beta), 1),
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
    mode=lambda mu, b: mu,
    frame=lambda mu, b: (mu, b),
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

HalfFlat = declare(
    "HalfFlat",
    domains={},
    positional=0,
    forms={(): dict},
    support=half_line,
    logp=lambda x: 0,
    draw=None,
)
