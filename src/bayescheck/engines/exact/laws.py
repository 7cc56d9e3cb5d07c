"""Distributions of one number, with arrays for parameters: the components of a posterior.

Those that conjugacy gives are written on `scipy.special`, since `scipy.stats` takes long to import.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import ClassVar, Self

import numpy as np
from scipy import special

from bayescheck.distributions import continuous
from bayescheck.engines.exact import saddle
from bayescheck.expressions import Array, Operand


@dataclass(frozen=True)
class Law(ABC):
    """Every field is an array; they broadcast with one another and with the methods' arguments."""

    discrete: ClassVar[bool] = False

    @property
    def parameters(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(np.shape(array) for array in self.parameters.values()))

    def mapped(self, change: Callable[[Array], Array]) -> Self:
        shape = self.shape
        return replace(self, **{k: change(np.broadcast_to(v, shape)) for k, v in self.parameters.items()})

    def joined(self, others: Sequence["Law"], axis: int) -> Self:
        every: list[Law] = [self, *others]
        whole = [law.mapped(np.asarray).parameters for law in every]
        return replace(
            self, **{name: np.concatenate([part[name] for part in whole], axis) for name in whole[0]}
        )

    def names(self) -> list[str]:
        """Such as "Beta(8, 4)", for each entry."""
        columns = [array.ravel().tolist() for array in self.mapped(np.asarray).parameters.values()]
        return [self._name([written(number) for number in row]) for row in zip(*columns, strict=True)]

    def _name(self, numbers: list[str]) -> str:
        return f"{type(self).__name__}({', '.join(numbers)})"

    def support(self) -> tuple[Operand, Operand]:
        return 0.0, math.inf

    def scaled(self, offset: Array, scale: Array) -> "Law | None":
        """The law of `offset + scale * X`, if it is of the same family."""
        return None

    @abstractmethod
    def moments(self) -> tuple[Array, Array]:
        """The mean and the variance: NaN where one does not exist."""

    @abstractmethod
    def cdf(self, x: Array) -> Array: ...

    def sf(self, x: Array) -> Array:
        """P(X > x)."""
        return 1 - self.cdf(x)

    @abstractmethod
    def log_density(self, x: Array) -> Array:
        """For `x` within the support."""

    def quantile(self, q: Array) -> Array | None:
        """None if it has to be found by search."""
        return None

    @abstractmethod
    def mode(self) -> Array: ...


def written(number: float) -> str:
    return f"{number:.0f}" if 1e6 <= abs(number) < 1e16 else f"{number:.6g}"


@dataclass(frozen=True)
class Beta(Law):
    alpha: Array
    beta: Array

    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def scaled(self, offset: Array, scale: Array) -> Law | None:
        is_mirrored = (offset == 1) & (scale == -1)
        if not np.all(is_mirrored | ((offset == 0) & (scale == 1))):
            return None
        return Beta(
            np.where(is_mirrored, self.beta, self.alpha), np.where(is_mirrored, self.alpha, self.beta)
        )

    def moments(self) -> tuple[Array, Array]:
        total = self.alpha + self.beta
        return self.alpha / total, self.alpha / total * (self.beta / total) / (total + 1)

    def cdf(self, x: Array) -> Array:
        return special.betainc(self.alpha, self.beta, np.clip(x, 0, 1))

    def sf(self, x: Array) -> Array:
        return special.betaincc(self.alpha, self.beta, np.clip(x, 0, 1))

    def log_density(self, x: Array) -> Array:
        a, b = self.alpha, self.beta
        plain = continuous.Beta.log_kernel(x, a, b)
        return saddle.refined(plain, (a + b > saddle.LARGE) & (x > 0) & (x < 1), saddle.log_beta, x, a, b)

    def quantile(self, q: Array) -> Array:
        return special.betaincinv(self.alpha, self.beta, q)

    def mode(self) -> Array:
        a, b = self.alpha - 1, self.beta - 1
        at_edge = np.where((a > b) & (a >= 0), 1, np.where((b > a) & (b >= 0), 0, np.nan))
        return np.where((a > 0) & (b > 0), a / (a + b), at_edge)


@dataclass(frozen=True)
class Gamma(Law):
    alpha: Array
    beta: Array

    def scaled(self, offset: Array, scale: Array) -> Law | None:
        return Gamma(self.alpha, self.beta / scale) if np.all((offset == 0) & (scale > 0)) else None

    def moments(self) -> tuple[Array, Array]:
        return self.alpha / self.beta, self.alpha / self.beta**2

    def cdf(self, x: Array) -> Array:
        return special.gammainc(self.alpha, self.beta * np.maximum(x, 0))

    def sf(self, x: Array) -> Array:
        return special.gammaincc(self.alpha, self.beta * np.maximum(x, 0))

    def log_density(self, x: Array) -> Array:
        plain = continuous.Gamma.log_kernel(x, self.alpha, self.beta)
        is_large = (self.alpha > saddle.LARGE) & (x > 0)
        return saddle.refined(plain, is_large, saddle.log_gamma, x, self.alpha, self.beta)

    def quantile(self, q: Array) -> Array:
        return special.gammaincinv(self.alpha, q) / self.beta

    def mode(self) -> Array:
        return np.maximum(self.alpha - 1, 0) / self.beta


@dataclass(frozen=True)
class InverseGamma(Law):
    alpha: Array
    beta: Array

    def scaled(self, offset: Array, scale: Array) -> Law | None:
        return InverseGamma(self.alpha, self.beta * scale) if np.all((offset == 0) & (scale > 0)) else None

    def moments(self) -> tuple[Array, Array]:
        mean = np.where(self.alpha > 1, self.beta / (self.alpha - 1), np.nan)
        return mean, np.where(self.alpha > 2, mean**2 / (self.alpha - 2), np.nan)

    def cdf(self, x: Array) -> Array:
        return special.gammaincc(self.alpha, self.beta / np.maximum(x, 0))

    def sf(self, x: Array) -> Array:
        return special.gammainc(self.alpha, self.beta / np.maximum(x, 0))

    def log_density(self, x: Array) -> Array:
        return np.where(x > 0, Gamma(self.alpha, self.beta).log_density(1 / x) - 2 * np.log(x), -np.inf)

    def quantile(self, q: Array) -> Array:
        return self.beta / special.gammainccinv(self.alpha, q)

    def mode(self) -> Array:
        return self.beta / (self.alpha + 1)


@dataclass(frozen=True)
class Pareto(Law):
    alpha: Array
    m: Array

    def support(self) -> tuple[Operand, Operand]:
        return self.m, math.inf

    def moments(self) -> tuple[Array, Array]:
        mean = np.where(self.alpha > 1, self.alpha * self.m / (self.alpha - 1), np.nan)
        return mean, np.where(self.alpha > 2, mean**2 / (self.alpha * (self.alpha - 2)), np.nan)

    def cdf(self, x: Array) -> Array:
        return 1 - self.sf(x)

    def sf(self, x: Array) -> Array:
        return (self.m / np.maximum(x, self.m)) ** self.alpha

    def log_density(self, x: Array) -> Array:
        return np.log(self.alpha / x) + self.alpha * np.log(self.m / x)

    def quantile(self, q: Array) -> Array:
        return self.m * np.exp(-np.log1p(-q) / self.alpha)

    def mode(self) -> Array:
        return self.m


@dataclass(frozen=True)
class Lomax(Law):
    """A Pareto moved to start at zero: an Exponential whose rate is a Gamma."""

    alpha: Array
    scale: Array

    def moments(self) -> tuple[Array, Array]:
        return np.where(self.alpha > 1, self.scale / (self.alpha - 1), np.nan), Pareto(
            self.alpha, self.scale
        ).moments()[1]

    def cdf(self, x: Array) -> Array:
        return -np.expm1(-self.alpha * np.log1p(np.maximum(x, 0) / self.scale))

    def log_density(self, x: Array) -> Array:
        return np.log(self.alpha / self.scale) - (self.alpha + 1) * np.log1p(x / self.scale)

    def quantile(self, q: Array) -> Array:
        return self.scale * np.expm1(-np.log1p(-q) / self.alpha)

    def mode(self) -> Array:
        return np.zeros(self.shape)


@dataclass(frozen=True)
class Normal(Law):
    mu: Array
    sigma: Array

    def support(self) -> tuple[float, float]:
        return -math.inf, math.inf

    def moments(self) -> tuple[Array, Array]:
        return self.mu, self.sigma**2

    def cdf(self, x: Array) -> Array:
        return special.ndtr((x - self.mu) / self.sigma)

    def sf(self, x: Array) -> Array:
        return special.ndtr((self.mu - x) / self.sigma)

    def log_density(self, x: Array) -> Array:
        return continuous.Normal.log_kernel(x, self.mu, self.sigma)

    def quantile(self, q: Array) -> Array:
        return self.mu + self.sigma * special.ndtri(q)

    def mode(self) -> Array:
        return self.mu


@dataclass(frozen=True)
class StudentT(Law):
    nu: Array
    mu: Array
    sigma: Array

    def _name(self, numbers: list[str]) -> str:
        return "StudentT({}, mu={}, sigma={})".format(*numbers)

    def support(self) -> tuple[float, float]:
        return -math.inf, math.inf

    def moments(self) -> tuple[Array, Array]:
        variance = np.where(self.nu > 2, self.sigma**2 * self.nu / (self.nu - 2), np.nan)
        return np.where(self.nu > 1, self.mu, np.nan), variance

    def cdf(self, x: Array) -> Array:
        return special.stdtr(self.nu, (x - self.mu) / self.sigma)

    def sf(self, x: Array) -> Array:
        return special.stdtr(self.nu, (self.mu - x) / self.sigma)

    def log_density(self, x: Array) -> Array:
        return continuous.StudentT.log_kernel(x, self.nu, self.mu, self.sigma)

    def quantile(self, q: Array) -> Array:
        return self.mu + self.sigma * np.where(q > 0, special.stdtrit(self.nu, q), -np.inf)

    def mode(self) -> Array:
        return self.mu
