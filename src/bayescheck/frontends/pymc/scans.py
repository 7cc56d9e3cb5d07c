"""Read a scan as series that follow from their own lags."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pytensor.graph import Apply
from pytensor.tensor.random.type import RandomType

from bayescheck import limits
from bayescheck.building.series import solve_equations
from bayescheck.frontends.pymc.axes import Axes, Laid, onto
from bayescheck.frontends.pymc.interpreter import Interpreter, Tensor, copied
from bayescheck.graph import Constant, Dim, Expression, Select, Variable, substitute, walk, where
from bayescheck.graph.steps import lag

if TYPE_CHECKING:
    from bayescheck.frontends.pymc.tensors import Reader


def scanned(reader: "Reader", node: Apply) -> list[Laid] | None:
    """The outputs, each of which starts with its initial values; None for a scan of any rarer kind."""
    if node.op.info.n_untraced_sit_sot or not Step.is_plain(reader, node):
        return None
    step = Step(reader, node)
    if not step.can_hold([step.formula(at) for at in range(len(step.outputs))]):
        return None
    return [step.output(at) for at in range(len(step.outputs))]


class Step:
    """One step of a scan. `inner` reads its graph, and `time` starts with the initial values."""

    def __init__(self, reader: "Reader", node: Apply) -> None:
        op, info, self._reader = node.op, node.op.info, reader
        self._buffers = buffers = [*op.outer_mitsot(node.inputs), *op.outer_sitsot(node.inputs)]
        self._depths = [-min(taps) for taps in info.tap_array] + [0] * info.n_nit_sot
        self.count = int(reader.trace(node.inputs[0]))
        self.time = time = Dim(reader.layout.claim("step"), np.arange(-max(self._depths), self.count))
        inputs = [x.type() for x in op.inner_inputs]
        outputs = copied(op.inner_outputs, dict(zip(op.inner_inputs, inputs, strict=True)))
        self.outputs = outputs[: len(self._depths)]
        self._series = [
            Variable(f"{time.name} series {at}", (time, *reader(x).dims[1:])) for at, x in enumerate(buffers)
        ]
        # What one step reads: the whole series, the tensor that gives it an example, and that example's row.
        reads = [(self._along_time(reader(x), 0), x, 0) for x in op.outer_seqs(node.inputs)]
        for x, buffer, taps in zip(self._series, buffers, info.tap_array, strict=True):
            reads += [(lag(x, time, -tap), buffer, tap - min(taps)) for tap in taps]
        outers = [*op.outer_untraced_sit_sot(node.inputs), *op.outer_non_seqs(node.inputs)]
        others = dict(zip(inputs[len(reads) :], outers, strict=True))
        example = {x: reader.trace(outer)[row] for x, (_, outer, row) in zip(inputs, reads, strict=False)}
        self.inner = type(reader)(reader.layout, Interpreter(example))
        self.inner.trace.values |= {x: reader.trace(outer) for x, outer in others.items()}
        self._wholes: dict[str, Expression] = {}
        for x, (whole, outer, _) in zip(inputs, reads, strict=False):
            self._define(x, whole, reader(outer).axes[1:])
        given = {x: reader.reading(outer) for x, outer in others.items() if not _is_generator(outer)}
        self.inner.readings |= given
        self._outside = {laid.expression for laid in given.values() if laid}

    @staticmethod
    def is_plain(reader: "Reader", node: Apply) -> bool:
        info, carried = node.op.info, node.op.outer_untraced_sit_sot(node.inputs)
        is_usual = not info.as_while and not info.n_mit_mot and all(map(_is_generator, carried))
        return is_usual and 1 < int(reader.trace(node.inputs[0])) <= limits.STEPS

    def draws(self, at: int, values: Laid) -> None:
        """Take `values`, which have a row for each step, as what the output `at` has drawn."""
        self._define(self.outputs[at], self._along_time(values, 0), values.axes[1:])

    def axes(self, at: int) -> Axes:
        is_carried = at < len(self._buffers)
        return self._reader(self._buffers[at]).axes[1:] if is_carried else self.inner(self.outputs[at]).axes

    def formula(self, at: int) -> Expression:
        return onto(self.inner(self.outputs[at]), self.axes(at))

    def whole(self, of_step: Expression) -> Expression:
        """An expression of one step, at every step."""
        return substitute(substitute(of_step, self._wholes), self._solutions)

    @cached_property
    def _solutions(self) -> dict[str, Expression]:
        formulas = map(self.formula, range(len(self._series)))
        is_step = Constant(self.time.values, (self.time,)) >= 0
        equations = {
            x: where(is_step, substitute(own, self._wholes), self._along_time(self._reader(buffer), -depth))
            for x, own, buffer, depth in zip(
                self._series, formulas, self._buffers, self._depths, strict=False
            )
        }
        return solve_equations(equations, self.time)

    def can_hold(self, parts: list[Expression]) -> bool:
        return not any(node.op in ("opaque", "recursion") for node in walk(parts, self._outside))

    def output(self, at: int) -> Laid:
        is_carried = at < len(self._series)
        whole = self._solutions[self._series[at].name] if is_carried else self.whole(self.formula(at))
        layout, depth = self._reader.layout, self._depths[at]
        dim = layout.apart(layout.bare(depth + self.count), self.axes(at))
        key = Constant(np.arange(-depth, self.count), (dim,))
        picked = Select(whole, (self.time,), [key]) if self.time in whole.dims else whole
        return Laid(picked, (dim, *self.axes(at)))

    def _define(self, tensor: Tensor, whole: Expression, axes: Axes) -> None:
        name = f"{self.time.name} {len(self._wholes)}"
        self._wholes[name] = whole
        lower, upper, integer = self._reader.arithmetic.range(whole)
        variable = Variable(name, tuple(dim for dim in axes if dim in whole.dims), (lower, upper), integer)
        self.inner.define(tensor, Laid(variable, axes))

    def _along_time(self, laid: Laid, first: int) -> Expression:
        """A tensor whose first cell belongs to the step `first`."""
        if (dim := laid.axes[0]) is None or dim not in laid.expression.dims:
            return laid.expression
        positions = np.clip(self.time.labels - first, 0, len(dim) - 1)
        return Select(laid.expression, (dim,), [Constant(dim.values[positions], (self.time,))])


def _is_generator(tensor: Tensor) -> bool:
    return isinstance(tensor.type, RandomType)
