"""Run four chains in rounds, until they have the effective draws wanted or plainly never will."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from bayescheck.engines.pymc import most_draws, most_effective_draws
from bayescheck.engines.pymc.modes.pilots import PilotChains
from bayescheck.engines.pymc.sampling.chains import Chain, Sampler
from bayescheck.engines.pymc.sampling.diagnostics import MOST_RHAT, Convergence, mixing
from bayescheck.engines.pymc.sampling.trace import Trace
from bayescheck.engines.pymc.underflow import digits_of_unknown, has_lost_digits, is_positive, to_digits
from bayescheck.graph import Array, slices
from bayescheck.results.posterior import Settings

CHAINS = 4
FIRST_DRAWS = 1_000
FEWEST_JUDGED = 20
MOST_GROWTH = 10
MANY_CELLS = 50
HOPELESS_NEED, LATER_NEED = 2.5, 1.25
"""A run stops if its first round, or a later one, shows that it needs so many times what is left."""
WORK = 4 * 10**10
"""The budget for 10,000 effective draws, in cells of a density: up to about ten minutes of one core."""
FEWEST_EVALUATIONS = 1_000_000
MOST_DIVERGING = 1 / 2_000
CELLS_A_ROUND = 1_500_000
"""Roughly the most numbers that one chain draws before they are thinned."""


class Run:
    """The draws of one sampler so far."""

    mixing: Convergence
    latest: Array
    """Some positions from the last round, (size, count)."""

    def __init__(self, sampler: Sampler, pilots: PilotChains, settings: Settings) -> None:
        self.sampler, self.pilots, self.settings = sampler, pilots, settings
        target = sampler.target
        self.wanted = min(settings.ess, most_effective_draws(target.model))
        longest = most_draws(target.model, self.wanted) // CHAINS
        self.values, self.stats = Trace(CHAINS, longest), Trace(CHAINS, longest)
        self.digits = Trace(CHAINS, longest)
        """The log or logit of each unknown whose values have lost digits."""
        self.drawn = 0
        """The draws made by each chain, before thinning."""
        evaluations = max(FEWEST_EVALUATIONS, WORK // (target.work + sampler.overhead))
        self.budget = int(evaluations * max(1, self.wanted / 10_000))
        self.spent = self.divergences = 0
        self.ends = pilots.starts(CHAINS)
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
        draws = int(np.clip(self.wanted // 2, 250, min(FIRST_DRAWS, self.values.longest)))
        # It may show that this sampler is the wrong one, so it gets only part of a large budget.
        return self._extend(draws, max(FEWEST_EVALUATIONS, self.budget // 16) // CHAINS, rng)

    def complete(self, rng: np.random.Generator) -> None:
        """Go on from the first round for as long as that can help."""
        for rounds in itertools.count(1):
            if self.has_converged or self.diverges or (rounds > 1 and self.mixing.modes is not None):
                break
            # R-hat passes at about 1,000 effective draws, however few were asked for.
            aim = self.wanted if self.mixing.rhat <= MOST_RHAT else max(self.wanted, 1_000)
            # The least of many noisy estimates is too low, and those of the first round are the noisiest.
            margin = 1.05 if rounds == 1 and self.sampler.target.size > MANY_CELLS else 1.1
            needed = self.drawn * max(margin * aim / max(self.mixing.ess, 1) - 1, 0.1)
            affordable = (self.budget - self.spent) * self.drawn / self.spent
            if affordable < 100 or needed > (LATER_NEED if rounds > 1 else HOPELESS_NEED) * affordable:
                break
            draws = math.ceil(min(needed, affordable, MOST_GROWTH * self.drawn))
            draws = min(draws, CELLS_A_ROUND // self.sampler.target.size + 500)
            if not self._extend(draws, (self.budget - self.spent) // CHAINS, rng):
                break

    def _extend(self, draws: int, allowance: int, rng: np.random.Generator) -> bool:
        """Make a round. If memory demands it, old and new draws are thinned alike."""
        share = min(1, self.values.longest / (self.drawn + draws))
        old = _evenly(self.values.length, int(share * self.drawn))
        new = _evenly(draws, int(share * draws))
        self._keep(old, room=len(new))
        ends: list[Array] = []
        latest = []
        for chain in self._chains(draws, allowance, rng):
            index = len(ends)
            if chain is None:
                self._keep(np.arange(len(old)))
                return False
            draws = min(draws, chain.positions.shape[1])
            new = new[new < draws]
            self._record(index, chain)
            for part in slices(len(new), 4 * self.sampler.target.size):
                self._put(index, len(old) + part.start, chain, new[part], rng)
            ends.append(chain.positions[:, -1].copy())
            latest.append(chain.positions[:, _evenly(draws, 100)])
            del chain  # Or it would stay in memory while the next ones are drawn.
        self._keep(np.arange(len(old) + len(new)))
        self.drawn += draws
        self.ends, self.latest = ends, np.hstack(latest)
        self.mixing = mixing(self.sampler.target.model, self.values.arrays | self.digits.arrays)
        return True

    def _chains(self, draws: int, allowance: int, rng: np.random.Generator) -> Iterator[Chain | None]:
        share = min(1.0, self.mixing.ess / self.wanted) if self.drawn else 0.0
        self.settings.progress("pymc: sampling", share)
        chains = self.sampler.run(self.ends, draws, allowance, rng)
        for done in range(1, CHAINS + 1):
            chain = next(chains)
            self.settings.progress("pymc: sampling", share + (1 - share) * done / (CHAINS + 1))
            # All chains are cut to the shortest, so after a very short one the others have nothing to gain.
            if chain is not None and chain.positions.shape[1] < min(draws, FEWEST_JUDGED):
                chains = self.sampler.run(self.ends[done:], draws, 0, rng)
            yield chain
            del chain

    def _record(self, index: int, chain: Chain) -> None:
        positions = chain.positions
        self.spent += chain.evaluations
        self.lowest = np.minimum(self.lowest, positions.min(axis=1))
        self.highest = np.maximum(self.highest, positions.max(axis=1))
        self.moves[index] += (positions[:, 1:] != positions[:, :-1]).sum(axis=1)
        if (diverging := chain.stats.get("diverging", np.zeros(0))).any():
            self.divergences += int(diverging.sum())
            below = positions < np.median(positions, axis=1, keepdims=True)
            self.where_diverging += (below[:, diverging] - 0.5).sum(axis=1)

    def _keep(self, picks: Array, room: int = 0) -> None:
        for trace in (self.values, self.digits, self.stats):
            trace.keep(picks, room)

    def _put(self, index: int, start: int, chain: Chain, picks: Array, rng: np.random.Generator) -> None:
        target, positions = self.sampler.target, chain.positions[:, picks]
        values = target.values_at(positions, rng)
        self.values.put(index, start, values)
        self.stats.put(index, start, {name: x[picks] for name, x in chain.stats.items()})
        for variable in (v for v in target.sampled if is_positive(v) and v.name not in target.walls.bounds):
            name, node = variable.name, variable.node
            if name not in self.digits.arrays and has_lost_digits(node, values[name]):
                for other in range(CHAINS):  # The draws before these had lost none.
                    self.digits.put(
                        other, 0, {name: to_digits(node, self.values.arrays[name][..., other, :])}
                    )
            if name in self.digits.arrays:
                digits = digits_of_unknown(
                    target.model, variable, positions[target.coordinates[name]], values
                )
                self.digits.put(index, start, {name: digits})


def _evenly(count: int, most: int) -> Array:
    """The places of at most `most` among `count` draws."""
    return np.linspace(0, count, min(count, most), endpoint=False).astype(int)
