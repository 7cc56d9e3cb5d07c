"""Findings about a model that was written in PyMC, whose user has `pm.sample` and no sampler's code."""

from dataclasses import replace

from bayescheck.checks.outcome import THEIRS, Finding, approximation_of
from bayescheck.results.fit import Fit

_SAME_MODEL = (
    "Check that the trace is of this very model, with the same `pm.set_data`, and look at any step method, "
    "transform or gradient of your own."
)
_FAR_APART = (
    "Give `pm.sample` `initvals` that differ from chain to chain, or use `pm.sample_smc`: default chains all "
    "start near one point, so R-hat does not see this."
)
_ADVICE = {
    "divergences": "Pass `target_accept=0.99` to `pm.sample`, or write a hierarchy non-centred.",
    "missed mode": _FAR_APART,
    "stuck chain": "Give `pm.sample` valid `initvals`, or sum discrete unknowns out, as `pm.Mixture` does.",
    "slow chains": "Reparameterise, or sum discrete unknowns out, as `pm.Mixture` does.",
    "impossible draws": "Call `model.check_start_vals`: a chain can start, and stay, at probability zero.",
    "kept warm-up": "Raise `tune` in `pm.sample`.",
    **dict.fromkeys(("shifted", "too wide", "too narrow", "wrong shape", "wrong probability"), _SAME_MODEL),
}
_FOR_SAMPLER_AUTHORS = (
    "Check that the sampler has",
    "Check for a variance",
    "Check the starting point",
    "Start chains",
    "Look for a",
    "Raise the target",
    "Drop the warm-up",
    "Run longer ones",
)


def in_pymc_terms(findings: list[Finding], theirs: Fit) -> list[Finding]:
    """The findings, with advice that names PyMC's options."""
    return findings if approximation_of(theirs) else [_advised(finding, theirs) for finding in findings]


def _advised(finding: Finding, theirs: Fit) -> Finding:
    if finding.engine not in (THEIRS, None):
        return finding
    if finding.draws_wanted:
        chains = theirs.posterior.draws.runs
        call = f"`pm.sample({-(-finding.draws_wanted // chains)}, chains={chains})`"
        return replace(finding, advice=f"{call} would probably settle it. Or raise the tolerance.")
    if finding.cause not in _ADVICE:
        return finding
    cut = min((at for start in _FOR_SAMPLER_AUTHORS if (at := finding.advice.find(start)) >= 0), default=None)
    return replace(finding, advice=f"{finding.advice[:cut].rstrip()} {_ADVICE[finding.cause]}".lstrip())
