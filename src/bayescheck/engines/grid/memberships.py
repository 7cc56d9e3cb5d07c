"""Finite unknowns with a cell for each row, such as a mixture's memberships, summed out row by row."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from bayescheck.distributions.vectors import draw_positions
from bayescheck.engines.exact.states import domain, domain_size
from bayescheck.expressions import (
    Array,
    Constant,
    Dims,
    Expression,
    Reduce,
    Select,
    apply,
    cell_count,
    expand,
    shape_of,
    substitute,
    variables_in,
    walk,
)
from bayescheck.model import Model, Random
from bayescheck.numeric.densities import Term, impossible_as_minus_infinity
from bayescheck.numeric.evaluate import Program, Values
from bayescheck.numeric.sums import add_up, dependence_on

_MOST_CHOICES = 16
_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Memberships:
    variables: tuple[Random, ...]
    statements: tuple[Random, ...]
    """Their priors, and the observations that read them."""

    @property
    def plate(self) -> Dims:
        return self.variables[0].dims

    @property
    def choices(self) -> Array:
        """The values that the variables can take together in one row, (choices, variables)."""
        return np.array(list(itertools.product(*map(domain, self.variables))))

    def with_each_choice(self, expression: Expression) -> list[Expression]:
        return [
            substitute(
                expression, {v.name: Constant(value) for v, value in zip(self.variables, choice, strict=True)}
            )
            for choice in self.choices
        ]

    def _log_weights(self) -> list[Expression]:
        joint = add_up(Term.of(statement).expression for statement in self.statements)
        return [apply(impossible_as_minus_infinity, part) for part in self.with_each_choice(joint)]

    def term(self) -> Term:
        return Term(
            self.statements[-1].name,
            reduce(partial(apply, np.logaddexp), self._log_weights()),
            self.plate,
            Constant(1),
        )

    def draw(
        self,
        rewrite: Callable[[Expression], Expression],
        values: Values,
        rng: np.random.Generator,
        count: int,
    ) -> dict[str, Array]:
        """A draw for each of the points `values`, which are in the coordinates that `rewrite` leads to."""
        program = Program([rewrite(expand(part, self.plate)) for part in self._log_weights()])
        step, picks = max(1, _CELLS_AT_ONCE // cell_count(self.plate)), []
        for start in range(0, count, step):
            logs = program({name: array[..., start : start + step] for name, array in values.items()})
            shape = (*shape_of(self.plate), min(step, count - start))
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
        if isinstance(node, Reduce):
            return node.dim in plate and reads_them(node)
        return isinstance(node, Select) and not set(node.along).isdisjoint(plate) and reads_them(node.source)

    def keeps_to_its_row(reader: Random) -> bool:
        is_row = set(reader.plate) == set(plate) and reader.counts is None
        is_own = reader.observed is not None or (reader in variables and not reader.family.vector_valued)
        return is_row and is_own and not any(map(mixes_rows, walk(reader.distribution.expressions)))

    required = variables_in(*(requirement.condition for requirement in model.requirements))
    if names.isdisjoint(required) and all(map(keeps_to_its_row, readers)):
        return Memberships(variables, tuple(readers))
    return None
