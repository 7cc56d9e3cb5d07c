"""Finite unknowns with a cell for each row, such as a mixture's memberships, summed out row by row."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from bayescheck.conjugacy.states import domain, domain_size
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
    shape_of,
    slices,
    substitute,
    variables_in,
    walk,
)
from bayescheck.model import Model, Random
from bayescheck.numeric.batches import sliced
from bayescheck.numeric.densities import Term
from bayescheck.numeric.evaluate import Program, Values
from bayescheck.numeric.rewriting.sums import add_up

_MOST_CHOICES = 16


@dataclass(frozen=True)
class Memberships:
    variables: tuple[Random, ...]
    statements: tuple[Random, ...]
    """The priors of the variables, and the observations that read them."""

    @property
    def plate(self) -> Dims:
        return self.variables[0].dims

    @property
    def choices(self) -> Array:
        """The values that the variables can take together in one row, (choices, variables)."""
        return np.array(list(itertools.product(*map(domain, self.variables))))

    def with_each_choice(self, expression: Expression) -> list[Expression]:
        names = [variable.name for variable in self.variables]
        cases = (dict(zip(names, map(Constant, choice), strict=True)) for choice in self.choices)
        return [substitute(expression, case) for case in cases]

    def _log_weights(self) -> list[Expression]:
        joint = add_up(Term.of(statement).expression for statement in self.statements)
        return [impossible_as_minus_infinity(part) for part in self.with_each_choice(joint)]

    def term(self) -> Term:
        log_total = reduce(partial(apply, np.logaddexp), self._log_weights())
        return Term(self.statements[-1].name, log_total, self.plate, Constant(1))

    def draw(
        self,
        rewrite: Callable[[Expression], Expression],
        values: Values,
        rng: np.random.Generator,
        count: int,
    ) -> dict[str, Array]:
        """A draw for each of the points `values`, which are in the coordinates that `rewrite` leads to."""
        program = Program([rewrite(expand(part, self.plate)) for part in self._log_weights()])
        picks = []
        for span in slices(count, cell_count(self.plate)):
            logs, shape = program(sliced(values, span)), (*shape_of(self.plate), span.stop - span.start)
            stacked = np.stack([np.broadcast_to(part, shape) for part in logs], axis=-1)
            picks.append(draw_positions(rng, shape, np.exp(stacked - stacked.max(axis=-1, keepdims=True))))
        chosen = np.concatenate(picks, axis=-1)
        return {v.name: column[chosen] for v, column in zip(self.variables, self.choices.T, strict=True)}


def find_memberships(model: Model, finite: Sequence[Random]) -> Memberships | None:
    """The finite unknowns on the longest plate, if each row's cells bear on that row alone."""
    plate = max((variable.dims for variable in finite), key=cell_count, default=())
    variables = tuple(variable for variable in finite if variable.dims == plate)
    if not plate or math.prod(map(domain_size, variables)) > _MOST_CHOICES:
        return None
    names = {variable.name for variable in variables}
    readers = [v for v in (*model.unknowns, *model.observed) if not names.isdisjoint([v.name, *v.parents])]
    reads_them = dependence_on(names)

    def mixes_rows(node: Expression) -> bool:
        return not set(node.along).isdisjoint(plate) and node.op != "stack" and reads_them(node.children[0])

    def keeps_to_its_row(reader: Random) -> bool:
        is_row = set(reader.plate) == set(plate) and reader.counts is None
        is_own = reader.observed is not None or (reader in variables and not reader.event_dims)
        return is_row and is_own and not any(map(mixes_rows, walk(reader.distribution.expressions)))

    required = variables_in(*(requirement.condition for requirement in model.requirements))
    if names.isdisjoint(required) and all(map(keeps_to_its_row, readers)):
        return Memberships(variables, tuple(readers))
    return None
