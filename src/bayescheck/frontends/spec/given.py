"""Data given from Python: numbers, labels, lists, arrays, mappings, Series, DataFrames and DataArrays."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayescheck.errors import BadInput, Place
from bayescheck.graph import Array
from bayescheck.tables.data import Datum
from bayescheck.tables.reading import cells_of

GIVEN = Place("the data given")


def given_datum(name: str, dims: tuple[str, ...] | None, given: Any) -> Datum:
    """The values, with the labels that came with them, so that they are matched by label."""
    indexes: list[Any] = []
    if isinstance(given, Mapping):
        indexes, given = [list(given)], list(given.values())
    elif hasattr(given, "coords"):
        given = given.transpose(*dims) if dims and set(dims) == set(given.dims) else given
        dims, indexes = dims or given.dims or None, [given.indexes.get(dim) for dim in given.dims]
    elif hasattr(given, "axes") and hasattr(given, "isna"):
        indexes, given = given.axes, cells_of(given)
    keys = tuple(_key(name, index) for index in indexes)
    return replace(Datum.of(name, dims, _cells(name, given), GIVEN), keys=keys)


def _key(name: str, index: Any) -> Datum | None:
    # pandas makes a RangeIndex of evenly spaced labels too, as in `Series({3: a, 2: b})`.
    is_range = type(index).__name__ == "RangeIndex" and index.name is None
    if index is None or (is_range and (index.start, index.step) == (0, 1)):
        return None
    return replace(Datum.of(f"{name}.index", None, _cells(name, index), GIVEN), may_be_positions=is_range)


def _cells(name: str, given: Any) -> Array:
    if isinstance(given, np.ma.MaskedArray):
        given = given.tolist()
    try:
        return np.asarray(given)
    except ValueError:
        raise BadInput(f"the lists in `{name}` differ in length.", GIVEN, "Write None for a gap.") from None
