"""Distributions with their own chance of zero. As in PyMC, `psi` is the chance of the other part."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from bayescheck.distributions.constraints import PROBABILITY, Condition, Integers, Mixed, Support
from bayescheck.distributions.distribution import Distribution
from bayescheck.distributions.family import Family, Side
from bayescheck.distributions.intervals import quantile_between
from bayescheck.distributions.wrappers import Composite, declare_wrapper, safe_tail
from bayescheck.graph import Array, Constant, Expression, apply, where


def _declare(name: str) -> Family:
    return declare_wrapper(name, domains={"psi": PROBABILITY}, positional=1, forms={("psi",): dict})


class ZeroInflated(Composite):
    """Zero with probability 1 - `psi`, and otherwise a count that may be zero as well."""

    declaration: ClassVar[Family] = _declare("ZeroInflated")

    @classmethod
    def of(cls, inner: Distribution, psi: Expression) -> Self:
        return cls(cls.declaration, {"psi": psi}, inner=(inner,))

    @cached_property
    def support(self) -> Support:
        whole = self.inner[0].support
        return (Integers if whole.discrete else Mixed)(0, whole.upper)

    def logp(self, x: Expression) -> Expression:
        psi = self.arguments["psi"]
        counted = np.log(psi) + self.inner[0].logp(x)
        return where(apply(np.equal, x, 0), np.logaddexp(np.log1p(-psi), counted), counted)

    def log_tail(self, side: Side, x: Expression) -> Expression | None:
        above = self._log_share_of_inner() + safe_tail(self.inner[0], "log_sf", apply(np.maximum, x, 0))
        return where(x < 0, 0, above) if side == "log_sf" else where(x < 0, -np.inf, np.log(-np.expm1(above)))

    def _log_share_of_inner(self) -> Expression:
        """What turns the inner log density of a positive value into this one's."""
        return apply(np.log, self.arguments["psi"])

    def written(self, write: Callable[[Expression], str]) -> str:
        name, _, rest = self.inner[0].written(write).partition("(")
        return f"{self.family.name}{name}(psi={write(self.arguments['psi'])}, {rest}"

    @property
    def operands(self) -> list[Expression]:
        return [self.arguments["psi"], *self.inner[0].operands]

    def draw(self, rng: Any, shape: tuple[int, ...], *operands: Array) -> Array:
        return np.where(rng.random(shape) < operands[0], self._draw_inner(rng, shape, *operands[1:]), 0)

    def _draw_inner(self, rng: Any, shape: tuple[int, ...], *operands: Array) -> Array:
        return self.inner[0].draw(rng, shape, *operands)


class Hurdle(ZeroInflated):
    """Zero with probability 1 - `psi`, and otherwise the inner distribution given that it is positive."""

    declaration = _declare("Hurdle")

    def conditions(self, *, joint: bool = True) -> list[Condition]:
        conditions, arguments = super().conditions(joint=joint), self.inner[0].arguments
        if not self.support.discrete:
            return conditions
        can_count = arguments["mu"] > 0 if "mu" in arguments else arguments["p"] < 1
        return [*conditions, (can_count, "the count past the hurdle must have a positive mean")]

    def logp(self, x: Expression) -> Expression:
        is_zero = apply(np.equal, x, 0)
        positive = self._log_share_of_inner() + self.inner[0].logp(where(is_zero, 1, x))
        return where(is_zero, np.log1p(-self.arguments["psi"]), positive)

    def _log_share_of_inner(self) -> Expression:
        share = super()._log_share_of_inner()
        if not self.support.discrete:
            return share
        return share - np.log(-np.expm1(self.inner[0].logp(Constant(0))))

    def _draw_inner(self, rng: Any, shape: tuple[int, ...], *operands: Array) -> Array:
        draws = super()._draw_inner(rng, shape, *operands).astype(float)
        if self.support.discrete and (is_zero := draws == 0).any():
            again = [np.broadcast_to(operand, shape)[is_zero] for operand in operands]
            shares, ends = rng.random(is_zero.sum()), (np.ones(1), np.full(1, np.inf))
            draws[is_zero] = quantile_between(self.inner[0].family, shares, *ends, *again)
        return draws
