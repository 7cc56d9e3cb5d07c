"""Step methods that also jump between modes, so that each chain gives every mode its share.

A jump is proposed from a mixture with a Student's t at each mode, and accepted by Metropolis and Hastings's
rule. Where the mixture fits poorly, the cost is speed.
"""

import numpy as np

from bayescheck.engines.pymc.modes.mixture import StudentMixture
from bayescheck.engines.pymc.sampling.stepping import Stepping
from bayescheck.engines.pymc.target import Target
from bayescheck.graph import Array


class Jumping(Stepping):
    description = "Metropolis and DEMetropolisZ, with jumps between modes"
    jumps = 12

    def __init__(self, target: Target, proposal: StudentMixture) -> None:
        super().__init__(target)
        self._proposal = proposal

    def _jump(self, position: Array, log_density: float, rng: np.random.Generator) -> tuple[Array, float]:
        proposals = self._proposal.draws(self.jumps, rng)
        points = np.vstack([position, proposals])
        log_densities = np.array([log_density, *(self.target.function(x)[0] for x in proposals)])
        log_weights = log_densities - self._proposal.log_density(points)
        current = 0
        for index, slack in enumerate(rng.standard_exponential(self.jumps), start=1):
            if log_weights[current] - slack < log_weights[index] < np.inf:
                current = index
        return points[current], float(log_densities[current])
