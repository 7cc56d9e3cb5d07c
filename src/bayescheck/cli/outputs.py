"""Where a command's tables and plots go."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayescheck.cli.session import exit_on, present, printing, separated
from bayescheck.errors import BadInput
from bayescheck.report import files
from bayescheck.report.files import PICTURES, TABLES, check_outputs, check_type, write_figure

if TYPE_CHECKING:
    from bayescheck.report.saving import View


def check_files(inputs: Iterable[str | Path], table: Path | None, plot: Path | None = None) -> None:
    check_type(table, "a table", TABLES)
    check_type(plot, "a plot", PICTURES)
    check_outputs([table, plot], inputs)


def make_view(
    show: list[str] | None, along: list[str] | None, predictive: bool, plot: Path | None, report: Path | None
) -> "View":
    from bayescheck.report.saving import View

    check_type(report, "the report", files.PAGES)
    check_type(plot, "a plot", PICTURES)
    if (along or predictive) and not (plot or report):
        raise BadInput("--along and --predictive choose what is drawn.", hint="Add --plot or --report.")
    return View(separated(show), separated(along), predictive, ["bayescheck", *sys.argv[1:]])


def finish(result: Any, as_json: bool, table: Path | None, plot: Path | None = None) -> None:
    """Print the result of an update, a sweep or a comparison, save its files, and exit with its status."""
    present(result, as_json)
    if table:
        rows = list(result.records())
        write_table(table, list(rows[0]) if rows else [], [list(row.values()) for row in rows])
    if plot:
        write_figure(plot, result.plot())
    exit_on(result.problems)


def write_table(path: Path | None, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write to `path`, or else as CSV to standard output."""
    if path is not None:
        files.write_table(path, header, rows)
        return
    if sys.stdout.isatty():
        from bayescheck.report.text import escaped

        rows = ([escaped(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    with printing(sys.stdout):
        files.write_rows(sys.stdout, header, rows, ",")
