"""A fit that stands alone, with the advice that `check` would have given."""

from dataclasses import replace

from bayescheck.checks.findings.mirror import mirror_finding
from bayescheck.engines import solve
from bayescheck.model import Model
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import Settings


def solve_with_advice(model: Model, engine: str, settings: Settings) -> Fit:
    fit = solve(model, engine, settings)
    if (mirror := mirror_finding(fit)) is None:
        return fit
    return replace(fit, posterior=replace(fit.posterior, notes=(*fit.posterior.notes, str(mirror))))
