"""`bayescheck update`."""

from typing import Annotated

from typer import Option

from bayescheck.cli import options
from bayescheck.cli.outputs import check_files, finish
from bayescheck.cli.session import assigned, load_as_spec, make_settings, progress_bar, separated


def update(
    spec: options.Spec,
    batch: Annotated[
        list[str] | None, Option(metavar="DATA", help="One batch, such as flips=10,heads=7. Repeatable.")
    ] = None,
    by: Annotated[
        str | None,
        Option(
            metavar="NAME", help="The dim to feed along, or the column, in any table, that makes the batches."
        ),
    ] = None,
    every: Annotated[int | None, Option(metavar="N", help="Rows, or values of --by, in each batch.")] = None,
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
    """Feed the observations in batches, and show belief moving."""
    from bayescheck.api.results import UpdateResult
    from bayescheck.workflow.plain_data import spec_of
    from bayescheck.workflow.updating import make_feed, run_update

    model = load_as_spec(spec, assignments)
    batches = [assigned([text], "--batch") for text in batch or ()]
    tables = [str(data[dim]) for data in batches for dim in data.keys() & spec_of(model).tables.keys()]
    check_files([*model.origin.files, *tables], out, plot)
    with progress_bar() as progress:
        settings = make_settings(seed, ess=ess, interval=interval, progress=progress)
        result = run_update(make_feed(model, batches or None, by, every), engine, settings, separated(show))
    finish(UpdateResult(**vars(result)), as_json, out, plot)
