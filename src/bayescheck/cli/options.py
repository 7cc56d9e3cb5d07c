"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Spec = Annotated[
    Path,
    Argument(
        metavar="SPEC",
        help="A spec file; or FILE.py:NAME, which runs that file for its PyMC model.",
        show_default=False,
    ),
]
Engine = Annotated[str, Option(metavar="NAME", help="auto, exact, grid, metropolis or pymc.")]
Seed = Annotated[int | None, Option(metavar="N", help="The same seed gives the same draws.")]
Ess = Annotated[int, Option(metavar="N", help="Effective draws wanted of every unknown.")]
Set = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="NAME=VALUE",
        help="Replace a data value, or a table's file; None removes. Repeatable.",
    ),
]
Interval = Annotated[float, Option(metavar="MASS", help="The probability inside each interval.")]
Shortest = Annotated[bool, Option("--shortest", help="Add the shortest interval to the central one.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Save a plot: .png, .svg or .pdf.")]
Json = Annotated[bool, Option("--json", help="Print JSON in place of tables.")]
Show = Annotated[
    list[str] | None,
    Option("--show", metavar="NAME", help="Show only this variable, and all of it. Repeatable."),
]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write a page with the answers and plots.")]
Along = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Plot the fitted curve against this column. Repeatable.")
]
Predictive = Annotated[bool, Option("--predictive", help="Plot the data against its replicates.")]
Table = Annotated[Path | None, Option(metavar="FILE.csv", help="Save a row for each step and quantity.")]
Jobs = Annotated[int, Option(metavar="N", help="Processes to share the work; -1 for one on each core.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Send the work to this Dask scheduler instead.")
]
By = Annotated[str | None, Option(metavar="COLUMN", help="Fit each group of rows apart, into one table.")]
