"""PyMC's gradient-free step methods, for a density that moves in jumps.

Each sweep is `pm.Metropolis` on one coordinate after another, then `pm.DEMetropolisZ` on all at once. The
second proposes differences of past positions, so it follows ridges. A third step moves one unit between two
whole numbers, since a fixed sum freezes the first.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Apply, Op

from bayescheck.engines.pymc.sampling.chains import Chain
from bayescheck.engines.pymc.target import Target
from bayescheck.engines.pymc.translation.compiling import INTERPRETED
from bayescheck.engines.pymc.translation.supports import is_discrete
from bayescheck.engines.pymc.translation.tensors import Tensor
from bayescheck.graph import Array

TUNING = 1_000
TUNING_INTERVAL = 25


class _Compiled(Op):
    """A density that is compiled already, as a node of a graph."""

    def __init__(self, function: Any) -> None:
        self.function = function

    def make_node(self, *inputs: Tensor) -> Apply:
        return Apply(self, inputs, [pt.dscalar()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = self.function(inputs[0].tobytes())


class Stepping:
    overhead = 8_000
    description = "Metropolis and DEMetropolisZ"
    jumps = 0
    """How many proposals `_jump` makes."""

    def __init__(self, target: Target) -> None:
        self.target = target

        # The step methods ask again for the density where they stand, with every proposal.
        @lru_cache(maxsize=4)
        def density(position: bytes) -> Array:
            return target.function(np.frombuffer(position).copy())[0]

        self._density = density
        with pm.Model():
            pm.Potential("density", _Compiled(density)(pm.Flat("position", shape=target.size)))
            options = {
                "tune_interval": TUNING_INTERVAL,
                "initial_point": {"position": np.zeros(target.size)},
                "compile_kwargs": {"mode": INTERPRETED},
            }
            self._single, self._joint = pm.Metropolis(**options), pm.DEMetropolisZ(tune=None, **options)
            self._whole = np.array(
                [i for v in target.sampled if is_discrete(v) for i in target.coordinates[v.name].ravel()]
            )
            self._exchange = pm.Metropolis(
                proposal_dist=lambda scale: self._unit_moved, tune=False, **options
            )
            self._exchange.elemwise_update = False

    def _unit_moved(self, rng: np.random.Generator) -> Array:
        change = np.zeros(self.target.size)
        np.add.at(change, self._whole[rng.integers(len(self._whole), size=2)], [1, -1])
        return change

    def _jump(self, position: Array, rng: np.random.Generator) -> Array:
        """The last move of a sweep after tuning, for a subclass that knows of other modes."""
        return position

    def suited_to(self, pilots: list[Chain]) -> "Stepping":
        return self

    def pilot(self, start: Array, rng: np.random.Generator) -> Chain | None:
        return self._chain(start, 8 * TUNING_INTERVAL, 100, 10**6, rng)

    def run(self, start: Array, draws: int, allowance: int, rng: np.random.Generator) -> Chain | None:
        return self._chain(start, TUNING, draws, allowance, rng)

    def _chain(self, start: Array, tune: int, draws: int, allowance: int, rng: np.random.Generator) -> Chain:
        size = self.target.size
        sweep = [self._single, *[self._joint] * (1 + size // 4), *[self._exchange] * (len(self._whole) // 2)]
        cost = size + len(sweep) - 1 + self.jumps
        for step in (self._single, self._joint):
            step.reset_tuning()
            step.tune, step.rng = True, rng
        self._exchange.rng = rng
        tune = min(tune, allowance // cost // 2)
        draws = max(4, min(draws, allowance // cost - tune))
        positions, densities = np.empty((size, draws)), np.empty(draws)
        point = {"position": np.array(start)}
        for draw in range(-tune, draws):
            if draw == 0:
                self._single.stop_tuning()
                self._joint.stop_tuning()
            for step in sweep:
                point, _ = step.step(point)
            if draw >= 0:
                point = {"position": self._jump(point["position"], rng)}
                positions[:, draw], densities[draw] = (
                    point["position"],
                    self._density(point["position"].tobytes()),
                )
        return Chain(positions, {"lp": densities}, (tune + draws) * cost - tune * self.jumps)
