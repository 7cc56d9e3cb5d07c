"""Find a combination of Flat cells that the data does not bound, from the model's linear predictors.

Either it moves no predictor, and the cells are not identified, or it moves each only to the side where the
likelihood levels off, which is separation (Albert and Anderson, 1984).
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayescheck.graph import Array, aligner, cell_count, shape_of, slices, variables_in
from bayescheck.model import Model, Requirement
from bayescheck.numeric.evaluate import Values
from bayescheck.numeric.propriety.linear import LinearParts
from bayescheck.numeric.propriety.states import MOST_WORK, CellDensities, FlatCells, InfiniteMass

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_FAR = (1e60, 1e90)
_ROUNDING = 1e-12
_MOST_CELLS = 2_000
_ROWS_A_ROUND, _MOST_ROUNDS = 200, 30


def endless_direction(model: Model, cells: FlatCells, state: Values) -> InfiniteMass | None:
    if not 1 < cells.count <= _MOST_CELLS:
        return None
    predictors = _Predictors(model, cells, state)
    if not predictors.parts.inputs or cells.count * predictors.parts.widest > 4 * MOST_WORK:
        return None
    design = predictors.design()
    if (direction := _null_direction(design)) is not None:
        return _along(direction, cells, "{} can change together and leave the likelihood as it is")
    direction = _separating_direction(design, predictors.levels_off(1), predictors.levels_off(-1))
    if direction is None or not predictors.levels_off_along(_change(design, direction)):
        return None
    return _along(direction, cells, "the likelihood levels off as {} run off together (separation)")


def _along(direction: Array, cells: FlatCells, reason: str) -> InfiniteMass:
    """The cells that `direction` moves, with their names put into `reason`."""
    moved = np.flatnonzero(np.abs(direction) > 1e-6 * np.abs(direction).max()).tolist()
    return InfiniteMass(moved, reason.format(cells.named(moved)))


def _change(design: "csr_array", direction: Array) -> Array:
    """How each predictor moves, less what is only rounding."""
    change = design @ direction
    return np.where(np.abs(change) > _ROUNDING * abs(design).sum(axis=1) * np.abs(direction).max(), change, 0)


def _null_direction(design: "csr_array") -> Array | None:
    from scipy.linalg import eigh

    direction = eigh((design.T @ design).toarray(), subset_by_index=(0, 0))[1][:, 0]
    return None if _change(design, direction).any() else direction


def _separating_direction(design: "csr_array", may_rise: Array, may_fall: Array) -> Array | None:
    """A linear programme, over only those rows that earlier rounds found in the way."""
    side = may_rise.astype(float) - may_fall
    if not side.any():
        return None
    from scipy.optimize import linprog
    from scipy.sparse import vstack

    limits = vstack([design[np.flatnonzero(~may_rise)], -design[np.flatnonzero(~may_fall)]], format="csr")
    rows = np.unique(np.linspace(0, limits.shape[0] - 1, _ROWS_A_ROUND).astype(int))
    for _ in range(_MOST_ROUNDS):
        found = linprog(-(side @ design), limits[rows], np.zeros(len(rows)), bounds=(-1, 1))
        if not found.success or found.fun > -1e-9:
            return None
        excess = _change(limits, found.x)
        if not (excess > 0).any():
            return np.asarray(found.x)
        rows = np.union1d(rows, np.argsort(-excess)[:_ROWS_A_ROUND])
    return None


class _Predictors:
    """The linear predictors of the Flat cells, with all other unknowns held at `state`, as one vector."""

    def __init__(self, model: Model, cells: FlatCells, state: Values) -> None:
        # The edge of a HalfFlat bounds a direction just as the data do.
        edges = [Requirement(v.node >= 0, v.text, v.place) for v in cells.variables if v.node.span[0] == 0]
        self.parts = LinearParts([*model.factors, *edges], {variable.name for variable in cells.variables})
        self._cells, self._state, self._inputs = cells, state, self.parts.inputs

    def design(self) -> "csr_array":
        """The change in each predictor for a change in each Flat cell, with columns of unit size."""
        from scipy.sparse import csr_array, hstack

        count, blocks = self._cells.count, []
        for part in slices(count, self.parts.widest):
            units = self._cells.values(np.eye(count, part.stop - part.start, -part.start))
            block = np.nan_to_num(self.parts.changes({**self._state, **units}))
            blocks.append(csr_array(block / np.where(block.any(axis=0), np.abs(block).max(axis=0), 1)))
        return hstack(blocks, format="csr")

    def levels_off(self, sign: int) -> Array:
        """For each cell of each predictor, whether the likelihood stays up as it runs off to that side."""
        density, start = self._lifted
        found = []
        for own in self._inputs:
            near, far = (density(start | {own.name: np.full_like(start[own.name], sign * t)}) for t in _FAR)
            stays = np.ones((*shape_of(own.dims), 1), dtype=bool)
            for term, before, after in zip(density.terms, near, far, strict=True):
                if own.name in variables_in(term.expression):
                    others = tuple(axis for axis, dim in enumerate(term.dims) if dim not in own.dims)
                    is_up = (after - before > -1e-9).reshape(*shape_of(term.dims), 1).all(axis=others)
                    stays &= aligner(tuple(dim for dim in term.dims if dim in own.dims), own.dims)(is_up)
            found.append(stays.ravel())
        return np.concatenate(found)

    def levels_off_along(self, change: Array) -> bool:
        density, start = self._lifted
        parts = np.split(change, np.cumsum([cell_count(own.dims) for own in self._inputs])[:-1])
        steps = {
            own.name: x.reshape(start[own.name].shape) for own, x in zip(self._inputs, parts, strict=True)
        }
        near, far = (density(start | {name: start[name] + t * x for name, x in steps.items()}) for t in _FAR)
        return bool(-1e-7 < density.rise(near, far)[0] < np.inf)

    @cached_property
    def _lifted(self) -> tuple[CellDensities, dict[str, Array]]:
        return CellDensities(self.parts.lifted()), {**self._state, **self.parts.values(self._state)}
