"""Translate expressions into PyTensor graphs.

PyTensor broadcasts by position, so each tensor carries its dims and is aligned by them before every
operation. Data and lengths are shared variables, which lets one compiled function serve many data sets.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt

from bayescheck.engines.pymc.translation.functions import FUNCTIONS, PARTIAL, logsumexp
from bayescheck.engines.pymc.translation.matrices import of_matrix
from bayescheck.errors import NotApplicable
from bayescheck.graph import (
    CONDITIONS,
    Along,
    Apply,
    Array,
    Constant,
    Dim,
    Dims,
    Expression,
    Range,
    Select,
    Stack,
    Variable,
    cell_count,
    fold,
    merged_dims,
    range_of,
)
from bayescheck.graph.matrices import OfMatrix
from bayescheck.graph.nodes import Expand
from bayescheck.graph.opaque import Opaque
from bayescheck.graph.recursion import Recursion
from bayescheck.model import Model

type Tensor = Any


def number(value: float) -> Tensor:
    return pt.constant(np.float64(value))


def shared(value: Array | int) -> Tensor:
    return pytensor.shared(np.asarray(value), borrow=True)


@dataclass(frozen=True)
class Labelled:
    """A tensor with one axis for each of `dims`. It is the same along every other dim."""

    tensor: Tensor
    dims: Dims = ()

    @classmethod
    def squeezed(cls, tensor: Tensor, dims: Dims) -> "Labelled":
        """A tensor that is aligned to `dims`, less the axes along which it only broadcasts."""
        kept = [axis for axis, length in enumerate(tensor.type.shape) if length != 1]
        return cls(
            tensor if len(kept) == tensor.ndim else tensor.dimshuffle(kept), tuple(dims[i] for i in kept)
        )

    def aligned(self, dims: Dims) -> Tensor:
        """The tensor with its axes in the order of `dims`, ready to broadcast along those that it lacks."""
        if dims == self.dims:
            return self.tensor
        return self.tensor.dimshuffle([self.dims.index(dim) if dim in self.dims else "x" for dim in dims])

    def others(self, dims: Sequence[Dim]) -> Dims:
        return tuple(dim for dim in self.dims if dim not in dims)


def elementwise(function: Callable[..., Tensor], *operands: Labelled) -> Labelled:
    dims = merged_dims(*(operand.dims for operand in operands))
    return Labelled(function(*(operand.aligned(dims) for operand in operands)), dims)


class Translator:
    """Gives the tensor of any expression over `values`.

    A value may have dims that the model does not know, such as a batch of draws or the states of a variable
    that is summed out. Whatever depends on it then has them too.
    """

    def __init__(self, values: Mapping[str, Labelled] | None = None) -> None:
        self.values = dict(values or {})
        self._memo: dict[Expression, Labelled] = {}
        self._ranges: dict[Expression, Range] = {}
        self._undefined: dict[Expression, bool] = {}
        self._lengths: dict[Dim, Tensor] = {}

    def __call__(self, expression: Expression) -> Labelled:
        return fold(expression, self.node, self._memo)

    def range(self, expression: Expression) -> Range:
        return range_of(expression, self._ranges)

    def fixed(self, value: Array) -> Tensor:
        return shared(value)

    def data(self, constant: Constant) -> Tensor:
        return self.fixed(constant.value)

    def length(self, dim: Dim) -> Tensor:
        if dim not in self._lengths:
            self._lengths[dim] = shared(len(dim))
        return self._lengths[dim]

    def full(self, value: Labelled, dims: Dims) -> Tensor:
        """The tensor repeated to have the whole shape of `dims`, which include its own."""
        return self.repeated(value, dims).aligned(dims)

    def repeated(self, value: Labelled, along: Sequence[Dim]) -> Labelled:
        dims = merged_dims(value.dims, along)
        if dims == value.dims:
            return value
        return Labelled(pt.alloc(value.aligned(dims), *map(self.length, dims)), dims)

    def total(self, value: Labelled, along: Dims) -> Labelled:
        if not along:
            return value
        value = self.repeated(value, along)
        return Labelled(value.tensor.sum([value.dims.index(dim) for dim in along]), value.others(along))

    def label_at(self, dim: Dim, position: Tensor) -> Tensor:
        return position.astype("float64") if dim.is_text else self.fixed(dim.values)[position]

    def position_of(self, dim: Dim, key: Expression) -> tuple[Labelled, Labelled | None]:
        """Where each key lies along `dim`, and, unless that is certain, whether it is a label at all.

        Positions are always in range: a step method evaluates a proposal before it can reject it.
        """
        keys, last = self(key), self.length(dim) - 1
        if dim.is_consecutive:
            offset = keys.tensor if dim.values[0] == 0 else keys.tensor - self.fixed(dim.values[0])
            position = pt.clip(offset.astype("int64"), 0, last)
            lower, upper, is_whole = self.range(key)
            if is_whole and dim.values[0] <= lower and upper <= dim.values[-1]:
                return Labelled(position, keys.dims), None
        else:
            order = np.argsort(dim.values)
            rank = pt.searchsorted(self.fixed(dim.values[order]), keys.tensor.ravel())
            position = self.fixed(order)[pt.minimum(rank, last)].reshape(
                keys.tensor.shape, ndim=len(keys.dims)
            )
        found = pt.eq(self.label_at(dim, position), keys.tensor)
        return Labelled(position, keys.dims), Labelled(found, keys.dims)

    def node(self, node: Expression, parts: list[Labelled]) -> Labelled:
        match node:
            case Constant() if node.dims or node.name:
                return Labelled(self.data(node), node.dims)
            case Constant():
                return Labelled(number(float(node.value)))
            case Variable():
                return self.values[node.name]
            case Apply():
                return self._unless_undefined(node, parts, _applied(node, parts))
            case Stack():
                return self._stacked(node.dim, parts)
            case Select():
                return self._selected(node, parts[0])
            case Along():
                return self._along_dim(node, parts[0])
            case Recursion():
                from bayescheck.engines.pymc.translation.scanning import recursion

                return recursion(node, parts, self)
            case Expand():
                return parts[0]
            case OfMatrix():
                others = parts[0].others(node.along)
                matrix = self.repeated(parts[0], node.along).aligned((*others, *node.along))
                return Labelled(of_matrix(node, matrix), (*others, *node.along[: node.rank]))
            case Opaque():
                return self._opaque(node, parts)
        raise NotApplicable(f"the PyMC engine has no translation of `{node.op}`.")

    def _opaque(self, node: Opaque, parts: list[Labelled]) -> Labelled:
        pairs = list(zip(parts, node.cores, strict=True))
        loops = merged_dims(*(part.others(core) for part, core in pairs))
        lengths = [*map(self.length, loops)]
        rows = [self.full(x, (*loops, *core)).reshape((*lengths, cell_count(core))) for x, core in pairs]
        result = node.function.symbolic(*rows).reshape((*lengths, *map(self.length, node.core)))
        return Labelled(result, (*loops, *node.core))

    def _may_be_undefined(self, expression: Expression) -> bool:
        def visit(node: Expression, parts: list[bool]) -> bool:
            if isinstance(node, Constant):
                return bool(np.isnan(node.value).any())
            return any(parts) or node.op in PARTIAL

        return fold(expression, visit, self._undefined)

    def _unless_undefined(self, node: Apply, parts: list[Labelled], result: Labelled) -> Labelled:
        """A condition on NaN is NaN, unless the other side of an `and` or an `or` settles it."""
        tested = {"where": 1, **dict.fromkeys(CONDITIONS, 2)}.get(node.op, 0)
        if not any(map(self._may_be_undefined, node.children[:tested])):
            return result

        def guarded(value: Tensor, *operands: Tensor) -> Tensor:
            first, last = operands[0], operands[-1]
            is_undefined = pt.isnan(first) | pt.isnan(last)
            if node.op == "logical_and":
                is_undefined &= pt.neq(first, 0) & pt.neq(last, 0)
            elif node.op == "logical_or":
                is_undefined &= ~((abs(first) > 0) | (abs(last) > 0))
            return pt.switch(is_undefined, number(np.nan), value)

        return elementwise(guarded, result, *parts[:tested])

    def _stacked(self, dim: Dim, items: list[Labelled]) -> Labelled:
        if all(map(_is_literal, items)):
            return Labelled(self.fixed(np.array([item.tensor.data for item in items])), (dim,))
        dims = merged_dims(*(item.dims for item in items))
        stacked = pt.stack([self.full(item, dims) for item in items])
        return Labelled.squeezed(stacked, (dim, *dims))

    def _selected(self, node: Select, source: Labelled) -> Labelled:
        located = {dim: self.position_of(dim, key) for dim, key in zip(node.along, node.keys, strict=True)}
        positions = {dim: position for dim, (position, _) in located.items() if dim in source.dims}
        dims = merged_dims(*(position.dims for position in positions.values()))
        # Along a dim that the source shares with the keys, each cell of the keys reads its own cell.
        for dim in source.others(node.along):
            if dim in dims:
                positions[dim] = Labelled(pt.arange(self.length(dim)), (dim,))
        rest = source.others(tuple(positions))
        index = tuple(position.aligned(dims) for position in positions.values())
        chosen = Labelled(source.aligned((*positions, *rest))[index], (*dims, *rest))
        for _, found in located.values():
            if found is not None:
                chosen = elementwise(pt.switch, found, chosen, Labelled(number(np.nan)))
        return chosen

    def _along_dim(self, node: Along, operand: Labelled) -> Labelled:
        operand = self.repeated(operand, [node.dim])
        function = logsumexp if node.op == "logsumexp" else getattr(pt, node.op)
        reduced = function(operand.tensor, axis=operand.dims.index(node.dim))
        if node.declaration.gives_label:
            reduced = self.label_at(node.dim, reduced)
            if self._may_be_undefined(node.operand):
                is_undefined = pt.isnan(operand.tensor).any(axis=operand.dims.index(node.dim))
                reduced = pt.switch(is_undefined, number(np.nan), reduced)
        return Labelled(reduced, operand.dims if node.declaration.keeps_dim else operand.others([node.dim]))


def _is_literal(value: Labelled) -> bool:
    return isinstance(value.tensor, pt.TensorConstant) and not value.dims


def _applied(node: Apply, parts: list[Labelled]) -> Labelled:
    if node.op not in FUNCTIONS:
        raise NotApplicable(f"the PyMC engine has no translation of `{node.op}`.")
    result = elementwise(FUNCTIONS[node.op], *parts)
    if not all(map(_is_literal, parts)):
        return result
    return Labelled(number(_value_of(result.tensor)))


def _value_of(tensor: Tensor) -> Any:
    """Work out arithmetic on literals at once, so that a list of fractions is one array in the graph."""
    if tensor.owner is None:
        return tensor.data
    storage: list[list[Any]] = [[None]]
    tensor.owner.op.perform(tensor.owner, [_value_of(part) for part in tensor.owner.inputs], storage)
    return storage[0][0]


def batched(model: Model, values: Mapping[str, Array], batch: Dim) -> Translator:
    """A translator for draws of the random variables, each shaped (*dims, batch)."""
    return Translator(
        {
            name: Labelled(shared(np.asarray(draws, float)), (*model.random[name].dims, batch))
            for name, draws in values.items()
        }
    )


def batch_of(count: int) -> Dim:
    return Dim("draw", np.arange(count))
