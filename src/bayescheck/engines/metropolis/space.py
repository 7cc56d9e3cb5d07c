"""The space that the walkers move in: real coordinates, and ranks for few or unordered values."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayescheck.distributions.constraints import Integers, Interval, Simplex
from bayescheck.engines.metropolis.precision import shape_limits
from bayescheck.graph import Array, Constant, Variable, cell_count, shape_of, variables_in
from bayescheck.graph.program import Program
from bayescheck.model import Model, Random
from bayescheck.numeric.batches import BatchedProgram
from bayescheck.numeric.densities import Term
from bayescheck.numeric.evaluate import Values
from bayescheck.numeric.memberships import Memberships, find_memberships
from bayescheck.numeric.reparameterisations import score_transform, split_transform
from bayescheck.numeric.rewriting.sums import summed
from bayescheck.numeric.series import outside_loops
from bayescheck.numeric.simulate import draw_variable
from bayescheck.numeric.transforms import (
    Transform,
    coordinate_for,
    fraction_of,
    rank_transform,
    transform_for,
)
from bayescheck.numeric.unconstrained import Unconstrained

type Coordinates = dict[str, Array]

_MOST_LEVELS = 32
_FLAT_SCALE = 10.0
_LONGEST_CENTRED, _ROWS_TO_CENTRE = 8, 4


def _is_ranked(variable: Random) -> bool:
    lower, upper = variable.node.span
    if variable.event_dims or not variable.discrete:
        return False
    labels = variable.labels
    return (
        labels.is_text or len(labels) <= _MOST_LEVELS if labels is not None else upper - lower < _MOST_LEVELS
    )


def is_scored(variable: Random, model: Model) -> bool:
    """Whether its coordinates are standard scores: those of a long vector, or of one with little data."""
    has_matrix = bool(variable.family.matrix_parameters) and variable.name not in model.looped
    if not has_matrix or any(model.random[name].discrete for name in variable.parents):
        return False
    data = [v for v in model.observed if variable.name in v.parents]
    rows = sum(cell_count(v.plate) if v.counts is None else v.counts.sum() for v in data)
    is_short = bool(variable.plate) and len(variable.dims[-1]) <= _LONGEST_CENTRED
    return not (is_short and rows >= _ROWS_TO_CENTRE * cell_count(variable.dims))


def _transform(variable: Random, model: Model, is_loose: bool) -> Transform:
    if is_scored(variable, model):
        return score_transform(variable, coordinate_for(variable, variable.dims))
    if _is_ranked(variable):
        return rank_transform(variable)
    if is_loose:
        return transform_for(variable, (Integers if variable.discrete else Interval)(*variable.node.span))
    return split_transform(variable) if isinstance(variable.support, Simplex) else transform_for(variable)


def _memberships_to_sum_out(model: Model) -> Memberships | None:
    """Walking among the labels of many rows is slow, and their sum is smooth."""
    memberships = find_memberships(model, [variable for variable in model.unknowns if variable.is_finite])
    return memberships if memberships and len(memberships.variables) < len(model.unknowns) else None


class Space:
    """The coordinates of a model's unknowns, memberships aside, and the terms of their log density."""

    def __init__(self, model: Model) -> None:
        self.model, self.memberships = model, _memberships_to_sum_out(model)
        summed_out = self.memberships.statements if self.memberships else {}
        self.unknowns = [variable for variable in model.unknowns if variable not in summed_out]
        # Bounds that follow a series' own past are walls within the widest range.
        loose = {
            v
            for v in self.unknowns
            if v.name in model.looped and model.looped.intersection(variables_in(*v.distribution.bounds))
        }
        transforms = {variable: _transform(variable, model, variable in loose) for variable in self.unknowns}
        self.density = Unconstrained(transforms, {v for v in self.unknowns if not _is_ranked(v)} - loose)
        self.simplify = self.density.simplify
        self.coordinates: dict[str, Variable] = {
            variable.name: self.density.transforms[variable.name].coordinate for variable in self.unknowns
        }
        self.size = sum(cell_count(coordinate.dims) for coordinate in self.coordinates.values())
        self.prior_of = {variable: self.density.term(variable) for variable in self.unknowns}
        limits = map(self.density.rewritten, shape_limits(model, self.memberships))
        self.prior = [*limits, *self.prior_of.values(), *map(self.density.term, model.requirements)]
        self.likelihood = [self.density.term(v) for v in model.observed if v not in summed_out]
        self.likelihood += [self.density.rewritten(self.memberships.term())] if self.memberships else []
        self.terms = [*self.prior, *self.likelihood]
        self._natural = BatchedProgram([self.density.rewrite(variable.node) for variable in self.unknowns])
        self._inverse = Program([self.density.transforms[v.name].inverse for v in self.unknowns])

    def stand_ins(self, sign: float) -> list[Term]:
        """The Cauchy densities that Flat priors start from, times `sign`."""
        flat = [variable.node for variable in self.unknowns if not variable.is_proper]
        return [self.density.rewritten(cauchy_term(node, _FLAT_SCALE, sign)) for node in flat]

    @cached_property
    def _log_joint(self) -> BatchedProgram:
        return BatchedProgram([summed(self.terms, self.simplify)])

    @property
    def density_cost(self) -> int:
        """The array cells computed for the log joint of one state."""
        return self._log_joint.cells

    def log_joint(self, state: Values, count: int) -> Array:
        return np.broadcast_to(self._log_joint(state, count)[0], count)

    def natural(self, state: Values, count: int) -> dict[str, Array]:
        arrays = self._natural(state, count)
        return {
            variable.name: np.broadcast_to(array, (*shape_of(variable.dims), count))
            if array.shape[-1] < count
            else array
            for variable, array in zip(self.unknowns, arrays, strict=True)
        }

    def with_memberships(self, state: Values, count: int, rng: np.random.Generator) -> dict[str, Array]:
        """The values of all the model's unknowns, with a draw of those that were summed out."""
        values = self.natural(state, count)
        if self.memberships:
            values |= self.memberships.draw(self.density.rewrite, state, rng, count)
        return {variable.name: values[variable.name] for variable in self.model.unknowns}

    def draw_prior(self, rng: np.random.Generator, count: int) -> dict[str, Array]:
        """States from the prior, `require` aside. One whose draw failed holds zeros there."""
        values: dict[str, Array] = {}
        for variable in outside_loops(self.unknowns, values, rng, count):
            shape = (*shape_of(variable.dims), count)
            if variable.is_proper:
                values[variable.name] = draw_variable(variable, values, rng, count)
            else:
                wide = _FLAT_SCALE * rng.standard_cauchy(shape)
                values[variable.name] = np.abs(wide) if variable.node.span[0] == 0 else wide
        for variable in (variable for variable in self.unknowns if variable.discrete):
            values[fraction_of(variable).name] = rng.random(values[variable.name].shape)
        # A draw that rounded to the edge of its support starts just inside it.
        arrays = (np.nan_to_num(array, posinf=37, neginf=-37) for array in self._inverse(values))
        return {
            coordinate.name: np.clip(array, *np.clip(coordinate.span, -1e100, 1e100))
            for coordinate, array in zip(self.coordinates.values(), arrays, strict=True)
        }


def joined(states: Sequence[Coordinates]) -> Coordinates:
    return {name: np.concatenate([state[name] for state in states], axis=-1) for name in states[0]}


def cauchy_term(x: Variable, scale: float, weight: float) -> Term:
    return Term(x.name, -np.log1p(np.square(x / scale)), x.dims, Constant(weight))


def reweighted(terms: list[Term], factor: Variable) -> list[Term]:
    return [replace(term, weight=term.weight * factor) for term in terms]
