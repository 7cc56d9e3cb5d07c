"""What a model expects before it sees its observations."""

from dataclasses import replace

from bayescheck.engines import solve
from bayescheck.model import Model
from bayescheck.model.partial import drawable
from bayescheck.model.preparation import prepare
from bayescheck.results.fit import Fit
from bayescheck.results.groups import refuse_improper
from bayescheck.results.posterior import Settings

_NOTE = "This is the prior: the observations were not used, and are predicted instead."


def unobserved(model: Model) -> Model:
    """The model with its observed variables left to be predicted. Other data stays."""
    refuse_improper(model, "the prior cannot be shown alone")
    return drawable(model, as_observed=True).with_observations(dict.fromkeys(v.name for v in model.observed))


def solve_prior(model: Model, engine: str, settings: Settings) -> Fit:
    """The fit keeps the model with its data, so that plots can set the data against the prior."""
    fit = solve(model, engine, settings, prepare(unobserved(model)))
    notes = (_NOTE, *fit.posterior.notes)
    return replace(fit, posterior=replace(fit.posterior, notes=notes, log_evidence=None, evidence_error=None))
