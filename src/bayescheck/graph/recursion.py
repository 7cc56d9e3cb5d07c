"""A series whose every step follows from earlier ones, as the variance of a GARCH model does."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property

import numpy as np

from bayescheck.errors import NotApplicable
from bayescheck.graph.declarations import Op, Smoothness, structural
from bayescheck.graph.dims import Array, Dim, Kernel, merged_dims, shape_of
from bayescheck.graph.gradients import gradients
from bayescheck.graph.nodes import Constant, Expression, Renaming, Variable, expand, renamed
from bayescheck.graph.program import Program
from bayescheck.graph.ranges import Range
from bayescheck.graph.selection import Select, Stack
from bayescheck.graph.steps import Circular, Steps, at_each_step, lag, without
from bayescheck.graph.traversal import fold, range_of, substitute, variables_in, walk

_DECLARATIONS = {kind: structural("recursion", smoothness=kind) for kind in Smoothness}
_LIKELY_RANGES = [Range(0, upper, is_whole) for upper in (1, math.inf) for is_whole in (True, False)]


class Recursion(Expression):
    """The series along `dim` whose value at each step is `step`.

    `step` lacks `dim`. It reads the children at that step as the variables `inputs`, and the series itself
    some steps before as `pasts[steps]`, which are zero before the first. Negative lags run backwards.
    """

    def __init__(
        self, dim: Dim, step: Expression, pasts: Mapping[int, Variable], inputs: Mapping[Variable, Expression]
    ) -> None:
        self.dim, self.step, self.pasts, self.inputs = dim, step, dict(pasts), tuple(inputs)
        self._inner = [node for node in walk([step]) if node.children]
        super().__init__(
            (dim, *step.dims), inputs.values(), merged_dims((dim,), *(n.along for n in self._inner))
        )

    @property
    def declaration(self) -> Op:  # type: ignore[override]
        kinds = (node.declaration.smoothness for node in self._inner)
        return _DECLARATIONS[max(kinds, key=lambda kind: kind.value, default=Smoothness.SMOOTH)]

    def with_children(self, children: Sequence[Expression], rename: Renaming | None = None) -> Expression:
        (dim, *mixed), own = renamed(self.along, rename), renamed(self.step.dims, rename)
        # Along any dim that a step does not mix, each cell is a series of its own.
        apart = (
            other for child in children for other in child.dims if other is not dim and other not in mixed
        )
        dims = merged_dims((other for other in own if other in mixed), apart)
        new = {
            v.name: Variable(v.name, without(x.dims, dim)) for v, x in zip(self.inputs, children, strict=True)
        }
        new |= {past.name: Variable(past.name, dims) for past in self.pasts.values()}

        def rebuild(node: Expression, parts: list[Expression]) -> Expression:
            if isinstance(node, Variable):
                return new[node.name]
            return parts[0] if node.op == "expand" else node.with_children(parts, rename)

        return type(self)(
            dim,
            expand(fold(self.step, rebuild), dims),
            {steps: new[past.name] for steps, past in self.pasts.items()},
            {new[variable.name]: child for variable, child in zip(self.inputs, children, strict=True)},
        )

    @property
    def operation(self) -> Hashable:
        place = {node: at for at, node in enumerate(walk([self.step]))}
        step = tuple((node.operation, *map(place.get, node.children)) for node in place)
        return type(self).__name__, self.dims, tuple(self.pasts), step

    @property
    def cost(self) -> int:
        return len(self.dim) * sum(node.cost for node in self._inner)

    @property
    def calls(self) -> int:
        return len(self.dim) * (len(self._inner) + len(self.children))

    def branch(self) -> Expression | None:
        if self.declaration.smoothness is not Smoothness.SMOOTH:
            raise NotApplicable(f"a recursion along `{self.dim.name}` has a kink or a jump at every step.")
        return None

    def range(self, parts: Sequence[Range]) -> Range:
        """By induction: a range that holds the past and then the step holds every step."""
        for assumed in (*_LIKELY_RANGES, Range(integer=True), Range()):
            known: dict[Expression, Range] = dict(zip(self.inputs, parts, strict=True))
            found = range_of(self.step, known | dict.fromkeys(self.pasts.values(), assumed))
            if (
                assumed.lower <= found.lower
                and found.upper <= assumed.upper
                and found.integer >= assumed.integer
            ):
                return found
        return Range()

    def whole(self, of_step: Expression, pasts: Mapping[int, Expression], steps: int = 0) -> Expression:
        """An expression of one step at all steps at once, given its `pasts`, with inputs `steps` earlier."""
        values = {v.name: lag(x, self.dim, steps) for v, x in zip(self.inputs, self.children, strict=True)}
        return substitute(of_step, values | {self.pasts[steps].name: x for steps, x in pasts.items()})

    @cached_property
    def equation(self) -> Expression:
        """The same series, as a function of its own lags."""
        return self.whole(self.step, {steps: lag(self, self.dim, steps) for steps in self.pasts})

    def gradient(self, g: Expression) -> list[Expression | None]:
        """The slope by a step is `g` plus what later steps pass back, which is a recursion the other way."""
        dim, variables = self.dim, [*self.inputs, *self.pasts.values()]
        known = [*self.children, *(lag(self, dim, steps) for steps in self.pasts)]
        later = {-steps: Variable(f"later {steps}", self.step.dims) for steps in self.pasts}
        one = Steps([], dim)
        step = one.of(g)
        for steps, weight in later.items():
            (slope,) = gradients(weight * self.step, [self.pasts[-steps]])
            read = set(variables_in(slope))
            given = {
                v.name: one.of(x, steps) for v, x in zip(variables, known, strict=True) if v.name in read
            }
            step = step + substitute(slope, given)
        total = Recursion(dim, expand(step, self.step.dims), later, {v: x for x, v in one.inputs.items()})

        wide = {v.name: Variable(v.name, x.dims) for v, x in zip(variables, known, strict=True)}
        slopes = gradients(Variable("weight", self.dims) * substitute(self.step, wide), list(wide.values()))
        given = dict(zip(wide, known, strict=True)) | {"weight": total}
        return [substitute(slope, given) for slope in slopes[: len(self.inputs)]]

    def kernel(self) -> Kernel:
        return self.looping(Program([self.step]))

    def looping(self, step: Program) -> Kernel:
        """The kernel that runs this program of `self.step` at every step."""
        function, length, reach = step.run, len(self.dim), max(map(abs, self.pasts))
        order = range(length) if min(self.pasts) > 0 else range(length - 1, -1, -1)

        def run(*arrays: Array) -> Array:
            inputs = [
                (variable.name, at_each_step(array, child.dims, self.dim))
                for variable, child, array in zip(self.inputs, self.children, arrays, strict=True)
            ]
            count = max((array.shape[-1] for array in arrays), default=1)
            # The spare steps at the end are also those before the first, since an index wraps round.
            series = np.zeros(
                (length + reach, *shape_of(self.step.dims), count), np.result_type(np.float32, *arrays)
            )
            for at in order:
                values = {name: array[at] for name, array in inputs}
                for steps, past in self.pasts.items():
                    values[past.name] = series[at - steps]
                (series[at],) = function(values)
            return series[:length]

        return run


def solved(equations: Mapping[Variable, Expression], dim: Dim) -> dict[str, Expression]:
    """The series that equal these expressions of their own lags. Raises `Circular` if there are none."""
    if len(equations) > 1:
        # Several series are one, with a dim for which.
        members = Dim("series", np.arange(len(equations)))
        every = Variable("every series", merged_dims((members,), *(variable.dims for variable in equations)))
        parts = {variable.name: _member(every, variable, at) for at, variable in enumerate(equations)}
        stacked = Stack(members, [substitute(equation, parts) for equation in equations.values()])
        whole = solved({every: stacked}, dim)
        return {name: substitute(part, whole) for name, part in parts.items()}
    ((series, equation),), steps = equations.items(), Steps([next(iter(equations)).name], dim)
    step = steps.of(expand(equation, series.dims))
    if any(key != series.name or not lagged for key, lagged in steps.reads):
        raise Circular
    if not steps.reads:
        return {series.name: expand(equation, series.dims)}
    pasts = {lagged: variable for (_, lagged), variable in steps.reads.items()}
    inputs = {variable: x for x, variable in steps.inputs.items()}
    return {series.name: expand(Recursion(dim, step, pasts, inputs), series.dims)}


def _member(every: Variable, variable: Variable, position: int) -> Expression:
    members, *others = (dim for dim in every.dims if dim not in variable.dims)
    keys = [Constant(position), *(Constant(dim.values[0]) for dim in others)]
    return expand(Select(every, (members, *others), keys), variable.dims)
