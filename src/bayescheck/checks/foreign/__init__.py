"""Someone else's draws, from a file or from memory, as a solution of our model."""

from bayescheck.checks.foreign.reading import TheirDraws, foreign_fit
from bayescheck.checks.foreign.sources import ForeignDraws

__all__ = ["ForeignDraws", "TheirDraws", "foreign_fit"]
