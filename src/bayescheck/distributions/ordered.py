"""Independent values, restricted to be increasing along a dim, and renormalised."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from bayescheck.distributions.constraints import Condition, Increasing, Support, total
from bayescheck.distributions.distribution import Distribution
from bayescheck.distributions.family import Family
from bayescheck.distributions.intervals import quantile_between
from bayescheck.distributions.wrappers import Wrapper, declare_wrapper
from bayescheck.errors import NotApplicable
from bayescheck.graph import Array, Constant, Dim, Expression, aligner, expand, merged_dims, shape_of
from bayescheck.graph.traversal import fixed_value

ORDERED = declare_wrapper("Ordered", domains={}, positional=0, forms={(): dict})

MOST_UNLIKE_CELLS = 200
"""The most cells of a variable whose components differ: each vector of them takes an integral."""
_QUANTILES, _FARTHEST_LOGIT = 4_000, 30
_LEAST_LOG_ODDS = math.log(1e-9)
"""Below this, against components that are alike, the order holds only in tails past the farthest quantile."""


class Ordered(Wrapper):
    """Components that are alike are in order with probability 1 / k!, whatever their parameters.

    Those that differ must be of one family, perhaps truncated, with parameters that are known.
    """

    dim: Dim

    @classmethod
    def of(cls, inner: Distribution, dim: Dim) -> "Ordered":
        return cls(ORDERED, {}, dim, (inner,))

    @property
    def is_exchangeable(self) -> bool:
        return not any(self.dim in argument.dims for argument in self.expressions)

    @cached_property
    def support(self) -> Support:
        return Increasing(*self.inner[0].bounds, self.dim)

    @cached_property
    def log_chance(self) -> Constant:
        """The log probability that independent values come out in order."""
        if self.is_exchangeable:
            return Constant(-math.lgamma(len(self.dim) + 1))
        if any(operand.varies for operand in self.operands):
            raise NotApplicable("the components of an Ordered differ, and depend on a random variable.")
        others = [dim for dim in merged_dims(*(x.dims for x in self.operands)) if dim is not self.dim]
        arrays = [aligner(x.dims, (*others, self.dim))(fixed_value(x))[..., 0] for x in self.operands]
        vectors = np.stack(np.broadcast_arrays(*arrays), axis=-2).reshape(-1, len(arrays), len(self.dim))
        logs = [_Order(self.base.family, vector).log_chance() for vector in vectors]
        return Constant(np.reshape(logs, shape_of(others)), tuple(others))

    def conditions(self, *, joint: bool = True) -> list[Condition]:
        is_likely = self.log_chance + math.lgamma(len(self.dim) + 1) > _LEAST_LOG_ODDS
        demand = "the components of Ordered must have a fair chance of being in increasing order"
        return [*super().conditions(joint=joint), (is_likely, demand)]

    def logp(self, x: Expression) -> Expression:
        return total(self.inner[0].logp(x), self.dim) - self.log_chance

    @cached_property
    def operands(self) -> list[Expression]:
        (inner,) = self.inner
        own = inner.operands if self.is_exchangeable or inner.inner else [*inner.bounds, *inner.operands]
        return [expand(operand, merged_dims(operand.dims, (self.dim,))) for operand in own]

    def draw(self, rng: Any, shape: tuple[int, ...], *operands: Array) -> Array:
        whole = (*shape, len(self.dim))
        if self.is_exchangeable:
            return np.sort(self.inner[0].draw(rng, whole, *operands), axis=-1)
        given = np.stack(np.broadcast_arrays(*operands), axis=-2)
        vectors, kinds = np.unique(given.reshape(-1, *given.shape[-2:]), axis=0, return_inverse=True)
        draws, kinds = np.empty(whole), np.broadcast_to(kinds.reshape(given.shape[:-2]), shape)
        for kind, vector in enumerate(vectors):
            is_own = kinds == kind
            draws[is_own] = _Order(self.base.family, vector).draw(rng, is_own.sum())
        return draws


class _Order:
    """The chance that the first j components are in order and below x, by the trapezoid rule in x."""

    @np.errstate(all="ignore")
    def __init__(self, family: Family, operands: Array) -> None:
        """`operands` has rows for the two bounds and the parameters, and a column for each component."""
        self.family, self.operands = family, operands
        count = max(_QUANTILES // operands.shape[1], 400)
        shares = expit(np.linspace(-_FARTHEST_LOGIT, _FARTHEST_LOGIT, count))[:, None]
        edges = np.append(quantile_between(family, shares, *operands), operands[:2])
        self.edges = np.unique(edges[np.isfinite(edges)])

    @np.errstate(all="ignore")
    def log_chances(self, edges: Array) -> list[Array]:
        """For each j, at each edge."""
        rows = [np.zeros(len(edges))]
        for lower, upper, *parameters in self.operands.T:
            inside = np.clip(edges, lower, upper)
            masses = self.family.log_mass(inside[:-1], inside[1:], *parameters)
            masses -= self.family.log_mass(np.array([lower]), np.array([upper]), *parameters)
            steps = np.fmax(masses, -np.inf) + np.logaddexp(rows[-1][:-1], rows[-1][1:]) - math.log(2)
            rows.append(np.logaddexp.accumulate(np.append(-np.inf, steps)))
        return rows[1:]

    @np.errstate(all="ignore")
    def log_chance(self) -> float:
        """Extrapolated from the bins and their halves, which cancels the rule's leading error."""
        if len(self.edges) < 2:
            return math.nan
        halved = np.sort(np.append(self.edges, (self.edges[:-1] + self.edges[1:]) / 2))
        coarse, fine = (self.log_chances(edges)[-1][-1] for edges in (self.edges, halved))
        return float(fine + (fine - coarse) / 3)

    @np.errstate(all="ignore")
    def draw(self, rng: Any, count: int) -> Array:
        """From the last component back, each given that it is below the one after it."""
        draws = np.empty((count, self.operands.shape[1]))
        bins, shares = np.full(count, len(self.edges) - 2), np.ones(count)
        for position, logs in reversed(list(enumerate(self.log_chances(self.edges)))):
            lower, upper, *parameters = self.operands[:, position]
            ceiling = np.logaddexp(logs[bins] + np.log1p(-shares), logs[bins + 1] + np.log(shares))
            level = ceiling - rng.standard_exponential(count)
            bins = np.searchsorted(logs, level) - 1
            shares = 1 - np.expm1(level - logs[bins + 1]) / np.expm1(logs[bins] - logs[bins + 1])
            ends = (np.clip(self.edges[at], lower, upper) for at in (bins, bins + 1))
            draws[:, position] = quantile_between(self.family, shares, *ends, *parameters)
        return np.sort(draws, axis=-1)
