"""One number of a posterior, such as `theta` or `rate[A]`, and the choice of which to show."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescheck.errors import BadInput, did_you_mean, listing
from bayescheck.graph import Array, cell_count
from bayescheck.model import Derived, Random
from bayescheck.report.order import shown_cells
from bayescheck.results.figures import cell_keys
from bayescheck.results.fit import Fit
from bayescheck.results.marginals import Marginal

MOST_PANELS = 6
_MOST_PANELS_ASKED = 24
LARGEST_PLATE_IN_PANELS = 4
# A marginal is evaluated in all its cells at once, which is too much work for one cell of a large plate.
_MOST_CELLS_EVALUATED = 64


@dataclass(frozen=True)
class Cell:
    fit: Fit
    name: str
    index: int
    key: str

    @property
    def variable(self) -> Random | Derived:
        return self.fit.prepared.reported[self.name]

    @property
    def size(self) -> int:
        """How many cells the variable has."""
        return size_of(self.fit, self.name)

    @cached_property
    def draws(self) -> Array:
        return self.within(self.fit.posterior.draws.values[self.name])

    @property
    def marginal(self) -> Marginal | None:
        return self.fit.posterior.marginals.get(self.name) if self.size <= _MOST_CELLS_EVALUATED else None

    @property
    def form(self) -> str:
        """The posterior's name, such as "Beta(8, 4)", if it has one."""
        marginal = self.fit.posterior.marginals.get(self.name)
        forms = None if marginal is None else marginal.forms()
        return forms[self.index] if forms else ""

    def within(self, values: Array) -> Array:
        """This cell's part of an array shaped by the variable's dims and a batch axis."""
        return np.asarray(values.reshape(-1, values.shape[-1])[self.index], dtype=float)


def in_fits(cells: Iterable[Cell], fits: Sequence[Fit]) -> list[Cell]:
    """The same cells in other fits of the model, as far as those have them."""
    return [
        replace(cell, fit=fit)
        for cell in cells
        for fit in fits
        if cell.name in fit.posterior.draws.values and size_of(fit, cell.name) == cell.size
    ]


def cells_of(fit: Fit, name: str) -> list[Cell]:
    keys = cell_keys(name, fit.prepared.reported[name].dims)
    return [Cell(fit, name, index, keys[index]) for index in shown_cells(fit, name).tolist()]


def leading_names(fit: Fit) -> list[str]:
    """The variables with draws, those of most interest first: unknowns, then derived, then predicted."""
    roles = fit.roles
    ranked = [*roles["unknown"], *roles["derived"], *roles["predicted"]]
    if not roles["unknown"]:
        ranked = list(fit.prepared.reported)
    return [name for name in ranked if name in fit.posterior.draws.values]


def size_of(fit: Fit, name: str) -> int:
    return cell_count(fit.prepared.reported[name].dims)


def choose_cells(fit: Fit, names: Sequence[str] | None = None, most: int = MOST_PANELS) -> list[Cell]:
    """The cells that the user named, or else the first of those that are of most interest."""
    if names is None:
        return (small_cells(fit) or first_cells(fit, leading_names(fit)))[:most]
    cells = [cell for name in names for cell in named_cells(fit, name)]
    if not 0 < len(cells) <= _MOST_PANELS_ASKED:
        raise BadInput(
            f"that makes {len(cells):,} panels, and a figure takes from 1 to {_MOST_PANELS_ASKED}.",
            hint="Name single cells, such as `rate[A]`, or use the forest plot.",
        )
    return cells


def small_cells(fit: Fit) -> list[Cell]:
    """The cells of single numbers and small plates. Predictions count only where nothing is inferred."""
    passed_over = fit.roles["predicted"] if fit.prepared.unknowns else []
    names = [name for name in leading_names(fit) if name not in passed_over]
    small = [name for name in names if size_of(fit, name) <= LARGEST_PLATE_IN_PANELS]
    unknowns = sum(size_of(fit, name) for name in small if name in fit.prepared.random)
    # A derived plate is shown whole or not at all.
    kept = [n for n in small if n in fit.prepared.random or unknowns + size_of(fit, n) <= MOST_PANELS]
    return [cell for name in kept for cell in cells_of(fit, name)]


def first_cells(fit: Fit, names: Iterable[str]) -> list[Cell]:
    cells = [cell for name in names for cell in cells_of(fit, name)[:MOST_PANELS]]
    if not cells:
        raise BadInput("every variable of this model is observed or constant, so there is nothing to plot.")
    return cells


def named_cells(fit: Fit, name: str) -> list[Cell]:
    """All the cells of `rate`, or the one cell `rate[A]`."""
    known, variable = leading_names(fit), name.partition("[")[0]
    if variable not in known:
        hint = did_you_mean(variable, known, f"It has {listing(known)}.")
        raise BadInput(f"the posterior has no `{variable}`.", hint=hint)
    if name == variable:
        return cells_of(fit, name)
    keys = cell_keys(variable, fit.prepared.reported[variable].dims)
    if name not in keys:
        hint = did_you_mean(name, keys, f"It has {listing(keys)}.")
        raise BadInput(f"the posterior has no `{name}`.", hint=hint)
    return [Cell(fit, variable, keys.index(name), name)]
