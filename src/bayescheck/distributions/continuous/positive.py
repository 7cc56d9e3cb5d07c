"""Families on a half line: sizes, spreads and waiting times."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special
from scipy.special import gammaln, log_ndtr, xlogy

from bayescheck.distributions.constraints import NON_NEGATIVE, POSITIVE, SHAPE, Interval, half_line
from bayescheck.distributions.continuous.real import LOG_2, LOG_PI, Normal, existing_moments, normal_logp
from bayescheck.distributions.family import declare
from bayescheck.distributions.saddle_point import log_gamma
from bayescheck.graph import Array, Operand, where
from bayescheck.graph.ops.probabilities import log1mexp, log_gammainc, log_gammaincc, log_invcloglog


def _above_zero(x: Operand, otherwise: float, formula: Callable[[Operand], Operand]) -> Operand:
    """The formula never sees the other values, as a slope of NaN there would outlast a factor of 0."""
    return where(x <= 0, otherwise, formula(where(x <= 0, 1, x)))


def _stretched(
    power: int, offset: Array, scale: Array, alpha: Array, beta: Array
) -> tuple[Array, ...] | None:
    return (alpha, beta * scale**power) if np.all((offset == 0) & (scale > 0)) else None


def _pareto_log_sf(x: Array, alpha: Array, m: Array) -> Array:
    return alpha * np.log(m / np.maximum(x, m))


def _wald_logp(x: Operand, mu: Operand, lam: Operand, alpha: Operand) -> Operand:
    y = x - alpha
    return (np.log(lam) - 3 * np.log(y) - lam * np.square(y / mu - 1) / y - LOG_2 - LOG_PI) / 2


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
    log_cdf=lambda x, alpha, beta: _above_zero(x, -np.inf, lambda x: log_gammainc(alpha, beta * x)),
    log_sf=lambda x, alpha, beta: _above_zero(x, 0, lambda x: log_gammaincc(alpha, beta * x)),
    symbolic_tails=True,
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
    log_cdf=lambda x, alpha, beta: log_gammaincc(alpha, beta / np.maximum(x, 0)),
    log_sf=lambda x, alpha, beta: log_gammainc(alpha, beta / np.maximum(x, 0)),
    quantile=lambda q, alpha, beta: beta / special.gammainccinv(alpha, q),
    moments=lambda alpha, beta: existing_moments(
        alpha, beta / (alpha - 1), (beta / (alpha - 1)) ** 2 / (alpha - 2)
    ),
    mode=lambda alpha, beta: beta / (alpha + 1),
    precise_logp=lambda x, alpha, beta: log_gamma(1 / x, alpha, beta) - 2 * np.log(x),
    rescaled=partial(_stretched, 1),
    tail_indices=lambda alpha, beta: {math.inf: alpha},
)

ChiSquared = declare(
    "ChiSquared",
    domains={"nu": SHAPE},
    positional=1,
    forms={("nu",): dict},
    support=half_line,
    logp=lambda x, nu: Gamma.logp(x, nu / 2, 0.5),
    draw=lambda rng, shape, nu: 2 * rng.standard_gamma(nu / 2, shape),
    in_scipy=lambda nu: ("chi2", {"df": nu}),
    log_cdf=lambda x, nu: Gamma.formula("log_cdf")(x, nu / 2, 0.5),
    log_sf=lambda x, nu: Gamma.formula("log_sf")(x, nu / 2, 0.5),
    symbolic_tails=True,
    mode=lambda nu: np.maximum(nu - 2, 0),
    precise_logp=lambda x, nu: log_gamma(x, nu / 2, 0.5),
    frame=lambda nu: (np.log(nu), np.sqrt(2 / nu)),
    grows_with=lambda nu: (nu,),
    light_tailed=True,
    rigid=True,
    tail_indices=lambda nu: {0: nu / 2},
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
    log_cdf=lambda x, lam: _above_zero(x, -np.inf, lambda x: log1mexp(-lam * x)),
    log_sf=lambda x, lam: -lam * np.maximum(x, 0),
    symbolic_tails=True,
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
    symbolic_tails=True,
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
    log_cdf=lambda x, alpha, beta: _above_zero(
        x, -np.inf, lambda x: log_invcloglog(alpha * np.log(x / beta))
    ),
    log_sf=lambda x, alpha, beta: _above_zero(x, 0, lambda x: -np.exp(alpha * np.log(x / beta))),
    symbolic_tails=True,
    mode=lambda alpha, beta: beta * np.maximum(1 - 1 / alpha, 0) ** (1 / alpha),
)

LogNormal = declare(
    "LogNormal",
    domains=Normal.domains,
    positional=3,
    forms=Normal.forms,
    defaults=Normal.defaults,
    support=half_line,
    logp=lambda x, mu, sigma: normal_logp(np.log(x), mu, sigma) - np.log(x),
    draw=lambda rng, shape, mu, sigma: rng.lognormal(mu, sigma, shape),
    in_scipy=lambda mu, sigma: ("lognorm", {"s": sigma, "scale": np.exp(mu)}),
    log_cdf=lambda x, mu, sigma: _above_zero(x, -np.inf, lambda x: log_ndtr((np.log(x) - mu) / sigma)),
    log_sf=lambda x, mu, sigma: _above_zero(x, 0, lambda x: log_ndtr((mu - np.log(x)) / sigma)),
    symbolic_tails=True,
    mode=lambda mu, sigma: np.exp(mu - sigma**2),
    frame=Normal.frame,
    normal_after=np.log,
    grows_with=lambda mu, sigma: (np.exp(mu), np.exp(sigma**2 / 2)),
)

Wald = declare(
    "Wald",
    domains={"mu": POSITIVE, "lam": POSITIVE, "phi": POSITIVE, "alpha": NON_NEGATIVE},
    positional=4,
    forms={
        ("mu", "lam", "alpha"): dict,
        ("mu", "phi", "alpha"): lambda mu, phi, alpha: {"mu": mu, "lam": mu * phi, "alpha": alpha},
        ("lam", "phi", "alpha"): lambda lam, phi, alpha: {"mu": lam / phi, "lam": lam, "alpha": alpha},
    },
    defaults={"lam": 1, "alpha": 0},
    support=lambda mu, lam, alpha: Interval(alpha, math.inf),
    logp=_wald_logp,
    draw=lambda rng, shape, mu, lam, alpha: alpha + rng.wald(mu, lam, shape),
    in_scipy=lambda mu, lam, alpha: ("invgauss", {"mu": mu / lam, "loc": alpha, "scale": lam}),
    mode=lambda mu, lam, alpha: alpha + mu / (np.hypot(1, 1.5 * mu / lam) + 1.5 * mu / lam),
    written="Wald({mu}, {lam}, alpha={alpha})".format,
    frame=lambda mu, lam, alpha: (np.log(mu / (1 + mu / lam / 2)), np.sqrt(np.log1p(mu / lam))),
    grows_with=lambda mu, lam, alpha: (mu, alpha),
    light_tailed=True,
)
