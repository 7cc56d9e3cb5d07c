"""Read PyMC's time series as statements that read their own past."""

from dataclasses import replace

import numpy as np
import pymc as pm

from bayescheck.distributions import Distribution
from bayescheck.distributions.constraints import cell_of
from bayescheck.frontends.pymc.axes import Axes, onto
from bayescheck.frontends.pymc.distributions import SHIFTED, distribution_of, member
from bayescheck.frontends.pymc.interpreter import Tensor, Unreadable
from bayescheck.frontends.pymc.tensors import Reader
from bayescheck.graph import Constant, Dim, Select, Variable, is_number, where
from bayescheck.graph.recursion import solved
from bayescheck.graph.steps import lag

SERIES = pm.RandomWalk.rv_type | pm.AR.rv_type | pm.GARCH11.rv_type


def series_of(reader: Reader, draw: Tensor, x: Variable, axes: Axes) -> Distribution:
    """The distribution of each step of `x`, given those before."""
    op, inputs = draw.owner.op, draw.owner.inputs
    at = len(axes) - op.ndim_supp
    time, batch, event = axes[at], axes[:at], axes[at + 1 :]
    if time is None or not time.is_consecutive:
        raise Unreadable("the labels of its steps are not consecutive")
    step = Constant(time.values, (time,))

    def along(tensor: Tensor, dim: Dim | None, order: Axes, first: int) -> Distribution:
        """A distribution whose parameters may lie along `dim`, which starts at the step `first`."""
        if dim is None:
            return distribution_of(reader, tensor, order)
        key = Constant(np.clip(np.arange(len(time)) - first, 0, len(dim) - 1), (time,))
        read = distribution_of(reader, tensor, order)
        return read.mapped(lambda part: Select(part, (dim,), [key]) if dim in part.dims else part)

    def axis(length: int) -> Dim | None:
        return reader.layout.apart(reader.layout.bare(length), axes) if length > 1 else None

    if isinstance(op, pm.GARCH11.rv_type):
        omega, alpha, beta, initial = (onto(reader(tensor), batch) for tensor in inputs[:4])
        past = Variable(f"{x.name} variance", x.dims, (0, np.inf))
        later = omega + alpha * lag(x, time, 1) ** 2 + beta * lag(past, time, 1)
        (variance,) = solved({past: where(step > time.values[0], later, initial**2)}, time).values()
        return member("Normal", {"mu": Constant(0), "sigma": np.sqrt(variance)})
    if isinstance(op, pm.AR.rv_type):
        order, count = op.ar_order, op.ar_order + op.constant_term
        which = reader(inputs[0]).axes[-1] and reader.layout.apart(reader(inputs[0]).axes[-1], axes)  # type: ignore[arg-type]
        rho = onto(reader(inputs[0]), (*batch, which))
        terms = [rho if which is None else cell_of(rho, which, position) for position in range(count)]
        terms[-order:] = [factor * lag(x, time, steps) for steps, factor in enumerate(terms[-order:], 1)]
        first = along(inputs[2], axis(order), (*batch, axis(order)), 0)
        rest = member("Normal", {"mu": sum(terms[1:], terms[0]), "sigma": onto(reader(inputs[1]), batch)})
    else:
        order, steps = 1, axis(len(time) - 1)
        first = distribution_of(reader, inputs[0], (None, *batch, *event))
        rest = along(inputs[1], steps, (steps, *batch, *event), 1)
        if rest.family.name in SHIFTED:
            drift, last = rest.arguments["mu"], lag(x, time, 1)
            rest = replace(
                rest, arguments={**rest.arguments, "mu": last if is_number(drift, 0) else last + drift}
            )
    if first.family is not rest.family or rest.family.name not in SHIFTED:
        raise Unreadable(f"it starts as a {first.family.name} and goes on as a {rest.family.name}")
    is_same_form = first.arguments.keys() == rest.arguments.keys()
    early, late = (each.arguments if is_same_form else each.parameters for each in (first, rest))
    is_late = step > time.values[order - 1]
    arguments = {
        key: late[key] if late[key].identity == early[key].identity else where(is_late, late[key], early[key])
        for key in late
    }
    return replace(rest, arguments=arguments).mapped(lambda part: part)
