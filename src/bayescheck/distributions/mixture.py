"""Finite mixtures. Like components along a dim are taken apart, so that every mixture holds a list."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from bayescheck.distributions.constraints import PROBABILITY, SUM_TOLERANCE, Domain, Support, cell_of, total
from bayescheck.distributions.distribution import Distribution
from bayescheck.distributions.family import Side
from bayescheck.distributions.wrappers import Composite, Wrapper, declare_wrapper, inner_value, safe_tail
from bayescheck.graph import Array, Constant, Dim, Expression, apply, impossible_as_minus_infinity, where

MOST_COMPONENTS = 100
ONE = Domain("1", lambda x: [np.abs(x - 1) <= SUM_TOLERANCE])

COMPONENT = declare_wrapper("Component", domains={"w": PROBABILITY}, positional=1, forms={("w",): dict})
MIXTURE = declare_wrapper("Mixture", domains={"sum(w)": ONE}, positional=1, forms={("sum(w)",): dict})


class Component(Wrapper):
    """One of a mixture's distributions, with its weight. Its density is theirs multiplied."""

    @cached_property
    def support(self) -> Support:
        return self.inner[0].support

    def logp(self, x: Expression) -> Expression:
        """Unlike that of any other distribution, it holds for values outside the support too."""
        (held,), log_weight = self.inner, np.log(self.arguments["w"])
        support = held.support
        if support.dim is not None:
            return log_weight + held.logp(x)
        is_inside = (x >= support.lower) & (x <= support.upper)
        density = impossible_as_minus_infinity(held.logp(where(is_inside, x, inner_value(held))))
        return log_weight + where(is_inside, density, -np.inf)


class Mixture(Composite):
    """A value from one of several distributions, chosen anew in each cell."""

    @classmethod
    def of(cls, w: Expression, over: Dim, held: Distribution | Sequence[Distribution]) -> "Mixture":
        """`held` has a distribution for each label of `over`, or is one whose parameters lie along it."""
        components = []
        for position in range(len(over)):
            pick = partial(cell_of, dim=over, position=position)
            one = (held if isinstance(held, Distribution) else held[position]).mapped(pick)
            components.append(Component(COMPONENT, {"w": pick(w)}, one.dim, (one,)))
        return cls(MIXTURE, {"sum(w)": total(w, over)}, components[0].dim, tuple(components))

    @property
    def held(self) -> list[Distribution]:
        return [component.inner[0] for component in self.inner]

    @property
    def weights(self) -> list[Expression]:
        return [component.arguments["w"] for component in self.inner]

    @cached_property
    def support(self) -> Support:
        """The least of its kind that holds those of all components. Those along a dim must be the same."""
        first = self.held[0].support
        if first.dim is not None:
            return first
        lowers, uppers = zip(*(held.bounds for held in self.held), strict=True)
        return type(first)(_extreme(np.minimum, lowers), _extreme(np.maximum, uppers))

    def logp(self, x: Expression) -> Expression:
        return reduce(partial(apply, np.logaddexp), (component.logp(x) for component in self.inner))

    def log_mass(self, lower: Expression, upper: Expression) -> Expression | None:
        """Component by component, since its own tails do not differ across a valley between them."""
        parts = []
        for w, held in zip(self.weights, self.held, strict=True):
            least, most = held.bounds
            start, end = apply(np.maximum, lower, least), apply(np.minimum, upper, most)
            overlaps = start <= end if self.support.discrete else start < end
            if (mass := held.log_mass(where(overlaps, start, least), where(overlaps, end, most))) is None:
                return None
            parts.append(np.log(w) + where(overlaps, impossible_as_minus_infinity(mass), -np.inf))
        return reduce(np.logaddexp, parts)

    def log_tail(self, side: Side, x: Expression) -> Expression | None:
        tails = [safe_tail(held, side, x) for held in self.held]
        if any(tail is None for tail in tails):
            return None
        return reduce(np.logaddexp, (np.log(w) + tail for w, tail in zip(self.weights, tails, strict=True)))

    def written(self, write: Callable[[Expression], str]) -> str:
        held = ", ".join(each.written(write) for each in self.held)
        return f"Mixture([{', '.join(map(write, self.weights))}], [{held}])"

    @property
    def operands(self) -> list[Expression]:
        return [*self.weights, *(operand for held in self.held for operand in held.operands)]

    def draw(self, rng: Any, shape: tuple[int, ...], *operands: Array) -> Array:
        share, start, draws = rng.random(shape), len(self.inner), np.zeros(())
        for weight, held in zip(operands, self.held, strict=False):
            own = held.draw(rng, shape, *operands[start : (start := start + len(held.operands))])
            is_reached = (share >= 0).reshape(shape + (1,) * len(self.support.event_dims))
            draws, share = np.where(is_reached, own, draws), share - weight
        return draws


def _extreme(choose: np.ufunc, bounds: Sequence[Expression]) -> Expression:
    if all(isinstance(bound, Constant) and not bound.dims and not bound.name for bound in bounds):
        return Constant(choose.reduce([bound.range([]).lower for bound in bounds]))
    return reduce(partial(apply, choose), bounds)
