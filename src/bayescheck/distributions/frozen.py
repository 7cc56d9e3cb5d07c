"""A family of one number with arrays for its parameters, which SciPy calls a frozen distribution."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from bayescheck.distributions.constraints import Support
from bayescheck.distributions.family import Family, Formula
from bayescheck.distributions.saddle_point import LARGE
from bayescheck.graph import Array, impossible_as_minus_infinity

_MOST_SUMMED = 3_000_000
"""The most probabilities that are added up for a distribution function that has no closed form."""


class Frozen:
    """The canonical `parameters` broadcast with one another, and with the arguments of the methods."""

    def __init__(self, family: Family, *parameters: Array) -> None:
        self.family, self.parameters = family, parameters

    def __getitem__(self, name: str) -> Array:
        return self.parameters[self.family.canonical.index(name)]

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*map(np.shape, self.parameters))

    @cached_property
    def support(self) -> Support:
        return self.family.support(*self.parameters)

    @property
    def is_affordable(self) -> bool:
        """Whether the distribution function is in closed form, or a sum that is short enough."""
        terms = self.family.summed_terms
        return terms is None or math.prod(self.shape) * terms(*self.parameters) <= _MOST_SUMMED

    def mapped(self, change: Callable[[Array], Array]) -> "Frozen":
        shape = self.shape
        return Frozen(self.family, *(change(np.broadcast_to(array, shape)) for array in self.parameters))

    def joined(self, others: Sequence["Frozen"], axis: int) -> "Frozen":
        whole = (each.mapped(np.asarray).parameters for each in (self, *others))
        return Frozen(self.family, *(np.concatenate(arrays, axis) for arrays in zip(*whole, strict=True)))

    def rescaled(self, offset: Array, scale: Array) -> "Frozen | None":
        """The distribution of `offset + scale * X`, if it is of the same family."""
        parameters = self.family.rescaled and self.family.rescaled(offset, scale, *self.parameters)
        return None if parameters is None else Frozen(self.family, *parameters)

    def names(self) -> list[str]:
        """The name of each entry, such as "Beta(8, 4)"."""
        family = self.family
        fields = (("" if family.positional else f"{name}=") + f"{{{name}}}" for name in family.canonical)
        template = family.written or f"{family.name}({', '.join(fields)})".format
        columns = [map(short_number, array.ravel().tolist()) for array in self.mapped(np.asarray).parameters]
        return [
            template(**dict(zip(family.canonical, row, strict=True))) for row in zip(*columns, strict=True)
        ]

    @np.errstate(all="ignore")
    def moments(self) -> tuple[Array, Array]:
        """The mean and the variance: NaN where one does not exist."""
        mean, variance = (
            np.where(np.isinf(x), np.nan, x) for x in self.family.formula("moments")(*self.parameters)
        )
        return mean, variance

    def cdf(self, x: Array) -> Array:
        return self._area("cdf", self.family.log_cdf, x)

    def sf(self, x: Array) -> Array:
        """P(X > x)."""
        return self._area("sf", self.family.log_sf, x)

    @np.errstate(all="ignore")
    def _area(self, name: str, own: Formula | None, x: Array) -> Array:
        return (
            np.exp(own(x, *self.parameters)) if own else self.family.through_scipy(name, x, *self.parameters)
        )

    @np.errstate(all="ignore")
    def logp(self, x: Array) -> Array:
        """The log density at `x`, which is within the support."""
        logs, precise = self.family.logp(x, *self.parameters), self.family.precise_logp
        if precise is not None and np.any(is_large := sum(self.parameters) > LARGE):
            is_large, *operands = np.broadcast_arrays(is_large, x, *self.parameters)
            logs, better = np.array(logs), precise(*(array[is_large] for array in operands))
            logs[is_large] = np.where(np.isnan(better), logs[is_large], better)
        return impossible_as_minus_infinity(logs)

    def quantile(self, q: Array) -> Array | None:
        """The quantiles, or None if they have to be found by search."""
        return None if self.support.discrete else self.family.formula("quantile")(q, *self.parameters)

    def mode(self) -> Array:
        return np.full(self.shape, np.nan) if self.family.mode is None else self.family.mode(*self.parameters)


def short_number(number: float) -> str:
    return f"{number:.0f}" if 1e6 <= abs(number) < 1e16 else f"{number:.6g}"
