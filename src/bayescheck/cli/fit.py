"""`bayescheck fit`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from bayescheck.cli import options
from bayescheck.cli.outputs import check_outputs, replacing
from bayescheck.cli.session import Status, load_model, make_settings, progress_bar, say, show, show_json


def fit(
    spec: options.Spec,
    engine: options.Engine = "auto",
    out: Annotated[Path | None, Option(metavar="FILE.nc", help="Save the InferenceData as netCDF.")] = None,
    explain: Annotated[bool, Option("--explain", help="Print the derivation.")] = False,
    points: Annotated[int | None, Option(metavar="N", help="grid: the classroom grid of N points.")] = None,
    jump: Annotated[
        float | None, Option(metavar="SD", help="metropolis: the plain walk, with this step.")
    ] = None,
    start: Annotated[
        float | None, Option(metavar="X", help="metropolis: where the plain walk starts.")
    ] = None,
    seed: options.Seed = None,
    ess: options.Ess = 10_000,
    assignments: options.Set = None,
    interval: options.Interval = 0.95,
    shortest: options.Shortest = False,
    as_json: options.Json = False,
) -> None:
    """Find the posterior of a model."""
    from bayescheck.engines import solve
    from bayescheck.report.terminal import paragraphs, show_fit, show_steps

    model = load_model(spec, assignments)
    check_outputs([out], model.origin.files)
    with progress_bar() as progress:
        settings = make_settings(
            seed,
            ess=ess,
            interval=interval,
            shortest=shortest,
            points=points,
            jump=jump,
            start=start,
            progress=progress,
        )
        solved = solve(model, engine, settings)
    steps = solved.posterior.explain() if explain else []
    if as_json:
        show_json(solved.to_json() | ({"derivation": [vars(step) for step in steps]} if explain else {}))
    else:
        show(paragraphs([show_fit(solved), show_steps(steps) if steps else None]))
    if out:
        from bayescheck.results.tree import to_tree

        with replacing(out) as scratch:
            to_tree(solved).to_netcdf(scratch, engine="h5netcdf")
    for problem in solved.posterior.problems:
        say(f"unreliable: {problem}")
    raise Exit(Status.FINE if solved.posterior.reliable else Status.UNRELIABLE)
