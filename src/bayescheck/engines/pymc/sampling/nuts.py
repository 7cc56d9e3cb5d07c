"""nutpie's No-U-Turn sampler on a target, one chain at a time, so that each has a start of our choosing."""

from typing import Any

import numpy as np
import nutpie
import pyarrow

from bayescheck.engines.pymc.internals import from_pyfunc
from bayescheck.engines.pymc.sampling.chains import Chain
from bayescheck.engines.pymc.target import Target
from bayescheck.engines.pymc.translation.gradients import SLIGHT_FORCE
from bayescheck.graph import Array

TUNING = 400
USUAL_ACCEPTANCE = 0.8
MOST_LOW_RANK = 50
"""Up to this many coordinates, the mass matrix follows correlations too, as a regression needs."""
_STATS = {
    "lp": "logp",
    "diverging": "diverging",
    "energy": "energy",
    "tree_depth": "depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "acceptance_rate": "mean_tree_accept",
}
_SETTLING = 30
# Beyond this, sigmoid(x) rounds to 1.
_SATURATED = 36


class Nuts:
    overhead = 2_000

    def __init__(self, target: Target, target_accept: float) -> None:
        self.target, self.target_accept = target, target_accept

    @property
    def description(self) -> str:
        return f"NUTS (nutpie), target acceptance {self.target_accept}"

    def pilot(self, start: Array, rng: np.random.Generator) -> Chain | None:
        if (self.target.function(np.ascontiguousarray(start))[1] == SLIGHT_FORCE).any():
            return None
        return self._chain(start, 10**6, rng, tune=60, draws=30, maxdepth=6)

    def run(self, start: Array, draws: int, allowance: int, rng: np.random.Generator) -> Chain | None:
        options: dict[str, Any] = {"target_accept": self.target_accept}
        if self.target_accept <= USUAL_ACCEPTANCE and self.target.size <= MOST_LOW_RANK:
            options["adaptation"] = "low_rank"
        return self._chain(start, allowance, rng, tune=TUNING, draws=draws, **options)

    def _chain(self, start: Array, allowance: int, rng: np.random.Generator, **options: Any) -> Chain | None:
        function, size = self.target.function, self.target.size
        spent = drawn = 0

        def is_spent() -> bool:
            # Never during the first draws, where nutpie panics at a point that it cannot evaluate.
            return spent > allowance and drawn > _SETTLING

        def density(position: Array) -> tuple[float, Array]:
            nonlocal spent
            spent += 1
            if is_spent():
                return -np.inf, np.ones(size)
            log_density, gradient, *_ = function(position)
            return float(log_density), gradient

        def keep(position: Array) -> dict[str, Array]:
            nonlocal drawn
            drawn += not is_spent()
            return {"position": position}

        start = np.ascontiguousarray(start)
        model = from_pyfunc(
            size,
            lambda: density,
            lambda *seeds: keep,
            [np.dtype(float)],
            [(size,)],
            ["position"],
            make_initial_point_fn=lambda seed: start,
        )
        # Not blocking, because nutpie would swallow Ctrl-C and return the draws made so far.
        running = nutpie.sample(
            model,
            chains=1,
            cores=1,
            seed=int(rng.integers(2**63)),
            progress_bar=False,
            return_raw_trace=True,
            blocking=False,
            **options,
        )
        try:
            (draws,), (stats,) = running.wait().get_arrow_trace()
        except RuntimeError:
            return None
        except KeyboardInterrupt:
            running.cancel()
            raise
        kept = slice(options["tune"], max(drawn, options["tune"] + 4))
        positions = _column(draws, "position").reshape(-1, size)[kept].T
        found = {name: _column(stats, theirs)[kept] for name, theirs in _STATS.items()}
        found["diverging"] &= ~self._hit_wall(_column(stats, "divergence_energy_error")[kept], positions)
        return Chain(positions, found, min(spent, allowance))

    def _hit_wall(self, energy_error: Array, positions: Array) -> Array:
        """Whether a trajectory ended where the density is zero, as at a `require`, which biases nothing.

        Far out on a transformed scale the zero may come from rounding instead, and then it does.
        """
        target = self.target
        bounded = [
            target.coordinates[v.name].ravel() for v in target.sampled if np.isfinite(v.node.span).any()
        ]
        is_far_out = (
            abs(positions[np.concatenate([np.arange(0), *bounded])]).max(axis=0, initial=0) > _SATURATED
        )
        return ~np.isfinite(energy_error) & ~is_far_out


def _column(batch: Any, name: str) -> Array:
    column = pyarrow.array(batch.column(name))
    return np.array((column.flatten() if name == "position" else column).to_numpy(zero_copy_only=False))
