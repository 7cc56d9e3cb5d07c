"""The options of the commands that hand their work to the runner."""

from typing import Annotated

from typer import Option

Jobs = Annotated[int, Option(metavar="N", help="Processes to share the work; -1 for one on each core.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Send the work to this Dask scheduler instead.")
]
By = Annotated[str | None, Option(metavar="COLUMN", help="Fit each group of rows apart, into one table.")]
