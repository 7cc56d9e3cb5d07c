"""Distributions that hold others.

A wrapper's own family has its arguments and no traits or formulas. So an engine that looks for a Normal
does not take a truncated Normal for one, and declines any wrapper that it does not know.
"""

from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from bayescheck.distributions.constraints import BOUND, Condition, Support
from bayescheck.distributions.distribution import Distribution
from bayescheck.distributions.family import Family, declare
from bayescheck.graph import Array, Expression, apply


def _left_to_the_wrapper(*operands: Any, **named: Any) -> NoReturn:
    raise NotImplementedError("a wrapper must give its own support, density and draws")


def declare_wrapper(name: str, **signature: Any) -> Family:
    formulas = dict.fromkeys(("support", "logp", "draw"), _left_to_the_wrapper)
    return declare(name, in_language=False, **formulas | signature)


TRUNCATED = declare_wrapper(
    "Truncated",
    domains={"lower": BOUND, "upper": BOUND},
    positional=2,
    forms=dict.fromkeys([("lower", "upper"), ("lower",), ("upper",)], dict),
)


class Truncated(Distribution):
    """A distribution cut to an interval, both ends included, and renormalised."""

    @classmethod
    def of(cls, inner: Distribution, **bounds: Expression) -> "Truncated":
        return cls(TRUNCATED, bounds, inner=(inner,))

    @cached_property
    def support(self) -> Support:
        (lower, upper), whole = self.inner[0].bounds, self.inner[0].support
        if (cut := self.arguments.get("lower")) is not None:
            lower = apply(np.maximum, lower, np.ceil(cut) if whole.discrete else cut)
        if (cut := self.arguments.get("upper")) is not None:
            upper = apply(np.minimum, upper, np.floor(cut) if whole.discrete else cut)
        return type(whole)(lower, upper)

    def conditions(self, *, joint: bool = True) -> list[Condition]:
        lower, upper = self.bounds
        room = lower <= upper if self.support.discrete else lower < upper
        return [
            *self.inner[0].conditions(joint=joint),
            (room, "the bounds of Truncated must leave some values"),
        ]

    def logp(self, x: Expression) -> Expression:
        return self.inner[0].logp(x) - self.inner[0].log_mass(*self.bounds)

    def log_mass(self, lower: Expression, upper: Expression) -> Expression | None:
        part = self.inner[0].log_mass(lower, upper)
        return None if part is None else part - self.inner[0].log_mass(*self.bounds)

    @property
    def operands(self) -> list[Expression]:
        return [*self.bounds, *self.inner[0].operands]

    def draw(self, rng: Any, shape: tuple[int, ...], *operands: Array) -> Array:
        """Invert the distribution function from the nearer tail, so that a far interval keeps its digits."""
        family = self.inner[0].family
        from_right, smaller, larger = family.log_tails(*operands)
        share = rng.random(shape)
        log_area = np.logaddexp(smaller + np.log(share), larger + np.log1p(-share))
        return np.clip(family.formula("tail_quantile")(log_area, from_right, *operands[2:]), *operands[:2])
