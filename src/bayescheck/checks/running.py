"""Run the engines, judge their solutions, and draw more for as long as that could settle the matter."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from bayescheck.checks.densities import compare_densities
from bayescheck.checks.judgement import SAMPLERS, Judgement
from bayescheck.checks.mirror import mirror_finding
from bayescheck.checks.outcome import THEIRS, Finding, Outcome, Verdict
from bayescheck.engines import ENGINES, solve
from bayescheck.errors import BadInput, NotApplicable, did_you_mean, listing
from bayescheck.model import Model
from bayescheck.model.preparation import prepare
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import MOST_CELLS_DRAWN, Settings
from bayescheck.runner import Failure, task_seed

if TYPE_CHECKING:
    from bayescheck.checks.foreign import ForeignDraws

TOLERANCE = 0.03

_FALSE_ALARMS = (0.002, 0.0005, 0.0005)
"""For each look, the chance that correct solutions get "disagree" from any gap."""
_MOST_GROWTH = 10
_REFERENCE_DRAWS = 4
"""A reference draws this many times `ess`, so that it adds little error of its own."""
_GRAVITY = {"disagree": 0, "inconclusive": 1, None: 2}


def run_check(
    model: Model,
    settings: Settings,
    against: "ForeignDraws | None" = None,
    names: Mapping[str, str] | None = None,
    engines: Sequence[str] | None = None,
    tolerance: float = TOLERANCE,
) -> Outcome:
    run = _Run(model, prepare(model), settings, tolerance)
    if against is not None:
        from bayescheck.checks.foreign import foreign_fit

        references = _chosen(engines or [name for name in ENGINES if name != "pymc"], fewest=1)
        return _check_draws(run, foreign_fit(model, run.prepared, against, names or {}, settings), references)
    if names:
        raise BadInput("there are names to map, but no draws.", mend="Give the draws as `against`.")
    return _check_engines(run, _chosen(engines or ENGINES, fewest=2))


def _check_engines(run: "_Run", engines: list[str]) -> Outcome:
    """Every engine that applies, against the strongest of them."""
    for engine in engines:
        run.attempt(engine, run.settings.ess * (1 if engine in SAMPLERS else _REFERENCE_DRAWS))
    if "pymc" in run.fits:
        run.compare_densities()
    for engine in (name for name in SAMPLERS if name in run.declined):
        text = f"The check is not complete without {engine}."
        advice = "To compare only the others, name them with `--engine`, or `engines=` in Python."
        run.findings.append(Finding("inconclusive", "declined", text, advice, engine))
    return run.settle()


def _check_draws(run: "_Run", theirs: Fit, engines: list[str]) -> Outcome:
    """Someone's draws, against the first engine that gives a reliable solution."""
    for engine in engines:
        run.attempt(engine, run.settings.ess * _REFERENCE_DRAWS)
        if any(fit.posterior.reliable for fit in run.fits.values()):
            break
    return run.settle(theirs)


def _chosen(engines: Iterable[str], fewest: int) -> list[str]:
    for engine in engines:
        if engine not in ENGINES:
            mend = did_you_mean(engine, ENGINES, f"The engines are {listing(ENGINES)}.")
            raise BadInput(f"`{engine}` is not an engine to check.", mend=mend)
    if len(chosen := [engine for engine in ENGINES if engine in engines]) < fewest:
        raise BadInput("a check takes two engines or more.", mend="Use `fit` to run one.")
    return chosen


@dataclass
class _Run:
    model: Model
    prepared: Model
    settings: Settings
    tolerance: float
    fits: dict[str, Fit] = field(default_factory=dict)
    declined: dict[str, str] = field(default_factory=dict)
    crashed: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    density_gap: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.tolerance < 1:
            raise BadInput(f"`tolerance` is {self.tolerance}, but it must be between 0 and 1, such as 0.03.")
        if not self.prepared.reported:
            raise BadInput("every variable is observed, so there is no posterior to check.")

    def attempt(self, engine: str, ess: int) -> None:
        """Solve with one engine. If it fails when asked for more draws, its earlier ones stand."""
        seed = self.settings.seed
        if engine in self.fits:
            seed = task_seed(seed, f"{ess} draws")
        settings = replace(self.settings, ess=min(ess, 10**8), seed=seed)
        try:
            fit = solve(self.model, engine, settings, self.prepared)
        except NotApplicable as reason:
            if engine not in self.fits:
                self.declined[engine] = str(reason)
        except Exception as error:
            # Once an engine has solved the model, it is not the input that is at fault.
            if isinstance(error, BadInput) and not self.fits:
                raise
            self.crashed[engine] = str(Failure(error))
        else:
            if engine in SAMPLERS or fit.posterior.reliable:
                self.fits[engine] = fit
            else:
                self.declined[engine] = " ".join(fit.posterior.problems)

    def compare_densities(self) -> None:
        try:
            self.density_gap, findings = compare_densities(self.prepared, self.fits.values())
        except Exception as error:
            findings = [
                Finding("inconclusive", "crash", f"The log densities could not be compared: {Failure(error)}")
            ]
        self.findings += findings

    def settle(self, theirs: Fit | None = None) -> Outcome:
        if not self.fits:
            reasons = " ".join(f"{name}: {why}" for name, why in (self.declined | self.crashed).items())
            raise NotApplicable(f"no engine could solve this model. {reasons}")
        for look, false_alarms in enumerate(_FALSE_ALARMS, 1):
            judgement = Judgement(self._ranked(theirs), self.tolerance, false_alarms)
            if look == len(_FALSE_ALARMS) or not (larger := self._larger_runs(judgement)):
                break
            for engine, ess in larger.items():
                self.attempt(engine, ess)
        findings = [*judgement.findings, *self.findings, *self._omissions(judgement)]
        findings += filter(None, [mirror_finding(judgement.reference)])
        return Outcome(
            judgement.fits,
            tuple(judgement.gaps),
            tuple(sorted(findings, key=lambda finding: _GRAVITY[finding.verdict])),
            self.tolerance,
            self.settings.seed,
            self.declined,
            self.crashed,
            look,
            self.density_gap,
        )

    def _ranked(self, theirs: Fit | None) -> dict[str, Fit]:
        """The strongest first."""
        ranked = sorted(self.fits.values(), key=lambda fit: not fit.posterior.reliable)
        return {fit.engine: fit for fit in (ranked if theirs is None else [ranked[0], theirs])}

    def _larger_runs(self, judgement: Judgement) -> dict[str, int]:
        """The `ess` to ask of each engine, if more draws are all that agreement lacks."""
        is_curable = all(
            finding.verdict is None
            or (finding.verdict == "inconclusive" and finding.cause in Judgement.DOUBTS)
            for finding in (*judgement.findings, *self.findings)
        )
        larger = {}
        for engine, times in judgement.shortfalls().items() if is_curable and not self.crashed else ():
            fit = judgement.fits[engine]
            room = 4 * MOST_CELLS_DRAWN / sum(values.size for values in fit.posterior.draws.values.values())
            is_full = (
                fit.posterior.draws.count < fit.settings.ess and fit.posterior.draws.layout == "independent"
            )
            # A run that would stay far too short is not worth making.
            if engine != THEIRS and not is_full and room >= max(2, times / 3):
                larger[engine] = int(fit.settings.ess * min(times, room, _MOST_GROWTH))
        return larger

    def _omissions(self, judgement: Judgement) -> Iterator[Finding]:
        for engine, error in self.crashed.items():
            # Someone's draws need one reference, and any that is reliable will do.
            verdict: Verdict | None = None if THEIRS in judgement.fits else "inconclusive"
            yield Finding(verdict, "crash", f"{engine} failed: {error}", engine=engine)
        if not judgement.gaps:
            text = f"There is nothing to compare with {judgement.reference.engine}."
            yield Finding("inconclusive", "nothing to compare", text)
