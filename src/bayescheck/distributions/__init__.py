"""One declaration for each distribution: parameters, support, log density and sampler."""

from bayescheck.distributions import continuous, discrete, vectors
from bayescheck.distributions.family import FAMILIES, Family

__all__ = ["FAMILIES", "Family", "continuous", "discrete", "vectors"]
