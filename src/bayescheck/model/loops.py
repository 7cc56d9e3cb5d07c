"""Random variables that depend on their own past, or on one another's."""

from collections.abc import Iterable, Iterator, Sequence

from bayescheck.graph import Dim, Dims, dependence_on, walk
from bayescheck.graph.steps import Circular, lag_of
from bayescheck.model.statements import Random


def in_turns(variables: Iterable[Random]) -> Iterator[list[Random]]:
    """The variables one at a time, parents first, except that those of a loop come together."""
    variables, turn, end = list(variables), [], 0
    positions = {variable.name: position for position, variable in enumerate(variables)}
    for position, variable in enumerate(variables):
        turn.append(variable)
        end = max(end, position, *(positions.get(parent, 0) for parent in variable.parents))
        if position == end:
            yield turn
            turn = []


def is_loop(turn: Sequence[Random]) -> bool:
    return len(turn) > 1 or turn[0].name in turn[0].parents


def time_of(loop: Sequence[Random]) -> Dim:
    """The dim along which a loop reads its past."""
    is_inside = dependence_on(variable.name for variable in loop)
    nodes = walk(part for variable in loop for part in variable.distribution.expressions)
    for node in nodes:
        if (lag_of(node) or node.op == "recursion") and is_inside(node):
            return node.along[0]
    raise Circular


def panel_dims(loop: Sequence[Random]) -> Dims:
    """The dims for each label of which a loop has a series that reads no other."""
    is_inside = dependence_on(variable.name for variable in loop)
    mixed = {dim for variable in loop for dim in variable.distribution.own_dims}
    for node in filter(is_inside, walk(part for v in loop for part in v.distribution.expressions)):
        mixed.update(node.dims if node.op == "recursion" else node.along)
    return tuple(dim for dim in loop[0].plate if dim not in mixed and all(dim in v.plate for v in loop))
