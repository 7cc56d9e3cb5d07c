"""nutpie's No-U-Turn sampler on a target, a call for each chain, so that each has a start of our choosing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import batched
from typing import Any

import joblib
import numpy as np
import nutpie
import pyarrow

from bayescheck.engines.pymc.sampling.chains import Chain
from bayescheck.engines.pymc.sampling.native import NativeChain
from bayescheck.engines.pymc.target import Target
from bayescheck.engines.pymc.translation.gradients import SLIGHT_FORCE
from bayescheck.graph import Array

TUNING, LONGEST_TUNING = 400, 1_000
USUAL_ACCEPTANCE = 0.8
MOST_LOW_RANK = 100
"""Up to this many coordinates, the mass matrix follows correlations too, as a regression needs."""
MOST_CRAMPED = 500
"""Up to this many, it does so if the pilots' trajectories were mostly cut short."""
LONG_TAIL = 15
"""A log or logit that ranges this far in a typical pilot is stretched."""
_PILOT_DEPTH = 6
_STATS = {
    "lp": "logp",
    "diverging": "diverging",
    "energy": "energy",
    "tree_depth": "depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "acceptance_rate": "mean_tree_accept",
}
# Beyond this, sigmoid(x) rounds to 1.
_SATURATED = 36


@dataclass(frozen=True, eq=False)
class Nuts:
    target: Target
    target_accept: float
    is_cramped: bool = False
    """Whether a diagonal mass matrix makes for long trajectories."""
    stretched: Array = field(default_factory=lambda: np.arange(0))
    """The coordinates that are sampled as their inverse sinh.

    Under a vague Gamma, a log has a tail thousands of units long that ends in a cliff one unit wide, and no
    step size suits both. The inverse sinh shortens the tail to a few units, and leaves the cliff as it is.
    """
    overhead = 2_000

    @property
    def description(self) -> str:
        return f"NUTS (nutpie), target acceptance {self.target_accept}"

    def pilots(self, starts: Sequence[Array], rng: np.random.Generator) -> Iterator[Chain | None]:
        is_level = [(self.target.function(np.ascontiguousarray(x))[1] == SLIGHT_FORCE).any() for x in starts]
        sloping = [start for start, is_stuck in zip(starts, is_level, strict=True) if not is_stuck]
        chains = self._side_by_side(sloping, 10**6, rng, tune=60, draws=30, maxdepth=_PILOT_DEPTH)
        return (None if is_stuck else next(chains) for is_stuck in is_level)

    def suited_to(self, pilots: list[Chain]) -> "Nuts":
        steps = np.median([chain.stats["n_steps"].mean() for chain in pilots])
        ranges = np.median([np.ptp(chain.positions, axis=1) for chain in pilots], axis=0)
        # All the cells of such a variable, since a pilot that one of them stalls shows nothing of the rest.
        if stretched := [cells for cells in self._bounded if ranges[cells].max(initial=0) > LONG_TAIL]:
            return replace(self, stretched=np.concatenate(stretched))
        return replace(self, is_cramped=bool(steps > 0.75 * 2**_PILOT_DEPTH))

    def run(
        self, starts: Sequence[Array], draws: int, allowance: int, rng: np.random.Generator
    ) -> Iterator[Chain | None]:
        # A long run can afford a surer step size. A short tuning beside a wall may leave it far too small.
        tune = min(max(TUNING, draws // 8), LONGEST_TUNING)
        options: dict[str, Any] = {"tune": tune, "draws": draws, "target_accept": self.target_accept}
        is_usual = self.target_accept <= USUAL_ACCEPTANCE and self.target.size <= MOST_LOW_RANK
        if is_usual or (self.is_cramped and self.target.size <= MOST_CRAMPED):
            options["adaptation"] = "low_rank"
        return self._side_by_side(starts, allowance, rng, **options)

    def _side_by_side(
        self, starts: Sequence[Array], allowance: int, rng: np.random.Generator, **options: Any
    ) -> Iterator[Chain | None]:
        # Every seed is drawn first, so that the result does not depend on the number of cores.
        chains = [self._running(start, allowance, seed=_seed(rng), **options) for start in starts]
        for together in batched(chains, joblib.cpu_count()):
            with ExitStack() as stack:
                for wait in list(map(stack.enter_context, together)):
                    yield wait()

    @contextmanager
    def _running(self, start: Array, allowance: int, **options: Any) -> Iterator[Callable[[], Chain | None]]:
        """Start a chain in a thread of nutpie's, and give the function that waits for it."""
        tune = options["tune"]
        native = NativeChain(self.target.function, start, self.stretched, allowance, tune, options["draws"])
        # Not blocking, because nutpie would swallow Ctrl-C and return the draws made so far.
        running = nutpie.sample(
            native.model,
            chains=1,
            cores=1,
            progress_bar=False,
            return_raw_trace=True,
            blocking=False,
            **options,
        )
        has_ended = False

        def wait() -> Chain | None:
            nonlocal has_ended
            try:
                _, (stats,) = running.wait().get_arrow_trace()
            except RuntimeError:
                has_ended = True
                return None
            has_ended = True
            positions = native.path[: max(native.drawn - tune, 4)].T
            return None if native.has_failed else self._chain(positions, stats, tune, native.spent)

        try:
            yield wait
        finally:
            if not has_ended:
                running.cancel()

    def _chain(self, positions: Array, stats: Any, tune: int, evaluations: int) -> Chain:
        def column(name: str) -> Array:
            return np.array(pyarrow.array(stats.column(name)))[tune : tune + positions.shape[1]]

        found = {name: column(theirs) for name, theirs in _STATS.items()}
        found["lp"] -= np.log(np.cosh(positions[self.stretched])).sum(axis=0)
        positions[self.stretched] = np.sinh(positions[self.stretched])
        at = np.flatnonzero(found["diverging"])
        found["diverging"][at] = ~self._hit_wall(column("divergence_energy_error")[at], positions[:, at])
        return Chain(positions, found, evaluations)

    @property
    def _bounded(self) -> list[Array]:
        """The coordinates of each unknown that has a bound, and so a transform."""
        target = self.target
        return [target.coordinates[v.name].ravel() for v in target.sampled if np.isfinite(v.node.span).any()]

    def _hit_wall(self, energy_error: Array, positions: Array) -> Array:
        """Whether a trajectory ended where the density is zero, as at a `require`, which biases nothing.

        Far out on a transformed scale the zero may come from rounding instead, and then it does.
        """
        is_far_out = np.any([(abs(positions[cells]) > _SATURATED).any(axis=0) for cells in self._bounded], 0)
        return ~np.isfinite(energy_error) & ~is_far_out


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))
