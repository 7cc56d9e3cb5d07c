"""`bayescheck fit --by COLUMN`."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from bayescheck.api.importing import is_python
from bayescheck.cli.outputs import write_table
from bayescheck.cli.session import STATUSES, Status, assigned, progress_bar, say, show_json
from bayescheck.errors import BadInput, NotApplicable, listing
from bayescheck.frontends.spec.loading import open_spec
from bayescheck.report.files import TABLES, check_outputs, check_type
from bayescheck.results.posterior import Settings
from bayescheck.workflow import batches
from bayescheck.workflow.tidy import GroupFit, GroupFits

_PROBLEMS_SHOWN = 5


def fit_groups(
    spec: Path,
    assignments: list[str] | None,
    column: str,
    engine: str,
    settings: Settings,
    jobs: int,
    scheduler: str | None,
    out: Path | None,
    as_json: bool,
) -> Status:
    """Write the table of all groups to `out`, or else to standard output, and give the worst status."""
    check_type(out, "the table of --by", TABLES)
    if is_python(spec):
        raise BadInput("`--by` splits the rows of a spec's table, and a PyMC model has none.")
    opened = open_spec(spec, assigned(assignments, "--set"))
    check_outputs([out], opened.files)
    with progress_bar() as progress:
        settings = replace(settings, progress=progress)
        batch = batches.fit_groups(opened, column, engine, settings, jobs, scheduler)
    if out is not None or not as_json:
        write_table(out, batch.header, batch.rows())
    if as_json:
        show_json(batch.to_json())
    _summarise(batch)
    return min(map(_status, batch.groups), key=list(STATUSES.values()).index)


def _status(group: GroupFit) -> Status:
    error = group.failure.error if group.failure else None
    if isinstance(error, BadInput):
        return Status.BAD_INPUT
    if isinstance(error, NotApplicable):
        return Status.NOT_APPLICABLE
    return Status.UNRELIABLE if group.problem else Status.FINE


def _summarise(batch: GroupFits) -> None:
    engines = Counter(group.engine or "failed" for group in batch.groups)
    missing = sum(group.missing or 0 for group in batch.groups)
    counts = listing(f"{count:,} {engine}" for engine, count in engines.items())
    observed = (listing(batch.observed) or "nothing") + (f" ({missing:,} missing)" if missing else "")
    say(f"{len(batch.groups):,} groups by {batch.by}: {counts}.")
    say(f"Observed: {observed}. Seed {batch.settings.seed}.")
    troubled = [group for group in batch.groups if group.problem]
    for group in troubled[:_PROBLEMS_SHOWN]:
        say(f"{'failed' if group.failure else 'unreliable'}: {batch.by} {group.label}: {group.problem}")
    if len(troubled) > _PROBLEMS_SHOWN:
        say(f"The column `problem` lists {len(troubled) - _PROBLEMS_SHOWN:,} more.")
