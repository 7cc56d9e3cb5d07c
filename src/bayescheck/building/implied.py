"""Add the `require` lines that a model implies where its prior can make a parameter invalid.

Engines give such states no weight. As a `require`, the cut is also renormalised, drawn from and reported.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayescheck.building.notation import written_in
from bayescheck.building.rare_states import rare_share
from bayescheck.building.validity import Precondition, Ranges, unproven_preconditions
from bayescheck.errors import BadInput
from bayescheck.graph import (
    Array,
    Constant,
    Dim,
    Expression,
    aligner,
    cell_count,
    flattened,
    shape_of,
    substitute,
    variables_in,
    walk,
    where,
)
from bayescheck.model import Model, Random, Requirement
from bayescheck.model.loops import time_of
from bayescheck.model.preparation import data_or_draws, flat_cells, forecast_series
from bayescheck.numeric.evaluate import Values, evaluate
from bayescheck.numeric.series import outside_loops
from bayescheck.numeric.simulate import draw_variable

_DRAWS, _DRAWS_FOR_A_SHARE, _FEWEST_DRAWS = 4_000, 100_000, 4
_MOST_VALUES = 1_000_000
_MOST_CELLS_TRIED = 200
_ENOUGH = 50
"""The fewest draws from which a share is estimated."""


def with_implied_requirements(model: Model, *, to_simulate: bool = False) -> Model:
    """The model with a `require` for each way in which its prior can make a parameter invalid.

    Predictions and missing cells imply nothing, as they must not move the posterior. Nor does a state that
    only the data rules out, such as a population smaller than its sample. With `to_simulate`, the data is
    yet to be drawn, so every cell of an observed variable must be valid whatever it turns out to be.
    """
    model = replace(model, requirements=tuple(line for line in model.requirements if not line.needed_by))
    informed = model.restricted | model.ancestors(v.name for v in model.observed if to_simulate or v.has_data)
    inner = model.restricted.union(*(model.random[name].parents for name in informed)) - forecast_series(
        model
    )
    prior = _Prior(model)
    ranges: Ranges = {}
    for variable in (v for v in model.random.values() if v.name in informed and v.parents):
        guard = variable.where.condition if to_simulate and variable.where else Constant(1)
        cells = variable.holds if to_simulate or variable.name in inner else variable.is_seen
        if not (guard.varies or cells.any()):
            continue
        is_sample = variable.distribution.base.family.without_replacement and not to_simulate
        for needed in unproven_preconditions(variable, ranges, joint=not is_sample):
            whole = needed.condition
            condition = where(guard, whole, 1) if guard.varies else _only_for(cells, whole, variable)
            if prior.is_cut_by(condition) and (to_simulate or prior.is_cut_by(_given_data(condition, model))):
                if not to_simulate:
                    _refuse_a_cut_by_forecasts(model, prior, variable, whole, cells)
                text, share = f"require {written_in(model, whole)}", prior.share_cut_by(condition)
                line = Requirement(condition, text, variable.place, variable.name, share, cells)
                prior.requirements.append(line)
    return replace(model, requirements=tuple(prior.requirements))


def _refuse_a_cut_by_forecasts(
    model: Model, prior: "_Prior", variable: Random, whole: Expression, cells: Array
) -> None:
    """A series with a gap has its forecast steps among its unknowns, where they would move the posterior."""
    readers = [v.name for v in model.random.values() if variable.name in v.parents and v.has_data]
    if readers != [variable.name] or variable.name in model.restricted:
        return
    axis = variable.plate.index(time_of([variable]))
    is_past = cells & np.flip(np.maximum.accumulate(np.flip(variable.is_seen, axis), axis), axis)
    if (past := _only_for(is_past, whole, variable)) is whole or (is_past == cells).all():
        return
    lines = (*prior.requirements, Requirement(past, "", variable.place))
    if _Prior(replace(model, requirements=lines)).is_cut_by(_only_for(cells, whole, variable)):
        raise BadInput(
            f"the forecast steps of `{variable.name}` need `{written_in(model, whole)}`.",
            variable.place,
            "The series also has a gap, so that would move the posterior. Give priors under which it holds.",
        )


def _only_for(cells: Array, condition: Expression, variable: Random) -> Expression:
    """The cells of `condition` that these cells of the variable's plate rest on."""
    plate = tuple(
        dim for dim in variable.plate if dim in condition.dims and dim is not variable.distribution.dim
    )
    is_needed = cells.any(axis=tuple(axis for axis, dim in enumerate(variable.plate) if dim not in plate))
    if is_needed.all():
        return condition
    return flat_cells(condition, plate, Dim(f"{variable.name}_required", np.flatnonzero(is_needed)))


def _given_data(condition: Expression, model: Model) -> Expression:
    parents = (model.random[name] for name in variables_in(condition))
    return substitute(condition, {v.name: data_or_draws(v) for v in parents if v.has_data})


class _Prior:
    """The joint prior, observed variables included, as the requirements so far restrict it."""

    def __init__(self, model: Model) -> None:
        self.requirements = list(model.requirements)
        self._model, self._rng = model, np.random.default_rng(0)
        self._draws: dict[int, dict[str, Array]] = {}
        self._cuts: dict[Expression, bool] = {}

    def is_cut_by(self, condition: Expression) -> bool:
        if condition not in self._cuts:
            self._cuts[condition] = condition.varies and self._share(condition, _DRAWS, 1)[0] > 0
        return self._cuts[condition]

    def share_cut_by(self, condition: Expression) -> float | None:
        share, is_known = self._share(condition, _DRAWS_FOR_A_SHARE, _ENOUGH)
        return share if is_known else None

    def _share(self, condition: Expression, most: int, enough: int) -> tuple[float, bool]:
        """The share that breaks `condition`, and whether that is a share of the restricted prior."""
        model = self._model
        names = model.ancestors(variables_in(condition))
        lines = [r for r in self.requirements if names & model.ancestors(variables_in(r.condition))]
        names |= model.ancestors(variables_in(*(line.condition for line in lines)))
        variables = [replace(v, observed=None) for v in model.random.values() if v.name in names]
        lines = [replace(line, condition=self._tightest(line.condition, variables)) for line in lines]
        needed = Precondition(self._tightest(condition, variables))
        draws = self._drawn(variables, [needed.condition, *(line.condition for line in lines)], most)
        allowed = np.ones(draws[variables[0].name].shape[-1], dtype=bool)
        for line in lines:
            allowed &= flattened(evaluate(line.condition, draws) != 0, line.condition.dims).all(axis=0)
        # Where the other lines leave too few draws, a needless line is the lesser harm.
        is_restricted = allowed.sum() >= min(_ENOUGH, len(allowed))
        if is_restricted and not allowed.all():
            draws = {name: values[..., allowed] for name, values in draws.items()}
        is_known = is_restricted and all(variable.is_proper for variable in variables)
        margin, is_broken = needed.measure(draws)
        if is_broken.sum() >= enough or not is_known or len(margin) < _ENOUGH:
            return float(is_broken.mean()), is_known and len(margin) >= _ENOUGH
        return rare_share(needed, [*variables, *lines], draws, self._rng), True

    def _drawn(self, variables: list[Random], read: Sequence[Expression], most: int) -> dict[str, Array]:
        """As many draws as are cheap, up to `most`. They are kept, as many conditions share ancestors."""
        nodes = walk([*read, *(part for v in variables for part in (v.node, *v.distribution.expressions))])
        widest = max(cell_count(node.dims) for node in nodes if node.varies)
        count = most
        while count > _FEWEST_DRAWS and count * max(widest, len(variables)) > _MOST_VALUES:
            count = max(count // 2, _FEWEST_DRAWS)
        draws = self._draws.setdefault(count, {})
        for variable in outside_loops([v for v in variables if v.name not in draws], draws, self._rng, count):
            draws[variable.name] = self._draw(variable, draws, count)
        return {variable.name: draws[variable.name] for variable in variables}

    def _draw(self, variable: Random, values: Values, count: int) -> Array:
        if variable.is_proper:
            return draw_variable(variable, values, self._rng, count)
        sizes = 10 ** self._rng.uniform(-3, 3, count)
        draws = sizes * self._rng.standard_normal((*shape_of(variable.dims), count))
        return np.abs(draws) if variable.node.span[0] == 0 else draws

    def _tightest(self, condition: Expression, variables: list[Random]) -> Expression:
        """`condition` cut down to its cells at the extremes of the data and of the margin, and a sample."""
        dims, size = condition.dims, cell_count(condition.dims)
        if size <= _MOST_CELLS_TRIED or any(set(v.dims) >= set(dims) for v in variables):
            return condition
        margin = Precondition(condition).margin
        tables = [evaluate(margin, self._drawn(variables, [margin], _ENOUGH), dims)]
        for node in walk([condition]):
            if isinstance(node, Constant) and node.dims and set(node.dims) <= set(dims):
                tables.append(aligner(node.dims, dims)(node.value[..., None]))
        cells = [np.linspace(0, size - 1, _MOST_CELLS_TRIED // 4).astype(int)]
        for table in tables:
            columns = flattened(table, dims)
            cells += [columns.argmin(axis=0), columns.argmax(axis=0)]
        return flat_cells(condition, dims, Dim("cell", np.unique(np.concatenate(cells))))
