"""Write files so that nothing is lost: never over an input, and never half of one."""

import csv
import math
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TextIO

from bayescheck.errors import BadInput, Place

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree

TABLES = (".csv", ".tsv", ".xlsx")
PAGES = (".html", ".htm")
PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp")

_MOST_ROWS, _MOST_COLUMNS = 2**20, 2**14
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# Where a spreadsheet would start a formula: at the start of a cell, or after what another locale takes
# for the end of one. A signed number is only a number.
_FORMULA = re.compile(
    r"^(?![-+][0-9.]+(?:e[-+]?[0-9]+)?\Z)(?=\s*[-+=@])|(?<=[;\t\r\n])(?=[-+=@])", re.IGNORECASE
)


def check_type(path: Path | None, what: str, suffixes: Sequence[str]) -> None:
    """Refuse a name of the wrong type, which also saves the spec in `check --report a.yaml b.yaml`."""
    if path is not None and path.suffix.lower() not in suffixes:
        *others, last = suffixes
        choice = f"{', '.join(others)} or {last}" if others else last
        raise BadInput(f"{what} cannot be saved under this name.", Place(str(path)), f"End it with {choice}.")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path]) -> None:
    """Refuse, before any work is done, a path that cannot be written or that this run already uses."""
    sources, seen = [Path(source) for source in inputs if os.path.exists(source)], set()  # noqa: PTH110
    for path in filter(None, outputs):
        with _scratch_beside(path):
            place, hint = Place(str(path)), "Choose another name."
            if _exists(path) and not (path.is_file() and os.access(path, os.W_OK)):
                raise BadInput("this is not a file that can be written.", place, hint)
            if path.resolve() in seen or (path.exists() and any(path.samefile(source) for source in sources)):
                raise BadInput("this run already reads or writes that file.", place, hint)
        seen.add(path.resolve())


def _exists(path: Path) -> bool:
    """Unlike `Path.exists`, this raises for a name that no file can have."""
    try:
        path.stat()
    except FileNotFoundError:
        return False
    return True


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path to write to, which takes the place of `path` in one step if all goes well."""
    with _scratch_beside(path) as folder:
        scratch = folder / path.name
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path.resolve())


def write_figure(path: Path, figure: "Figure") -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=150)


def write_tree(path: Path, tree: "DataTree") -> None:
    # HDF5 crashes the process when a write of its own fails, as on a full disk.
    with replacing(path) as scratch, tree.to_netcdf(engine="h5netcdf") as content:
        scratch.write_bytes(content)


def write_page(path: Path, page: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table that is safe to open in a spreadsheet. None and NaN are blank."""
    with replacing(path) as scratch:
        if path.suffix.lower() == ".xlsx":
            _write_workbook(scratch, header, list(rows))
            return
        # Without the byte order mark, Excel reads UTF-8 as a Windows code page.
        with scratch.open("w", encoding="utf-8-sig", newline="") as file:
            write_rows(file, header, rows, "\t" if path.suffix.lower() == ".tsv" else ",")


def _write_workbook(path: Path, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    if len(rows) >= _MOST_ROWS or len(header) > _MOST_COLUMNS:
        problem = f"a sheet cannot hold {len(rows):,} rows of {len(header):,} columns."
        raise BadInput(problem, Place(path.name), "Save the table as .csv.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("results")
    sheet.freeze_panes = "A2"
    sheet.column_dimensions["A"].width = min(50, max([12, *(len(str(row[0])) + 2 for row in rows)]))

    def stored(value: object) -> object:
        if not isinstance(value, str):
            return None if isinstance(value, float) and not math.isfinite(value) else value
        cell = WriteOnlyCell(sheet, _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], value))
        # openpyxl takes `=1+1` for a formula. The prefix keeps it text when someone edits the cell.
        cell.data_type, cell.quotePrefix = "s", bool(_FORMULA.match(value))
        return cell

    for row in (header, *rows):
        sheet.append([stored(value) for value in row])
    book.save(path)


def write_rows(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]], mark: str) -> None:
    """Text that would run as a formula gets a leading apostrophe."""
    writer = csv.writer(file, delimiter=mark, lineterminator="\n")
    writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: object) -> object:
    if isinstance(cell, str):
        return _FORMULA.sub("'", cell)
    return None if isinstance(cell, float) and math.isnan(cell) else cell


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    try:
        with TemporaryDirectory(dir=Path(os.path.realpath(path)).parent, prefix=".bayescheck-") as folder:
            yield Path(folder)
    except OSError as error:
        raise BadInput(f"cannot write this file: {error.strerror or error}.", Place(str(path))) from None
