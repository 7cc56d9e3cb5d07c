"""A prepared model's log joint in terms of unconstrained coordinates."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from bayescheck.distributions.constraints import Simplex, total
from bayescheck.graph import Expression, substitute
from bayescheck.model import Random, Requirement
from bayescheck.numeric.densities import Term
from bayescheck.numeric.rewriting.moments import with_fewer_rows
from bayescheck.numeric.rewriting.simplify import Simplifier
from bayescheck.numeric.transforms import Transform


class Unconstrained:
    """The variables in `transforms`, parents first, become functions of their coordinates.

    Those that are `fitted` cannot leave their support, so their densities need not check it.
    """

    def __init__(self, transforms: Mapping[Random, Transform], fitted: Collection[Random]) -> None:
        self.simplify, self._fitted = Simplifier(), fitted
        self.transforms = {variable.name: transform for variable, transform in transforms.items()}
        self._values: dict[str, Expression] = {}
        self._substituted: dict[Expression, Expression] = {}
        for variable, transform in transforms.items():
            value = self._values[variable.name] = self.rewrite(transform.value)
            if isinstance(variable.support, Simplex):
                self.simplify.assume(total(value, variable.support.dim), 1)

    def rewrite(self, expression: Expression) -> Expression:
        """Any expression of the model, simplified, in terms of the coordinates."""
        return self.simplify(substitute(expression, self._values, self._substituted))

    def rewritten(self, term: Term) -> Term:
        return replace(term, expression=self.rewrite(term.expression))

    def term(self, statement: Random | Requirement) -> Term:
        """A statement's log density, with the log Jacobian if it is a transformed variable's."""
        statement = with_fewer_rows(statement) if isinstance(statement, Random) else statement
        term = Term.of(statement, within_support=statement in self._fitted)
        if isinstance(statement, Random) and statement.name in self.transforms:
            term = replace(term, expression=term.expression + self.transforms[statement.name].log_jacobian)
        return self.rewritten(term)
