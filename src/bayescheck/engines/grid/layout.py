"""Which unknowns go on the grid, which are listed state by state, and which are integrated out beforehand."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from bayescheck.conjugacy.blocks import ConjugateBlock, find_blocks, is_normal
from bayescheck.distributions.constraints import Increasing, Interval, Simplex, Vectors
from bayescheck.distributions.multivariate import MISSING_CELLS
from bayescheck.engines.grid.branches import change_points
from bayescheck.errors import NotApplicable, quoted
from bayescheck.graph import cell_count
from bayescheck.model import Model, Random
from bayescheck.numeric.memberships import Memberships, find_memberships

MOST_AXES = 3
_MOST_STATES = {0: 1_000_000, 1: 5_000, 2: 256, 3: 8}
_FEW_STATES = {1: 5_000, 2: 32, 3: 1}
_FEW_CONJUGATE_CELLS = 100
_MOST_VARIABLES = 100


@dataclass(frozen=True)
class Layout:
    model: Model
    continuous: tuple[Random, ...]
    finite: tuple[Random, ...]
    blocks: tuple[ConjugateBlock, ...] = ()
    memberships: Memberships | None = None

    @property
    def names(self) -> str:
        return quoted(self.continuous)

    @property
    def size(self) -> int:
        return sum(map(axis_count, self.continuous))

    @property
    def states(self) -> float:
        return math.exp(min(sum(cell_count(v.dims) * math.log(v.value_count) for v in self.finite), 700))

    @property
    def is_within_limits(self) -> bool:
        if not all(map(_fits_on_axes, self.continuous)):
            return False
        return self.size <= MOST_AXES and round(self.states) <= _MOST_STATES[self.size]

    @property
    def is_quick(self) -> bool:
        if self.size > 1 and self.continuous[0].name in change_points(self.model.observed):
            return False
        if round(self.states) > _FEW_STATES[self.size] or (self.blocks and self.size == MOST_AXES):
            return False
        return self.size == 1 or sum(block.width for block in self.blocks) <= _FEW_CONJUGATE_CELLS


def axis_count(variable: Random) -> int:
    return cell_count(variable.plate) * variable.support.free_coordinates


def _fits_on_axes(variable: Random) -> bool:
    return type(variable.support) in (Interval, Vectors, Increasing, Simplex)


def direct_layout(model: Model, unknowns: Sequence[Random]) -> Layout:
    """The layout that integrates nothing out beforehand."""
    finite = tuple(variable for variable in unknowns if variable.discrete)
    for variable in unknowns:
        if variable.discrete and not variable.is_finite:
            raise NotApplicable(f"`{variable.name}` is discrete and has no upper bound.")
        if not (variable.discrete or _fits_on_axes(variable) or is_normal(variable)):
            raise _off_the_axes(variable)
    # Many jumps cost least on an outer line, so those unknowns come first.
    first = change_points(model.observed)
    continuous = sorted((v for v in unknowns if not v.discrete), key=lambda v: v.name not in first)
    return Layout(model, tuple(continuous), finite)


def layouts(model: Model) -> list[Layout]:
    """The layout that leans least on conjugacy and, in case that fails, the one that leans most."""
    direct = direct_layout(model, unknowns_or_priors(model))
    if not direct.continuous:
        raise NotApplicable("the model has no continuous unknown to lay a grid over.")
    if direct.size > MOST_AXES and len(direct.continuous) > _MOST_VARIABLES:
        raise _too_many_axes(direct)
    reductions = list(_reductions(direct))
    usable = [layout for layout in reductions if layout.size and layout.is_within_limits]
    if not usable:
        raise _obstacle(reductions)
    first = next((layout for layout in usable if layout.is_quick), usable[-1])
    return [first] if first is usable[-1] else [first, usable[-1]]


def _reductions(direct: Layout) -> Iterator[Layout]:
    yield direct
    # A prediction on the grid is in none of the sums, so its parents must stay.
    laid = (v for v in (*direct.continuous, *direct.finite) if v not in direct.model.unknowns)
    needed = {parent for variable in laid for parent in variable.parents}
    memberships = find_memberships(direct.model, direct.finite)
    if memberships and needed.isdisjoint(variable.name for variable in memberships.variables):
        finite = tuple(variable for variable in direct.finite if variable not in memberships.variables)
        yield replace(direct, finite=finite, memberships=memberships)
    # The largest first; among equals, children before their parents.
    by_size = sorted(direct.continuous, key=axis_count)[::-1]
    steps = list(_integrated_in_turn(direct, by_size))
    # One precision, if taken early, shuts out all the coefficients beside it.
    normals_first = sorted(by_size, key=lambda variable: not is_normal(variable))
    last = steps[-1] if steps else direct
    if last.size > 1 and normals_first != by_size and any(map(is_normal, last.continuous)):
        others = list(_integrated_in_turn(direct, normals_first))
        steps = others if others and others[-1].size < last.size else steps
    yield from steps


def _integrated_in_turn(direct: Layout, order: Iterable[Random]) -> Iterator[Layout]:
    integrated: list[str] = []
    for variable in order:
        try:
            blocks = find_blocks(direct.model, [*integrated, variable.name])
        except NotApplicable:
            if axis_count(variable) > MOST_AXES:
                return
            continue
        if variable in direct.model.unknowns:
            integrated.append(variable.name)
            continuous = tuple(other for other in direct.continuous if other.name not in integrated)
            yield replace(direct, continuous=continuous, blocks=tuple(blocks))


def _obstacle(reductions: list[Layout]) -> NotApplicable:
    last = next(layout for layout in reversed(reductions) if layout.size)
    if unfit := [variable for variable in last.continuous if not _fits_on_axes(variable)]:
        return _off_the_axes(unfit[0])
    if last.size <= MOST_AXES:
        return NotApplicable(
            f"{quoted(last.finite)} can take {last.states:.3g} states, too many to lay a grid "
            f"over {last.names} for each."
        )
    if not reductions[-1].size:
        return NotApplicable(
            f"{last.names} has too many cells for a grid, and conjugacy leaves nothing for one."
        )
    return _too_many_axes(last)


def _off_the_axes(variable: Random) -> NotApplicable:
    return NotApplicable(f"the values that `{variable.text}` allows do not lie along the axes of a grid.")


def _too_many_axes(layout: Layout) -> NotApplicable:
    return NotApplicable(
        f"{layout.size:,} continuous unknowns are left after conjugacy ({layout.names}), "
        f"and a grid takes {MOST_AXES} at most."
    )


def unknowns_or_priors(model: Model) -> list[Random]:
    """Where no data bears on any continuous variable, the grid is laid over the first few priors instead."""
    if not all(variable.discrete for variable in model.unknowns):
        return list(model.unknowns)
    names, room = {variable.name for variable in model.unknowns}, MOST_AXES
    for variable in model.predicted:
        has_density = variable.is_proper and variable.family is not MISSING_CELLS
        if not (has_density and _fits_on_axes(variable)) or axis_count(variable) > room:
            continue
        above = [model.random[name] for name in model.ancestors(variable.parents)]
        if all(parent.is_finite for parent in above):
            names |= model.ancestors([variable.name])
            room -= axis_count(variable)
    return [variable for variable in model.unobserved if variable.name in names]
