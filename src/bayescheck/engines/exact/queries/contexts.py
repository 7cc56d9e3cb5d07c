"""The states of the finite unknowns that bear on an expression, and the conjugate posterior in each."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from bayescheck.conjugacy.blocks import ConjugateBlock, Group
from bayescheck.conjugacy.conditional import BlockPosterior
from bayescheck.conjugacy.links import NoLink
from bayescheck.distributions import Frozen
from bayescheck.engines.exact.enumeration.colouring import JointStates
from bayescheck.engines.exact.enumeration.factors import part_scopes
from bayescheck.engines.exact.enumeration.network import Network
from bayescheck.errors import NotApplicable
from bayescheck.graph import Array, Dims, Expression, Variable, cell_count, variables_in, widest
from bayescheck.graph.dependence import NONE
from bayescheck.model import Random
from bayescheck.numeric.evaluate import Values
from bayescheck.numeric.simulate import frozen_given

INEXACT = (NoLink, NotApplicable)
"""What is raised where there is no exact result."""
_MOST_ENTRIES = 10_000_000
_MOST_PREDICTED_COMPONENTS = 200_000


@dataclass(frozen=True)
class Context:
    """A batch of states of the finite unknowns, with their weights for each cell that is asked about."""

    weights: Array
    values: Values
    conditional: BlockPosterior | None


class Contexts:
    """Conditions expressions on the states of a network's finite unknowns."""

    def __init__(self, network: Network) -> None:
        self.network, self.model, self._finite = network, network.model, network.cells.slices
        self._predicted = {variable.name for variable in self.model.predicted}
        self._factor_of = {name: factor for factor in network.blocks for name in factor.block.names}

    def distribution_of(
        self, subject: Expression, dims: Dims, also: Sequence[Expression] = ()
    ) -> tuple[Frozen, Context]:
        """The distribution of `subject` in each state of the finite cells that it or `also` reads."""
        if isinstance(subject, Variable) and subject.name in self._predicted and subject.dims == dims:
            variable = self.model.random[subject.name]
            with suppress(*INEXACT):
                context = self.of(variable.distribution.expressions, also, dims)
                if (context.weights > 0).sum(axis=1).max() > _MOST_PREDICTED_COMPONENTS:
                    raise NoLink
                if context.conditional is None:
                    return found(frozen_given(variable, context.values)), context
                return found(context.conditional.predictive(variable)), context
        context = self.of([subject], also, dims)
        if context.conditional is None:
            raise NoLink
        return found(context.conditional.distribution_of(subject, dims)), context

    def mean(self, subject: Expression, also: Sequence[Expression]) -> tuple[Array, Context]:
        """The mean of `subject` in each state."""
        with suppress(*INEXACT):
            frozen, context = self.distribution_of(subject, subject.dims, also)
            return frozen.moments()[0], context
        context = self.of([subject], also, subject.dims)
        if context.conditional is None:
            raise NoLink
        return context.conditional.mean_of(subject), context

    def of(self, expressions: Sequence[Expression], also: Sequence[Expression], dims: Dims) -> Context:
        """Condition the continuous variables of `expressions` on each finite cell that bears on them."""
        cells, everything = self.network.cells, [*expressions, *also]
        block = self._block([name for name in variables_in(*expressions) if name not in self._finite])
        names = [name for name in variables_in(*everything) if name in self._finite]
        scopes, width = cells.scopes(everything, dims), max(widest(everything), cell_count(dims))
        if block is not None and block.held:
            read = block.cells.scopes(expressions, dims)
            parts = np.where(read[..., None] == NONE, NONE, part_scopes(block, cells)[block.parts[0][read]])
            scopes = np.concatenate([scopes, parts.reshape(len(parts), -1)], axis=1)
            names, width = [*names, *block.held], max(width, block.cells.count)
        states = JointStates(cells, scopes, width)
        if states.batch * max(width, cells.count_in(names)) > _MOST_ENTRIES:
            raise NoLink
        weights, values = self.network.probabilities(states, names), states.values(names)
        conditional = self._conditional(block, values) if block else None
        # A prediction may have a singular covariance, which gives a regression no rows.
        solution = conditional and conditional.solution
        is_grown = block is not None and not self._predicted.isdisjoint(block.names)
        if is_grown and solution and np.any(np.isnan(solution.squares) & (weights > 0)):
            raise NoLink
        return Context(weights, values, conditional)

    def _block(self, names: list[str]) -> ConjugateBlock | None:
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
        group = Group(self.model, [v for v in statements if v.name in unknowns], list(statements))
        return ConjugateBlock(group)

    def _conditional(self, block: ConjugateBlock, values: Values) -> BlockPosterior:
        factor = self._factor_of.get(block.names[0])
        known = factor.conditional if factor is not None and factor.block is block else None
        if known and all(np.array_equal(values[name], known.values[name]) for name in block.held):
            return replace(known, values=values)
        return block.condition(values)


def found(frozen: Frozen | None) -> Frozen:
    if frozen is None:
        raise NoLink
    return frozen
