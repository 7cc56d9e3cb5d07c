"""Statements and conjugate blocks as tables over the finite cells that they read."""

from functools import cached_property

import numpy as np

from bayescheck.conjugacy.blocks import ConjugateBlock, log_terms
from bayescheck.conjugacy.conditional import BlockPosterior
from bayescheck.engines.exact.enumeration.colouring import MOST_ENTRIES, FiniteCells, JointStates
from bayescheck.engines.exact.enumeration.scopes import pooled_scopes
from bayescheck.graph import Array, flattened, impossible_as_minus_infinity, sum_by, variables_in, widest
from bayescheck.graph.program import Program
from bayescheck.model import Random, Requirement
from bayescheck.numeric.rewriting.simplify import Simplifier

UNBOUNDED = 1e200
"""The log evidence of an improper state. It is finite so that a prior of zero still rules the state out."""


class StatementFactor:
    """A statement that reads no continuous unknown."""

    def __init__(self, statement: Random | Requirement, cells: FiniteCells, simplify: Simplifier) -> None:
        self.statement, self.statements = statement, (statement,)
        self._terms = log_terms(statement, simplify)
        scopes = cells.scopes(statement.inputs, self._terms.dims)
        self.states = JointStates(cells, scopes, widest([self._terms]))

    @cached_property
    def table(self) -> Array:
        states, program = self.states, Program([self._terms])
        table = np.empty((len(states.scopes), states.batch))
        for places, values in states.pieces(variables_in(self._terms)):
            terms = impossible_as_minus_infinity(flattened(program(values)[0], self._terms.dims))
            table[:, places] = sum_by(states.table_of_row[:, None], terms, len(table))
        return table


def part_scopes(block: ConjugateBlock, cells: FiniteCells) -> Array:
    """The finite cells that each independent part of a block reads."""
    if not block.held:
        return np.empty((block.part_count, 0), dtype=np.intp)
    scopes = [cells.scopes(statement.inputs, statement.plate) for statement in block.parts[1]]
    return pooled_scopes(list(block.parts[1].values()), scopes, block.part_count)


class BlockFactor:
    """The marginal likelihood of a conjugate block."""

    def __init__(self, block: ConjugateBlock, cells: FiniteCells) -> None:
        self.block, self.statements = block, block.statements
        # A block costs several evaluations of its rows, and keeps its parameters for every state.
        self.states = JointStates(cells, part_scopes(block, cells), 3 * block.width)
        if (entries := self.states.batch * (block.cells.count + cells.count_in(block.held))) > MOST_ENTRIES:
            raise cells.too_many(self.states.scopes.ravel(), np.log(entries))

    @cached_property
    def conditional(self) -> BlockPosterior:
        return self.block.condition(self.states.values(self.block.held))

    @cached_property
    def table(self) -> Array:
        evidence, solution = self.conditional.part_evidence, self.conditional.solution
        if solution is not None and solution.is_loose.any():
            parts = self.block.parts[0][-len(solution.is_loose) :, None]
            evidence = np.where(sum_by(parts, solution.is_loose, len(evidence)), UNBOUNDED, evidence)
        return sum_by(self.states.table_of_row[:, None], evidence, len(self.states.scopes))

    @property
    def table_of_cell(self) -> Array:
        return self.states.table_of_row[self.block.parts[0]]


type Factor = StatementFactor | BlockFactor
