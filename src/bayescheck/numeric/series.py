"""Draw variables that depend on their own past, one step at a time."""

from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from dataclasses import replace
from graphlib import TopologicalSorter
from typing import Any, cast

import numpy as np

from bayescheck.graph import Array, Constant, Expression, Variable, expand, shape_of, variables_in
from bayescheck.graph.program import Program
from bayescheck.graph.recursion import Recursion
from bayescheck.graph.steps import Circular, Steps, at_each_step, without
from bayescheck.model import Random
from bayescheck.model.loops import in_turns, is_loop, time_of
from bayescheck.numeric.careful.extended import floats
from bayescheck.numeric.evaluate import Values
from bayescheck.numeric.simulate import Drawer, drawer

type Series = Expression | str


def outside_loops(
    variables: Iterable[Random], values: MutableMapping[str, Any], rng: np.random.Generator, count: int
) -> Iterator[Random]:
    """Each variable that can be drawn at once. Those of a loop are drawn on the way, into `values`."""
    for turn in in_turns(variables):
        if is_loop(turn):
            values.update(Loop(turn).draw(values, rng, count))
        else:
            yield turn[0]


class Loop:
    """One step of each variable, and of each recursion between them."""

    def __init__(self, variables: Sequence[Random]) -> None:
        self._variables = variables
        wholes = [variable.whole or variable for variable in variables]
        self._time = time_of(wholes)
        self._steps = Steps((whole.name for whole in wholes), self._time)
        self._rules: dict[Series, tuple[Drawer, Expression]] = {}
        needs = {cast(Series, (v.whole or v).name): self._add_draw(v) for v in variables}
        while pending := [key for key, _ in self._steps.reads if key not in needs]:
            needs[pending[0]] = self._add_recursion(cast(Recursion, pending[0]))
        now = {read.name: key for (key, steps), read in self._steps.reads.items() if not steps}
        graph = {key: [now[name] for name in names if name in now] for key, names in needs.items()}
        self._order = list(TopologicalSorter(graph).static_order())

    def _add_draw(self, part: Random) -> tuple[str, ...]:
        variable, of = part.whole or part, self._steps.of
        if self._time not in variable.plate:
            raise Circular
        node = Variable(variable.name, without(variable.dims, self._time), variable.node.span)
        step = replace(variable, node=node, distribution=variable.distribution.unrecorded.mapped(of))
        # A cell keeps its data outside a `where`, and also where only the missing cells are to be drawn.
        is_drawn, data = Constant(1) if variable.where is None else variable.where.condition, np.zeros(())
        if part.whole is not None and variable.observed is not None:
            is_drawn, data = (
                Constant(variable.is_missing | (part.dims == variable.dims), variable.dims),
                variable.observed,
            )
        elif variable.where is not None:
            data = variable.where.elsewhere
        given = [is_drawn, Constant(np.nan_to_num(data), variable.dims if data.ndim else ())]
        given = [expand(of(x), node.dims) for x in given]
        draw, held = drawer(step), Program(given).run

        def rule(values: Values, rng: np.random.Generator, count: int) -> Array:
            is_drawn, data = held(values)
            return np.where(is_drawn, draw(values, rng, count), data) if is_drawn.any() else data

        self._rules[variable.name] = rule if data.ndim else draw, node
        return variables_in(*step.distribution.expressions, *given)

    def _add_recursion(self, recursion: Recursion) -> tuple[str, ...]:
        step = expand(self._steps.of(recursion.equation), recursion.step.dims)
        function = Program([step]).run
        self._rules[recursion] = lambda values, rng, count: function(values)[0], step
        return variables_in(step)

    @np.errstate(all="ignore")
    def draw(self, values: Values, rng: np.random.Generator, count: int) -> dict[str, Array]:
        """`count` draws given the parents in `values`: NaN in cells whose parameters are not valid."""
        time, sources, reads = self._time, self._steps.inputs, self._steps.reads
        arrays = Program(list(sources))({name: floats(values[name]) for name in variables_in(*sources)})
        inputs = [
            (v.name, at_each_step(a, x.dims, time)) for (x, v), a in zip(sources.items(), arrays, strict=True)
        ]
        # The spare steps at the end are also those before the first, since an index wraps round.
        length = len(time) + max(steps for _, steps in reads)
        series = {
            key: np.zeros((length, *shape_of(step.dims), count)) for key, (_, step) in self._rules.items()
        }
        for at in range(len(time)):
            step = {name: array[at] for name, array in inputs}
            step |= {read.name: series[key][at - steps] for (key, steps), read in reads.items()}
            for key in self._order:
                series[key][at] = self._rules[key][0](step, rng, count)
        return {v.name: self._own_cells(v, series[(v.whole or v).name][: len(time)]) for v in self._variables}

    def _own_cells(self, part: Random, series: Array) -> Array:
        variable = part.whole or part
        drawn = np.ascontiguousarray(np.moveaxis(series, 0, variable.dims.index(self._time)))
        if part.dims == variable.dims:
            return drawn
        return drawn[variable.is_missing].reshape(*shape_of(part.dims), -1)
