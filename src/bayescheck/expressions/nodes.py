"""The seven kinds of node.

Every value is a float: true is 1, and a text label is its position along its dim. Nodes compare by
identity, and a derived variable is one node shared by all that use it. Arithmetic and NumPy ufuncs
build nodes, so a formula written for arrays also serves for expressions.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Dims = tuple[Dim, ...]
type Operand = Any
"""An expression, an array or a number."""


@dataclass(frozen=True, eq=False)
class Dim:
    """A named axis with distinct labels: all numbers, or all text (held as objects)."""

    name: str
    labels: Array = field(repr=False)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_text(self) -> bool:
        return self.labels.dtype == object

    @cached_property
    def values(self) -> Array:
        """The number that stands for each label."""
        return np.arange(len(self), dtype=float) if self.is_text else self.labels.astype(float)

    @cached_property
    def is_consecutive(self) -> bool:
        return bool(np.all(np.diff(self.values) == 1) and np.all(self.values % 1 == 0))

    @cached_property
    def _order(self) -> Array:
        return np.argsort(self.values)

    def positions(self, values: Array) -> tuple[Array, Array]:
        """Where each value lies along the dim, and whether it is a label at all (if not, 0)."""
        if self.is_consecutive:
            offsets = values - self.values[0]
            found = (offsets >= 0) & (offsets < len(self)) & (offsets == np.floor(offsets))
            return (offsets if found.all() else np.where(found, offsets, 0)).astype(np.intp), found
        nearest = self._order[np.searchsorted(self.values, values, sorter=self._order) % len(self)]
        found = self.values[nearest] == values
        return np.where(found, nearest, 0), found


def shape_of(dims: Iterable[Dim]) -> tuple[int, ...]:
    return tuple(len(dim) for dim in dims)


def cell_count(dims: Iterable[Dim]) -> int:
    return math.prod(shape_of(dims))


def merged_dims(*groups: Iterable[Dim]) -> Dims:
    return tuple(dict.fromkeys(dim for group in groups for dim in group))


def _operator(function: np.ufunc, *, reflected: bool = False) -> Callable[[Any, Operand], "Expression"]:
    def method(self: "Expression", other: Operand) -> "Expression":
        return apply(function, other, self) if reflected else apply(function, self, other)

    return method


class Expression:
    """A value with one axis for each of `dims`."""

    dims: Dims
    children: tuple["Expression", ...] = ()

    def with_children(self, children: Sequence["Expression"]) -> "Expression":
        return self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Operand) -> "Expression":
        return apply(ufunc, *inputs)

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth value")

    def __neg__(self) -> "Expression":
        return apply(np.negative, self)

    __add__, __radd__ = _operator(np.add), _operator(np.add, reflected=True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, reflected=True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, reflected=True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, reflected=True)
    __pow__, __rpow__ = _operator(np.power), _operator(np.power, reflected=True)
    __lt__, __le__ = _operator(np.less), _operator(np.less_equal)
    __gt__, __ge__ = _operator(np.greater), _operator(np.greater_equal)
    __and__, __or__ = _operator(np.logical_and), _operator(np.logical_or)


class Constant(Expression):
    """Numbers known before inference. `name` is set where they are the user's data."""

    def __init__(self, value: Array | float, dims: Dims = (), name: str | None = None) -> None:
        self.value = np.asarray(value, dtype=float)
        self.dims, self.name = dims, name


class Variable(Expression):
    """A random variable, or any input given by name, with what is known of its values."""

    def __init__(
        self,
        name: str,
        dims: Dims = (),
        span: tuple[float, float] = (-math.inf, math.inf),
        integer: bool = False,
    ) -> None:
        self.name, self.dims, self.span, self.integer = name, dims, span, integer


class Apply(Expression):
    """An elementwise function of its children, broadcast by dim."""

    def __init__(self, function: Callable[..., Any], children: Sequence[Expression]) -> None:
        self.function, self.children = function, tuple(children)
        self.dims = merged_dims(*(child.dims for child in children))

    @property
    def op(self) -> str:
        """The function's NumPy or SciPy name, such as "add", "expit" or "where"."""
        return self.function.__name__

    def with_children(self, children: Sequence[Expression]) -> Expression:
        return Apply(self.function, children)


class Stack(Expression):
    """A list: one child for each label of `dim`."""

    def __init__(self, dim: Dim, children: Sequence[Expression]) -> None:
        self.dim, self.children = dim, tuple(children)
        self.dims = merged_dims((dim,), *(child.dims for child in children))

    def with_children(self, children: Sequence[Expression]) -> Expression:
        return Stack(self.dim, children)


class Select(Expression):
    """`source` at the labels that `keys` give along the dims `along`; NaN where a key is no label."""

    def __init__(self, source: Expression, along: Dims, keys: Sequence[Expression]) -> None:
        self.source, self.along, self.keys = source, along, tuple(keys)
        self.children = (source, *keys)
        self.kept = tuple(dim for dim in source.dims if dim not in along)
        self.dims = merged_dims(*(key.dims for key in keys), self.kept)

    def with_children(self, children: Sequence[Expression]) -> Expression:
        source = expand(children[0], merged_dims(children[0].dims, self.along))
        return Select(source, self.along, children[1:])


type Reduction = Literal["sum", "prod", "mean", "min", "max", "argmin", "argmax"]


class Reduce(Expression):
    """`operand` reduced along `dim`. argmin and argmax give the value of the first such label."""

    def __init__(self, op: Reduction, operand: Expression, dim: Dim) -> None:
        self.op, self.dim = op, dim
        self.operand = expand(operand, merged_dims(operand.dims, (dim,)))
        self.children = (self.operand,)
        self.dims = tuple(other for other in operand.dims if other is not dim)

    def with_children(self, children: Sequence[Expression]) -> Expression:
        return Reduce(self.op, children[0], self.dim)


class Expand(Expression):
    """`operand` repeated and reordered to have exactly `dims`."""

    def __init__(self, operand: Expression, dims: Dims) -> None:
        self.operand, self.children, self.dims = operand, (operand,), dims

    def with_children(self, children: Sequence[Expression]) -> Expression:
        return expand(children[0], self.dims)


def as_expression(operand: Operand) -> Expression:
    return operand if isinstance(operand, Expression) else Constant(operand)


def apply(function: Callable[..., Any], *operands: Operand) -> Expression:
    return Apply(function, [as_expression(operand) for operand in operands])


def expand(operand: Expression, dims: Dims) -> Expression:
    return operand if operand.dims == dims else Expand(operand, dims)


def where(condition: Operand, then: Operand, otherwise: Operand) -> Operand:
    """`np.where` for expressions and arrays alike."""
    operands = (condition, then, otherwise)
    if any(isinstance(operand, Expression) for operand in operands):
        return apply(np.where, *operands)
    return np.where(*operands)
