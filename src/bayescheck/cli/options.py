"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Spec = Annotated[Path, Argument(metavar="SPEC", help="A spec file.", show_default=False)]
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
