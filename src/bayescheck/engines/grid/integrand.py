"""The log joint density as a function of the grid's coordinates and of a numbered state."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TypeGuard

import numpy as np

from bayescheck.conjugacy.blocks import ConjugateBlock
from bayescheck.conjugacy.states import all_states, state_count
from bayescheck.engines.grid.axes import axes_of, fixed_transform, has_fixed_support
from bayescheck.engines.grid.branches import Branches, model_branches
from bayescheck.engines.grid.layout import Layout
from bayescheck.errors import NotApplicable, quoted
from bayescheck.graph import (
    Array,
    Constant,
    Expression,
    apply,
    cell_count,
    dependence_on,
    operands_of,
    shape_of,
    sum_along,
    walk,
    where,
)
from bayescheck.graph.program import Program
from bayescheck.model import Random, Requirement
from bayescheck.numeric.batches import BatchedProgram, batches
from bayescheck.numeric.densities import Term, with_all_digits
from bayescheck.numeric.rewriting.sums import add_up, summands
from bayescheck.numeric.unconstrained import Unconstrained

# Work is counted in array cells computed, each about half a nanosecond.
WORK_OF_A_POINT = 500
_WORK_OF_A_CALL = 3_000
_WORK_OF_A_BLOCK = 1_000_000
_EPSILON = float(np.finfo(float).eps)
_WORST_ROUNDING = 0.1
_ORDINARY = 10.0
_HUGE_COUNT = 1e8
_WEAK_PRIOR = 0.1


def _has_huge_counts(statement: Random | Requirement) -> TypeGuard[Random]:
    """Whether the usual formula for its density would lose digits that matter."""
    if not isinstance(statement, Random) or statement.observed is None or not statement.discrete:
        return False
    return bool(np.any(statement.observed > _HUGE_COUNT))


def _magnitude(sums: list[Expression]) -> Expression:
    """The size of the numbers that cancel in adding these up, to which the rounding error is proportional."""
    sizes = [np.abs(part) for part in sums]
    for node in walk(sums):
        if shapes := operands_of(node, "betaln"):
            # SciPy subtracts log gammas, unless one shape is a million times the other.
            larger, smaller = apply(np.maximum, *shapes), apply(np.minimum, *shapes)
            sizes.append(sum_along(where(larger < 1e6 * smaller, 30 * larger, 0), node.dims))
    return add_up(sizes)


class Integrand:
    """The density that is integrated in a layout, with a count of the work spent on it."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.size, model = layout, layout.size, layout.model
        self._fitted = set(filter(has_fixed_support, layout.continuous))
        density = self.density = Unconstrained(
            {v: fixed_transform(v) for v in layout.continuous}, self._fitted
        )
        self.transforms, self.rewrite, self._simplify = density.transforms, density.rewrite, density.simplify
        self.axes = axes_of(layout.continuous)
        self.states, self.state_count = all_states(layout.finite), state_count(layout.finite)

        self._absorbed = [statement for block in layout.blocks for statement in block.statements]
        self._absorbed += layout.memberships.statements if layout.memberships else ()
        everything: list[Random | Requirement]
        everything = [*layout.continuous, *layout.finite, *model.requirements, *model.observed]
        self.terms = {
            s: density.term(with_all_digits(s) if _has_huge_counts(s) else s)
            for s in everything
            if s not in self._absorbed
        }
        if layout.memberships is not None:
            self.terms[list(layout.memberships.statements)[-1]] = density.rewritten(layout.memberships.term())
        # The prior of a variable on the grid may lie in a block, but its Jacobian does not.
        jacobians = [self._jacobian(variable) for variable in layout.continuous if variable in self._absorbed]
        priors = self._sums([*(self.terms[v] for v in layout.continuous if v in self.terms), *jacobians])
        rest = self._sums([term for s, term in self.terms.items() if s not in layout.continuous])
        self._outputs = [self._simplify(add_up(priors + rest)), self._simplify(_magnitude(priors + rest))]
        self._density = BatchedProgram(self._outputs)
        weak_prior = _WEAK_PRIOR * np.arcsinh(add_up(priors))
        self._weakened = BatchedProgram([add_up(rest) + weak_prior, self._simplify(_magnitude(rest))])
        self._natural = Program([self._simplify(transform.value) for transform in self.transforms.values()])

        self.block_work = sum(block.work for block in layout.blocks)
        self.work_of_a_point = WORK_OF_A_POINT + self._density.cells + self.block_work
        self.work_left, self.work_done, self.evaluations = np.inf, 0.0, 0

    def _sums(self, terms: list[Term]) -> list[Expression]:
        pieces = summands(terms, self._simplify, with_constants=True)
        return [self._simplify(sum_along(piece, piece.dims)) for piece in pieces]

    def _jacobian(self, variable: Random) -> Term:
        log_jacobian = self.rewrite(self.transforms[variable.name].log_jacobian)
        return Term(variable.name, log_jacobian, variable.plate, Constant(1))

    @cached_property
    def branches(self) -> Branches | None:
        memberships = self.layout.memberships
        on_the_grid = dependence_on(transform.coordinate.name for transform in self.transforms.values())
        integrated = dependence_on(name for block in self.layout.blocks for name in block.names)

        def as_evaluated(condition: Expression) -> list[Expression]:
            cases = [condition] if memberships is None else memberships.with_each_choice(condition)
            return [case for case in map(self.rewrite, cases) if on_the_grid(case) and not integrated(case)]

        fitted = {variable.name for variable in self._fitted}
        return model_branches(dict.fromkeys([*self.terms, *self._absorbed]), as_evaluated, fitted)

    @cached_property
    def _fingerprint(self) -> BatchedProgram:
        return BatchedProgram([Constant(0) if self.branches is None else self.branches.fingerprint])

    def values(self, points: Array, state: Array) -> dict[str, Array]:
        """The coordinates and the finite unknowns by name, for points of any shape as one flat batch."""
        rows, values = points.reshape(len(points), math.prod(points.shape[1:])), {}
        for transform in self.transforms.values():
            dims = transform.coordinate.dims
            own, rows = rows[: cell_count(dims)], rows[cell_count(dims) :]
            values[transform.coordinate.name] = own.reshape(*shape_of(dims), own.shape[1])
        if self.states:
            flat = np.broadcast_to(state, points.shape[1:]).ravel()
            values |= {name: table.take(flat, axis=-1) for name, table in self.states.items()}
        return values

    def natural(self, points: Array, state: Array) -> dict[str, Array]:
        """The unknowns by name and on their own scales, as one flat batch."""
        values = self.values(points, state)
        natural = dict(zip(self.transforms, self._natural(values), strict=True))
        return {name: values[name] for name in self.states} | natural

    def spend(self, work: float) -> None:
        self.work_left -= work
        self.work_done += work
        if self.work_left < 0:
            names = self.layout.names
            raise NotApplicable(f"the integral over {names} does not settle within the work allowed.")

    @contextmanager
    def allowance(self, work: float) -> Iterator[None]:
        """Give one task its own limit on work."""
        before, self.work_left = self.work_left, work
        try:
            yield
        finally:
            self.work_left = before

    def _run(self, batched: BatchedProgram, points: Array, state: Array, overhead: float) -> Array:
        count = math.prod(points.shape[1:])
        calls = batched.calls * math.ceil(count / batched.step)
        self.spend((batched.cells + overhead) * count + _WORK_OF_A_CALL * calls)
        return batched.rows(self.values(points, state), count)

    def log_density(self, points: Array, state: Array) -> Array:
        """The log density: minus infinity where it is impossible, or its terms cancel to rounding error."""
        return self._log_density(self._density, points, state)

    def weakened_log_density(self, points: Array, state: Array) -> Array:
        """The likelihood, under a prior on the axes that is all but flat wherever it is not zero."""
        return self._log_density(self._weakened, points, state)

    def _log_density(self, density: BatchedProgram, points: Array, state: Array) -> Array:
        logs, magnitude = self._run(density, points, state, WORK_OF_A_POINT + self.block_work)
        self.evaluations += len(logs)
        for block in self.layout.blocks:
            logs += self._log_evidence(block, points, state, logs > -np.inf)
        is_sound = (_EPSILON * magnitude < _WORST_ROUNDING + 1e-6 * np.abs(logs)) & (logs < np.inf)
        return np.where(is_sound, logs, -np.inf).reshape(points.shape[1:])

    def _log_evidence(self, block: ConjugateBlock, points: Array, state: Array, is_possible: Array) -> Array:
        self.spend(_WORK_OF_A_BLOCK)
        values, logs, is_loose = self.natural(points, state), [], []
        for piece in batches(values, block.width) if block.held else [{}]:
            conditional = block.condition(piece)
            logs.append(conditional.log_evidence)
            if conditional.solution is not None:
                is_loose.append(conditional.solution.is_loose.any(axis=0))
        # Far out, rounding alone can leave a Flat unknown loose.
        is_ordinary = is_possible & (np.abs(points).max(axis=0).ravel() < _ORDINARY)
        if is_loose and np.any(np.concatenate(is_loose) & is_ordinary):
            flat = quoted(variable.name for variable in block.group.unknowns if not variable.is_proper)
            raise NotApplicable(f"the posterior is improper: in some states no data bears on {flat}.")
        return np.concatenate(logs)

    def branch(self, points: Array, state: Array) -> Array:
        return self._run(self._fingerprint, points, state, 10).reshape(points.shape[1:])

    def is_at_floating_point_limit(self, points: Array, state: Array) -> bool:
        """Whether a step of the calculation is about to overflow or lose its digits at any point."""
        read = [self.rewrite(part) for v in self._absorbed for part in v.distribution.operands]
        integrated = dependence_on(v.name for v in self._absorbed if v.name not in self.transforms)
        steps = walk([*self._outputs, *read])
        nodes = [node for node in steps if node.children and not node.along and not integrated(node)]
        *arrays, magnitude = Program([*nodes, self._outputs[1]])(self.values(points, state))
        for node, sizes in zip(nodes, map(np.abs, arrays), strict=True):
            is_extreme = (sizes > 1e140) & (sizes < np.inf) | (sizes < 1e-140) & (sizes > 0)
            if np.any(is_extreme | (node.op == "expit") & (sizes < 1) & (sizes > 1 - 1e-14)):
                return True
        return bool(np.any(_EPSILON * magnitude > _WORST_ROUNDING / 10))
