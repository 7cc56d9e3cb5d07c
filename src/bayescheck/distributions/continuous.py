"""Families of one real number."""

import math

import numpy as np
from scipy.special import betaln, gammaln, xlog1py, xlogy

from bayescheck.distributions.family import (
    POSITIVE,
    PROBABILITY,
    REAL,
    Family,
    Parameters,
    declare,
    half_line,
    real_line,
    unit_interval,
)
from bayescheck.expressions import Operand, where

LOG_2 = math.log(2)
LOG_PI = math.log(math.pi)


def _beta_from_mean(mu: Operand, nu: Operand) -> Parameters:
    return {"alpha": mu * nu, "beta": (1 - mu) * nu}


def _normal_kernel(x: Operand, mu: Operand, sigma: Operand) -> Operand:
    return -0.5 * (np.square(x - mu) / np.square(sigma)) - np.log(sigma) - (LOG_2 + LOG_PI) / 2


def _cauchy_kernel(x: Operand, alpha: Operand, beta: Operand) -> Operand:
    return -np.log1p(np.square((x - alpha) / beta)) - np.log(beta) - LOG_PI


def _triangular_kernel(x: Operand, lower: Operand, upper: Operand, c: Operand) -> Operand:
    falling = where(x > c, (upper - x) / (upper - c), 1)
    return np.log(where(x < c, (x - lower) / (c - lower), falling)) + LOG_2 - np.log(upper - lower)


Beta = declare(
    Family(
        "Beta",
        domains={"alpha": POSITIVE, "beta": POSITIVE, "mu": PROBABILITY, "sigma": POSITIVE, "nu": POSITIVE},
        positional=5,
        forms={
            ("alpha", "beta"): dict,
            ("mu", "sigma"): lambda mu, sigma: _beta_from_mean(mu, mu * (1 - mu) / sigma**2 - 1),
            ("mu", "nu"): _beta_from_mean,
        },
        support=unit_interval,
        log_kernel=lambda x, alpha, beta: xlogy(alpha - 1, x) + xlog1py(beta - 1, -x) - betaln(alpha, beta),
        draw=lambda rng, shape, alpha, beta: rng.beta(alpha, beta, shape),
        in_scipy=lambda alpha, beta: ("beta", {"a": alpha, "b": beta}),
    )
)

Uniform = declare(
    Family(
        "Uniform",
        domains={"lower": REAL, "upper": REAL},
        positional=2,
        forms={("lower", "upper"): dict},
        defaults={"lower": 0, "upper": 1},
        rules=lambda lower, upper: [(lower < upper, "`lower` must be below `upper`")],
        support=lambda lower, upper: (lower, upper),
        log_kernel=lambda x, lower, upper: -np.log(upper - lower),
        draw=lambda rng, shape, lower, upper: rng.uniform(lower, upper, shape),
        in_scipy=lambda lower, upper: ("uniform", {"loc": lower, "scale": upper - lower}),
    )
)

Triangular = declare(
    Family(
        "Triangular",
        domains={"lower": REAL, "upper": REAL, "c": REAL},
        positional=0,
        forms={("lower", "upper", "c"): dict},
        defaults={"lower": 0, "upper": 1, "c": 0.5},
        rules=lambda lower, upper, c: [
            (lower < upper, "`lower` must be below `upper`"),
            ((lower <= c) & (c <= upper), "the mode `c` must lie between `lower` and `upper`"),
        ],
        support=lambda lower, upper, c: (lower, upper),
        log_kernel=_triangular_kernel,
        draw=lambda rng, shape, lower, upper, c: rng.triangular(lower, c, upper, shape),
        in_scipy=lambda lower, upper, c: (
            "triang",
            {"c": (c - lower) / (upper - lower), "loc": lower, "scale": upper - lower},
        ),
    )
)

Gamma = declare(
    Family(
        "Gamma",
        domains={"alpha": POSITIVE, "beta": POSITIVE, "mu": POSITIVE, "sigma": POSITIVE},
        positional=4,
        forms={
            ("alpha", "beta"): dict,
            ("mu", "sigma"): lambda mu, sigma: {"alpha": (mu / sigma) ** 2, "beta": mu / sigma**2},
        },
        support=half_line,
        log_kernel=lambda x, alpha, beta: (
            xlogy(alpha - 1, x) - beta * x + alpha * np.log(beta) - gammaln(alpha)
        ),
        draw=lambda rng, shape, alpha, beta: rng.standard_gamma(alpha, shape) / beta,
        in_scipy=lambda alpha, beta: ("gamma", {"a": alpha, "scale": 1 / beta}),
    )
)

InverseGamma = declare(
    Family(
        "InverseGamma",
        domains={"alpha": POSITIVE, "beta": POSITIVE, "mu": POSITIVE, "sigma": POSITIVE},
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
        log_kernel=lambda x, alpha, beta: (
            -(alpha + 1) * np.log(x) - beta / x + alpha * np.log(beta) - gammaln(alpha)
        ),
        draw=lambda rng, shape, alpha, beta: beta / rng.standard_gamma(alpha, shape),
        in_scipy=lambda alpha, beta: ("invgamma", {"a": alpha, "scale": beta}),
    )
)

Exponential = declare(
    Family(
        "Exponential",
        domains={"lam": POSITIVE, "scale": POSITIVE},
        positional=1,
        forms={("lam",): dict, ("scale",): lambda scale: {"lam": 1 / scale}},
        defaults={"lam": 1},
        support=half_line,
        log_kernel=lambda x, lam: np.log(lam) - lam * x,
        draw=lambda rng, shape, lam: rng.standard_exponential(shape) / lam,
        in_scipy=lambda lam: ("expon", {"scale": 1 / lam}),
    )
)

Pareto = declare(
    Family(
        "Pareto",
        domains={"alpha": POSITIVE, "m": POSITIVE},
        positional=2,
        forms={("alpha", "m"): dict},
        support=lambda alpha, m: (m, math.inf),
        log_kernel=lambda x, alpha, m: np.log(alpha) + alpha * np.log(m) - (alpha + 1) * np.log(x),
        draw=lambda rng, shape, alpha, m: m * (1 + rng.pareto(alpha, shape)),
        in_scipy=lambda alpha, m: ("pareto", {"b": alpha, "scale": m}),
    )
)

Weibull = declare(
    Family(
        "Weibull",
        domains={"alpha": POSITIVE, "beta": POSITIVE},
        positional=2,
        forms={("alpha", "beta"): dict},
        support=half_line,
        log_kernel=lambda x, alpha, beta: (
            np.log(alpha / beta) + xlogy(alpha - 1, x / beta) - (x / beta) ** alpha
        ),
        draw=lambda rng, shape, alpha, beta: beta * rng.weibull(alpha, shape),
        in_scipy=lambda alpha, beta: ("weibull_min", {"c": alpha, "scale": beta}),
    )
)

Normal = declare(
    Family(
        "Normal",
        domains={"mu": REAL, "sigma": POSITIVE, "tau": POSITIVE},
        positional=3,
        forms={("mu", "sigma"): dict, ("mu", "tau"): lambda mu, tau: {"mu": mu, "sigma": tau**-0.5}},
        defaults={"mu": 0, "sigma": 1},
        support=real_line,
        log_kernel=_normal_kernel,
        draw=lambda rng, shape, mu, sigma: mu + sigma * rng.standard_normal(shape),
        in_scipy=lambda mu, sigma: ("norm", {"loc": mu, "scale": sigma}),
    )
)

HalfNormal = declare(
    Family(
        "HalfNormal",
        domains={"sigma": POSITIVE, "tau": POSITIVE},
        positional=2,
        forms={("sigma",): dict, ("tau",): lambda tau: {"sigma": tau**-0.5}},
        defaults={"sigma": 1},
        support=half_line,
        log_kernel=lambda x, sigma: _normal_kernel(x, 0, sigma) + LOG_2,
        draw=lambda rng, shape, sigma: sigma * np.abs(rng.standard_normal(shape)),
        in_scipy=lambda sigma: ("halfnorm", {"scale": sigma}),
    )
)

LogNormal = declare(
    Family(
        "LogNormal",
        domains=Normal.domains,
        positional=3,
        forms=Normal.forms,
        defaults=Normal.defaults,
        support=half_line,
        log_kernel=lambda x, mu, sigma: _normal_kernel(np.log(x), mu, sigma) - np.log(x),
        draw=lambda rng, shape, mu, sigma: rng.lognormal(mu, sigma, shape),
        in_scipy=lambda mu, sigma: ("lognorm", {"s": sigma, "scale": np.exp(mu)}),
    )
)

StudentT = declare(
    Family(
        "StudentT",
        domains={"nu": POSITIVE, "mu": REAL, "sigma": POSITIVE, "lam": POSITIVE},
        positional=2,
        forms={
            ("nu", "mu", "sigma"): dict,
            ("nu", "mu", "lam"): lambda nu, mu, lam: {"nu": nu, "mu": mu, "sigma": lam**-0.5},
        },
        defaults={"mu": 0, "sigma": 1},
        support=real_line,
        log_kernel=lambda x, nu, mu, sigma: (
            -(nu + 1) / 2 * np.log1p(np.square(x - mu) / (nu * np.square(sigma)))
            - betaln(nu / 2, 0.5)
            - np.log(nu) / 2
            - np.log(sigma)
        ),
        draw=lambda rng, shape, nu, mu, sigma: mu + sigma * rng.standard_t(nu, shape),
        in_scipy=lambda nu, mu, sigma: ("t", {"df": nu, "loc": mu, "scale": sigma}),
    )
)

Cauchy = declare(
    Family(
        "Cauchy",
        domains={"alpha": REAL, "beta": POSITIVE},
        positional=2,
        forms={("alpha", "beta"): dict},
        support=real_line,
        log_kernel=_cauchy_kernel,
        draw=lambda rng, shape, alpha, beta: alpha + beta * rng.standard_cauchy(shape),
        in_scipy=lambda alpha, beta: ("cauchy", {"loc": alpha, "scale": beta}),
    )
)

HalfCauchy = declare(
    Family(
        "HalfCauchy",
        domains={"beta": POSITIVE},
        positional=1,
        forms={("beta",): dict},
        support=half_line,
        log_kernel=lambda x, beta: _cauchy_kernel(x, 0, beta) + LOG_2,
        draw=lambda rng, shape, beta: beta * np.abs(rng.standard_cauchy(shape)),
        in_scipy=lambda beta: ("halfcauchy", {"scale": beta}),
    )
)

Flat = declare(
    Family(
        "Flat",
        domains={},
        positional=0,
        forms={(): dict},
        support=real_line,
        log_kernel=lambda x: 0,
        draw=None,
    )
)
