"""Find the bounds that data or a `require` set on the cells of an unknown, and sample within them.

A censored reading, written as `over ~ Bernoulli(unseen > 53)`, leaves the density zero below 53. A trajectory
ends at the first such wall, so with one in each of many cells NUTS cannot move. The density is left as it is:
only the transform changes, to one that maps to the side where the mass is.
"""

from dataclasses import replace
from functools import partial
from itertools import chain, product
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.transforms import Interval

from bayescheck.engines.pymc.internals import bounds_of
from bayescheck.engines.pymc.marginalisation.ownership import owners
from bayescheck.engines.pymc.marginalisation.planning import Statement
from bayescheck.engines.pymc.translation.compiling import evaluate
from bayescheck.engines.pymc.translation.densities import log_densities, log_indicator
from bayescheck.engines.pymc.translation.distributions import Translated
from bayescheck.engines.pymc.translation.supports import bounding_arguments, is_discrete
from bayescheck.engines.pymc.translation.tensors import Labelled, Tensor, Translator, batch_of, shared
from bayescheck.graph import (
    Apply,
    Array,
    Expression,
    Select,
    Variable,
    cell_count,
    shape_of,
    substitute,
    variables_in,
    walk,
)
from bayescheck.graph.nodes import Expand
from bayescheck.model import Model, Requirement

FEWEST_WALLS = 5
"""The samplers cope with fewer, and an unknown's usual transform keeps more digits under a vague prior."""
MOST_TESTS = 4
_ENDLESS = 1e150
_IS_FIRST_GREATER = {"greater": True, "greater_equal": True, "less": False, "less_equal": False}


class Walls:
    def __init__(self, model: Model) -> None:
        self._unknowns = {
            v.name: v
            for v in model.unknowns
            if not is_discrete(v) and not v.event_dims
            if cell_count(v.dims) >= FEWEST_WALLS
            if v.name not in model.looped or not variables_in(*chain(*bounding_arguments(v.distribution)))
        }
        found = {
            name: np.full((2, cell_count(v.dims)), [[-np.inf], [np.inf]])
            for name, v in self._unknowns.items()
        }
        statements: list[Statement] = [*model.observed, *model.requirements]
        decided = [statement for statement in statements if self._narrow(found, statement)]
        self.bounds: dict[str, Array] = {}
        """The lower and upper bounds, (2, *dims), of each unknown that has many."""
        for name, bounds in found.items():
            node = self._unknowns[name].node
            cuts = (bounds[0] > node.span[0]) | (bounds[1] < node.span[1])
            # Bounds that cross are left for the search for starts to report.
            if cuts.sum() >= FEWEST_WALLS and (bounds[0] < bounds[1]).all():
                self.bounds[name] = bounds.reshape(2, *shape_of(node.dims))
        self.settled = [s for s in decided if self.bounds.keys() >= set(variables_in(*s.inputs))]
        """The statements whose density is constant within the bounds."""

    def transform(self, translated: Translated) -> Any:
        """The map between an unknown's values and the real line, or None."""
        if (bounds := self.bounds.get(translated.variable.name)) is None:
            return translated.transform
        lower, upper = map(shared, bounds)
        least, most = bounds_of(translated.transform, translated.rv.owner.inputs)
        may_be_finite = np.isfinite(bounds.reshape(2, -1)) | [[least is not None], [most is not None]]
        return _Between(
            lower if least is None else pt.maximum(lower, least),
            upper if most is None else pt.minimum(upper, most),
            may_have_both=bool(may_be_finite.all(axis=0).any()),
        )

    def _narrow(self, found: dict[str, Array], statement: Statement) -> bool:
        """Tighten the bounds by each test that can come out only one way. True if that is all of them."""
        if not (tests := self._tests(statement)):
            return False
        outcomes = np.array(list(product([False, True], repeat=len(tests))))
        is_possible = _possible(statement, tests, outcomes)
        for test, holds in zip(tests, outcomes.T, strict=True):
            first, second = test.children
            side, threshold = (first, second) if first.varies else (second, first)
            is_above = holds == (_IS_FIRST_GREATER[test.op] == first.varies)
            (name,) = variables_in(side)
            cells = owners(self._unknowns[name], [side], statement.plate, {})
            assert cells is not None
            translate = Translator()
            thresholds = evaluate([translate.full(translate(threshold), statement.plate)])[0].ravel()
            lower, upper = found[name]
            np.fmax.at(lower, cells, np.where(is_possible[:, ~is_above].any(axis=1), -np.inf, thresholds))
            np.fmin.at(upper, cells, np.where(is_possible[:, is_above].any(axis=1), np.inf, thresholds))
        return bool((is_possible.sum(axis=1) == 1).all())

    def _tests(self, statement: Statement) -> list[Expression]:
        """The comparisons of a cell with a threshold, if each cell of the statement reads nothing else."""

        def is_cell(node: Expression) -> bool:
            if isinstance(node, Select) and not variables_in(*node.keys):
                node = node.source
            return isinstance(node, Variable) and node.name in self._unknowns

        tests = [
            node
            for node in walk(statement.inputs)
            if node.op in _IS_FIRST_GREATER and set(node.dims) <= set(statement.plate)
            if sum(side.varies for side in node.children) == 1 and any(map(is_cell, node.children))
        ]
        rest = [node for node in walk(statement.inputs, skip=set(tests)) if node.varies]
        is_by_cell = all(isinstance(node, Apply | Expand) for node in rest)
        return tests if is_by_cell and len(tests) <= MOST_TESTS else []


def _possible(statement: Statement, tests: list[Expression], outcomes: Array) -> Array:
    """Whether each cell of the statement has positive density under each row of outcomes, (cells, rows)."""
    batch, names = batch_of(len(outcomes)), [f"test {index}" for index in range(len(tests))]
    columns = [Labelled(shared(column.astype(float)), (batch,)) for column in outcomes.T]
    translate = Translator(dict(zip(names, columns, strict=True)))
    stand_ins: dict[Expression, Expression] = {
        test: Variable(name, test.dims, (0, 1), True) for name, test in zip(names, tests, strict=True)
    }
    decided = partial(substitute, by_name={}, memo=stand_ins)
    if isinstance(statement, Requirement):
        term = log_indicator(replace(statement, condition=decided(statement.condition)), translate)
    else:
        term = log_densities(
            replace(statement, distribution=statement.distribution.mapped(decided)), translate
        )
    (log_density,) = evaluate([translate.full(term, (*statement.plate, batch))])
    return log_density.reshape(-1, len(outcomes)) > -np.inf


class _Between(Interval):
    """Bounds that are infinite in some cells, where PyMC's gradient would be 0 times infinity."""

    def __init__(self, lower: Tensor, upper: Tensor, *, may_have_both: bool) -> None:
        super().__init__(bounds_fn=lambda *inputs: (lower, upper))
        lower, upper = pt.maximum(lower, -_ENDLESS), pt.minimum(upper, _ENDLESS)
        has_lower, has_upper = lower > -_ENDLESS, upper < _ENDLESS
        # A constant lets PyTensor drop the costlier branch.
        self._has_both = has_lower & has_upper if may_have_both else pt.constant(np.False_)
        self._has_one = has_lower ^ has_upper
        self._edge = pt.switch(has_lower, lower, pt.switch(has_upper, upper, 0.0))
        self._reach = pt.switch(self._has_both, upper - lower, pt.switch(has_lower, 1.0, -1.0))

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        share = pt.switch(self._has_both, pt.sigmoid(value), pt.exp(pt.switch(self._has_one, value, 0.0)))
        return pt.switch(self._has_both | self._has_one, self._edge + self._reach * share, value)

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        within = pt.log(self._reach) - pt.softplus(value) - pt.softplus(-value)
        return pt.switch(self._has_both, within, pt.switch(self._has_one, value, 0.0))
