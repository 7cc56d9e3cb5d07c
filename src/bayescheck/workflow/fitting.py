"""Call on the engines: check the choice of one, and fit with the advice that `check` would have given."""

from dataclasses import replace

from bayescheck.checks.mirror import mirror_finding
from bayescheck.engines import ENGINES, solve
from bayescheck.errors import BadInput, did_you_mean, listing
from bayescheck.model import Model
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import Settings


def check_engine(engine: str) -> None:
    """Before the first of many fits, so that the fault is not laid on a step or a data set."""
    if engine not in ("auto", *ENGINES):
        mend = did_you_mean(str(engine), ENGINES, f"The engines are auto, {listing(ENGINES)}.")
        raise BadInput(f"`{engine}` is not an engine.", mend=mend)


def solve_with_advice(model: Model, engine: str, settings: Settings) -> Fit:
    fit = solve(model, engine, settings)
    if (mirror := mirror_finding(fit)) is None:
        return fit
    return replace(fit, posterior=replace(fit.posterior, notes=(*fit.posterior.notes, str(mirror))))
