"""Read a scan as series that follow from their own lags."""

from typing import TYPE_CHECKING

import numpy as np
from pytensor.graph import Apply

from bayescheck import limits
from bayescheck.building.series import solve_equations
from bayescheck.frontends.pymc.axes import Axes, Laid, onto
from bayescheck.frontends.pymc.interpreter import Interpreter, copied
from bayescheck.graph import Constant, Dim, Expression, Select, Variable, substitute, walk, where
from bayescheck.graph.steps import lag

if TYPE_CHECKING:
    from bayescheck.frontends.pymc.tensors import Reader


def scanned(reader: "Reader", node: Apply) -> list[Laid] | None:
    """The outputs, each of which starts with its initial values; None for a scan of any rarer kind."""
    op, info, layout, steps = node.op, node.op.info, reader.layout, int(reader.trace(node.inputs[0]))
    if info.as_while or info.n_mit_mot or info.n_untraced_sit_sot or not 1 < steps <= limits.STEPS:
        return None
    buffers = [*op.outer_mitsot(node.inputs), *op.outer_sitsot(node.inputs)]
    depths = [-min(taps) for taps in info.tap_array] + [0] * info.n_nit_sot
    time = Dim(layout.claim("step"), np.arange(-max(depths), steps))
    inputs = [x.type() for x in op.inner_inputs]
    outputs = copied(op.inner_outputs, dict(zip(op.inner_inputs, inputs, strict=True)))

    def along_time(laid: Laid, first: int) -> Expression:
        """A tensor whose first cell belongs to the step `first`."""
        if (dim := laid.axes[0]) is None or dim not in laid.expression.dims:
            return laid.expression
        positions = np.clip(time.labels - first, 0, len(dim) - 1)
        return Select(laid.expression, (dim,), [Constant(dim.values[positions], (time,))])

    # What one step reads: the whole series, the tensor that gives it an example, and that example's row.
    series = [
        Variable(f"{time.name} series {at}", (time, *reader(x).dims[1:])) for at, x in enumerate(buffers)
    ]
    reads = [(along_time(reader(x), 0), x, 0) for x in op.outer_seqs(node.inputs)]
    for x, buffer, taps in zip(series, buffers, info.tap_array, strict=True):
        reads += [(lag(x, time, -tap), buffer, tap - min(taps)) for tap in taps]
    others = list(zip(inputs[len(reads) :], op.outer_non_seqs(node.inputs), strict=True))
    example = {x: reader.trace(outer)[row] for x, (_, outer, row) in zip(inputs, reads, strict=False)}
    inner = type(reader)(layout, Interpreter(example | {x: reader.trace(outer) for x, outer in others}))
    wholes: dict[str, Expression] = {}
    for x, (whole, outer, _) in zip(inputs, reads, strict=False):
        name, own = f"{time.name} {len(wholes)}", reader(outer).axes[1:]
        wholes[name] = whole
        lower, upper, integer = reader.arithmetic.range(whole)
        inner.define(
            x, Laid(Variable(name, tuple(d for d in own if d in whole.dims), (lower, upper), integer), own)
        )
    for x, outer in others:
        inner.readings[x] = reader.readings[outer]
    results = [inner(output) for output in outputs]
    outside = {laid.expression for x, _ in others if (laid := inner.readings[x])}
    if any(part.op in ("opaque", "recursion") for part in walk((x.expression for x in results), outside)):
        return None
    axes = [reader(x).axes[1:] for x in buffers] + [result.axes for result in results[len(buffers) :]]
    formulas = [substitute(onto(result, own), wholes) for result, own in zip(results, axes, strict=True)]
    is_step = Constant(time.values, (time,)) >= 0
    equations = {
        x: where(is_step, formula, along_time(reader(buffer), -depth))
        for x, formula, buffer, depth in zip(series, formulas, buffers, depths, strict=False)
    }
    solutions = solve_equations(equations, time)
    ends = [solutions[x.name] for x in series] + [substitute(x, solutions) for x in formulas[len(series) :]]
    return [_from_step(reader, *parts, time, steps) for parts in zip(ends, axes, depths, strict=True)]


def _from_step(reader: "Reader", whole: Expression, axes: Axes, depth: int, time: Dim, steps: int) -> Laid:
    dim = reader.layout.apart(reader.layout.bare(depth + steps), axes)
    key = Constant(np.arange(-depth, steps), (dim,))
    return Laid(Select(whole, (time,), [key]) if time in whole.dims else whole, (dim, *axes))
