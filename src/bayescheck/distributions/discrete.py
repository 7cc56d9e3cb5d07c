"""Families of one whole number."""

import math

import numpy as np
from scipy.special import betaln, expit, gammaln, xlog1py, xlogy

from bayescheck.distributions.family import (
    COUNT,
    INTEGER,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    REAL,
    Domain,
    Family,
    Parameters,
    declare,
    half_line,
    unit_interval,
)
from bayescheck.expressions import Array, Operand

_CHANCE_OF_STOPPING = Domain("above 0 and at most 1", lambda p: [p > 0, p <= 1])


def log_choose(n: Operand, k: Operand) -> Operand:
    return -np.log1p(n) - betaln(n - k + 1, k + 1)


def _negative_binomial_from_mean(mu: Operand, n: Operand) -> Parameters:
    # On the logit scale, 1 - p keeps its digits when n dwarfs mu.
    return {"n": n, "p": expit(np.log(n) - np.log(mu))}


def _draw_poisson(rng: np.random.Generator, shape: tuple[int, ...], mu: Array) -> Array:
    # NumPy refuses means near 2**63, where the relative spread is under 1e-9 anyway.
    is_huge = mu > 1e18
    return np.where(is_huge, np.floor(mu), rng.poisson(np.where(is_huge, 0, mu), shape))


def whole(counts: Array) -> Array:
    return np.asarray(counts).astype(np.int64)


Bernoulli = declare(
    Family(
        "Bernoulli",
        domains={"p": PROBABILITY, "logit_p": REAL},
        positional=2,
        forms={("p",): dict, ("logit_p",): lambda logit_p: {"p": expit(logit_p)}},
        support=unit_interval,
        log_kernel=lambda x, p: xlogy(x, p) + xlog1py(1 - x, -p),
        draw=lambda rng, shape, p: rng.random(shape) < p,
        in_scipy=lambda p: ("bernoulli", {"p": p}),
        discrete=True,
    )
)

Binomial = declare(
    Family(
        "Binomial",
        domains={"n": COUNT, "p": PROBABILITY, "logit_p": REAL},
        positional=3,
        forms={("n", "p"): dict, ("n", "logit_p"): lambda n, logit_p: {"n": n, "p": expit(logit_p)}},
        support=lambda n, p: (0, n),
        log_kernel=lambda x, n, p: log_choose(n, x) + xlogy(x, p) + xlog1py(n - x, -p),
        draw=lambda rng, shape, n, p: rng.binomial(whole(n), p, shape),
        in_scipy=lambda n, p: ("binom", {"n": n, "p": p}),
        discrete=True,
    )
)

BetaBinomial = declare(
    Family(
        "BetaBinomial",
        domains={"alpha": POSITIVE, "beta": POSITIVE, "n": COUNT},
        positional=0,
        forms={("alpha", "beta", "n"): dict},
        support=lambda alpha, beta, n: (0, n),
        log_kernel=lambda x, alpha, beta, n: (
            log_choose(n, x) + betaln(x + alpha, n - x + beta) - betaln(alpha, beta)
        ),
        draw=lambda rng, shape, alpha, beta, n: rng.binomial(whole(n), rng.beta(alpha, beta, shape)),
        in_scipy=lambda alpha, beta, n: ("betabinom", {"n": n, "a": alpha, "b": beta}),
        discrete=True,
    )
)

HyperGeometric = declare(
    Family(
        "HyperGeometric",
        domains={"N": COUNT, "k": COUNT, "n": COUNT},
        positional=3,
        forms={("N", "k", "n"): dict},
        rules=lambda N, k, n: [
            (k <= N, "the successes `k` cannot exceed the population `N`"),
            (n <= N, "the draws `n` cannot exceed the population `N`"),
        ],
        support=lambda N, k, n: (np.maximum(0, n - N + k), np.minimum(k, n)),
        log_kernel=lambda x, N, k, n: log_choose(k, x) + log_choose(N - k, n - x) - log_choose(N, n),
        draw=lambda rng, shape, N, k, n: rng.hypergeometric(whole(k), whole(N - k), whole(n), shape),
        in_scipy=lambda N, k, n: ("hypergeom", {"M": N, "n": k, "N": n}),
        discrete=True,
    )
)

DiscreteUniform = declare(
    Family(
        "DiscreteUniform",
        domains={"lower": INTEGER, "upper": INTEGER},
        positional=2,
        forms={("lower", "upper"): dict},
        rules=lambda lower, upper: [(lower <= upper, "`lower` cannot exceed `upper`")],
        support=lambda lower, upper: (lower, upper),
        log_kernel=lambda x, lower, upper: -np.log(upper - lower + 1),
        draw=lambda rng, shape, lower, upper: rng.integers(whole(lower), whole(upper), shape, endpoint=True),
        in_scipy=lambda lower, upper: ("randint", {"low": lower, "high": upper + 1}),
        discrete=True,
    )
)

Geometric = declare(
    Family(
        "Geometric",
        domains={"p": _CHANCE_OF_STOPPING},
        positional=1,
        forms={("p",): dict},
        support=lambda p: (1, math.inf),
        log_kernel=lambda x, p: np.log(p) + xlog1py(x - 1, -p),
        draw=lambda rng, shape, p: rng.geometric(p, shape),
        in_scipy=lambda p: ("geom", {"p": p}),
        discrete=True,
    )
)

NegativeBinomial = declare(
    Family(
        "NegativeBinomial",
        domains={"mu": NON_NEGATIVE, "alpha": POSITIVE, "p": _CHANCE_OF_STOPPING, "n": POSITIVE},
        positional=0,
        forms={
            ("n", "p"): dict,
            ("mu", "alpha"): lambda mu, alpha: _negative_binomial_from_mean(mu, alpha),
            ("mu", "n"): _negative_binomial_from_mean,
            ("alpha", "p"): lambda alpha, p: {"n": alpha, "p": p},
        },
        support=half_line,
        log_kernel=lambda x, n, p: -np.log(x + n) - betaln(n, x + 1) + n * np.log(p) + xlog1py(x, -p),
        draw=lambda rng, shape, n, p: _draw_poisson(rng, shape, rng.standard_gamma(n, shape) * (1 - p) / p),
        in_scipy=lambda n, p: ("nbinom", {"n": n, "p": p}),
        discrete=True,
    )
)

Poisson = declare(
    Family(
        "Poisson",
        domains={"mu": NON_NEGATIVE},
        positional=1,
        forms={("mu",): dict},
        support=half_line,
        log_kernel=lambda x, mu: xlogy(x, mu) - mu - gammaln(x + 1),
        draw=_draw_poisson,
        in_scipy=lambda mu: ("poisson", {"mu": mu}),
        discrete=True,
    )
)
