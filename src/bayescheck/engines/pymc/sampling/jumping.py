"""Step methods that also jump between modes, so that each chain gives every mode its share.

A jump is proposed from a mixture with a Student's t at each mode, and accepted by Metropolis and Hastings's
rule. Laplace's approximation only shapes the proposal: where it is poor, the cost is speed.
"""

import numpy as np
from scipy.special import softmax

from bayescheck.engines.pymc.modes.laplace import LaplaceApproximation
from bayescheck.engines.pymc.sampling.stepping import Stepping
from bayescheck.engines.pymc.target import Target
from bayescheck.graph import Array

FREEDOM = 4
EVEN_SHARE = 0.2
"""This share of the proposals goes to all modes alike, in case one is heavier than it seems."""


class Jumping(Stepping):
    description = "Metropolis and DEMetropolisZ, with jumps between modes"
    jumps = 12

    def __init__(self, target: Target, modes: list[LaplaceApproximation]) -> None:
        super().__init__(target)
        shares = softmax([mode.log_mass for mode in modes])
        self._shares = (1 - EVEN_SHARE) * shares + EVEN_SHARE / len(modes)
        self._centres = np.array([mode.position for mode in modes])
        self._whitening = np.array([mode.whitening for mode in modes])
        self._colouring = np.linalg.inv(self._whitening)
        self._log_heights = np.log(self._shares) + np.linalg.slogdet(self._whitening)[1]

    def _jump(self, position: Array, log_density: float, rng: np.random.Generator) -> tuple[Array, float]:
        chosen = rng.choice(len(self._shares), self.jumps, p=self._shares)
        scores = rng.standard_normal((self.jumps, len(position)))
        scores /= np.sqrt(rng.chisquare(FREEDOM, (self.jumps, 1)) / FREEDOM)
        proposals = self._centres[chosen] + np.einsum("nij,nj->ni", self._colouring[chosen], scores)
        points = np.vstack([position, proposals])
        log_densities = np.array([log_density, *(self.target.function(x)[0] for x in proposals)])
        log_weights = log_densities - self._log_proposal(points)
        current = 0
        for index, slack in enumerate(rng.standard_exponential(self.jumps), start=1):
            if log_weights[current] - slack < log_weights[index] < np.inf:
                current = index
        return points[current], float(log_densities[current])

    def _log_proposal(self, points: Array) -> Array:
        """Up to a constant, for points shaped (count, size)."""
        scores = np.einsum("kij,nkj->nki", self._whitening, points[:, None] - self._centres)
        falls = (FREEDOM + points.shape[1]) / 2 * np.log1p(np.square(scores).sum(axis=-1) / FREEDOM)
        return np.logaddexp.reduce(self._log_heights - falls, axis=1)
