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
    """The cells of one column, stored as codes into the distinct ones."""

    codes: Array
    distinct: Array
    """In order of first appearance: text without spaces around it, or floats where pandas has read them."""

    @classmethod
    def blank(cls, length: int) -> "Column":
        return cls(np.broadcast_to(np.intp(0), length), np.array([""], dtype=object))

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
        """The distinct cells as one string, which is quicker to search than each in turn."""
        return "\n".join(self.distinct) if self.is_text else ""


@dataclass(frozen=True)
class Sheet:
    file: str
    headers: Sequence[str]
    positions: Mapping[str, int]
    """The position of each column that the model names."""
    columns: Sequence[Column]
    rows: Array
    """The number of each row, as a spreadsheet counts them."""
    separator: str = ""

    def locate(self, index: int | np.integer) -> Place:
        return Place(self.file, int(self.rows[index]))


def columns_of(rows: Rows, width: int) -> list[Column]:
    """At least `width` columns; short rows end in blanks."""
    columns = [Column(*coded(cells)) for cells in zip_longest(*rows, fillvalue="")]
    return columns + [Column.blank(len(rows))] * (width - len(columns))


def refuse_oversize(rows: int, columns: int, file: str) -> None:
    if rows > limits.TABLE_ROWS or columns > limits.TABLE_COLUMNS or rows * columns > limits.TABLE_CELLS:
        limit = f"{limits.TABLE_ROWS:,} rows, {limits.TABLE_COLUMNS:,} columns and {limits.TABLE_CELLS:,}"
        hint = "Leave out the columns that the model does not use, or sum like rows into counts."
        raise BadInput(f"the table is past the limit of {limit} cells.", Place(file), hint)
