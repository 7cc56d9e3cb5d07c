"""What follows exactly from a solved model: derived variables, predictions and the answers to questions.

Each method raises `NoLink` where it has no exact result, and independent draws then take over.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from bayescheck.engines.exact.cells import NONE, Cells, widest
from bayescheck.engines.exact.conditional import Conditional
from bayescheck.engines.exact.conjugacy import Block, Group
from bayescheck.engines.exact.factors import part_scopes
from bayescheck.engines.exact.forward import BetaBinomial, is_summable, law_of_distribution
from bayescheck.engines.exact.laws import Beta, Law
from bayescheck.engines.exact.links import NoLink
from bayescheck.engines.exact.mixtures import Mixture
from bayescheck.engines.exact.network import Network
from bayescheck.engines.exact.states import tabulated
from bayescheck.engines.exact.sweeps import MOST_ENTRIES, Sweep
from bayescheck.engines.exact.thresholds import Steps, as_differences
from bayescheck.engines.exact.updates import Columns
from bayescheck.errors import NotApplicable
from bayescheck.expressions import (
    Apply,
    Array,
    Constant,
    Dims,
    Expand,
    Expression,
    Reduce,
    Select,
    Stack,
    Variable,
    cell_count,
    expand,
    fold,
    shape_of,
    variables_in,
)
from bayescheck.model import Random
from bayescheck.numeric.evaluate import Values, constant_value, kernel_for
from bayescheck.numeric.simplify import Simplifier
from bayescheck.results.marginals import Finite, Marginal

INEXACT = (NoLink, NotApplicable)


@dataclass(frozen=True)
class _Context:
    """A batch of states of the finite unknowns, with their weights for each cell that is asked about."""

    weights: Array
    values: Values
    conditional: Conditional | None


class Queries:
    def __init__(self, network: Network, marginals: dict[str, Marginal]) -> None:
        """`marginals` are those known so far, and `add` extends them."""
        self.network, self.model, self.marginals = network, network.model, marginals
        self._finite, self._simplify = network.cells.slices, Simplifier()
        self._predicted = {variable.name for variable in self.model.predicted}
        self._factor_of = {name: factor for factor in network.blocks for name in factor.block.names}

    def add(self, name: str) -> None:
        """Find the marginal of a reported variable, if it has an exact one. Parents must come first."""
        with suppress(*INEXACT):
            if name in self.model.derived:
                self.marginals[name] = self.marginal(self.model.derived[name].expression)
            elif name in self._finite:
                self.marginals[name] = self._enumerated(self.model.random[name])
            elif name in self._predicted:
                self.marginals[name] = self._prediction(self.model.random[name])

    def _enumerated(self, variable: Random) -> Marginal:
        try:
            return self._tabulated(variable.node)
        except INEXACT:
            if variable.name not in self._predicted:
                raise
            return self._prediction(variable)

    def marginal(self, expression: Expression) -> Marginal:
        for method in (self._known, self._tabulated):
            with suppress(*INEXACT):
                return method(expression)
        law, context = self._law(expression, expression.dims)
        return Mixture(law, context.weights)

    def _known(self, expression: Expression, dims: Dims | None = None) -> Marginal:
        """Some cells of a variable whose marginal is known."""
        source = expression
        while isinstance(source, Select | Expand) and not variables_in(*source.children[1:]):
            source = source.children[0]
        if not isinstance(source, Variable) or source.name not in self.marginals:
            raise NoLink
        cells = Cells([self.model.random[source.name]]).scopes(
            [expression], expression.dims if dims is None else dims
        )
        marginal = self.marginals[source.name]
        if np.any(cells == NONE):
            raise NoLink
        if isinstance(marginal, Finite):
            return replace(marginal, probabilities=marginal.probabilities[cells[:, 0]])
        assert isinstance(marginal, Mixture)
        return marginal.of_cells(cells[:, 0])

    def _tabulated(self, expression: Expression) -> Marginal:
        (values,), weights = self._outcomes([expression], expression.dims)
        if (marginal := tabulated(values, weights)) is None:
            raise NoLink
        return marginal

    def _outcomes(self, expressions: Sequence[Expression], dims: Dims) -> tuple[list[Array], Array]:
        """The values of expressions that take finitely many, with their weights: each (cells, outcomes)."""
        names = variables_in(*expressions)
        if all(name in self._finite for name in names):
            context = self._context([], expressions, dims)
            return Columns(expressions, dims)(context.values), context.weights
        shared = [self._simplify(as_differences(expression, self._finite)) for expression in expressions]
        steps = Steps.of(shared, self._finite)
        try:
            if any(name in self._finite for name in names):
                raise NoLink
            known = self._known(steps.subject, dims)
            is_discrete = self.model.random[variables_in(steps.subject)[0]].family.discrete
            if is_discrete and not self.model.random[variables_in(steps.subject)[0]].integer:
                raise NoLink
            sf: Callable[[Array], Array] = (
                known.sf if isinstance(known, Mixture) else lambda x: 1 - known.cdf(x)
            )
            values, weights = steps.outcomes(dims, {}, known.cdf, sf, is_discrete)
        except NoLink:
            law, context = self._law(steps.subject, dims, also=shared)
            values, weights = steps.outcomes(dims, context.values, law.cdf, law.sf, law.discrete)
            weights = np.where(context.weights > 0, weights * context.weights, 0)
        *values, weights = (
            x.swapaxes(0, 1).reshape(x.shape[1], -1) for x in np.broadcast_arrays(*values, weights)
        )
        return values, weights

    def _law(self, subject: Expression, dims: Dims, also: Sequence[Expression] = ()) -> tuple[Law, _Context]:
        """The law of `subject` for each state of the finite cells that it, or any of `also`, depends on."""
        if isinstance(subject, Variable) and subject.name in self._predicted and subject.dims == dims:
            variable = self.model.random[subject.name]
            with suppress(*INEXACT):
                context = self._context(variable.distribution.expressions, also, dims)
                if context.conditional is None:
                    return _found(law_of_distribution(variable, context.values)), context
                return _found(context.conditional.predictive(variable)), context
        context = self._context([subject], also, dims)
        return _found(context.conditional and context.conditional.law_of(subject, dims)), context

    def _context(self, expressions: Sequence[Expression], also: Sequence[Expression], dims: Dims) -> _Context:
        """Condition the continuous variables of `expressions` on every finite cell that bears on the result."""
        cells, everything = self.network.cells, [*expressions, *also]
        block = self._block([name for name in variables_in(*expressions) if name not in self._finite])
        names = [name for name in variables_in(*everything) if name in self._finite]
        scopes, width = cells.scopes(everything, dims), max(widest(everything), cell_count(dims))
        if block is not None and block.held:
            read = block.cells.scopes(expressions, dims)
            parts = np.where(read[..., None] == NONE, NONE, part_scopes(block, cells)[block.parts[0][read]])
            scopes = np.concatenate([scopes, parts.reshape(len(parts), -1)], axis=1)
            names, width = [*names, *block.held], max(width, block.cells.count)
        sweep = Sweep(cells, scopes, width)
        if sweep.batch * width > MOST_ENTRIES:
            raise NoLink
        weights, values = self.network.probabilities(sweep, names), sweep.values(names)
        return _Context(weights, values, block and self._conditional(block, values))

    def _block(self, names: list[str]) -> Block | None:
        """A block that holds the named variables: one of the network's, or one grown by predictions."""
        statements: dict[Random, None] = {}
        unknowns, pending = set(), list(names)
        while pending:
            if (name := pending.pop()) in unknowns or name in self._finite:
                continue
            if name in self._predicted:
                unknowns.add(name)
                statements[self.model.random[name]] = None
                pending += self.model.random[name].parents
            elif name in self._factor_of:
                unknowns.update(self._factor_of[name].block.names)
                statements |= dict.fromkeys(self._factor_of[name].statements)
            else:
                raise NoLink
        if not names:
            return None
        if names[0] in self._factor_of and len(unknowns) == len(self._factor_of[names[0]].block.names):
            return self._factor_of[names[0]].block
        return Block(Group(self.model, [v for v in statements if v.name in unknowns], list(statements)))

    def _conditional(self, block: Block, values: Values) -> Conditional:
        factor = self._factor_of.get(block.names[0])
        if factor is None or factor.block is not block:
            return block.condition(values)
        is_same = all(np.array_equal(values[name], factor.conditional.values[name]) for name in block.held)
        return replace(factor.conditional, values=values) if is_same else block.condition(values)

    def _prediction(self, variable: Random) -> Marginal:
        distribution, family = variable.distribution, variable.family.name
        if family in ("Bernoulli", "Categorical") and not distribution.is_truncated:
            p, dim = distribution.parameters["p"], distribution.event_dim
            if dim is None:
                chance = self.mean(expand(p, variable.dims)).ravel()
                return Finite(np.array([0.0, 1]), _chances(np.stack([1 - chance, chance], axis=1)))
            if dim not in variable.dims:
                order = np.argsort(dim.values)
                chances = self.mean(expand(p, (*variable.dims, dim))).reshape(-1, len(dim))
                return Finite(dim.values[order], _chances(chances[:, order]))
        with suppress(*INEXACT):
            law, context = self._law(variable.node, variable.dims)
            return Mixture(law, context.weights)
        if family != "Binomial" or distribution.is_truncated or variables_in(distribution.parameters["n"]):
            raise NoLink
        share = self._known(distribution.parameters["p"], variable.dims)
        if not isinstance(share, Mixture) or not isinstance(share.law, Beta):
            raise NoLink
        n = constant_value(distribution.parameters["n"], variable.dims).reshape(-1, 1)
        law = BetaBinomial(n, share.law.alpha, share.law.beta)
        return Mixture(_found(law if is_summable(law) else None), share.weights)

    @np.errstate(all="ignore")
    def mean(self, expression: Expression, given: Expression | None = None) -> Array:
        """The mean of each cell: taken whole if that can be done, otherwise term by term."""
        means: dict[Expression, Array] = {}

        def needs_terms(node: Expression) -> bool:
            if node not in means:
                with suppress(*INEXACT):
                    means[node] = self._whole_mean(node, given).reshape(*shape_of(node.dims), 1)
            if node not in means and not _is_linear(node):
                raise NoLink
            return node not in means

        return fold(
            expression,
            lambda node, parts: kernel_for(node)(*parts) if parts else means[node],
            descend=needs_terms,
        )

    def _whole_mean(self, node: Expression, given: Expression | None) -> Array:
        if not variables_in(node):
            return constant_value(node)
        if given is None:
            with suppress(*INEXACT):
                return self._known(node).moments()[0]
        condition = Constant(1) if given is None else given
        try:
            (values, holds), weights = self._outcomes([node, condition], node.dims)
        except INEXACT:
            if not all(name in self._finite for name in variables_in(condition)):
                raise
            law, context = self._law(node, node.dims, also=[condition])
            (holds,), values, weights = (
                Columns([condition], node.dims)(context.values),
                law.moments()[0],
                context.weights,
            )
        weights = weights * (holds != 0)
        return np.sum(np.where(weights > 0, weights * values, 0), axis=1) / weights.sum(axis=1)


def _found(law: Law | None) -> Law:
    if law is None:
        raise NoLink
    return law


def _chances(table: Array) -> Array:
    if not np.all(table > -1e-15):
        raise NoLink
    return np.maximum(table, 0)


def _is_linear(node: Expression) -> bool:
    varies = [bool(variables_in(child)) for child in node.children]
    match node:
        case Apply(op="add" | "subtract" | "negative") | Stack() | Expand() | Reduce(op="sum" | "mean"):
            return True
        case Apply(op="multiply"):
            return not all(varies)
        case Apply(op="divide") | Select():
            return not any(varies[1:])
        case Apply(op="where"):
            return not varies[0]
    return False
