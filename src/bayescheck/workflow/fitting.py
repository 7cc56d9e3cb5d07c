"""A fit that stands alone: with a last try by PyMC, and with the advice that `check` would have given."""

from contextlib import suppress

from bayescheck.checks.findings.conflict import conflict_finding
from bayescheck.checks.findings.mirror import mirror_finding
from bayescheck.engines import solve
from bayescheck.errors import NotApplicable
from bayescheck.model import Model
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import Settings


def solve_with_advice(model: Model, engine: str, settings: Settings) -> Fit:
    is_free = engine == "auto" and settings.points is None and settings.jump is None
    fit = _with_last_try(model, settings) if is_free else solve(model, engine, settings)
    return fit.annotated(map(str, filter(None, [mirror_finding(fit), conflict_finding(fit)])))


def _with_last_try(model: Model, settings: Settings) -> Fit:
    """PyMC is tried where Metropolis declines or is merely slow, but not where it has seen a fault."""
    try:
        fit = solve(model, "auto", settings)
    except NotApplicable as reason:
        with suppress(NotApplicable):
            return solve(model, "pymc", settings).annotated(metropolis=str(reason))
        raise
    if not fit.posterior.is_only_slow:
        return fit
    from bayescheck.checks.findings.modes import is_missed
    from bayescheck.checks.findings.strays import missed_mass

    with suppress(NotApplicable):
        other, slow = solve(model, "pymc", settings, fit.prepared), fit.posterior
        misses = missed_mass(fit, [other]) or any(is_missed(other, mode) for mode in slow.modes)
        if other.posterior.reliable and not misses:
            return other.annotated(**fit.passed_over, metropolis=slow.problems[0])
    return fit
