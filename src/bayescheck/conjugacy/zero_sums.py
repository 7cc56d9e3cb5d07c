"""A ZeroSumNormal as free Normals less their mean, so that a regression can take it.

Nothing bears on that mean, so the evidence is unchanged, and the free cells have the same posterior means.
"""

from collections.abc import Iterable
from dataclasses import replace

from bayescheck.distributions import Distribution
from bayescheck.distributions.continuous.real import Normal
from bayescheck.distributions.multivariate import ZeroSumNormal
from bayescheck.errors import NotApplicable
from bayescheck.graph import Along, Array, Constant, Expression, substitute
from bayescheck.model import Random

_MOST_CELLS = 64
"""Through the mean, each row reads every cell."""


class ZeroSums:
    def __init__(self, unknowns: Iterable[Random]) -> None:
        own = [variable for variable in unknowns if variable.family is ZeroSumNormal]
        for variable in own:
            if len(variable.dims[-1]) > _MOST_CELLS:
                raise NotApplicable(f"more than {_MOST_CELLS} cells of `{variable.name}` sum to zero.")
        self._centred = {v.name: v.node - Along("mean", v.node, v.dims[-1]) for v in own}

    def centred(self, expression: Expression) -> Expression:
        """An expression of the model, in terms of the free cells."""
        return substitute(expression, self._centred) if self._centred else expression

    def freed(self, statement: Random) -> Random:
        if self._centred.keys().isdisjoint([statement.name, *statement.parents]):
            return statement
        distribution = statement.distribution.mapped(self.centred)
        if statement.name in self._centred:
            distribution = Distribution(
                Normal, {"mu": Constant(0), "sigma": distribution.parameters["sigma"]}
            )
        return replace(statement, distribution=distribution)

    def values(self, free: dict[str, Array]) -> dict[str, Array]:
        return free | {name: free[name] - free[name].mean(axis=-2, keepdims=True) for name in self._centred}
