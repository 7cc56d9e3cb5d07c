"""Families between two bounds."""

import math

import numpy as np
from scipy import special
from scipy.special import betaln, expit, log_ndtr, logit, xlog1py, xlogy

from bayescheck.distributions.constraints import (
    POSITIVE,
    PROBABILITY,
    REAL,
    SHAPE,
    Interval,
    always,
    unit_interval,
)
from bayescheck.distributions.continuous.real import LOG_2, Normal, normal_logp
from bayescheck.distributions.family import Parameters, declare
from bayescheck.distributions.saddle_point import log_beta
from bayescheck.graph import Array, Operand, where
from bayescheck.graph.ops.probabilities import log_beta_area, log_standard_normal


def _beta_from_mean(mu: Operand, nu: Operand) -> Parameters:
    return {"alpha": mu * nu, "beta": (1 - mu) * nu}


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


def _triangular_logp(x: Operand, lower: Operand, upper: Operand, c: Operand) -> Operand:
    falling = where(x > c, (upper - x) / (upper - c), 1)
    return np.log(where(x < c, (x - lower) / (c - lower), falling)) + LOG_2 - np.log(upper - lower)


def _logit_normal_moments(mu: Array, sigma: Array) -> tuple[Array, Array]:
    """There is no closed form. The trapezoid rule converges geometrically, on the narrower of two factors."""
    low = -np.abs(mu)  # The mirror image that lies near 0, where floats have their digits.
    middle, first, second = expit(low), np.zeros(()), np.zeros(())
    for z in np.arange(-10, 10.1, 0.4):
        weight, gap = 0.4 * np.exp(log_standard_normal(z)), expit(low + sigma * z) - middle
        first, second = first + weight * gap, second + weight * gap**2
    mean, variance = middle + first, second - first**2
    if np.any(is_wide := sigma > 1.5):
        # expit(x) is the chance that a logistic draw is below x, and its square the chance that two are.
        first, second = np.zeros(()), np.zeros(())
        for t in np.arange(-50, 30.1, 0.5):
            part = 0.5 * expit(t) * expit(-t) * special.ndtr((low - t) / sigma)
            first, second = first + part, second + 2 * expit(t) * part
        mean, variance = np.where(is_wide, first, mean), np.where(is_wide, second - first**2, variance)
    return np.where(mu > 0, 1 - mean, mean), variance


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
    log_cdf=lambda x, alpha, beta: log_beta_area(False, alpha, beta, np.clip(x, 0, 1)),
    log_sf=lambda x, alpha, beta: log_beta_area(True, alpha, beta, np.clip(x, 0, 1)),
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

LogitNormal = declare(
    "LogitNormal",
    domains=Normal.domains,
    positional=3,
    forms=Normal.forms,
    defaults=Normal.defaults,
    support=unit_interval,
    logp=lambda x, mu, sigma: normal_logp(logit(x), mu, sigma) - np.log(x) - np.log1p(-x),
    draw=lambda rng, shape, mu, sigma: expit(mu + sigma * rng.standard_normal(shape)),
    log_cdf=lambda x, mu, sigma: log_ndtr((logit(np.clip(x, 0, 1)) - mu) / sigma),
    log_sf=lambda x, mu, sigma: log_ndtr((mu - logit(np.clip(x, 0, 1))) / sigma),
    quantile=lambda *operands: expit(Normal.formula("quantile")(*operands)),
    tail_quantile=lambda *operands: expit(Normal.formula("tail_quantile")(*operands)),
    moments=_logit_normal_moments,
    frame=Normal.frame,
    normal_after=logit,
    light_tailed=True,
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

VonMises = declare(
    "VonMises",
    domains={"mu": REAL, "kappa": POSITIVE},
    positional=2,
    forms={("mu", "kappa"): dict},
    defaults={"mu": 0, "kappa": 1},
    support=always(Interval(-math.pi, math.pi)),
    # cos(d) - 1 would lose its digits at the small angles of a large `kappa`.
    logp=lambda x, mu, kappa: (
        -2 * kappa * np.square(np.sin((x - mu) / 2)) - np.log(2 * math.pi * special.i0e(kappa))
    ),
    draw=lambda rng, shape, mu, kappa: rng.vonmises(mu, kappa, shape),
    light_tailed=True,
)
