"""A fit that stands alone, with the advice that `check` would have given."""

from dataclasses import replace

from bayescheck.checks.findings.conflict import conflict_finding
from bayescheck.checks.findings.mirror import mirror_finding
from bayescheck.engines import solve
from bayescheck.model import Model
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import Settings


def solve_with_advice(model: Model, engine: str, settings: Settings) -> Fit:
    fit = solve(model, engine, settings)
    advice = map(str, filter(None, [mirror_finding(fit), conflict_finding(fit)]))
    notes = (*fit.posterior.notes, *advice)
    advised = replace(fit, posterior=replace(fit.posterior, notes=notes))
    vars(advised).update({key: x for key, x in vars(fit).items() if key == "figures"})  # They are cached.
    return advised
