"""Match labels between dims. Text labels are positions inside a model, so each needs its dim."""

from dataclasses import dataclass

import numpy as np

from bayescheck.building.rounding import Tolerant
from bayescheck.errors import BadInput, Place, format_number, listing
from bayescheck.graph import Constant, Dim, Expression, Select, Variable, range_of
from bayescheck.numeric.evaluate import constant_value
from bayescheck.tables.cells import outcomes_among, parse_number, positions_among
from bayescheck.tables.data import Datum


@dataclass(frozen=True)
class Value:
    """An expression, with what it takes to read it as labels."""

    expression: Expression
    over: Dim | None = None
    """The dim of text labels whose positions it holds."""
    datum: Datum | None = None
    """The data as typed, if the expression is just that data."""
    text: str | None = None
    """The label, if the expression is one written in quotes."""
    is_provisional: bool = False
    """Whether it stands for a statement yet to be bound, so that its labels are not known."""


def _relabelled(value: Value, target: Dim) -> Expression:
    """The same labels as positions along `target`; -1 for those that it lacks."""
    assert value.over is not None
    if value.over is target:
        return value.expression
    return _looked_up(value, positions_among(value.over.labels, target.labels))


def _looked_up(value: Value, table: np.ndarray) -> Expression:
    """The entry of `table` for each of the value's labels."""
    assert value.over is not None
    if isinstance(value.expression, Constant) and not np.isnan(value.expression.value).any():
        return Constant(table[value.expression.value.astype(int)], value.expression.dims)
    return Select(Constant(table, (value.over,)), (value.over,), [value.expression])


def as_number(value: Value) -> Expression | None:
    """The value as a number, if it is one or its labels, such as 01 or yes, all read as one."""
    if value.over is None:
        return value.expression
    if value.datum is not None and value.text is None:
        return Constant(value.datum.numbers(outcomes=True), value.expression.dims, value.datum.name)
    outcomes = outcomes_among(value.over.labels)
    table = np.array([outcomes.get(label.casefold(), parse_number(label)) for label in value.over.labels])
    return _looked_up(value, table) if np.isfinite(table).all() else None


def as_key(value: Value, dim: Dim, source: str, place: Place) -> Expression:
    """`value` as a key for selecting from `source` along `dim`."""
    if value.is_provisional:
        return value.expression
    if value.datum is not None:
        return Constant(value.datum.values_in(dim), value.expression.dims)
    hint = f"Selection is by label, never by position; the labels are {listing(dim.labels)}."
    if (value.over is not None) != dim.is_text:
        kinds = "text, not numbers" if dim.is_text else "numbers, not text"
        raise BadInput(f"`{source}` lies along `{dim.name}`, whose labels are {kinds}.", place, hint)
    if value.over is None:
        key, strays = value.expression, [format_number(stray) for stray in _strays(value.expression, dim)]
    else:
        key = _relabelled(value, dim)
        strays = list(value.over.labels[positions_among(value.over.labels, dim.labels) < 0])
    if strays:
        raise BadInput(
            f"`{source}` is selected by {strays[0]}, which is not a label of `{dim.name}`.", place, hint
        )
    return key


def _strays(key: Expression, dim: Dim) -> np.ndarray:
    """Values that a numeric key surely takes and `dim` lacks."""
    if isinstance(key, Variable):
        lower, upper, integer = range_of(key)
        if not integer or not dim.is_consecutive:
            return np.array([])
        values = np.clip([lower, upper], dim.values[0] - 1, dim.values[-1] + 1)
    elif isinstance(key, Constant) or not (key.dims or key.varies):
        values = constant_value(Tolerant(set()).label(key, dim)).ravel()
    else:
        return np.array([])
    is_blank = np.isnan(values) & isinstance(key, Constant)
    return values[~dim.positions(values)[1] & ~is_blank]


def comparable(left: Value, right: Value, place: Place) -> tuple[Expression, Expression]:
    """Two values in the same coding, to be tested for equality."""
    if left.is_provisional or right.is_provisional:
        return left.expression, right.expression
    if left.text is not None:
        left, right = right, left
    if left.over is None or right.over is None:
        first, second = _as_numbers([left, right], place)
        return first, second
    # A label that a whole column never holds is misspelt; one that a single value is not may be right.
    if right.text is not None and (left.datum is None or left.datum.codes.size > 1):
        return left.expression, as_key(right, left.over, "", place)
    return left.expression, _relabelled(right, left.over)


def _as_numbers(values: list[Value], place: Place) -> list[Expression]:
    numbers = []
    for value in values:
        if (number := as_number(value)) is None:
            labels = listing(value.over.labels if value.over else ())
            hint = "Labels go in quotes, and only beside other labels."
            raise BadInput(f"a text label ({labels}) and a number are mixed here.", place, hint)
        numbers.append(number)
    return numbers


def common_labels(values: list[Value], place: Place) -> tuple[list[Expression], Dim | None]:
    """The items of a list, or the branches of an `if`, in one coding."""
    dims = [value.over for value in values if value.over is not None]
    if dims and any(value.is_provisional for value in values):
        return [value.expression for value in values], dims[0]
    if len(dims) < len(values):
        return _as_numbers(values, place), None
    labels = list(dict.fromkeys(label for dim in sorted(dims, key=len, reverse=True) for label in dim.labels))
    named = (value.over for value in values if value.over and value.text is None)
    over = next((dim for dim in named if len(dim) == len(labels)), Dim("", np.array(labels, dtype=object)))
    return [_relabelled(value, over) for value in values], over
