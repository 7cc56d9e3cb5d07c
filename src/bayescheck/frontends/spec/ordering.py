"""The order in which statements are bound."""

import ast
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from bayescheck.errors import BadInput
from bayescheck.frontends.spec.binding.namespace import Namespace
from bayescheck.frontends.spec.syntax.statements import Statement, lags_in, names_in

type Needs = dict[str, list[str]]


def in_groups(namespace: Namespace) -> list[list[Statement]]:
    """Each statement after those that it needs. Those that read one another's past are one group."""
    circular = {name: namespace.document.circular_parts(s) for name, s in namespace.statements.items()}
    lines = namespace.statements.items()
    now = {name: names_in(*s.parts, skip=[*circular[name], *lags_in(*s.parts)]) for name, s in lines}
    groups = {statement.name: [statement] for statement in in_order(namespace, now)}
    rank, leader = {name: at for at, name in enumerate(groups)}, {name: name for name in groups}
    ever = _among_statements(namespace, {name: names_in(*s.parts, skip=circular[name]) for name, s in lines})
    while True:
        needs = {
            name: [leader[x] for s in groups[name] for x in ever[s.name] if leader[x] != name]
            for name in ever
            if name in groups
        }
        try:
            return [
                sorted(groups[name], key=lambda s: rank[s.name])
                for name in TopologicalSorter(needs).static_order()
            ]
        except CycleError as error:
            first, *others, _ = error.args[1]
            groups[first] += [statement for name in others for statement in groups.pop(name)]
            leader |= {statement.name: first for statement in groups[first]}


def in_order(namespace: Namespace, needs: Needs) -> list[Statement]:
    statements = namespace.statements
    try:
        return [
            statements[name] for name in TopologicalSorter(_among_statements(namespace, needs)).static_order()
        ]
    except CycleError as error:
        cycle = error.args[1][::-1]
        circle = [statements[name] for name in cycle]
        problem = f"`{cycle[0]}` depends on itself: {' needs '.join(cycle)}."
        raise BadInput(problem, circle[0].place, _way_out(circle)) from None


def _way_out(circle: list[Statement]) -> str:
    for statement, needed in pairwise(circle):
        if statement.formula and needed.name in names_in(statement.formula.body):
            if needed is statement or needed.kind == "derived":
                return "Give the formula's result a name of its own."
            return (
                f"A formula for an observation reads data alone: observe a copy, as `copy = {needed.name}`."
            )
    first, second = circle[:2]
    if first is second and ast.unparse(first.body).startswith("Censored("):
        return "Give the limit itself, as `upper=10`, or say which cells are censored, as `right=not died`."
    if not first.dims:
        return "Break the circle."
    dim = first.dims[0]
    return f"Break the circle, or read the step before: `{second.name}[{dim} - 1] if {dim} > 1 else ...`."


def _among_statements(namespace: Namespace, needs: Needs) -> Needs:
    # An observed Categorical may share its name with its dim, which is then what other statements mean.
    return {
        name: [x for x in used if x in namespace.statements and not namespace.is_dim(x)]
        for name, used in needs.items()
    }
