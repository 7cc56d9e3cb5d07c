"""What all distributions that hold others share, and the plainest of them, Truncated.

A wrapper's own family has its arguments and no traits or formulas. So an engine that looks for a Normal
does not take a truncated Normal for one, and declines any wrapper that it does not know.
"""

from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from bayescheck.distributions.constraints import BOUND, Condition, Interval, Support
from bayescheck.distributions.distribution import Distribution
from bayescheck.distributions.family import Family, Side, declare
from bayescheck.distributions.intervals import quantile_between
from bayescheck.errors import NotApplicable
from bayescheck.graph import Array, Constant, Expression, apply, where


def _left_to_the_wrapper(*operands: Any, **named: Any) -> NoReturn:
    raise NotImplementedError("a wrapper must give its own support, density and draws")


def declare_wrapper(name: str, **signature: Any) -> Family:
    formulas = dict.fromkeys(("support", "logp", "draw"), _left_to_the_wrapper)
    return declare(name, in_language=False, **formulas | signature)


class Wrapper(Distribution):
    """A distribution whose `dim`, if it has one, is that of what it holds."""

    @cached_property
    def parameters(self) -> dict[str, Expression]:
        return dict(self.arguments)

    @property
    def base(self) -> Distribution:
        return self.inner[0].base

    def uses_base(self, x: Expression) -> Expression:
        return self.inner[0].uses_base(x)

    def conditions(self, *, joint: bool = True) -> list[Condition]:
        held = [condition for each in self.inner for condition in each.conditions(joint=joint)]
        return [*held, *super().conditions(joint=joint)]

    def log_mass(self, lower: Expression, upper: Expression) -> Expression | None:
        before = lower - 1 if self.support.discrete else lower
        below, above = self.log_tail("log_cdf", before), self.log_tail("log_sf", upper)
        if below is None or above is None or self.support.mixed:
            return None
        from_right = below > np.log(0.5)
        smaller = where(from_right, above, below)
        larger = where(from_right, self.log_tail("log_sf", before), self.log_tail("log_cdf", upper))
        return larger + np.log(-np.expm1(smaller - larger))


class Composite(Wrapper):
    """A wrapper in which what it holds is only a part, so that it has none of that family's traits."""

    @property
    def base(self) -> Distribution:
        return self

    def uses_base(self, x: Expression) -> Expression:
        return Constant(0)


def inner_value(distribution: Distribution) -> Expression:
    """A value in the support, to stand in for one whose density is not wanted and might spoil a gradient."""
    lower, upper = distribution.bounds
    has_lower, has_upper = lower > -np.inf, upper < np.inf
    inside = where(
        has_lower, where(has_upper, (lower + upper) / 2, lower + 1), where(has_upper, upper - 1, 0)
    )
    return np.floor(inside) if distribution.support.discrete else inside


def safe_tail(distribution: Distribution, side: Side, x: Expression) -> Expression | None:
    """`log_tail`, with a finite gradient also where `x` leaves the whole support on one side."""
    lower, upper = distribution.bounds
    is_before, is_past = x <= lower if isinstance(distribution.support, Interval) else x < lower, x >= upper
    if (
        tail := distribution.log_tail(side, where(is_before | is_past, inner_value(distribution), x))
    ) is None:
        return None
    before, past = (-np.inf, 0) if side == "log_cdf" else (0, -np.inf)
    return where(is_before, before, where(is_past, past, tail))


TRUNCATED = declare_wrapper(
    "Truncated",
    domains={"lower": BOUND, "upper": BOUND},
    positional=2,
    forms=dict.fromkeys([("lower", "upper"), ("lower",), ("upper",)], dict),
)
_MOST_ROUNDS, _FEWEST_PROPOSALS = 2_000, 10_000


class Truncated(Wrapper):
    """A distribution cut to an interval, both ends included, and renormalised."""

    @classmethod
    def of(cls, inner: Distribution, **bounds: Expression) -> "Truncated":
        if isinstance(inner, Truncated):
            for name, cut in inner.arguments.items():
                bounds[name] = apply(
                    np.maximum if name == "lower" else np.minimum, bounds.get(name, cut), cut
                )
            inner = inner.inner[0]
        return cls(TRUNCATED, dict(sorted(bounds.items())), inner=(inner,))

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
        return [*super().conditions(joint=joint), (room, "the bounds of Truncated must leave some values")]

    def logp(self, x: Expression) -> Expression:
        return self.inner[0].logp(x) - self.inner[0].log_mass(*self.bounds)

    def log_mass(self, lower: Expression, upper: Expression) -> Expression | None:
        part = self.inner[0].log_mass(lower, upper)
        return None if part is None else part - self.inner[0].log_mass(*self.bounds)

    def log_tail(self, side: Side, x: Expression) -> Expression | None:
        lower, upper = self.bounds
        if side == "log_cdf":
            return where(x < lower, -np.inf, self.log_mass(lower, apply(np.minimum, x, upper)))
        start = np.floor(x) + 1 if self.support.discrete else x
        return where(x >= upper, -np.inf, self.log_mass(apply(np.maximum, start, lower), upper))

    @property
    def operands(self) -> list[Expression]:
        return [*self.bounds, *self.inner[0].operands]

    def draw(self, rng: Any, shape: tuple[int, ...], *operands: Array) -> Array:
        if is_truncated_family(self):
            return quantile_between(self.inner[0].family, rng.random(shape), *operands)
        lower, upper, *parameters = (np.broadcast_to(operand, shape).ravel() for operand in operands)
        draws, pending = np.full(lower.size, np.nan), np.arange(lower.size)
        for _ in range(_MOST_ROUNDS):
            # The cells that are left share all the proposals, so that the unlikeliest get the most.
            cells = np.tile(pending, max(_FEWEST_PROPOSALS // pending.size, 1))
            proposed = self.inner[0].draw(rng, cells.shape, *(parameter[cells] for parameter in parameters))
            is_inside = (lower[cells] <= proposed) & (proposed <= upper[cells])
            draws[cells[is_inside]] = proposed[is_inside]
            if not (pending := pending[np.isnan(draws[pending])]).size:
                return draws.reshape(shape)
        raise NotApplicable(f"a {self.inner[0].family.name} is truncated too far out to be drawn.")


def is_truncated_family(distribution: Distribution) -> bool:
    """Whether it cuts a plain family, whose distribution function can be inverted."""
    return isinstance(distribution, Truncated) and not distribution.inner[0].inner
