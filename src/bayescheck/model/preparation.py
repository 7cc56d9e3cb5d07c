"""Put a model's observations in the one form that engines see.

After `prepare`, a random variable is wholly observed or wholly unobserved, expressions mention only
unobserved ones, and identical observations appear once, with a count.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from bayescheck.graph import (
    Array,
    Constant,
    Dim,
    Dims,
    Expression,
    Select,
    Variable,
    cell_count,
    expand,
    shape_of,
    substitute,
    walk,
    where,
)
from bayescheck.graph.restriction import restrict
from bayescheck.model.loops import in_turns, is_loop, panel_dims, time_of
from bayescheck.model.model import Model
from bayescheck.model.statements import Random, Requirement
from bayescheck.model.vectors import known_cells, missing_cells

COLLAPSE_FROM = 64


def prepare(model: Model) -> Model:
    return collapse_rows(split_missing(model))


def split_missing(model: Model) -> Model:
    """Make the missing cells of `y` an unobserved variable `y` along the dim `y_missing`.

    The other cells become the observed variable `y_observed`, but for those outside a `where`, which go.
    """
    kept = [v for v in model.observed if v.missing_count < cell_count(v.dims)]
    unseen = {v.name: _unseen_node(v) for v in kept if v.missing_count}
    values = {v.name: _reading(v, unseen.get(v.name)) for v in kept}
    filled, random = _Filler(values), dict[str, Random]()
    before_forecasts: dict[str, _Filler] = {}
    for turn in in_turns(model.random.values()):
        gapped = [v for v in turn if v.name in unseen and is_loop(turn)]
        # No observation reads a later step, so missing steps at the end are predictions.
        is_ahead = bool(gapped) and _misses_only_the_end(turn)
        as_seen = _Filler(values | {v.name: _reading(v, None) for v in gapped}) if is_ahead else filled
        before_forecasts |= {variable.name: as_seen for variable in turn if is_ahead}
        for variable in turn:
            if gapped:
                stepwise = _Filler(
                    {name: x for name, x in values.items() if model.random[name] not in gapped}
                )
                variable = replace(variable, whole=stepwise(variable))
            if variable.name not in values:
                random[variable.name] = _unobserved(filled(variable))
            elif variable.name in unseen or variable.where is not None:
                random |= _seen_part(as_seen(variable))
                if (node := unseen.get(variable.name)) is not None:
                    gaps = missing_cells(filled(variable))
                    if variable.plate:
                        gaps = cut(gaps, _missing_cells(variable), node.dims[0], node.name)
                    random[node.name] = _unobserved(gaps)
            else:
                random[variable.name] = as_seen(variable)

    def filled_line(line: Requirement) -> Requirement:
        """An implied line that only steps with data need reads no forecast, as those steps read none."""
        filler = filled
        if line.needed_by in before_forecasts and model.random[line.needed_by].is_seen[line.needed_in].all():
            filler = before_forecasts[line.needed_by]
        return replace(line, condition=filler.expression(line.condition))

    rest = replace(model, random={}, requirements=()).mapped(filled.expression)
    return replace(rest, random=random, requirements=tuple(map(filled_line, model.requirements)))


def forecast_series(model: Model) -> frozenset[str]:
    """The observed series that have missing steps, none of which an observation or a `require` reads."""
    gapped = frozenset(v.name for v in model.observed if v.name in model.looped and v.missing_count)
    if not gapped:
        return gapped
    predicted = {variable.text for variable in split_missing(model).predicted}
    return frozenset(name for name in gapped if model.random[name].text in predicted)


class _Filler:
    """Puts `values` in place of variables, in one statement after another."""

    def __init__(self, values: Mapping[str, Expression]) -> None:
        self.expression = partial(substitute, by_name=values, memo={})

    def __call__(self, variable: Random) -> Random:
        return replace(variable, distribution=variable.distribution.mapped(self.expression))


def _unobserved(variable: Random) -> Random:
    return replace(variable, observed=None, where=None, distribution=variable.distribution.unrecorded)


def _is_missing(variable: Random) -> Array:
    """For each cell of the plate."""
    return variable.is_missing.reshape(*shape_of(variable.plate), -1).any(axis=-1)


def _missing_cells(variable: Random) -> Array:
    return np.flatnonzero(_is_missing(variable))


def _unseen_node(variable: Random) -> Variable:
    name, node = variable.name, variable.node
    if not variable.plate:
        return node
    gaps = Dim(f"{name}_missing", cell_labels(variable.plate, _missing_cells(variable)))
    # A result cannot hold a variable beside a dim of the same name.
    is_dim_name = any(dim and dim.name == name for dim in (variable.distribution.dim, variable.labels))
    return Variable(
        f"{name}_unobserved" if is_dim_name else name, (gaps, *variable.event_dims), node.span, node.integer
    )


def data_or_draws(variable: Random) -> Expression:
    """The data, with the variable itself in its missing cells."""
    data = _reading(variable, None)
    if not variable.missing_count:
        return data
    return where(Constant(variable.is_missing, variable.dims), variable.node, data)


def _reading(variable: Random, unseen: Variable | None) -> Expression:
    """The data, with `unseen` in its missing cells."""
    assert variable.observed is not None
    has_gaps = variable.missing_count or variable.where is not None
    data = (
        Constant(np.nan_to_num(variable.observed), variable.dims, variable.name)
        if has_gaps
        else variable.value
    )
    if unseen is None:
        return data
    if not variable.plate:
        return unseen
    plate, gaps, is_missing = variable.plate, unseen.dims[0], _is_missing(variable)
    keys = Constant(gaps.values[np.cumsum(is_missing) - 1].reshape(shape_of(plate)), plate)
    return expand(where(Constant(is_missing, plate), Select(unseen, (gaps,), [keys]), data), variable.dims)


def _seen_part(variable: Random) -> dict[str, Random]:
    name = f"{variable.name}_observed" if variable.missing_count else variable.name
    variable, node = known_cells(variable), variable.node
    if not len(present := np.flatnonzero(variable.holds & ~_is_missing(variable))):
        return {}
    if not variable.plate:
        return {name: replace(variable, node=Variable(name, node.dims, node.span, node.integer), where=None)}
    return {name: cut(variable, present, Dim(f"{variable.name}_present", present), name)}


def _misses_only_the_end(loop: list[Random]) -> bool:
    """Whether no step has data after a missing one. The series of a panel may end at different steps."""
    time, apart, seen, unseen = time_of(loop), panel_dims(loop), [], []
    steps = np.arange(len(time))
    for variable in (variable for variable in loop if variable.observed is not None):
        axes = [variable.plate.index(dim) for dim in (*apart, time)]
        is_missing, holds = (
            np.moveaxis(x, axes, range(-len(axes), 0)).reshape(-1, cell_count(apart), len(time))
            for x in (_is_missing(variable), variable.holds)
        )
        seen.append(np.where(holds & ~is_missing, steps, -1).max(axis=(0, 2)))
        unseen.append(np.where(is_missing, steps, len(time)).min(axis=(0, 2)))
    return bool(np.all(np.max(seen, axis=0) < np.min(unseen, axis=0)))


def cell_labels(plate: Dims, cells: Array) -> Array:
    positions = np.unravel_index(cells, shape_of(plate))
    labels = [dim.labels[position] for dim, position in zip(plate, positions, strict=True)]
    if len(labels) == 1:
        return labels[0]
    return np.array([",".join(map(str, cell)) for cell in zip(*labels, strict=True)], dtype=object)


def cut(variable: Random, cells: Array, onto: Dim, name: str) -> Random:
    """The chosen cells of a variable's flattened plate, as a variable along `onto`."""
    plate, node, observed = variable.plate, variable.node, variable.observed
    event = variable.dims[len(plate) :]
    picks = dict(zip(plate, np.unravel_index(cells, shape_of(plate)), strict=True))
    picks.pop(variable.distribution.dim, None)  # type: ignore[arg-type]
    return replace(
        variable,
        node=Variable(name, (onto, *event), node.span, node.integer),
        distribution=variable.distribution.mapped(lambda expression: restrict(expression, picks, onto)),
        observed=None if observed is None else observed.reshape(-1, *shape_of(event))[cells],
        where=None,
    )


def collapse_rows(model: Model) -> Model:
    """Keep one of each set of observations that share their value and their parameters.

    Likewise for the cells of a `require`.
    """
    return replace(
        model,
        random={name: _collapsed(variable) for name, variable in model.random.items()},
        requirements=tuple(
            replace(r, condition=distinct_cells(r.condition, r.plate)[0]) for r in model.requirements
        ),
    )


def _collapsed(variable: Random) -> Random:
    size = cell_count(variable.plate)
    if variable.observed is None or variable.counts is not None or size < COLLAPSE_FROM:
        return variable
    every = Dim("cell", np.arange(size))
    flat = cut(variable, every.labels, every, variable.name)
    if (found := _kinds([flat.value, *flat.distribution.expressions], every)) is None:
        return variable
    examples, counts = found
    distinct = cut(variable, examples, Dim(f"{variable.name}_case", np.arange(len(counts))), variable.name)
    return replace(distinct, counts=counts.astype(float))


def distinct_cells(expression: Expression, dims: Dims) -> tuple[Expression, Dims, Expression]:
    """One cell of each kind that the constants tell apart, the dims that they lie along, their counts."""
    every = Dim("cell", np.arange(cell_count(dims)))
    if len(every) < COLLAPSE_FROM or (found := _kinds([flat_cells(expression, dims, every)], every)) is None:
        return expression, dims, Constant(1)
    order = np.argsort(found[0])
    cases = Dim("case", found[0][order])
    return flat_cells(expression, dims, cases), (cases,), Constant(found[1][order], (cases,))


def flat_cells(expression: Expression, dims: Dims, onto: Dim) -> Expression:
    """The cells whose positions in the flattened `dims` are the labels of `onto`, laid along it."""
    positions = np.unravel_index(onto.labels, shape_of(dims))
    return restrict(expression, dict(zip(dims, positions, strict=True)), onto)


def _kinds(expressions: list[Expression], every: Dim) -> tuple[Array, Array] | None:
    """One cell of each kind that the constants tell apart, and how many there are; None if few are alike."""
    size = len(every)
    columns = [
        np.moveaxis(node.value, node.dims.index(every), 0).reshape(size, -1)
        for node in walk(expressions)
        if isinstance(node, Constant) and every in node.dims
    ]
    kinds, kind_count = np.zeros(size, dtype=np.int64), 1
    for column in (column for table in columns for column in table.T):
        codes, code_count = _codes(column)
        kinds, kind_count = _codes(kinds * code_count + codes)
        if kind_count > size / 2:
            return None
    examples = np.empty(kind_count, dtype=np.intp)
    examples[kinds] = np.arange(size)
    return examples, np.bincount(kinds)


def _codes(column: Array) -> tuple[Array, int]:
    """Number the distinct values from 0, and count them."""
    if np.all(column == np.floor(column)) and np.ptp(column) <= len(column):
        # Counting is several times faster than the sort inside np.unique.
        small = (column - column.min()).astype(np.intp)
        ranks = np.cumsum(np.bincount(small) > 0)
        return ranks[small] - 1, int(ranks[-1])
    distinct, codes = np.unique(column, return_inverse=True)
    return codes, len(distinct)
