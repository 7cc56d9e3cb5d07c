"""Run four chains in rounds, until they have the effective draws wanted or plainly never will."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from bayescheck.engines.pymc import most_effective_draws
from bayescheck.engines.pymc.modes.pilots import PilotChains
from bayescheck.engines.pymc.sampling.chains import Chain, Sampler
from bayescheck.engines.pymc.sampling.diagnostics import MOST_RHAT, Convergence, mixing
from bayescheck.engines.pymc.underflow import digits_of_unknown, has_lost_digits, is_positive
from bayescheck.graph import Array, slices
from bayescheck.results.posterior import MOST_CELLS_DRAWN, Settings

CHAINS = 4
FIRST_DRAWS = 1_000
FEWEST_JUDGED = 20
MOST_GROWTH = 10
MANY_CELLS = 50
HOPELESS_NEED = 10
"""A run whose first round shows that it needs this many budgets is not worth going on with."""
WORK = 10**10
"""The budget for 10,000 effective draws, in cells computed: about three minutes."""
FEWEST_EVALUATIONS = 250_000
MOST_DIVERGING = 1 / 2_000


def end_to_end(by_chain: dict[str, Array]) -> dict[str, Array]:
    return {name: x.reshape(*x.shape[:-2], x.shape[-2] * x.shape[-1]) for name, x in by_chain.items()}


@dataclass
class Run:
    """The draws of one sampler so far. Arrays end with (chains, draws)."""

    sampler: Sampler
    pilots: PilotChains
    settings: Settings
    values: dict[str, Array] = field(default_factory=dict)
    raw: dict[str, Array] = field(default_factory=dict)
    """The coordinates of the positive unknowns, which keep digits that their values may lose."""
    digits: dict[str, Array] = field(default_factory=dict)
    """The log or logit of those that have lost some."""
    stats: dict[str, Array] = field(default_factory=dict)
    thinning: int = 1
    drawn: int = 0
    """The draws made by each chain, before thinning."""
    divergences: int = 0
    mixing: Convergence = field(init=False)
    latest: Array = field(init=False)
    """Some positions from the last round, (size, count)."""

    def __post_init__(self) -> None:
        target = self.sampler.target
        most = most_effective_draws(target.model)
        self.wanted, self.most_kept = min(self.settings.ess, most), 4 * most
        evaluations = max(FEWEST_EVALUATIONS, WORK // (target.cost + self.sampler.overhead))
        self.budget = int(evaluations * max(1, self.wanted / 10_000))
        self.spent = 0
        self.ends = self.pilots.starts(CHAINS)
        self.lowest, self.highest = np.full(target.size, np.inf), np.full(target.size, -np.inf)
        self.moves = np.zeros((CHAINS, target.size))
        self.where_diverging = np.zeros(target.size)

    @property
    def diverges(self) -> bool:
        return self.divergences > max(1, MOST_DIVERGING * CHAINS * self.drawn)

    @property
    def has_converged(self) -> bool:
        return self.mixing.ess >= self.wanted and self.mixing.rhat <= MOST_RHAT

    @property
    def is_sound(self) -> bool:
        return self.has_converged and not self.diverges

    @property
    def efficiency(self) -> float:
        """Effective draws for each evaluation of the density."""
        return self.mixing.ess / self.spent

    def begin(self, rng: np.random.Generator) -> bool:
        """Make the first round. False if the chains could not start."""
        draws = int(np.clip(self.wanted // 2, 250, min(FIRST_DRAWS, self.most_kept // CHAINS)))
        # It may show that this sampler is the wrong one, so it gets only part of a large budget.
        return self._extend(draws, max(FEWEST_EVALUATIONS, self.budget // 4 // CHAINS), rng)

    def complete(self, rng: np.random.Generator) -> None:
        """Go on from the first round for as long as that can help."""
        for rounds in itertools.count(1):
            if self.has_converged or self.diverges or (rounds > 1 and self.mixing.modes is not None):
                break
            # R-hat passes at about 1,000 effective draws, however few were asked for.
            aim = self.wanted if self.mixing.rhat <= MOST_RHAT else max(self.wanted, 1_000)
            # The least of many noisy estimates is too low, and those of the first round are the noisiest.
            margin = 1.05 if rounds == 1 and self.sampler.target.size > MANY_CELLS else 1.15
            needed = self.drawn * max(margin * aim / max(self.mixing.ess, 1) - 1, 0.1)
            affordable = (self.budget - self.spent) * self.drawn / self.spent
            if affordable < 100 or needed > (3 if rounds > 1 else HOPELESS_NEED) * affordable:
                break
            draws = math.ceil(min(needed, affordable, MOST_GROWTH * self.drawn))
            draws = min(draws, MOST_CELLS_DRAWN // self.sampler.target.size + 250)
            if not self._extend(draws, (self.budget - self.spent) // CHAINS, rng):
                break

    def _extend(self, draws: int, allowance: int, rng: np.random.Generator) -> bool:
        draws = -(-draws // self.thinning) * self.thinning
        chains: list[Chain] = []
        for chain in self._chains(draws, allowance, rng):
            if chain is None:
                return False
            chains.append(chain)
        draws = min(chain.positions.shape[1] for chain in chains)
        self.spent += sum(chain.evaluations for chain in chains)
        self.drawn += draws
        self.ends = [chain.positions[:, -1].copy() for chain in chains]
        for index, chain in enumerate(chains):
            self._record(index, chain)
        self._keep(chains, draws, rng)
        self.latest = np.hstack([chain.positions[:, :: -(-draws // 100)] for chain in chains])
        del chains, chain
        self.digits = self._digits()
        self.mixing = mixing(self.sampler.target.model, self.values | self.digits)
        return True

    def _chains(self, draws: int, allowance: int, rng: np.random.Generator) -> Iterator[Chain | None]:
        share = min(1.0, self.mixing.ess / self.wanted) if self.drawn else 0.0
        self.settings.progress("pymc: sampling", share)
        for done, chain in enumerate(self.sampler.run(self.ends, draws, allowance, rng), start=1):
            self.settings.progress("pymc: sampling", share + (1 - share) * done / (CHAINS + 1))
            yield chain
            if chain is not None and chain.positions.shape[1] < min(draws, FEWEST_JUDGED):
                break
        # All chains are cut to the shortest, so after a very short one the others have nothing to gain.
        yield from self.sampler.run(self.ends[done:], draws, 0, rng)

    def _digits(self) -> dict[str, Array]:
        model, values = self.sampler.target.model, end_to_end(self.values)
        return {
            name: digits_of_unknown(model, model.random[name], raw, values).reshape(self.values[name].shape)
            for name, raw in end_to_end(self.raw).items()
            if has_lost_digits(model.random[name].node, values[name])
        }

    def _record(self, index: int, chain: Chain) -> None:
        positions = chain.positions
        self.lowest = np.minimum(self.lowest, positions.min(axis=1))
        self.highest = np.maximum(self.highest, positions.max(axis=1))
        self.moves[index] += (np.diff(positions) != 0).sum(axis=1)
        if (diverging := chain.stats.get("diverging", np.zeros(0))).any():
            self.divergences += int(diverging.sum())
            below = positions < np.median(positions, axis=1, keepdims=True)
            self.where_diverging += (below[:, diverging] - 0.5).sum(axis=1)

    def _keep(self, chains: list[Chain], draws: int, rng: np.random.Generator) -> None:
        """Add the new draws, and thin old and new alike if memory demands it."""
        further = max(1, math.ceil(CHAINS * self.drawn / self.thinning / self.most_kept))
        self.thinning *= further
        kept = slice(0, draws, self.thinning)
        target, count = self.sampler.target, len(range(draws)[kept])
        positive = [v.name for v in target.sampled if is_positive(v) and v.name not in target.walls.bounds]
        for group in slices(CHAINS, target.size * count):  # Large chains go one at a time, to save memory.
            part = chains[group]
            positions = np.concatenate([chain.positions[:, kept] for chain in part], axis=1)
            values = target.values_at(positions, rng)
            raw = {name: positions[target.coordinates[name]] for name in positive}
            stats = {
                name: np.concatenate([chain.stats[name][kept] for chain in part]) for name in part[0].stats
            }
            for store, new in ((self.values, values), (self.raw, raw), (self.stats, stats)):
                for name, x in new.items():
                    if group.start == 0:
                        before = store.get(name, np.empty((*x.shape[:-1], CHAINS, 0), x.dtype))
                        store[name] = np.pad(before[..., ::further], [(0, 0)] * x.ndim + [(0, count)])
                    store[name][..., group, -count:] = x.reshape(*x.shape[:-1], len(part), count)
