"""Random variables that read their own past, as statements about one step."""

from collections.abc import Sequence
from dataclasses import replace
from graphlib import TopologicalSorter
from typing import cast

from bayescheck.graph import Dim, Expression, Variable, variables_in
from bayescheck.graph.recursion import Recursion
from bayescheck.graph.steps import Steps, without
from bayescheck.model import Random

type Series = Expression | str
"""A random variable's name, or a recursion that reads one."""


class Stepwise:
    def __init__(self, variables: Sequence[Random], time: Dim) -> None:
        steps = Steps((variable.name for variable in variables), time)
        rules: dict[Series, Random | Expression] = {}
        now: dict[Series, Variable] = {}
        for variable in variables:
            node = Variable(variable.name, without(variable.dims, time), variable.node.span, variable.integer)
            rules[node.name] = replace(
                variable, node=node, distribution=variable.distribution.mapped(steps.of)
            )
            now[node.name] = steps.read(variable.node, 0)
        while pending := [cast(Recursion, key) for key, _ in steps.reads if key not in rules]:
            rules[pending[0]], now[pending[0]] = steps.of(pending[0].equation), steps.read(pending[0], 0)
        keys = {variable.name: key for key, variable in now.items()}
        reads = {key: x.parents if isinstance(x, Random) else variables_in(x) for key, x in rules.items()}
        order = TopologicalSorter({key: [keys[x] for x in reads[key] if x in keys] for key in rules})

        self.time = time
        self.rules = {key: rules[key] for key in order.static_order()}
        """How each series takes a step, in an order in which they can."""
        self.now = now
        """The variable by which the rules read each series at the step itself."""
        self.pasts = {variable.name: read for read, variable in steps.reads.items() if read[1]}
        """The series and the lag that each variable for an earlier step stands for."""
        self.inputs = {variable.name: source for source, variable in steps.inputs.items()}
        """The expression that each variable from outside the series stands for."""
