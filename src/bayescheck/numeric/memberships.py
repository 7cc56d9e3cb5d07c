"""Finite unknowns with a cell for each row, such as a mixture's memberships, summed out row by row."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np

from bayescheck.distributions.vectors import draw_positions
from bayescheck.graph import (
    Array,
    Constant,
    Dims,
    Expression,
    apply,
    cell_count,
    dependence_on,
    expand,
    impossible_as_minus_infinity,
    numbered,
    shape_of,
    slices,
    substitute,
    sum_into,
)
from bayescheck.graph.dependence import Dependence, least_and_greatest
from bayescheck.model import Model, Random
from bayescheck.model.preparation import distinct_cells
from bayescheck.numeric.batches import BatchedProgram, sliced
from bayescheck.numeric.densities import Term
from bayescheck.numeric.evaluate import Values
from bayescheck.numeric.rewriting.sums import add_up

_MOST_CHOICES = 16


@dataclass(frozen=True)
class Memberships:
    variables: tuple[Random, ...]
    statements: Mapping[Random, Array]
    """Their priors and the observations that read them, each with the row that each of its cells reads."""

    @property
    def plate(self) -> Dims:
        return self.variables[0].dims

    @cached_property
    def choices(self) -> Array:
        """The values that the variables can take together in one row, (choices, variables)."""
        return np.array(list(itertools.product(*(variable.values for variable in self.variables))))

    def with_each_choice(self, expression: Expression) -> list[Expression]:
        names = [variable.name for variable in self.variables]
        return [
            substitute(expression, dict(zip(names, map(Constant, row), strict=True))) for row in self.choices
        ]

    @cached_property
    def _log_weights(self) -> list[Expression]:
        terms = [(Term.of(statement), rows) for statement, rows in self.statements.items()]
        joint = add_up(sum_into(t.weight * t.expression, t.dims, rows, self.plate) for t, rows in terms)
        return list(map(impossible_as_minus_infinity, self.with_each_choice(joint)))

    def term(self) -> Term:
        """The log density of their statements with them summed out. Rows that are then alike count once."""
        summed = reduce(partial(apply, np.logaddexp), self._log_weights)
        return Term(list(self.statements)[-1].name, *distinct_cells(summed, self.plate))

    def draw(
        self,
        rewrite: Callable[[Expression], Expression],
        values: Values,
        rng: np.random.Generator,
        count: int,
    ) -> dict[str, Array]:
        """A draw for each of the states `values`, which are in the coordinates that `rewrite` leads to."""
        program = BatchedProgram([rewrite(expand(part, self.plate)) for part in self._log_weights])
        drawn = {variable.name: np.empty((*shape_of(self.plate), count)) for variable in self.variables}
        for part in slices(count, 8 * cell_count(self.plate)):
            size = part.stop - part.start
            logs = np.array(np.broadcast_arrays(*program(sliced(values, part), size)))
            weights = np.moveaxis(np.exp(logs - logs.max(axis=0)), 0, -1)
            chosen = draw_positions(rng, (*shape_of(self.plate), size), weights)
            for array, column in zip(drawn.values(), self.choices.T, strict=True):
                array[..., part] = column.take(chosen)
        return drawn


def find_memberships(model: Model, finite: Sequence[Random]) -> Memberships | None:
    """The finite unknowns on the longest plate, if only observations read them, each cell one row."""
    plate = max((variable.dims for variable in finite), key=cell_count, default=())
    variables = tuple(variable for variable in finite if variable.dims == plate and not variable.event_dims)
    if not (plate and variables) or math.prod(variable.value_count for variable in variables) > _MOST_CHOICES:
        return None
    dependence = Dependence({variable.name: numbered(plate) for variable in variables}, least_and_greatest)
    reads_them, statements = dependence_on(variable.name for variable in variables), {}
    for statement in (each for each in model.factors if any(map(reads_them, each.inputs))):
        rows, has_others = dependence.sole(statement.inputs, statement.plate)
        if (
            has_others.any()
            or not isinstance(statement, Random)
            or not (statement.has_data or statement in variables)
        ):
            return None
        # A cell that reads no row is a factor of any row's sum.
        statements[statement] = np.maximum(rows, 0)
    return Memberships(variables, statements)
