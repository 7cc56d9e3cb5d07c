"""`bayescheck compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bayescheck.cli import options
from bayescheck.cli.outputs import check_files, finish
from bayescheck.cli.session import load_model, make_settings, progress_bar
from bayescheck.errors import BadInput


def compare(
    specs: Annotated[
        list[Path], Argument(metavar="SPEC", help="Two or more specs of the same observations.")
    ],
    prior: Annotated[
        str | None, Option(metavar="W,W,...", help="The prior weight of each model; equal by default.")
    ] = None,
    loo: Annotated[
        bool, Option("--loo", help="Score by leave-one-out cross-validation instead, with Pareto k.")
    ] = False,
    engine: options.Engine = "auto",
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="Save a row for each model.")] = None,
    seed: options.Seed = None,
    ess: options.Ess = 10_000,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Weigh models by their evidence, or by cross-validation."""
    from bayescheck.api.results import CompareResult, LooResult
    from bayescheck.tables.cells import parse_number
    from bayescheck.workflow.comparing import named_apart, run_comparison
    from bayescheck.workflow.cross_validation import run_loo

    if loo and prior is not None:
        raise BadInput("--prior weighs the evidence, so it does not go with --loo.")
    models = [load_model(spec, assignments) for spec in specs]
    check_files([file for model in models for file in model.origin.files], out)
    weights = None if prior is None else [parse_number(item.strip()) for item in prior.strip("[]").split(",")]
    with progress_bar() as progress:
        settings = make_settings(seed, ess=ess, progress=progress)
        result = (
            LooResult(**vars(run_loo(named_apart(models), engine, settings)))
            if loo
            else CompareResult(**vars(run_comparison(named_apart(models), weights, engine, settings)))
        )
    finish(result, as_json, out)
