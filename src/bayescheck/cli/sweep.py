"""`bayescheck sweep`."""

from typing import Annotated

from typer import Argument, Option

from bayescheck.cli import options
from bayescheck.cli.outputs import check_files, finish
from bayescheck.cli.session import load_as_spec, make_settings, progress_bar, separated
from bayescheck.errors import BadInput


def sweep(
    spec: options.Spec,
    vary: Annotated[
        str,
        Argument(
            metavar="NAME=VALUES",
            help="What to vary, over a range or a list: prevalence=0.001..0.2, or theta.alpha=1,2,5.",
            show_default=False,
        ),
    ],
    steps: Annotated[int, Option(metavar="N", help="How many values a range gives.")] = 11,
    log: Annotated[bool, Option("--log", help="Space them evenly on the log scale.")] = False,
    show: options.Show = None,
    engine: options.Engine = "auto",
    out: options.Table = None,
    plot: options.Plot = None,
    seed: options.Seed = None,
    ess: options.Ess = 10_000,
    assignments: options.Set = None,
    interval: options.Interval = 0.95,
    as_json: options.Json = False,
) -> None:
    """Show the answers as a data value or a prior varies."""
    from bayescheck.api.results import SweepResult
    from bayescheck.workflow.sweeping import run_sweep, values_of

    name, equals, text = (part.strip() for part in vary.partition("="))
    if not equals:
        raise BadInput(f"`{vary}` has no values.", hint=f"Write `{name}=0.1..0.9`, or `{name}=1,2,5`.")
    model = load_as_spec(spec, assignments)
    check_files(model.origin.files, out, plot)
    with progress_bar() as progress:
        settings = make_settings(seed, ess=ess, interval=interval, progress=progress)
        values = values_of(model, name, text, steps, log)
        result = run_sweep(model, name, values, engine, settings, separated(show))
    finish(SweepResult(**vars(result)), as_json, out, plot)
