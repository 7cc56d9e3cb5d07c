"""Turn a judgement into findings.

A gap wider than Monte Carlo error explains is "disagree". "agree" needs every gap shown to be below the
tolerance, and no fault in any solution. All else is "inconclusive".
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayescheck.checks.comparison.dependence import DEPENDENCE, LOG_DENSITY
from bayescheck.checks.comparison.events import Comparison
from bayescheck.checks.findings.causes import Position, figures_in_words, likely_cause
from bayescheck.checks.findings.health import faults_beside, own_faults
from bayescheck.checks.findings.modes import FoundMode, missed_mode
from bayescheck.checks.judgement import SAMPLERS, Judgement, is_full
from bayescheck.checks.outcome import THEIRS, Finding, Verdict, approximation_of, named, rounded_up
from bayescheck.errors import quoted
from bayescheck.graph import Array
from bayescheck.results.fit import Fit


def findings_of(judgement: Judgement, modes: Sequence[FoundMode]) -> list[Finding]:
    reference, *candidates = fits = judgement.fits.values()
    missed = {fit.engine: finding for fit in fits if (finding := missed_mode(fit, modes))}
    sound = {fit.engine for fit in fits if fit.posterior.reliable} - missed.keys()
    findings = list(own_faults(reference))
    for fit in candidates:
        own = [comparison for comparison in judgement.comparisons if comparison.engine == fit.engine]
        quantities = {c.variable: c.quantity for c in own if c.quantity is not None}
        faults = [*own_faults(fit), *faults_beside(reference, fit, list(quantities.values()))]
        if off := [comparison for comparison in own if judgement.gaps[comparison].is_off.any()]:
            faults.append(_difference(judgement, fit, off, sound))
        elif all(fault.verdict != "disagree" for fault in faults):
            faults += _doubts(judgement, own)
        findings += faults
    said = {(finding.cause, finding.engine) for finding in findings}
    return [finding for finding in missed.values() if (finding.cause, finding.engine) not in said] + findings


def _difference(judgement: Judgement, fit: Fit, off: list[Comparison], sound: Collection[str]) -> Finding:
    """Report the widest gap that chance does not explain. Variables come before what follows from them."""
    model, reference = fit.prepared, judgement.reference
    variables = list(dict.fromkeys(c.variable for c in off if c.variable in model.reported))
    first = [name for name in variables if name in model.random] or variables
    off = [c for c in off if c.variable in first] or off
    off = [c for c in off if c.kind == "dependence"] or off
    widths = {c: np.abs(judgement.gaps[c].gap) * judgement.gaps[c].is_off for c in off}
    comparison = max(off, key=lambda c: widths[c].max())
    gaps, at = judgement.gaps[comparison], _highest(widths[comparison])
    cause = likely_cause(comparison, at, reference, fit)
    culprit, reason = (cause.culprit, "") if cause.culprit else _culprit(judgement, fit.engine, sound)
    subject = "Your sampler" if fit.engine == THEIRS else fit.engine
    if method := approximation_of(fit):
        subject = f"Your {method} approximation"
    if culprit is None:
        lead = f"{subject} and {reference.engine} differ"
    else:
        lead = f"{subject if culprit == fit.engine else culprit} is off"
    text = (
        f"{lead}: {figures_in_words(comparison, at, reference)}, a gap of {abs(gaps.gap[at]):.2g} "
        f"where Monte Carlo error explains {gaps.band[at]:.2g}."
    )
    if others := [name for name in variables if name != comparison.variable]:
        text += f" Also off: {quoted(others, 5)}."
    is_doubted = fit.engine == THEIRS and reference.engine not in sound and culprit != THEIRS
    is_moot = is_doubted or not reference.posterior.reliable
    advice = " ".join(filter(None, [reason, cause.text]))
    verdict: Verdict = "inconclusive" if is_moot else "disagree"
    return Finding(verdict, cause.name, text, advice, culprit, gaps.variable)


def _culprit(judgement: Judgement, engine: str, sound: Collection[str]) -> tuple[str | None, str]:
    """Which of the reference and `engine` is wrong or, if nothing shows that, why not."""
    reference, off = judgement.reference.engine, judgement.engines_off
    if (reference in sound) != (engine in sound):
        return engine if reference in sound else reference, ""
    if len(judgement.fits) > len(off) + 1:
        return engine, ""
    if reference in SAMPLERS:
        return None, "Both come from samplers, and nothing shows which one is wrong."
    if off >= set(SAMPLERS):
        samplers = replace(judgement, fits={name: judgement.fits[name] for name in SAMPLERS})
        if not samplers.engines_off:
            return None, f"The two samplers match each other, so {reference} may be the one at fault."
    return engine, ""


def _doubts(judgement: Judgement, own: Sequence[Comparison]) -> Iterator[Finding]:
    """Why one engine's comparisons do not show agreement, though none of their gaps is off."""
    reference, gaps = judgement.reference, judgement.gaps
    for comparison in own:
        if (is_unvisited := judgement.unvisited(comparison)).any():
            at = _highest(np.abs(gaps[comparison].gap) * is_unvisited)
            engine = comparison.engine if comparison.found.value[at] % 1 == 0 else reference.engine
            figures = figures_in_words(comparison, at, reference)
            text = f"A part of the posterior is absent from {named(engine)}: {figures}."
            advice = "The chains may be stuck, or only slow. Run longer ones, from starts far apart."
            yield Finding("inconclusive", "missed mode", text, advice, engine, comparison.variable)
            return
    if wide := [c for c in own if gaps[c].bound.max() >= judgement.tolerance]:
        yield _too_few_draws(judgement, max(wide, key=lambda c: gaps[c].bound.max()))
    for comparison in own:
        if (is_suspect := judgement.suspect(comparison)).any():
            at = _highest(np.abs(gaps[comparison].gap) * is_suspect)
            text = (
                "One gap is wider than chance usually makes it, though not wide enough to prove a fault: "
                f"{figures_in_words(comparison, at, reference)}."
            )
            yield Finding("inconclusive", "suspect gap", text, "Draw more.", variable=comparison.variable)
            return


def _too_few_draws(judgement: Judgement, comparison: Comparison) -> Finding:
    reference, tolerance, gaps = judgement.reference, judgement.tolerance, judgement.gaps[comparison]
    at = _highest(gaps.bound)
    subjects = {DEPENDENCE: "the dependence between variables", LOG_DENSITY: "the log density"}
    subject = subjects.get(gaps.variable, f"`{gaps.keys[at[0]]}`")
    bound = min(rounded_up(gaps.bound[at]), 1)
    text = (
        f"The gap between {named(gaps.engine)} and {reference.engine} in {subject} is "
        f"{abs(gaps.gap[at]):.3f} and may be {bound:g}; the tolerance is {tolerance:g}."
    )
    if comparison.slack[at] > tolerance / 2:
        advice = "Most of that is the grid's own error. Leave the grid out, or raise the tolerance."
        return Finding("inconclusive", "coarse grid", text, advice, "grid", gaps.variable)
    sides = {reference.engine: comparison.expected, gaps.engine: comparison.found}
    engine = min(sides, key=lambda name: sides[name].effective[at])
    if THEIRS in sides and comparison.found.effective[at] < 0.25 / judgement.error_wanted**2:
        engine = THEIRS  # No reference would make up for these.
    effective, draws = sides[engine].effective[at], judgement.fits[engine].posterior.draws
    whose = f"Your {draws.count:,} draws" if engine == THEIRS else f"The {draws.count:,} draws of {engine}"
    worth = f"{whose} are worth about {effective:,.0f} independent ones"
    if draws.runs > 1 and effective < min(5 * draws.runs, draws.count / 50):
        text = f"{worth}, too few to judge by: {figures_in_words(comparison, at, reference)}."
        advice = "The chains hardly move, or sit in different places."
        return Finding("inconclusive", "slow chains", text, advice, engine, gaps.variable)
    text, growth = f"{text} {worth}.", judgement.growth_to_settle(gaps.engine)
    wanted = None
    if is_full(judgement.fits[engine], growth):
        advice = "Memory does not hold enough draws of so large a model. Raise the tolerance."
    elif engine == THEIRS:
        wanted = int(rounded_up(growth * draws.count))
        chains = f" ({draws.runs:,} chains of {math.ceil(wanted / draws.runs):,})" * (draws.runs > 1)
        advice = f"Draw more: about {wanted:,} such draws{chains} would settle it. Or raise the tolerance."
    else:
        ess = rounded_up(growth * judgement.fits[engine].settings.ess)
        advice = f"Raise `ess`, to about {ess:,.0f} effective draws, or raise the tolerance."
    return Finding("inconclusive", "too few draws", text, advice, engine, gaps.variable, wanted)


def _highest(scores: Array) -> Position:
    row, column = np.unravel_index(scores.argmax(), scores.shape)
    return int(row), int(column)
