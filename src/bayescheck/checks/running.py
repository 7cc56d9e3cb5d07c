"""Judge the engines' solutions, and draw more for as long as that could settle the matter."""

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Literal

from bayescheck.checks.findings.conflict import conflict_finding
from bayescheck.checks.findings.densities import points_from
from bayescheck.checks.findings.gaps import findings_of
from bayescheck.checks.findings.in_pymc import in_pymc_terms
from bayescheck.checks.findings.mirror import mirror_finding
from bayescheck.checks.findings.modes import is_missed
from bayescheck.checks.judgement import SAMPLERS, TOLERANCE, Judgement, is_full, tolerance_for
from bayescheck.checks.outcome import THEIRS, Finding, Outcome
from bayescheck.checks.solutions import Solutions, serve_pymc
from bayescheck.checks.worker import can_fork, worker
from bayescheck.engines import ENGINES
from bayescheck.engines.pymc import cells_of_a_draw
from bayescheck.errors import BadInput, did_you_mean, listing
from bayescheck.model import Model
from bayescheck.model.imported import Imported
from bayescheck.model.preparation import prepare
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import MOST_CELLS_DRAWN, Settings
from bayescheck.runner import Failure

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
    with worker(partial(serve_pymc, model, prepared, fork), settings.progress, fork=fork) as ask_pymc:
        run = _Run(model, prepared, settings, ask_pymc, tolerance=tolerance or TOLERANCE)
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


@dataclass
class _Run(Solutions):
    tolerance: float = TOLERANCE
    findings: list[Finding] = field(default_factory=list)
    density_gap: float | None = None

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
        self.solve(wanted, gives_way=grid_gives_way)
        if self.is_grid_waiting:
            all_vouch = {fit.engine for fit in self.vouching()}.issuperset(SAMPLERS)
            if not (all_vouch and self._is_clear(None)):
                self.solve({"grid": wanted["grid"]})
        # Even where PyMC's sampler failed, its densities are a check on ours.
        if "pymc" in self.fits and self.prepared.unknowns and self.vouching():
            self._compare_densities()
        for engine in (name for name in SAMPLERS if name in self.declined):
            text = f"The check is not complete without {engine}."
            advice = "To compare only the others, name them with `--engine`, or `engines=` in Python."
            self.findings.append(Finding("inconclusive", "declined", text, advice, engine))
        self.require_a_solution()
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
            self.solve({engine: short if count < ess else full}, gives_way=grid_gives_way)
            if count < ess and engine in self.fits:
                if outcome := self._short_look(theirs):
                    return outcome
                self.solve({engine: full})
            if self.vouching():
                break
        if self.is_grid_waiting and not (self.vouching() and self._is_clear(self._as_read(theirs)[0])):
            self.solve({"grid": full})
        self.require_a_solution()
        fit, doubts = self._as_read(theirs)
        self.findings += doubts
        return self._settle(fit)

    def _short_look(self, theirs: "TheirDraws") -> Outcome | None:
        if not self.vouching():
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

        return theirs.beside(self.compared()[0], differs)

    def _compare_densities(self) -> None:
        try:
            self.density_gap, findings = self.ask_pymc(points_from(self.prepared, self.compared()))()
        except Exception as error:
            text = f"The log densities could not be compared: {Failure(error)}"
            findings = [Finding("inconclusive", "crash", text)]
        self.findings += findings

    def _settle(self, theirs: Fit | None = None) -> Outcome:
        look = 1
        while True:
            self.settings.progress("comparing", 0)
            judgement, findings = self._look(theirs, _FALSE_ALARMS[look - 1])
            if look == len(_FALSE_ALARMS) or not (larger := self._larger_runs(judgement, findings)):
                return self._outcome(judgement, findings, look)
            del judgement  # It would keep alive the draws that are replaced.
            self.solve(larger)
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
            {fit.engine: fit for fit in self.set_aside()},
        )

    def _look(self, theirs: Fit | None, false_alarms: float) -> tuple[Judgement, list[Finding]]:
        fits = self.compared() if theirs is None else [self.compared()[0], theirs]
        # A search may overrate a mode. An exact solution knows better.
        exact = self.fits.get("exact")
        modes = [found for found in self.modes if exact is None or not is_missed(exact, found.mode)]
        judgement = Judgement({fit.engine: fit for fit in fits}, self.tolerance, false_alarms)
        return judgement, [*findings_of(judgement, modes), *self.findings, *self.omissions(judgement)]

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
