"""What a model expects before it sees its observations."""

from dataclasses import replace

import numpy as np

from bayescheck.engines import solve
from bayescheck.graph import shape_of
from bayescheck.model import Model
from bayescheck.model.preparation import prepare
from bayescheck.results.fit import Fit
from bayescheck.results.groups import refuse_improper
from bayescheck.results.posterior import Settings

_NOTE = "This is the prior: the observations were not used, and are predicted instead."


def unobserved(model: Model) -> Model:
    """The prepared model in which every observation is missing. A `where` keeps the cells that it has."""
    refuse_improper(model, "the prior cannot be shown alone")
    blank = {v.name: replace(v, observed=np.full(shape_of(v.dims), np.nan)) for v in model.observed}
    return prepare(replace(model, random={**model.random, **blank}))


def solve_prior(model: Model, engine: str, settings: Settings) -> Fit:
    """The fit keeps the model with its data, so that plots can set the data against the prior."""
    blank = unobserved(model)
    fit = solve(blank, engine, settings, blank)
    notes = (_NOTE, *fit.posterior.notes)
    posterior = replace(fit.posterior, notes=notes, log_evidence=None, evidence_error=None)
    return replace(fit, model=model, posterior=posterior)
