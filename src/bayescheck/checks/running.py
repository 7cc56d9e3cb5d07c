"""Run the engines, judge their solutions, and draw more for as long as that could settle the matter."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from bayescheck.checks.findings.conflict import conflict_finding
from bayescheck.checks.findings.densities import compare_densities, points_from
from bayescheck.checks.findings.gaps import findings_of
from bayescheck.checks.findings.in_pymc import in_pymc_terms
from bayescheck.checks.findings.mirror import mirror_finding
from bayescheck.checks.findings.modes import FoundMode, is_missed
from bayescheck.checks.findings.strays import missed_mass
from bayescheck.checks.judgement import SAMPLERS, TOLERANCE, Judgement, is_full, tolerance_for
from bayescheck.checks.outcome import SET_ASIDE, THEIRS, Finding, Outcome, Verdict
from bayescheck.checks.worker import Start, can_fork, worker
from bayescheck.engines import ENGINES, solve
from bayescheck.engines.pymc import cells_of_a_draw
from bayescheck.errors import BadInput, NotApplicable, Slower, did_you_mean, listing
from bayescheck.graph import Array
from bayescheck.model import Model
from bayescheck.model.imported import Imported, with_own_densities
from bayescheck.model.preparation import prepare
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import MOST_CELLS_DRAWN, Progress, Settings, no_progress
from bayescheck.runner import Failure, task_seed

if TYPE_CHECKING:
    from bayescheck.checks.foreign import ForeignDraws, TheirDraws

_FALSE_ALARMS = (0.002, 0.0005, 0.0005)
"""For each look, the chance that correct solutions get "disagree" from any gap."""
_MOST_GROWTH = 10
_HOPELESS = 300
_MOST_CELLS = 4 * MOST_CELLS_DRAWN
_CELLS_AT_FIRST, _FEWEST_AT_FIRST = 2 * MOST_CELLS_DRAWN, 5_000
"""The numbers that the engines' first draws share by default, and the fewest draws that this leaves each."""
_REFERENCE_DRAWS = 4
"""A reference draws this many times `ess`, so that it adds little error of its own."""
_SEVERITY = {"disagree": 0, "inconclusive": 1, None: 2}
_CURED_BY_DRAWS = ("too few draws", "missed mode", "slow chains", "suspect gap")


def run_check(
    model: Model,
    settings: Settings,
    against: "ForeignDraws | None" = None,
    names: Mapping[str, str | None] | None = None,
    engines: Sequence[str] | None = None,
    tolerance: float | Literal["auto"] | None = "auto",
    *,
    is_only_check: bool = False,
) -> Outcome:
    """With `is_only_check`, PyMC may run in a process of its own, and what it compiles is not kept."""
    if tolerance == "auto":
        tolerance = None if against is None else TOLERANCE
    if tolerance is not None and not 0 < tolerance < 1:
        raise BadInput(f"`tolerance` is {tolerance}, but it must be between 0 and 1, such as 0.03.")
    if names and against is None:
        raise BadInput("there are names to map, but no draws.", hint="Give the draws as `against`.")
    prepared = prepare(model)
    if not prepared.reported:
        raise BadInput("every variable is observed, so there is no posterior to check.")
    usual = [name for name in ENGINES if against is None or name != "pymc"]
    chosen = _chosen(engines or usual, fewest=2 if against is None else 1)
    fork = is_only_check and "pymc" in chosen and "pymc" not in sys.modules and can_fork()
    with worker(partial(_ask_pymc, model, prepared, fork), settings.progress, fork=fork) as ask_pymc:
        run = _Run(model, prepared, settings, tolerance or TOLERANCE, ask_pymc)
        if against is None:
            room = math.inf if tolerance else _room(prepared, settings, len(chosen))
            return run.check_engines(chosen, room, grid_gives_way=not engines)
        from bayescheck.checks.foreign import TheirDraws

        theirs = TheirDraws.read(model, prepared, against, names or {}, settings)
        run.tolerance = tolerance or tolerance_for(theirs.draws.count)
        return run.check_draws(theirs, chosen, grid_gives_way=not engines)


def _chosen(engines: Iterable[str], fewest: int) -> list[str]:
    for engine in engines:
        if engine not in ENGINES:
            hint = did_you_mean(engine, ENGINES, f"The engines are {listing(ENGINES)}.")
            raise BadInput(f"`{engine}` is not an engine to check.", hint=hint)
    if len(chosen := [engine for engine in ENGINES if engine in engines]) < fewest:
        raise BadInput("a check takes two engines or more.", hint="Use `fit` to run one.")
    return chosen


def _room(model: Model, settings: Settings, engines: int) -> float:
    """How many draws each engine may make at first. An `ess` above the default buys more."""
    draws = max(_CELLS_AT_FIRST / engines / cells_of_a_draw(model), _FEWEST_AT_FIRST)
    return draws * max(1, settings.ess / Settings.ess)


def _ask_pymc(
    model: Model, prepared: Model, is_apart: bool, request: Settings | dict[str, Array], progress: Progress
) -> Any:
    """All that needs PyMC imported: a solution with these settings, or the densities at these points."""
    if not isinstance(request, Settings):
        return compare_densities(with_own_densities(model) or prepared, request)
    fit = solve(model, "pymc", replace(request, progress=progress), prepared)
    # The figures need ArviZ, which only the process that ran PyMC has imported.
    return fit.posterior, {"figures": fit.figures} if is_apart else {}


@dataclass
class _Run:
    model: Model
    prepared: Model
    settings: Settings
    tolerance: float
    ask_pymc: Start
    fits: dict[str, Fit] = field(default_factory=dict)
    declined: dict[str, str] = field(default_factory=dict)
    crashed: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    modes: list[FoundMode] = field(default_factory=list)
    density_gap: float | None = None
    is_grid_waiting: bool = False

    def check_engines(self, engines: list[str], room: float, *, grid_gives_way: bool) -> Outcome:
        """Compare every engine that applies with the strongest of them, in `room` draws of each."""
        ess = self.settings.ess
        # A sampler makes about two draws for each effective one.
        sampled, independent = int(min(ess, room / 2)), int(min(_REFERENCE_DRAWS * ess, room))
        wanted = {engine: sampled if engine in SAMPLERS else independent for engine in engines}
        if room < math.inf and (tolerance := tolerance_for(int(room))) > self.tolerance:
            text = f"The model is so large that, to save memory, the tolerance is {tolerance:g}."
            advice = f"Ask for a tolerance of {TOLERANCE:g} to have more drawn."
            self.findings.append(Finding(None, "large model", text, advice))
            self.tolerance = tolerance
        self._solve(wanted, gives_way=grid_gives_way)
        if self.is_grid_waiting:
            all_vouch = {fit.engine for fit in self._vouching()}.issuperset(SAMPLERS)
            if not (all_vouch and self._is_clear(None)):
                self._solve({"grid": wanted["grid"]})
        # Even where PyMC's sampler failed, its densities are a check on ours.
        if "pymc" in self.fits and self.prepared.unknowns and self._vouching():
            self._compare_densities()
        for engine in (name for name in SAMPLERS if name in self.declined):
            text = f"The check is not complete without {engine}."
            advice = "To compare only the others, name them with `--engine`, or `engines=` in Python."
            self.findings.append(Finding("inconclusive", "declined", text, advice, engine))
        self._require_a_solution()
        return self._settle()

    def _is_clear(self, theirs: Fit | None) -> bool:
        """Whether nothing is off, so that a slow grid has nothing to settle."""
        findings = self._look(theirs, _FALSE_ALARMS[0])[1]
        return all(finding.verdict is None or finding.cause == "too few draws" for finding in findings)

    def check_draws(self, theirs: "TheirDraws", engines: list[str], *, grid_gives_way: bool) -> Outcome:
        """Compare someone's draws with the first engine that gives a reliable solution.

        A short trace first meets a short run, which blames nobody. The full one follows if it could
        change the verdict.
        """
        ess, count = self.settings.ess, theirs.draws.count
        full = ess * _REFERENCE_DRAWS
        for engine in engines:
            # A sampler's `ess` is that of its slowest cell, and most have several times more.
            short = max(count, ess * 2 // 5) * (1 if engine in SAMPLERS else _REFERENCE_DRAWS)
            self._solve({engine: short if count < ess else full}, gives_way=grid_gives_way)
            if count < ess and engine in self.fits:
                if outcome := self._short_look(theirs):
                    return outcome
                self._solve({engine: full})
            if self._vouching():
                break
        if self.is_grid_waiting and not (self._vouching() and self._is_clear(self._as_read(theirs)[0])):
            self._solve({"grid": full})
        self._require_a_solution()
        fit, doubts = self._as_read(theirs)
        self.findings += doubts
        return self._settle(fit)

    def _short_look(self, theirs: "TheirDraws") -> Outcome | None:
        if not self._vouching():
            return None
        fit, doubts = self._as_read(theirs)
        judgement, findings = self._look(fit, _FALSE_ALARMS[0])
        is_blamed = any(finding.verdict == "disagree" for finding in findings)
        if is_blamed or judgement.may_hide_a_fault or judgement.is_nearly_settled:
            return None
        return self._outcome(judgement, [*findings, *doubts], looks=1)

    def _as_read(self, theirs: "TheirDraws") -> tuple[Fit, list[Finding]]:
        if isinstance(self.model, Imported) and self.density_gap is None and self.prepared.unknowns:
            self._compare_densities()  # The proof of the reading once more, where the posterior lies.

        def differs(fit: Fit) -> bool:
            judgement, findings = self._look(fit, _FALSE_ALARMS[0])
            return bool(judgement.engines_off) or any(finding.verdict == "disagree" for finding in findings)

        return theirs.beside(self._compared()[0], differs)

    def _solve(self, wanted: Mapping[str, int], *, gives_way: bool = False) -> None:
        """Solve with each engine for its `ess`. PyMC starts first and is waited for last."""
        for engine, finish in [(name, self._start(name, ess, gives_way)) for name, ess in wanted.items()]:
            try:
                fit = finish()
            except NotApplicable as reason:
                self.is_grid_waiting |= isinstance(reason, Slower)
                if engine not in self.fits:
                    self.declined[engine] = str(reason)
            except Exception as error:
                # Once an engine has solved the model, it is not the input that is at fault.
                if isinstance(error, BadInput) and not self.fits:
                    raise
                self.crashed[engine] = str(Failure(error))
            else:
                self.modes += [FoundMode(engine, mode) for mode in fit.posterior.modes]
                if engine in SAMPLERS or fit.posterior.reliable:
                    self.fits[engine] = fit
                    self.declined.pop(engine, None)
                elif engine not in self.fits:
                    self.declined[engine] = " ".join(fit.posterior.problems)
        self.fits = {engine: self.fits[engine] for engine in ENGINES if engine in self.fits}

    def _start(self, engine: str, ess: int, gives_way: bool) -> Callable[[], Fit]:
        # New draws owe nothing to the ones that left the matter open.
        seed = task_seed(self.settings.seed, f"{ess} draws") if engine in self.fits else self.settings.seed
        settings = replace(self.settings, ess=min(ess, 10**8), seed=seed, gives_way=gives_way)
        if engine != "pymc":
            return partial(solve, self.model, engine, settings, self.prepared)
        wait = self.ask_pymc(replace(settings, progress=no_progress))

        def finish() -> Fit:
            posterior, cached = wait()
            fit = Fit(self.model, self.prepared, posterior, settings)
            vars(fit).update(cached)
            return fit

        return finish

    def _compare_densities(self) -> None:
        try:
            self.density_gap, findings = self.ask_pymc(points_from(self.prepared, self._compared()))()
        except Exception as error:
            text = f"The log densities could not be compared: {Failure(error)}"
            findings = [Finding("inconclusive", "crash", text)]
        self.findings += findings

    def _require_a_solution(self) -> None:
        if not self.fits:
            reasons = " ".join(f"{name}: {why}" for name, why in (self.declined | self.crashed).items())
            raise NotApplicable(f"no engine could solve this model. {reasons}")

    def _settle(self, theirs: Fit | None = None) -> Outcome:
        look = 1
        while True:
            self.settings.progress("comparing", 0)
            judgement, findings = self._look(theirs, _FALSE_ALARMS[look - 1])
            if look == len(_FALSE_ALARMS) or not (larger := self._larger_runs(judgement, findings)):
                return self._outcome(judgement, findings, look)
            del judgement  # It would keep alive the draws that are replaced.
            self._solve(larger)
            look += 1

    def _outcome(self, judgement: Judgement, findings: list[Finding], looks: int) -> Outcome:
        findings += filter(None, [mirror_finding(judgement.reference), conflict_finding(judgement.reference)])
        if isinstance(self.model, Imported) and THEIRS in judgement.fits:
            findings = in_pymc_terms(findings, judgement.fits[THEIRS])
        return Outcome(
            judgement.fits,
            tuple(judgement.gaps.values()),
            tuple(sorted(findings, key=lambda finding: _SEVERITY[finding.verdict])),
            self.tolerance,
            self.settings.seed,
            self.declined,
            self.crashed,
            looks,
            self.density_gap,
            {fit.engine: fit for fit in self._set_aside()},
        )

    def _vouching(self) -> list[Fit]:
        return [fit for fit in self.fits.values() if fit.posterior.reliable]

    def _compared(self) -> list[Fit]:
        """The reliable solutions, with the most trusted first. Failing any, the longest run is shown."""
        return self._vouching() or [max(self.fits.values(), key=lambda fit: fit.posterior.draws.count)]

    def _set_aside(self) -> list[Fit]:
        compared = {fit.engine for fit in self._compared()}
        return [fit for engine, fit in self.fits.items() if engine not in compared]

    def _look(self, theirs: Fit | None, false_alarms: float) -> tuple[Judgement, list[Finding]]:
        fits = self._compared() if theirs is None else [self._compared()[0], theirs]
        # A search may overrate a mode. An exact solution knows better.
        exact = self.fits.get("exact")
        modes = [found for found in self.modes if exact is None or not is_missed(exact, found.mode)]
        judgement = Judgement({fit.engine: fit for fit in fits}, self.tolerance, false_alarms)
        return judgement, [*findings_of(judgement, modes), *self.findings, *self._omissions(judgement)]

    def _larger_runs(self, judgement: Judgement, findings: list[Finding]) -> dict[str, int]:
        """The `ess` to ask of each engine, if more draws are all that agreement lacks."""
        if any(f.verdict == "disagree" or (f.verdict and f.cause not in _CURED_BY_DRAWS) for f in findings):
            return {}
        larger = {}
        for engine, times in judgement.shortfalls().items():
            fit = judgement.fits[engine]
            room = _MOST_CELLS / sum(values.size for values in fit.posterior.draws.values.values())
            if engine != THEIRS and not is_full(fit) and room >= 2:
                larger[engine] = int(fit.settings.ess * min(times, room, _MOST_GROWTH))
            else:
                room = 1
            if times > min(_MOST_GROWTH * room, _HOPELESS):
                return {}  # This one will stay far too short, whatever the others do.
        return {engine: larger[engine] for engine in ENGINES if engine in larger}

    def _omissions(self, judgement: Judgement) -> Iterator[Finding]:
        # Someone's draws need one reference, and any that is reliable will do.
        verdict: Verdict | None = None if THEIRS in judgement.fits else "inconclusive"
        for engine, error in self.crashed.items():
            yield Finding(verdict, "crash", f"{engine} failed: {error}", engine=engine)
        vouching, set_aside = self._vouching(), self._set_aside()
        for fit in set_aside:
            text = f"{fit.engine} was set aside, since it does not vouch for its draws."
            yield Finding(None, SET_ASIDE, " ".join([text, *fit.posterior.problems]), engine=fit.engine)
            if vouching and (finding := missed_mass(fit, vouching)):
                yield finding
        is_enough = len(vouching) > 1 and any(fit.engine in SAMPLERS for fit in vouching)
        if set_aside and not is_enough and THEIRS not in judgement.fits:
            left = f"Only {' and '.join(fit.engine for fit in vouching)}" if vouching else "No engine"
            text = f"{left} gave a reliable result. Agreement takes two engines, one of them a sampler."
            yield Finding("inconclusive", "too few engines", text)
        elif not judgement.gaps:
            text = f"There is nothing to compare with {judgement.reference.engine}."
            yield Finding("inconclusive", "nothing to compare", text)
