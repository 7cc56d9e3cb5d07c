"""`bayescheck fit`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from bayescheck.cli import options, session
from bayescheck.cli.outputs import make_view
from bayescheck.errors import BadInput
from bayescheck.report.files import TABLES, check_outputs, check_type, write_tree


def fit(
    spec: options.Spec,
    engine: options.Engine = "auto",
    out: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Save the figures (.csv, .tsv, .xlsx) or the draws (.nc). Repeatable."),
    ] = None,
    groups: Annotated[
        list[str] | None,
        Option(
            "--group", metavar="NAME", help="Add prior, posterior_predictive, log_likelihood or log_prior."
        ),
    ] = None,
    show: options.Show = None,
    report: options.Report = None,
    plot: options.Plot = None,
    along: options.Along = None,
    predictive: options.Predictive = False,
    prior_only: Annotated[
        bool, Option("--prior-only", help="Leave the observations out, and predict them.")
    ] = False,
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
    from bayescheck.workflow.prior_only import solve_prior, unobserved

    settings = session.make_settings(
        seed, ess=ess, interval=interval, shortest=shortest, points=points, jump=jump, start=start
    )
    out, groups, view = out or [], session.separated(groups), make_view(show, along, predictive, plot, report)
    if by is not None:
        from bayescheck.cli.by_group import fit_groups

        if explain or plot or groups or report or show or prior_only or out[1:]:
            others = "--explain, --plot, --group, --report, --show and --prior-only"
            raise BadInput(f"--by writes one table, so {others} do not go with it.")
        table = out[0] if out else None
        raise Exit(fit_groups(spec, assignments, by, engine, settings, jobs, scheduler, table, as_json))
    if jobs != 1 or scheduler:
        raise BadInput("--jobs and --scheduler share out the groups of --by, which is not given.")
    for path in out:
        check_type(path, "a fit", (".nc", *TABLES))
    trees = [path for path in out if path.suffix.lower() == ".nc"]
    if groups and (prior_only or not trees):
        raise BadInput("--group adds to a posterior that is saved with --out FILE.nc, which is not given.")
    model = session.load_model(spec, assignments)
    check_groups(model, groups)
    view.check(model, unobserved(model) if prior_only else None)
    check_outputs([*out, plot, report], model.origin.files)
    with session.progress_bar() as progress:
        solve = solve_prior if prior_only else solve_with_advice
        solved = solve(model, engine, replace(settings, progress=progress))
    steps = solved.derivation() if explain else []
    if as_json:
        derivation = {"derivation": [vars(step) for step in steps]} if explain else {}
        session.show_json(solved.to_json(view.show) | derivation)
    else:
        session.show(paragraphs(show_fit(solved, view.show), *map(show_step, steps)))
    for path in filter(None, [*out, plot, report]):
        if path in trees:
            from bayescheck.results.tree import to_tree

            write_tree(path, to_tree(solved, extra_groups(solved, groups)))
        else:
            view.save(solved, path)
    session.exit_on(solved.posterior.problems)
