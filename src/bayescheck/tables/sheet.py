"""The cells under a header, before they are given any meaning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from bayescheck import limits
from bayescheck.errors import BadInput, Place
from bayescheck.graph import Array
from bayescheck.tables.cells import as_text, coded
from bayescheck.tables.request import Rows


class Column(NamedTuple):
    codes: Array
    distinct: Array
    """In order of first appearance: text without spaces around it, or floats where pandas has read them."""

    def cell(self, index: int) -> str:
        return as_text(self.distinct[self.codes[index]])

    @property
    def is_text(self) -> bool:
        return bool(self.distinct.dtype == object)

    @property
    def is_filled(self) -> Array:
        return np.asarray(self.distinct != "" if self.is_text else ~np.isnan(self.distinct))[self.codes]

    @property
    def all_text(self) -> str:
        """To search once, before looking at each cell."""
        return "\n".join(self.distinct) if self.is_text else ""


@dataclass(frozen=True)
class Sheet:
    file: str
    headers: Sequence[str]
    positions: Mapping[str, int]
    """Of the columns that the model names."""
    columns: Sequence[Column]
    rows: Array
    """The number of each row, as a spreadsheet counts them."""
    separator: str = ""


def columns_of(rows: Rows, width: int) -> list[Column]:
    """At least `width` columns; short rows end in blanks."""
    columns = [Column(*coded(cells)) for cells in zip_longest(*rows, fillvalue="")]
    blank = Column(np.zeros(len(rows), np.intp), np.array([""], dtype=object))
    return columns + [blank] * (width - len(columns))


def refuse_oversize(rows: int, columns: int, file: str) -> None:
    if rows > limits.TABLE_ROWS or columns > limits.TABLE_COLUMNS or rows * columns > limits.TABLE_CELLS:
        limit = (
            f"{limits.TABLE_ROWS:,} rows, {limits.TABLE_COLUMNS:,} columns and {limits.TABLE_CELLS:,} cells"
        )
        raise BadInput(
            f"the table is past the limit of {limit}.",
            Place(file),
            "Leave out the columns that the model does not use, or sum like rows into counts.",
        )
