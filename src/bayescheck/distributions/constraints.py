"""The values that a parameter may take, and those that a distribution can give."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayescheck import limits
from bayescheck.graph import Along, Dim, Dims, Expression, Operand, apply

type Condition = tuple[Operand, str]
"""Something that must hold, and the same in words."""

SUM_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Domain:
    """The values that one parameter may take."""

    description: str
    conditions: Callable[[Operand], list[Operand]]
    largest: float = sys.float_info.max
    is_whole: bool = False


def _is_whole(x: Operand) -> Operand:
    return np.equal(x, np.floor(x))


REAL = Domain("a finite number", lambda x: [])
BOUND = Domain("a number", lambda x: [], largest=math.inf)
POSITIVE = Domain("positive", lambda x: [x > 0])
SHAPE = Domain("positive", lambda x: [x > 0])
"""The domain of a parameter that makes the density a small difference of terms as large as itself."""
NON_NEGATIVE = Domain("zero or more", lambda x: [x >= 0])
PROBABILITY = Domain("between 0 and 1", lambda x: [x >= 0, x <= 1])
INTEGER = Domain("a whole number", lambda x: [_is_whole(x)], limits.WHOLE_NUMBER, is_whole=True)
COUNT = Domain(
    "a whole number, zero or more", lambda x: [x >= 0, _is_whole(x)], limits.WHOLE_NUMBER, is_whole=True
)


@dataclass(frozen=True, eq=False)
class Support:
    """The values that a distribution can give. Its class decides the transform to the real line."""

    lower: Operand = -math.inf
    upper: Operand = math.inf
    """The least and the greatest value of any one cell."""
    dim: Dim | None = None
    discrete: ClassVar[bool] = False

    @property
    def event_dims(self) -> Dims:
        """The dims along which one draw lies."""
        return ()

    @property
    def labels(self) -> Dim | None:
        """The dim whose labels are the values, if they are labels."""
        return None

    @property
    def free_coordinates(self) -> int:
        """How many numbers it takes to fix one draw."""
        return 1

    def conditions(self, x: Expression) -> list[Condition]:
        """What a value must meet, each with its fault in words."""
        return [
            (x >= self.lower, "is below the least possible value"),
            (x <= self.upper, "is above the greatest possible value"),
            *[(_is_whole(x), "is not a whole number")] * self.discrete,
        ]


class Interval(Support):
    """The real numbers between two bounds."""


class Integers(Support):
    """The whole numbers between two bounds, both included."""

    discrete = True


class Labels(Support):
    """The labels of a dim."""

    discrete = True

    def __init__(self, dim: Dim) -> None:
        super().__init__(dim.values.min(), dim.values.max(), dim)

    @property
    def labels(self) -> Dim | None:
        return self.dim

    def conditions(self, x: Expression) -> list[Condition]:
        return []  # Selecting by anything but a label gives NaN, which counts as impossible.


class FixedSum(Support):
    """Vectors along a dim that are never negative, and sum to `upper`."""

    dim: Dim

    @property
    def event_dims(self) -> Dims:
        return (self.dim,)

    @property
    def free_coordinates(self) -> int:
        return len(self.dim) - 1


class Simplex(FixedSum):
    """Proportions that sum to 1."""

    def __init__(self, dim: Dim) -> None:
        super().__init__(0, 1, dim)

    def conditions(self, x: Expression) -> list[Condition]:
        return [
            *super().conditions(x),
            (sums_to_one(x, self.dim), f"does not sum to 1 along `{self.dim.name}`"),
        ]


class Counts(FixedSum):
    """Whole numbers that sum to `n`."""

    discrete = True

    def __init__(self, n: Operand, dim: Dim) -> None:
        super().__init__(0, n, dim)

    def conditions(self, x: Expression) -> list[Condition]:
        has_sum = apply(np.equal, total(x, self.dim), self.upper)
        return [*super().conditions(x), (has_sum, f"does not sum to `n` along `{self.dim.name}`")]


def total(vector: Expression, dim: Dim) -> Expression:
    return Along("sum", vector, dim)


def sums_to_one(vector: Expression, dim: Dim) -> Expression:
    return np.abs(total(vector, dim) - 1) <= SUM_TOLERANCE


def always(support: Support) -> Callable[..., Support]:
    """The `support` of a family for which it does not depend on the parameters."""
    return lambda *ordered, **named: support


real_line, half_line, unit_interval = always(Interval()), always(Interval(0)), always(Interval(0, 1))
natural_numbers = always(Integers(0))
