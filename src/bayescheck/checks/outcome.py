"""What a check found."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from bayescheck.graph import Array
from bayescheck.results.figures import json_number
from bayescheck.results.fit import Fit

type Verdict = Literal["agree", "disagree", "inconclusive"]
type Strength = Literal["exact", "quadrature", "sampler", "none"]
type Kind = Literal["cdf", "interval", "probability", "dependence", "answer"]

SET_ASIDE = "set aside"
THEIRS = "yours"
"""Stands for an engine's name where the draws are the user's."""
METHOD, WEIGHTED = "method", "weighted"
"""If the user's draws are not plain chains, this diagnostic names their approximation, or is `WEIGHTED`."""

_IMPRECISION = ("too few draws", "coarse grid")
_WIDEST_USEFUL_BOUND = 0.2


def rounded_up(number: float) -> float:
    """The next number above with two significant digits, so that a bound stays a bound."""
    step = 10.0 ** (math.floor(math.log10(number)) - 1)
    return float(f"{(math.floor(number / step + 1e-9) + 1) * step:.2g}")


def approximation_of(fit: Fit) -> str | None:
    """The name of the approximation, such as "ADVI", if the user's draws come from one."""
    method = fit.posterior.diagnostics.get(METHOD) if fit.engine == THEIRS else None
    return None if method in (None, WEIGHTED) else str(method)


def named(engine: str) -> str:
    """What a message calls the engine in the middle of a sentence."""
    return "your draws" if engine == THEIRS else engine


def advice_for(engine: str, hint: str) -> str:
    """A hint about a sampler's code is of use only to its author."""
    ours = "If it stays with another seed and a larger `ess`, the fault is in bayescheck: please report it."
    return hint if engine == THEIRS else ours


@dataclass(frozen=True)
class Gaps:
    """The probabilities of some events under one engine and under the reference. Arrays are (keys, points).

    The event is `key <= point` for "cdf", and `key == point` for "probability" (a label is its position). For
    "interval" it is that the key lies in the reference's central interval of mass `point`. For "dependence"
    and "answer" the key describes the event, and there is one point, NaN.
    """

    engine: str
    variable: str
    kind: Kind
    keys: list[str]
    points: Array
    expected: Array
    """The probabilities under the reference."""
    found: Array
    error: Array
    """The standard error of the gap."""
    band: Array
    """A gap on this side that is wider than this is more than Monte Carlo error explains."""
    bound: Array
    """The true gap is shown to be no wider than this."""

    @property
    def gap(self) -> Array:
        return self.found - self.expected

    @property
    def is_off(self) -> Array:
        return np.abs(self.gap) > self.band


@dataclass(frozen=True)
class Finding:
    """One reason for the verdict, or with `verdict` None a remark that does not bear on it."""

    verdict: Verdict | None
    cause: str
    """A few fixed words for programs, such as "missed mode"; docs/reference/findings.md lists them."""
    text: str
    advice: str = ""
    engine: str | None = None
    """The engine at fault, where the evidence points to one."""
    variable: str | None = None
    draws_wanted: int | None = None
    """If the user's draws are too few, how many in all would probably settle the matter."""

    def __str__(self) -> str:
        return f"{self.text} {self.advice}".rstrip()


@dataclass(frozen=True, repr=False)
class Outcome:
    fits: Mapping[str, Fit]
    """The solutions that were compared, by engine: at least one, with the reference first."""
    gaps: tuple[Gaps, ...]
    findings: tuple[Finding, ...]
    """The reasons for the verdict, with the gravest first."""
    tolerance: float
    seed: int
    declined: Mapping[str, str] = field(default_factory=dict)
    crashed: Mapping[str, str] = field(default_factory=dict)
    looks: int = 1
    """How many times the draws were compared; more were drawn in between."""
    density_gap: float | None = None
    """The largest difference between the NumPy and PyMC log densities, if they were compared."""
    set_aside: Mapping[str, Fit] = field(default_factory=dict)
    """The samplers that do not vouch for their draws, and so were not compared."""

    @property
    def all_fits(self) -> dict[str, Fit]:
        return {**self.fits, **self.set_aside}

    @property
    def verdict(self) -> Verdict:
        verdicts = {finding.verdict for finding in self.findings}
        if "disagree" in verdicts:
            return "disagree"
        return "inconclusive" if "inconclusive" in verdicts or not self.gaps else "agree"

    @property
    def bound(self) -> float | None:
        """If no fault was found, what every gap is shown to be below. It may be above the tolerance."""
        if not self.gaps or any(f.verdict and f.cause not in _IMPRECISION for f in self.findings):
            return None
        bound = rounded_up(self.largest("bound") or self.tolerance)
        if self.verdict == "agree":
            return min(bound, self.tolerance)
        return bound if bound <= _WIDEST_USEFUL_BOUND else None

    @property
    def draws_wanted(self) -> int | None:
        return next((finding.draws_wanted for finding in self.findings if finding.draws_wanted), None)

    @property
    def summary(self) -> str:
        """What was shown, or else the gravest finding."""
        if self.bound is not None:
            return f"No fault found; every gap is below {self.bound:g}."
        return next((finding.text for finding in self.findings if finding.verdict), "Nothing was compared.")

    @property
    def reference(self) -> str:
        return next(iter(self.fits))

    @property
    def strength(self) -> Strength:
        """How far the reference can be trusted."""
        if not self.fits[self.reference].posterior.reliable or self.reference == THEIRS:
            return "none"
        strengths: dict[str, Strength] = {"exact": "exact", "grid": "quadrature"}
        return strengths.get(self.reference, "sampler")

    @property
    def checked(self) -> list[str]:
        """The model's variables that were compared."""
        compared = {gaps.variable for gaps in self.gaps}
        return [name for name in self.fits[self.reference].prepared.reported if name in compared]

    @property
    def unchecked(self) -> list[str]:
        checked = set(self.checked)
        return [name for name in self.fits[self.reference].prepared.reported if name not in checked]

    @property
    def comparisons(self) -> int:
        return sum(gaps.found.size for gaps in self.gaps)

    def largest(self, figure: Literal["gap", "bound"], engine: str | None = None) -> float | None:
        """The widest gap or bound, of one engine or of all."""
        chosen = (gaps for gaps in self.gaps if engine in (None, gaps.engine))
        return max((float(np.abs(getattr(gaps, figure)).max()) for gaps in chosen), default=None)

    def to_json(self, *, figures: bool = True) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "summary": self.summary,
            "bound": self.bound,
            "draws_wanted": self.draws_wanted,
            "reference": self.reference,
            "reference_strength": self.strength,
            "tolerance": self.tolerance,
            "seed": self.seed,
            "findings": [vars(finding) for finding in self.findings],
            "checked": self.checked,
            "unchecked": self.unchecked,
            "comparisons": self.comparisons,
            "looks": self.looks,
            "gaps": {
                engine: {name: json_number(self.largest(name, engine)) for name in ("gap", "bound")}
                for engine in list(self.fits)[1:]
            },
            "log_density_gap": json_number(self.density_gap),
            "set_aside": {name: " ".join(fit.posterior.problems) for name, fit in self.set_aside.items()},
            "declined": dict(self.declined),
            "crashed": dict(self.crashed),
            "engines": {engine: fit.to_json() if figures else {} for engine, fit in self.all_fits.items()},
        }
