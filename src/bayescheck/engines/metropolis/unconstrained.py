"""A prepared model's log joint in terms of unconstrained coordinates."""

from collections.abc import Iterable
from dataclasses import replace

from bayescheck.distributions.vectors import Dirichlet, total
from bayescheck.expressions import Expression, substitute
from bayescheck.model import Model, Random
from bayescheck.numeric.densities import Term
from bayescheck.numeric.simplify import Simplifier
from bayescheck.numeric.transforms import Transform, rank_transform, split_transform, transform_for


class Unconstrained:
    """The unknowns in `transformed` become functions of real coordinates, and those in `ranked` of ranks.

    The terms are simplified, and those of the prior include the log Jacobian.
    """

    def __init__(self, model: Model, transformed: Iterable[Random], ranked: Iterable[Random] = ()) -> None:
        self.simplify = Simplifier()
        self.transforms: dict[str, Transform] = {
            v.name: split_transform(v) if v.family is Dirichlet else transform_for(v) for v in transformed
        }
        self._always_within_support = set(self.transforms)
        self.transforms |= {variable.name: rank_transform(variable) for variable in ranked}
        self._values: dict[str, Expression] = {}
        self._substituted: dict[Expression, Expression] = {}
        for variable in model.unknowns:
            if variable.name in self.transforms:
                self._values[variable.name] = self.rewrite(self.transforms[variable.name].value)
            if variable.family is Dirichlet and variable.name in self.transforms:
                self.simplify.assume(total(self._values[variable.name], variable.dims[-1]), 1)
        self.prior = [self._prior_term(variable) for variable in model.unknowns]
        self.requirements = [self._term(Term.of(requirement)) for requirement in model.requirements]
        self.likelihood = [self._term(Term.of(variable)) for variable in model.observed]

    def rewrite(self, expression: Expression) -> Expression:
        """Any expression of the model, in terms of the coordinates."""
        return self.simplify(substitute(expression, self._values, self._substituted))

    def _term(self, term: Term) -> Term:
        return replace(term, expression=self.rewrite(term.expression))

    def _prior_term(self, variable: Random) -> Term:
        if variable.name not in self._always_within_support:
            return self._term(Term.of(variable))
        term = Term.of(variable, within_support=True)
        return self._term(
            replace(term, expression=term.expression + self.transforms[variable.name].log_jacobian)
        )
