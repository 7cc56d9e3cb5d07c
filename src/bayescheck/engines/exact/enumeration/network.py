"""Enumeration with conjugacy inside: the posterior of finite unknowns and of the blocks that hang on them."""

import math
from bisect import bisect_left
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayescheck.conjugacy.blocks import find_blocks
from bayescheck.conjugacy.mixtures import MixtureMarginal
from bayescheck.engines.exact.enumeration.colouring import FiniteCells, JointStates
from bayescheck.engines.exact.enumeration.elimination import Elimination, EliminationOrder
from bayescheck.engines.exact.enumeration.factors import UNBOUNDED, BlockFactor, Factor, StatementFactor
from bayescheck.errors import BadInput, ImpossibleData, NotApplicable, quoted
from bayescheck.graph import Array, Constant, variables_in, walk
from bayescheck.graph.dependence import connected_parts
from bayescheck.model import Model, Random, Requirement
from bayescheck.numeric.careful.extended import Numbers
from bayescheck.numeric.rewriting.simplify import Simplifier
from bayescheck.results.marginals import Marginal

_MOST_PREDICTED_VALUES = 1500


class Network:
    """Factors over finite cells. One that is too large is declined at once; tables are filled on use."""

    def __init__(self, model: Model, unknowns: Sequence[Random]) -> None:
        """`unknowns` must share no statement with the model's other unknowns."""
        self.model, self._simplify = model, Simplifier()
        self.finite = [variable for variable in unknowns if variable.is_finite]
        others = {variable.name for variable in model.unknowns} - {variable.name for variable in unknowns}
        blocks = find_blocks(model, [variable.name for variable in unknowns if not variable.is_finite])
        self._predicted = _enumerable(model, self.finite)
        self.cells = FiniteCells([*self.finite, *self._predicted])
        self.blocks = [BlockFactor(block, self.cells) for block in blocks]
        absorbed = {statement for block in blocks for statement in block.statements}
        own = (s for s in model.factors if s not in absorbed and others.isdisjoint(variables_in(*s.inputs)))
        self._own = {statement: self._factor(statement) for statement in own}
        self.factors: list[Factor] = [*self._own.values(), *self.blocks]
        self._order = EliminationOrder(self.cells, [factor.states for factor in self.factors])
        self._extensions: list[tuple[set[str], Elimination]] = []

    def _factor(self, statement: Random | Requirement) -> StatementFactor:
        return StatementFactor(statement, self.cells, self._simplify)

    def _eliminate(self, factors: Sequence[Factor], *asked: JointStates) -> Elimination:
        order = EliminationOrder(self.cells, [*(factor.states for factor in factors), *asked])
        blanks = (np.zeros((len(states.scopes), states.batch)) for states in asked)
        return Elimination(order, [*(factor.table for factor in factors), *blanks])

    @cached_property
    def posterior(self) -> Elimination:
        posterior = Elimination(self._order, [factor.table for factor in self.factors])
        if math.isnan(posterior.log_total) or posterior.log_total == math.inf:
            name = next(_as_written(_observed(f)) for f in self.factors if np.isposinf(f.table).any())
            raise NotApplicable(f"the density of {name} is infinite at its data.")
        if posterior.log_total >= UNBOUNDED:
            factor = next(factor for factor in self.blocks if factor.table.max() >= UNBOUNDED)
            assert factor.block.gaussian is not None and factor.conditional.solution is not None
            raise factor.block.gaussian.improper(factor.conditional.solution.loose_cell)
        if posterior.log_total == -math.inf:
            raise self._impossible()
        return posterior

    def _impossible(self) -> BadInput:
        """Blame the first statement that leaves nothing possible, taking the priors before the data."""
        ordered = sorted(self.factors, key=lambda factor: bool(_observed(factor)))

        def is_impossible(factors: list[Factor]) -> bool:
            return self._eliminate(factors).log_total == -math.inf

        first = bisect_left(range(len(ordered)), True, key=lambda last: is_impossible(ordered[: last + 1]))
        statement = ordered[first].statements[0]
        if observed := _observed(ordered[first]):
            with_priors = [f for f in ordered if not _observed(f) or f is ordered[first]]
            company = "" if is_impossible(with_priors) else " together with the other data"
            return impossible_data(observed, company)
        if isinstance(statement, Requirement):
            return BadInput(f"`{statement.text}` can never hold.", statement.place)
        return BadInput(f"`{statement.text}` never gets parameters that it allows.", statement.place)

    def prior(self, names: Collection[str]) -> Elimination | None:
        """The prior of some finite unknowns, with the requirements; None if it does not stand by itself."""
        needed = self.model.ancestors(names) | self.model.restricted
        statements: list[Random | Requirement] = [v for v in self.model.unknowns if v.name in needed]
        statements += self.model.requirements
        if not all(statement in self._own for statement in statements):
            return None
        return self._eliminate([self._own[statement] for statement in statements])

    @cached_property
    def log_evidence(self) -> float | None:
        """The log evidence under the restricted prior, renormalised; None if the restriction reads data."""
        model, total = self.model, self.posterior.log_total
        if not model.requirements or not model.is_proper:
            return total
        read = [requirement.condition for requirement in model.requirements]
        read += [e for name in model.restricted for e in model.random[name].distribution.expressions]
        observed = {name for v in model.observed for name in (v.name, v.name.removesuffix("_observed"))}
        if any(isinstance(node, Constant) and node.name in observed for node in walk(read)):
            return None
        prior = replace(model, random={n: v for n, v in model.random.items() if n in model.restricted})
        return total - Network(prior, prior.unknowns).posterior.log_total

    def probabilities(self, states: JointStates, names: Collection[str] = ()) -> Array:
        """The probabilities of `states` for rows that read the variables `names`: (rows or 1, batch)."""
        needed = self.model.ancestors(names) & {variable.name for variable in self._predicted}
        if needed and not self._extensions:
            with suppress(NotApplicable):
                self._extend({variable.name for variable in self._predicted})
        for predicted, joint in [(set(), self.posterior), *self._extensions]:
            if needed <= predicted and (found := joint.probabilities(states)) is not None:
                break
        else:
            found = self._extend(needed, states).probabilities(states)
            assert found is not None
        return found if len(found) == 1 else found[states.table_of_row]

    def _extend(self, names: set[str], *asked: JointStates) -> Elimination:
        """Eliminate again, with some predictions as further cells and with room for the states `asked`."""
        predicted = [variable for variable in self._predicted if variable.name in names]
        self._own |= {variable: self._factor(variable) for variable in predicted if variable not in self._own}
        joint = self._eliminate([*self.factors, *(self._own[variable] for variable in predicted)], *asked)
        if not math.isclose(joint.log_total, self.posterior.log_total, rel_tol=1e-14, abs_tol=1e-5):
            raise NotApplicable(f"{quoted(names)} can get parameters that are not allowed.")
        self._extensions[1:] = []
        self._extensions.append((names, joint))
        return joint

    def independent_parts(self, names: Collection[str], scopes: Array) -> Array:
        """Number the sets of finite cells that are independent, keeping each row of `scopes` in one."""
        needed = self.model.ancestors(names)
        predicted = [self.cells.scopes(v.inputs, v.plate) for v in self._predicted if v.name in needed]
        known = (factor.states.scopes for factor in self.factors)
        return connected_parts(self.cells.count, [scopes, *predicted, *known])

    def weights_of(self, factor: BlockFactor) -> Array:
        """The posterior probabilities of the states that a block is given, (tables, batch)."""
        weights = self.posterior.probabilities(factor.states)
        assert weights is not None
        return weights

    def block_marginals(self) -> dict[str, Marginal]:
        marginals: dict[str, Marginal] = {}
        for factor in self.blocks:
            weights = self.weights_of(factor)
            for name, own in factor.block.cells.slices.items():
                if (frozen := factor.conditional.distributions.get(name)) is not None:
                    marginals[name] = MixtureMarginal(frozen, weights[factor.table_of_cell[own]])
        return marginals

    def draw(self, rng: np.random.Generator, count: int) -> dict[str, Numbers]:
        states = self.posterior.draw(rng, self.cells.count_in(v.name for v in self.finite), count)
        draws: dict[str, Numbers] = {
            v.name: self.cells.values(v.name, states[self.cells.slices[v.name]]) for v in self.finite
        }
        for factor in self.blocks:
            places = factor.states.places(states)
            picks = places if len(places) == 1 else places[factor.table_of_cell]
            draws |= factor.conditional.draw_carefully(rng, picks)
        return draws


def _enumerable(model: Model, finite: Sequence[Random]) -> list[Random]:
    """The predictions that can join the finite unknowns, when a question needs them."""
    names, found = {variable.name for variable in finite}, []
    for variable in model.predicted:
        if variable.is_finite and names >= set(variable.parents):
            length = len(variable.dims[-1]) if variable.event_dims else 1
            if length * math.log(variable.value_count) <= math.log(_MOST_PREDICTED_VALUES):
                names.add(variable.name)
                found.append(variable)
    return found


def _observed(factor: Factor) -> list[Random]:
    return [v for v in factor.statements if isinstance(v, Random) and v.observed is not None]


def _as_written(variables: Sequence[Random]) -> str:
    """Preparation renames a variable that has missing cells."""
    return quoted(variable.text.partition("~")[0].partition("[")[0].strip() for variable in variables)


def impossible_data(observed: Sequence[Random], company: str = "") -> ImpossibleData:
    names = _as_written(observed)
    problem = f"the data for {names} have probability zero{company}, whatever the unknowns are."
    return ImpossibleData(problem, observed[0].place, "Check the data against the model.")
