"""`bayescheck fit`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from bayescheck.cli import options, session
from bayescheck.cli.outputs import PICTURES, check_outputs, check_type, write_figure, write_tree
from bayescheck.errors import BadInput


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
    by: options.By = None,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    seed: options.Seed = None,
    ess: options.Ess = 10_000,
    assignments: options.Set = None,
    interval: options.Interval = 0.95,
    shortest: options.Shortest = False,
    as_json: options.Json = False,
) -> None:
    """Find the posterior of a model."""
    from bayescheck.report.terminal import paragraphs, show_fit, show_step
    from bayescheck.results.groups import check_groups, extra_groups
    from bayescheck.workflow.fitting import solve_with_advice

    settings = session.make_settings(
        seed, ess=ess, interval=interval, shortest=shortest, points=points, jump=jump, start=start
    )
    if by is not None:
        from bayescheck.cli.by_group import fit_groups

        if explain or plot or groups:
            raise BadInput("--by writes one table, so --explain, --plot and --group do not go with it.")
        raise Exit(fit_groups(spec, assignments, by, engine, settings, jobs, scheduler, out, as_json))
    if jobs != 1 or scheduler:
        raise BadInput("--jobs and --scheduler share out the groups of --by, which is not given.")
    if groups and not out:
        raise BadInput("--group adds to the file of --out, which is not given.")
    model = session.load_model(spec, assignments)
    groups = session.separated(groups)
    check_groups(model, groups)
    check_type(out, "a posterior, which is netCDF,", (".nc",))
    check_type(plot, "a plot", PICTURES)
    check_outputs([out, plot], model.origin.files)
    with session.progress_bar() as progress:
        solved = solve_with_advice(model, engine, replace(settings, progress=progress))
    steps = solved.derivation() if explain else []
    if as_json:
        session.show_json(
            solved.to_json() | ({"derivation": [vars(step) for step in steps]} if explain else {})
        )
    else:
        session.show(paragraphs(show_fit(solved), *map(show_step, steps)))
    if out:
        from bayescheck.results.tree import to_tree

        write_tree(out, to_tree(solved, extra_groups(solved, groups)))
    if plot:
        from bayescheck.report.plots.overview import plot_fit

        write_figure(plot, plot_fit(solved))
    session.exit_on(solved.posterior.problems)
