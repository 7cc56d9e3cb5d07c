"""Families that are the positive half of a symmetric one."""

import math

import numpy as np
from scipy import special
from scipy.special import betaln

from bayescheck.distributions.constraints import POSITIVE, half_line
from bayescheck.distributions.continuous.real import LOG_2, Cauchy, StudentT, existing_moments, normal_logp
from bayescheck.distributions.family import declare
from bayescheck.graph import Array


def _half_t_log_cdf(x: Array, nu: Array, sigma: Array) -> Array:
    return np.log(special.betainc(0.5, nu / 2, 1 / (1 + nu * np.square(sigma / np.maximum(x, 0)))))


def _half_t_tail_quantile(log_area: Array, from_right: Array, nu: Array, sigma: Array) -> Array:
    area = np.exp(log_area)
    share = special.betaincinv(0.5, nu / 2, area)
    return sigma * np.where(
        from_right, np.abs(special.stdtrit(nu, area / 2)), np.sqrt(nu * share / (1 - share))
    )


def _half_t_moments(nu: Array, sigma: Array) -> tuple[Array, Array]:
    mean = 2 * sigma * np.sqrt(nu) * np.exp(-betaln(nu / 2, 0.5)) / (nu - 1)
    return existing_moments(nu, mean, sigma**2 * nu / (nu - 2) - mean**2)


HalfNormal = declare(
    "HalfNormal",
    domains={"sigma": POSITIVE, "tau": POSITIVE},
    positional=2,
    forms={("sigma",): dict, ("tau",): lambda tau: {"sigma": tau**-0.5}},
    defaults={"sigma": 1},
    support=half_line,
    logp=lambda x, sigma: normal_logp(x, 0, sigma) + LOG_2,
    draw=lambda rng, shape, sigma: sigma * np.abs(rng.standard_normal(shape)),
    in_scipy=lambda sigma: ("halfnorm", {"scale": sigma}),
    log_cdf=lambda x, sigma: np.log(special.erf(np.maximum(x, 0) / sigma / math.sqrt(2))),
    log_sf=lambda x, sigma: LOG_2 + special.log_ndtr(-np.maximum(x, 0) / sigma),
    mode=np.zeros_like,
    frame=lambda sigma: (np.log(sigma), 1),
    grows_with=lambda sigma: (sigma,),
    light_tailed=True,
)

HalfStudentT = declare(
    "HalfStudentT",
    domains={"nu": POSITIVE, "sigma": POSITIVE, "lam": POSITIVE},
    positional=3,
    forms={("nu", "sigma"): dict, ("nu", "lam"): lambda nu, lam: {"nu": nu, "sigma": lam**-0.5}},
    defaults={"sigma": 1},
    support=half_line,
    logp=lambda x, nu, sigma: StudentT.logp(x, nu, 0, sigma) + LOG_2,
    draw=lambda rng, shape, nu, sigma: sigma * np.abs(rng.standard_t(nu, shape)),
    log_cdf=_half_t_log_cdf,
    log_sf=lambda x, nu, sigma: np.log(2 * special.stdtr(nu, -np.maximum(x, 0) / sigma)),
    quantile=lambda q, nu, sigma: _half_t_tail_quantile(np.log(np.minimum(q, 1 - q)), q > 0.5, nu, sigma),
    tail_quantile=_half_t_tail_quantile,
    moments=_half_t_moments,
    mode=lambda nu, sigma: np.zeros_like(nu * sigma),
    frame=lambda nu, sigma: (np.log(sigma), 1),
    grows_with=lambda nu, sigma: (sigma,),
    tail_indices=lambda nu, sigma: {0: 1, math.inf: nu},
)

HalfCauchy = declare(
    "HalfCauchy",
    domains={"beta": POSITIVE},
    positional=1,
    forms={("beta",): dict},
    support=half_line,
    logp=lambda x, beta: Cauchy.logp(x, 0, beta) + LOG_2,
    draw=lambda rng, shape, beta: beta * np.abs(rng.standard_cauchy(shape)),
    in_scipy=lambda beta: ("halfcauchy", {"scale": beta}),
    mode=np.zeros_like,
    frame=lambda beta: (np.log(beta), 1),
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
