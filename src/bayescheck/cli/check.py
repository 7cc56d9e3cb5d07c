"""`bayescheck check`."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from bayescheck.cli import options, outputs, session
from bayescheck.cli.session import STATUSES, Status
from bayescheck.errors import BadInput, NotApplicable, Place
from bayescheck.report import files

if TYPE_CHECKING:
    from bayescheck.checks.outcome import Outcome
    from bayescheck.report.saving import View
    from bayescheck.results.posterior import Settings


def check(
    specs: Annotated[list[Path], Argument(metavar="SPEC", help="One spec file, or several.")],
    against: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Check these draws instead: netCDF, CSV, CODA, JSON and more."),
    ] = None,
    names: Annotated[
        list[str] | None,
        Option(
            "--name", metavar="THEIRS=OURS", help="Map a name in the draws; THEIRS= drops it. Repeatable."
        ),
    ] = None,
    engines: Annotated[
        list[str] | None, Option("--engine", metavar="NAME", help="Use only these engines. Repeatable.")
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(metavar="GAP", help="The widest gap in probability that agrees; 0.03 in most models."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Save each engine's result as DIR/ENGINE.nc.")
    ] = None,
    show: options.Show = None,
    report: options.Report = None,
    plot: options.Plot = None,
    along: options.Along = None,
    predictive: options.Predictive = False,
    seed: options.Seed = None,
    ess: options.Ess = 10_000,
    assignments: options.Set = None,
    interval: options.Interval = 0.95,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Run every engine that applies, and say whether they agree."""
    from bayescheck.checks.running import run_check

    settings = session.make_settings(seed, ess=ess, interval=interval)
    if against:
        # The shell turns `--against out_*.csv` into one file for the option, and arguments.
        against = [*against, *(path for path in specs[1:] if path.suffix.lower() not in (".yaml", ".yml"))]
        specs = [specs[0], *(path for path in specs[1:] if path not in against)]
    renamed, engines = dict(map(_name_pair, names or ())), session.separated(engines)
    checker = partial(run_check, against=against or None, names=renamed, engines=engines)
    if tolerance is not None:
        checker = partial(checker, tolerance=tolerance)
    job = _Job(
        checker,
        settings,
        assignments,
        against or [],
        out,
        outputs.make_view(show, along, predictive, plot, report),
    )
    if len(specs) == 1 and scheduler is None:
        raise Exit(_check_one(specs[0], job, report, plot, as_json))
    for option, given in (("--against", against), ("--report", report), ("--plot", plot), ("--show", show)):
        if given:
            raise BadInput("this is for one spec, checked here.", Place(option), "Check each spec apart.")
    raise Exit(_check_many(specs, job, jobs, scheduler, as_json))


@dataclass(frozen=True)
class _Job:
    """What is done with each spec, here or on a worker."""

    checker: partial["Outcome"]
    settings: "Settings"
    assignments: list[str] | None
    against: list[Path]
    out: Path | None
    view: "View"

    def run(self, spec: Path, *other_outputs: Path | None, is_only_check: bool = False) -> "Outcome":
        from bayescheck.engines import ENGINES

        model = session.load_model(spec, self.assignments)
        saved = [] if self.out is None else [_made(self.out) / f"{engine}.nc" for engine in ENGINES]
        self.view.check(model)
        files.check_outputs([*saved, *other_outputs], [*model.origin.files, *self.against])
        return self.checker(model, self.settings, is_only_check=is_only_check)

    def save(self, outcome: "Outcome") -> None:
        if self.out is None:
            return
        from bayescheck.engines import ENGINES
        from bayescheck.results.tree import to_tree

        for engine in ENGINES:
            path = self.out / f"{engine}.nc"
            if engine in outcome.all_fits:
                files.write_tree(path, to_tree(outcome.all_fits[engine]))
            elif path.exists():
                session.say(f"{path} is left from an earlier run; {engine} gave no result in this one.")


def _made(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"cannot make this folder: {error.strerror}.", Place(str(folder))) from None
    return folder


def _name_pair(text: str) -> tuple[str, str]:
    theirs, equals, ours = text.partition("=")
    if not equals:
        raise BadInput(f"`{text}` is not a pair of names.", Place("--name"), "Write `--name THEIRS=OURS`.")
    return theirs.strip(), ours.strip()


def _check_one(spec: Path, job: _Job, report: Path | None, plot: Path | None, as_json: bool) -> Status:
    from bayescheck.report.verdict import show_outcome

    with session.progress_bar() as progress:
        job = replace(job, settings=replace(job.settings, progress=progress))
        outcome = job.run(spec, report, plot, is_only_check=True)
    if as_json:
        session.show_json(outcome.to_json())
    else:
        session.show(show_outcome(outcome, job.view.show))
    job.save(outcome)
    if plot:
        job.view.save(outcome, plot)
    if report:
        job.view.save(outcome, report, is_last_use=True)
    return STATUSES[outcome.verdict]


def _check_many(specs: list[Path], job: _Job, jobs: int, scheduler: str | None, as_json: bool) -> Status:
    from bayescheck.report.verdict import show_summaries
    from bayescheck.runner import Failure, run_tasks

    specs = list(dict.fromkeys(specs))
    stem, count = Counter(spec.stem for spec in specs).most_common(1)[0]
    if job.out is not None and count > 1:
        raise BadInput(
            f"{count} specs would share the folder {job.out / stem}.", Place("--out"), "Rename them."
        )
    # A worker may have started in another folder.
    job = replace(job, out=job.out and job.out.absolute())
    with session.progress_bar() as progress:
        results = run_tasks(
            partial(_summary, job, as_json),
            [spec.absolute() for spec in specs],
            seed=job.settings.seed,
            jobs=jobs,
            scheduler=scheduler,
            progress=partial(progress, "checking"),
        )
    summaries = {}
    for spec, result in zip(specs, results, strict=True):
        if isinstance(result, Failure):
            message = str(result).replace(str(spec.absolute()), str(spec))
            verdict = "does not apply" if isinstance(result.error, NotApplicable) else "error"
            session.say(f"{verdict}: {message if message.startswith(str(spec)) else f'{spec}: {message}'}")
            result = {"verdict": verdict, "error": message}
        summaries[str(spec)] = result
    worst = next(verdict for verdict in STATUSES if any(s["verdict"] == verdict for s in summaries.values()))
    if as_json:
        session.show_json({"verdict": worst, "seed": job.settings.seed, "specs": summaries})
    else:
        session.show(show_summaries(summaries, job.settings.seed))
    return STATUSES[worst]


def _summary(job: _Job, in_full: bool, spec: Path, task_seed: int) -> dict[str, Any]:
    """Every spec takes the run's own seed, so that checking it alone gives the same result."""
    job = replace(job, out=job.out and job.out / spec.stem)
    outcome = job.run(spec)
    job.save(outcome)
    return outcome.to_json(figures=in_full)
