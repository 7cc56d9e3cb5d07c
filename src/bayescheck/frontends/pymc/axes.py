"""PyTensor broadcasts by position and we by dim, so each reading says which dim lies at each position."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayescheck.graph import Array, Constant, Dim, Dims, Expression, Select, expand, walk
from bayescheck.graph.restriction import restrict

type Axes = tuple[Dim | None, ...]
"""Distinct dims, with None for an axis of length 1."""


class Laid(NamedTuple):
    """An expression as a tensor. It is the same all along an axis whose dim it lacks."""

    expression: Expression
    axes: Axes

    @property
    def dims(self) -> Dims:
        return dims_of(self.axes)

    @property
    def whole(self) -> Expression:
        return expand(self.expression, self.dims)


def dims_of(axes: Axes) -> Dims:
    return tuple(dim for dim in axes if dim is not None)


def axes_of(dims: Iterable[Dim]) -> Axes:
    return tuple(dim if len(dim) != 1 else None for dim in dims)


class Layout:
    """The model's dims. Axes that have no name share one dim for each length, so that they broadcast."""

    def __init__(self, coords: Mapping[str, Any], taken: Iterable[str]) -> None:
        """`coords` gives each dim's labels, and `taken` the names of the variables."""
        self.named = {name: Dim(name, _labels(labels)) for name, labels in coords.items()}
        self._taken = {*taken, *coords, "chain", "draw"}
        self._bare: dict[int, Dim] = {}
        self._twins: dict[Dim, list[Dim]] = {}

    def claim(self, name: str) -> str:
        """A name that nothing else has."""
        candidates = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2)))
        self._taken.add(free := next(each for each in candidates if each not in self._taken))
        return free

    def bare(self, length: int, name: str = "") -> Dim:
        if length not in self._bare:
            self._bare[length] = Dim(self.claim(name or f"axis_{length}"), np.arange(length))
        return self._bare[length]

    def apart(self, dim: Dim, others: Iterable[Dim | None]) -> Dim:
        """`dim`, or a twin of it that is not among `others`."""
        used, twins = set(others), self._twins.setdefault(dim.original, [dim.original])
        if used.issuperset(twins):
            twins.append(dim.twin(self.claim(dim.original.name)))
        return next(each for each in (dim, *twins) if each not in used)

    def distinct(self, axes: Iterable[Dim | None]) -> Axes:
        found: list[Dim | None] = []
        for dim in axes:
            found.append(None if dim is None else self.apart(dim, found))
        return tuple(found)

    def for_shape(self, shape: Sequence[int], hints: Sequence[Dim | None] = ()) -> Axes:
        pairs = itertools.zip_longest(shape, hints)
        return self.distinct(None if n == 1 else self.bare(n) if dim is None else dim for n, dim in pairs)

    def declared(
        self, name: str, shape: Sequence[int], names: Sequence[str | None], hints: Axes = ()
    ) -> Dims:
        """The dims of a named variable: the user's, else the `hints`, else as PyMC names them."""
        dims = []
        for axis, (length, given, hint) in enumerate(itertools.zip_longest(shape, names, hints)):
            dim = self.named[given] if given else hint
            dims.append(
                dim if dim is not None and len(dim) == length else self.bare(length, f"{name}_dim_{axis}")
            )
        return dims_of(self.distinct(dims))

    def in_pymc(self, name: str, dims: Dims, names: Sequence[str | None]) -> Dims:
        """The dims of a variable in PyMC's own results."""
        return tuple(
            self.named[given]
            if given and len(self.named[given]) == len(dim)
            else Dim(f"{name}_dim_{axis}", np.arange(len(dim)))
            for axis, (dim, given) in enumerate(zip(dims, [*names, *[None] * len(dims)], strict=False))
        )

    def constant(self, value: Array, axes: Axes | None = None, name: str | None = None) -> Laid:
        """Numbers that have no name keep only the axes along which they differ."""
        value = np.asarray(value, float)
        axes = self.for_shape(value.shape) if axes is None else axes
        return Laid(constant_along(value, axes, name), axes)

    def common(self, readings: Sequence[Laid]) -> Axes:
        """The axes of a broadcast. Each goes to a dim that is in use there, and if possible has a name."""
        rank = max(len(laid.axes) for laid in readings)
        chosen: list[Dim | None] = []
        for axis in range(-rank, 0):
            offers = [
                ((dim not in chosen, dim in laid.expression.dims, dim.original.name in self.named), dim)
                for laid in readings
                if len(laid.axes) >= -axis and (dim := laid.axes[axis]) is not None
            ]
            chosen.append(self.apart(max(offers, key=itemgetter(0))[1], chosen) if offers else None)
        return tuple(chosen)

    def broadcast(self, readings: Sequence[Laid]) -> tuple[list[Expression], Axes]:
        axes = self.common(readings)
        return [onto(laid, axes) for laid in readings], axes


def constant_along(value: Array, axes: Axes, name: str | None = None) -> Constant:
    kept = []
    for axis, dim in enumerate(axes):
        if dim is None or (name is None and value.size and (value == value.take([0], axis)).all()):
            value = value.take([0], axis)
        else:
            kept.append(dim)
    return Constant(value.reshape([len(dim) for dim in kept]), tuple(kept), name)


def onto(laid: Laid, axes: Axes) -> Expression:
    """The expression with the dims `axes` in place of its own, matched from the last."""
    expression = laid.expression
    moves = {
        old: new
        for old, new in zip(laid.axes[::-1], axes[::-1], strict=False)
        if old is not None and new is not None and old is not new and old in expression.dims
    }
    if isinstance(expression, Constant) and moves:
        return Constant(expression.value, tuple(moves.get(d, d) for d in expression.dims), expression.name)
    if len(moves) == 1:
        ((old, new),) = moves.items()
        if not any(new in node.dims or new in node.along for node in walk([expression])):
            return restrict(expression, {old: np.arange(len(old))}, new)
    keys = [Constant(old.values, (new,)) for old, new in moves.items()]
    return Select(expression, tuple(moves), keys) if moves else expression


def as_tensor(expression: Expression, dims: Dims) -> Laid:
    """A named variable as others read it, which is without its dims of length 1."""
    single = tuple(dim for dim in expression.dims if len(dim) == 1)
    picked = Select(expression, single, [Constant(dim.values[0]) for dim in single]) if single else expression
    return Laid(picked, axes_of(dims))


def _labels(given: Any) -> Array:
    """Numbers stay so, and all else becomes text. Labels that repeat give way to positions."""
    labels = np.asarray(pd.Index(list(given), tupleize_cols=False))
    if labels.dtype.kind not in "iuf" or not np.isfinite(labels).all():
        labels = np.array([str(label) for label in labels], dtype=object)
    return labels if len(pd.unique(labels)) == len(labels) else np.arange(len(labels))
