"""Match labels between dims. Text labels are positions inside a model, so each needs its dim."""

from dataclasses import dataclass

import numpy as np

from bayescheck.errors import BadInput, Place, listing
from bayescheck.expressions import Constant, Dim, Expression, Select, Variable, variables_in
from bayescheck.expressions.ranges import range_of
from bayescheck.numeric.evaluate import constant_value
from bayescheck.spec.data import Datum, format_number, label_key


@dataclass(frozen=True)
class Value:
    """An expression, with what it takes to read it as labels."""

    expression: Expression
    over: Dim | None = None
    """The dim of text labels whose positions it holds."""
    datum: Datum | None = None
    """The data that it is, as typed."""
    text: str | None = None
    """The label that it is, if it was written in quotes."""


def _relabelled(value: Value, target: Dim) -> Expression:
    """The same labels as positions along `target`; -1 for those that it lacks."""
    assert value.over is not None
    if value.over is target:
        return value.expression
    positions = {label_key(label): position for position, label in enumerate(target.labels)}
    positions |= {label: position for position, label in enumerate(target.labels)}
    table = np.array(
        [positions.get(label, positions.get(label_key(label), -1)) for label in value.over.labels]
    )
    if isinstance(value.expression, Constant):
        return Constant(table[value.expression.value.astype(int)], value.expression.dims)
    return Select(Constant(table, (value.over,)), (value.over,), [value.expression])


def as_key(value: Value, dim: Dim, source: str, place: Place) -> Expression:
    """`value` as a key for selecting from `source` along `dim`."""
    if value.datum is not None:
        return Constant(value.datum.values_in(dim), value.expression.dims)
    mend = f"Selection is by label, never by position; the labels are {listing(dim.labels)}."
    if (value.over is not None) != dim.is_text:
        kinds = "text, not numbers" if dim.is_text else "numbers, not text"
        raise BadInput(f"`{source}` lies along `{dim.name}`, whose labels are {kinds}.", place, mend)
    if value.over is None:
        key, strays = value.expression, [format_number(stray) for stray in _strays(value.expression, dim)]
    else:
        key = _relabelled(value, dim)
        known = set(map(label_key, dim.labels))
        strays = [label for label in value.over.labels if label_key(label) not in known]
    if strays:
        raise BadInput(
            f"`{source}` is selected by {strays[0]}, which is not a label of `{dim.name}`.", place, mend
        )
    return key


def _strays(key: Expression, dim: Dim) -> np.ndarray:
    """Values that a numeric key surely takes and `dim` lacks."""
    if isinstance(key, Variable):
        lower, upper, integer = range_of(key)
        if not integer or not dim.is_consecutive:
            return np.array([])
        values = np.clip([lower, upper], dim.values[0] - 1, dim.values[-1] + 1)
    elif isinstance(key, Constant) or not (key.dims or variables_in(key)):
        values = constant_value(key).ravel()
    else:
        return np.array([])
    return values[~dim.positions(values)[1]]


def comparable(left: Value, right: Value, place: Place) -> tuple[Expression, Expression]:
    """Two values in the same coding, to be tested for equality."""
    if left.over is None and right.over is None:
        return left.expression, right.expression
    if left.text is not None:
        left, right = right, left
    if right.text is not None and left.over is not None and left.datum is None:
        return left.expression, as_key(right, left.over, "", place)
    if left.over is None or right.over is None:
        labels = listing((left.over or right.over).labels)  # type: ignore[union-attr]
        raise BadInput(f"a text label ({labels}) is compared with a number.", place, "Put labels in quotes.")
    if right.text is not None and left.datum is not None and left.datum.codes.size > 1:
        return left.expression, as_key(right, left.over, "", place)
    return left.expression, _relabelled(right, left.over)


def common_labels(values: list[Value], place: Place) -> tuple[list[Expression], Dim | None]:
    """The items of a list, or the branches of an `if`, in one coding."""
    dims = [value.over for value in values if value.over is not None]
    if not dims:
        return [value.expression for value in values], None
    if len(dims) < len(values):
        raise BadInput("text labels and numbers are mixed here.", place, "Use one or the other.")
    labels = list(dict.fromkeys(label for dim in sorted(dims, key=len, reverse=True) for label in dim.labels))
    widest = max((value.over for value in values if value.over and value.text is None), key=len, default=None)
    over = (
        widest
        if widest is not None and len(widest) == len(labels)
        else Dim("", np.array(labels, dtype=object))
    )
    return [_relabelled(value, over) for value in values], over
