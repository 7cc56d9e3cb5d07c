"""One declaration for each family of distributions, and the wrappers that hold them."""

from bayescheck.distributions import compound, continuous, discrete, multivariate, ordinal, vectors
from bayescheck.distributions.distribution import Distribution
from bayescheck.distributions.family import FAMILIES, Family
from bayescheck.distributions.frozen import Frozen
from bayescheck.distributions.wrappers import Truncated
