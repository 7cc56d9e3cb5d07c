"""Families of one whole number."""

import math
from functools import partial

import numpy as np
from scipy.special import betaln, expit, gammaln, xlog1py, xlogy

from bayescheck.distributions.constraints import (
    COUNT,
    INTEGER,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    REAL,
    SHAPE,
    Domain,
    Integers,
    always,
    natural_numbers,
)
from bayescheck.distributions.continuous.bounded import Beta
from bayescheck.distributions.family import Family, Parameters, declare
from bayescheck.distributions.saddle_point import (
    log_beta_binomial,
    log_hypergeometric,
    log_negative_binomial,
    log_poisson,
    log_split,
)
from bayescheck.graph import Array, Operand, barrier, where
from bayescheck.graph.ops.probabilities import log1mexp, log_beta_area, log_gammainc, log_gammaincc

LARGEST_DRAWN = 1e18
"""NumPy draws counts as 64-bit integers."""
_CHANCE_OF_STOPPING = Domain("above 0 and at most 1", lambda p: [p > 0, p <= 1])


def log_choose(n: Operand, k: Operand) -> Operand:
    return -np.log1p(n) - betaln(n - k + 1, k + 1)


def _negative_binomial_from_mean(mu: Operand, n: Operand) -> Parameters:
    # On the logit scale, 1 - p keeps its digits when n dwarfs mu.
    return {"n": n, "p": expit(np.log(n) - np.log(mu))}


def _draw_poisson(rng: np.random.Generator, shape: tuple[int, ...], mu: Array) -> Array:
    # So far out, the relative spread is under 1e-9.
    is_huge = mu > LARGEST_DRAWN
    return np.where(is_huge, np.floor(mu), rng.poisson(np.where(is_huge, 0, mu), shape))


def whole(counts: Array) -> Array:
    return np.asarray(counts).astype(np.int64)


def _draw_hypergeometric(
    rng: np.random.Generator, shape: tuple[int, ...], N: Array, k: Array, n: Array
) -> Array:
    good, bad, left = (np.broadcast_to(whole(x), shape) for x in (k, N - k, n))
    found = np.zeros(shape, np.int64)
    # NumPy refuses a billion of either kind. So pick each member with the chance that it is sampled:
    # if that picks too many the sample is among them, and otherwise they are part of it.
    while np.any((np.maximum(good, bad) >= 10**9) & (left > 0)):
        a, b = (rng.binomial(count, left / np.maximum(good + bad, 1)) for count in (good, bad))
        is_part = a + b <= left
        good, bad = np.where(is_part, good - a, a), np.where(is_part, bad - b, b)
        found, left = found + is_part * a, left - is_part * (a + b)
    return found + rng.hypergeometric(good * (left > 0), bad * (left > 0), left)


def _binomial_log_tail(is_cdf: bool, x: Array, n: Array, p: Array) -> Array:
    k = np.floor(x)
    return np.where((k < 0) | (k >= n), barrier((k >= n) == is_cdf), log_beta_area(is_cdf, k + 1, n - k, p))


def _poisson_log_tail(is_cdf: bool, x: Operand, mu: Operand) -> Operand:
    is_outside, every = (x < 0) | (x >= math.inf), x >= 0 if is_cdf else x < 0
    area = (log_gammaincc if is_cdf else log_gammainc)(where(is_outside, 1, np.floor(x) + 1), mu)
    return where(is_outside, barrier(every), area)


def _geometric_log_sf(x: Operand, p: Operand) -> Operand:
    return xlog1py(np.maximum(np.floor(x), 0), -p)


def _negative_binomial_log_tail(is_cdf: bool, x: Array, n: Array, p: Array) -> Array:
    area = log_beta_area(not is_cdf, n, np.floor(x) + 1, p)
    return np.where((x < 0) | np.isinf(x), barrier((x >= 0) == is_cdf), area)


def _beta_binomial_log_tail(side: np.ufunc, x: Array, *parameters: Array) -> Array:
    x, alpha, beta, n = (np.asarray(array)[..., None] for array in (x, *parameters))
    counts = np.arange(np.nanmax(n, initial=0) + 1)
    masses = np.exp(log_beta_binomial(counts, alpha, beta, n))
    return np.log(np.sum(np.where(side(counts, x) & (counts <= n), masses, 0), axis=-1))


def _beta_binomial_moments(alpha: Array, beta: Array, n: Array) -> tuple[Array, Array]:
    mean, variance = Beta.formula("moments")(alpha, beta)
    return n * mean, n * variance * (alpha + beta + n)


Bernoulli = declare(
    "Bernoulli",
    domains={"p": PROBABILITY, "logit_p": REAL},
    positional=2,
    forms={("p",): dict, ("logit_p",): lambda logit_p: {"p": expit(logit_p)}},
    support=always(Integers(0, 1)),
    logp=lambda x, p: xlogy(x, p) + xlog1py(1 - x, -p),
    draw=lambda rng, shape, p: rng.random(shape) < p,
    in_scipy=lambda p: ("bernoulli", {"p": p}),
    cell_marginal=lambda p: (Binomial, np.ones(1), p),
    rigid=True,
    binary=True,
)

Binomial: Family = declare(
    "Binomial",
    domains={"n": COUNT, "p": PROBABILITY, "logit_p": REAL},
    positional=3,
    forms={("n", "p"): dict, ("n", "logit_p"): lambda n, logit_p: {"n": n, "p": expit(logit_p)}},
    support=lambda n, p: Integers(0, n),
    logp=lambda x, n, p: log_choose(n, x) + xlogy(x, p) + xlog1py(n - x, -p),
    draw=lambda rng, shape, n, p: rng.binomial(whole(n), p, shape),
    in_scipy=lambda n, p: ("binom", {"n": n, "p": p}),
    log_cdf=partial(_binomial_log_tail, True),
    log_sf=partial(_binomial_log_tail, False),
    moments=lambda n, p: (n * p, n * p * (1 - p)),
    mode=lambda n, p: np.minimum(np.floor((n + 1) * p), n),
    precise_logp=lambda x, n, p: log_split(x, n - x, p, 1 - p),
    rigid=True,
    out_of_n=True,
)

BetaBinomial = declare(
    "BetaBinomial",
    domains={"alpha": SHAPE, "beta": SHAPE, "n": COUNT},
    positional=0,
    forms={("alpha", "beta", "n"): dict},
    support=lambda alpha, beta, n: Integers(0, n),
    logp=lambda x, alpha, beta, n: log_choose(n, x) + betaln(x + alpha, n - x + beta) - betaln(alpha, beta),
    draw=lambda rng, shape, alpha, beta, n: rng.binomial(whole(n), rng.beta(alpha, beta, shape)),
    in_scipy=lambda alpha, beta, n: ("betabinom", {"n": n, "a": alpha, "b": beta}),
    log_cdf=partial(_beta_binomial_log_tail, np.less_equal),
    log_sf=partial(_beta_binomial_log_tail, np.greater),
    moments=_beta_binomial_moments,
    mode=lambda alpha, beta, n: np.floor((n + 1) * Beta.formula("mode")(alpha, beta)).clip(0, n),
    precise_logp=log_beta_binomial,
    summed_terms=lambda alpha, beta, n: np.nanmax(n),
    written="BetaBinomial(n={n}, alpha={alpha}, beta={beta})".format,
    out_of_n=True,
)

HyperGeometric = declare(
    "HyperGeometric",
    domains={"N": COUNT, "k": COUNT, "n": COUNT},
    positional=3,
    forms={("N", "k", "n"): dict},
    rules=lambda N, k, n: [
        (k <= N, "the successes `k` cannot exceed the population `N`"),
        (n <= N, "the draws `n` cannot exceed the population `N`"),
    ],
    support=lambda N, k, n: Integers(np.maximum(0, n - N + k), np.minimum(k, n)),
    logp=lambda x, N, k, n: log_choose(k, x) + log_choose(N - k, n - x) - log_choose(N, n),
    draw=_draw_hypergeometric,
    in_scipy=lambda N, k, n: ("hypergeom", {"M": N, "n": k, "N": n}),
    mode=lambda N, k, n: np.floor((n + 1) * (k + 1) / (N + 2)),
    precise_logp=log_hypergeometric,
    out_of_n=True,
    without_replacement=True,
)

DiscreteUniform = declare(
    "DiscreteUniform",
    domains={"lower": INTEGER, "upper": INTEGER},
    positional=2,
    forms={("lower", "upper"): dict},
    rules=lambda lower, upper: [(lower <= upper, "`lower` cannot exceed `upper`")],
    support=lambda lower, upper: Integers(lower, upper),
    logp=lambda x, lower, upper: -np.log(upper - lower + 1),
    draw=lambda rng, shape, lower, upper: rng.integers(whole(lower), whole(upper), shape, endpoint=True),
    in_scipy=lambda lower, upper: ("randint", {"low": lower, "high": upper + 1}),
)

Geometric = declare(
    "Geometric",
    domains={"p": _CHANCE_OF_STOPPING},
    positional=1,
    forms={("p",): dict},
    support=lambda p: Integers(1, math.inf),
    logp=lambda x, p: np.log(p) + xlog1py(x - 1, -p),
    draw=lambda rng, shape, p: rng.geometric(p, shape),
    in_scipy=lambda p: ("geom", {"p": p}),
    log_cdf=lambda x, p: log1mexp(_geometric_log_sf(x, p)),
    log_sf=_geometric_log_sf,
    symbolic_tails=True,
    mode=np.ones_like,
    light_tailed=True,
)

NegativeBinomial = declare(
    "NegativeBinomial",
    domains={"mu": NON_NEGATIVE, "alpha": POSITIVE, "p": _CHANCE_OF_STOPPING, "n": POSITIVE},
    positional=0,
    forms={
        ("n", "p"): dict,
        ("mu", "alpha"): lambda mu, alpha: _negative_binomial_from_mean(mu, alpha),
        ("mu", "n"): _negative_binomial_from_mean,
        ("alpha", "p"): lambda alpha, p: {"n": alpha, "p": p},
    },
    support=natural_numbers,
    logp=lambda x, n, p: -np.log(x + n) - betaln(n, x + 1) + n * np.log(p) + xlog1py(x, -p),
    draw=lambda rng, shape, n, p: _draw_poisson(rng, shape, rng.standard_gamma(n, shape) * (1 - p) / p),
    in_scipy=lambda n, p: ("nbinom", {"n": n, "p": p}),
    log_cdf=partial(_negative_binomial_log_tail, True),
    log_sf=partial(_negative_binomial_log_tail, False),
    precise_logp=lambda x, n, p: log_negative_binomial(x, n, p, 1 - p),
    light_tailed=True,
)

Poisson = declare(
    "Poisson",
    domains={"mu": NON_NEGATIVE},
    positional=1,
    forms={("mu",): dict},
    support=natural_numbers,
    logp=lambda x, mu: xlogy(x, mu) - mu - gammaln(x + 1),
    draw=_draw_poisson,
    in_scipy=lambda mu: ("poisson", {"mu": mu}),
    log_cdf=partial(_poisson_log_tail, True),
    log_sf=partial(_poisson_log_tail, False),
    symbolic_tails=True,
    mode=np.floor,
    grows_with=lambda mu: (mu,),
    precise_logp=lambda x, mu: log_poisson(x, mu),
    light_tailed=True,
    rigid=True,
)
