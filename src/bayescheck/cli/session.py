"""What every command does: load a model, show progress, print a result."""

import json
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from typer import Exit

from bayescheck.errors import BadInput, ImpossibleData, Place

if TYPE_CHECKING:
    from rich.console import RenderableType

    from bayescheck.model import Model
    from bayescheck.results.posterior import Progress, Settings

_QUIET_SECONDS = 0.7
_BEFORE_A_NAME = re.compile(r"[,;\s]+(?=[^\W\d]\w*(?:\[[^\]]*\])?\s*=)")


class Status(IntEnum):
    FINE = 0
    DISAGREE = 1
    BAD_INPUT = 2
    UNRELIABLE = 3
    NOT_APPLICABLE = 4


STATUSES = {
    "error": Status.BAD_INPUT,
    "disagree": Status.DISAGREE,
    "does not apply": Status.NOT_APPLICABLE,
    "inconclusive": Status.UNRELIABLE,
    "agree": Status.FINE,
}
"""The exit status for each verdict, from the worst to the best."""


def load_model(spec: Path, assignments: list[str] | None) -> "Model":
    from bayescheck.api.importing import opened

    return opened(spec, **assigned(assignments, "--set"))


def load_as_spec(spec: Path, assignments: list[str] | None) -> "Model":
    from bayescheck.api.importing import as_spec

    return as_spec(load_model(spec, assignments))


def load_design(spec: Path, assignments: list[str] | None) -> "Model":
    """A model whose observations will be simulated, so that `--set flips=5` need not fit the old ones."""
    import numpy as np

    from bayescheck.api.importing import is_python
    from bayescheck.frontends.spec.loading import open_spec

    if is_python(spec):
        return load_as_spec(spec, assignments)
    opened = open_spec(spec, changes := assigned(assignments, "--set"))
    document = opened.document
    random = {statement.name for statement in document.statements if statement.kind == "random"}
    for name in changes.keys() & random & document.mentioned - document.data.keys():
        hint = f"To hold it at a value, write `simulate --fix {name}=...`."
        raise BadInput(f"`--set` would make `{name}` an observation, which is simulated anew.", hint=hint)
    try:
        return opened.build()
    except ImpossibleData:
        data = {n: column for table in opened.tables.values() for n, column in table.columns.items()}
        data |= opened.data
        return opened.with_data(
            {name: np.full(data[name].codes.shape, np.nan) for name in random & data.keys()}
        )


def assigned(assignments: list[str] | None, option: str) -> dict[str, Any]:
    """`name=value` options, one or several in each, with values read as they would be under `data`."""
    from bayescheck.frontends.spec.syntax.reading import read_cells

    values = {}
    for text in assignments or ():
        for assignment in _BEFORE_A_NAME.split(text.strip(", ")):
            name, _, value = (part.strip() for part in assignment.partition("="))
            if not value:
                hint = f"Write `{option} name=value`, with NA for a missing observation."
                raise BadInput(f"`{assignment}` has no value.", Place(option), hint)
            is_removed = option == "--set" and value == "None"
            values[name] = None if is_removed else read_cells(value, name, Place(option))
    return values


def make_settings(seed: int | None, **others: Any) -> "Settings":
    from bayescheck.api.arguments import as_settings

    return as_settings(seed, **others)


def separated(lists: list[str] | None) -> list[str]:
    """The names of a repeatable option, which may also be given as `a,b`."""
    return [name.strip() for names in lists or () for name in re.split(r",(?![^\[]*\])", names)]


def show(renderable: "RenderableType") -> None:
    from rich.console import Console

    # Into a pipe or a file, rows are not folded to fit a width that nobody is looking at.
    console = Console(width=None if sys.stdout.isatty() else 120)
    with printing(sys.stdout):
        with console.capture() as captured:  # Left to itself, rich exits with 1 on a closed pipe.
            console.print(renderable)
        print(captured.get(), end="")


def show_json(content: Any) -> None:
    with printing(sys.stdout):
        print(json.dumps(content, indent=2, allow_nan=False))


def present(result: Any, as_json: bool) -> None:
    if as_json:
        show_json(result.to_json())
    else:
        show(result.display())


def say(message: str) -> None:
    from bayescheck.report.text import escaped

    with printing(sys.stderr):
        print(escaped(message), file=sys.stderr)


@contextmanager
def printing(stream: TextIO) -> Iterator[None]:
    """If the reader has gone, as after `| head`, the run still saves its files and gives its own status."""
    try:
        yield
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise BadInput(f"cannot write the output: {error.strerror}.") from None


def exit_on(problems: Sequence[str]) -> None:
    for problem in problems:
        say(f"unreliable: {problem}")
    raise Exit(Status.UNRELIABLE if problems else Status.FINE)


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    """A bar on standard error, which appears only on a terminal and once the work has taken a moment."""
    started, bar = time.monotonic(), None

    def report(task: str, share: float) -> None:
        nonlocal bar
        if bar is None and sys.stderr.isatty() and time.monotonic() - started > _QUIET_SECONDS:
            from rich import console, progress

            columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn()
            bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
            bar.add_task(task, total=1)
            bar.start()
        if bar is not None:
            bar.update(bar.task_ids[0], description=task, completed=share)

    try:
        yield report
    finally:
        if bar is not None:
            bar.stop()
