"""Expressions, and the nodes that apply ops. `selection` has the nodes that move cells.

Every value is a float: true is 1, and a text label is its position along its dim. Nodes compare by
identity, and a derived variable is one node shared by all that use it. Arithmetic and NumPy ufuncs
build nodes, so a formula written for arrays also serves for expressions.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from bayescheck.graph.declarations import ALONG_A_DIM, ELEMENTWISE, FIRST, Op, Operand, Symbolic, structural
from bayescheck.graph.dims import (
    Array,
    Dim,
    Dims,
    Kernel,
    aligner,
    cell_count,
    merged_dims,
    shape_of,
    unchanged,
)
from bayescheck.graph.ranges import Range, range_of_values

type Renaming = Callable[[Dim], Dim]


def _operator(function: np.ufunc, *, reflected: bool = False) -> Callable[[Any, Operand], "Expression"]:
    def method(self: "Expression", other: Operand) -> "Expression":
        return apply(function, other, self) if reflected else apply(function, self, other)

    return method


class Expression(Symbolic):
    """A value with one axis for each of `dims`. A new kind of node gives every method that raises here."""

    declaration: Op
    dims: Dims
    children: tuple["Expression", ...]
    along: Dims
    """The dims across which it moves or mixes cells. Along all others, a cell reads only its own place."""
    varies: bool
    """Whether it depends on a variable."""

    def __init__(self, dims: Dims, children: Iterable["Expression"] = (), along: Dims = ()) -> None:
        self.dims, self.children, self.along = dims, tuple(children), along
        self.varies = any(child.varies for child in self.children)

    def with_children(self, children: Sequence["Expression"], rename: Renaming | None = None) -> "Expression":
        """The same operation on other children, whose dims may have been renamed."""
        raise NotImplementedError(f"{type(self).__name__} cannot be rebuilt")

    def kernel(self) -> Kernel:
        """The NumPy function from the arrays of its children to its own."""
        raise NotImplementedError(f"{type(self).__name__} has no kernel")

    def gradient(self, g: "Expression") -> list["Expression | None"]:
        """One step of reverse mode: from the slope of a total by each cell here, that by each child's."""
        raise NotImplementedError(f"{type(self).__name__} has no gradient")

    def range(self, parts: Sequence[Range]) -> Range:
        return self.declaration.range(*parts)

    def branch(self) -> "Expression | None":
        """A number that changes wherever the node has a kink or a jump; None if it adds none."""
        branch = self.declaration.branch and self.declaration.branch(*self.children)
        return self if branch is not None and branch.identity == self.identity else branch

    @property
    def op(self) -> str:
        """The name of the operation, such as "add", "sum" or "select"."""
        return self.declaration.name

    @property
    def cost(self) -> int:
        """The work of its kernel for each state, in array cells."""
        return max(cell_count(node.dims) for node in (self, *self.children[:1]))

    @property
    def calls(self) -> int:
        """How many NumPy calls its kernel makes, however many states there are."""
        return 1

    @property
    def operation(self) -> Hashable:
        """All that its value depends on, apart from its children."""
        return self.declaration, self.along, self.dims

    @property
    def identity(self) -> Hashable:
        """Equal for nodes that compute the same thing from the same children."""
        return self.operation, self.children

    @property
    def carried(self) -> Sequence[int]:
        """The positions of the children whose cells it passes on unchanged. The others choose among them."""
        return range(len(self.children))[self.declaration.carries]

    @property
    def moves_cells(self) -> bool:
        """Whether it only picks or repeats cells, and in the same way in every state."""
        choosers = (child for position, child in enumerate(self.children) if position not in self.carried)
        return bool(self.carried) and not any(child.varies for child in choosers)

    def carrying(self, change: Callable[["Expression"], Operand]) -> "Expression":
        """The same choice, among the carried children after `change`."""
        changed = (change(x) if position in self.carried else x for position, x in enumerate(self.children))
        return self.with_children([as_expression(child) for child in changed])

    def linear_operands(self, varying: Sequence[bool]) -> Sequence[int]:
        """Positions of children in which it is linear, among them all that are `varying`; empty if none."""
        candidates = (range(len(self.children))[operands] for operands in self.declaration.linear_in)
        return next((own for own in candidates if sum(varying[at] for at in own) == sum(varying)), ())

    def __array_ufunc__(self, ufunc: Callable[..., Any], method: str, *inputs: Operand) -> "Expression":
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

    declaration = structural("constant")

    def __init__(self, value: Array | float, dims: Dims = (), name: str | None = None) -> None:
        super().__init__(dims)
        self.value, self.name = np.asarray(value, dtype=float), name

    def with_children(self, children: Sequence[Expression], rename: Renaming | None = None) -> Expression:
        return Constant(self.value, renamed(self.dims, rename), self.name) if rename else self

    def kernel(self) -> Kernel:
        return lambda: self.value[..., None]

    def range(self, parts: Sequence[Range]) -> Range:
        return range_of_values(self.value)

    @property
    def operation(self) -> Hashable:
        return (self.dims, self.value.tobytes()) if self.value.size <= 1024 else self


class Variable(Expression):
    """A random variable, or any input given by name, with what is known of its values."""

    declaration = structural("variable")

    def __init__(
        self,
        name: str,
        dims: Dims = (),
        span: tuple[float, float] = (-math.inf, math.inf),
        integer: bool = False,
    ) -> None:
        super().__init__(dims)
        self.name, self.span, self.integer, self.varies = name, span, integer, True

    def with_children(self, children: Sequence[Expression], rename: Renaming | None = None) -> Expression:
        return Variable(self.name, renamed(self.dims, rename), self.span, self.integer) if rename else self

    def range(self, parts: Sequence[Range]) -> Range:
        return Range(*self.span, self.integer)

    @property
    def operation(self) -> Hashable:
        return self.name, self.dims


class Apply(Expression):
    """An elementwise op on its children, which broadcast by dim."""

    def __init__(self, declaration: Op, children: Sequence[Expression]) -> None:
        super().__init__(merged_dims(*(child.dims for child in children)), children)
        self.declaration = declaration

    def with_children(self, children: Sequence[Expression], rename: Renaming | None = None) -> Expression:
        return type(self)(self.declaration, children)

    def kernel(self) -> Kernel:
        # NumPy lines up trailing axes by itself.
        compute, dims = self.declaration.kernel, self.dims
        aligners = [
            unchanged if child.dims == dims[len(dims) - len(child.dims) :] else aligner(child.dims, dims)
            for child in self.children
        ]
        if all(align is unchanged for align in aligners):
            return compute
        return lambda *arrays: compute(*[align(array) for align, array in zip(aligners, arrays, strict=True)])

    def gradient(self, g: Expression) -> list[Expression | None]:
        slopes = self.declaration.gradient(g, self, *self.children)
        return [
            None if slope is None else sum_along(slope, [dim for dim in self.dims if dim not in child.dims])
            for child, slope in zip(self.children, slopes, strict=True)
        ]


class Along(Expression):
    """An op over the whole of one dim of `operand`: a reduction, or one that keeps the dim."""

    def __init__(self, op: str, operand: Expression, dim: Dim) -> None:
        self.declaration, self.dim = ALONG_A_DIM[op], dim
        self.operand = expand(operand, merged_dims(operand.dims, (dim,)))
        dims = tuple(other for other in self.operand.dims if other is not dim or self.declaration.keeps_dim)
        super().__init__(dims, [self.operand], (dim,))

    def with_children(self, children: Sequence[Expression], rename: Renaming | None = None) -> Expression:
        return Along(self.op, children[0], *renamed(self.along, rename))

    def kernel(self) -> Kernel:
        compute, axis = self.declaration.kernel, self.operand.dims.index(self.dim)
        if self.declaration.gives_label:
            return lambda array: self.dim.values[compute(array, axis=axis)]
        return lambda array: compute(array, axis=axis)

    def gradient(self, g: Expression) -> list[Expression | None]:
        return list(self.declaration.gradient(g, self, self.operand, self.dim))

    def range(self, parts: Sequence[Range]) -> Range:
        return self.declaration.range(*parts, self.dim)

    def branch(self) -> Expression | None:
        return None if self.declaration.branch is None else self.declaration.branch(self.operand, self.dim)


class Expand(Expression):
    """`operand` repeated and reordered to have exactly `dims`."""

    declaration = structural("expand", FIRST)

    def __init__(self, operand: Expression, dims: Dims) -> None:
        super().__init__(dims, [operand])
        self.operand = operand

    def with_children(self, children: Sequence[Expression], rename: Renaming | None = None) -> Expression:
        dims = renamed(self.dims, rename)
        return expand(children[0], merged_dims((dim for dim in children[0].dims if dim not in dims), dims))

    def kernel(self) -> Kernel:
        align, shape = aligner(self.operand.dims, self.dims), shape_of(self.dims)
        return lambda array: np.broadcast_to(align(array), (*shape, array.shape[-1]))

    def gradient(self, g: Expression) -> list[Expression | None]:
        return [sum_along(g, [dim for dim in self.dims if dim not in self.operand.dims])]


def renamed(dims: Dims, rename: Renaming | None) -> Dims:
    return dims if rename is None else tuple(map(rename, dims))


def as_expression(operand: Operand) -> Expression:
    return operand if isinstance(operand, Expression) else Constant(operand)


def apply(function: Callable[..., Any], *operands: Operand) -> Expression:
    """A node for a NumPy or SciPy function that has been declared as an op, even if no operand is a node."""
    declaration = function if isinstance(function, Op) else ELEMENTWISE.get(function.__name__)
    if declaration is None:
        raise TypeError(f"`{function.__name__}` is not declared as an op")
    return Apply(declaration, [as_expression(operand) for operand in operands])


def expand(operand: Expression, dims: Dims) -> Expression:
    return operand if operand.dims == dims else Expand(operand, dims)


def sum_along(expression: Expression, dims: Iterable[Dim]) -> Expression:
    """The sum over `dims`. An expression counts once for each label of a dim that it lacks."""
    for dim in dims:
        expression = Along("sum", expression, dim) if dim in expression.dims else len(dim) * expression
    return expression


def is_number(node: Expression, number: float) -> bool:
    return isinstance(node, Constant) and bool(np.all(node.value == number))


def operands_of(node: Expression, op: str) -> tuple[Expression, ...]:
    """The children of `node` if it applies `op`, otherwise none."""
    return node.children if node.op == op else ()
