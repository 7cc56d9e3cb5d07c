"""Integrate continuous unknowns out by conjugacy, for a batch of values of the other unknowns.

The marginal likelihood comes from Bayes' rule turned round: at any point x, it is likelihood times prior
over posterior. So a rule need only give the posterior, and all constants come from the model's own densities.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayescheck.conjugacy.cells import Cells
from bayescheck.conjugacy.columns import side_by_side
from bayescheck.conjugacy.conditional import BlockPosterior
from bayescheck.conjugacy.gaussian import Gaussian, Rows, Solution
from bayescheck.conjugacy.rules import GAMMA, INVERSE_GAMMA, NORMAL_PRIORS, rule_for
from bayescheck.conjugacy.updates import ConjugateUpdate, NotConjugate, weight_of
from bayescheck.conjugacy.zero_sums import ZeroSums
from bayescheck.distributions import Distribution
from bayescheck.distributions.multivariate import MvNormal
from bayescheck.errors import NotApplicable, quoted
from bayescheck.graph import (
    Array,
    Constant,
    Expression,
    as_expression,
    expand,
    flattened,
    impossible_as_minus_infinity,
    sum_by,
    variables_in,
    widest,
)
from bayescheck.graph.dependence import NONE, connected_parts
from bayescheck.graph.program import Program
from bayescheck.model import Model, Random, Requirement
from bayescheck.numeric.batches import BatchedProgram, batches
from bayescheck.numeric.densities import Term, log_density, with_all_digits
from bayescheck.numeric.evaluate import Values
from bayescheck.numeric.rewriting.simplify import Simplifier
from bayescheck.numeric.rewriting.sums import summed

_PROBES = 4
_WORK_OF_A_CELL, _WORK_OF_A_COMPRESSED_CELL = 150, 8


def log_terms(statement: Random | Requirement, simplify: Simplifier) -> Expression:
    """The log density of each cell of a statement's plate, times its count."""
    term = Term.of(with_all_digits(statement) if isinstance(statement, Random) else statement)
    return expand(simplify(term.weight * term.expression), term.dims)


def _at_its_mean(statement: Random, unknowns: Cells) -> Term:
    """The log density that a statement of a regression would have if it left no residual."""
    if statement.family is MvNormal:
        zeros, given = expand(Constant(0), statement.event_dims), statement.distribution
        centred = replace(given, arguments={**given.arguments, "mu": zeros})
        return Term(statement.name, log_density(centred, zeros), statement.plate, weight_of(statement))
    assert statement.family.normal_after is not None
    x = Constant(0) if statement.name in unknowns.slices else statement.value
    centre, sigma = statement.family.normal_after(x), statement.distribution.parameters["sigma"]
    standard = Distribution(statement.family, {"mu": as_expression(centre), "sigma": Constant(1)})
    height = log_density(standard, x) - np.log(sigma)
    return Term(statement.name, height, statement.plate, weight_of(statement))


class Group:
    """Unknowns that their children tie together, with those children."""

    def __init__(self, model: Model, unknowns: Sequence[Random], statements: Sequence[Random]) -> None:
        self.model, self.unknowns, self.statements = model, tuple(unknowns), tuple(statements)
        self.names = tuple(variable.name for variable in unknowns)
        self.children = [v for v in statements if not set(v.parents).isdisjoint(self.names)]
        read = (name for v in statements for name in (*v.parents, *variables_in(v.value)))
        self.held = tuple(name for name in dict.fromkeys(read) if name not in self.names)


def connected_groups(model: Model, names: Iterable[str]) -> list[Group]:
    """Group the unknowns `names` so that no statement reads two groups."""
    wanted, predicted = set(names), set(model.predicted)
    number = {name: at for at, name in enumerate(v.name for v in model.unknowns if v.name in wanted)}
    reads = {v: [number[n] for n in (v.name, *v.parents) if n in number] for v in model.random.values()}
    reads = {statement: read for statement, read in reads.items() if read and statement not in predicted}
    parts = connected_parts(len(number), [np.array([read]) for read in reads.values()])
    members: list[list[Random]] = [[] for _ in set(parts)]
    for statement, read in reads.items():
        members[parts[read[0]]].append(statement)
    return [Group(model, [v for v in statements if v.name in number], statements) for statements in members]


def find_blocks(model: Model, names: Iterable[str]) -> list["ConjugateBlock"]:
    """Integrate the unknowns `names` out jointly, given all others; or say why they are not conjugate."""
    wanted = set(names)
    for line in model.requirements:
        if restricted := sorted(wanted.intersection(variables_in(line.condition))):
            raise NotApplicable(f"`{line.text}` restricts {quoted(restricted)}, so no conjugate rule holds.")
    blocks = [ConjugateBlock(group) for group in connected_groups(model, wanted)]
    for block in blocks:
        block.probe()
    return blocks


def is_normal(variable: Random) -> bool:
    """Whether its prior suits a linear regression."""
    return variable.family in NORMAL_PRIORS


class ConjugateBlock:
    """A group that is conjugate given the unknowns `held`."""

    def __init__(self, group: Group) -> None:
        self.group, self.names, self.statements, self.held = group, group.names, group.statements, group.held
        zero_sums = ZeroSums(group.unknowns)
        self._freed = list(map(zero_sums.freed, group.statements))
        normals = [variable for variable in group.unknowns if is_normal(variable)]
        others = [variable for variable in group.unknowns if not is_normal(variable)]
        self.cells = Cells([*others, *normals])
        self.update = self._update(others, has_normals=bool(normals)) if others else None
        self.gaussian = Gaussian(normals, self._freed, self.update, zero_sums) if normals else None
        # Only a grid holds continuous unknowns. It asks about many states, and for no part by itself.
        is_on_a_grid = not all(group.model.random[name].discrete for name in self.held)
        self._is_compressed = is_on_a_grid and not others

    def _update(self, unknowns: list[Random], has_normals: bool) -> ConjugateUpdate:
        rules = []
        for v in unknowns:
            if (rule := rule_for(v)) is None:
                raise NotApplicable(f"`{v.text}` is not a conjugate prior, so `{v.name}` has no closed form.")
            rules.append(rule)
        if len(set(rules)) > 1 or (has_normals and rules[0] not in (GAMMA, INVERSE_GAMMA)):
            tying = max(self.statements, key=lambda v: len({v.name, *v.parents} & set(self.names)))
            raise NotConjugate(tying, self.cells)
        for variable in unknowns:
            if self.cells.has_any(variable.parents):
                raise NotConjugate(variable, self.cells)
        names = {variable.name for variable in unknowns}
        children = [v for v in self._freed if not names.isdisjoint(v.parents)]
        return ConjugateUpdate(rules[0], unknowns, children)

    def probe(self) -> None:
        """Try a few values of the held unknowns: some links show only in numbers that they are no match."""
        rng, values = np.random.default_rng(0), {}
        for name in self.held:
            variable = self.group.model.random[name]
            lower, upper = variable.node.span
            lower = lower if math.isfinite(lower) else min(upper, 1.0) - 1
            shape = (*(len(dim) for dim in variable.dims), _PROBES)
            x = rng.uniform(lower, upper if math.isfinite(upper) else lower + 3, shape)
            values[name] = np.round(x) if variable.discrete else x
        with np.errstate(all="ignore"):
            *_, solution = self._posterior(values, self.gaussian.plain_rows if self.gaussian else None)
        # With finite unknowns held, the states tried here may be impossible ones.
        is_sure = not any(self.group.model.random[name].discrete for name in self.held)
        if is_sure and self.gaussian and solution and solution.is_loose.any(axis=0).all():
            raise self.gaussian.improper(solution.loose_cell)

    @cached_property
    def _weighed(self) -> list[Random]:
        """The statements whose densities are taken from the model; the rule knows its own priors."""
        own = self.update.cells.slices if self.update else {}
        return [v for v in self._freed if v.name not in own and v.is_proper]

    @cached_property
    def _rows(self) -> Rows | None:
        if self.gaussian is None:
            return None
        return self.gaussian.compressed_rows if self._is_compressed else self.gaussian.plain_rows

    @cached_property
    def _terms(self) -> list[Expression]:
        simplify = Simplifier()
        if self._is_compressed:
            return [summed((_at_its_mean(v, self.cells) for v in self._weighed), simplify)]
        return [log_terms(statement, simplify) for statement in self._weighed]

    @cached_property
    def _densities(self) -> Program:
        return Program(self._terms)

    @cached_property
    def width(self) -> int:
        """The size of the arrays for one state."""
        return max(widest(self._terms), self._rows.entries if self._rows else 1)

    @property
    def work(self) -> int:
        """The cost of one state, in array cells computed."""
        sweeps = 0 if self.gaussian is None else 3 * self.gaussian.sparsity.width // 2
        if not self._is_compressed:
            return self.width * (sweeps + _WORK_OF_A_CELL)
        # A covariance is factorised for the rows as well as for the density, and then applied to them.
        return self.width * (sweeps + _WORK_OF_A_COMPRESSED_CELL) + 3 * BatchedProgram(self._terms).cells

    @cached_property
    def parts(self) -> tuple[Array, dict[Random, Array]]:
        """The independent part that each cell is in, and that of each row of each statement."""
        scopes = {v: self.cells.scopes(v.inputs, v.plate) for v in self._freed}
        of_cell = connected_parts(self.cells.count, list(scopes.values()))
        # Rows that read none of the cells make one more part.
        numbers = np.append(of_cell, of_cell.max() + 1)
        return of_cell, {v: numbers[scope.max(axis=1, initial=NONE)] for v, scope in scopes.items()}

    @property
    def part_count(self) -> int:
        return 1 + max(int(parts.max()) for parts in self.parts[1].values())

    @np.errstate(all="ignore")
    def condition(self, values: Values, *, with_evidence: bool = True) -> BlockPosterior:
        """The evidence is much of the work, and draws and marginals do not need it."""
        pieces = batches({name: values[name] for name in self.held}, self.width)
        evidences, parameters, solutions = zip(
            *(self._condition(x, with_evidence) for x in pieces), strict=True
        )
        evidence, posterior = np.concatenate(evidences, -1), side_by_side(parameters)
        solution = solutions[0] and Solution.joined(solutions)
        return BlockPosterior(self.update, self.gaussian, values, evidence, posterior, solution)

    def _posterior(
        self, values: Values, rows: Rows | None
    ) -> tuple[list[Array], list[Array], Solution | None]:
        batch = max((array.shape[-1] for array in values.values()), default=1)
        solution = self.gaussian.solve(rows, values, batch) if self.gaussian and rows else None
        if self.update is None:
            return [], [], solution
        prior = self.update.prior(values)
        if self.gaussian is None or solution is None:
            return prior, self.update.posterior(prior, values), None
        # The variance learns from the residuals, less half a count for each mean that was fitted.
        alpha, beta = self.update.posterior(prior, {**values, **self.gaussian.cells.split(solution.means)})
        return prior, [alpha - self.gaussian.cells_per_scale(solution) / 2, beta], solution

    def _condition(self, values: Values, with_evidence: bool) -> tuple[Array, list[Array], Solution | None]:
        batch = max((array.shape[-1] for array in values.values()), default=1)
        prior, posterior, solution = self._posterior(values, self._rows)
        posterior = [array + np.zeros(batch) for array in posterior]
        if not with_evidence:
            evidence = np.empty((0, batch))
        elif solution is not None and self._is_compressed:
            total = self._densities(values)[0] + solution.log_integral
            evidence = np.where(total < np.inf, total, -np.inf)[None]
        else:
            evidence = self._evidence_by_part(values, prior, posterior, solution)
        return evidence, posterior, solution

    def _evidence_by_part(
        self, values: Values, prior: list[Array], posterior: list[Array], solution: Solution | None
    ) -> Array:
        point, by_cell = dict(values), []
        if self.update is not None:
            x = self.update.rule.inner_point(self.update.marginals(posterior))
            point |= self.update.cells.split(x)
            by_cell.append(self.update.log_density(prior, x) - self.update.log_density(posterior, x))
        if self.gaussian is not None and solution is not None:
            point |= self.gaussian.cells.split(solution.means)
            precision = solution.chain.precision_by_cell
            if self.update is not None:
                scale = np.take_along_axis(x, solution.scale_cell, 0) ** self.update.rule.sign
                precision = precision * np.where(solution.scale_cell == NONE, 1, scale)
            by_cell.append(np.where(precision > 0, -np.log(precision / (2 * math.pi)) / 2, np.nan))
        (of_cell, of_row), count = self.parts, self.part_count
        evidence = sum_by(of_cell[:, None], np.concatenate(by_cell), count)
        for statement, terms in zip(self._weighed, self._densities(point), strict=True):
            evidence = evidence + sum_by(of_row[statement][:, None], flattened(terms, statement.plate), count)
        return impossible_as_minus_infinity(evidence)
