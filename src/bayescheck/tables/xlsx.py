"""What calamine does not tell of an .xlsx sheet: how far its cells reach, and which are formulas."""

import re
from functools import cache
from xml.etree import ElementTree
from zipfile import ZipFile

from bayescheck.errors import BadInput, Place
from bayescheck.tables.sheet import refuse_oversize

_CELL = rb'<(?:\w+:)?c\s(?=[^>]*?\br="(?P<column>[A-Z]{1,3})(?P<row>\d{1,9})")(?P<attributes>[^>]*)(?<!/)>\s*'
_FILLED = re.compile(_CELL + rb"<(?!/)")
_FORMULA = re.compile(
    _CELL + rb"<(?:\w+:)?f\b[^>]*?(?:/>|>[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v\b[^>]*(?<!/)>(?P<value>[^<]*))?"
)
# How a library that cannot compute formulas asks the spreadsheet program to.
_LEFT_TO_COMPUTE = re.compile(rb'fullCalcOnLoad="(?:1|true)"|calcOnSave="(?:0|false)"')
_WORKBOOK, _RELATIONS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_SMALL_AREA = 1_000_000
_MOST_BLANKS_PER_CELL = 50


def sheet_xml(archive: ZipFile, name: str) -> bytes:
    """The sheet as it is stored; nothing for a workbook of another format."""
    if not {_WORKBOOK, _RELATIONS} <= set(archive.namelist()):
        return b""
    sheets = ElementTree.fromstring(archive.read(_WORKBOOK)).iterfind(".//{*}sheet")
    ids = [id_ for s in sheets if s.get("name") == name for key, id_ in s.items() if key.endswith("}id")]
    relations = ElementTree.fromstring(archive.read(_RELATIONS))
    targets = (relation.get("Target", "") for relation in relations if relation.get("Id") in ids)
    paths = {(target[1:] if target.startswith("/") else f"xl/{target}").lower() for target in targets}
    return next((archive.read(path) for path in archive.namelist() if path.lower() in paths), b"")


def refuse_stray_cells(xml: bytes, name: str, file: str) -> None:
    """Calamine allocates the whole rectangle around a sheet's cells, however few they are."""
    count, lowest, rightmost = 0, (0, b""), (0, b"")
    for cell in _FILLED.finditer(xml):
        count += 1
        if (row := int(cell["row"])) > lowest[0]:
            lowest = row, cell["column"] + cell["row"]
        if (column := _column_number(cell["column"])) > rightmost[0]:
            rightmost = column, cell["column"] + cell["row"]
    if lowest[0] * rightmost[0] > max(_SMALL_AREA, _MOST_BLANKS_PER_CELL * count):
        stray = (lowest if lowest[0] > count else rightmost)[1].decode()
        raise BadInput(
            f"the cell {stray} of the sheet `{name}` lies far from the others.",
            Place(file),
            "Delete it, or name another sheet with `sheet:`.",
        )
    refuse_oversize(lowest[0], rightmost[0], file)


def uncomputed_rows(archive: ZipFile, xml: bytes) -> dict[int, list[int]]:
    """For each column, counted from 0, the rows whose formulas have no stored result.

    openpyxl stores nothing. XlsxWriter stores 0 unless it is given the result, so in a workbook that is left
    to compute, a column of formulas that are all 0 has no results either.
    """
    absent: dict[int, list[int]] = {}
    zeros: dict[int, list[int]] = {}
    computed = set()
    for cell in _FORMULA.finditer(xml):
        column, value = _column_number(cell["column"]) - 1, cell["value"]
        if not value and b't="str"' not in cell["attributes"]:
            absent.setdefault(column, []).append(int(cell["row"]))
        elif not value or value == b"0":
            zeros.setdefault(column, []).append(int(cell["row"]))
        else:
            computed.add(column)
    if zeros and _LEFT_TO_COMPUTE.search(archive.read(_WORKBOOK)):
        for column in zeros.keys() - computed:
            absent[column] = sorted(absent.get(column, []) + zeros[column])
    return absent


@cache
def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
