"""Cut a model's own observations into batches. Those still to come are marked as missing."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayescheck.errors import BadInput, did_you_mean, listing
from bayescheck.expressions import Array, Dim, shape_of
from bayescheck.model import Model
from bayescheck.numeric.evaluate import aligner
from bayescheck.spec.data import Datum
from bayescheck.spec.loading import GIVEN
from bayescheck.workflow.plain_data import spec_of
from bayescheck.workflow.series import refuse_long_series

_ONE_BY_ONE_UP_TO = 20
_DEFAULT_STEPS = 10


@dataclass(frozen=True)
class Feed:
    model: Model
    """In it, all that is ever fed counts as observed."""
    labels: tuple[str, ...]
    """One for each batch."""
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

    known = listing(f"`{v.name}`" for v in model.observed if v.name not in arrivals and v.has_data)
    return Feed(model, tuple(labels), after, (f"Known from the start: {known}.",) if known else ())


def feed_own_data(model: Model, by: str | Sequence[Any] | None, every: int | None) -> Feed:
    """Batches of `every` labels of a dim, or of `every` values of a column; by default, the longest dim."""
    observed = [variable for variable in model.observed if variable.has_data]
    if not observed:
        raise BadInput(
            "nothing is observed, so belief has nothing to move it.", mend="Give data, or batches."
        )
    if every is not None and every < 1:
        raise BadInput(f"`every` is {every}, but it must be a whole number, 1 or more.")
    dims = {dim.name: dim for variable in observed for dim in variable.plate}
    if not dims:
        if by is not None or every is not None:
            mend = "Give each batch's counts, as in `--batch flips=10,heads=7`."
            raise BadInput(f"`{observed[0].name}` is one observation, not rows that can be split.", mend=mend)
        in_order = sorted(observed, key=lambda variable: variable.place.line or 0)
        feed = feed_in_order(model, {v.name: n for n, v in enumerate(in_order)}, [v.name for v in in_order])
        hint = "The data is one observation. For more steps, give batches, as in `--batch flips=10,heads=7`."
        return feed if len(observed) > 1 else replace(feed, notes=(hint,))
    name, dim, groups, labels = _groups(model, dims, by)
    if every is None:
        every = 1 if by is not None or len(labels) <= _ONE_BY_ONE_UP_TO else -(-len(labels) // _DEFAULT_STEPS)
    refuse_long_series(-(-len(labels) // every), "Take more at a time, with `every`.")
    runs = (labels[start : start + every] for start in range(0, len(labels), every))
    arrivals = {
        v.name: np.broadcast_to(aligner((dim,), v.dims)(groups[:, None] // every)[..., 0], shape_of(v.dims))
        for v in observed
        if dim in v.plate
    }
    texts = [f"{name} {run[0]}" + (f" to {run[-1]}" if len(run) > 1 else "") for run in runs]
    return feed_in_order(model, arrivals, texts)


def _groups(
    model: Model, dims: Mapping[str, Dim], by: str | Sequence[Any] | None
) -> tuple[str, Dim, Array, Array]:
    """A name for the groups, the dim to cut, each label's group, and the groups' own labels."""
    if by is None or (isinstance(by, str) and by in dims):
        dim = max(dims.values(), key=len) if by is None else dims[by]
        positions = np.arange(len(dim))
        is_unlabelled = not dim.is_text and np.array_equal(dim.labels, positions)
        return dim.name, dim, positions, positions + 1 if is_unlabelled else dim.labels
    name, dim, column = _column(model, dims, by) if isinstance(by, str) else _given(dims, by)
    labels = column.labels()
    if labels.dtype != object or all(re.match(r"\d{4}-\d\d", label) for label in labels):
        labels = np.sort(labels)
    order = Dim(name, labels)
    values = column.values_in(order, may_be_blank=True)
    if (is_blank := np.isnan(values)).any():
        place = column.locate(int(np.argmax(is_blank)))
        raise BadInput(f"`{name}` is blank, so this row belongs to no batch.", place, "Fill it in.")
    return name, dim, order.positions(values)[0], labels


def _column(model: Model, dims: Mapping[str, Dim], name: str) -> tuple[str, Dim, Datum]:
    spec = spec_of(model)
    if name in spec.data and len(along := spec.data[name].dims or ()) == 1 and along[0] in dims:
        return name, dims[along[0]], spec.data[name]
    tables = {dim: table for dim, table in spec.tables.items() if dim in dims}
    for dim, table in tables.items():
        if (column := table.columns[name] if name in table.columns else table.column(name)) is not None:
            return name, dims[dim], column
    known = list(dict.fromkeys([*dims, *(header for table in tables.values() for header in table.headers)]))
    mend = did_you_mean(name, known, f"Choose from {listing(known, 20)}.")
    raise BadInput(f"the observations have no dim or column `{name}` to be fed by.", mend=mend)


def _given(dims: Mapping[str, Dim], by: Sequence[Any]) -> tuple[str, Dim, Datum]:
    cells = np.asarray(by)
    matching = [dim for dim in dims.values() if cells.shape == (len(dim),)]
    if len(matching) != 1:
        lengths = listing(f"`{name}` has {len(dim):,}" for name, dim in dims.items())
        raise BadInput(f"`by` has {cells.size:,} values, which must fit just one dim: {lengths}.")
    name = str(getattr(by, "name", None) or "batch")
    return name, matching[0], Datum.of(name, (matching[0].name,), cells, GIVEN)
