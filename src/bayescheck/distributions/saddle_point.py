"""Log densities that keep their digits at counts such as 1e12.

The usual formulas subtract numbers of size n log n. These add up terms that are each small near the peak
(Loader 2000, "Fast and accurate computation of binomial probabilities"). All rest on the Poisson: counts
are multinomial when they are independent Poissons given their total.
"""

import math

import numpy as np
from scipy.special import gammaln, xlogy

from bayescheck.distributions.constraints import total
from bayescheck.graph import Array, Dim, Expression, Operand, Smoothness
from bayescheck.graph.ops.elementwise import declare_op

LARGE = 1e5
"""Below this, the usual formulas are right to 1e-9."""


def _log_poisson(count: Array, mean: Array) -> Array:
    """log(mean ** count * exp(-mean) / count!), for any real count above -1."""
    with np.errstate(all="ignore"):
        plain = xlogy(count, mean) - mean - gammaln(count + 1)
        if not np.any(count > LARGE):
            return plain
        excess = (mean - count) / count
        series = excess**2 * (1 / 2 - excess * (1 / 3 - excess * (1 / 4 - excess * (1 / 5 - excess / 6))))
        direct = excess - np.where(excess > -0.5, np.log1p(excess), np.log(mean / count))
        deviance = count * np.where(np.abs(excess) < 1e-3, series, direct)
        return np.where(count > LARGE, -deviance - np.log(2 * math.pi * count) / 2 - 1 / (12 * count), plain)


log_poisson = declare_op(_log_poisson, Smoothness.SMOOTH, name="log_poisson")


def log_split(a: Operand, b: Operand, p: Operand, q: Operand) -> Operand:
    """log((a + b)! / (a! b!) * p ** a * q ** b), where p + q = 1."""
    n = a + b
    return log_poisson(a, n * p) + log_poisson(b, n * q) - log_poisson(n, n)


def log_beta_binomial(x: Operand, alpha: Operand, beta: Operand, n: Operand) -> Operand:
    """Likelihood times prior over posterior, at the posterior mean."""
    a, b = alpha + x, beta + (n - x)
    p, q = a / (a + b), b / (a + b)
    shapes = np.log(alpha / a) + np.log(beta / b) + np.log((a + b) / (alpha + beta))
    return log_split(x, n - x, p, q) + (log_split(alpha, beta, p, q) - log_split(a, b, p, q)) + shapes


def log_negative_binomial(x: Operand, n: Operand, p: Operand, q: Operand) -> Operand:
    return log_split(n, x, p, q) + np.log(n / (n + x))


def log_beta(x: Operand, a: Operand, b: Operand) -> Operand:
    return log_split(a, b, x, 1 - x) + np.log(a / (a + b) * b) - np.log(x) - np.log1p(-x)


def log_gamma(x: Operand, alpha: Operand, beta: Operand) -> Operand:
    return log_poisson(alpha, beta * x) + np.log(alpha) - np.log(x)


def log_multinomial(x: Expression, n: Expression, p: Expression, dim: Dim) -> Expression:
    # The last term counts only where `p` was typed with too few digits to sum to 1.
    excess = total(p, dim) - 1
    return total(log_poisson(x, n * p), dim) - log_poisson(n, n) + n * excess * (np.abs(excess) > 1e-14)


def log_hypergeometric(x: Operand, N: Operand, k: Operand, n: Operand) -> Operand:
    p, q = n / N, (N - n) / N
    return log_split(x, k - x, p, q) + log_split(n - x, N - k - n + x, p, q) - log_split(n, N - n, p, q)
