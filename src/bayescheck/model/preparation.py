"""Put a model's observations in the one form that engines see.

After `prepare`, a random variable is wholly observed or wholly unobserved, expressions mention only
unobserved ones, and identical observations appear once, with a count.
"""

from dataclasses import replace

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
from bayescheck.model.model import Model
from bayescheck.model.statements import Random

COLLAPSE_FROM = 64


def prepare(model: Model) -> Model:
    return collapse_rows(split_missing(model))


def split_missing(model: Model) -> Model:
    """Make the missing cells of `y` an unobserved variable `y` along the dim `y_missing`.

    The other cells become the observed variable `y_observed`, but for those outside a `where`, which go.
    """
    random: dict[str, Random] = {}
    values: dict[str, Expression] = {}
    memo: dict[Expression, Expression] = {}

    def filled(expression: Expression) -> Expression:
        return substitute(expression, values, memo)

    for original in model.random.values():
        variable = replace(original, distribution=original.distribution.mapped(filled))
        if variable.missing_count == cell_count(variable.dims):
            parts = [_unobserved(variable)]
        elif variable.missing_count or variable.where is not None:
            parts, values[variable.name] = _split(variable)
        else:
            parts, values[variable.name] = [variable], variable.value
        random.update((part.name, part) for part in parts)
    return replace(replace(model, random={}).mapped(filled), random=random)


def _unobserved(variable: Random) -> Random:
    return replace(variable, observed=None, where=None, distribution=variable.distribution.unrecorded)


def _split(variable: Random) -> tuple[list[Random], Expression]:
    assert variable.observed is not None
    name, plate = variable.name, variable.plate
    is_missing = variable.is_missing.reshape(cell_count(plate), -1).any(axis=1)
    present, absent = np.flatnonzero(variable.holds.ravel() & ~is_missing), np.flatnonzero(is_missing)
    data = Constant(np.nan_to_num(variable.observed), variable.dims, name)
    if not plate:
        return [replace(variable, where=None)] * len(present), data
    rows, seen_as = Dim(f"{name}_present", present), f"{name}_observed" if len(absent) else name
    seen = [cut(variable, present, rows, seen_as)] if len(present) else []
    if not len(absent):
        return seen, data
    gaps = Dim(f"{name}_missing", cell_labels(plate, absent))
    # A result cannot hold a variable beside a dim of the same name.
    is_dim_name = any(dim and dim.name == name for dim in (variable.distribution.dim, variable.labels))
    unseen = _unobserved(cut(variable, absent, gaps, f"{name}_unobserved" if is_dim_name else name))
    keys = Constant(gaps.values[np.cumsum(is_missing) - 1].reshape(shape_of(plate)), plate)
    whole = where(
        Constant(is_missing.reshape(shape_of(plate)), plate),
        Select(unseen.node, (gaps,), [keys]),
        data,
    )
    return [*seen, unseen], expand(whole, variable.dims)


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
