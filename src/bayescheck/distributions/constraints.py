"""The values that a parameter may take, and those that a distribution can give."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayescheck import limits
from bayescheck.graph import (
    Along,
    Apply,
    Constant,
    Dim,
    Dims,
    Expression,
    Operand,
    Select,
    Stack,
    apply,
    as_expression,
)
from bayescheck.graph.matrices import Definiteness, Symmetry, Triangularity, identity

type Condition = tuple[Operand, str]
"""Something that must hold, and the same in words."""

SUM_TOLERANCE = 1e-6
SINGULAR_HINT = "If it is a kernel, add a little to its diagonal, as in `kernel + 1e-6 * (k == k2)`."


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
    mixed: ClassVar[bool] = False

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


class Mixed(Support):
    """The real numbers between two bounds, some of which are point masses. No transform reaches those."""

    mixed = True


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


class Vectors(Support):
    """Vectors along a dim: all that are real, unless a subclass says which."""

    dim: Dim

    @property
    def event_dims(self) -> Dims:
        return (self.dim,)

    @property
    def free_coordinates(self) -> int:
        return len(self.dim)


class Increasing(Vectors):
    """Those that never fall."""

    def conditions(self, x: Expression) -> list[Condition]:
        earlier = Constant(np.concatenate([self.dim.values[:1], self.dim.values[:-1]]), (self.dim,))
        rises = x >= Select(x, (self.dim,), [earlier])
        return [*super().conditions(x), (rises, f"is below the one before it along `{self.dim.name}`")]


class FixedSum(Vectors):
    """Those whose last cell follows from the others."""

    @property
    def free_coordinates(self) -> int:
        return len(self.dim) - 1


class ZeroSum(FixedSum):
    """Those that sum to 0."""

    def conditions(self, x: Expression) -> list[Condition]:
        has_sum = np.abs(total(x, self.dim)) <= SUM_TOLERANCE * total(np.abs(x), self.dim)
        return [(has_sum, f"does not sum to 0 along `{self.dim.name}`")]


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


class Correlations(Support):
    """Positive definite matrices with ones on their diagonal."""

    dim: Dim

    def __init__(self, dim: Dim, columns: Dim) -> None:
        super().__init__(-1, 1, dim)
        self.columns = columns

    @property
    def event_dims(self) -> Dims:
        return self.dim, self.columns

    @property
    def free_coordinates(self) -> int:
        return math.comb(len(self.dim), 2)

    def conditions(self, x: Expression) -> list[Condition]:
        dims = self.event_dims
        return [
            (identity(*dims) * np.abs(x - 1) <= SUM_TOLERANCE, "is on the diagonal but is not 1"),
            (Symmetry(x, *dims) >= 0, "is in a matrix that is not symmetric"),
            (Definiteness(x, *dims) > 0, "is in a matrix that is not positive definite"),
        ]


def total(vector: Expression, dim: Dim) -> Expression:
    return Along("sum", vector, dim)


def cell_of(vector: Operand, dim: Dim, position: int) -> Expression:
    """One cell along `dim`. Lists are taken apart, so that the result has the range of its own item."""
    vector = as_expression(vector)
    if dim not in vector.dims:
        return vector
    if isinstance(vector, Stack) and vector.dim is dim:
        return cell_of(vector.children[position], dim, position)
    if isinstance(vector, Apply) and not vector.varies:
        return vector.with_children([cell_of(child, dim, position) for child in vector.children])
    if isinstance(vector, Constant) and vector.name is None:
        others = tuple(other for other in vector.dims if other is not dim)
        return Constant(vector.value.take(position, vector.dims.index(dim)), others)
    return Select(vector, (dim,), [Constant(dim.values[position])])


def sums_to_one(vector: Expression, dim: Dim) -> Expression:
    return np.abs(total(vector, dim) - 1) <= SUM_TOLERANCE


def matrix_conditions(name: str, matrix: Expression, rows: Dim, columns: Dim) -> list[Condition]:
    """What a matrix parameter must meet to be drawn from. For a density it must not be singular either."""
    if name == "chol":
        where = f"`{columns.name}` comes after `{rows.name}`"
        return [(Triangularity(matrix, rows, columns) >= 0, f"`chol` must be zero where {where}")]
    return [
        (Symmetry(matrix, rows, columns) >= 0, f"`{name}` must be symmetric"),
        (Definiteness(matrix, rows, columns) >= 0, f"`{name}` must be positive definite"),
    ]


def always(support: Support) -> Callable[..., Support]:
    """The `support` of a family for which it does not depend on the parameters."""
    return lambda *ordered, **named: support


real_line, half_line, unit_interval = always(Interval()), always(Interval(0)), always(Interval(0, 1))
natural_numbers = always(Integers(0))
