"""Write files so that nothing is lost: never over an input, and never half of one."""

import csv
import math
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TextIO

from bayescheck.cli.session import exit_on, present, printing
from bayescheck.errors import BadInput, Place

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree

TABLES = (".csv", ".tsv")
PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp")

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


def check_files(inputs: Iterable[str | Path], table: Path | None, plot: Path | None = None) -> None:
    check_type(table, "a table", TABLES)
    check_type(plot, "a plot", PICTURES)
    check_outputs([table, plot], inputs)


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


def finish(result: Any, as_json: bool, table: Path | None, plot: Path | None = None) -> None:
    """Print the result of an update, a sweep or a comparison, save its files, and exit with its status."""
    present(result, as_json)
    if table:
        rows = list(result.records())
        write_table(table, list(rows[0]) if rows else [], [list(row.values()) for row in rows])
    if plot:
        write_figure(plot, result.plot())
    exit_on(result.problems)


def write_figure(path: Path, figure: "Figure") -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=150)


def write_tree(path: Path, tree: "DataTree") -> None:
    # HDF5 crashes the process when a write of its own fails, as on a full disk.
    with replacing(path) as scratch, tree.to_netcdf(engine="h5netcdf") as content:
        scratch.write_bytes(content)


def write_table(path: Path | None, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV that is safe to open in a spreadsheet, to `path` or else to standard output.

    None and NaN are blank. Text that would run as a formula gets a leading apostrophe.
    """
    if path is None:
        if sys.stdout.isatty():
            from bayescheck.report.text import escaped

            rows = ([escaped(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
        with printing(sys.stdout):
            _write_rows(sys.stdout, header, rows, ",")
        return
    # Without the byte order mark, Excel reads UTF-8 as a Windows code page.
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        _write_rows(file, header, rows, "\t" if path.suffix.lower() == ".tsv" else ",")


def _write_rows(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]], mark: str) -> None:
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
