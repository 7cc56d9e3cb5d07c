"""Say in words where two solutions differ, by how much, and what is likely behind it."""

from dataclasses import dataclass

import numpy as np

from bayescheck.checks.comparison.dependence import LOG_DENSITY
from bayescheck.checks.comparison.events import Comparison
from bayescheck.checks.findings.health import divergences
from bayescheck.checks.findings.modes import SMALLEST_MODE
from bayescheck.checks.outcome import advice_for, approximation_of, named
from bayescheck.graph import Array
from bayescheck.results.fit import Fit

type Position = tuple[int, int]

_OTHER_TARGET = "Check that the sampler has the same prior, likelihood and data, and any Jacobian."


@dataclass(frozen=True)
class Cause:
    name: str
    text: str
    culprit: str | None = None
    """The engine at fault, where the draws themselves show it."""


def figures_in_words(comparison: Comparison, at: Position, reference: Fit) -> str:
    """Both probabilities of one event, such as "P(theta <= 0.5) is 0.213 in pymc and 0.113 in exact"."""
    key, point = comparison.keys[at[0]], comparison.points[at]
    if comparison.kind == "dependence":
        event = f"the chance that {key},"
    elif comparison.kind == "interval":
        event = f"the chance that `{key}` is in the reference's central {point:.0%}"
    elif comparison.kind == "answer":
        event = key
    else:
        labels = getattr(reference.prepared.reported.get(comparison.variable), "over", None)
        value = f"{point:.6g}" if labels is None else f'"{labels.labels[max(int(point), 0)]}"'
        event = f"P({key} {'<=' if comparison.kind == 'cdf' else '=='} {value})"
    found, expected = comparison.found.value[at], comparison.expected.value[at]
    digits = int(np.clip(1 - np.floor(np.log10(max(abs(found - expected), 1e-9))), 3, 8))
    return (
        f"{event} is {found:.{digits}f} in {named(comparison.engine)} "
        f"and {expected:.{digits}f} in {reference.engine}"
    )


def likely_cause(comparison: Comparison, at: Position, reference: Fit, candidate: Fit) -> Cause:
    if method := approximation_of(candidate):
        text = f"{method} is not exact even where the program is right. To test the program, run a sampler."
        return Cause("approximation", text)
    quantity = comparison.quantity
    if quantity is not None and quantity.name != LOG_DENSITY:
        sides = [(candidate, quantity.found), (reference, quantity.expected)]
        for (fit, sample), (_, other) in (sides, sides[::-1]):
            if not sample.is_independent and (
                cause := _poor_coverage(fit, sample.values[at[0]], other.values[at[0]], quantity.is_discrete)
            ):
                return cause
    for fit in (candidate, reference):
        if count := divergences(fit):
            text = f"The likely cause is the {count:,} divergences in {named(fit.engine)}."
            return Cause("divergences", text, fit.engine)
    if comparison.kind == "answer":
        return Cause("wrong probability", "")
    if quantity is None or quantity.name == LOG_DENSITY:
        advice = advice_for(candidate.engine, "Were the columns shuffled or drawn apart?")
        return Cause("wrong dependence", f"Each variable looks right alone, but not together. {advice}")
    if comparison.kind == "probability":
        return Cause("wrong probability", advice_for(candidate.engine, _OTHER_TARGET))
    return _misfit(quantity.found.values[at[0]], quantity.expected.values[at[0]], candidate.engine)


def _poor_coverage(fit: Fit, draws: Array, others: Array, is_discrete: bool) -> Cause | None:
    """Whether `draws` are stuck, or lack a part of the distribution that `others` show."""
    where, chains = named(fit.engine), draws.reshape(fit.posterior.draws.runs, -1)
    is_still = (chains == chains[:, :1]).all(axis=1)
    is_stuck = is_still & ~np.isin(chains[:, 0], _common_values(others))
    if fit.posterior.draws.arrangement == "chains" and is_stuck.any():
        text = f"The likely cause is a stuck chain: {is_still.sum()} of {len(chains)} in {where} never move."
        return Cause("stuck chain", text, fit.engine)
    draws, others = np.sort(draws[np.isfinite(draws)]), others[np.isfinite(others)]
    if not len(draws) or not len(others):
        return None
    if is_discrete and len(np.unique(others)) <= 100:
        missed = others[~np.isin(others, draws)]
    else:
        missed = _separate_mode(draws.astype(float), others.astype(float))
    if not SMALLEST_MODE * len(others) < len(missed) < (1 - SMALLEST_MODE) * len(others):
        return None
    place = "" if is_discrete else f" near {np.median(missed):.4g}"
    advice = advice_for(fit.engine, "Start chains far apart, or add moves that jump between modes.")
    text = (
        f"The likely cause is a missed mode: {len(missed) / len(others):.0%} of the mass{place} is "
        f"absent from {where}. {advice}"
    )
    return Cause("missed mode", text, fit.engine)


def _common_values(draws: Array) -> Array:
    """Values so likely that a sound chain may never leave them."""
    values, counts = np.unique(draws, return_counts=True)
    return values[counts > 0.99 * len(draws)]


def _separate_mode(ordered: Array, others: Array) -> Array:
    """Those of `others` that lie outside the range of `ordered`, if a valley lies between."""
    for distances in (ordered[0] - others, others - ordered[-1]):
        if np.mean(distances > 0) > SMALLEST_MODE:
            near, middle = np.quantile(distances[distances > 0], [0.2, 0.6])
            if near > middle - near:
                return others[distances > 0]
    return others[:0]


def _misfit(draws: Array, expected: Array, engine: str) -> Cause:
    """Compare centres and spreads by quantiles, which exist where moments do not."""
    with np.errstate(all="ignore"):
        found, wanted = (
            np.quantile(x.astype(float), [0.025, 0.16, 0.5, 0.84, 0.975]) for x in (draws, expected)
        )
        spreads = [(q[4] + q[3] - q[1] - q[0]) / 5.91 for q in (found, wanted)]
        shift, ratio = (found[1:4] - wanted[1:4]).mean() / spreads[1], spreads[0] / spreads[1]
    if not np.isfinite([shift, ratio]).all() or max(abs(shift), 1.5 * abs(ratio - 1)) < 0.05:
        return Cause("wrong shape", advice_for(engine, _OTHER_TARGET))
    where = named(engine)
    if abs(shift) > 1.5 * abs(ratio - 1):
        side = "higher" if shift > 0 else "lower"
        return Cause(
            "shifted", f"It lies {abs(shift):.2f} sd {side} in {where}. {advice_for(engine, _OTHER_TARGET)}"
        )
    text = f"Its spread is {ratio:.2f} times as large in {where}."
    advice = advice_for(engine, "Check for a variance given as an sd, and that rejected steps are kept.")
    return Cause("too wide" if ratio > 1 else "too narrow", f"{text} {advice}")
