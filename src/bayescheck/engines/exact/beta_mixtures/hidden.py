"""Sum finite unknowns that are local to a few rows, such as each patient's status, out of those rows.

What is left of each patient is a polynomial in the Beta unknowns. Patients with the same one are of a kind.
"""

from collections.abc import Iterable
from functools import reduce

import numpy as np

from bayescheck.conjugacy.blocks import Group, log_terms
from bayescheck.conjugacy.cells import Cells
from bayescheck.conjugacy.links import NoLink
from bayescheck.conjugacy.rules import BETA
from bayescheck.conjugacy.updates import uses_of, weight_of
from bayescheck.distributions.vectors import draw_positions
from bayescheck.engines.exact.beta_mixtures.polynomials import Expander, Polynomial, TooLarge, alike
from bayescheck.engines.exact.enumeration.colouring import FiniteCells, JointStates, by_colour, colours_for
from bayescheck.engines.exact.enumeration.scopes import distinct_rows, pooled_scopes
from bayescheck.graph import (
    Array,
    Constant,
    Dims,
    Expression,
    cell_count,
    flattened,
    impossible_as_minus_infinity,
    merged_dims,
)
from bayescheck.graph.dependence import NONE, connected_parts, ranks_within
from bayescheck.model import Random
from bayescheck.numeric.evaluate import Values, evaluate
from bayescheck.numeric.rewriting.simplify import Simplifier
from bayescheck.results.marginals import Finite, Marginal

_MOST_STATES = 32
_MOST_COLOURS = 12
_MOST_ROWS_EACH = 100


def trials_of(child: Random, cells: Cells) -> list[tuple[Expression, Expression, Dims]]:
    """The likelihood as probabilities to the power of counts, along dims that start with the plate."""
    uses = uses_of(BETA, child, cells) if cells.has_any(child.parents) else []
    return [
        (p, gain(Constant(1))[0] * weight_of(child) if gain else Constant(0), merged_dims(child.dims, p.dims))
        for p, gain, _ in uses
    ]


class HiddenStates:
    """`forms` holds each kind's polynomial for each hidden state, and `columns` its cell of each colour."""

    def __init__(self, group: Group, shares: Cells) -> None:
        self._shares = shares
        self.cells = cells = FiniteCells(variable for variable in group.unknowns if variable.is_finite)
        self.statements = [v for v in group.statements if cells.has_any([v.name, *v.parents])]
        scopes = [cells.scopes(v.inputs, v.plate) for v in self.statements]
        if any(np.any(scope[:, -1] == NONE) for scope in scopes):
            raise NoLink
        self._patient_of_cell = connected_parts(cells.count, scopes)
        self._patients = int(self._patient_of_cell.max()) + 1
        self._patient_of_row = [self._patient_of_cell[scope[:, -1]] for scope in scopes]
        hidden = pooled_scopes(self._patient_of_row, scopes, self._patients)
        self._states = states = JointStates(cells, hidden, cells.count)
        read = [shares.scopes(v.inputs, v.plate) for v in self.statements]
        pooled = pooled_scopes(self._patient_of_row, read, self._patients)
        if states.batch > _MOST_STATES or not 0 < pooled.shape[1] <= _MOST_COLOURS:
            raise TooLarge
        self._colour = colours_for(distinct_rows(pooled)[0], shares.count)
        each_state = (states.values(cells.slices, place, place + 1) for place in range(states.batch))
        polynomials, logs = zip(*map(self._joint, each_state), strict=True)
        exists = states.merged(map(np.ones_like, states.split(np.empty((len(states.scopes), states.batch)))))
        scales = np.where(exists[states.table_of_row], np.stack(logs, axis=1), -np.inf)
        peak = scales.max(axis=1, keepdims=True, initial=-1e300)
        self.log_constant = float(peak.sum())
        raised = alike(polynomials)
        forms = np.stack([p.coefficients for p in raised], axis=1) * np.exp(scales - peak)[..., None]
        if not np.all(forms >= 0):
            raise NoLink
        columns = by_colour(pooled, self._colour)
        kinds, self._kind = distinct_rows(np.column_stack([columns, forms.reshape(self._patients, -1)]))
        self.columns, self.counts = kinds[:, : columns.shape[1]].astype(np.intp), np.bincount(self._kind)
        self.forms = kinds[:, columns.shape[1] :].reshape(len(kinds), states.batch, *raised[0].shape)

    @np.errstate(all="ignore")
    def _joint(self, values: Values) -> tuple[Polynomial, Array]:
        """For each patient in one hidden state: a polynomial, and the log of the constant in front of it."""
        expand, simplify = Expander(self._shares, self._colour, values), Simplifier()
        point = {**values, **self._shares.split(np.full((self._shares.count, 1), 0.5))}
        factors, logs = [], np.zeros(self._patients)
        for statement, patient in zip(self.statements, self._patient_of_row, strict=True):
            # The constant is whatever the density has beyond the powers of its probabilities.
            constant = flattened(evaluate(log_terms(statement, simplify), point), statement.plate)[:, 0]
            for p, count, dims in trials_of(statement, self._shares):
                chances, counts = (flattened(evaluate(part, point, dims), dims) for part in (p, count))
                repeats = cell_count(dims) // len(patient)
                counts = np.where(np.repeat(constant > -np.inf, repeats)[:, None], counts, 0)
                powers = np.where(counts > 0, counts * np.log(chances), 0)
                constant = constant - powers.reshape(-1, repeats).sum(axis=1)
                rows = expand(p, dims)
                if not np.all(rows.coefficients >= 0):
                    raise NoLink
                factors += self._by_patient(rows.raised(counts), np.repeat(patient, repeats))
            logs += np.bincount(patient, impossible_as_minus_infinity(constant), self._patients)
        return reduce(lambda a, b: (a * b).lowered(), factors), logs

    def _by_patient(self, rows: Polynomial, patient: Array) -> list[Polynomial]:
        """Each patient's first row, then the second and so on, with 1 where there is none."""
        rank = ranks_within(patient)
        if rank.max() >= _MOST_ROWS_EACH:
            raise TooLarge
        rows, one = alike([rows, Polynomial(np.ones((1, 1)), (1,) * len(rows.shape))])
        chosen = np.full((rank.max() + 1, self._patients), len(patient))
        chosen[rank, patient] = np.arange(len(patient))
        tables = np.concatenate([rows.coefficients, one.coefficients])[chosen]
        return [Polynomial(table, rows.shape) for table in tables]

    def marginals(self, chances: Iterable[Array]) -> dict[str, Marginal]:
        """The marginals of the hidden cells, given each kind's posterior probabilities of its states."""
        by_cell = np.array(list(chances))[self._kind[self._patient_of_cell]]
        marginals: dict[str, Marginal] = {}
        for name, own in self.cells.slices.items():
            values = self.cells.variables[name].values
            states = self._states.of_variable(name, np.arange(self._states.batch))
            table = np.einsum("cs,csv->cv", by_cell[own], states[..., None] == np.arange(len(values)))
            marginals[name] = Finite(values, table)
        return marginals

    def draw(self, rng: np.random.Generator, chances: Iterable[Array], count: int) -> dict[str, Array]:
        """Draw the hidden cells, given each kind's probabilities of its states, (draws, states)."""
        places = np.empty((self._patients, count), dtype=np.int8)
        for kind, table in enumerate(chances):
            own = np.flatnonzero(self._kind == kind)
            places[own] = draw_positions(rng, (len(own), count), table)
        draws = {}
        for name, own_cells in self.cells.slices.items():
            states = self._states.of_variable(name, np.arange(self._states.batch)).astype(np.int8)
            chosen = np.take_along_axis(states, places[self._patient_of_cell[own_cells]], 1)
            draws[name] = self.cells.values(name, chosen)
        return draws
