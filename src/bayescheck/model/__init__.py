"""The parsed model: immutable, and free of input and output."""

from bayescheck.model.graph import Model
from bayescheck.model.variables import Derived, Distribution, Question, Random, Requirement

__all__ = ["Derived", "Distribution", "Model", "Question", "Random", "Requirement"]
