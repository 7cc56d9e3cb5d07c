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
        indexes = [None if type(index).__name__ == "RangeIndex" else index for index in given.axes]
        given = cells_of(given)
    keys = tuple(
        None if index is None else Datum.of(f"{name}.index", None, _cells(name, index), GIVEN)
        for index in indexes
    )
    return replace(Datum.of(name, dims, _cells(name, given), GIVEN), keys=keys)


def _cells(name: str, given: Any) -> Array:
    if isinstance(given, np.ma.MaskedArray):
        given = given.tolist()
    try:
        return np.asarray(given)
    except ValueError:
        raise BadInput(f"the lists in `{name}` differ in length.", GIVEN, "Write None for a gap.") from None
