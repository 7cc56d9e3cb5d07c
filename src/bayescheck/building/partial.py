"""Statements that hold in only some cells: `y[row] ~ ... where condition`."""

from dataclasses import replace

import numpy as np

from bayescheck.building.locator import Locator
from bayescheck.building.rounding import Tolerant
from bayescheck.errors import BadInput
from bayescheck.graph import (
    Array,
    Constant,
    Dim,
    Expression,
    Select,
    Variable,
    apply,
    expand,
    substitute,
    variables_in,
    where,
)
from bayescheck.model import Random
from bayescheck.model.gaps import Gaps, decide
from bayescheck.model.preparation import cell_labels, cut
from bayescheck.model.statements import Where
from bayescheck.numeric.careful.undefined import undefined_cells


def only_where(
    variable: Random, condition: Expression, gaps: Gaps, locate: Locator
) -> tuple[Random, Expression]:
    """The variable in the cells where `condition` holds, and what other statements read under its name."""
    plate, observed = variable.plate, variable.observed
    _refuse_unless_on_data(variable, condition, gaps)
    undecided, condition = gaps.of(condition), Tolerant(set())(condition)
    is_open = np.zeros((), bool)
    if undecided is not None:
        condition = condition & apply(np.logical_not, undecided)
        is_open = decide(undecided, gaps.observed, plate)[0]
    holds, is_missing = decide(condition, gaps.observed, plate)
    is_undefined = undefined_cells(substitute(condition, gaps.observed), plate) & ~(is_open | is_missing)
    if is_undefined.any():
        problem = f"the `where` of `{variable.name}` has no answer{locate.cell(plate, is_undefined)}."
        raise BadInput(problem, variable.place, "Guard it, as in `where n > 0 and y / n > 0.5`.")
    if observed is None:
        return _unobserved(replace(variable, chosen_by=variables_in(condition)), holds, gaps)
    is_lost = np.isfinite(variable.within(is_open | is_missing, observed))
    if is_lost.any():
        cell = locate.cell(variable.dims, is_lost)
        problem = f"`{variable.name}` has a value{cell}, but its `where` meets a missing one."
        raise BadInput(problem, variable.place, "Fill that in, or leave both blank.")
    # A cell with no data cannot be predicted or drawn if its parameters rest on blanks too.
    has_data = holds & variable.is_seen
    is_blank = np.any([gaps.cells(x, plate) for x in variable.distribution.expressions], axis=0) & ~has_data
    if is_blank.any():
        condition, holds = condition & Constant(~is_blank, plate), holds & ~is_blank
    if holds.all() and not condition.varies:
        return variable, variable.node
    elsewhere = variable.within(~holds, np.where(np.isfinite(observed), observed, np.nan))
    variable = replace(
        variable, observed=variable.within(holds, observed), where=Where(condition, holds, elsewhere)
    )
    return variable, expand(
        where(condition, variable.node, gaps.filled(Constant(elsewhere, variable.dims))), variable.dims
    )


def _refuse_unless_on_data(variable: Random, condition: Expression, gaps: Gaps) -> None:
    for name in variables_in(condition):
        if name not in gaps.observed:
            problem = f"the `where` of `{variable.name}` uses `{name}`, which has no data."
            hint = "Its condition is on data and labels. For an unknown, use `if` in the parameters."
            raise BadInput(problem, variable.place, hint)
    for dim in condition.dims:
        if dim not in variable.plate:
            reason = "one draw lies along all of it" if dim in variable.dims else "the left side does not"
            raise BadInput(
                f"the `where` of `{variable.name}` varies along `{dim.name}`, but {reason}.", variable.place
            )


def _unobserved(variable: Random, holds: Array, gaps: Gaps) -> tuple[Random, Expression]:
    """With no data to keep elsewhere, the variable has only the chosen cells, along the dim `name_where`."""
    if not holds.any():
        raise BadInput(f"`{variable.text}` holds in no cell.", variable.place, "Check the condition.")
    if holds.all():
        return variable, variable.node
    cells = np.flatnonzero(holds)
    onto = Dim(f"{variable.name}_where", cell_labels(variable.plate, cells))
    own = cut(variable, cells, onto, variable.name)
    lower, upper, integer = own.distribution.range()
    own = replace(own, node=Variable(own.name, own.dims, (lower, upper), integer))
    keys = np.where(holds, onto.values[np.cumsum(holds) - 1].reshape(holds.shape), np.nan)
    return own, expand(
        Select(own.node, (onto,), [gaps.filled(Constant(keys, variable.plate))]), variable.dims
    )


def inside(variable: Random) -> Random:
    """The variable in just the cells where it holds, along a dim of their own."""
    if variable.where is None or not variable.plate:
        return variable
    cells = np.flatnonzero(variable.holds)
    return cut(variable, cells, Dim(f"{variable.name}_where", cells), variable.name)
