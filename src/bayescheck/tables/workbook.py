"""Excel and OpenDocument workbooks."""

import datetime
import math
import zlib
from functools import partial
from io import BytesIO
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from bayescheck import limits
from bayescheck.errors import BadInput, Place, did_you_mean, listing
from bayescheck.tables import xlsx
from bayescheck.tables.cells import TWO_READINGS, as_text, label_key
from bayescheck.tables.request import Request
from bayescheck.tables.sheet import Sheet, columns_of, refuse_oversize


def read_workbook(content: bytes, file: str, request: Request) -> Sheet:
    try:
        archive = _archive(content, file)
        book = CalamineWorkbook.from_filelike(BytesIO(content))
        names = _candidates(book, file, request)
        stored = {name: xlsx.sheet_xml(archive, name) for name in names} if archive else {}
        for name, xml in stored.items():
            xlsx.refuse_stray_cells(xml, name, file)
        # Calamine reads no merged cells from OpenDocument, whose type stands at the start of the file.
        get_sheet = partial(book.get_sheet_by_name, load_merged_cells=b"opendocument" not in content[:100])
        sheet = _choose([*map(get_sheet, names)], file, request)
        rows = _rows(sheet, file)
        uncomputed = xlsx.uncomputed_rows(archive, stored[sheet.name]) if archive else {}
    except (CalamineError, BadZipFile, ParseError, zlib.error) as error:
        hint = "Save the table alone as .xlsx or .csv, without a password."
        raise BadInput(f"cannot read this workbook: {error}.", Place(file), hint) from None
    at = request.find_header(rows[: 3 * limits.TITLE_ROWS])[1]
    headers = rows[at] if rows else []
    positions = request.match(headers, Place(file, at + 1))
    for position in positions.values():
        if below := [row for row in uncomputed.get(position, ()) if row > at + 1]:
            raise BadInput(
                f"the column `{headers[position]}` holds a formula that was never computed.",
                Place(file, below[0]),
                "Recalculate the workbook in a spreadsheet program and save it, or write plain values.",
            )
    columns = columns_of(rows[at + 1 :], len(headers))
    return Sheet(file, headers, positions, columns, np.arange(at + 2, len(rows) + 1))


def _archive(content: bytes, file: str) -> ZipFile | None:
    """The parts of a workbook that is zipped, as all but .xls are."""
    if not content.startswith(b"PK"):
        return None
    archive = ZipFile(BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > limits.TABLE_BYTES:
        problem = f"this workbook unpacks to more than {limits.TABLE_BYTES:,} bytes."
        raise BadInput(problem, Place(file), "Save the sheet as CSV.")
    return archive


def _candidates(book: CalamineWorkbook, file: str, request: Request) -> list[str]:
    """The sheet that the spec names, or else all that are shown."""
    worksheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if (wanted := request.source.sheet) is not None:
        names = [sheet.name for sheet in worksheets]
        for name in names:
            if label_key(name) == label_key(wanted):
                return [name]
        hint = did_you_mean(wanted, names, f"Its sheets are {listing(names)}.")
        raise BadInput(f"there is no sheet `{wanted}`.", Place(file), hint)
    return [sheet.name for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible]


def _choose(sheets: list[CalamineSheet], file: str, request: Request) -> CalamineSheet:
    """The sheet with the model's columns."""
    if not sheets:
        raise BadInput("this workbook shows no sheet of cells.", Place(file), "Name one with `sheet:`.")
    scores = [request.find_header(_rows(sheet, file, 3 * limits.TITLE_ROWS))[0] for sheet in sheets]
    best = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
    if len(best) > 1 and max(scores):
        problem = f"the sheets {listing(sheet.name for sheet in best)} all have the model's columns."
        raise BadInput(problem, Place(file), f"Choose one: `{{file: ..., sheet: {best[0].name}}}`.")
    return best[0]


def _rows(sheet: CalamineSheet, file: str, most: int | None = None) -> list[list[str]]:
    last_row, last_column = sheet.end or (0, 0)
    refuse_oversize(last_row + 1, last_column + 1, file)
    cells = sheet.to_python(skip_empty_area=False, nrows=most, preserve_errors=True)
    rows = [[_text(cell) for cell in row] for row in cells]
    # A label merged down several rows belongs to each. A number does not: it would be counted again.
    for (top, left), (bottom, _) in _merged(sheet):
        if top < len(rows) and left < len(rows[top]) and isinstance(cells[top][left], str):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left] if any(row) else ""
    return rows


def _merged(sheet: CalamineSheet) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    try:
        return sheet.merged_cell_ranges
    except CalamineError:
        return []


def _text(cell: Any) -> str:
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        cell = cell.date()
    if isinstance(cell, float) and not cell.is_integer():
        # A formula such as =0.07*100 stores 7.000000000000001, and the spreadsheet shows 7.
        shown = float(f"{cell:.10g}")
        cell = shown if math.isclose(cell, shown, rel_tol=1e-14) else cell
    text = as_text(getattr(cell, "value", cell))
    # A stored number has one reading, and a further zero says so.
    return f"{text}0" if isinstance(cell, float) and TWO_READINGS.fullmatch(text) else text
