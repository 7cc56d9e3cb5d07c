"""Statements that read their own past: solve the derived ones, and refuse what has no steps."""

from collections.abc import Mapping

from bayescheck import limits
from bayescheck.errors import BadInput, Place, listing, quoted
from bayescheck.graph import Dim, Expression, Variable, substitute, variables_in
from bayescheck.graph.recursion import solved
from bayescheck.graph.steps import Circular
from bayescheck.model import Model
from bayescheck.numeric.series import Loop


def solve_equations(equations: Mapping[Variable, Expression], time: Dim) -> dict[str, Expression]:
    """The series that equal these expressions of one another's lags. Each is solved alone if it can be."""
    left, solutions = dict(equations), dict[str, Expression]()
    while left:
        names = {variable.name for variable in left}
        reads = {variable: names.intersection(variables_in(x)) for variable, x in left.items()}
        alone = [v for v in left if v.name not in reads[v] or reads[v] == {v.name}][:1]
        found = solved({variable: left.pop(variable) for variable in alone or list(left)}, time)
        left = {variable: substitute(x, found) for variable, x in left.items()}
        solutions = {name: substitute(x, found) for name, x in solutions.items()} | found
    return solutions


def not_in_steps(names: list[str], place: Place) -> BadInput:
    problem = f"{quoted(names)} cannot be followed step by step."
    hint = (
        "A series lies along one dim of consecutive whole numbers, and reads itself only by lags such as "
        "`x[t - 1]`. Write a running total as `total[t] = x + (total[t - 1] if t > 1 else 0)`."
    )
    return BadInput(problem, place, hint)


def refuse_unless_steps(time: Dim, place: Place) -> None:
    if not time.is_consecutive:
        problem = f"a series needs whole steps that rise by 1, but `{time.name}` is {listing(time.labels)}."
        hint = "Give each step a row, with NA if it has no value, and sort them or list them under `dims`."
        raise BadInput(problem, place, hint)
    if len(time) > limits.STEPS:
        problem = f"`{time.name}` has {len(time):,} steps, past the limit of {limits.STEPS:,} for a series."
        raise BadInput(problem, place)


def refuse_unsteppable(model: Model) -> None:
    for loop in model.loops:
        try:
            Loop(loop)
        except Circular:
            raise not_in_steps([variable.name for variable in loop], loop[0].place) from None
