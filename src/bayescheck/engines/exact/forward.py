"""The laws of variables that are drawn forward: counts that conjugacy predicts, and any family at all."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from bayescheck.distributions import Family
from bayescheck.engines.exact import laws, saddle
from bayescheck.engines.exact.cells import flattened
from bayescheck.engines.exact.laws import Law
from bayescheck.expressions import Array, Operand
from bayescheck.model import Random
from bayescheck.numeric.evaluate import Values, evaluate

_MOST_SUMMED = 3_000_000
"""The most probabilities that are added up for a distribution function that has no closed form."""


@dataclass(frozen=True)
class Binomial(Law):
    n: Array
    p: Array
    discrete = True

    def support(self) -> tuple[Operand, Operand]:
        return 0.0, self.n

    def moments(self) -> tuple[Array, Array]:
        return self.n * self.p, self.n * self.p * (1 - self.p)

    def cdf(self, x: Array) -> Array:
        k = np.floor(x)
        return np.where(k < 0, 0, np.where(k >= self.n, 1, special.betaincc(k + 1, self.n - k, self.p)))

    def log_density(self, x: Array) -> Array:
        return saddle.log_split(x, self.n - x, self.p, 1 - self.p)

    def mode(self) -> Array:
        return np.minimum(np.floor((self.n + 1) * self.p), self.n)


@dataclass(frozen=True)
class BetaBinomial(Law):
    """It has no closed distribution function, so it is summarised from a table of its probabilities."""

    n: Array
    alpha: Array
    beta: Array
    discrete = True

    def _name(self, numbers: list[str]) -> str:
        return "BetaBinomial(n={}, alpha={}, beta={})".format(*numbers)

    def support(self) -> tuple[Operand, Operand]:
        return 0.0, self.n

    def moments(self) -> tuple[Array, Array]:
        mean, variance = laws.Beta(self.alpha, self.beta).moments()
        return self.n * mean, self.n * variance * (self.alpha + self.beta + self.n)

    def cdf(self, x: Array) -> Array:
        counts = np.arange(self.n.max() + 1)
        law = self.mapped(lambda array: array[..., None])
        return np.sum(
            np.where(counts <= np.minimum(x, self.n)[..., None], np.exp(law.log_density(counts)), 0), -1
        )

    def log_density(self, x: Array) -> Array:
        return saddle.log_beta_binomial(x, self.alpha, self.beta, self.n)

    def mode(self) -> Array:
        return np.floor((self.n + 1) * laws.Beta(self.alpha, self.beta).mode()).clip(0, self.n)


@dataclass(frozen=True)
class BetaNegativeBinomial(Law):
    """`start` plus the failures before success number `n`, at a chance that is a Beta."""

    n: Array
    alpha: Array
    beta: Array
    start: Array
    discrete = True

    def _name(self, numbers: list[str]) -> str:
        is_geometric = numbers[-1] == "1"
        return ("BetaGeometric({1}, {2})" if is_geometric else "BetaNegativeBinomial({}, {}, {})").format(
            *numbers
        )

    def support(self) -> tuple[Operand, Operand]:
        return self.start, math.inf

    def moments(self) -> tuple[Array, Array]:
        n, a, b = self.n, self.alpha - 1, self.beta
        variance = n * b * (n + a) * (b + a) / ((a - 1) * a**2)
        return np.where(a > 0, self.start + n * b / a, np.nan), np.where(a > 1, variance, np.nan)

    def cdf(self, x: Array) -> Array:
        return 1 - self.sf(x)

    def sf(self, x: Array) -> Array:
        """The chance of fewer than `n` successes in the trials that `x` allows."""
        failures = np.floor(x) - self.start
        law = BetaBinomial(self.n + np.clip(failures, 0, 1e300), self.alpha, self.beta)
        fewer = sum(
            np.where(k < self.n, np.exp(law.log_density(np.array(k))), 0) for k in np.arange(self.n.max())
        )
        return np.where(failures < 0, 1, fewer)

    def log_density(self, x: Array) -> Array:
        trials = self.n + x - self.start
        return saddle.log_beta_binomial(self.n, self.alpha, self.beta, trials) + np.log(self.n / trials)

    def mode(self) -> Array:
        return self.start + np.floor(np.maximum(0, (self.n - 1) * (self.beta - 1) / (self.alpha + 1)))


def is_summable(law: Law) -> bool:
    """Whether the law's distribution function is in closed form, or a sum that is short enough."""
    if isinstance(law, BetaNegativeBinomial):
        return bool(
            np.all(law.n % 1 == 0) and law.n.max() * max(math.prod(law.shape), 1000) <= _MOST_SUMMED / 30
        )
    return not isinstance(law, BetaBinomial) or math.prod(law.shape) * np.nanmax(law.n) <= _MOST_SUMMED


@dataclass(frozen=True)
class NegativeBinomial(Law):
    mu: Array
    alpha: Array
    discrete = True

    def _name(self, numbers: list[str]) -> str:
        return "NegativeBinomial(mu={}, alpha={})".format(*numbers)

    def moments(self) -> tuple[Array, Array]:
        return self.mu, self.mu + self.mu**2 / self.alpha

    def cdf(self, x: Array) -> Array:
        size, mu, alpha = np.floor(x) + 1, self.mu, self.alpha
        # Each form keeps its digits where its last argument is small.
        many, few = (
            special.betainc(alpha, size, alpha / (mu + alpha)),
            special.betaincc(size, alpha, mu / (mu + alpha)),
        )
        return np.where(x < 0, 0, np.where(np.isinf(x), 1, np.where(mu > alpha, many, few)))

    def log_density(self, x: Array) -> Array:
        total = self.mu + self.alpha
        return saddle.log_negative_binomial(x, self.alpha, self.alpha / total, self.mu / total)

    def mode(self) -> Array:
        return np.floor(np.maximum(self.alpha - 1, 0) * self.mu / self.alpha)


_MODES: dict[str, Any] = {
    "Triangular": lambda lower, upper, c: c,
    "Weibull": lambda alpha, beta: beta * np.maximum(1 - 1 / alpha, 0) ** (1 / alpha),
    "LogNormal": lambda mu, sigma: np.exp(mu - sigma**2),
    "Poisson": np.floor,
    "Geometric": np.ones_like,
    "HalfNormal": np.zeros_like,
    "HalfCauchy": np.zeros_like,
    "HyperGeometric": lambda N, k, n: np.floor((n + 1) * (k + 1) / (N + 2)),
}


@dataclass(frozen=True)
class InScipy(Law):
    """Any other family, by way of `scipy.stats`. Subclasses name it; `first` and on are its parameters."""

    first: Array
    second: Array
    third: Array
    family: ClassVar[Family]

    def __reduce__(self) -> tuple[Any, ...]:
        return in_scipy, (self.family, *self.parameters.values())

    @property
    def _canonical(self) -> dict[str, Array]:
        return dict(zip(next(iter(self.family.forms)), self.parameters.values(), strict=False))

    def _call(self, method: str, *arguments: Array) -> Any:
        from scipy import stats

        assert self.family.in_scipy is not None
        name, keywords = self.family.in_scipy(**self._canonical)
        return getattr(getattr(stats, name), method)(*arguments, **keywords)

    def _name(self, numbers: list[str]) -> str:
        keywords = ("" if self.family.positional else f"{name}=" for name in self._canonical)
        return f"{self.family.name}({', '.join(map(str.__add__, keywords, numbers))})"

    def support(self) -> tuple[Operand, Operand]:
        return self.family.support(**self._canonical)

    def moments(self) -> tuple[Array, Array]:
        mean, variance = (np.where(np.isfinite(moment), moment, np.nan) for moment in self._call("stats"))
        return mean, variance

    def cdf(self, x: Array) -> Array:
        return self._call("cdf", x)

    def sf(self, x: Array) -> Array:
        return self._call("sf", x)

    def log_density(self, x: Array) -> Array:
        return self._call("logpmf" if self.discrete else "logpdf", x)

    def quantile(self, q: Array) -> Array | None:
        return None if self.discrete else self._call("ppf", q)

    def mode(self) -> Array:
        mode = _MODES.get(self.family.name)
        return np.full(self.shape, np.nan) if mode is None else mode(*self._canonical.values())


_OWN: dict[str, Any] = {
    "Beta": laws.Beta,
    "Gamma": laws.Gamma,
    "Exponential": lambda lam: laws.Gamma(np.ones(1), lam),
    "InverseGamma": laws.InverseGamma,
    "Pareto": laws.Pareto,
    "Normal": laws.Normal,
    "StudentT": laws.StudentT,
    "Cauchy": lambda alpha, beta: laws.StudentT(np.ones(1), alpha, beta),
    "Bernoulli": lambda p: Binomial(np.ones(1), p),
    "Binomial": Binomial,
    "BetaBinomial": BetaBinomial,
    "Multinomial": Binomial,
}


def law_of_distribution(variable: Random, values: Values) -> Law | None:
    """The law of each cell, (cells, batch), given all of the variable's parents."""
    distribution, family = variable.distribution, variable.family
    if distribution.is_truncated or not (family.in_scipy or family.vector_valued):
        return None
    arrays = {
        name: flattened(evaluate(distribution.parameters[name], values, variable.dims), variable.dims)
        for name in next(iter(family.forms))
    }
    if family.name == "Dirichlet":
        return shares_of(arrays["a"], len(variable.dims[-1]))
    if family.name in _OWN:
        law = _OWN[family.name](**arrays)
        return law if is_summable(law) else None
    return in_scipy(family, *arrays.values())


def in_scipy(family: Family, *parameters: Array) -> Law:
    kind = type(family.name, (InScipy,), {"family": family, "discrete": family.discrete})
    return kind(*[*parameters, np.zeros(1), np.zeros(1)][:3])


def shares_of(a: Array, length: int) -> laws.Beta:
    """The marginals of Dirichlet vectors that lie end to end in `a`, (cells, batch)."""
    vectors = a.reshape(-1, length, a.shape[-1])
    # The total less the cell's own part would lose a small rest beside a huge count.
    rest = np.zeros(vectors.shape)
    rest[:, 1:] = np.cumsum(vectors, axis=1)[:, :-1]
    rest[:, :-1] += np.cumsum(vectors[:, ::-1], axis=1)[:, -2::-1]
    return laws.Beta(a, rest.reshape(a.shape))
