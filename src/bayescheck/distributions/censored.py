"""Values of which it is known only that they lie beyond the one recorded."""

from functools import cached_property
from typing import Any

import numpy as np

from bayescheck.distributions.constraints import BOUND, Condition, Domain, Mixed, Support
from bayescheck.distributions.distribution import Distribution
from bayescheck.distributions.wrappers import Wrapper, declare_wrapper, inner_value, safe_tail
from bayescheck.graph import Array, Constant, Expression, apply, where

FLAG = Domain("true or false", lambda x: [np.equal(x, 0) | np.equal(x, 1)])

CENSORED = declare_wrapper(
    "Censored",
    domains={"lower": BOUND, "upper": BOUND, "left": FLAG, "right": FLAG},
    positional=2,
    forms=dict.fromkeys(
        [("lower", "upper"), ("lower",), ("upper",), ("left", "right"), ("left",), ("right",)], dict
    ),
)


class Censored(Wrapper):
    """With bounds, a value at one stands for itself and all beyond it, as in PyMC.

    With the flags `left` and `right`, the true value is strictly beyond the one recorded where a flag holds.
    That is a likelihood, which does not say how cells come to be censored, so a draw is the true value.
    """

    @classmethod
    def of(cls, inner: Distribution, **arguments: Expression) -> "Censored":
        return cls(CENSORED, dict(sorted(arguments.items())), inner=(inner,))

    @property
    def has_flags(self) -> bool:
        return not self.arguments.keys().isdisjoint({"left", "right"})

    @cached_property
    def limits(self) -> tuple[Expression, Expression]:
        return self.arguments.get("lower", Constant(-np.inf)), self.arguments.get("upper", Constant(np.inf))

    def sides(self, x: Expression) -> tuple[Expression, Expression]:
        """Where the recorded value `x` is censored on the left, and where on the right."""
        left, right = (
            apply(np.equal, x, self.arguments[bound])
            if bound in self.arguments
            else self.arguments.get(flag, Constant(0))
            for bound, flag in (("lower", "left"), ("upper", "right"))
        )
        return left, right

    @cached_property
    def support(self) -> Support:
        whole, (lower, upper) = self.inner[0].support, self.limits
        if self.has_flags:
            return whole
        least, most = (
            apply(np.minimum, apply(np.maximum, end, lower), upper) for end in self.inner[0].bounds
        )
        return (type(whole) if whole.discrete else Mixed)(least, most)

    def conditions(self, *, joint: bool = True) -> list[Condition]:
        conditions, (lower, upper) = super().conditions(joint=joint), self.limits
        if self.has_flags:
            left, right = self.sides(Constant(0))
            return [*conditions, (left + right <= 1, "`left` and `right` cannot both hold")]
        if self.support.discrete:
            is_whole = (lower <= np.floor(lower)) & (upper <= np.floor(upper))
            conditions.append((is_whole, "the bounds of a censored count must be whole numbers"))
        return [*conditions, (lower < upper, "`lower` must be below `upper`")]

    def support_conditions(self, x: Expression) -> list[Condition]:
        if self.has_flags:
            # To be above a number that lies below the whole support is certain, not impossible.
            (is_left, is_right), (lower, upper) = self.sides(x), self.bounds
            x = where(is_right, apply(np.maximum, x, lower), where(is_left, apply(np.minimum, x, upper), x))
        return super().support_conditions(x)

    def logp(self, x: Expression) -> Expression:
        (inner,), (is_left, is_right) = self.inner, self.sides(x)
        step = int(inner.support.discrete)
        density = inner.logp(where(is_left | is_right, inner_value(inner), x))
        if self.arguments.keys() & {"upper", "right"}:
            start = x if self.has_flags else x - step
            density = where(is_right, safe_tail(inner, "log_sf", start), density)
        if self.arguments.keys() & {"lower", "left"}:
            end = x - step if self.has_flags else x
            density = where(is_left, safe_tail(inner, "log_cdf", end), density)
        return density

    def uses_base(self, x: Expression) -> Expression:
        is_left, is_right = self.sides(x)
        return where(is_left | is_right, 0, super().uses_base(x))

    @property
    def unrecorded(self) -> Distribution:
        return self.inner[0] if self.has_flags else self

    def bounded_at(self, recorded: Expression) -> "Censored":
        """With bounds for flags: a flagged cell is followed as far as `recorded`, the rest to the end."""
        step, bounds = int(self.support.discrete), {}
        for bound, flag, sign in (("lower", "left", -1), ("upper", "right", 1)):
            if flag in self.arguments:
                is_cut = self.arguments[flag] & (recorded < np.inf)  # A missing cell is NaN.
                bounds[bound] = where(is_cut, recorded + sign * step, sign * np.inf)
        return self.of(self.inner[0], **bounds)

    @property
    def operands(self) -> list[Expression]:
        return [*self.limits, *self.inner[0].operands]

    def draw(self, rng: Any, shape: tuple[int, ...], *operands: Array) -> Array:
        return np.clip(self.inner[0].draw(rng, shape, *operands[2:]), *operands[:2])


def has_flags(distribution: Distribution) -> bool:
    return isinstance(distribution, Censored) and distribution.has_flags
