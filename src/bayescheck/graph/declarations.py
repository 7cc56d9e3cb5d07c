"""What an op declares about itself. The ops are in `ops`, and the nodes that apply them in `nodes`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from bayescheck.graph.dims import Kernel
from bayescheck.graph.ranges import Range, hull

type Operand = Any
"""An expression, an array or a number."""

# Sets of operands, by position.
NO_OPERAND, FIRST, SECOND, EVERY_OPERAND = slice(0), slice(1), slice(1, 2), slice(None)


class Symbolic:
    """An operand that takes over the call of an op or a ufunc, as `Expression` does to build a node."""

    def __array_ufunc__(self, ufunc: Callable[..., Any], method: str, *inputs: Operand) -> Operand:
        raise NotImplementedError


class Smoothness(Enum):
    SMOOTH = auto()
    KINKED = auto()
    """Continuous, with a slope that jumps, as `abs` is."""
    JUMPING = auto()
    """Constant between a few jumps, as a comparison is."""
    STAIRCASE = auto()
    """With endless jumps, as `floor` has."""


@dataclass(frozen=True, eq=False, repr=False)
class Op:
    """All that the passes know of an operation. For an op along a dim, the callables take that dim last."""

    name: str
    kernel: Kernel
    """The NumPy function. For an op along a dim it takes `axis`."""
    range: Callable[..., Range]
    """The range of the result, from those of the operands."""
    gradient: Callable[..., Sequence[Operand | None]]
    """`gradient(g, result, *operands)`: `g` times the slope by each operand, or None where that is zero."""
    smoothness: Smoothness
    branch: Callable[..., Operand] | None = None
    """From the operands, a number that changes at each kink or jump."""
    linear_in: tuple[slice, ...] = ()
    """Each set of operands in which it is linear while the others are held."""
    carries: slice = NO_OPERAND
    """The operands whose cells it passes on unchanged, as `where` does with its two branches."""
    domain: Callable[..., Range] | None = None
    """From the operands' ranges, the values of the first operand at which the result is not NaN."""
    divides: bool = False
    """Whether it is undefined where its last operand is zero."""
    spelling: str = ""
    """Its name as a function in a spec, if users may call it."""
    is_convex: bool = False
    """Whether it is a convex function of its one operand."""
    keeps_dim: bool = False
    """Whether the result still lies along the dim, as a cumulative sum does."""
    gives_label: bool = False
    """Whether the kernel gives a position along the dim, which stands for the label there."""
    pairwise: np.ufunc | None = None
    """The function of two cells that it repeats along the dim, if it is of that kind."""
    neutral: float | None = None
    """What it reduces no cells to, if that is a number."""

    def __call__(self, *operands: Operand) -> Operand:
        """Apply an elementwise op: to expressions for a node, and to arrays for an array."""
        for operand in operands:
            if isinstance(operand, Symbolic):
                return operand.__array_ufunc__(self, "__call__", *operands)
        return self.kernel(*operands)

    def __reduce__(self) -> tuple[Any, ...]:
        return _declared, (self.name,)


ELEMENTWISE: dict[str, Op] = {}
ALONG_A_DIM: dict[str, Op] = {}


def _declared(name: str) -> Op:
    return ELEMENTWISE.get(name) or ALONG_A_DIM[name]


def structural(
    name: str,
    carries: slice = NO_OPERAND,
    linear_in: slice = NO_OPERAND,
    smoothness: Smoothness = Smoothness.SMOOTH,
) -> Op:
    """The declaration of a kind of node whose class has the kernel and the gradient.

    It is linear in what it carries, and has the range of that. If it carries nothing, it is unbounded.
    """

    def undeclared(*operands: Operand) -> Any:
        raise NotImplementedError(f"`{name}` is not an op that can be applied")

    def bounds(*parts: Range) -> Range:
        return hull(*parts[carries]) if parts[carries] else Range()

    linear = tuple(operands for operands in (carries, linear_in) if operands != NO_OPERAND)
    return Op(name, undeclared, bounds, undeclared, smoothness, linear_in=linear, carries=carries)
