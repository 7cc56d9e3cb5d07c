"""`bayescheck simulate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from bayescheck.cli import options
from bayescheck.cli.outputs import write_table
from bayescheck.cli.session import assigned, load_design, make_settings, present, say
from bayescheck.errors import BadInput, Place
from bayescheck.report.files import TABLES, check_outputs, check_type, replacing

if TYPE_CHECKING:
    from bayescheck.workflow.simulation import Columns, Simulation

_SPECS = (".yaml", ".yml")


def simulate(
    spec: options.Spec,
    fix: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Hold an unknown at this value. Repeatable.")
    ] = None,
    count: Annotated[
        int | None, Option(metavar="N", help="Make N data sets, as one table. It is printed, unless saved.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save the data as a table (.csv, .tsv) or a whole spec (.yaml)."),
    ] = None,
    truth: Annotated[Path | None, Option(metavar="FILE.csv", help="Save the values behind the data.")] = None,
    seed: options.Seed = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Draw data from the prior, or from fixed values."""
    from bayescheck.api.results import SimulationResult
    from bayescheck.workflow.plain_data import spec_of
    from bayescheck.workflow.simulation import run_simulation

    model = load_design(spec, assignments)
    is_spec = out is not None and out.suffix.lower() in _SPECS
    if is_spec and count not in (None, 1):
        raise BadInput("a spec holds one data set.", Place(str(out)), "Save many as a table, in FILE.csv.")
    check_type(out, "data", (*TABLES, *_SPECS))
    check_type(truth, "a table", TABLES)
    beside = {dim: out.with_name(f"{out.stem}_{dim}.csv") for dim in spec_of(model).tables if out and is_spec}
    check_outputs([out, truth, *beside.values()], model.origin.files)
    simulation = run_simulation(model, assigned(fix, "--fix"), count, make_settings(seed))
    result = SimulationResult(**vars(simulation))
    if out and is_spec:
        _write_spec(out, beside, result[0])
    elif out:
        _write_columns(out, result.table())
    if truth:
        _write_columns(truth, result.truth_table())
    if count and not (out or as_json):
        _write_columns(None, result.table())
        say(" ".join([f"Seed {result.seed}.", *result.model.notes]))
    else:
        present(result, as_json)


def _write_columns(path: Path | None, columns: "Columns") -> None:
    write_table(path, list(columns), zip(*(column.tolist() for column in columns.values()), strict=True))


def _write_spec(path: Path, tables: dict[str, Path], simulation: "Simulation") -> None:
    from bayescheck.workflow.simulated_spec import spec_text

    for dim, file in tables.items():
        _write_columns(file, simulation.rows_along(dim))
    with replacing(path) as scratch:
        scratch.write_text(spec_text(simulation, {dim: file.name for dim, file in tables.items()}), "utf-8")
