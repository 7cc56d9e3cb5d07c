"""Choose the blocks, from the model's graph alone."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import permutations

import numpy as np

from bayescheck.engines.metropolis.blocks import Block, Interweaving, NotIndependent
from bayescheck.engines.metropolis.space import Space, is_scored
from bayescheck.graph import (
    Constant,
    Dims,
    Expression,
    Smoothness,
    Variable,
    as_expression,
    barrier,
    cell_count,
    expand,
    operands_of,
    range_of,
    substitute,
    variables_in,
    walk,
)
from bayescheck.graph.recursion import solved
from bayescheck.model import Model, Random
from bayescheck.model.loops import time_of
from bayescheck.numeric.densities import Term
from bayescheck.numeric.reparameterisations import score_transform
from bayescheck.numeric.rewriting.linear_recursion import is_stable

MOST_JOINT = 100
"""The most coordinates in a unit that a full covariance is fitted to."""
_MOST_WITH_PLATES = 30
_MOST_IN_A_SMALL_HIERARCHY = 20
_FEWEST_FOLLOWED = 6
_CHEAP_DENSITY = 5_000
"""With fewer cells than this to compute, thousands of walkers can fit a mixture closely."""
_MOST_TIED = 8
_LEAST_RELATIVE_SCALE = 1e-12


class Blocking:
    """The blocks for one target, which is the sum of `terms`."""

    def __init__(self, space: Space, terms: Sequence[Term]) -> None:
        self.space, self.terms = space, terms
        self._terms_of: dict[str, list[int]] = defaultdict(list)
        self._scopes = [variables_in(term.expression) for term in terms]
        for index, scope in enumerate(self._scopes):
            for name in scope:
                self._terms_of[name].append(index)

    @cached_property
    def whole(self) -> Block | None:
        """Everything at once, if that is not too much."""
        is_small = self.space.size <= _MOST_WITH_PLATES or (
            self.space.size <= MOST_JOINT and not self.non_centred
        )
        return self._block(list(self.space.coordinates.values())) if is_small else None

    @cached_property
    def _followed(self) -> list[Variable]:
        """The real coordinates along which the density has no jump, other than at walls."""
        nodes = walk((term.expression for term in self.terms), descend=lambda node: node.op != "barrier")
        jumping = (Smoothness.JUMPING, Smoothness.STAIRCASE)
        jumps = variables_in(*(n for n in nodes if n.declaration.smoothness in jumping and n.op != "barrier"))
        return [c for c in self.space.coordinates.values() if not c.integer and c.name not in jumps]

    @cached_property
    def smooth(self) -> list[Block]:
        """Blocks of the coordinates that have a gradient, if it promises more than fitted proposals do.

        A hierarchy has a second, in which its cells are standard scores.
        """
        space, followed = self.space, self._followed
        if sum(cell_count(coordinate.dims) for coordinate in followed) < _FEWEST_FOLLOWED:
            return []
        block = (len(followed) == len(space.coordinates) and self.whole) or self._block(followed)
        most = _MOST_IN_A_SMALL_HIERARCHY if self.non_centred else _MOST_WITH_PLATES
        is_small = space.size <= most and block.cost(1) - block.cost(0) < _CHEAP_DENSITY
        # A hierarchy of vectors bends along each sd and correlation, too often for a mixture to fit.
        is_warped = any(v.family.matrix_parameters and v.parents and v.plate for v in space.unknowns)
        if (is_small and not is_warped) or (
            len({variable.plate for variable in space.unknowns}) == 1 and self.widest[0].units > 2
        ):
            return []
        _, interweaving, jacobians = self._standardised
        kept = [c for c in followed if c.name not in interweaving.coordinates]
        scores = [_stand_in(c) for c in followed if c.name in interweaving.coordinates]
        has_scores = 0 < len(scores) == len(interweaving.coordinates)
        return [block, *self._interweaving_blocks([kept + scores] * has_scores, interweaving, jacobians)]

    @cached_property
    def rough(self) -> list[Block]:
        """The parts that move what the `smooth` blocks hold still."""
        if len(self._followed) == len(self.space.coordinates):
            return []
        parts = [block for block in self.parts if not set(block.coordinates) <= set(self._followed)]
        return parts or [self._block([c for c in self.space.coordinates.values() if c not in self._followed])]

    @cached_property
    def parts(self) -> list[Block]:
        """Blocks that between them move every coordinate; none if `whole` is the only one."""
        by_plate: dict[Dims, list[Random]] = defaultdict(list)
        for variable in self.space.unknowns:
            by_plate[variable.plate].append(variable)
        blocks = [block for plate, group in by_plate.items() for block in self._plate_blocks(plate, group)]
        covered = {coordinate.name for block in blocks for coordinate in block.coordinates}
        loose = [c for c in self.space.coordinates.values() if c.name not in covered]
        blocks += map(self._block, _packed([c for c in loose if not c.integer]))
        blocks += map(self._block, self._tied([c for c in loose if c.integer]))
        return [block for block in blocks if self.whole is None or block.key != self.whole.key]

    @cached_property
    def widest(self) -> list[Block]:
        """The parts that cover each coordinate once, with variables together where they can be."""
        blocks, covered = [], set[str]()
        for block in self.parts:
            if covered.isdisjoint(names := [coordinate.name for coordinate in block.coordinates]):
                blocks.append(block)
                covered.update(names)
        rest = [c for c in self.space.coordinates.values() if c.name not in covered]
        if not blocks and self.whole is not None:
            return [self.whole]
        return [*blocks, *(self._block([coordinate]) for coordinate in rest)]

    @cached_property
    def non_centred(self) -> list[Block]:
        """The parents of Normal-like unknowns, moved with their children's standard scores held fixed.

        Alternating this with the ordinary blocks crosses the funnel of a hierarchy (Yu and Meng 2011).
        """
        return self._parent_blocks(*self._standardised)

    @cached_property
    def _standardised(self) -> tuple[set[str], Interweaving, list[Term]]:
        """The parents of Normal-like unknowns, their children as standard scores, and the Jacobians."""
        scores: dict[str, Expression] = {}
        rebuilt: dict[str, Expression] = {}
        jacobians, parents = [], set[str]()
        for variable in self.space.unknowns:
            if is_scored(variable, self.space.model) and variable.plate and variable.parents:
                # Its coordinates are scores already, so here it is the vectors themselves that stand in.
                coordinate, rewrite = self.space.coordinates[variable.name], self.space.density.rewrite
                held, transform = _stand_in(coordinate), score_transform(variable, coordinate)
                inverse = rewrite(substitute(transform.inverse, {variable.name: held}))
                log_jacobian = substitute(rewrite(-transform.log_jacobian), rebuilt)
                scores[held.name], rebuilt[coordinate.name] = (
                    rewrite(variable.node),
                    substitute(inverse, rebuilt),
                )
                jacobians.append(Term(variable.name, log_jacobian, variable.plate, Constant(1)))
                parents.update(set(variables_in(inverse)) - {held.name})
            if (frame := prior_frame(variable, self.space.model)) is None:
                continue
            centre, scale = map(self.space.density.rewrite, frame)
            if not (used := variables_in(centre, scale)):
                continue
            coordinate = self.space.coordinates[variable.name]
            score, standard = _stand_in(coordinate), (coordinate - centre) / scale
            centre, scale = substitute(centre, rebuilt), substitute(scale, rebuilt)
            whole = expand(centre + scale * score, coordinate.dims)
            if variable.family.matrix_parameters:
                # The scales are then the diagonal of a triangle, and their product is still its Jacobian.
                whitened, rewrite = score_transform(variable, score), self.space.density.rewrite
                standard, whole = rewrite(whitened.inverse), substitute(rewrite(whitened.value), rebuilt)
            if variable.name in self.space.model.looped:
                if [variable] not in self.space.model.loops or variable.whole is not None:
                    continue
                whole = solved({coordinate: whole}, time_of([variable]))[coordinate.name]
                if not is_stable(whole):  # The way back from its scores would lead somewhere else.
                    continue
            scores[score.name], rebuilt[coordinate.name] = expand(standard, coordinate.dims), whole
            jacobians.append(Term(variable.name, np.log(scale), coordinate.dims, Constant(1)))
            parents.update(used)
        return parents, Interweaving(scores, rebuilt), jacobians

    @cached_property
    def centred(self) -> list[Block]:
        """The blocks of mu and tau in `mu + tau * z`, moved with that sum held fixed.

        Where the data pins the sum down, this is the only way along the ridge that it leaves.
        """
        sums: dict[str, Expression] = {}
        rebuilt: dict[str, Expression] = {}
        jacobians, parents = [], set[str]()
        nodes = list(walk([e for v in self.space.model.random.values() for e in v.distribution.expressions]))
        for variable in self.space.unknowns:
            if variable.parents or (frame := _frame_of_scores(variable, nodes)) is None:
                continue
            centre, scale = map(self.space.density.rewrite, frame)
            coordinate, used = self.space.coordinates[variable.name], variables_in(centre, scale)
            is_summed_out = any(name in self.space.model.random for name in used)
            if is_summed_out or coordinate.name in parents or not rebuilt.keys().isdisjoint(used):
                continue
            held = _stand_in(coordinate)
            sums[held.name] = expand(centre + scale * coordinate, coordinate.dims)
            rebuilt[coordinate.name] = expand((held - centre) / scale, coordinate.dims)
            jacobians.append(Term(variable.name, -np.log(scale), coordinate.dims, Constant(1)))
            parents.update(used)
        return self._parent_blocks(parents, Interweaving(sums, rebuilt), jacobians)

    def _parent_blocks(self, parents: set[str], held: Interweaving, jacobians: list[Term]) -> list[Block]:
        names = parents - held.coordinates.keys()
        moved = [c for c in self.space.coordinates.values() if c.name in names and not c.integer]
        groups = _packed([coordinate for coordinate in moved if cell_count(coordinate.dims) <= MOST_JOINT])
        return self._interweaving_blocks(list(groups), held, jacobians)

    def _interweaving_blocks(
        self, groups: list[list[Variable]], interweaving: Interweaving, jacobians: list[Term]
    ) -> list[Block]:
        rebuilt, memo = interweaving.coordinates, dict[Expression, Expression]()
        terms = [replace(term, expression=substitute(term.expression, rebuilt, memo)) for term in self.terms]
        return [Block(group, (), terms + jacobians, self.space.simplify, interweaving) for group in groups]

    def _block(self, coordinates: Sequence[Variable], unit_dims: Dims = ()) -> Block:
        touched = sorted({index for c in coordinates for index in self._terms_of[c.name]})
        return Block(coordinates, unit_dims, [self.terms[index] for index in touched], self.space.simplify)

    def _plate_blocks(self, plate: Dims, group: list[Random]) -> Iterator[Block]:
        """Variables that share a plate move together, unit by unit; each also moves apart."""
        coordinates = [self.space.coordinates[variable.name] for variable in group]
        for members in ([coordinates] if len(group) > 1 else []) + [
            [coordinate] for coordinate in coordinates
        ]:
            own = members[0].dims if len(members) == 1 else plate
            for unit_dims in dict.fromkeys([own, plate, *((dim,) for dim in plate)]):
                if cell_count(unit_dims) > 1:
                    with suppress(NotIndependent):
                        yield self._block(members, unit_dims)
                        break

    def _tied(self, finite: list[Variable]) -> list[list[Variable]]:
        """Finite unknowns in the groups that share a term, since a term may forbid moving one alone."""
        by_name = {coordinate.name: coordinate for coordinate in finite}
        scopes = [frozenset(by_name.keys() & scope) for scope in self._scopes] + [
            frozenset([n]) for n in by_name
        ]
        groups: list[frozenset[str]] = []
        for scope in sorted(dict.fromkeys(scopes), key=len, reverse=True):
            if scope and not any(
                scope <= group for group in groups if len(group) <= _MOST_TIED or len(scope) > 1
            ):
                groups.append(scope)
        return [[by_name[name] for name in sorted(group)] for group in groups]


def _stand_in(coordinate: Variable) -> Variable:
    return Variable(f"{coordinate.name}'", coordinate.dims, coordinate.span)


def neck_limits(space: Space) -> list[Term]:
    """Terms that close the neck of each funnel where cells would round to their centre.

    The density grows there without limit, so a search for modes would take it for the best of them.
    """
    limits = []
    for variable in space.unknowns:
        if (frame := prior_frame(variable, space.model)) is not None and frame[1].varies:
            centre, scale = map(space.density.rewrite, frame)
            limit = barrier(scale >= _LEAST_RELATIVE_SCALE * np.abs(centre))
            limits.append(Term(variable.name, limit, limit.dims, Constant(1)))
    return limits


def _packed(coordinates: list[Variable]) -> Iterator[list[Variable]]:
    """Coordinates in groups of at most MOST_JOINT cells, except that no variable is split."""
    group: list[Variable] = []
    for coordinate in coordinates:
        if group and sum(cell_count(c.dims) for c in [*group, coordinate]) > MOST_JOINT:
            yield group
            group = []
        group.append(coordinate)
    if group:
        yield group


def _frame_of_scores(variable: Random, nodes: list[Expression]) -> tuple[Expression, Expression] | None:
    """mu and tau, if one of `nodes` is `mu + tau * variable`, or `tau * variable` for an unknown scale."""

    def beside(op: str, part: Expression) -> Iterator[tuple[Expression, Expression]]:
        for node in nodes:
            for one, other in permutations(operands_of(node, op), 2):
                source = one.children[0] if one.op == "select" else one
                if (
                    source is part
                    and set(other.dims) < set(variable.dims)
                    and variable.name not in variables_in(other)
                ):
                    yield node, other

    if variable.discrete or variable.node.span != (-math.inf, math.inf):
        return None
    for product, scale in beside("multiply", variable.node):
        if scale.varies and range_of(scale).lower >= 0:
            return next((centre for _, centre in beside("add", product)), Constant(0)), scale
    return None


def prior_frame(variable: Random, model: Model) -> tuple[Expression, Expression] | None:
    """Roughly the centre and the spread of a prior, on the unconstrained scale."""
    if variable.family.frame is None or is_scored(variable, model):
        return None
    centre, spread = variable.family.frame(*variable.distribution.operands, **variable.distribution.keywords)
    return as_expression(centre), as_expression(spread)
