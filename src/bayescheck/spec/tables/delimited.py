"""Text with commas, semicolons, tabs or bars between its cells."""

import csv
import math
import warnings
from collections.abc import Collection, Iterator
from io import BytesIO, StringIO
from itertools import islice

import numpy as np

from bayescheck.errors import BadInput, Place
from bayescheck.spec import limits
from bayescheck.spec.cells import coded, parse_number
from bayescheck.spec.tables.request import Request, Rows
from bayescheck.spec.tables.sheet import Column, Sheet, columns_of, refuse_oversize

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
    positions = request.match(headers, Place(file, at + 1))
    refuse_oversize(max(text.count("\n"), text.count("\r")) - at - 1, len(headers), file)
    stream = StringIO(start, newline="")
    for _ in islice(_records(stream, separator), at + 1):
        pass
    body, columns = text[stream.tell() :], None
    if len(body) >= PANDAS_FROM:
        columns = _with_pandas(body, separator, head[at + 1 : -1], len(headers), positions.values())
    if columns is None:
        columns = columns_of(_checked_rows(body, separator, len(headers), Place(file, at + 2)), len(headers))
    return Sheet(file, headers, positions, columns, at + 2 + np.arange(len(columns[0].codes)), separator)


def _records(stream: StringIO, separator: str) -> Iterator[list[str]]:
    """The rows, as far as they can be read."""
    try:
        for record in csv.reader(stream, delimiter=separator, skipinitialspace=True):
            yield [cell.strip() for cell in record]
    except csv.Error:
        return


def _layouts(start: str, request: Request) -> Iterator[tuple[tuple[int, int], str, Rows, int]]:
    """For each separator, how well it fits, the first rows that it gives, and which is the header."""
    for separator in _SEPARATORS:
        head = list(islice(_records(StringIO(start, newline=""), separator), _HEAD_ROWS))
        head = [row[: limits.TABLE_COLUMNS + 1] for row in head]
        found, at = request.find_header(head)
        yield (found, len(head[at]) if head else 0), separator, head, at


def _checked_rows(body: str, separator: str, width: int, first: Place) -> Rows:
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
                Place(first.file, (first.line or 0) + len(rows)),
                f"Put quotes around a cell that holds `{separator}`, or give each column a header.",
            )
        rows.append(row[:width])
    place = Place(first.file, (first.line or 0) + len(rows))
    raise BadInput(
        'a quote (") here is never closed, or a cell is far too long.', place, "Close or remove it."
    )


def _with_pandas(
    body: str, separator: str, sample: Rows, width: int, wanted: Collection[int]
) -> list[Column] | None:
    """The same columns, several times faster; None if a row is faulty, for `_checked_rows` to say which."""
    import pandas as pd

    samples = columns_of(sample, width + 1)
    kinds = {
        position: "category" if len(column.distinct) <= len(sample) / 2 else object
        for position, column in enumerate(samples)
        if position in wanted or position >= width or not _looks_numeric(column)
    }
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                BytesIO(body.encode()),
                sep=separator,
                names=range(len(samples)),
                dtype=kinds,
                keep_default_na=False,
                na_values={position: [""] for position in range(width) if position not in kinds},  # type: ignore[misc]
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except pd.errors.ParserError:
        return None
    columns = []
    for _, series in frame.items():
        # Of numbers that the model does not use, it matters only where they are blank.
        cells = series.notna().astype("int8") if series.dtype.kind in "iuf" else series
        codes, uniques = pd.factorize(cells, use_na_sentinel=False)
        blank = 0 if cells is not series else None
        merged, distinct = coded(
            "" if cell == blank or cell != cell else str(cell).strip() for cell in uniques.tolist()
        )
        columns.append(Column(merged[codes], distinct))
    return None if any(any(column.distinct) for column in columns[width:]) else columns[:width]


def _looks_numeric(column: Column) -> bool:
    return all(not text or math.isfinite(parse_number(text)) for text in column.distinct)
