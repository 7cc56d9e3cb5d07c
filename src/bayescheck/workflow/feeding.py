"""Cut a model's own observations into batches. Those still to come are marked as missing."""

import re
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import numpy as np

from bayescheck.errors import BadInput, did_you_mean, listing, quoted
from bayescheck.frontends.spec.binding.namespace import all_labels
from bayescheck.frontends.spec.given import GIVEN
from bayescheck.frontends.spec.loading import Spec
from bayescheck.graph import Array, Dim, aligner, dependence_on, shape_of, walk
from bayescheck.graph.steps import lag_of
from bayescheck.model import Derived, Model
from bayescheck.model.partial import chosen_by_observations
from bayescheck.tables.data import Datum
from bayescheck.tables.spellings import report_merged
from bayescheck.workflow.plain_data import names_of, spec_of
from bayescheck.workflow.series import refuse_long_series

_ONE_BY_ONE_UP_TO = 20
_DEFAULT_STEPS = 10


@dataclass(frozen=True)
class Feed:
    model: Model
    """The model in which all that is ever fed counts as observed."""
    labels: tuple[str, ...]
    """A label for each batch."""
    after: Callable[[int], Model]
    """The model once it has seen this many batches."""
    notes: tuple[str, ...] = ()


def feed_in_order(model: Model, arrivals: Mapping[str, Array | int], labels: Sequence[str]) -> Feed:
    """`arrivals` holds, for observed variables or their cells, how many batches come before theirs."""

    def after(step: int) -> Model:
        return model.with_observations(
            {
                v.name: np.where(arrivals[v.name] < step, v.observed, np.nan)
                for v in model.observed
                if v.name in arrivals and v.observed is not None
            }
        )

    known = quoted(v for v in model.observed if v.name not in arrivals and v.has_data)
    return Feed(model, tuple(labels), after, (f"Known from the start: {known}.",) if known else ())


def feed_own_data(model: Model, by: str | Sequence[Any] | None, every: int | None) -> Feed:
    """Batches of `every` labels of a dim, or of `every` values of a column; by default, the longest dim."""
    observed = [variable for variable in model.observed if variable.has_data]
    if not observed:
        raise BadInput(
            "nothing is observed, so belief has nothing to move it.", hint="Give data, or batches."
        )
    if every is not None and every < 1:
        raise BadInput(f"`every` is {every}, but it must be a whole number, 1 or more.")
    dims = {dim.name: dim for variable in observed for dim in variable.plate}
    if not dims:
        if by is not None or every is not None:
            hint = "Give each batch's counts, as in `--batch flips=10,heads=7`."
            raise BadInput(f"`{observed[0].name}` is one observation, not rows that can be split.", hint=hint)
        in_order = sorted(observed, key=lambda variable: variable.place.line or 0)
        feed = feed_in_order(model, {v.name: n for n, v in enumerate(in_order)}, [v.name for v in in_order])
        hint = "The data is one observation. For more steps, give batches, as in `--batch flips=10,heads=7`."
        return feed if len(observed) > 1 else replace(feed, notes=(hint,))
    name, labels, groups = _groups(model, dims, by)
    if every is None:
        every = 1 if by is not None or len(labels) <= _ONE_BY_ONE_UP_TO else -(-len(labels) // _DEFAULT_STEPS)
    refuse_long_series(-(-len(labels) // every), "Take more at a time, with `every`.")
    runs = (labels[start : start + every] for start in range(0, len(labels), every))
    arrivals: dict[str, Array] = {}
    for variable in observed:
        for dim in groups.keys() & set(variable.plate):
            batches = aligner((dim,), variable.dims)(groups[dim][:, None] // every)[..., 0]
            earlier = arrivals.get(variable.name, np.zeros(shape_of(variable.dims), int))
            arrivals[variable.name] = np.maximum(earlier, batches)
    _refuse_reading_ahead(model, groups.keys())
    texts = [f"{name} {run[0]}" + (f" to {run[-1]}" if len(run) > 1 else "") for run in runs]
    return feed_in_order(model, arrivals, texts)


def _refuse_reading_ahead(model: Model, cut: Set[Dim]) -> None:
    """Where observations choose a variable's cells, those still to come are unknown and cannot be pooled."""
    roots = [part for variable in model.random.values() for part in variable.distribution.expressions]
    roots += [part for question in model.questions for part in question.expressions]
    roots += [variable.expression for variable in model.reported.values() if isinstance(variable, Derived)]
    for variable in (v for v in chosen_by_observations(model) if v.where):
        reads, rows = dependence_on([variable.name]), cut & set(variable.plate)
        for node in filter(reads, walk(roots)):
            if rows & set(node.along) and not lag_of(node) and node.op != "recursion":
                problem = (
                    f"other rows read `{variable.name}`, whose cells are not known until their batch comes."
                )
                raise BadInput(problem, variable.place, "Use `fit` on the rows so far.")


def _groups(
    model: Model, dims: Mapping[str, Dim], by: str | Sequence[Any] | None
) -> tuple[str, Array, dict[Dim, Array]]:
    """A name for the groups, their labels, and for each dim that is cut, the group of each of its labels."""
    spec = spec_of(model)
    if by is None or (isinstance(by, str) and by in dims):
        dim = max(dims.values(), key=len) if by is None else dims[by]
        name, groups = dim.name, {dim: np.arange(len(dim))}
        is_unlabelled = not dim.is_text and np.array_equal(dim.labels, groups[dim])
        labels = dim.labels + 1 if is_unlabelled else dim.labels
    else:
        name, columns = (by, _columns(spec, dims, by)) if isinstance(by, str) else _given(dims, by)
        order = Dim(name, _in_order(list(columns.values())))
        labels, groups = order.labels, {dim: _positions(column, order) for dim, column in columns.items()}
    # Rows that refer to a dim that is cut, as sales do to their day, come with it.
    cut = list(groups)
    for target in cut:
        is_labelled = target.is_text or not np.array_equal(target.labels, np.arange(len(target)))
        for dim in dims.values():
            column = None if dim in groups else _column(spec, dim, target.name, search=is_labelled)
            if column is not None:
                groups[dim] = groups[target][_positions(column, target)]
                cut.append(dim)
    return name, labels, groups


def _positions(column: Datum, order: Dim) -> Array:
    values = column.values_in(order, may_be_blank=True)
    if (is_blank := np.isnan(values)).any():
        place = column.locate(int(np.argmax(is_blank)))
        raise BadInput(f"`{order.name}` is blank, so this row belongs to no batch.", place, "Fill it in.")
    return order.positions(values)[0]


def _in_order(columns: list[Datum]) -> Array:
    """Numbers and ISO dates rise. Other labels keep the order that they have in each column."""
    labels = all_labels(columns)
    if labels.dtype != object or all(re.match(r"\d{4}-\d\d", label) for label in labels):
        return np.sort(labels)
    order = Dim("", labels)
    own = [
        [*dict.fromkeys(_positions(column, replace(order, name=column.name)).tolist())] for column in columns
    ]
    if len(own) > 1 and sum(map(len, own)) == len(labels):
        problem = (
            f"the tables share no value of `{columns[0].name}`, so the order of the batches is not known."
        )
        raise BadInput(problem, columns[1].place, "Write it alike in each, and dates as 2024-01-31.")
    sorter = TopologicalSorter[int](dict.fromkeys(range(len(labels)), ()))
    for positions in own:
        for earlier, later in pairwise(positions):
            sorter.add(later, earlier)
    try:
        return labels[list(sorter.static_order())]
    except CycleError:  # The tables disagree, so the first decides.
        return labels


def _column(spec: Spec, dim: Dim, name: str, *, search: bool = True) -> Datum | None:
    """The data of this name along `dim`, in the order of its labels. `search` takes in unused columns."""
    namespace = names_of(spec)
    if name in namespace.inline:
        return (
            namespace.aligned(namespace.inline[name]) if namespace.inline[name].dims == (dim.name,) else None
        )
    if (table := spec.tables.get(dim.name)) is None:
        return None
    if name in table.columns:
        return namespace.aligned(table.columns[name])
    if not search or (column := table.column(name)) is None:
        return None
    report_merged([column], ())
    return namespace.aligned(column)


def _columns(spec: Spec, dims: Mapping[str, Dim], name: str) -> dict[Dim, Datum]:
    columns = {dim: column for dim in dims.values() if (column := _column(spec, dim, name)) is not None}
    if not columns:
        headers = (header for dim, table in spec.tables.items() if dim in dims for header in table.headers)
        known = list(dict.fromkeys([*dims, *headers]))
        hint = did_you_mean(name, known, f"Choose from {listing(known, 20)}.")
        raise BadInput(f"the observations have no dim or column `{name}` to be fed by.", hint=hint)
    return columns


def _given(dims: Mapping[str, Dim], by: Sequence[Any]) -> tuple[str, dict[Dim, Datum]]:
    cells = np.asarray(by)
    matching = [dim for dim in dims.values() if cells.shape == (len(dim),)]
    if len(matching) != 1:
        lengths = listing(f"`{name}` has {len(dim):,}" for name, dim in dims.items())
        raise BadInput(f"`by` has {cells.size:,} values, which must fit just one dim: {lengths}.")
    name = str(getattr(by, "name", None) or "batch")
    return name, {matching[0]: Datum.of(name, (matching[0].name,), cells, GIVEN)}
