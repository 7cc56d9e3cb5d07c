"""Copy PyTensor graphs, and evaluate them node by node, which needs no compiler."""

import operator
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pytensor
import pytensor.scalar as ps
from pymc.logprob.utils import CheckParameterValue
from pytensor.compile import Mode, SharedVariable, ViewOp
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.conditional.op import IfElse
from pytensor.graph import Apply, Constant, FunctionGraph, rewrite_graph
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import ancestors, toposort
from pytensor.link.vm import VMLinker
from pytensor.tensor.basic import AllocEmpty
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.math import Dot
from pytensor.tensor.random.op import RNGConsumerOp
from pytensor.tensor.shape import Shape, Shape_i
from pytensor.tensor.special import LogAddExp, LogSoftmax, LogSumExp, Softmax
from pytensor.xtensor.type import XTensorVariable

from bayescheck.graph import Array

type Tensor = Any

IN_PYTHON = Mode(VMLinker(use_cloop=False, c_thunks=False), "minimum_compile")
KNOWN_GRAPHS = (Softmax, LogSoftmax, LogSumExp, LogAddExp)
_WHOLE_ARRAYS: dict[type, Any] = {
    ps.Add: lambda *terms: reduce(operator.add, terms),
    ps.Mul: lambda *factors: reduce(operator.mul, factors),
    ps.Cast: lambda x: x,
    ps.Second: lambda like, x: np.broadcast_arrays(like, x)[1].copy(),
    ps.Softplus: lambda x: np.logaddexp(0, x),
}
"""PyTensor's own Python for these takes one cell at a time."""


class Unreadable(Exception):
    """Part of a graph cannot be read in the way that was tried. The message names the op."""


def raise_if_ours(error: Exception) -> None:
    """A slip in our own code must not pass for a part of the model that cannot be read."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    # An attribute of None is rather a sign of a graph that nobody foresaw, which can still be opaque.
    is_slip = isinstance(error, NameError | ImportError) or (
        isinstance(error, AttributeError) and error.obj is not None
    )
    if is_slip and frame.f_globals.get("__name__", "").startswith("bayescheck."):
        raise error


def name_of(op: Any) -> str:
    op = getattr(op, "scalar_op", None) if isinstance(op, Elemwise) else getattr(op, "core_op", op)
    return type(op).__name__.strip("_").removesuffix("RV")


def copied(outputs: Sequence[Tensor], replacements: Mapping[Tensor, Tensor]) -> list[Tensor]:
    """A graph that shares no node with the original, and has plain tensors for those of `pymc.dims`."""
    new = dict(replacements)
    for node in toposort(outputs, blockers=replacements):
        inputs = [new.get(x, x) for x in node.inputs]
        made = inputs if isinstance(node.op, ViewOp) else [x.type() for x in node.outputs]
        if made is not inputs:
            Apply(node.op, inputs, made)
        new |= {old: x for old, x in zip(node.outputs, made, strict=True) if old not in replacements}
    results: list[Tensor] = [new.get(x, x) for x in outputs]
    if not any(isinstance(x, XTensorVariable) for x in ancestors(results)):
        return results
    plain = [x.values if isinstance(x, XTensorVariable) else x for x in results]
    graph = FunctionGraph(outputs=plain, copy_inputs=False, copy_orphans=False)
    rewrite_graph(graph, include=("lower_xtensor",))
    return list(graph.outputs)


def expansion(node: Apply) -> list[Tensor] | None:
    """The outputs of an op that is only a graph of others, in terms of those."""
    if not isinstance(node.op, OpFromGraph):
        return None
    if not hasattr(node.tag, "expansion"):
        node.tag.expansion = inline_ofg_node(node)
    return node.tag.expansion


def parents_first(
    root: Tensor, known: Mapping[Tensor, Any], needs: Callable[[Tensor], Sequence[Tensor]]
) -> Iterator[Tensor]:
    """Yield what `root` needs and `known` lacks. The caller adds each to `known` before the next."""
    pending = [root]
    while pending:
        if pending[-1] in known:
            pending.pop()
        elif missing := [x for x in needs(pending[-1]) if x not in known]:
            pending += missing
        else:
            yield pending.pop()


def operands(tensor: Tensor) -> Sequence[Tensor]:
    if tensor.owner is None:
        return ()
    inner = expansion(tensor.owner)
    return tensor.owner.inputs if inner is None else [inner[tensor.index]]


def needs(tensor: Tensor) -> Sequence[Tensor]:
    """The tensors whose values this one's depends on. Shapes are the same in every state."""
    op = tensor.owner and tensor.owner.op
    if isinstance(op, Shape | Shape_i | RNGConsumerOp):
        return ()
    if isinstance(op, Elemwise) and name_of(op) == "Second":
        return tensor.owner.inputs[1:]
    return tensor.owner.inputs if isinstance(op, KNOWN_GRAPHS) else operands(tensor)


class Interpreter:
    """The value of any tensor, given those of the graph's inputs."""

    def __init__(self, given: Mapping[Tensor, Array]) -> None:
        self.values = {x: np.asarray(value, x.dtype) for x, value in given.items()}

    @np.errstate(all="ignore")
    def __call__(self, root: Tensor) -> Any:
        values = self.values
        for tensor in parents_first(root, values, operands):
            if (node := tensor.owner) is None:
                if not isinstance(tensor, SharedVariable | Constant):
                    raise Unreadable(f"it reads `{tensor.name}`, which has no value")
                values[tensor] = tensor.get_value() if isinstance(tensor, SharedVariable) else tensor.data
            elif (inner := expansion(node)) is not None:
                values[tensor] = values[inner[tensor.index]]
            else:
                values.update(
                    zip(node.outputs, _perform(node, [values[x] for x in node.inputs]), strict=True)
                )
        return values[root]


def _perform(node: Apply, inputs: list[Any]) -> list[Any]:
    op: Any = node.op
    output: Tensor = node.outputs[0]
    if isinstance(op, Elemwise) and (function := _WHOLE_ARRAYS.get(type(op.scalar_op))):
        return [np.asarray(function(*(np.asarray(x, output.dtype) for x in inputs)))]
    if isinstance(op, Blockwise) and isinstance(op.core_op, Dot):
        return [np.matmul(*inputs)]
    if isinstance(op, AllocEmpty):
        return [np.zeros([int(length) for length in inputs], output.dtype)]
    if isinstance(op, CheckParameterValue):
        return [np.where(all(inputs[1:]), inputs[0], -np.inf)]
    if isinstance(op, HasInnerGraph | IfElse | Blockwise):
        # Or an op with an inner graph would start the C++ compiler.
        with pytensor.config.change_flags(cxx="", mode=IN_PYTHON):
            return _performed(node, inputs) if isinstance(op, Blockwise) else _linked(node)(*inputs)
    return _performed(node, inputs)


def _performed(node: Apply, inputs: list[Any]) -> list[Any]:
    if not hasattr(node.tag, "is_prepared"):
        node.op.prepare_node(node, None, None, "py")
        node.tag.is_prepared = True
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, inputs, storage)
    return [cell[0] for cell in storage]


def _linked(node: Apply) -> Callable[..., list[Any]]:
    if not hasattr(node.tag, "function"):
        fresh = [x.type() for x in node.inputs]
        outputs = Apply(node.op, fresh, [x.type() for x in node.outputs]).outputs
        node.tag.function = pytensor.function(fresh, outputs, mode=IN_PYTHON, on_unused_input="ignore")
    return node.tag.function
