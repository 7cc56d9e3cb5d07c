"""`bayescheck fit`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from bayescheck.cli import options, parallel
from bayescheck.cli.outputs import PICTURES, check_outputs, check_type, write_figure, write_tree
from bayescheck.cli.session import (
    exit_on,
    load_model,
    make_settings,
    progress_bar,
    separated,
    show,
    show_json,
)
from bayescheck.errors import BadInput

if TYPE_CHECKING:
    from bayescheck.results.fit import Fit


def fit(
    spec: options.Spec,
    engine: options.Engine = "auto",
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Save as netCDF (.nc); with --by, as .csv or .tsv.")
    ] = None,
    groups: Annotated[
        list[str] | None,
        Option("--group", metavar="NAME", help="Also save prior, posterior_predictive or log_likelihood."),
    ] = None,
    plot: options.Plot = None,
    explain: Annotated[bool, Option("--explain", help="Print the derivation.")] = False,
    points: Annotated[int | None, Option(metavar="N", help="grid: the classroom grid of N points.")] = None,
    jump: Annotated[
        float | None, Option(metavar="SD", help="metropolis: the plain walk, with this step.")
    ] = None,
    start: Annotated[
        float | None, Option(metavar="X", help="metropolis: where the plain walk starts.")
    ] = None,
    by: parallel.By = None,
    jobs: parallel.Jobs = 1,
    scheduler: parallel.Scheduler = None,
    seed: options.Seed = None,
    ess: options.Ess = 10_000,
    assignments: options.Set = None,
    interval: options.Interval = 0.95,
    shortest: options.Shortest = False,
    as_json: options.Json = False,
) -> None:
    """Find the posterior of a model."""
    from bayescheck.results.groups import check_groups
    from bayescheck.workflow.fitting import solve_with_advice

    settings = make_settings(
        seed, ess=ess, interval=interval, shortest=shortest, points=points, jump=jump, start=start
    )
    if by is not None:
        from bayescheck.cli.by_group import fit_groups

        if explain or plot or groups:
            raise BadInput("--by writes one table, so --explain, --plot and --group do not go with it.")
        raise Exit(
            fit_groups(
                spec,
                assignments,
                by,
                engine,
                settings,
                out=out,
                as_json=as_json,
                jobs=jobs,
                scheduler=scheduler,
            )
        )
    if jobs != 1 or scheduler:
        raise BadInput("--jobs and --scheduler share out the groups of --by, which is not given.")
    if groups and not out:
        raise BadInput("--group adds to the file of --out, which is not given.")
    model = load_model(spec, assignments)
    groups = separated(groups)
    check_groups(model, groups)
    check_type(out, "a posterior, which is netCDF,", (".nc",))
    check_type(plot, "a plot", PICTURES)
    check_outputs([out, plot], model.origin.files)
    with progress_bar() as progress:
        solved = solve_with_advice(model, engine, replace(settings, progress=progress))
    _print(solved, explain=explain, as_json=as_json)
    _save(solved, out, groups, plot)
    exit_on(solved.posterior.problems)


def _print(solved: "Fit", *, explain: bool, as_json: bool) -> None:
    from bayescheck.report.terminal import paragraphs, show_fit, show_steps

    steps = solved.derivation() if explain else []
    if as_json:
        show_json(solved.to_json() | ({"derivation": [vars(step) for step in steps]} if explain else {}))
    else:
        show(paragraphs([show_fit(solved), show_steps(steps) if steps else None]))


def _save(solved: "Fit", out: Path | None, groups: list[str], plot: Path | None) -> None:
    if out:
        from bayescheck.results.groups import extra_groups
        from bayescheck.results.tree import to_tree

        write_tree(out, to_tree(solved, extra_groups(solved, groups)))
    if plot:
        from bayescheck.report.plots import plot_fit

        write_figure(plot, plot_fit(solved))
