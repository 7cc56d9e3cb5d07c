"""What every command does: load a model, show progress, print a result."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayescheck.errors import BadInput, Place

if TYPE_CHECKING:
    from rich.console import RenderableType

    from bayescheck.model import Model
    from bayescheck.results.posterior import Progress, Settings

_QUIET_SECONDS = 0.7


class Status(IntEnum):
    FINE = 0
    DISAGREE = 1
    BAD_INPUT = 2
    UNRELIABLE = 3
    NOT_APPLICABLE = 4


def load_model(spec: Path, assignments: list[str] | None) -> "Model":
    from bayescheck.spec import load

    return load(spec, **assigned(assignments, "--set"))


def assigned(assignments: list[str] | None, option: str) -> dict[str, Any]:
    """`name=value` options, with each value read as it would be under `data`."""
    from bayescheck.spec.document import read_cells

    values = {}
    for assignment in assignments or ():
        name, equals, text = assignment.partition("=")
        if not equals:
            raise BadInput(f"`{assignment}` has no value.", Place(option), f"Write `{option} name=value`.")
        values[name.strip()] = read_cells(text, name, Place(option))
    return values


def make_settings(seed: int | None, **others: Any) -> "Settings":
    from bayescheck.results.posterior import Settings, fresh_seed

    return Settings(seed=fresh_seed() if seed is None else seed, **others)


def show(renderable: "RenderableType") -> None:
    from rich.console import Console

    # Into a pipe or a file, rows are not folded to fit a width that nobody is looking at.
    Console(width=None if sys.stdout.isatty() else 120).print(renderable)


def show_json(content: Any) -> None:
    print(json.dumps(content, indent=2, allow_nan=False))


def say(message: str) -> None:
    from bayescheck.report.terminal import plain

    print(plain(message).plain, file=sys.stderr)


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
