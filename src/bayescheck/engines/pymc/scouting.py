"""Look for modes with many short chains, since four long ones can all miss the same one.

A scout's weight is a rough log of the mass around it: its mean log density plus the log of its spread.
"""

from dataclasses import dataclass

import numpy as np

from bayescheck.engines.pymc.chains import Chain, Sampler
from bayescheck.engines.pymc.starts import find_starts, spread_out
from bayescheck.expressions import Array

MOST_SCOUTS, FEWEST_SCOUTS = 24, 6
MOST_LEGS = 5
NEGLIGIBLE = 10
"""A mode lighter than the heaviest by this much, in logs, is passed over."""
_CONFIRMING_DRAWS, _CONFIRMING_EVALUATIONS = 500, 100_000


@dataclass(frozen=True)
class Scouts:
    """Those that ended where there is mass to speak of, heaviest first."""

    chains: list[Chain]
    weights: Array
    evaluations: int

    def starts(self, count: int) -> list[Array]:
        """Starts as far apart as the scouts allow, so that R-hat sees separate modes."""
        centres = np.transpose([np.median(chain.positions, axis=1) for chain in self.chains])
        width = np.median([chain.positions.std(axis=1) for chain in self.chains], axis=0)
        chosen = spread_out(centres / width[:, None], 0, count)
        return [self.chains[index].positions[:, -1 - 5 * turn] for turn, index in enumerate(chosen)]

    def unvisited(
        self, lowest: Array, highest: Array, sampler: Sampler, rng: np.random.Generator
    ) -> int | None:
        """A coordinate along which some heavy scout lies wholly outside the given range, and stays there."""

        def outside(chain: Chain) -> Array:
            return (chain.positions.min(axis=1) > highest) | (chain.positions.max(axis=1) < lowest)

        for chain, weight in zip(self.chains, self.weights, strict=True):
            if weight > self.weights[0] - NEGLIGIBLE / 2 and outside(chain).any():
                # A scout is so short that it may have been on its way to the others.
                longer = sampler.run(chain.positions[:, -1], _CONFIRMING_DRAWS, _CONFIRMING_EVALUATIONS, rng)
                if (is_outside := outside(longer or chain)).any():
                    return int(is_outside.argmax())
        return None


def send_scouts(sampler: Sampler, rng: np.random.Generator) -> Scouts | None:
    """None if the sampler can move from no start."""
    target = sampler.target
    count = int(np.clip(300_000 // (target.cost + 10 * target.size**1.5), FEWEST_SCOUTS, MOST_SCOUTS))
    chains, spent = [], 0
    for start in find_starts(target, count, rng).T:
        for _ in range(MOST_LEGS):
            if (chain := sampler.scout(start, rng)) is None:
                break
            spent, start = spent + chain.evaluations, chain.positions[:, -1]
            if not _is_climbing(chain):
                break
        if chain is not None and np.isfinite(_weight(chain)):
            chains.append(chain)
    if not chains:
        return None
    chains.sort(key=_weight, reverse=True)
    weights = np.array([_weight(chain) for chain in chains])
    # The weights' own noise grows with the number of coordinates.
    count = int((weights >= weights[0] - NEGLIGIBLE - np.sqrt(target.size)).sum())
    return Scouts(chains[:count], weights[:count], spent)


def _weight(chain: Chain) -> float:
    return float(chain.stats["lp"].mean() + np.log(chain.positions.std(axis=1)).sum())


def _is_climbing(chain: Chain) -> bool:
    """Whether the log density still rises by more than it would wander near a mode."""
    early, late = np.array_split(chain.stats["lp"], 2)
    return bool(late.mean() - early.mean() > 2 + np.sqrt(len(chain.positions)))
