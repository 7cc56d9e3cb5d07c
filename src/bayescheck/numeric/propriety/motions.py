"""What the other unknowns do while Flat cells move. Each way is a change of variables, so any may be used."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from bayescheck.graph import Array, cell_count, shape_of
from bayescheck.model import Model, Random
from bayescheck.model.loops import in_turns
from bayescheck.numeric.evaluate import Values
from bayescheck.numeric.propriety.linear import LinearParts
from bayescheck.numeric.propriety.states import CELLS_AT_ONCE, CellDensities, FlatCells
from bayescheck.numeric.series import outside_loops
from bayescheck.numeric.simulate import draw_variable


@dataclass(frozen=True, eq=False)
class Motion:
    """The unknowns in `redrawn` follow their parents, from fixed noise. The others are held at `state`."""

    model: Model
    cells: FlatCells
    state: Values
    redrawn: tuple[str, ...] = ()

    @cached_property
    def density(self) -> CellDensities:
        noise = {self.model.random[name] for name in self.redrawn}
        return CellDensities([each for each in self.model.factors if each not in noise])

    def may_move(self, variable: Random) -> bool:
        return True

    def may_lead(self, variable: Random) -> bool:
        return True

    def values(self, vector: Array) -> dict[str, Array]:
        values = {**self.state, **self.cells.values(vector)}
        for number, turn in enumerate(in_turns(map(self.model.random.__getitem__, self.redrawn))):
            noise, count = np.random.default_rng(number), vector.shape[-1]
            for variable in outside_loops(turn, values, noise, count):
                values[variable.name] = draw_variable(variable, values, noise, count)
        return values

    def rises(self, vectors: Iterable[Array]) -> list[Array]:
        """The change in the log density from each batch of Flat cells to the next."""
        return [self.density.rise(*pair) for pair in pairwise(self.density(self.values(x)) for x in vectors)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Compensated(Motion):
    """One small variable moves so as to hold its linear predictors, as when group effects are centred."""

    effects: Random

    @cached_property
    def parts(self) -> LinearParts:
        return LinearParts(self.model.factors, [self.effects.name])

    @cached_property
    def density(self) -> CellDensities:
        return CellDensities(self.parts.lifted())

    def may_move(self, variable: Random) -> bool:
        return variable is not self.effects

    def may_lead(self, variable: Random) -> bool:
        scales = {*self.effects.parents, *self.parts.factors}
        return variable.name in scales and not variable.dims

    def rises(self, vectors: Iterable[Array]) -> list[Array]:
        held, heights = self.parts.values(self.state), []
        for vector in vectors:
            solved = [self._solved(self.values(column[:, None]), held) for column in vector.T]
            effects, log_volumes = (np.stack(each, axis=-1) for each in zip(*solved, strict=True))
            values = self.values(vector) | held | {self.effects.name: effects}
            heights.append((self.density(values), log_volumes))
        return [self.density.rise(old[0], new[0]) + new[1] - old[1] for old, new in pairwise(heights)]

    def _solved(self, values: dict[str, Array], held: Values) -> tuple[Array, Array]:
        """The effects that give the predictors `held`, and the log Jacobian, which is NaN if none do."""
        name, shape = self.effects.name, shape_of(self.effects.dims)
        basis = np.eye(cell_count(self.effects.dims)).reshape(*shape, -1)
        design = self.parts.changes(values | {name: basis})
        offsets = self.parts.values(values | {name: np.zeros((*shape, 1))})
        wanted = np.concatenate([(held[key] - offset).ravel() for key, offset in offsets.items()])
        if not (np.isfinite(design).all() and np.isfinite(wanted).all()):
            return np.zeros(shape), np.array(np.nan)
        effects, _, rank, singular = np.linalg.lstsq(design, wanted)
        rounding = 1e-10 * (np.abs(design) @ np.abs(effects) + np.abs(wanted))
        is_met = rank == len(effects) and (np.abs(design @ effects - wanted) <= rounding).all()
        return effects.reshape(shape), np.where(is_met, -np.log(singular).sum(), np.nan)


def motions(model: Model, cells: FlatCells, state: Values) -> Iterator[Motion]:
    yield Motion(model, cells, state)
    latent = [v for v in model.unknowns if v.is_proper and not v.discrete]
    moving = {variable.name for variable in cells.variables}
    for variable in latent:
        if moving.intersection(variable.parents):
            moving.add(variable.name)
    if redrawn := tuple(variable.name for variable in latent if variable.name in moving):
        yield Motion(model, cells, state, redrawn)
    for variable in (*latent, *cells.variables):
        # With more effects than this, their prior falls faster than Flat cells can make up for.
        size = cell_count(variable.dims)
        if size <= cells.count + 1 and variable.node.span == (-np.inf, np.inf):
            motion = Compensated(model, cells, state, effects=variable)
            has_leader = any(motion.may_move(v) and motion.may_lead(v) for v in cells.variables)
            if has_leader and motion.parts.nodes and size * motion.parts.widest <= CELLS_AT_ONCE:
                yield motion
