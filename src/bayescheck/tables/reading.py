"""From a file or a DataFrame to the columns that a model names."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bayescheck import limits
from bayescheck.errors import BadInput, Place
from bayescheck.graph import Array
from bayescheck.tables.cells import as_text
from bayescheck.tables.data import Datum
from bayescheck.tables.decimals import read_numbers
from bayescheck.tables.delimited import read_delimited
from bayescheck.tables.request import Request, header_key
from bayescheck.tables.rows import data_rows, only_rows, refuse_swallowed_rows
from bayescheck.tables.sheet import Column, Sheet
from bayescheck.tables.spellings import refuse_garbled_twins, report_guessed_code_page
from bayescheck.tables.text import GUESSED_CODE_PAGE, decode_as, read_bytes
from bayescheck.tables.totals import refuse_marked_totals, refuse_unmarked_total

if TYPE_CHECKING:
    import pandas as pd

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Table:
    file: str
    length: int
    columns: Mapping[str, Datum]
    """The columns that the model names, under the model's names."""
    file_headers: Mapping[str, str]
    """What the file calls each of them."""
    unused: tuple[str, ...]
    """The headers of the columns that the model does not name."""
    request: Request
    reread: Callable[[Request], "Table"] | None
    withheld: frozenset[str] = frozenset()
    """The columns that `with_data` took away."""

    @property
    def headers(self) -> list[str]:
        return [*self.columns, *self.unused]

    def column(self, name: str) -> Datum | None:
        """The column of this name. One that the model does not use is read from the source again."""
        if name in self.columns:
            return self.columns[name]
        for own, column in self.columns.items():
            if header_key(own) == header_key(name):
                return column
        if self.reread is None or header_key(name) not in map(header_key, self.unused):
            return None
        table = self.reread(replace(self.request, names=self.request.names | {name}))
        if table.length != self.length:
            raise BadInput(
                "this file has changed since it was read.", Place(self.file), "Load the spec again."
            )
        return table.columns.get(name)

    def take(self, rows: Array) -> "Table":
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, length=len(rows), columns=columns, reread=None)

    def without(self, name: str) -> "Table":
        if name not in self.columns:
            return self
        columns = {other: column for other, column in self.columns.items() if other != name}
        return replace(self, columns=columns, withheld=self.withheld | {name})


def read_table(path: Path, request: Request) -> Table:
    sheet, is_guessed = _read_sheet(path, request)
    sheet = data_rows(sheet)
    named = {name: _unescaped(sheet.columns[position]) for name, position in sheet.positions.items()}
    texts = {name: column.distinct for name, column in named.items()}
    numbers = read_numbers(texts, sheet.separator, request.source.decimal)
    columns = {}
    for name, column in named.items():
        refuse_swallowed_rows(sheet, name, column)
        columns[name] = Datum(name, (request.dim,), *column, numbers[name], Place(sheet.file), sheet.rows)
        if is_guessed:
            refuse_garbled_twins(columns[name], request.listed)
    sheet, columns = _wanted(sheet, columns, request)
    refuse_marked_totals(sheet, columns, request.listed)
    refuse_unmarked_total(sheet, columns)
    if is_guessed:
        report_guessed_code_page(columns.values(), path.name)
    return _table(sheet, columns, request, partial(read_table, path))


def _wanted(sheet: Sheet, columns: dict[str, Datum], request: Request) -> tuple[Sheet, dict[str, Datum]]:
    """Apply the table's `missing:` and `where:`."""
    columns = {name: column.blanked(request.source.missing) for name, column in columns.items()}
    if request.keep is None:
        return sheet, columns
    kept = request.keep(columns, sheet.headers)
    return only_rows(sheet, kept), {name: column.take(kept) for name, column in columns.items()}


def _table(
    sheet: Sheet, columns: Mapping[str, Datum], request: Request, reread: Callable[[Request], Table]
) -> Table:
    headers = {name: sheet.headers[position] for name, position in sheet.positions.items()}
    used = set(sheet.positions.values())
    unused = tuple(header for position, header in enumerate(sheet.headers) if header and position not in used)
    return Table(sheet.file, len(sheet.rows), columns, headers, unused, request, reread)


def _unescaped(column: Column) -> Column:
    """Drop the apostrophe that keeps a spreadsheet from running a label such as `=A` or `+ve`."""
    if "'" not in column.all_text:
        return column
    texts = [re.sub(r"^'(?=[-+=@])", "", text) for text in column.distinct]
    return Column(column.codes, np.array(texts, dtype=object))


def _read_sheet(path: Path, request: Request) -> tuple[Sheet, bool]:
    """The sheet, and whether its code page had to be guessed."""
    content = read_bytes(path, limits.TABLE_BYTES)
    if content.startswith(_WORKBOOK_SIGNATURES):
        from bayescheck.tables.workbook import read_workbook

        return read_workbook(content, str(path), request), False
    hint = "Save it as UTF-8, or give the table its `encoding:`, such as cp1252, cp1251 or shift_jis."
    text, encoding = decode_as(content, str(path), request.source.encoding, hint)
    is_guessed = request.source.encoding is None and encoding == GUESSED_CODE_PAGE
    return read_delimited(text, str(path), request), is_guessed


def table_from_frame(frame: "pd.DataFrame", request: Request) -> Table:
    import pandas as pd

    place = Place(f"the DataFrame for `{request.dim}`")
    if not len(frame):
        raise BadInput("it has no rows.", place)
    # A named index, as `groupby` leaves, is a column. Either way the copy is safe from later edits.
    named_levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(level=named_levels) if named_levels else frame.copy(deep=False)
    headers = [str(header).strip() for header in frame.columns]
    # `columns:` describes the spec's file; a DataFrame may use the model's own names instead.
    renamed = {name: header for name, header in request.source.headers.items() if name not in headers}
    positions = replace(request, source=replace(request.source, headers=renamed)).match(headers, place)
    columns, rows = {}, np.arange(1, len(frame) + 1)
    for name, position in positions.items():
        codes, uniques = pd.factorize(frame.iloc[:, position], use_na_sentinel=False)
        distinct = Datum.of(name, (request.dim,), cells_of(pd.Series(uniques)), place)
        columns[name] = replace(distinct, codes=distinct.codes[codes], rows=rows)
    labels = [_labels_in(series) for _, series in frame.items()]
    sheet, columns = _wanted(Sheet(place.file, headers, positions, labels, rows), columns, request)
    refuse_marked_totals(sheet, columns, request.listed)
    return _table(sheet, columns, request, partial(table_from_frame, frame))


def _labels_in(series: "pd.Series") -> Column:
    """A frame's column as text, to search for totals. Measurements hold none, and are left blank."""
    try:
        if series.dtype.kind != "f":
            codes, uniques = series.factorize(use_na_sentinel=False)
            if series.dtype.kind == "O" or 2 * len(uniques) < len(codes):
                return Column(codes, np.array([as_text(cell) for cell in uniques.tolist()], dtype=object))
    except TypeError:  # Cells that are lists or the like.
        pass
    return Column.blank(len(series))


def cells_of(series: "pd.Series | pd.DataFrame") -> Array:
    """The values, with pandas' several kinds of missing as NaN or None."""
    cells = series.to_numpy()
    is_exact = cells.dtype.kind in "biu" and np.all(abs(cells * 1.0) < limits.WHOLE_NUMBER)
    if cells.dtype.kind == "f" or is_exact:
        return cells
    if cells.dtype.kind == "M":
        series = series.astype(str)
    return np.where(series.isna().to_numpy(), np.array(None), series.to_numpy(object))
