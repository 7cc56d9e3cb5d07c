"""Search for modes with an optimiser, from the prior's side and from the likelihood's.

Data far from the prior can give two modes: one near the prior, where a wide scale or a heavy tail explains
the data away, and one near the data. Chains that start from the prior find only the first.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, permutations

import numpy as np

from bayescheck.engines.pymc.modes.laplace import LaplaceApproximation
from bayescheck.engines.pymc.modes.optimisation import Density, Optimum, log_volume, maximise
from bayescheck.engines.pymc.modes.weighing import NEGLIGIBLE
from bayescheck.engines.pymc.sampling.starts import find_starts
from bayescheck.engines.pymc.target import Target
from bayescheck.engines.pymc.translation.gradients import SLIGHT_FORCE
from bayescheck.graph import Array, shape_of, variables_in

MOST_STARTS = 4
"""How many starts the optimiser gets from the prior's side, and from the data's."""
MOST_MEASURED_SINGLY = 12
"""With more coordinates, the curvature is measured for all the cells of a variable at once."""
MOST_RIVALS = 4
MOST_PASSES = 3
MOST_WORK = 10**9
"""Once this many cells have been computed, no more blocks are tried."""
RIVAL = 25
"""A mode that differs from the heaviest in one block is weighed if it seems within this, in logs."""
MOST_MODES, MOST_CLIMBS = 24, 1_000
"""Past either, a search for every mode is given up."""
_BATCH = 60


@dataclass(frozen=True)
class Findings:
    modes: list[LaplaceApproximation]
    """Heaviest first."""
    peaks: list[LaplaceApproximation]
    """Maxima that Laplace's approximation does not describe, and whose mass may lie some way off."""
    leads: list[Array]
    """Positions that suit the data but lead to no smooth maximum, so that only a chain can weigh them."""
    evaluations: int


def search_modes(target: Target, starts: Array, rng: np.random.Generator) -> Findings:
    """`starts` are positions of positive density, (size, count), of which the first few are used."""
    search = _ModeSearch(target)
    count = MOST_STARTS if target.cost < 100_000 else 2
    chosen = list(starts.T[:count])
    if not (target.model.observed and search.groups(1)):
        return Findings([], [], [], 0)
    for start in chosen:
        search.climb(start)
    leads = []
    for index, start in enumerate(chosen):
        for position in search.fitted_to_data(search.on_data_scale(start, rng) if index % 2 else start):
            if search.climb(position) is None:
                leads.append(position)
    for _ in range(MOST_PASSES):
        if len(search.optima) < 2:
            break
        best = search.optima[0]
        leads += [position for position in search.recombined() if search.climb(position) is None]
        if search.optima[0] is best:
            break
    leads = [position for position in leads if np.isfinite(search.posterior(position)[0])]
    modes = [mode for mode in search.modes if mode.is_faithful(search.posterior, rng)]
    return Findings(modes, [peak for peak in search.modes if peak not in modes], leads, search.evaluations)


def every_mode(target: Target, known: Array, rng: np.random.Generator) -> list[LaplaceApproximation] | None:
    """All the modes, heaviest first. Some lie above the `known` positions, (size, count).

    The search ends when neither a batch of fresh starts nor any cross of two modes leads to a new one. None
    if new ones keep turning up, or if a heavy one is far from Normal: a random walk could miss a funnel.
    """
    search, climbs, crossed = _ModeSearch(target), 0, set()
    for start in known.T:
        search.climb(start)
    while True:
        count = len(search.modes)
        starts = list(find_starts(target, _BATCH, rng).T)
        for start in starts[:MOST_STARTS]:
            starts += search.fitted_to_data(search.on_data_scale(start, rng))
        pairs = [pair for pair in permutations(search.modes, 2) if pair not in crossed]
        crossed.update(pairs)
        for start in chain(starts, *(search.crosses(*pair) for pair in pairs)):
            search.climb(start)
            climbs += 1
            if len(search.modes) > MOST_MODES or climbs > MOST_CLIMBS:
                return None
        if len(search.modes) == count:
            heavy = [mode for mode in search.modes if mode.log_mass > search.modes[0].log_mass - NEGLIGIBLE]
            return search.modes if all(mode.is_faithful(search.posterior, rng) for mode in heavy) else None


def log_volume_around(target: Target, positions: Array) -> float:
    """The log of the volume that the curvature gives to a chain's draws, (size, count), at three of them."""
    search, spread = _ModeSearch(target), positions.std(axis=1)
    chosen = positions.T[np.linspace(0, positions.shape[1] - 1, 3).astype(int)]
    return float(np.median([log_volume(search.posterior, x, spread, search.groups(1)) for x in chosen]))


class _ModeSearch:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.modes: list[LaplaceApproximation] = []
        self.optima: list[Optimum] = []
        """Where each climb ended, at a mode or not, heaviest first."""
        self.evaluations = 0
        self.posterior = self.density(target.height)

    def density(self, levels: int) -> Density:
        """The likelihood, times the priors of the lowest `levels` of the hierarchy."""
        function = self.target.compiled
        weights = (np.arange(self.target.height) < levels).astype(float)

        def evaluated(position: Array) -> tuple[float, Array]:
            self.evaluations += 1
            log_density, gradient, *_ = function(weights, np.ascontiguousarray(position))
            return float(log_density), np.where(gradient == SLIGHT_FORCE, 0, gradient)

        return evaluated

    def groups(self, level: int) -> list[Array]:
        """The coordinates at or above a level of the hierarchy that a gradient can move."""
        target = self.target
        groups = [
            index.ravel()
            for name, index in target.coordinates.items()
            if target.levels[name] >= level and name not in target.rough and index.size
        ]
        if target.size <= MOST_MEASURED_SINGLY:
            return [cell for group in groups for cell in group[:, None]]
        return groups

    def climb(self, start: Array) -> LaplaceApproximation | None:
        """The mode above `start`, which is added to those known."""
        if self.target.rough:
            return None
        optimum = maximise(self.posterior, start, self.groups(1))
        for known in self.modes:
            if known.distance(optimum.position) < 1:
                return known
        if np.isfinite(optimum.rough_log_mass):
            self.optima = sorted([*self.optima, optimum], key=lambda optimum: -optimum.rough_log_mass)
        if (mode := LaplaceApproximation.at(optimum, self.posterior)) is not None:
            self.modes = sorted([*self.modes, mode], key=lambda mode: -mode.log_mass)
        return mode

    def fitted_to_data(self, position: Array) -> Iterator[Array]:
        """The maximum of the likelihood, and then with each level of a hierarchy fitted to the one below."""
        for level in range(self.target.height):
            if groups := self.groups(level + 1):
                position = maximise(self.density(level), position, groups).position
                yield position

    def on_data_scale(self, start: Array, rng: np.random.Generator) -> Array:
        """`start`, with each unbounded unknown at a value observed of a variable that depends on it."""
        target, position = self.target, start.copy()
        for data in target.model.observed:
            assert data.observed is not None
            for variable in target.sampled:
                if (
                    variable.name in data.parents
                    and np.isinf(variable.node.span).all()
                    and data.observed.size
                ):
                    index = target.coordinates[variable.name]
                    position[index] = rng.choice(data.observed.ravel(), index.shape)
        return position if np.isfinite(self.posterior(position)[0]) else start

    def recombined(self) -> list[Array]:
        """The heaviest optimum with each block that gains by it taken from another, and its nearest rivals.

        Each of n cells may have two modes of its own, and no set of starts would reach all 2^n.
        """
        best, *others = self.optima
        combined, gained = best.position.copy(), np.zeros(self.target.size)
        rivals: dict[int, tuple[float, Array]] = {}
        for other in others:
            differs = abs(other.position - best.position) > np.minimum(best.scales, other.scales)
            for index, block in enumerate(self.blocks):
                if not differs[block].any() or self.evaluations * self.target.cost > MOST_WORK:
                    continue
                trial = best.position.copy()
                trial[block] = other.position[block]
                gain = self.posterior(trial)[0] - best.log_density
                gain += np.log(other.scales[block] / best.scales[block]).sum()
                if gain > gained[block].max():
                    combined[block], gained[block] = other.position[block], gain
                if -RIVAL < gain < RIVAL and index not in rivals and self._has_valley(best.position, trial):
                    rivals[index] = (abs(gain), trial)
        nearest = [trial for _, trial in sorted(rivals.values(), key=lambda rival: rival[0])[:MOST_RIVALS]]
        return [combined, *nearest] if gained.any() else nearest

    def crosses(self, base: LaplaceApproximation, donor: LaplaceApproximation) -> Iterator[Array]:
        """`base` with one block or coordinate from `donor`, wherever that is not at a known mode."""
        if base.log_mass < self.modes[0].log_mass - RIVAL:
            return
        for block in [*self.blocks, *range(self.target.size)]:
            trial = base.position.copy()
            trial[block] = donor.position[block]
            if all(mode.distance(trial) > 1 for mode in self.modes):
                yield trial

    def _has_valley(self, start: Array, end: Array) -> bool:
        """Whether the density falls and then rises again along the line between two positions."""
        slopes = np.diff([self.posterior(point)[0] for point in np.linspace(start, end, 9)])
        return bool((np.logical_or.accumulate(slopes < 0) & (slopes > 0)).any())

    @cached_property
    def blocks(self) -> list[Array]:
        """Sets of coordinates that may change mode together: a plate's cell, or an independent part."""
        target = self.target
        blocks = [
            np.concatenate([target.coordinates[name].ravel() for name in sorted(names)])
            for part in _independent_parts(target)
            if (names := part & target.coordinates.keys())
        ]
        for plate in dict.fromkeys(variable.plate for variable in target.sampled if variable.plate):
            by_cell = [
                np.moveaxis(
                    target.coordinates[v.name], [v.plate.index(dim) for dim in plate], range(len(plate))
                ).reshape(np.prod(shape_of(plate)), -1)
                for v in target.sampled
                if set(plate) <= set(v.plate)
            ]
            blocks.extend(np.concatenate(by_cell, axis=1))
        return blocks


def _independent_parts(target: Target) -> list[set[str]]:
    """The names of the unknowns, in sets that no statement joins."""
    model = target.model
    unknowns = {variable.name for variable in model.unknowns}
    scopes = [{v.name, *v.parents} for v in (*model.unknowns, *model.observed)]
    scopes += [set(variables_in(requirement.condition)) for requirement in model.requirements]
    parts: list[set[str]] = []
    for scope in (scope & unknowns for scope in scopes):
        joined = scope.union(*(part for part in parts if part & scope))
        parts = [*(part for part in parts if not part & scope), joined]
    return parts
