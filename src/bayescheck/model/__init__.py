"""The parsed model: immutable, and free of input and output."""

from bayescheck.model.model import Model
from bayescheck.model.statements import Derived, Question, Random, Requirement
