"""Text with commas, semicolons, tabs, bars or spaces between its cells."""

import csv
import math
import warnings
from collections.abc import Iterator, Set
from io import BytesIO, StringIO
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from bayescheck import limits
from bayescheck.errors import BadInput, Place
from bayescheck.tables.cells import TWO_READINGS, as_text, coded, parse_number
from bayescheck.tables.request import Request, Rows
from bayescheck.tables.sheet import Column, Sheet, columns_of, refuse_oversize

if TYPE_CHECKING:
    import pandas as pd

# The comma is last so that it loses a tie, as in a single column of decimal commas.
_SEPARATORS = "\t;|,"
_HEAD_ROWS = 3 * limits.TITLE_ROWS
_HEAD_CHARACTERS = 2_000_000
_END = "\0"
PANDAS_FROM = 500_000
"""The length of text from which pandas repays the time that it takes to import."""


def read_delimited(text: str, file: str, request: Request) -> Sheet:
    start = text[:_HEAD_CHARACTERS]
    separator, head, at = max(_layouts(start, request), key=lambda layout: layout[0])[1:]
    headers = head[at] if head else []
    stream = StringIO(start, newline="")
    for _ in islice(_records(stream, separator), at + 1):
        pass
    body, columns = text[stream.tell() :], None
    if _has_row_names(head[at:], body, separator):
        headers = ["", *headers]
    positions = request.match(headers, Place(file, at + 1))
    refuse_oversize((text.count("\n") or text.count("\r")) - at - 1, len(headers), file)
    if len(body) >= PANDAS_FROM:
        columns = _with_pandas(body, separator, head[at + 1 : -1], len(headers), set(positions.values()))
    if columns is None:
        columns = columns_of(_checked_rows(body, separator, len(headers), file, at + 2), len(headers))
    return Sheet(file, headers, positions, columns, at + 2 + np.arange(len(columns[0].codes)), separator)


def _has_row_names(head: Rows, body: str, separator: str) -> bool:
    """Whether each row starts with a name that has no header, as R's `write.table` leaves it."""
    rows = [row for row in head[1:-1] or head[1:] if any(row)]
    if not rows or any(len(row) != len(head[0]) + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    names = [row[0] for row in rows]
    # Among commas, 1,5 and 2,5 may be two numbers.
    is_numbered = separator != "," and names == [str(number) for number in range(1, len(rows) + 1)]
    is_quoted = body.startswith(f'"{names[0]}"{separator}') and len(set(names)) == len(names)
    return is_numbered or is_quoted


def _records(stream: StringIO, separator: str) -> Iterator[list[str]]:
    """The rows, as far as they can be read."""
    try:
        for record in csv.reader(stream, delimiter=separator, skipinitialspace=True):
            yield [cell.strip() for cell in record]
    except csv.Error:
        return


def _layouts(start: str, request: Request) -> Iterator[tuple[tuple[int, int], str, Rows, int]]:
    """For each separator, how well it fits, the first rows that it gives, and which is the header."""
    is_found = False
    for separator in f"{_SEPARATORS} ":
        if separator == " " and is_found:
            return
        head = list(islice(_records(StringIO(start, newline=""), separator), _HEAD_ROWS))
        head = [row[: limits.TABLE_COLUMNS + 1] for row in head]
        found, at = request.find_header(head)
        is_found |= found > 0
        # Spaces also lie within cells, so they part them only in a regular table that nothing else explains.
        if separator == " " and not (found and _is_regular(head[at:])):
            return
        yield (found, len(head[at]) if head else 0), separator, head, at


def _is_regular(head: Rows) -> bool:
    widths = {len(row) for row in head[1:-1] or head[1:] if row}
    return widths in ({len(head[0])}, {len(head[0]) + 1})


def _checked_rows(body: str, separator: str, width: int, file: str, first: int) -> Rows:
    rows: list[list[str]] = []
    # An open quote swallows the end mark, with all that lies between.
    for row in _records(StringIO(f"{body}\n{_END}", newline=""), separator):
        if row == [_END]:
            return rows
        if row and row[-1].endswith(_END):
            break
        if any(row[width:]):
            raise BadInput(
                f"this row has {len(row)} cells, but the header has {width}.",
                Place(file, first + len(rows)),
                f"Put quotes around a cell that holds `{separator}`, or give each column a header.",
            )
        rows.append(row[:width])
    problem = 'a quote (") here is never closed, or a cell is far too long.'
    raise BadInput(problem, Place(file, first + len(rows)), "Close or remove it.")


def _with_pandas(
    body: str, separator: str, sample: Rows, width: int, wanted: Set[int]
) -> list[Column] | None:
    """The columns of a long text, read fast. None if a row is faulty: `_checked_rows` then says which."""
    import pandas as pd

    samples = columns_of(sample, width + 1)
    kinds = {
        position: "category" if len(column.distinct) <= len(sample) / 2 else object
        for position, column in enumerate(samples)
        if position >= width or not (_is_measured if position in wanted else _looks_numeric)(column)
    }
    blanks = {at: ["", "NA"] if at in wanted else [""] for at in range(width) if at not in kinds}
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                BytesIO(body.encode()),
                sep=separator,
                names=range(len(samples)),
                dtype=kinds,
                keep_default_na=False,
                na_values=blanks,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except pd.errors.ParserError:
        return None
    columns = [_column(frame[position], position in wanted) for position in range(len(samples))]
    is_too_wide = not isinstance(frame.index, pd.RangeIndex) or any(
        c.is_filled.any() for c in columns[width:]
    )
    return None if is_too_wide else columns[:width]


def _column(series: "pd.Series", is_wanted: bool) -> Column:
    is_numeric = series.dtype.kind in "iuf"
    if is_numeric and not is_wanted:  # It matters only where these are blank.
        series = series.clip(0, 0)
    codes, uniques = series.factorize(use_na_sentinel=False)
    if is_numeric:
        return Column(codes, np.asarray(uniques, float))
    cells = uniques.tolist()
    texts = [cell.strip() if isinstance(cell, str) else as_text(cell) for cell in cells]
    if texts == cells:
        return Column(codes, np.array(texts, dtype=object))
    merged, distinct = coded(texts)
    return Column(merged[codes], distinct)


def _looks_numeric(column: Column) -> bool:
    return all(text in ("", "NA") or math.isfinite(parse_number(text)) for text in column.distinct)


def _is_measured(column: Column) -> bool:
    """Whether it holds varied numbers with a clear decimal point, which lose nothing as floats."""
    has_point = any("." in text and not TWO_READINGS.fullmatch(text) for text in column.distinct)
    return has_point and len(column.distinct) > len(column.codes) / 2 and _looks_numeric(column)
