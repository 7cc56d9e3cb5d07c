"""Log densities that keep their digits at counts such as 1e12.

The usual formulas subtract numbers of size n log n. These add up terms that are each small near the peak
(Loader 2000, "Fast and accurate computation of binomial probabilities"). All rest on the Poisson: counts
are multinomial when they are independent Poissons given their total.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import gammaln, xlogy

from bayescheck.distributions.vectors import total
from bayescheck.expressions import Array, Constant, Dim, Expression, Operand, apply, walk
from bayescheck.model import Random

LARGE = 1e5
"""Below this, the usual formulas are right to 1e-9."""


def log_poisson(count: Array, mean: Array) -> Array:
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


def _poisson(count: Operand, mean: Operand) -> Operand:
    is_symbolic = isinstance(count, Expression) or isinstance(mean, Expression)
    return apply(log_poisson, count, mean) if is_symbolic else log_poisson(count, mean)


def log_split(a: Operand, b: Operand, p: Operand, q: Operand) -> Operand:
    """log((a + b)! / (a! b!) * p ** a * q ** b), where p + q = 1."""
    n = a + b
    return _poisson(a, n * p) + _poisson(b, n * q) - _poisson(n, n)


def log_beta_binomial(x: Operand, alpha: Operand, beta: Operand, n: Operand) -> Operand:
    """Likelihood times prior over posterior, at the posterior mean."""
    a, b = alpha + x, beta + (n - x)
    p, q = a / (a + b), b / (a + b)
    shapes = np.log(alpha / a) + np.log(beta / b) + np.log((a + b) / (alpha + beta))
    return log_split(x, n - x, p, q) + (log_split(alpha, beta, p, q) - log_split(a, b, p, q)) + shapes


def log_negative_binomial(x: Operand, n: Operand, p: Operand, q: Operand) -> Operand:
    return log_split(n, x, p, q) + np.log(n / (n + x))


def log_beta(x: Array, a: Array, b: Array) -> Array:
    return log_split(a, b, x, 1 - x) + np.log(a / (a + b) * b) - np.log(x) - np.log1p(-x)


def refined(plain: Array, is_large: Array, precise: Callable[..., Array], *arguments: Array) -> Array:
    """`plain`, with the costlier `precise(*arguments)` in only the cells that need it."""
    if not np.any(is_large):
        return plain
    result = np.array(plain)
    is_large, *every = np.broadcast_arrays(is_large, *arguments)
    result[is_large] = precise(*(argument[is_large] for argument in every))
    return result


def log_gamma(x: Operand, alpha: Operand, beta: Operand) -> Operand:
    return _poisson(alpha, beta * x) + np.log(alpha) - np.log(x)


def _log_multinomial(x: Expression, n: Expression, p: Expression, dim: Dim) -> Expression:
    # The last term counts only where `p` was typed with too few digits to sum to 1.
    excess = total(p, dim) - 1
    return total(_poisson(x, n * p), dim) - _poisson(n, n) + n * excess * (np.abs(excess) > 1e-14)


def _log_hypergeometric(x: Operand, N: Operand, k: Operand, n: Operand) -> Operand:
    p, q = n / N, (N - n) / N
    return log_split(x, k - x, p, q) + log_split(n - x, N - k - n + x, p, q) - log_split(n, N - n, p, q)


_KERNELS = {
    "Binomial": lambda x, n, p: log_split(x, n - x, p, 1 - p),
    "BetaBinomial": log_beta_binomial,
    "HyperGeometric": _log_hypergeometric,
    "Multinomial": _log_multinomial,
    "NegativeBinomial": lambda x, n, p: log_negative_binomial(x, n, p, 1 - p),
    "Poisson": lambda x, mu: _poisson(x, mu),
    "Gamma": log_gamma,
}


def with_all_digits(variable: Random) -> Random:
    """The variable, with its log density in the form above if it holds large numbers."""
    kernel = _KERNELS.get(variable.family.name)
    nodes = walk([variable.value, *variable.distribution.expressions])
    if kernel is None or not any(isinstance(node, Constant) and np.any(node.value > LARGE) for node in nodes):
        return variable
    family = replace(variable.family, log_kernel=kernel)  # type: ignore[arg-type]
    return replace(variable, distribution=replace(variable.distribution, family=family))
