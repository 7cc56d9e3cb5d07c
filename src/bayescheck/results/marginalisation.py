"""Sum predictions out of an expression, given each draw of the unknowns (Rao-Blackwellisation).

The result has the same mean and less variance. An event that no draw would show still gets its probability.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from bayescheck.graph import (
    COMPARISONS,
    Along,
    Array,
    Constant,
    Dim,
    Expression,
    Stack,
    Variable,
    apply,
    cell_count,
    dependence_on,
    expand,
    fold,
    merged_dims,
    shape_of,
    substitute,
    variables_in,
    walk,
    where,
    widest,
)
from bayescheck.model import Model, Random
from bayescheck.numeric.densities import log_density
from bayescheck.results.draws import Draws
from bayescheck.results.evaluation import descendants_of, evaluate_in_parts, evaluate_on_draws

MOST_VALUES = 64
_MOST_COMBINATIONS = 1024
_MOST_THRESHOLDS = 4
_MOST_PREDICTIONS = 40
_RARE_SHARE, _RARE_SHARE_IN_PLATE = 0.02, 0.002
# Cells times draws, for one fit. Where nothing is rare, summing only trims the error, and gets less.
_WORK, _WORK_IF_RARE = 3_000_000, 150_000_000


class _NotSummable(Exception):
    """The prediction stays in the expression, and is drawn."""


class Marginaliser:
    """Evaluates expressions at each draw with the predictions summed out, while its budget lasts."""

    def __init__(self, model: Model, draws: Draws, rng: np.random.Generator) -> None:
        self._model, self._draws, self._rng = model, draws, rng
        self._work = {False: _WORK, True: _WORK_IF_RARE}
        self._met_rare = False
        self._rare: dict[Expression, bool] = {}

    def summed(self, expression: Expression) -> tuple[Expression, Array] | None:
        """The conditional mean of `expression` and its value at each draw; None if nothing can be summed."""
        needed = self._model.ancestors(variables_in(expression))
        predictions = [variable for variable in self._model.predicted if variable.name in needed]
        parameters = [part for variable in predictions for part in variable.distribution.expressions]
        has_threshold = any(n.op in COMPARISONS for n in walk([expression, *parameters]))
        is_series = any(variable.name in self._model.looped for variable in predictions)
        if is_series or not any(variable.discrete or has_threshold for variable in predictions):
            return None
        original, self._met_rare = self._model, False
        try:
            result = expression
            for variable in reversed(predictions[-_MOST_PREDICTIONS:]):
                try:
                    candidate = self._without(result, variable)
                except _NotSummable:
                    continue
                if self._cost(candidate) <= self._work[self._met_rare]:
                    result = candidate
            if result is expression:
                return None
            self._work[self._met_rare] -= self._cost(result)
            return result, evaluate_on_draws(
                self._model, [expand(result, expression.dims)], self._draws, self._rng
            )[0]
        finally:
            self._model = original

    def _cost(self, expression: Expression) -> int:
        return self._draws.count * widest([expression])

    def _in_parts(self, expression: Expression) -> Iterator[Array]:
        return evaluate_in_parts(self._model, expression, self._draws, self._rng)

    def _is_rare(self, node: Expression) -> bool:
        """Whether some cell nearly always has one value, so that the draws say little of the others."""
        if node not in self._rare:
            if self._cost(node) > _WORK_IF_RARE:
                return False
            usual, others = None, np.zeros(())
            for part in self._in_parts(node):
                usual = np.median(part[..., :99], axis=-1, keepdims=True) if usual is None else usual
                others = others + np.count_nonzero(part != usual, axis=-1)
            share = others.min() / self._draws.count
            self._rare[node] = bool(share < (_RARE_SHARE_IN_PLATE if node.dims else _RARE_SHARE))
        self._met_rare |= self._rare[node]
        return self._rare[node]

    def _without(self, root: Expression, variable: Random) -> Expression:
        """The mean of `root` over `variable`, given everything that is not its descendant."""
        if variable.event_dims:
            raise _NotSummable
        needed = self._model.ancestors(variables_in(root))
        if descendants := descendants_of(variable, (v for v in self._model.unobserved if v.name in needed)):
            if not (variable.discrete and self._is_rare(variable.node)):
                raise _NotSummable
            return self._enumerated(root, variable, descendants)
        reads = dependence_on([variable.name])

        def is_linear(node: Expression) -> bool:
            return reads(node) and bool(node.linear_operands(list(map(reads, node.children))))

        def mean_of(node: Expression, means: list[Expression]) -> Expression:
            if not reads(node):
                return node
            if is_linear(node):
                return node.with_children(means)
            comparisons = _thresholds(node, variable)
            if comparisons and listed_values(variable) is None and any(map(self._is_rare, comparisons)):
                return expand(_over_intervals(node, variable, comparisons), node.dims)
            for comparison in comparisons:
                self._is_rare(comparison)
            return expand(self._enumerated(node, variable), node.dims)

        return fold(root, mean_of, descend=is_linear)

    def _values(self, variable: Random) -> Array:
        """The values of a discrete prediction; for a count that is seldom positive, those with any mass."""
        if not variable.discrete:
            raise _NotSummable
        is_rare = self._is_rare(variable.node)
        if (values := listed_values(variable)) is not None:
            return values
        if is_rare and math.isfinite(lowest := variable.node.span[0]):
            dim = Dim("value", lowest + np.arange(MOST_VALUES // 2))
            mass = Along("sum", _mass(variable, Constant(dim.values, (dim,))), dim)
            if self._cost(mass) <= _WORK_IF_RARE and all(x.min() > 1 - 1e-12 for x in self._in_parts(mass)):
                return dim.values
        raise _NotSummable

    def _enumerated(
        self, node: Expression, variable: Random, descendants: Sequence[Random] = ()
    ) -> Expression:
        """Sum over the values of `variable`. Its `descendants` are drawn afresh for each value."""
        values = self._values(variable)
        if _is_cellwise(node, variable, descendants):
            dim = Dim("value", np.arange(len(values)))
            value = Constant(values, (dim,))
            weight = _mass(variable, value)
        else:
            cells = cell_count(variable.dims)
            if cells * math.log(len(values)) > math.log(_MOST_COMBINATIONS):
                raise _NotSummable
            combinations = np.array(list(itertools.product(values, repeat=cells)))
            dim = Dim("values", np.arange(len(combinations)))
            value = Constant(combinations.reshape(-1, *shape_of(variable.dims)), (dim, *variable.dims))
            weight = reduce(lambda x, own: Along("prod", x, own), variable.dims, _mass(variable, value))
        replacements = {variable.name: expand(value, merged_dims(value.dims, variable.dims))}
        for other in descendants:
            name = f"{other.name} {len(self._model.random)}"
            distribution = other.distribution.mapped(lambda part: substitute(part, replacements))
            copy = Variable(name, (dim, *other.dims), other.node.span, other.integer)
            replacements[other.name] = copy
            random = {**self._model.random, name: replace(other, node=copy, distribution=distribution)}
            self._model = replace(self._model, random=random)
        return Along("sum", _weighted(substitute(node, replacements), weight), dim)


def listed_values(variable: Random) -> Array | None:
    """Every value of a discrete variable that has few."""
    is_short = variable.is_finite and not variable.event_dims and variable.value_count <= MOST_VALUES
    return variable.values if is_short or variable.labels is not None else None


def _is_node_of(node: Expression, variable: Random) -> bool:
    return isinstance(node, Variable) and node.name == variable.name


def _mass(variable: Random, value: Expression) -> Expression:
    mass = apply(np.exp, log_density(variable.distribution, value))
    return expand(where(mass > 0, mass, 0), merged_dims(mass.dims, variable.dims))


def _weighted(value: Expression, weight: Expression) -> Expression:
    """The product, in which a weight of zero gives zero even if the value is undefined."""
    return where(weight > 0, weight * value, 0)


def _is_cellwise(root: Expression, variable: Random, descendants: Sequence[Random] = ()) -> bool:
    """Whether each cell of `root` reads only the cell of `variable` that has the same labels."""
    own = set(variable.dims)
    if not own <= set(root.dims) or any(own & set(other.distribution.own_dims) for other in descendants):
        return False
    nodes = walk([root, *(part for other in descendants for part in other.distribution.expressions)])
    mixing = (node for node in nodes if node.op != "stack" and own & set(node.along))
    # A selection reads its keys cell by cell.
    mixed = (part for node in mixing for part in node.children[: 1 if node.op == "select" else None])
    return variable.name not in variables_in(*mixed)


def _thresholds(root: Expression, variable: Random) -> list[Expression]:
    """The comparisons of `variable` with other things, if `root` reads it in no other way."""
    readers = [node for node in walk([root]) if any(_is_node_of(child, variable) for child in node.children)]
    for node in readers:
        if node.op not in COMPARISONS or all(variable.name in variables_in(side) for side in node.children):
            return []
    return readers if len(readers) <= _MOST_THRESHOLDS else []


def _over_intervals(node: Expression, variable: Random, comparisons: list[Expression]) -> Expression:
    """Sum over the intervals between the thresholds, in each of which `node` is constant."""
    distribution = variable.distribution
    cuts = [child for each in comparisons for child in each.children if not _is_node_of(child, variable)]
    if not (all(set(cut.dims) <= set(node.dims) for cut in cuts) and _is_cellwise(node, variable)):
        raise _NotSummable
    if variable.discrete:
        cuts = [edge for cut in cuts for edge in (apply(np.floor, cut), apply(np.ceil, cut) - 1)]
    for last in range(len(cuts) - 1, 0, -1):  # A bubble sort, cell by cell.
        for at in range(last):
            pair = cuts[at : at + 2]
            cuts[at : at + 2] = apply(np.minimum, *pair), apply(np.maximum, *pair)
    dim = Dim("interval", np.arange(len(cuts) + 1))
    starts, ends = Stack(dim, [Constant(-np.inf), *cuts]), Stack(dim, [*cuts, Constant(np.inf)])
    between = [high if variable.discrete else (low + high) / 2 for low, high in itertools.pairwise(cuts)]
    inside = Stack(dim, [Constant(-np.inf), *between, Constant(np.inf)])
    lowest, highest = distribution.bounds
    lower = apply(np.maximum, starts + int(variable.discrete), lowest)
    upper = apply(np.minimum, ends, highest)
    if (log_mass := distribution.log_mass(lower, upper)) is None:
        raise _NotSummable
    weight = where(lower <= upper, apply(np.exp, log_mass), 0)
    value = expand(inside, merged_dims(inside.dims, variable.dims))
    return Along("sum", _weighted(substitute(node, {variable.name: value}), weight), dim)
