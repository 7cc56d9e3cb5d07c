"""The directions of the grid: one for each continuous cell, on a scale that covers the real line."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from bayescheck.distributions.constraints import Increasing, Interval, Simplex
from bayescheck.engines.grid.layout import axis_count
from bayescheck.graph import (
    Array,
    Constant,
    Expression,
    Variable,
    expand,
    substitute,
    sum_along,
    variables_in,
)
from bayescheck.graph.program import Program
from bayescheck.model import Random
from bayescheck.numeric.batches import BatchedProgram
from bayescheck.numeric.careful.extended import floats
from bayescheck.numeric.careful.program import CarefulProgram
from bayescheck.numeric.careful.undefined import CarefulSimplifier
from bayescheck.numeric.evaluate import constant_value
from bayescheck.numeric.rewriting.simplify import Simplifier
from bayescheck.numeric.transforms import Transform, transform_for
from bayescheck.results.figures import cell_keys

_X = Variable("x")
_LEAST_ROOM = 1e-12


def has_fixed_support(variable: Random) -> bool:
    """Whether every point of its axes is a value that it can take."""
    return not (variables_in(*variable.distribution.bounds) or isinstance(variable.support, Increasing))


def fixed_bounds(variable: Random) -> list[Expression]:
    """Bounds that do not move with other unknowns, so that a coordinate always stands for the same value."""
    support, span = variable.distribution.bounds, variable.node.span
    return [Constant(end) if bound.varies else bound for bound, end in zip(support, span, strict=True)]


def fixed_transform(variable: Random) -> Transform:
    """Each cell of a vector has an axis to itself, unless it is a share. An order is then a constraint."""
    if isinstance(variable.support, Simplex):
        return transform_for(variable)
    lower, upper = fixed_bounds(variable)
    cells = transform_for(variable, Interval(lower, upper))
    if not variable.event_dims:
        return cells
    return replace(
        cells, log_jacobian=sum_along(expand(cells.log_jacobian, variable.dims), variable.event_dims)
    )


@dataclass(frozen=True)
class Axis:
    """One cell of an unknown, with an order of integration that has it outermost.

    In that order a point's first coordinate, u, is a rising function of the cell alone.
    """

    variable: Random
    cell: int
    key: str
    lower: float
    upper: float
    order: tuple[int, ...]
    """The rows of the model's own coordinates, outermost first."""
    simplex: tuple[int, ...] = ()
    """For a share of a Dirichlet, the rows that hold the log ratios to its last share."""
    is_last_share: bool = False

    def __getstate__(self) -> dict[str, object]:
        """Without the compiled programs, which do not pickle."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _maps(self) -> list[Expression]:
        """The value and the log of its slope in terms of u, and u in terms of the value; all of `x`."""
        transform = transform_for(replace(self.variable, node=_X), Interval(self.lower, self.upper))
        parts = (transform.value, transform.log_jacobian, self._sign * transform.inverse)
        coordinate = {transform.coordinate.name: self._sign * _X}
        return [Simplifier()(substitute(part, coordinate)) for part in parts]

    @property
    def _sign(self) -> int:
        """The model's coordinate for a value with only an upper bound falls as the value rises."""
        return -1 if self.lower == -math.inf and self.upper < math.inf else 1

    @cached_property
    def _programs(self) -> list[Program]:
        return [Program([expression]) for expression in self._maps]

    def function(self, expression: Expression) -> Callable[[Array], Array]:
        """A single number that depends on this cell alone, as a function of u."""
        batched = BatchedProgram([Simplifier()(self._in_coordinate(expression))])
        return lambda u: batched.rows({_X.name: u}, len(u))[0]

    def careful_function(self, expression: Expression) -> Callable[[Array], Array]:
        """A slower `function` that is accurate next to a bound, and NaN where a condition is undefined."""
        program = CarefulProgram([CarefulSimplifier()(self._in_coordinate(expression))])
        return lambda u: np.broadcast_to(floats(program({_X.name: u})[0]).ravel(), len(u))

    def _in_coordinate(self, expression: Expression) -> Expression:
        return substitute(expression, {self.variable.name: expand(self._maps[0], self.variable.dims)})

    def _run(self, program: int, x: Array) -> Array:
        (result,) = self._programs[program]({_X.name: np.ravel(x)})
        return np.broadcast_to(result, np.size(x)).reshape(np.shape(x))

    def value(self, u: Array) -> Array:
        return self._run(0, u)

    def log_slope(self, u: Array) -> Array:
        return self._run(1, u)

    def coordinate(self, value: Array) -> Array:
        return self._run(2, np.clip(value, self.lower, self.upper))

    def loses_digits(self, u: Array) -> Array:
        """Where the value overflows, or is so near a bound that few digits of its distance are left."""
        value = self.value(u)
        room = np.minimum(value - self.lower, self.upper - value)
        return ~(room > np.maximum(_LEAST_ROOM * np.abs(value), np.finfo(float).tiny))

    @property
    def has_bound(self) -> bool:
        return math.isfinite(self.lower) or math.isfinite(self.upper)

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.upper - self.lower)

    def to_model(self, points: Sequence[Array]) -> Array:
        """Points in this order, as the model's own coordinates. Volumes are kept."""
        rows = np.empty((len(points), *np.broadcast_shapes(*(np.shape(row) for row in points))))
        for row, coordinate in zip(self.order, points, strict=True):
            rows[row] = coordinate
        rows[self.order[0]] *= self._sign
        if self.is_last_share:
            shift = -points[0] - self._log_rest(rows)
            rows[self.order[0]] = 0
            rows[list(self.simplex)] += shift
        elif self.simplex:
            rows[self.order[0]] += self._log_rest(rows)
        return rows

    def from_model(self, rows: Array) -> Array:
        rows, first = rows.copy(), self.order[0]
        rows[first] *= self._sign
        if self.is_last_share:
            shift = rows[first].copy()
            rows[list(self.simplex)] -= shift
            rows[first] = -shift - self._log_rest(rows)
        elif self.simplex:
            rows[first] -= self._log_rest(rows)
        return rows[list(self.order)]

    def _log_rest(self, rows: Array) -> Array:
        """The log of the other shares' sum, in units of the one to which they are ratios."""
        return np.logaddexp.reduce(rows[[row for row in self.simplex if row != self.order[0]]], initial=0)


def axes_of(variables: Sequence[Random]) -> list[Axis]:
    """An axis for each cell of the variables. The k shares of a Dirichlet lie in k - 1 coordinates."""
    sizes = list(map(axis_count, variables))
    axes, count = [], sum(sizes)
    for variable, start in zip(variables, np.cumsum([0, *sizes]).tolist(), strict=False):
        lowers, uppers = (constant_value(x, variable.dims).ravel().tolist() for x in fixed_bounds(variable))
        for cell, key in enumerate(cell_keys(variable.name, variable.dims)):
            first, is_last = start + cell, False
            simplex: tuple[int, ...] = ()
            if isinstance(variable.support, Simplex):
                free = len(variable.dims[-1]) - 1
                plate, share = divmod(cell, free + 1)
                simplex = tuple(range(start + plate * free, start + (plate + 1) * free))
                first, is_last = simplex[share % free], share == free
            order = (first, *(row for row in range(count) if row != first))
            axes.append(Axis(variable, cell, key, lowers[cell], uppers[cell], order, simplex, is_last))
    return axes
