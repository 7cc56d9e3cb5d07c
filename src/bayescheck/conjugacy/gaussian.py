"""Normal unknowns that enter Normal means affinely, as one regression.

Each cell of a prior or a likelihood is a row: `value - mean` is affine in the unknowns, and Normal about
zero. Its sd may be a multiple of the square root of an unknown variance, which is then taken to be 1.
A MvNormal gives a row for each of its standard scores.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from bayescheck.conjugacy.bands import BandChain, Windows
from bayescheck.conjugacy.cells import Cells
from bayescheck.conjugacy.columns import Columns, side_by_side
from bayescheck.conjugacy.compression import CompressedRows
from bayescheck.conjugacy.links import Link, Matcher, NoLink, equal
from bayescheck.conjugacy.regression import Groups, NormalChain, narrowest
from bayescheck.conjugacy.rules import GAMMA, INVERSE_GAMMA
from bayescheck.conjugacy.updates import ConjugateUpdate, NotConjugate
from bayescheck.conjugacy.zero_sums import ZeroSums
from bayescheck.distributions.multivariate import MvNormal
from bayescheck.errors import NotApplicable, quoted
from bayescheck.graph import Array, Constant, Dims, Expression, cell_count, sum_by, variables_in, where
from bayescheck.graph.dependence import NONE
from bayescheck.graph.matrices import Solve, cholesky
from bayescheck.model import Random
from bayescheck.numeric.evaluate import Values

_LEAST_UNEXPLAINED = 1e-22
_MOST_ENTRIES = 40_000_000
_MOST_STEPS = 4_000_000_000


class Improper(NotApplicable):
    def __init__(self, variable: Random) -> None:
        super().__init__(
            f"the posterior is improper: `{variable.name}` has a {variable.family_name} prior, "
            "and the data do not pin it down."
        )
        self.place = variable.place


class Affine:
    """The rows of an expression that is affine in some unknowns."""

    def __init__(self, link: Link, dims: Dims) -> None:
        self.rows = cell_count(dims)
        self._offset = Columns([link.offset], dims)
        self._terms = [Columns(term[:3], dims + term.summed) for term in link.terms]

    def __call__(self, values: Values) -> tuple[Array, list[tuple[Array, Array]]]:
        """The offset, (rows, batch), and the scale and cell of each term, (rows, summed, batch)."""
        terms = []
        for columns in self._terms:
            scale, cell, power = columns(values)
            if np.any((power != 1) & (np.abs(scale) > 0)):
                raise NoLink
            cell = np.nan_to_num(cell).astype(np.intp)
            scale, cell = (array.reshape(self.rows, -1, array.shape[-1]) for array in (scale, cell))
            terms.append((scale, cell))
        return self._offset(values)[0], terms


def _counts(statement: Random) -> Array:
    counts = np.ones(cell_count(statement.plate)) if statement.counts is None else statement.counts
    return np.repeat(counts, cell_count(statement.event_dims))


def _sigma(statement: Random) -> Expression:
    return Constant(1) if statement.family is MvNormal else statement.distribution.parameters["sigma"]


def spread_of(sigma: Expression, dims: Dims, scales: ConjugateUpdate | None) -> Columns:
    """Gives whether each row's sd has a conjugate form, the sd at unit variance, and that variance's cell."""
    if scales is None:
        return Columns([1, sigma, NONE], dims)
    link = scales.match(sigma)
    scale, cell, power, _ = link.single()
    has_form = equal(link.offset, 0) & equal(power, -scales.rule.sign / 2)
    has_form = has_form & (scales.rule in (GAMMA, INVERSE_GAMMA))
    return Columns([equal(scale, 0) | has_form, link.offset + scale, where(scale > 0, cell, NONE)], dims)


@dataclass(frozen=True)
class Solution:
    """A fitted regression, for each state of a batch."""

    chain: NormalChain | BandChain
    squares: Array
    """The weighted sum of squared residuals; NaN if a row is not a number."""
    scale_cell: Array
    """For each cell, the cell of the unknown variance that its own variance is a multiple of, or `NONE`."""
    is_loose: Array
    """Whether the rows leave the cell free to take any value."""

    @classmethod
    def joined(cls, parts: Sequence["Solution"]) -> "Solution":
        arrays = side_by_side((part.squares, part.scale_cell, part.is_loose) for part in parts)
        others: list[Any] = [part.chain for part in parts[1:]]
        return cls(parts[0].chain.joined(others), *arrays)

    @cached_property
    def means(self) -> Array:
        return self.chain.solve()

    @property
    def log_integral(self) -> Array:
        """The log of the integral over the unknowns of exp(-sum of squares / 2)."""
        precisions = self.chain.precision_by_cell
        return (len(precisions) * math.log(2 * math.pi) - np.log(precisions).sum(axis=0) - self.squares) / 2

    @property
    def loose_cell(self) -> int:
        return int(self.is_loose.any(axis=1).argmax())


@dataclass(frozen=True)
class Rows:
    """Rows in parts, each of which gives its table, (columns and the response, rows, batch), and weights."""

    parts: Sequence[Callable[[Values], tuple[Array, Array]]]
    stacks: Groups | Windows
    entries: int


class Gaussian:
    """The Normal unknowns of a block, and the rule for its unknown variances if it has any."""

    def __init__(
        self,
        unknowns: Sequence[Random],
        statements: Sequence[Random],
        scales: ConjugateUpdate | None,
        zero_sums: ZeroSums,
    ) -> None:
        self.cells, self.scales, self.zero_sums = Cells(unknowns), scales, zero_sums
        self.match = Matcher(self.cells)
        self._flat = [variable for variable in unknowns if not variable.is_proper]
        self.statements = [v for v in statements if v.is_proper and self.cells.has_any([v.name, *v.parents])]
        self._links, self._forms, scopes = {}, {}, []
        for statement in self.statements:
            try:
                error = self._error(statement)
                spread = spread_of(_sigma(statement), statement.dims, scales)
                link = self._links[statement] = self.match(error)
                self._forms[statement] = Affine(link, statement.dims), spread
            except NoLink:
                raise NotConjugate(statement, self.cells) from None
            scopes.append(self.cells.scopes([error], statement.dims))
        read = np.concatenate([[NONE], *(scope.ravel() for scope in scopes)])
        if len(unread := np.setdiff1d(np.arange(self.cells.count), read)):
            raise self.improper(unread[0])
        self.sparsity = narrowest(self.cells, scopes)
        self._groups = [cast(Array, self.sparsity.group_of_rows(scope)) for scope in scopes]
        rows, width = sum(map(len, scopes)), self.sparsity.width
        if rows * (width + 1) > _MOST_ENTRIES or rows * (width + 1) * width > _MOST_STEPS:
            raise NotApplicable(
                f"the regression on {quoted(self.cells.slices)} is too large: "
                f"{rows:,} rows by {width:,} columns."
            )
        self.plain_rows = self._rows([partial(self._plain, v) for v in self.statements], self._groups)

    def _rows(self, parts: Sequence[Callable[[Values], tuple[Array, Array]]], groups: list[Array]) -> Rows:
        stacks = self.sparsity.arranged(np.concatenate(groups))
        return Rows(parts, stacks, math.prod(stacks.shape) * (self.sparsity.width + 1))

    @cached_property
    def compressed_rows(self) -> Rows:
        """Fewer rows for the same regression, which are worth finding if it is fitted in many states."""
        parts, groups = list(self.plain_rows.parts), list(self._groups)
        for at, v in enumerate(self.statements):
            with suppress(NoLink), np.errstate(all="ignore"):
                sigma, table_of = _sigma(v), partial(self._constant_table, v.dims)
                parts[at] = rows = CompressedRows(
                    self._links[v], sigma, v.dims, _counts(v), groups[at], self.sparsity.local, table_of
                )
                groups[at] = rows.groups
        return self._rows(parts, groups)

    def _error(self, statement: Random) -> Expression:
        to_normal, parameters = statement.family.normal_after, statement.distribution.parameters
        if statement.family is MvNormal:
            rows, columns = statement.distribution.own_dims
            factor = cholesky(parameters["cov"], rows, columns)
            error: Expression = Solve(factor, statement.value - parameters["mu"], rows, columns, rows)
        elif to_normal is not None and not self.cells.has_any(variables_in(parameters["sigma"])):
            error = to_normal(statement.value) - parameters["mu"]
        else:
            raise NoLink
        if self.scales is not None and self.scales.match(parameters["mu"]).terms:
            raise NoLink
        return error

    def design(self, terms: list[tuple[Array, Array]], out: Array) -> None:
        """Add the terms of some rows to `out`, (columns, rows, batch)."""
        rows, batch = np.arange(out.shape[1]), np.arange(out.shape[2])
        for scales, cells in terms:
            for scale, cell in zip(scales.swapaxes(0, 1), cells.swapaxes(0, 1), strict=True):
                column = self.sparsity.column[cell]
                if column.min() == column.max():
                    out[column[0, 0]] += scale
                elif cell.shape[1] == 1:
                    out[column[:, 0], rows] += scale
                else:
                    out[column, rows[:, None], batch] += scale

    def _table(self, offset: Array, terms: list[tuple[Array, Array]]) -> Array:
        batch = max(array.shape[-1] for array in (offset, *(part for term in terms for part in term)))
        table = np.zeros((self.sparsity.width + 1, len(offset), batch))
        self.design(terms, table)
        table[-1] = -offset
        return table

    def _constant_table(self, dims: Dims, link: Link) -> Array:
        return self._table(*Affine(link, dims)({}))

    def _plain(self, statement: Random, values: Values) -> tuple[Array, Array]:
        affine, spread = self._forms[statement]
        has_form, sigma, _ = spread(values)
        try:
            table = self._table(*affine(values))
        except NoLink:
            raise NotConjugate(statement, self.cells) from None
        if not has_form.all():
            raise NotConjugate(statement, self.scales.cells if self.scales else self.cells)
        return table, _counts(statement)[:, None] / sigma**2

    def solve(self, rows: Rows, values: Values, batch: int) -> Solution:
        tables, weights = zip(*(part(values) for part in rows.parts), strict=True)
        stacks = rows.stacks
        table, weight = stacks.filled(tables), stacks.filled(weights)
        # A row that is not a number belongs to an impossible state, and must not spoil other groups.
        is_valid = np.isfinite(table).all(axis=0) & np.isfinite(weight)
        if not is_valid.all():
            table, weight = np.where(is_valid, table, 0), np.where(is_valid, weight, 0)
        is_valid, weight = is_valid.all(axis=(0, 1)), np.broadcast_to(weight, (*stacks.shape, batch))
        (chain, squares), is_loose = stacks.fit(table, weight), np.zeros((1, batch), bool)
        if self._flat:
            unexplained = chain.precision_by_cell / stacks.squares_by_cell(table[:-1], weight)
            is_loose = ~(unexplained > _LEAST_UNEXPLAINED) & is_valid
        return Solution(
            chain, np.where(is_valid, squares, np.nan), self._scale_cells(values, batch), is_loose
        )

    def improper(self, cell: int) -> Improper:
        owner = self.cells.owner(cell)
        return Improper(owner if owner in self._flat else self._flat[0])

    def _scale_cells(self, values: Values, batch: int) -> Array:
        """Conjugacy needs every row that reads a cell to have the same unknown variance."""
        if self.scales is None:
            return np.empty((0, batch), int)
        found, flat = np.full((self.cells.count, batch), NONE), []
        for statement, (affine, spread) in self._forms.items():
            of_rows = spread(values)[2][:, None]
            for scale, cell in affine(values)[1]:
                is_read, cell, scale_cell, state = np.broadcast_arrays(
                    scale != 0, cell, of_rows, np.arange(batch)
                )
                flat.append((statement, (cell[is_read], state[is_read]), scale_cell[is_read]))
        for _, places, scale_cell in flat:
            found[places] = scale_cell
        for statement, places, scale_cell in flat:
            if len(wrong := np.flatnonzero(found[places] != scale_cell)):
                raise NotApplicable(
                    f"`{self.cells.owner(places[0][wrong[0]]).name}` is conjugate together with "
                    f"{quoted(self.scales.cells.slices)} only if one unknown variance scales its prior and "
                    f"all its data alike, and `{statement.text}` breaks that."
                )
        return found

    def cells_per_scale(self, solution: Solution) -> Array:
        assert self.scales is not None
        cells = solution.scale_cell
        return sum_by(np.maximum(cells, 0), (cells != NONE).astype(float), self.scales.cells.count)

    def combination(
        self, expression: Expression, dims: Dims, solution: Solution, values: Values
    ) -> tuple[Array, Array, Array]:
        """The mean of an affine expression, its variance at unit scale, and the cell of that scale."""
        expression = self.zero_sums.centred(expression)
        groups = self.sparsity.group_of_rows(self.cells.scopes([expression], dims))
        batch = max(array.shape[-1] for array in (solution.means, *values.values()))
        if groups is None or len(groups) * self.sparsity.width * batch > _MOST_ENTRIES:
            raise NoLink
        mean, terms = Affine(self.match(expression), dims)(values)
        design = np.zeros((self.sparsity.width, len(groups), batch))
        self.design(terms, design)
        lowest, highest = np.full(design.shape[1:], np.inf), np.full(design.shape[1:], NONE)
        for scale, cell in terms:
            places = cell, np.arange(solution.means.shape[-1])
            mean = mean + np.sum(scale * solution.means[places], axis=1)
            if self.scales is not None:
                scale_cell = solution.scale_cell[places]
                lowest = np.minimum(lowest, np.where(scale != 0, scale_cell, np.inf).min(axis=1))
                highest = np.maximum(highest, np.where(scale != 0, scale_cell, NONE).max(axis=1))
        if np.any(lowest < highest):
            raise NoLink
        return mean, solution.chain.variances(design, groups), highest
