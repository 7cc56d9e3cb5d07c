"""Look for modes with many short chains, since four long ones can all miss the same one.

They start from the prior and from what the optimiser found. A pilot's weight is the log of the mass around
it: by Laplace's approximation at a known mode, and elsewhere roughly, from its log density and its volume.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from bayescheck.engines.pymc.modes.laplace import LaplaceApproximation
from bayescheck.engines.pymc.modes.search import MOST_STARTS, log_volume_around, search_modes
from bayescheck.engines.pymc.modes.tempering import Particles, temper
from bayescheck.engines.pymc.modes.weighing import NEGLIGIBLE, weighty_modes
from bayescheck.engines.pymc.sampling.chains import Chain, Sampler
from bayescheck.engines.pymc.sampling.starts import find_starts, spread_out
from bayescheck.engines.pymc.target import Target
from bayescheck.graph import Array
from bayescheck.results.posterior import Mode

MOST_PILOTS, FEWEST_PILOTS = 24, 6
MOST_LEGS = 5
MOST_PEAKS = 3
RUGGED = 5
"""If pilots end in this many separate places, there are probably many more."""
_FOLLOWING_DRAWS = 100
_CONFIRMING_DRAWS, _CONFIRMING_EVALUATIONS = 500, 100_000


@dataclass(frozen=True)
class PilotChains:
    """The pilot chains that ended where there is mass to speak of, heaviest first."""

    chains: list[Chain]
    weights: Array
    evaluations: int
    modes: tuple[Mode, ...]
    """The modes that have real mass, where the optimiser found several."""
    particles: Particles | None
    """Where tempering found the mass, if the density is rugged."""

    def starts(self, count: int) -> list[Array]:
        """Starts as far apart as the pilot chains allow, so that R-hat sees separate modes."""
        return _far_apart(self.chains, count)

    def carried(self, source: Target, target: Target, rng: np.random.Generator) -> "PilotChains":
        """The same pilots for `target`, which differs from `source` only in what it has non-centred."""
        positions = np.hstack([chain.positions for chain in self.chains])
        moved = target.positions_of(source.values_at(positions, rng), positions.shape[1])
        # Only these, because the way through the values may lose the digits of the others.
        for name in target.non_centred:
            positions[target.coordinates[name]] = moved[target.coordinates[name]]
        parts = np.split(positions, np.cumsum([chain.positions.shape[1] for chain in self.chains])[:-1], 1)
        chains = [replace(chain, positions=x) for chain, x in zip(self.chains, parts, strict=True)]
        return replace(self, chains=chains, particles=None)

    def unvisited(
        self, lowest: Array, highest: Array, sampler: Sampler, rng: np.random.Generator
    ) -> int | None:
        """A coordinate along which some heavy pilot lies wholly outside the given range, and stays there."""

        def outside(chain: Chain) -> Array:
            return (chain.positions.min(axis=1) > highest) | (chain.positions.max(axis=1) < lowest)

        for chain, weight in zip(self.chains, self.weights, strict=True):
            if weight > self.weights[0] - NEGLIGIBLE / 2 and outside(chain).any():
                # A pilot chain is so short that it may have been on its way to the others.
                end = chain.positions[:, -1]
                (longer,) = sampler.run([end], _CONFIRMING_DRAWS, _CONFIRMING_EVALUATIONS, rng)
                if (is_outside := outside(longer or chain)).any():
                    return int(is_outside.argmax())
        return None


def run_pilots(sampler: Sampler, rng: np.random.Generator) -> PilotChains | None:
    """Run a pilot chain from each start and each mode. None if the sampler can move from none."""
    target = sampler.target
    count = int(np.clip(300_000 // (target.cost + 10 * target.size**1.5), FEWEST_PILOTS, MOST_PILOTS))
    starts = find_starts(target, count, rng)
    trips = _Trips(sampler, rng)
    trips.pilots(starts.T)
    particles = temper(target, rng) if _is_rugged(target, trips.heaviest_first()) else None
    if particles is not None:
        trips.pilots(particles.representatives)
    if trips.weights:
        starts = np.transpose(_far_apart(trips.heaviest_first(), MOST_STARTS))
    found = search_modes(target, starts, rng)
    modes = weighty_modes(target, found.modes, rng)
    trips.pilots(found.leads)
    visited = list(modes) or found.modes[:1]
    origins = dict(zip(trips.pilots(map(_beside, visited)), visited, strict=True))
    for pilot in trips.pilots(map(_beside, found.peaks[:MOST_PEAKS])):
        trips.follow(pilot)
    pilots = []
    for chain, weight in trips.weights.items():
        home = _mode_of(chain, found.modes, origins.get(chain))
        pilots.append((weight if home is None else home.log_mass, chain, home))
    if not pilots:
        return None
    pilots.sort(key=lambda pilot: -pilot[0])
    # The rough weights' own noise grows with the number of coordinates.
    least = pilots[0][0] - NEGLIGIBLE - np.sqrt(target.size)
    if modes and found.modes[0].log_mass < least:
        modes = {}
    weights, chains, _ = zip(*(s for s in pilots if s[0] >= least or s[2] in modes), strict=True)
    spent = found.evaluations + trips.evaluations
    return PilotChains(list(chains), np.array(weights), spent, tuple(modes.values()), particles)


def _is_rugged(target: Target, chains: list[Chain]) -> bool:
    apart: list[Chain] = []
    for chain in chains:
        if len(apart) < RUGGED and all(_are_apart(target, chain, other) for other in apart):
            apart.append(chain)
    return len(apart) == RUGGED


def _are_apart(target: Target, *pair: Chain) -> bool:
    """Whether two chains lie further apart than they range, with a valley between them. A ridge has none."""
    first, second = (chain.positions[:, -1] for chain in pair)
    if (abs(first - second) <= sum(np.ptp(chain.positions, axis=1) for chain in pair)).all():
        return False
    lowest = min(chain.stats["lp"].min() for chain in pair)
    return not all(target.function(first + share * (second - first))[0] > lowest for share in (0.3, 0.5, 0.7))


def _far_apart(chains: list[Chain], count: int) -> list[Array]:
    """Late positions of the first chain, and of those that lie furthest from it and from one another."""
    centres = np.transpose([np.median(chain.positions, axis=1) for chain in chains])
    width = np.median([chain.positions.std(axis=1) for chain in chains], axis=0)
    chosen = spread_out(centres / width[:, None], 0, count)
    return [chains[index].positions[:, -1 - 5 * turn] for turn, index in enumerate(chosen)]


class _Trips:
    """The pilot chains that have settled so far, each with its rough weight."""

    def __init__(self, sampler: Sampler, rng: np.random.Generator) -> None:
        self.sampler, self.rng = sampler, rng
        self.weights: dict[Chain, float] = {}
        self.evaluations = 0

    def heaviest_first(self) -> list[Chain]:
        return sorted(self.weights, key=lambda chain: -self.weights[chain])

    def pilots(self, starts: Iterable[Array]) -> list[Chain | None]:
        """From each start, run short legs until the density stops rising, and keep the last."""
        pending, last = dict(enumerate(starts)), dict[int, Chain | None]()
        for _ in range(MOST_LEGS):
            legs = dict(zip(pending, self.sampler.pilots(list(pending.values()), self.rng), strict=True))
            self.evaluations += sum(leg.evaluations for leg in legs.values() if leg)
            pending = {at: leg.positions[:, -1] for at, leg in legs.items() if leg and _is_climbing(leg)}
            last |= legs
        return list(map(self._kept, last.values()))

    def follow(self, pilot: Chain | None) -> None:
        """Go on from a pilot that seems light, since on a ridge it may have stopped short of the mass."""
        if pilot is None or self.weights[pilot] > max(self.weights.values()) - NEGLIGIBLE / 2:
            return
        end = pilot.positions[:, -1]
        (chain,) = self.sampler.run([end], _FOLLOWING_DRAWS, _CONFIRMING_EVALUATIONS, self.rng)
        if chain is not None and chain.positions.shape[1] > 5 * MOST_STARTS:
            self.evaluations += chain.evaluations
            self._kept(chain)

    def _kept(self, chain: Chain | None) -> Chain | None:
        if chain is None or not np.isfinite(weight := _rough_log_mass(self.sampler.target, chain)):
            return None
        self.weights[chain] = weight
        return chain


def _beside(mode: LaplaceApproximation) -> Array:
    """NUTS cannot start at the peak itself, where the gradient is zero."""
    return mode.position + 0.1 * mode.optimum.scales


def _mode_of(
    chain: Chain, modes: list[LaplaceApproximation], origin: LaplaceApproximation | None
) -> LaplaceApproximation | None:
    """The mode that the chain lies in, or else the one that it set out from."""
    centre = np.median(chain.positions, axis=1)
    nearest = min(modes, key=lambda mode: mode.distance(centre), default=None)
    is_inside = nearest is not None and nearest.distance(centre) < 3 + np.sqrt(len(centre))
    return nearest if is_inside else origin


def _rough_log_mass(target: Target, chain: Chain) -> float:
    """The mean log density, plus the entropy of a Normal that fills the chain's volume.

    The spread overstates that volume on a ridge, and the curvature where the density is flat.
    """
    volume = np.log(chain.positions.std(axis=1)).sum()
    if np.isfinite(volume) and not target.rough:
        volume = np.fmin(volume, log_volume_around(target, chain.positions))
    return float(chain.stats["lp"].mean() + volume + target.size * (1 + np.log(2 * np.pi)) / 2)


def _is_climbing(chain: Chain) -> bool:
    """Whether the log density still rises by more than it would wander near a mode."""
    early, late = np.array_split(chain.stats["lp"], 2)
    return bool(late.mean() - early.mean() > 2 + np.sqrt(len(chain.positions)))
