"""Tell a table's data from the rows that people put among it: blanks, notes, headers again, and totals."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from bayescheck.errors import BadInput, Place
from bayescheck.expressions import Array
from bayescheck.spec.cells import by_first_appearance, label_key
from bayescheck.spec.data import Datum
from bayescheck.spec.tables.sheet import Column, Sheet

_NOTE = re.compile(r"[#*]|.*: |(?:\S+\s+){3}\S")
_SUMS = r"(?:sub-?)?tot(?:als?|ale|aal|alt)|sum|summe|somme|suma|(?:ins)?gesamt"
_TOTAL = re.compile(rf"(?:grand )?(?:{_SUMS}|overall)\s*(?::|\(.*\))?", re.IGNORECASE)
_AVERAGE = re.compile(r"(?:average|mean):?", re.IGNORECASE)
_MENTIONS_SUMMARY = re.compile(rf"{_SUMS}|overall|all|average|mean")
_STEMS = ("tot", "sum", "somme", "gesamt", "all", "average", "mean")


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
    if is_data.all():
        return sheet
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
                place = Place(sheet.file, int(sheet.rows[np.argmax(column.codes == code)]))
                problem = f'a quote (") in the column `{name}` runs on into the next rows.'
                raise BadInput(problem, place, "Close or remove it.")


def refuse_totals(sheet: Sheet, data: Mapping[str, Datum], listed: Collection[str]) -> None:
    """A row that sums up the others would count them twice."""
    numeric = {name: datum for name, datum in data.items() if datum.is_numeric}
    numbers = [np.nan_to_num(datum.parsed, posinf=0, neginf=0)[datum.codes] for datum in numeric.values()]
    last = len(sheet.rows) - 1
    for header, text, rows in _summary_words(sheet):
        # A word that a column holds many times is one of its labels, unless the numbers say otherwise.
        is_total = _TOTAL.fullmatch(text) and (rows[0] in (0, last) or "total" in text.casefold())
        is_average = _AVERAGE.fullmatch(text) and any(_is_mean(values, rows[0]) for values in numbers)
        is_summary = (len(rows) == 1 and (is_total or is_average)) or _sum_up(numbers, rows)
        if is_summary and label_key(text) not in listed:
            raise BadInput(
                f"`{text}` in the column `{header}` marks a summary of other rows, which would count twice.",
                Place(sheet.file, int(sheet.rows[rows[0]])),
                "Delete the row. If it is data, list the column's labels under `dims`.",
            )
    sums = [values[-1] > 2 and np.isclose(values[-1], values[:-1].sum(), rtol=1e-9) for values in numbers]
    figures = {sheet.positions[name] for name in numeric}
    others = (column for position, column in enumerate(sheet.columns) if position not in figures)
    lacks_a_label = any(not column.cell(last) and column.is_filled[:-1].all() for column in others)
    is_no_accident = sum(sums) > 1 and last > 2 and max(values[-1] for values in numbers) > 30
    if last > 1 and any(sums) and (lacks_a_label or is_no_accident):
        raise BadInput(
            "the last row is the total of the others, which would count twice.",
            Place(sheet.file, int(sheet.rows[last])),
            "Delete it. If it is data, move it up.",
        )


def _summary_words(sheet: Sheet) -> Iterator[tuple[str, str, Array]]:
    """Each cell that mentions a total, with its header and its rows."""
    for header, column in zip(sheet.headers, sheet.columns, strict=True):
        everything = column.all_text.lower()
        if not any(stem in everything for stem in _STEMS):
            continue
        codes = [code for code, text in enumerate(column.distinct) if _is_summary_word(text)]
        for code in codes[:100]:
            yield header, column.distinct[code], np.flatnonzero(column.codes == code)


def _is_summary_word(text: str) -> bool:
    words = re.findall(r"\w+", text.lower())
    return len(words) <= 4 and any(_MENTIONS_SUMMARY.fullmatch(word) for word in words)


def _is_mean(values: Array, row: int) -> bool:
    """To the rounding that a report would show."""
    others = np.delete(values, row)
    return len(others) > 1 and np.ptp(others) > 0 and abs(values[row] - others.mean()) <= np.ptp(others) / 50


def _sum_up(numbers: list[Array], rows: Array) -> bool:
    """Whether, in some column, each of `rows` is the sum of two or more rows just above it."""
    for values in numbers:
        if np.all(values >= 0) and np.all(values[rows] > 1) and rows[0] >= 2:
            before = np.concatenate([[0], np.cumsum(values)])
            starts = np.searchsorted(before, before[rows] - values[rows] * (1 + 1e-9))
            is_sum = np.isclose(before[rows] - before[starts], values[rows], rtol=1e-9)
            if np.all(is_sum & (values[rows] > values[rows - 1])):
                return True
    return False
