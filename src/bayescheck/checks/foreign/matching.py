"""Match someone's draws to a model's variables, dims and labels."""

import itertools
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bayescheck.checks.foreign.sources import Drawn, ForeignDraws, Source, read_source
from bayescheck.checks.outcome import THEIRS
from bayescheck.errors import BadInput, Place, did_you_mean, listing
from bayescheck.expressions import Array, Dim, shape_of, variables_in
from bayescheck.model import Derived, Model, Random
from bayescheck.results.completion import complete
from bayescheck.results.draws import Draws
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import Posterior, Settings
from bayescheck.spec.cells import parse_number, positions_among

_CELL = re.compile(r"(?P<name>.+?)(?:\[(?P<bracketed>.+)\]|(?P<dotted>(?:\.\d+)+)\.?)")
_FEWEST_DRAWS = 4
_MOVES_TO_TELL = 30
_TRUTHS = {"true": 1.0, "false": 0.0}


def foreign_fit(
    model: Model, prepared: Model, draws: ForeignDraws, names: Mapping[str, str], settings: Settings
) -> Fit:
    """`names` maps names in the draws to the model's."""
    source = read_source(draws, {*prepared.reported, *names, *names.values()})
    found = _gathered(source, _checked_names(names, source, prepared), prepared)
    if not (shared := [variable for name, variable in prepared.reported.items() if name in found]):
        raise BadInput(
            f"none of the variables in the draws ({listing(found) or 'there are none'}) is one of "
            f"the model's ({listing(prepared.reported)}).",
            source.place,
            "Map their names with `--name THEIRS=OURS`, or `names=` in Python.",
        )
    values = {v.name: _as_numbers(v, _arranged(v, found[v.name], source), source) for v in shared}
    if ignored := [name for name in found if name not in values]:
        source.notes.append(f"Not in the model, so not compared: {listing(ignored)}.")
    posterior = Posterior(THEIRS, _as_draws(values, source), notes=tuple(source.notes))
    asked = tuple(q for q in prepared.questions if values.keys() >= set(variables_in(*q.expressions)))
    answers = complete(
        replace(prepared, random={}, derived={}, questions=asked), posterior, settings.rng(THEIRS)
    ).answers
    return Fit(model, prepared, replace(posterior, answers=answers), settings)


def _stem(name: str) -> str:
    return match["name"] if (match := _CELL.fullmatch(name)) else name


def _checked_names(names: Mapping[str, str], source: Source, model: Model) -> dict[str, str]:
    theirs = {*source.variables, *map(_stem, source.variables)}
    checked = {}
    for old, new in names.items():
        if old not in theirs and new in theirs and _stem(old) in model.reported:
            old, new = new, old
        if old not in theirs:
            mend = did_you_mean(old, theirs, f"They have {listing(source.variables)}.")
            raise BadInput(f"the draws have no `{old}` to rename.", source.place, mend)
        if _stem(new) not in model.reported:
            mend = did_you_mean(new, model.reported, f"It has {listing(model.reported)}.")
            raise BadInput(f"the model has no unobserved variable `{new}`.", mend=mend)
        checked[old] = new
    return checked


def _gathered(source: Source, names: Mapping[str, str], model: Model) -> dict[str, Drawn]:
    """Rename, and join columns such as `rate[A]` or `rate.1` into one array."""
    whole: dict[str, Drawn] = {}
    cells: dict[str, dict[tuple[str, ...], Drawn]] = defaultdict(dict)
    taken = set()
    for column, drawn in source.variables.items():
        stem = _stem(column)
        name = names.get(column) or names.get(stem, stem) + column[len(stem) :]
        if name in taken:
            raise BadInput(f"two variables in the draws would both be `{name}`.", source.place)
        taken.add(name)
        if (match := _CELL.fullmatch(name)) is None or match["name"] not in model.reported:
            whole[_stem(name)] = drawn
        elif match["dotted"]:
            cells[match["name"]][tuple(f".{index}" for index in match["dotted"][1:].split("."))] = drawn
        else:
            indices = match["bracketed"].split(",", len(model.reported[match["name"]].dims) - 1)
            cells[match["name"]][tuple(index.strip(" '\"") for index in indices)] = drawn
    return whole | {name: _joined(name, columns, source) for name, columns in cells.items()}


def _joined(name: str, columns: Mapping[tuple[str, ...], Drawn], source: Source) -> Drawn:
    axes = [list(dict.fromkeys(indices)) for indices in zip(*columns, strict=False)]
    # Stan's indices are positions, even where the model's labels are numbers too.
    is_positional = [
        all(re.fullmatch(r"\.?\d+" if source.is_stan else r"\.\d+", i) for i in axis) for axis in axes
    ]
    for axis in itertools.compress(axes, is_positional):
        axis.sort(key=lambda index: int(index.lstrip(".")))
    for cell in itertools.product(*axes):
        if cell not in columns:
            raise BadInput(f"`{name}` has no column for the cell {', '.join(cell)}.", source.place)
    arrays = [np.atleast_2d(columns[cell].values) for cell in itertools.product(*axes)]
    if len({array.shape for array in arrays}) > 1 or arrays[0].ndim > 2:
        raise BadInput(f"the cells of `{name}` must all be (chain, draw) arrays of one shape.", source.place)
    values = np.stack(arrays, axis=-1).reshape(*arrays[0].shape, *map(len, axes))
    labels = [
        None if positional else np.array(axis) for axis, positional in zip(axes, is_positional, strict=True)
    ]
    return Drawn(values, tuple(("", axis) for axis in labels))


def _arranged(variable: Random | Derived, drawn: Drawn, source: Source) -> Array:
    """As (chain, draw, *dims), with the model's order of dims and labels."""
    shape, values = shape_of(variable.dims), drawn.values
    if drawn.axes is None and values.ndim == len(shape) + 1:
        values = values[None]
    axes = drawn.axes or (("", None),) * (values.ndim - 2)
    if not shape and values.ndim > 2 and values[0, 0].size == 1:
        return values.reshape(values.shape[:2])
    fitting = [
        order
        for order in (itertools.permutations(range(len(shape))) if values.ndim == len(shape) + 2 else ())
        if tuple(values.shape[2 + axis] for axis in order) == shape
    ]
    if not fitting:
        wanted = ", ".join(["chain", "draw", *(f"{dim.name}: {len(dim)}" for dim in variable.dims)])
        raise BadInput(
            f"`{variable.name}` has the shape {drawn.values.shape}, but it should be ({wanted}).",
            source.place,
            "Give every cell of a variable, or leave it out.",
        )

    def likeness(order: tuple[int, ...]) -> int:
        pairs = [(dim, *axes[axis]) for dim, axis in zip(variable.dims, order, strict=True)]
        return sum(
            2 * (name == dim.name)
            + (dim.is_text and labels is not None and _positions(labels, dim).min() >= 0)
            for dim, name, labels in pairs
        )

    order = max(fitting, key=likeness)
    values = values.transpose(0, 1, *(2 + axis for axis in order))
    for place, (dim, axis) in enumerate(zip(variable.dims, order, strict=True)):
        if (labels := axes[axis][1]) is not None:
            values = values.take(_label_order(variable.name, labels, dim, source), axis=2 + place)
    return values


def _text(label: object) -> str:
    return label.decode() if isinstance(label, bytes) else str(label)


def _positions(labels: Array, dim: Dim) -> Array:
    """Of each of their labels along our dim, or -1."""
    if dim.is_text:
        return positions_among([_text(label) for label in labels], dim.labels)
    positions, is_found = dim.positions(np.array([parse_number(_text(label)) for label in labels]))
    return np.where(is_found, positions, -1)


def _label_order(name: str, labels: Array, dim: Dim, source: Source) -> Array:
    positions = _positions(labels, dim)
    if np.array_equal(np.sort(positions), np.arange(len(dim))):
        return np.argsort(positions)
    numbers = np.array([parse_number(str(label)) for label in labels])
    if numbers.min() in (0, 1) and np.array_equal(np.sort(numbers) - numbers.min(), np.arange(len(dim))):
        return np.argsort(numbers)
    if (positions >= 0).any():
        raise BadInput(
            f"`{name}` has the labels {listing(labels)}, but `{dim.name}` has {listing(dim.labels)}.",
            source.place,
        )
    source.notes.append(
        f"The labels of `{name}` ({listing(labels, 3)}) were matched to `{dim.name}` by position."
    )
    return np.arange(len(dim))


def _as_numbers(variable: Random | Derived, values: Array, source: Source) -> Array:
    """Floats, with labels as positions from 0."""
    name, over = variable.name, variable.over
    if over is not None and values.dtype.kind in "OUST":
        codes, labels = pd.factorize(values.ravel(), use_na_sentinel=False)
        positions = _positions(labels, over)
        if positions.min(initial=0) < 0:
            stray = str(labels[positions.argmin()])
            mend = did_you_mean(stray, over.labels, f"The labels are {listing(over.labels)}.")
            raise BadInput(f"`{name}` takes the value `{stray}`, which is not a label.", source.place, mend)
        return positions[codes].reshape(values.shape).astype(float)
    numbers = _floats(name, values, source)
    if over is None or not numbers.size:
        return numbers
    if numbers.min() >= 1 and (source.is_stan or numbers.max() == len(over)):
        source.notes.append(f"The values of `{name}` were read as positions from 1: 1 is {over.labels[0]}.")
        numbers = numbers - 1
    if (is_stray := ~np.isin(numbers, over.values)).any():
        raise BadInput(
            f"`{name}` takes the value {numbers[is_stray][0]:g}, which is not the position of a label.",
            source.place,
            f"Give the labels ({listing(over.labels)}), or positions from 0 to {len(over) - 1}.",
        )
    return numbers


def _floats(name: str, values: Array, source: Source) -> Array:
    if values.dtype.kind in "biuf":
        return values.astype(float, copy=False)
    texts = [_text(cell).strip() for cell in values.flat]
    numbers = np.array([_TRUTHS.get(text.casefold(), parse_number(text)) for text in texts]).reshape(
        values.shape
    )
    for index in np.flatnonzero(np.isnan(numbers)):
        if texts[index] != "nan":
            place = source.place
            if place is not None and source.lines is not None:
                place = Place(place.file, int(source.lines[np.unravel_index(index, values.shape)[:2]]))
            problem = f"`{texts[index][:40]}`, which is not a number" if texts[index] else "a blank"
            raise BadInput(
                f"the draws of `{name}` hold {problem}.", place, "Delete rows that are not whole draws."
            )
    return numbers


def _as_draws(values: Mapping[str, Array], source: Source) -> Draws:
    shapes = {array.shape[:2]: name for name, array in values.items()}
    if len(shapes) > 1:
        sizes = " and ".join(f"`{name}` has {shape[0]} of {shape[1]:,}" for shape, name in shapes.items())
        raise BadInput(f"the variables differ in their chains and draws: {sizes}.", source.place)
    ((chains, length),) = shapes
    if chains * length < _FEWEST_DRAWS:
        raise BadInput(f"there are only {chains * length} draws.", source.place)
    kept = _distinct_chains(values, chains, length)
    if len(kept) < chains:
        source.notes.append(
            f"Left out {chains - len(kept)} of {chains} chains as copies. Give each chain its own seed."
        )

    def end_to_end(array: Array) -> Array:
        return np.moveaxis(array[kept], (0, 1), (-2, -1)).reshape(*array.shape[2:], -1)

    stats = {}
    if source.diverging is not None and source.diverging.shape == (chains, length):
        stats["diverging"] = end_to_end(source.diverging == 1)
    arrays = {name: np.ascontiguousarray(end_to_end(array)) for name, array in values.items()}
    return Draws(arrays, len(kept) * length, "chains", len(kept) if length >= _FEWEST_DRAWS else 1, stats)


def _distinct_chains(values: Mapping[str, Array], chains: int, length: int) -> Array:
    """Copies would count as independent evidence. But chains that seldom move may be alike by chance."""
    first_cells = np.stack([array.reshape(chains, length, -1)[..., 0] for array in values.values()], axis=2)
    moves = np.any(first_cells[:, 1:] != first_cells[:, :-1], axis=2).sum(axis=1)
    firsts = {chain.tobytes(): index for index, chain in reversed(list(enumerate(first_cells)))}
    return np.union1d(list(firsts.values()), np.flatnonzero(moves < _MOVES_TO_TELL))
