"""Draw from statements that hold in only some cells."""

from dataclasses import replace

import numpy as np

from bayescheck.graph import (
    Along,
    Constant,
    Dim,
    Expression,
    Select,
    cell_count,
    fold,
    rebuilt,
    substitute,
    variables_in,
    where,
)
from bayescheck.model.model import Model
from bayescheck.model.preparation import data_or_draws, flat_cells
from bayescheck.model.statements import Random


def drawable(model: Model, *, as_observed: bool = False) -> Model:
    """The model with valid parameters in every cell: those outside a `where` borrow a cell's inside it.

    With `as_observed`, the cells are those that the data chose, whatever is drawn in its place.
    """
    model = reading_chosen_cells(model) if as_observed else model
    return replace(
        model, random={n: _borrowing(v, as_observed, n in model.looped) for n, v in model.random.items()}
    )


def chosen_by_observations(model: Model) -> list[Random]:
    """The variables whose `where` reads an observed variable, so that other data would choose other cells."""
    return [v for v in model.random.values() if v.chosen_by or (v.where and v.where.condition.varies)]


def reading_chosen_cells(model: Model) -> Model:
    """The model in which those variables, and their readers, are given the data that chose the cells."""
    chosen = chosen_by_observations(model)
    holds: dict[Expression, Constant] = {v.node: Constant(v.holds, v.plate) for v in chosen if v.where}
    choosers = {v.name: variables_in(v.where.condition) if v.where else v.chosen_by for v in chosen}

    def pinned(node: Expression, children: list[Expression]) -> Expression:
        is_reading = node.op == "where" and children[1] in holds
        return where(holds[children[1]], *children[1:]) if is_reading else rebuilt(node, children)

    def conditioned(variable: Random) -> Random:
        names = {name for read in (variable.name, *variable.parents) for name in choosers.get(read, ())}
        if not names:
            return variable
        # A series that chooses its own cells must still follow its own draws.
        names -= {v.name for loop in model.loops if variable in loop for v in loop}
        data = {name: data_or_draws(model.random[name]) for name in names}
        distribution = variable.distribution.mapped(lambda x: substitute(fold(x, pinned), data))
        return replace(variable, distribution=distribution)

    return replace(model, random={name: conditioned(v) for name, v in model.random.items()})


def _borrowing(variable: Random, as_observed: bool, is_looped: bool) -> Random:
    if variable.where is None:
        return variable
    plate = variable.plate
    holds = Constant(variable.where.holds, plate) if as_observed else variable.where.condition
    if is_looped:  # It is drawn step by step, and only where it holds.
        return replace(variable, where=replace(variable.where, condition=holds))
    every = Dim("cell", np.arange(cell_count(plate)))

    def borrowed(argument: Expression) -> Expression:
        if set(plate).isdisjoint(argument.dims) or variable.distribution.dim in plate:
            return argument
        first = Along("argmax", flat_cells(holds, plate, every), every)
        return where(holds, argument, Select(flat_cells(argument, plate, every), (every,), [first]))

    return replace(variable, distribution=variable.distribution.mapped(borrowed))
