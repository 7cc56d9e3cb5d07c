"""Belief after each batch of observations.

Each step is a fit to all the observations so far, never an approximation of the step before. No error builds
up, and the last step is the same in any order.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from bayescheck.engines import check_engine
from bayescheck.errors import BadInput, ImpossibleData
from bayescheck.model import Model
from bayescheck.results.groups import refuse_potentials
from bayescheck.results.posterior import Settings
from bayescheck.workflow.feeding import Feed, feed_own_data
from bayescheck.workflow.repeating import Batch, feed_batches
from bayescheck.workflow.series import Series, choose_variables, solve_stage
from bayescheck.workflow.tidy import Entry


@dataclass(frozen=True, repr=False)
class Update(Series):
    """A stage for the prior, unless that is improper, and one after each batch."""

    steps: tuple[int, ...]
    """How many batches each stage has seen."""

    def positions(self) -> list[Entry]:
        return [{"step": n, "batch": stage.label} for n, stage in zip(self.steps, self.stages, strict=True)]


def make_feed(
    model: Model, batches: Sequence[Batch] | None, by: str | Sequence[Any] | None, every: int | None
) -> Feed:
    refuse_potentials(model, "it is not known when its data would arrive")
    if batches is None:
        return feed_own_data(model, by, every)
    if by is not None or every is not None:
        raise BadInput("`by` and `every` cut the spec's own data, so they cannot be used with batches.")
    return feed_batches(model, batches)


def run_update(feed: Feed, engine: str, settings: Settings, show: Collection[str] | None = None) -> Update:
    check_engine(engine)
    model = feed.model
    followed, notes = choose_variables(model, show)
    stages, count = {}, len(feed.labels)
    for step in range(count + 1):
        settings.progress("updating", step / (count + 1))
        so_far = feed.after(step)
        is_blank = not any(variable.has_data for variable in so_far.observed)
        label = feed.labels[step - 1] if step else "prior" if is_blank else "start"
        if is_blank and not model.is_proper:
            notes.append(f"The prior is improper, so step {step} is left out.")
            continue
        try:
            stage = solve_stage(label, so_far, engine, settings, followed, count + 1)
        except BadInput as error:
            # A vague prior may be past solving until some data has come.
            if step == count or isinstance(error, ImpossibleData):
                raise
            notes.append(f"Step {step} is left out: {error.problem}")
            continue
        if (problems := stage.fit.posterior.problems) and step < count and not model.is_proper:
            notes.append(f"Step {step} is left out, as it may have no posterior yet: {problems[0]}")
        else:
            stages[step] = stage
    return Update(model, tuple(stages.values()), settings, (*model.notes, *feed.notes, *notes), tuple(stages))
