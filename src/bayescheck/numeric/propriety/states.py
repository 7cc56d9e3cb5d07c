"""The Flat cells of a model, states to move them from, and the log density cell by cell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bayescheck.errors import quoted
from bayescheck.graph import Array, Expression, cell_count, expand, shape_of, widest
from bayescheck.graph.program import Program
from bayescheck.model import Model, Random, Requirement
from bayescheck.numeric.densities import Term
from bayescheck.numeric.evaluate import Values, constant_value, evaluate
from bayescheck.numeric.rewriting.simplify import Simplifier
from bayescheck.numeric.series import outside_loops
from bayescheck.numeric.simulate import draw_variable

CELLS_AT_ONCE = 2_000_000
MOST_WORK = 50_000_000
"""A limit on Flat cells times the widest array. Past it, only some of the cells are tried."""

_CANDIDATES = 256
_MODERATE = 1e12
_MOST_LABELS = 3


@dataclass(frozen=True)
class InfiniteMass:
    """Flat cells along which the posterior has infinite mass, and the reason in words."""

    cells: Sequence[int]
    reason: str


class FlatCells:
    """The cells of all Flat and HalfFlat unknowns, numbered as one vector."""

    def __init__(self, model: Model) -> None:
        self.variables = [variable for variable in model.unknowns if not variable.is_proper]
        self._starts = np.cumsum([0, *(cell_count(variable.dims) for variable in self.variables)])
        self.count = int(self._starts[-1])

    def vector(self, state: Values) -> Array:
        return np.concatenate([state[v.name].reshape(cell_count(v.dims), -1) for v in self.variables])

    def values(self, vector: Array) -> dict[str, Array]:
        parts = zip(self.variables, np.split(vector, self._starts[1:-1]), strict=True)
        return {variable.name: part.reshape(*shape_of(variable.dims), -1) for variable, part in parts}

    def owner(self, cell: int) -> Random:
        return self.variables[int(np.searchsorted(self._starts, cell, side="right")) - 1]

    def named(self, cells: Sequence[int]) -> str:
        return quoted(map(self._key, cells), 4)

    def _key(self, cell: int) -> str:
        variable = self.owner(cell)
        where = np.unravel_index(cell - self._starts[self.variables.index(variable)], shape_of(variable.dims))
        labels = ",".join(str(dim.labels[at]) for dim, at in zip(variable.dims, where, strict=True))
        return f"{variable.name}[{labels}]" if labels else variable.name


class CellDensities:
    """The log density of each cell of some statements. Apart, none can hide another's change."""

    def __init__(self, statements: Sequence[Random | Requirement]) -> None:
        self.terms, simplify = [Term.of(statement) for statement in statements], Simplifier()
        densities = [expand(simplify(term.expression), term.dims) for term in self.terms]
        self._program = Program(densities)
        self._weights = [constant_value(term.weight, term.dims).reshape(-1) for term in self.terms]
        self.widest = widest(densities)

    def __call__(self, values: Values) -> list[Array]:
        return [cells.reshape(-1, cells.shape[-1]) for cells in self._program(values)]

    def is_possible(self, values: Values) -> Array:
        return np.isfinite(sum((cells.sum(axis=0) for cells in self(values)), np.zeros(1)))

    def rise(self, before: list[Array], after: list[Array]) -> Array:
        """The change in the log density, for each state of a batch. Not finite if either is impossible."""
        changes = (w @ (new - old) for w, old, new in zip(self._weights, before, after, strict=True))
        return sum(changes, np.zeros(1))


def expressions_of(statement: Random | Requirement) -> list[Expression]:
    return statement.distribution.expressions if isinstance(statement, Random) else [statement.condition]


def possible_states(model: Model, rng: np.random.Generator) -> Iterator[dict[str, Array]]:
    """Random states of positive density. Some have every discrete unknown at one value, as in a mixture
    with an empty component, which has a positive probability however many rows there are."""
    density = CellDensities(model.factors)
    count = int(np.clip(CELLS_AT_ONCE // density.widest, 4, _CANDIDATES))
    is_discrete = any(variable.discrete for variable in model.unknowns)
    for label in [None, *([-1, *range(_MOST_LABELS)] if is_discrete else [])]:
        values: dict[str, Array] = {}
        for variable in outside_loops(model.unknowns, values, rng, count):
            values[variable.name] = _candidates(variable, values, label, rng, count)
        if (is_possible := density.is_possible(values)).any():
            yield {name: candidates[..., [is_possible.argmax()]] for name, candidates in values.items()}


def _candidates(
    variable: Random, values: Values, label: int | None, rng: np.random.Generator, count: int
) -> Array:
    shape = (*shape_of(variable.dims), count)
    if not variable.is_proper:
        # Moderate and positive values are the likeliest to be valid, so the first states have them.
        signs = np.where(np.arange(count) % 4 < 3, 1, rng.choice([-1, 1], shape))
        exponents = rng.uniform(-1, 1, count) * np.linspace(0, 6, count)
        sizes = rng.uniform(0.1, 1, shape) * 10**exponents
        return sizes if variable.node.span[0] == 0 else signs * sizes
    draws = draw_variable(variable, values, rng, count)
    if variable.event_dims:
        return draws
    if not variable.discrete:
        is_extreme = (np.abs(draws) > _MODERATE) | (np.abs(draws) < 1 / _MODERATE)
        lower, upper = variable.node.span
        start = lower if np.isfinite(lower) else min(upper - 1, 0)
        inside = start + rng.random(shape) * min(upper - lower, 1)
        return np.where(is_extreme | (draws == lower) | (draws == upper), inside, draws)
    if label is None:
        return draws
    if (dim := variable.labels) is not None:
        return np.full(shape, dim.values[label % len(dim)])
    least, most = (evaluate(bound, values, variable.dims) for bound in variable.distribution.bounds)
    chosen = most if label < 0 else np.minimum(least + label, most)
    return np.where(np.isfinite(chosen), chosen, draws)
