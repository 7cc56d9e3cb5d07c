"""What a model expects before it sees its observations."""

from dataclasses import replace

import numpy as np

from bayescheck.engines import solve
from bayescheck.errors import BadInput
from bayescheck.graph import dependence_on, shape_of
from bayescheck.model import Model, Question, Random
from bayescheck.model.partial import chosen_by_observations, reading_chosen_cells
from bayescheck.model.preparation import prepare
from bayescheck.results.fit import Fit
from bayescheck.results.groups import refuse_improper
from bayescheck.results.posterior import Settings

_NOTE = "This is the prior: the observations were not used, and are predicted instead."


def unobserved(model: Model) -> Model:
    """The prepared model in which every observation is missing. A `where` keeps the cells that it has."""
    refuse_improper(model, "the prior cannot be shown alone")
    _refuse_reading_other_cells(model)
    model = reading_chosen_cells(model)
    blank = {v.name: replace(v, observed=np.full(shape_of(v.dims), np.nan)) for v in model.observed}
    reads = dependence_on(variable.name for variable in chosen_by_observations(model) if variable.where)
    derived = {name: variable for name, variable in model.derived.items() if not reads(variable.expression)}
    return prepare(replace(model, random={**model.random, **blank}, derived=derived))


def _refuse_reading_other_cells(model: Model) -> None:
    """The drawn observations would choose cells that the real ones did not, and that hold nothing."""
    chosen = chosen_by_observations(model)
    reads_any = dependence_on(variable.name for variable in chosen)
    reads_observed = dependence_on(variable.name for variable in chosen if variable.where)
    readers: list[Random | Question]
    readers = [v for v in model.random.values() if v not in chosen and any(map(reads_any, v.inputs))]
    readers += [question for question in model.questions if any(map(reads_observed, question.expressions))]
    for reader in readers:
        problem = f"`{reader.text}` reads cells that the observations choose, so it has no prior alone."
        raise BadInput(problem, reader.place, "Give it the same `where`, or leave it out.")


def solve_prior(model: Model, engine: str, settings: Settings) -> Fit:
    """The fit keeps the model with its data, so that plots can set the data against the prior."""
    blank = unobserved(model)
    fit = solve(blank, engine, settings, blank)
    notes = (_NOTE, *fit.posterior.notes)
    posterior = replace(fit.posterior, notes=notes, log_evidence=None, evidence_error=None)
    return replace(fit, model=model, posterior=posterior)
