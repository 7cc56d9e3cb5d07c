"""`bayescheck calibrate`."""

from typing import Annotated

from typer import Exit, Option

from bayescheck.cli import options
from bayescheck.cli.outputs import check_files
from bayescheck.cli.session import STATUSES, load_design, make_settings, present, progress_bar
from bayescheck.errors import BadInput
from bayescheck.report.files import write_figure


def calibrate(
    spec: options.Spec,
    engine: options.Engine = "auto",
    sampler: Annotated[
        str | None, Option(metavar="FILE.py:FUNCTION", help="Run your own function(data, rng) instead.")
    ] = None,
    datasets: Annotated[int, Option(metavar="N", help="How many data sets to simulate.")] = 500,
    alpha: Annotated[float, Option(metavar="P", help="The chance that a right sampler fails.")] = 0.01,
    plot: options.Plot = None,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    seed: options.Seed = None,
    ess: options.Ess = 1_000,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Test an engine or your own sampler on simulated data."""
    from bayescheck.api.results import CalibrationResult
    from bayescheck.checks.calibration.ranking import run_calibration
    from bayescheck.workflow.samplers import FunctionInFile, as_sampler

    if sampler is not None and engine != "auto":
        raise BadInput("`--sampler` takes the place of `--engine`.", hint="Give one of them.")
    model = load_design(spec, assignments)
    check_files(model.origin.files, None, plot)
    chosen = as_sampler(engine if sampler is None else FunctionInFile.parse(sampler))
    with progress_bar() as progress:
        settings = make_settings(seed, ess=ess, progress=progress)
        ranks = run_calibration(model, chosen, datasets, alpha, settings, jobs, scheduler)
    result = CalibrationResult(**vars(ranks))
    present(result, as_json)
    if plot:
        write_figure(plot, result.plot())
    raise Exit(STATUSES[result.verdict])
