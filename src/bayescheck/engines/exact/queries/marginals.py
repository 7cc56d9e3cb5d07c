"""What follows exactly from a solved model: derived variables, predictions and the answers to questions.

Each method raises `NoLink` where it has no exact result, and independent draws then take over.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayescheck.conjugacy.cells import Cells
from bayescheck.conjugacy.columns import reported
from bayescheck.conjugacy.links import NoLink
from bayescheck.conjugacy.mixtures import MixtureMarginal
from bayescheck.conjugacy.states import tabulated
from bayescheck.distributions import Frozen
from bayescheck.distributions.continuous.bounded import Beta
from bayescheck.distributions.discrete import Bernoulli, BetaBinomial, Binomial
from bayescheck.distributions.vectors import Categorical
from bayescheck.engines.exact.beta_mixtures.expansion import BetaMixtureExpansion
from bayescheck.engines.exact.enumeration.network import Network
from bayescheck.engines.exact.queries.contexts import INEXACT, Contexts, found
from bayescheck.engines.exact.queries.thresholds import StepFunction, as_differences
from bayescheck.engines.exact.queries.totals import marginal_of_total
from bayescheck.graph import (
    Along,
    Array,
    Constant,
    Dims,
    Expression,
    Variable,
    expand,
    fold,
    shape_of,
    substitute,
    variables_in,
    walk,
)
from bayescheck.graph.dependence import NONE
from bayescheck.model import Random
from bayescheck.numeric.careful.undefined import CarefulSimplifier, has_undefined_choice
from bayescheck.numeric.evaluate import constant_value
from bayescheck.results.marginals import Finite, Marginal

_NEGLIGIBLE = 1e-7


class Queries:
    def __init__(
        self, network: Network, expansions: Sequence[BetaMixtureExpansion], marginals: dict[str, Marginal]
    ) -> None:
        """`marginals` are those known so far, and `add` extends them."""
        self.network, self.model, self.marginals = network, network.model, marginals
        self._finite, self._simplify = network.cells.slices, CarefulSimplifier()
        self._totals: dict[Expression, Finite] = {}
        self._predicted = {variable.name for variable in self.model.predicted}
        self._contexts, self._expansions = Contexts(network), expansions

    def add(self, name: str) -> None:
        """Find the marginal of a reported variable, if it has an exact one. Parents must come first."""
        with suppress(*INEXACT):
            if name in self.model.derived:
                self.marginals[name] = self.marginal(self.model.derived[name].expression)
            elif name in self._finite or name in self._predicted:
                self.marginals[name] = self._of_variable(self.model.random[name])

    def _of_variable(self, variable: Random) -> Marginal:
        if variable.name in self._finite:
            with suppress(*INEXACT):
                return self._tabulated(variable.node)
        if variable.name not in self._predicted:
            raise NoLink
        return self._prediction(variable)

    def marginal(self, expression: Expression) -> Marginal:
        for method in (self._known, self._tabulated):
            with suppress(*INEXACT):
                return method(expression)
        _leave_undefined_to_draws(expression)
        return self._mixture(expression)

    def _mixture(self, expression: Expression) -> Marginal:
        frozen, context = self._contexts.distribution_of(expression, expression.dims)
        return MixtureMarginal(frozen, context.weights)

    def _known(self, expression: Expression) -> Marginal:
        """The marginal of an expression that only picks cells of a variable whose marginal is known."""
        source = expression
        while source.op in ("select", "expand") and source.moves_cells:
            source = source.children[0]
        if not isinstance(source, Variable) or source.name not in self.marginals:
            raise NoLink
        cells = Cells([self.model.random[source.name]]).scopes([expression], expression.dims)
        marginal = self.marginals[source.name]
        if np.any(cells == NONE):
            raise NoLink
        if isinstance(marginal, Finite):
            return replace(marginal, probabilities=marginal.probabilities[cells[:, 0]])
        assert isinstance(marginal, MixtureMarginal)
        return marginal.of_cells(cells[:, 0])

    def _tabulated(self, expression: Expression) -> Marginal:
        (values,), weights = self._outcomes([expression], expression.dims)
        if (marginal := tabulated(values, _without_negligible(weights, np.isnan(values)))) is None:
            raise NoLink
        return marginal

    def _outcomes(self, expressions: Sequence[Expression], dims: Dims) -> tuple[list[Array], Array]:
        """The values of expressions that take finitely many, with their weights: each (cells, outcomes)."""
        names = variables_in(*expressions)
        if all(name in self._finite for name in names):
            try:
                context = self._contexts.of([], expressions, dims)
            except INEXACT:
                return self._outcomes_of_total(expressions, dims)
            return reported(expressions, dims, context.values), context.weights
        shared = [self._simplify(as_differences(expression, self._finite)) for expression in expressions]
        steps = StepFunction.of(shared, self._finite)
        try:
            if self.network.cells.has_any(names):
                raise NoLink
            known = self._known(expand(steps.subject, dims))
            variable = self.model.random[variables_in(steps.subject)[0]]
            if variable.discrete and not variable.integer:
                raise NoLink
            sf = known.sf if isinstance(known, MixtureMarginal) else lambda x: 1 - known.cdf(x)
            values, weights = steps.outcomes(dims, {}, known.cdf, sf, variable.discrete)
        except NoLink:
            _leave_undefined_to_draws(steps.subject)
            frozen, context = self._contexts.distribution_of(steps.subject, dims, also=shared)
            is_discrete = frozen.support.discrete
            values, weights = steps.outcomes(dims, context.values, frozen.cdf, frozen.sf, is_discrete)
            weights = np.where(context.weights > 0, weights * context.weights, 0)
        by_region = np.broadcast_arrays(*values, weights)
        *values, weights = (x.swapaxes(0, 1).reshape(x.shape[1], -1) for x in by_region)
        return values, weights

    def _outcomes_of_total(self, expressions: Sequence[Expression], dims: Dims) -> tuple[list[Array], Array]:
        """The outcomes of expressions whose unknowns all lie under one sum."""
        shared = list(map(self._simplify, expressions))
        outer = walk(shared, descend=lambda node: not isinstance(node, Along))
        tops = [node for node in outer if isinstance(node, Along | Variable)]
        if len(tops) != 1 or not isinstance(node := tops[0], Along):
            raise NoLink
        if node not in self._totals:
            self._totals[node] = marginal_of_total(self.network, node)
        total, replaced = self._totals[node], [substitute(e, {}, {node: Variable("total")}) for e in shared]
        return reported(replaced, dims, {"total": total.values}), total.probabilities

    def _prediction(self, variable: Random) -> Marginal:
        distribution, family = variable.distribution, variable.family
        if family in (Bernoulli, Categorical):
            p, dim = distribution.parameters["p"], distribution.dim
            if dim is None:
                chance = self.mean(expand(p, variable.dims)).ravel()
                return Finite(np.array([0.0, 1]), _chances(np.stack([1 - chance, chance], axis=1)))
            if dim not in variable.dims:
                order = np.argsort(dim.values)
                chances = self.mean(expand(p, (*variable.dims, dim))).reshape(-1, len(dim))
                return Finite(dim.values[order], _chances(chances[:, order]))
        with suppress(*INEXACT):
            return self._mixture(variable.node)
        if family is not Binomial or variables_in(distribution.parameters["n"]):
            raise NoLink
        share = self._known(expand(distribution.parameters["p"], variable.dims))
        if not isinstance(share, MixtureMarginal) or share.frozen.family is not Beta:
            raise NoLink
        n = constant_value(distribution.parameters["n"], variable.dims).reshape(-1, 1)
        frozen = Frozen(BetaBinomial, *share.frozen.parameters, n)
        return MixtureMarginal(found(frozen if frozen.is_affordable else None), share.weights)

    @np.errstate(all="ignore")
    def mean(self, expression: Expression, given: Expression | None = None) -> Array:
        """The mean of each cell: taken whole if that can be done, otherwise term by term."""
        means: dict[Expression, Array] = {}

        def needs_terms(node: Expression) -> bool:
            if node not in means:
                with suppress(*INEXACT):
                    means[node] = self._whole_mean(node, given).reshape(*shape_of(node.dims), 1)
            if node not in means and not node.linear_operands([child.varies for child in node.children]):
                raise NoLink
            return node not in means

        return fold(expression, lambda x, parts: x.kernel()(*parts) if parts else means[x], None, needs_terms)

    def _whole_mean(self, node: Expression, given: Expression | None) -> Array:
        if not node.varies:
            return constant_value(node)
        if given is None:
            with suppress(*INEXACT):
                return self._known(node).moments()[0]
            for part in self._expansions:
                if part.cells.slices.keys() >= set(variables_in(node)):
                    with suppress(*INEXACT):
                        return part.mean(node)
        condition = Constant(1) if given is None else given
        try:
            (values, holds), weights = self._outcomes([node, condition], node.dims)
        except INEXACT:
            if not all(name in self._finite for name in variables_in(condition)):
                raise
            _leave_undefined_to_draws(node)
            values, context = self._contexts.mean(node, also=[condition])
            (holds,), weights = reported([condition], node.dims, context.values), context.weights
        values, weights = np.where(np.isnan(holds), np.nan, values), weights * (holds != 0)
        weights = _without_negligible(weights, np.isnan(values))
        return np.sum(np.where(weights > 0, weights * values, 0), axis=1) / weights.sum(axis=1)


def _leave_undefined_to_draws(expression: Expression) -> None:
    """Distributions are found as densities are, with a condition on an undefined value taken for false."""
    if has_undefined_choice(expression):
        raise NoLink


def _without_negligible(weights: Array, is_undefined: Array) -> Array:
    """Undefined outcomes get no weight, if they have next to none: Normal(50, 1) has a log."""
    if not is_undefined.any():
        return weights
    lost = np.where(is_undefined, weights, 0)
    total = weights.sum(axis=1, keepdims=True)
    return weights - np.where(lost.sum(axis=1, keepdims=True) < _NEGLIGIBLE * total, lost, 0)


def _chances(table: Array) -> Array:
    if not np.all(table > -1e-15):
        raise NoLink
    return np.maximum(table, 0)
