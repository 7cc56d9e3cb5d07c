"""One model solved several times over, with chosen variables followed from each fit to the next."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bayescheck.engines import solve
from bayescheck.errors import BadInput, did_you_mean, listing, quoted
from bayescheck.graph import cell_count
from bayescheck.model import Model
from bayescheck.model.preparation import prepare
from bayescheck.model.pruning import prune
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import MOST_CELLS_DRAWN, Settings, no_progress
from bayescheck.workflow.tidy import Entry, cell_entries

if TYPE_CHECKING:
    import pandas as pd

MOST_STAGES = 1_000
MOST_CELLS_FOLLOWED = 100
FIGURES = ("mean", "sd", "median", "lower", "upper", "mcse", "exact", "form")


@dataclass(frozen=True)
class Stage:
    """One fit of a series."""

    label: str
    fit: Fit
    """It keeps the draws of the followed variables only, and of those as far as memory allows."""
    summary: dict[str, Any]
    """What `fit --json` gives for the followed variables."""

    @cached_property
    def variables(self) -> dict[str, Entry]:
        """The figures of each numeric cell."""
        return {key: entry for key, entry in self.summary["variables"].items() if "mean" in entry}

    @cached_property
    def answers(self) -> dict[str, Entry]:
        """Each question's answer and each text label's probability, as a `mean`."""
        entries = {
            text: {"mean": answer["value"], "mcse": None} | answer
            for text, answer in self.summary["answers"].items()
        }
        for key, entry in self.summary["variables"].items():
            if "mean" not in entry:
                for chance in cell_entries(key, entry):
                    entries.setdefault(chance["variable"], chance)
        return entries


@dataclass(frozen=True, repr=False)
class Series:
    model: Model
    stages: tuple[Stage, ...]
    settings: Settings
    notes: tuple[str, ...]

    @property
    def problems(self) -> list[str]:
        return [f"{stage.label}: {text}" for stage in self.stages for text in stage.fit.posterior.problems]

    @property
    def reliable(self) -> bool:
        return not self.problems

    def positions(self) -> list[Entry]:
        """What tells each stage from the others, as columns."""
        raise NotImplementedError

    def reasons(self) -> Iterator[tuple[str, str]]:
        """Each quantity that lacks a figure at some stage, and why."""
        for stage in self.stages:
            entries = stage.variables | stage.answers
            yield from ((key, entry["reason"]) for key, entry in entries.items() if "reason" in entry)

    def records(self) -> Iterator[Entry]:
        """A record for each stage and quantity."""
        is_withheld = any(self.reasons())
        for position, stage in zip(self.positions(), self.stages, strict=True):
            origin = {"engine": stage.fit.engine, "reliable": stage.fit.posterior.reliable}
            for key, entry in (stage.variables | stage.answers).items():
                figures = {name: entry.get(name) for name in FIGURES}
                reason = {"reason": entry.get("reason")} if is_withheld else {}
                yield {**position, "quantity": key, **figures, **origin, **reason}

    def to_frame(self) -> "pd.DataFrame":
        """One row for each stage and quantity. A question's answer is in the column `mean`."""
        import pandas as pd

        return pd.DataFrame(self.records()).astype(dict.fromkeys(FIGURES[:6], float))

    def to_json(self) -> dict[str, Any]:
        steps = [at | stage.summary for at, stage in zip(self.positions(), self.stages, strict=True)]
        return {
            "reliable": self.reliable,
            "seed": self.settings.seed,
            "notes": list(self.notes),
            "steps": steps,
        }


def choose_variables(model: Model, names: Collection[str] | None) -> tuple[list[str], list[str]]:
    """The variables to follow, and notes on the choice. By default, all that are not large."""
    reported = model.reported
    if not reported and not model.questions:
        raise BadInput("this model has no unobserved variable and no question, so there is nothing to show.")
    for name in names or ():
        if name not in reported:
            hint = did_you_mean(name.partition("[")[0], reported, f"They are {listing(reported)}.")
            raise BadInput(f"`{name}` is not one of the unobserved variables.", hint=hint)
    if names:
        return list(names), []
    small = [name for name, v in reported.items() if cell_count(v.dims) <= MOST_CELLS_FOLLOWED]
    chosen = small if small or model.questions else list(reported)[:1]
    large = quoted(name for name in reported if name not in chosen)
    return chosen, [f"Too large to follow unless named with `show`: {large}."] if large else []


def refuse_long_series(count: int, hint: str) -> None:
    if count > MOST_STAGES:
        raise BadInput(f"that makes {count:,} fits, and the limit is {MOST_STAGES:,}.", hint=hint)


@contextmanager
def located(where: str) -> Iterator[None]:
    """Begin the message of any bad input with `where`, such as "in batch 2"."""
    try:
        yield
    except BadInput as error:
        raise type(error)(f"{where}, {error.problem}", error.place, error.hint) from None


def solve_stage(
    label: str, model: Model, engine: str, settings: Settings, followed: Sequence[str], among: int
) -> Stage:
    """Solve one of `among` models. All share a seed, so that a change between them is seldom mere noise."""
    with located(f"at {label}"):
        fit = solve(model, engine, replace(settings, progress=no_progress), prune(prepare(model), followed))
    fit = _with_only(fit, followed, followed)
    draws = fit.posterior.draws.values
    affordable = [name for name in draws if draws[name].size * among <= MOST_CELLS_DRAWN]
    return Stage(label, _with_only(fit, followed, affordable), fit.to_json())


def _with_only(fit: Fit, marginals: Collection[str], draws: Collection[str]) -> Fit:
    posterior = fit.posterior
    values = {name: series for name, series in posterior.draws.values.items() if name in draws}
    lighter = replace(
        posterior,
        draws=replace(posterior.draws, values=values, stats={}),
        marginals={name: marginal for name, marginal in posterior.marginals.items() if name in marginals},
        explain=list,
    )
    return replace(fit, posterior=lighter)
