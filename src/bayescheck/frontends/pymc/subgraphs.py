"""What cannot be read is left to PyTensor, which evaluates it, and its gradient, for many states at once."""

import math
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import Constant, FunctionGraph, vectorize_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.scan.op import Scan
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.math import Argmax, MaxAndMinCAReduce
from pytensor.tensor.sort import ArgSortOp, SortOp

from bayescheck.errors import NotApplicable
from bayescheck.frontends.pymc.interpreter import Interpreter, Tensor, copied, needs, parents_first
from bayescheck.frontends.pymc.movement import sizing
from bayescheck.graph import TRUTH_VALUES, Array, Range, slices

_ROUGH = (
    *(ps.LogicalComparison, ps.Abs, ps.Sign, ps.Maximum, ps.Minimum, ps.Clip, ps.Mod, ps.IntDiv),
    *(ps.Floor, ps.Ceil, ps.Trunc, ps.RoundHalfToEven, ps.RoundHalfAwayFromZero),
    *(Argmax, MaxAndMinCAReduce, SortOp, ArgSortOp),
)
_COST_OF_A_LOOP = 15_000
"""In array cells: what one turn of a Python loop over the states takes."""
_STEP = 1e-6
# A compiled function keeps its arguments in storage that all its callers share.
_lock = threading.Lock()


class Subgraph:
    """A PyTensor graph as the `Function` of an opaque node."""

    def __init__(self, name: str, inputs: Sequence[Tensor], output: Tensor, example: Sequence[Array]) -> None:
        """`example` holds a value of each of the `inputs`, which are all that `output` depends on."""
        self.name, self._example = name, [np.ravel(x).astype(float) for x in example]
        self._inputs = [pt.tensor(shape=(x.size,), dtype="float64") for x in self._example]
        shaped = {
            old: _as_type(new.reshape(np.shape(value)), old)
            for old, new, value in zip(inputs, self._inputs, example, strict=True)
        }
        self._graph = pt.as_tensor(copied([output], shaped)[0]).astype("float64").ravel()
        is_whole = output.dtype.startswith(("int", "uint"))
        self.range = TRUTH_VALUES if output.dtype == "bool" else Range(integer=is_whole)
        self.is_smooth = not self.range.integer and _is_smooth([self._graph], self._inputs)

    def __call__(self, *operands: Array) -> Array:
        results = np.full((len(operands[0]), self._sizes[-1]), np.nan)
        states = np.flatnonzero(np.all([~np.isnan(x).any(axis=1) for x in operands], axis=0))
        pending = [states[part] for part in slices(len(states), max(self._sizes))]
        while pending:
            part = pending.pop()
            try:
                results[part] = self._batched(*(np.ascontiguousarray(x[part], float) for x in operands))
            except Exception as error:
                if len(part) > 1:
                    pending += np.array_split(part, 2)
                elif not _has_no_value(error, [x[part] for x in operands]):
                    raise NotApplicable(f"PyTensor's {self.name} failed: {error}".splitlines()[0]) from None
        return results

    def symbolic(self, *operands: Tensor) -> Tensor:
        if not self._is_ragged:
            return vectorize_graph(self._output, dict(zip(self._inputs, operands, strict=True)))
        signature = ",".join(f"(n{at})" for at in range(len(operands)))
        return Blockwise(OpFromGraph([*self._inputs], [self._output]), f"{signature}->(m)")(*operands)

    @cached_property
    def _is_ragged(self) -> bool:
        """Whether some shape differs between states. Vectorised op by op, that can come out wrong."""
        sizes = [size for node in toposort([self._output]) for size in sizing(node.outputs[0])]
        above: dict[Tensor, None] = {}
        for tensor in (x for size in sizes for x in parents_first(size, above, needs)):
            above[tensor] = None
        return not above.keys().isdisjoint(self._inputs)

    @cached_property
    def _slopes(self) -> tuple[Tensor, Any] | None:
        weights = pt.tensor(shape=(self._sizes[-1],), dtype="float64")
        try:
            known = {self._output: weights}
            return weights, pt.grad(None, self._inputs, known_grads=known, disconnected_inputs="ignore")
        except (NotImplementedError, TypeError):
            return None

    @property
    def has_gradient(self) -> bool:
        return self._slopes is not None

    @cached_property
    def pullback(self) -> "Subgraph":
        weights = pt.tensor(shape=(self._sizes[-1],), dtype="float64")
        weights, slopes = self._slopes or (weights, [self._differences(x) @ weights for x in self._inputs])
        example = [*self._example, np.ones(self._sizes[-1])]
        return Subgraph(f"gradient of {self.name}", [*self._inputs, weights], pt.concatenate(slopes), example)

    @property
    def cost(self) -> int:
        loops = sum(hasattr(node.op, "core_op") for node in toposort([self._vectorised[1]]))
        return sum(self._sizes) + loops * _COST_OF_A_LOOP

    @property
    def calls(self) -> int:
        return 4 * len(self._sizes)

    def _differences(self, x: Tensor) -> Tensor:
        steps = _STEP * (1 + abs(x))
        up, down = (vectorize_graph(self._output, {x: x + pt.diag(h)}) for h in (steps, -steps))
        return pt.sub(up, down) / (2 * steps[:, None])

    @cached_property
    def _output(self) -> Tensor:
        """Parameters that are not valid must cost their own state, and not raise for the whole batch."""
        graph = FunctionGraph(outputs=[self._graph], copy_inputs=False)
        in2out(local_check_parameter_to_ninf_switch).rewrite(graph)
        return graph.outputs[0]

    @cached_property
    def _sizes(self) -> list[int]:
        """The cells of each tensor that is computed for one state, with those of the result last."""
        trace = Interpreter(dict(zip(self._inputs, self._example, strict=True)))
        size = np.size(trace(self._graph))
        return [*(np.size(value) for value in trace.values.values() if isinstance(value, np.ndarray)), size]

    @cached_property
    def _vectorised(self) -> tuple[list[Tensor], Tensor]:
        rows = [pt.tensor(shape=(None, x.size), dtype="float64") for x in self._example]
        return rows, self.symbolic(*rows)

    @cached_property
    def _batched(self) -> Callable[..., Array]:
        """NumPy calls on the whole batch, unless a scan would make that a Python loop over every step."""
        rows, output = self._vectorised
        if not any(isinstance(node.op, Scan) for node in toposort([self._output])):
            return lambda *arrays: Interpreter(dict(zip(rows, arrays, strict=True)))(output)
        # With fastmath, fresh code and cached code round differently, so a seed would give other draws.
        with pytensor.config.change_flags(cxx="", numba__fastmath=False):
            compiled = pytensor.function(rows, output, mode="NUMBA", on_unused_input="ignore")

        def call(*arrays: Array) -> Array:
            with _lock:
                return compiled(*arrays)

        return call

    def __getstate__(self) -> dict[str, Any]:
        state = {name: x for name, x in vars(self).items() if not hasattr(type(self), name)}
        return state | {"_graph": copied([self._graph], {})[0]}


def _as_type(new: Tensor, old: Tensor) -> Tensor:
    new = new.astype(old.dtype)
    return new if isinstance(old.type, pt.TensorType) else pt.scalar_from_tensor(new)


def _has_no_value(error: Exception, operands: list[Array]) -> bool:
    """Whether the state is at fault, as a singular matrix is, and not the op."""
    return isinstance(error, np.linalg.LinAlgError) or not all(np.isfinite(x).all() for x in operands)


def _is_smooth(outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> bool:
    """A test that only guards against invalid values makes no jump where the density is positive."""
    varying, rough = set(inputs), set[Tensor]()
    for node in toposort(outputs):
        if varying.isdisjoint(node.inputs) or type(node.op).__name__.startswith("Shape"):
            continue
        varying.update(node.outputs)
        op, read = getattr(node.op, "core_op", node.op), node.inputs
        scalar = getattr(op, "scalar_op", None) if isinstance(op, pt.elemwise.Elemwise) else op
        if isinstance(op, CheckAndRaise):
            read = read[:1]
        elif isinstance(scalar, ps.Switch) and any(map(_is_invalid, read[1:])):
            read = read[1:]
        is_rough_inside = isinstance(op, Scan) and not _is_smooth(op.inner_outputs, op.inner_inputs)
        if isinstance(scalar, _ROUGH) or is_rough_inside or not rough.isdisjoint(read):
            rough.update(node.outputs)
    return rough.isdisjoint(outputs)


def _is_invalid(tensor: Tensor) -> bool:
    while tensor.owner is not None and isinstance(tensor.owner.op, pt.elemwise.DimShuffle):
        tensor = tensor.owner.inputs[0]
    return isinstance(tensor, Constant) and tensor.data.size == 1 and not math.isfinite(tensor.data.item())
