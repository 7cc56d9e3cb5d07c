"""What the commands around a fit share: options, and how they print and write their results."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from bayescheck.cli.outputs import PICTURES, TABLES, check_outputs, check_type, write_figure, write_table
from bayescheck.cli.session import assigned, exit_on, show, show_json
from bayescheck.errors import BadInput, ImpossibleData

if TYPE_CHECKING:
    from bayescheck.api.analysis import SweepResult, UpdateResult
    from bayescheck.model import Model

Show = Annotated[list[str] | None, Option("--show", metavar="NAME", help="A variable to follow. Repeatable.")]
Table = Annotated[Path | None, Option(metavar="FILE.csv", help="Save a row for each step and quantity.")]


def load_design(spec: Path, assignments: list[str] | None) -> "Model":
    """A model whose observations will be simulated, so that `--set flips=5` need not fit the old ones."""
    import numpy as np

    from bayescheck.frontends.spec.loading import open_spec

    opened = open_spec(spec, changes := assigned(assignments, "--set"))
    document = opened.document
    random = {statement.name for statement in document.statements if statement.kind == "random"}
    for name in changes.keys() & random & document.mentioned - document.data.keys():
        hint = f"To hold it at a value, write `simulate --fix {name}=...`."
        raise BadInput(f"`--set` would make `{name}` an observation, which is simulated anew.", hint=hint)
    try:
        return opened.build()
    except ImpossibleData:
        data = {n: column for table in opened.tables.values() for n, column in table.columns.items()}
        data |= opened.data
        return opened.with_data(
            {name: np.full(data[name].codes.shape, np.nan) for name in random & data.keys()}
        )


def check_files(
    inputs: Iterable[str | Path], tables: Sequence[Path | None], plot: Path | None = None
) -> None:
    for path in tables:
        check_type(path, "a table", TABLES)
    check_type(plot, "a plot", PICTURES)
    check_outputs([*tables, plot], inputs)


def write_records(path: Path, records: Iterable[Mapping[str, object]]) -> None:
    rows = list(records)
    write_table(path, list(rows[0]) if rows else [], [list(row.values()) for row in rows])


def finish(result: "UpdateResult | SweepResult", as_json: bool, out: Path | None, plot: Path | None) -> None:
    present(result, as_json)
    if out:
        write_records(out, result.records())
    if plot:
        write_figure(plot, result.plot())
    exit_on(result.problems)


def present(result: Any, as_json: bool) -> None:
    if as_json:
        show_json(result.to_json())
    else:
        show(result.display())
