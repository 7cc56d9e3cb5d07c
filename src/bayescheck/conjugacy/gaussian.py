"""Normal unknowns that enter Normal means affinely, as one regression.

Each cell of a prior or a likelihood is a row: `value - mean` is affine in the unknowns, and Normal about
zero. Its sd may be a multiple of the square root of an unknown variance, which is then taken to be 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayescheck.conjugacy.cells import Cells
from bayescheck.conjugacy.columns import Columns, side_by_side, stacked
from bayescheck.conjugacy.links import Link, Matcher, NoLink, equal
from bayescheck.conjugacy.regression import NormalChain, Sparsity
from bayescheck.conjugacy.rules import GAMMA, INVERSE_GAMMA
from bayescheck.conjugacy.updates import ConjugateUpdate, NotConjugate
from bayescheck.errors import NotApplicable, quoted
from bayescheck.graph import Array, Dims, Expression, cell_count, sum_by, variables_in, where
from bayescheck.graph.dependence import NONE
from bayescheck.model import Random
from bayescheck.numeric.evaluate import Values

_LEAST_UNEXPLAINED = 1e-22
_MOST_ENTRIES = 40_000_000
_MOST_STEPS = 4_000_000_000


class Improper(NotApplicable):
    def __init__(self, variable: Random) -> None:
        super().__init__(
            f"the posterior is improper: `{variable.name}` has a Flat prior, and the data do not pin it down."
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

    chain: NormalChain
    means: Array
    scale_cell: Array
    """For each cell, the cell of the unknown variance that its own variance is a multiple of, or `NONE`."""
    is_loose: Array
    """Whether the rows leave the cell free to take any value."""

    @classmethod
    def joined(cls, parts: Sequence["Solution"]) -> "Solution":
        arrays = side_by_side((part.means, part.scale_cell, part.is_loose) for part in parts)
        return cls(NormalChain.joined([part.chain for part in parts]), *arrays)

    @property
    def loose_cell(self) -> int:
        return int(self.is_loose.any(axis=1).argmax())


class Gaussian:
    """The Normal unknowns of a block, and the rule for its unknown variances if it has any."""

    def __init__(
        self, unknowns: Sequence[Random], statements: Sequence[Random], scales: ConjugateUpdate | None
    ) -> None:
        self.cells, self.scales = Cells(unknowns), scales
        self.match = Matcher(self.cells)
        self._flat = [variable for variable in unknowns if not variable.is_proper]
        self._statements = [v for v in statements if v.is_proper and self.cells.has_any([v.name, *v.parents])]
        self._rows, scopes = [], []
        for statement in self._statements:
            try:
                error = self._error(statement)
                spread = spread_of(statement.distribution.parameters["sigma"], statement.dims, scales)
                self._rows.append((Affine(self.match(error), statement.dims), spread))
            except NoLink:
                raise NotConjugate(statement, self.cells) from None
            scopes.append(self.cells.scopes([error], statement.dims))
        read = np.concatenate([[NONE], *(scope.ravel() for scope in scopes)])
        if len(unread := np.setdiff1d(np.arange(self.cells.count), read)):
            raise self.improper(unread[0])
        self.sparsity = Sparsity.narrowest(self.cells, scopes)
        self._groups = np.concatenate([self.sparsity.group_of_rows(scope) for scope in scopes])
        self.entries = len(self._groups) * (self.sparsity.width + 1)
        if self.entries > _MOST_ENTRIES or self.entries * self.sparsity.width > _MOST_STEPS:
            raise NotApplicable(
                f"the regression on {quoted(self.cells.slices)} is too large: "
                f"{len(self._groups):,} rows by {self.sparsity.width:,} columns."
            )

    def _error(self, statement: Random) -> Expression:
        to_normal, parameters = statement.family.normal_after, statement.distribution.parameters
        if to_normal is None or self.cells.has_any(variables_in(parameters["sigma"])):
            raise NoLink
        if self.scales is not None and self.scales.match(parameters["mu"]).terms:
            raise NoLink
        return to_normal(statement.value) - parameters["mu"]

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

    def solve(self, values: Values, batch: int) -> Solution:
        table, start = np.zeros((self.sparsity.width + 1, len(self._groups), batch)), 0
        weights, reads = [], []
        for statement, (affine, spread) in zip(self._statements, self._rows, strict=True):
            has_form, sigma, scale_cell = spread(values)
            try:
                offset, terms = affine(values)
            except NoLink:
                raise NotConjugate(statement, self.cells) from None
            if not has_form.all():
                raise NotConjugate(statement, self.scales.cells if self.scales else self.cells)
            rows = table[:, start : (start := start + affine.rows)]
            self.design(terms, rows)
            rows[-1] = -offset
            weights.append((1 if statement.counts is None else statement.counts.reshape(-1, 1)) / sigma**2)
            reads += [(statement, scale != 0, cell, scale_cell[:, None]) for scale, cell in terms]
        # A row that is not a number belongs to an impossible state, and must not spoil other groups.
        weight = stacked(weights)
        is_valid = np.isfinite(table).all(axis=0) & np.isfinite(weight)
        if not is_valid.all():
            table, weight = np.where(is_valid, table, 0), np.where(is_valid, weight, 0)
        weight = np.broadcast_to(weight, table.shape[1:])
        chain, unexplained = NormalChain.fit(self.sparsity, table, weight, self._groups)
        is_loose = ~(unexplained > _LEAST_UNEXPLAINED) & is_valid.all(axis=0) & bool(self._flat)
        return Solution(chain, chain.solve() + np.zeros(batch), self._scale_cells(reads, batch), is_loose)

    def improper(self, cell: int) -> Improper:
        owner = self.cells.owner(cell)
        return Improper(owner if owner in self._flat else self._flat[0])

    def _scale_cells(self, reads: list[tuple[Random, Array, Array, Array]], batch: int) -> Array:
        """Conjugacy needs every row that reads a cell to have the same unknown variance."""
        found = np.full((self.cells.count, batch), NONE)
        if self.scales is None:
            return found
        flat = []
        for statement, *arrays in reads:
            is_read, cell, scale_cell, state = np.broadcast_arrays(*arrays, np.arange(batch))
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
