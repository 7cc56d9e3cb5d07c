"""A potential in the form of the other statements: a distribution, whose log density is its parameter."""

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable


class Potential(pm.Continuous):
    @classmethod
    def dist(cls, term: TensorVariable, size: list[TensorVariable]) -> TensorVariable:
        return pm.CustomDist.dist(term, logp=_term, size=size, class_name="Potential")


def _term(value: TensorVariable, term: TensorVariable) -> TensorVariable:
    return term + pt.zeros_like(value)
