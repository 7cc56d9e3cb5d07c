"""Match someone's draws to a model's variables, dims and labels."""

import itertools
from collections import defaultdict
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from bayescheck.checks.foreign.cells import indices_of, stem_of
from bayescheck.checks.foreign.positions import Base, Numbering, first_index
from bayescheck.checks.foreign.sources import Drawn, Source, is_bookkeeping
from bayescheck.errors import BadInput, Place, did_you_mean, listing
from bayescheck.frontends.spec.loading import Spec
from bayescheck.graph import Array, Dim, Dims, shape_of
from bayescheck.model import Derived, Model, Random
from bayescheck.model.imported import Imported
from bayescheck.tables.cells import parse_number, positions_among

_TRUTHS = {"true": 1.0, "false": 0.0}


def match_to_model(
    source: Source, names: Mapping[str, str | None], model: Model, prepared: Model
) -> tuple[dict[str, Array], Numbering, list[str]]:
    """The draws under the model's names, where they go by position, and the names that matched nothing.

    The draws are floats, (chain, draw, *dims). `names` maps names in the draws to the model's, or to nothing.
    """
    found = _gathered(source, _checked_names(names, source, prepared), prepared)
    if not (shared := [variable for name, variable in prepared.reported.items() if name in found]):
        raise BadInput(
            f"none of the variables in the draws ({listing(found) or 'there are none'}) is one of "
            f"the model's ({listing(prepared.reported)}).",
            source.place,
            "Map their names with `--name THEIRS=OURS`, or `names=` in Python.",
        )
    numbering = Numbering(partial(_first_seen, prepared))
    values = {}
    for variable in shared:
        name, drawn = variable.name, found[variable.name]
        arranged = _arranged(name, _dims_meant(variable, drawn, model), drawn, source, numbering)
        values[name] = _as_numbers(variable, arranged, source, numbering)
    # The data, copied beside the draws, is not a variable that has lost its name.
    data = {*prepared.data, *(variable.name for variable in prepared.observed), *prepared.derived}
    if ignored := [name for name in found if name not in values]:
        source.notes.append(f"Not in the model, so not compared: {listing(ignored)}.")
    return values, numbering, [name for name in ignored if name not in data]


def _checked_names(names: Mapping[str, str | None], source: Source, model: Model) -> dict[str, str]:
    theirs = {*source.variables, *map(stem_of, source.variables)}
    by_cell = {(stem_of(name), indices_of(name)): name for name in source.variables}

    def as_they_spell(name: str) -> str:
        return name if name in theirs else by_cell.get((stem_of(name), indices_of(name)), name)

    checked = {}
    for old, new in names.items():
        is_absent = as_they_spell(old) not in theirs
        if new and is_absent and as_they_spell(new) in theirs and stem_of(old) in model.reported:
            old, new = new, old
        if (old := as_they_spell(old)) not in theirs:
            hint = did_you_mean(old, theirs, f"They have {listing(source.variables)}.")
            raise BadInput(f"the draws have no `{old}` to rename.", source.place, hint)
        if new and not {new, stem_of(new)} & model.reported.keys():
            hint = did_you_mean(new, model.reported, f"It has {listing(model.reported)}.")
            raise BadInput(f"the model has no unobserved variable `{new}`.", hint=hint)
        checked[old] = new or ""
    return checked


def _gathered(source: Source, names: Mapping[str, str], model: Model) -> dict[str, Drawn]:
    """Rename, and join columns such as `rate[A]` or `rate.1` into one array."""
    whole: dict[str, Drawn] = {}
    cells: dict[str, dict[tuple[str, ...], Drawn]] = defaultdict(dict)
    taken = set()
    for column, drawn in source.variables.items():
        stem = stem_of(column)
        new = names.get(column, names.get(stem))
        if new == "" or (new is None and is_bookkeeping(stem) and stem not in model.reported):
            continue
        name = names.get(column) or names.get(stem, stem) + column[len(stem) :]
        if name in taken:
            raise BadInput(f"two variables in the draws would both be `{name}`.", source.place)
        taken.add(name)
        if name in model.reported:  # A variable from PyMC may itself be called `b[0]`.
            whole[name] = drawn
        elif (stem := stem_of(name)) not in model.reported:
            whole[stem] = drawn
        else:
            cells[stem][indices_of(name, len(model.reported[stem].dims))] = drawn
    return whole | {name: _joined(name, columns, source) for name, columns in cells.items()}


def _joined(name: str, columns: Mapping[tuple[str, ...], Drawn], source: Source) -> Drawn:
    axes = [list(dict.fromkeys(indices)) for indices in zip(*columns, strict=False)]
    for axis in axes:
        if all(index.isdecimal() for index in axis):
            axis.sort(key=int)
    for cell in itertools.product(*axes):
        if cell not in columns:
            raise BadInput(f"`{name}` has no column for the cell {', '.join(cell)}.", source.place)
    arrays = [np.atleast_2d(columns[cell].values) for cell in itertools.product(*axes)]
    if len({array.shape for array in arrays}) > 1 or arrays[0].ndim > 2:
        raise BadInput(f"the cells of `{name}` must all be (chain, draw) arrays of one shape.", source.place)
    values = np.stack(arrays, axis=-1).reshape(*arrays[0].shape, *map(len, axes))
    return Drawn(values, tuple(("", np.array(axis)) for axis in axes))


def _dims_meant(variable: Random | Derived, drawn: Drawn, model: Model) -> Dims:
    """PyMC's `x_dim_0` counts positions, even where we have found that `x` lies along a dim with labels."""
    own = model.own_dims.get(variable.name, ()) if isinstance(model, Imported) else ()
    return own if own and {dim.name for dim in own} == dict(drawn.axes or ()).keys() else variable.dims


def _arranged(name: str, dims: Dims, drawn: Drawn, source: Source, numbering: Numbering) -> Array:
    """The draws as (chain, draw, *dims), in the model's order of dims, and of labels if they are given."""
    shape, values = shape_of(dims), drawn.values
    if drawn.axes is None and values.ndim == len(shape) + 1:
        values = values[None]
    axes = drawn.axes or (("", None),) * (values.ndim - 2)
    if not shape and set(values.shape[2:]) == {1}:
        return values.reshape(values.shape[:2])
    fitting = [
        order
        for order in (itertools.permutations(range(len(shape))) if values.ndim == len(shape) + 2 else ())
        if tuple(values.shape[2 + axis] for axis in order) == shape
    ]
    if not fitting:
        wanted = ", ".join(["chain", "draw", *(f"{dim.name}: {len(dim)}" for dim in dims)])
        raise BadInput(
            f"`{name}` has the shape {drawn.values.shape}, but it should be ({wanted}).",
            source.place,
            "Give every cell of a variable, or leave it out.",
        )

    def likeness(order: tuple[int, ...]) -> int:
        pairs = [(dim, *axes[axis]) for dim, axis in zip(dims, order, strict=True)]
        return sum(
            2 * (called == dim.name)
            + (dim.is_text and labels is not None and _positions(labels, dim).min() >= 0)
            for dim, called, labels in pairs
        )

    order = max(fitting, key=likeness)
    values = values.transpose(0, 1, *(2 + axis for axis in order))
    for place, (dim, axis) in enumerate(zip(dims, order, strict=True)):
        called, labels = axes[axis]
        if labels is None:
            numbering.add_axis(name, place, dim, None)
            continue
        sorter, is_numbered = _label_order(name, labels, dim, called == dim.name, source)
        if np.any(np.diff(sorter) < 0):
            values = values.take(sorter, axis=2 + place)
        if is_numbered:
            numbering.add_axis(name, place, dim, [_text(label) for label in labels[sorter]])
    return values


def _text(label: object) -> str:
    return label.decode() if isinstance(label, bytes) else str(label)


def _positions(labels: Array, dim: Dim) -> Array:
    """The position of each of their labels along our dim, or -1."""
    if dim.is_text:
        return positions_among([_text(label) for label in labels], dim.labels)
    positions, is_found = dim.positions(np.array([parse_number(_text(label)) for label in labels]))
    return np.where(is_found, positions, -1)


def _first_seen(model: Model, dim: Dim) -> Array | None:
    """The order that `pandas.factorize` gives, which is not the model's if `dims` lists the labels."""
    spec = model.origin
    for data in (spec.data, *(t.columns for t in spec.tables.values())) if isinstance(spec, Spec) else ():
        if (column := data.get(dim.name)) is not None:
            positions = pd.unique(_positions(column.distinct, dim)[column.codes.ravel()])
            return positions if len(positions) == len(dim) and positions.min() == 0 else None
    return None


def _label_order(name: str, labels: Array, dim: Dim, is_named: bool, source: Source) -> tuple[Array, bool]:
    """How to sort their labels, and whether they are mere positions, which `Numbering` has yet to read."""
    if is_named and len(pd.unique(labels)) < len(labels):  # PyMC allows coords that repeat.
        return np.arange(len(dim)), False
    positions = _positions(labels, dim)
    numbers = np.array([parse_number(_text(label)) for label in labels])
    are_counted = first_index(numbers) is not None
    if first_index(positions) == 0 and (is_named or dim.is_text or not are_counted):
        return np.argsort(positions), False
    if are_counted:
        return np.argsort(numbers), True
    if (positions >= 0).any():
        raise BadInput(
            f"`{name}` has the labels {listing(labels)}, but `{dim.name}` has {listing(dim.labels)}.",
            source.place,
        )
    return np.arange(len(dim)), True


def _as_numbers(variable: Random | Derived, values: Array, source: Source, numbering: Numbering) -> Array:
    """Floats, with text labels as positions from 0. Positions stay as they are, for `numbering` to read."""
    name, over = variable.name, variable.over
    if over is not None and values.dtype.kind in "OUST":
        codes, labels = pd.factorize(values.ravel(), use_na_sentinel=False)
        positions = _positions(labels, over)
        if positions.min(initial=0) < 0:
            stray = str(labels[positions.argmin()])
            hint = did_you_mean(stray, over.labels, f"The labels are {listing(over.labels)}.")
            raise BadInput(f"`{name}` takes the value `{stray}`, which is not a label.", source.place, hint)
        return positions[codes].reshape(values.shape).astype(float)
    numbers = _floats(name, values, source)
    if (dim := _dim_of_values(variable)) is None or not numbers.size:
        return numbers
    firsts = (1, 0) if source.counts_from_one else (0, 1)
    bases = [Base(dim, first) for first in firsts if np.isin(numbers - first, np.arange(len(dim))).all()]
    if over is not None and not bases:
        raise BadInput(
            f"`{name}` takes the value {numbers[~np.isin(numbers, over.values)].max():g}, which is not the "
            "position of a label.",
            source.place,
            f"Give the labels ({listing(over.labels)}), or positions from 0 to {len(over) - 1}.",
        )
    numbering.bases[name] = bases if over is not None else [Base(dim, None), *bases]
    return numbers


def _dim_of_values(variable: Random | Derived) -> Dim | None:
    """The dim whose labels the variable takes as values, be they text or numbers."""
    if isinstance(variable, Random):
        return variable.labels
    node = variable.expression
    return node.along[0] if node.declaration.gives_label else variable.over


def _floats(name: str, values: Array, source: Source) -> Array:
    if values.dtype.kind in "biuf":
        return values.astype(float, copy=False)
    texts = [_text(cell).strip() for cell in values.flat]
    numbers = np.array([_TRUTHS.get(text.casefold(), parse_number(text)) for text in texts])
    for index in np.flatnonzero(np.isnan(numbers)):
        if texts[index] != "nan":
            place = source.place
            if place is not None and source.lines is not None:
                place = Place(place.file, int(source.lines[np.unravel_index(index, values.shape)[:2]]))
            problem = f"`{texts[index][:40]}`, which is not a number" if texts[index] else "a blank"
            raise BadInput(
                f"the draws of `{name}` hold {problem}.", place, "Delete rows that are not whole draws."
            )
    return numbers.reshape(values.shape)
