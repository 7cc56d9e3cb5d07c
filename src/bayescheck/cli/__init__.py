"""The `bayescheck` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from bayescheck.cli import calibrate, check, compare, fit, new, simulate, sweep, update
from bayescheck.cli.session import Status, say
from bayescheck.errors import BadInput, NotApplicable
from bayescheck.version import VERSION

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    new.new,
    fit.fit,
    check.check,
    update.update,
    compare.compare,
    sweep.sweep,
    simulate.simulate,
    calibrate.calibrate,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(VERSION)
        raise typer.Exit


@app.callback()
def bayescheck(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Write a Bayesian model once. Independent engines solve it, and `check` says whether they agree.

    Exit status: 0 fine or agree, 1 disagree, 2 bad input, 3 unreliable or inconclusive,
    4 the engine does not apply.

    To begin: bayescheck new coin && bayescheck check coin.yaml
    """


def main(arguments: list[str] | None = None) -> None:
    atexit.register(gc.freeze)  # Collecting garbage on the way out is a tenth of a small fit's time.
    sys.stdout = sys.stdout or io.StringIO()  # None after `>&-`.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="bayescheck")
    except BadInput as error:
        say(f"error: {error}")
        sys.exit(Status.BAD_INPUT)
    except NotApplicable as reason:
        say(f"does not apply: {reason}")
        sys.exit(Status.NOT_APPLICABLE)
    except MemoryError:
        say("error: this job needs more memory than there is. Lower --ess, or make the model smaller.")
        sys.exit(Status.BAD_INPUT)
