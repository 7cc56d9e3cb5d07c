"""Read a PyTensor graph as expressions. An op that we lack becomes an opaque node."""

import operator
from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.compile import DeepCopyOp, ViewOp
from pytensor.conditional.op import IfElse
from pytensor.graph import Apply
from pytensor.graph import Constant as Fixed
from pytensor.graph.traversal import ancestors
from pytensor.raise_op import CheckAndRaise
from pytensor.scan.op import Scan
from pytensor.tensor.basic import Join, MakeVector, ScalarFromTensor, TensorFromScalar
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.extra_ops import CumOp
from pytensor.tensor.linalg.decomposition.cholesky import Cholesky
from pytensor.tensor.math import All, Argmax, Dot, Max, Min, Prod, Sum
from pytensor.tensor.math import Any as AnyOf
from pytensor.tensor.random.op import RNGConsumerOp
from pytensor.tensor.shape import SpecifyShape
from pytensor.tensor.special import LogAddExp, LogSoftmax, LogSumExp, Softmax
from pytensor.tensor.subtensor import indices_from_subtensor

from bayescheck.frontends.pymc import movement
from bayescheck.frontends.pymc.arithmetic import Arithmetic, literal
from bayescheck.frontends.pymc.axes import Laid, Layout, onto
from bayescheck.frontends.pymc.interpreter import (
    KNOWN_GRAPHS,
    Interpreter,
    Tensor,
    Unreadable,
    expansion,
    name_of,
    needs,
    operands,
    parents_first,
)
from bayescheck.frontends.pymc.scans import scanned
from bayescheck.frontends.pymc.subgraphs import Subgraph
from bayescheck.graph import COMPARISONS, Along, Constant, Dims, Expression, apply, sum_along, walk, where
from bayescheck.graph.matrices import cholesky
from bayescheck.graph.opaque import Opaque

UNCHANGED = (ViewOp, DeepCopyOp, SpecifyShape, ScalarFromTensor, TensorFromScalar)
_REDUCTIONS: dict[type, str] = {
    Sum: "sum",
    Prod: "prod",
    Max: "max",
    Min: "min",
    All: "min",
    AnyOf: "max",
    LogSumExp: "logsumexp",
}


class Reader:
    """Gives the reading of any tensor over those in `readings`. `trace` supplies shapes and constants."""

    def __init__(self, layout: Layout, trace: Interpreter) -> None:
        self.layout, self.trace, self.arithmetic = layout, trace, Arithmetic()
        self.readings: dict[Tensor, Laid | None] = {}
        """None for a tensor of plain numbers, which is laid out only if it is used."""
        self.variables: dict[Tensor, Laid] = {}
        self._has_one_shape: dict[Tensor, bool] = {}

    def __call__(self, root: Tensor) -> Laid:
        return self.reading(root) or self.layout.constant(self._fixed(root))

    def reading(self, root: Tensor) -> Laid | None:
        # Shapes are taken from one state, which is wrong for the likes of `x[x > 50]` and `y[:day]`.
        for tensor in parents_first(root, self._has_one_shape, operands):
            for size in movement.sizing(tensor):
                if (laid := self.reading(size)) and laid.expression.varies:
                    raise Unreadable(f"the shape of its {name_of(tensor.owner.op)} depends on an unknown")
            self._has_one_shape[tensor] = True
        for tensor in parents_first(root, self.readings, needs):
            self.readings[tensor] = self._read(tensor)
        return self.readings[root]

    def define(self, tensor: Tensor, laid: Laid) -> None:
        self.readings[tensor] = self.variables[tensor] = laid

    def shape(self, tensor: Tensor) -> tuple[int, ...]:
        return np.shape(self.trace(tensor))

    def is_fixed(self, tensor: Tensor) -> bool:
        laid = self.readings[tensor]
        return laid is None or not laid.expression.varies

    def is_lower_triangle(self, tensor: Tensor) -> bool:
        """A full matrix may be all zeros at the initial point, so its form must suggest a triangle too."""
        expression, (*_, rows, columns) = self(tensor)
        is_shaped = not expression.varies or any(
            node.op in ("where", "cholesky") for node in walk([expression])
        )
        return bool(is_shaped and rows and columns and not np.triu(self.trace(tensor), 1).any())

    def opaque(self, root: Tensor, name: str, given: Mapping[Tensor, Laid], dims: Dims = ()) -> Laid:
        """All of `root` as one opaque node, with operands from `given`. Its cells may lie along `dims`."""
        above = list(ancestors([root], blockers=given))
        for tensor in above:
            if tensor not in given and tensor.owner and isinstance(tensor.owner.op, RNGConsumerOp):
                raise _random(tensor.owner)
        if not (inputs := [tensor for tensor in above if tensor in given]):
            return self.layout.constant(self.trace(root))
        function = Subgraph(name, inputs, root, [self.trace(tensor) for tensor in inputs])
        axes, read = dims or self.layout.for_shape(self.shape(root)), [given[tensor] for tensor in inputs]
        core = tuple(dim for dim in axes if dim is not None)
        return Laid(Opaque(function, [x.whole for x in read], [x.dims for x in read], core), axes)

    def _fixed(self, tensor: Tensor) -> Any:
        value = self.trace(tensor)
        return value.toarray() if hasattr(value, "toarray") else value

    def _read(self, tensor: Tensor) -> Laid | None:
        if (node := tensor.owner) is None:
            if not isinstance(tensor, Fixed):
                raise Unreadable(f"it reads `{tensor.name}`, which has no value")
            return None
        if isinstance(node.op, RNGConsumerOp):
            raise _random(node)
        if all(self.readings[x] is None for x in needs(tensor)) or 0 in self.shape(tensor):
            return None
        if not isinstance(node.op, KNOWN_GRAPHS) and (inner := expansion(node)) is not None:
            return self.readings[inner[tensor.index]]
        if all(map(self.is_fixed, needs(tensor))):
            # Data keeps its name through arithmetic. Anything else is worked out now, as PyTensor does it.
            laid = (
                self._applied(node, tensor)
                if isinstance(node.op, (Elemwise, DimShuffle, *UNCHANGED))
                else None
            )
            return None if laid is None or laid.expression.op in COMPARISONS else laid
        return self._applied(node, tensor) or self._opaque_op(node, tensor)

    def _opaque_op(self, node: Apply, tensor: Tensor) -> Laid:
        inputs = [x.type.make_constant(self.trace(x)) if self.is_fixed(x) else x for x in node.inputs]
        alone = Apply(node.op, inputs, [x.type() for x in node.outputs]).outputs[tensor.index]
        return self.opaque(alone, name_of(node.op), {x: self(x) for x in node.inputs if not self.is_fixed(x)})

    def _applied(self, node: Apply, tensor: Tensor) -> Laid | None:
        op, first = node.op, node.inputs[0]
        core = getattr(op, "core_op", op)
        if isinstance(op, Elemwise):
            return self._elementwise(name_of(op), tensor)
        if isinstance(op, DimShuffle):
            expression, axes = self(first)
            return Laid(expression, tuple(None if at == "x" else axes[at] for at in op.new_order))
        if isinstance(op, CheckParameterValue):
            holds = reduce(operator.and_, [self(x).expression for x in node.inputs[1:]])
            checked, axes = self(first)
            return Laid(checked if literal(holds) else where(holds, checked, -np.inf), axes)
        if isinstance(op, (*UNCHANGED, CheckAndRaise)):
            return self(first)
        if isinstance(op, IfElse):
            branches = node.inputs[1 + tensor.index :: op.n_outs]
            parts, axes = self.layout.broadcast([self(x) for x in (first, *branches)])
            return Laid(where(*parts), axes)
        if isinstance(op, LogAddExp):
            parts, axes = self.layout.broadcast([self(x) for x in node.inputs])
            return Laid(reduce(partial(apply, np.logaddexp), parts), axes)
        if type(op) in _REDUCTIONS or isinstance(op, Softmax | LogSoftmax | CumOp | Argmax):
            return self._along_axes(op, self(first))
        if isinstance(core, Dot) or name_of(op) == "StructuredDot":
            return self.product(*map(self, node.inputs))
        if isinstance(core, Cholesky) and core.lower and (side := self(first).axes[-2]) is not None:
            axes = self.layout.distinct((*self(first).axes[:-1], side))
            return Laid(cholesky(onto(self(first), axes), *axes[-2:]), axes)  # type: ignore[arg-type]
        if isinstance(op, Scan):
            outputs = scanned(self, node)
            self.readings.update(zip(node.outputs, outputs or (), strict=False))
            return None if outputs is None else outputs[tensor.index]
        if (positions := movement.carried(op, len(node.inputs))) is not None:
            return self._moved(node, tensor, positions)
        return None

    def _elementwise(self, name: str, tensor: Tensor) -> Laid | None:
        inputs = tensor.owner.inputs
        if name == "Second":
            expression, axes = self(inputs[1])
            whole = self.layout.for_shape(self.shape(tensor), axes)
            return Laid(onto(Laid(expression, axes), whole), whole)
        parts, axes = self.layout.broadcast([self(x) for x in inputs])
        if len(tensor.owner.outputs) > 1 or (result := self.arithmetic(name, tensor.dtype, parts)) is None:
            return None
        return Laid(result, axes)

    def _along_axes(self, op: Any, laid: Laid) -> Laid | None:
        x, axes = laid
        chosen = np.atleast_1d(range(len(axes)) if op.axis is None else op.axis).astype(int) % max(
            len(axes), 1
        )
        dims = [dim for at in chosen if (dim := axes[at]) is not None]
        rest = tuple(dim for at, dim in enumerate(axes) if at not in chosen)

        def reduced(name: str, x: Expression) -> Expression:
            for dim in dims:
                is_same = dim not in x.dims and name in ("min", "max")
                x = x if is_same else sum_along(x, [dim]) if name == "sum" else Along(name, x, dim)
            return x

        if isinstance(op, Softmax | LogSoftmax):
            logs = x - reduced("logsumexp", x)
            return Laid(apply(np.exp, logs) if isinstance(op, Softmax) else logs, axes)
        if isinstance(op, CumOp):
            if op.axis is None and len(axes) > 1:
                return None
            if op.mode == "add":
                return Laid(reduced("cumsum", x), axes)
            is_positive = self.arithmetic.range(x).lower >= 0
            return Laid(apply(np.exp, reduced("cumsum", apply(np.log, x))), axes) if is_positive else None
        if isinstance(op, Argmax):
            if len(dims) != 1:
                return None
            positions = self.layout.apart(self.layout.bare(len(dims[0])), rest)
            x = onto(laid, tuple(positions if dim is dims[0] else dim for dim in axes))
            return Laid(Along("argmax", x, positions), rest)
        is_test = isinstance(op, All | AnyOf)
        return Laid(reduced(_REDUCTIONS[type(op)], self.arithmetic.cast(x, "bool") if is_test else x), rest)

    def product(self, left: Laid, right: Laid) -> Laid:
        """The product of matrices along the last two axes."""
        wide = [Laid(left[0], (*left.axes, None)), Laid(right[0], (*right.axes[:-2], None, *right.axes[-2:]))]
        (a, b), (*rows, inner, columns) = self.layout.broadcast(wide)
        return Laid(sum_along(a * b, [] if inner is None else [inner]), (*rows, columns))

    def _moved(self, node: Apply, tensor: Tensor, positions: range) -> Laid | None:
        op, inputs = node.op, node.inputs
        moved, others = inputs[: len(positions)], inputs[len(positions) :]
        if not all(map(self.is_fixed, others)):
            return self._indexed(node) if isinstance(op, movement.PICKS) else None
        if isinstance(op, MakeVector):
            return movement.stacked(self.layout, [Laid(self(x).expression, (None,)) for x in inputs], 0)
        if isinstance(op, Join) and all(self.shape(x)[op.axis] == 1 for x in inputs):
            return movement.stacked(self.layout, [self(x) for x in inputs], op.axis % tensor.ndim)
        core = getattr(op, "core_op", op)
        if not isinstance(core, movement.UPDATES) or core.set_instead_of_inc:
            return self._gathered(node, tensor, [x for x in moved if not self.is_fixed(x)], moved)
        if (
            self._rerun(node, tensor, [np.zeros(self.shape(inputs[0])), np.ones(self.shape(inputs[1]))]).max()
            > 1
        ):
            return None
        parts, axes = self.layout.broadcast([self(inputs[0]), self._gathered(node, tensor, moved[1:], moved)])
        total = self.arithmetic("Add", tensor.dtype, parts)
        return None if total is None else Laid(total, axes)

    def _gathered(self, node: Apply, tensor: Tensor, sources: list[Tensor], moved: list[Tensor]) -> Laid:
        sources = [x for x in dict.fromkeys(sources) if 0 not in self.shape(x)]
        numbers, start = {}, 1
        for source in sources:
            cells = np.size(self.trace(source))
            numbers[source], start = (
                np.arange(start, start + cells).reshape(self.shape(source)),
                start + cells,
            )
        is_sum = not getattr(getattr(node.op, "core_op", node.op), "set_instead_of_inc", True)
        given = [numbers.get(x, np.zeros(self.shape(x))) for x in moved]
        if is_sum:
            given[0] = np.zeros(self.shape(moved[0]))
        picks = self._rerun(node, tensor, given).astype(int)
        rest = np.zeros(picks.shape) if is_sum else self.trace(tensor)
        indices = (self.readings[x] for x in node.inputs[len(moved) :])
        keys = [laid for laid in indices if laid is not None and isinstance(laid.expression, Constant)]
        return movement.gathered(self.layout, [self(x) for x in sources], picks, rest, keys)

    def _rerun(self, node: Apply, tensor: Tensor, first: Sequence[Any]) -> Any:
        """The op's result with these arrays for its first inputs."""
        given = [pt.constant(np.asarray(x, float)) for x in first]
        inputs = [*given, *node.inputs[len(given) :]]
        return self.trace(node.op.make_node(*inputs).outputs[tensor.index])

    def _indexed(self, node: Apply) -> Laid | None:
        entries: Sequence[Any] = indices_from_subtensor(node.inputs[1:], node.op.idx_list)
        arrays = {axis: x for axis, x in enumerate(entries) if not isinstance(x, slice)}
        is_sliced = any(isinstance(x, slice) and x != slice(None) for x in entries)
        if is_sliced or any(x.dtype == "bool" for x in arrays.values()):
            return None
        indices = {axis: self(x) for axis, x in arrays.items()}
        ranges = [self.arithmetic.range(index.expression) for index in indices.values()]
        return movement.indexed(self.layout, self(node.inputs[0]), indices, ranges)


def _random(node: Apply) -> Unreadable:
    return Unreadable(f"it makes random draws of its own, with the op {name_of(node.op)}")
