"""A transform that cannot reach all of a distribution's support is part of the model."""

import math
from dataclasses import dataclass

from bayescheck.distributions import Distribution
from bayescheck.distributions.constraints import Interval
from bayescheck.distributions.ordered import MOST_UNLIKE_CELLS, Ordered
from bayescheck.distributions.wrappers import is_truncated_family
from bayescheck.frontends.pymc.axes import axes_of, onto
from bayescheck.frontends.pymc.interpreter import Unreadable
from bayescheck.frontends.pymc.source import Transformed, kind_of
from bayescheck.frontends.pymc.tensors import Reader
from bayescheck.graph import Constant, Dims, Expression, Select, cell_count, is_number, merged_dims
from bayescheck.numeric.rewriting.simplify import Simplifier

_RANGES = {
    "log": (0, math.inf),
    "log_exp_m1": (0, math.inf),
    "logodds": (0, 1),
    "circular": (-math.pi, math.pi),
    "interval": (-math.inf, math.inf),
}
_OWNERS = {"simplex": "Dirichlet", "zerosum": "ZeroSumNormal"}
"""The transforms that reach the whole support of one family."""


@dataclass(frozen=True)
class Reach:
    """The values that a transform gives: those between bounds, and perhaps in order along the last dim."""

    lower: Expression
    upper: Expression
    direction: int = 0

    @classmethod
    def of(cls, reader: Reader, transformed: Transformed | None, dims: Dims, family: str = "") -> "Reach":
        ends: dict[str, Expression] = {"lower": Constant(-math.inf), "upper": Constant(math.inf)}
        if transformed is None or _OWNERS.get(kind_of(transformed.transform)) == family:
            return cls(**ends)  # type: ignore[arg-type]
        steps = list(getattr(transformed.transform, "transform_list", [transformed.transform]))
        order = steps.pop() if kind_of(steps[-1]) == "ordered" else None
        if len(steps) > 1 or (steps and (kind_of(steps[0]) not in _RANGES or (order and order.positive))):
            raise Unreadable(f"we do not know which values the transform of `{transformed.name}` reaches")
        if order and steps and kind_of(steps[0]) == "circular":
            raise Unreadable(f"`{transformed.name}` is wrapped round a circle after it is ordered")
        if steps or (order and order.positive):
            ends = dict(zip(ends, map(Constant, _RANGES[kind_of(steps[0]) if steps else "log"]), strict=True))
        for side in ends.keys() & transformed.tensors.keys():
            ends[side] = onto(reader(transformed.tensors[side]), axes_of(dims))
        direction = 0 if order is None or len(dims[-1]) < 2 else 1 if order.ascending else -1
        if direction and steps and any(dims[-1] in end.dims for end in ends.values()):
            raise Unreadable(f"`{transformed.name}` is ordered between bounds that differ")
        is_mirrored = steps and "lower" not in transformed.tensors and "upper" in transformed.tensors
        return cls(ends["lower"], ends["upper"], -direction if is_mirrored else direction)

    def ordered(self, distribution: Distribution, dims: Dims) -> Distribution:
        """The distribution in order, where that differs from the restricted one by a known constant."""
        if self.direction != 1 or not isinstance(distribution.support, Interval) or self.cuts(distribution):
            return distribution
        ordered, expressions = Ordered.of(distribution, dims[-1]), distribution.expressions
        is_known = (
            not any(x.varies for x in expressions)
            and (distribution.family.has_cdf or is_truncated_family(distribution))
            and cell_count(merged_dims(*(x.dims for x in expressions))) <= MOST_UNLIKE_CELLS
        )
        return ordered if distribution.is_proper and (ordered.is_exchangeable or is_known) else distribution

    def cuts(self, distribution: Distribution) -> dict[str, Expression]:
        """The bounds that may lie inside the distribution's own."""
        simplify, (least, most) = Simplifier(), distribution.bounds

        def is_clear(outer: Expression, inner: Expression) -> bool:
            """Whether `outer` is sure to be no less than `inner`."""
            is_same = simplify(outer) is simplify(inner)
            return is_same or is_number(simplify(outer >= inner), 1)

        sides = {"lower": is_clear(least, self.lower), "upper": is_clear(self.upper, most)}
        return {side: getattr(self, side) for side in sides if not sides[side]}

    def conditions(self, distribution: Distribution, x: Expression, reader: Reader) -> list[Expression]:
        """What `x` must meet besides lying in the support."""
        found = [x > end if side == "lower" else x < end for side, end in self.cuts(distribution).items()]
        if self.direction and not isinstance(distribution, Ordered):
            dim = x.dims[-1]
            pairs = reader.layout.apart(reader.layout.bare(len(dim) - 1), x.dims)
            first, second = (
                Select(x, (dim,), [Constant(labels, (pairs,))])
                for labels in (dim.values[:-1], dim.values[1:])
            )
            found.append(first < second if self.direction > 0 else first > second)
        return found
