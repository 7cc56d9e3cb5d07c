"""Finite unknowns with a cell for each row, summed out: a mixture's memberships, or a hidden Markov chain."""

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
    Dim,
    Dims,
    Expression,
    Select,
    apply,
    cell_count,
    dependence_on,
    expand,
    impossible_as_minus_infinity,
    merged_dims,
    numbered,
    shape_of,
    slices,
    substitute,
    sum_into,
)
from bayescheck.graph.dependence import Dependence, least_and_greatest
from bayescheck.graph.steps import without
from bayescheck.model import Model, Random
from bayescheck.model.preparation import distinct_cells
from bayescheck.numeric.batches import BatchedProgram, sliced
from bayescheck.numeric.chains import PathSum, draw_paths
from bayescheck.numeric.densities import Term
from bayescheck.numeric.evaluate import Values
from bayescheck.numeric.rewriting.sums import add_up

_MOST_CHOICES = 16
_NO_ROW = 2**50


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
        return [expand(impossible_as_minus_infinity(x), self.plate) for x in self.with_each_choice(joint)]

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
        program = BatchedProgram(list(map(rewrite, self._log_weights)))
        shape = (*shape_of(self.plate), count)
        drawn = {v.name: np.empty(shape, np.int64 if v.integer else float) for v in self.variables}
        for part in slices(count, 8 * cell_count(self.plate)):
            size = part.stop - part.start
            logs = [np.broadcast_to(x, (*x.shape[:-1], size)) for x in program(sliced(values, part), size)]
            chosen = self._chosen(logs, rng)
            for array, column in zip(drawn.values(), self.choices.T, strict=True):
                array[..., part] = column.astype(array.dtype).take(chosen)
        return drawn

    def _chosen(self, logs: list[Array], rng: np.random.Generator) -> Array:
        stacked = np.array(logs)
        stacked -= stacked.max(axis=0)
        return draw_positions(rng, logs[0].shape, np.moveaxis(np.exp(stacked, out=stacked), 0, -1))


@dataclass(frozen=True)
class MarkovChain(Memberships):
    """Memberships of which a statement may also read the row before, along `time`."""

    time: Dim
    linking: frozenset[Random]
    """The statements that do."""

    @cached_property
    def _states(self) -> Dims:
        return tuple(Dim(name, np.arange(len(self.choices))) for name in ("state before", "state"))

    @cached_property
    def _log_weights(self) -> list[Expression]:
        """One expression: the weight of each row, for each state there and each state before."""
        time, (before, state) = self.time, self._states
        # With one state at even steps and another at odd steps, neighbours meet in every pair of states.
        is_odd = np.arange(len(time))[:, None, None] % 2
        alternating = [
            np.where(is_odd, *pair) for pair in itertools.permutations(np.indices(shape_of(self._states)))
        ]
        keys = [Constant(key, (time, before, state)) for key in alternating]
        parts: list[Expression] = []
        for statement, rows in self.statements.items():
            if statement in self.linking:
                pairs = self._by_row(statement, rows, alternating[1], (time, before, state))
                parts.append(Select(pairs, self._states, keys))
            else:
                parts.append(self._by_row(statement, rows, state.labels, (state,)))
        dims = (time, before, state, *without(self.plate, time))
        return [expand(impossible_as_minus_infinity(add_up(parts)), dims)]

    def _by_row(self, statement: Random, rows: Array, chosen: Array, dims: Dims) -> Expression:
        """A statement's log density in each row, with the choices `chosen`, which lie along `dims`."""
        term, states = Term.of(statement), without(dims, self.time)
        values = {
            variable.name: expand(Constant(column[chosen], dims), merged_dims(self.plate, dims))
            for variable, column in zip(self.variables, self.choices.T, strict=True)
        }
        positions = rows[:, None] * cell_count(states) + np.arange(cell_count(states))
        logs = substitute(term.weight * term.expression, values)
        total = sum_into(logs, (*term.dims, *states), positions.ravel(), (*self.plate, *states))
        return expand(total, (*self.plate, *states))

    def term(self) -> Term:
        # The first step reads no state before it, so the sum meets each path once for each.
        total = PathSum(self._log_weights[0], (self.time, *self._states)) - math.log(len(self.choices))
        return Term(list(self.statements)[-1].name, total, total.dims, Constant(1))

    def _chosen(self, logs: list[Array], rng: np.random.Generator) -> Array:
        return np.moveaxis(draw_paths(logs[0], rng), 0, self.plate.index(self.time))


def find_memberships(model: Model, finite: Sequence[Random]) -> Memberships | None:
    """The finite unknowns on the longest plate, if only observations read them, one row or two at a time."""
    plate = max((variable.dims for variable in finite), key=cell_count, default=())
    variables = tuple(variable for variable in finite if variable.dims == plate and not variable.event_dims)
    if not (plate and variables) or math.prod(variable.value_count for variable in variables) > _MOST_CHOICES:
        return None
    dependence = Dependence({variable.name: numbered(plate) for variable in variables}, _two_rows)
    reads_them, statements = dependence_on(variable.name for variable in variables), {}
    links: dict[Random, Dim | None] = {}
    for statement in (each for each in model.factors if any(map(reads_them, each.inputs))):
        if not isinstance(statement, Random) or not (statement.has_data or statement in variables):
            return None
        slots = _two_rows(dependence.read_by(statement.inputs, statement.plate))
        # A cell that reads no row is a factor of any row's sum.
        least, statements[statement] = np.maximum(slots, 0).T
        if (is_link := least < statements[statement]).any():
            links[statement] = _neighbours_along(plate, least[is_link], statements[statement][is_link])
    if not links:
        return Memberships(variables, statements)
    time, *others = set(links.values())
    return None if others or time is None else MarkovChain(variables, statements, time, frozenset(links))


def _two_rows(slots: Array) -> Array:
    """The least and the greatest row read. If there is a third, then two that no dim makes neighbours."""
    ends = least_and_greatest(slots)
    has_third = ((slots > ends[..., :1]) & (slots < ends[..., 1:])).any(axis=-1, keepdims=True)
    return np.where(has_third, [0, _NO_ROW], ends)


def _neighbours_along(plate: Dims, first: Array, second: Array) -> Dim | None:
    """The dim along which each of the rows `second` is the next after `first`, if there is one."""
    if second.max() == _NO_ROW:
        return None
    gaps = np.subtract(np.unravel_index(second, shape_of(plate)), np.unravel_index(first, shape_of(plate)))
    axis = int(np.argmax(gaps[:, 0]))
    return plate[axis] if np.all((np.arange(len(plate)) == axis) == gaps.T) else None
