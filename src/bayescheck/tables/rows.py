"""Tell a table's data from the rows that people put among it: blanks, notes, and headers again."""

import re
from dataclasses import replace

import numpy as np

from bayescheck.errors import BadInput, Place
from bayescheck.graph import Array
from bayescheck.tables.cells import by_first_appearance
from bayescheck.tables.sheet import Column, Sheet

_NOTE = re.compile(r"[#*]|.*: |(?:\S+\s+){3}\S")


def data_rows(sheet: Sheet) -> Sheet:
    """The sheet without blank rows, repeats of the header, and notes set apart below the data."""
    filled = np.zeros(len(sheet.rows), np.int32)
    is_header = np.full(len(sheet.rows), len(sheet.headers) > 1)
    for header, column in zip(sheet.headers, sheet.columns, strict=True):
        filled += column.is_filled
        is_header &= np.asarray(column.distinct == header)[column.codes] if column.is_text else False
    is_data = (filled > 0) & ~is_header
    start = len(filled)
    while start and (not filled[start - 1] or (filled[start - 1] == 1 and _is_note(sheet, start - 1))):
        start -= 1
    is_data[start:] &= np.logical_and.accumulate(filled[start:] > 0)
    if not is_data.any():
        raise BadInput("the table has no rows under its header.", Place(sheet.file))
    kept = slice(int(is_data.sum())) if is_data[: is_data.sum()].all() else is_data
    return sheet if is_data.all() else only_rows(sheet, kept)


def only_rows(sheet: Sheet, kept: Array | slice) -> Sheet:
    return replace(sheet, columns=[_only(column, kept) for column in sheet.columns], rows=sheet.rows[kept])


def _only(column: Column, kept: Array | slice) -> Column:
    codes = column.codes[kept]
    if isinstance(kept, slice):
        return Column(codes, column.distinct[: codes.max() + 1])
    codes, present = by_first_appearance(codes)
    return Column(codes, column.distinct[present])


def _is_note(sheet: Sheet, index: int) -> bool:
    return len(sheet.headers) > 1 and any(_NOTE.match(column.cell(index)) for column in sheet.columns[:2])


def refuse_swallowed_rows(sheet: Sheet, name: str, column: Column) -> None:
    """Two stray quotes, such as ditto marks, make one cell of all that lies between them."""
    mark = sheet.separator
    if mark and mark in column.all_text:
        for code, text in enumerate(column.distinct):
            if mark in text and len(text) > 1 and ("\n" in text or mark in (text[0], text[-1])):
                problem = f'a quote (") in the column `{name}` runs on into the next rows.'
                raise BadInput(problem, sheet.locate(np.argmax(column.codes == code)), "Close or remove it.")
