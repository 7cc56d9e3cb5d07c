"""Run the engines for a check, and keep what each gave: a solution, a refusal or a crash."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from bayescheck.checks.findings.densities import compare_densities
from bayescheck.checks.findings.modes import FoundMode
from bayescheck.checks.findings.strays import missed_mass
from bayescheck.checks.judgement import SAMPLERS, Judgement
from bayescheck.checks.outcome import SET_ASIDE, THEIRS, Finding, Verdict
from bayescheck.checks.worker import Start
from bayescheck.engines import ENGINES, solve
from bayescheck.errors import BadInput, NotApplicable, Slower
from bayescheck.graph import Array
from bayescheck.model import Model
from bayescheck.model.imported import with_own_densities
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import Progress, Settings, no_progress
from bayescheck.runner import Failure, task_seed


def serve_pymc(
    model: Model, prepared: Model, is_apart: bool, request: Settings | dict[str, Array], progress: Progress
) -> Any:
    """All that needs PyMC imported: a solution with these settings, or the densities at these points."""
    if not isinstance(request, Settings):
        return compare_densities(with_own_densities(model) or prepared, request)
    fit = solve(model, "pymc", replace(request, progress=progress), prepared)
    # The figures need ArviZ, which only the process that ran PyMC has imported.
    return fit.posterior, {"figures": fit.figures} if is_apart else {}


@dataclass
class Solutions:
    model: Model
    prepared: Model
    settings: Settings
    ask_pymc: Start
    """Has `serve_pymc` answer a request."""
    fits: dict[str, Fit] = field(default_factory=dict)
    declined: dict[str, str] = field(default_factory=dict)
    crashed: dict[str, str] = field(default_factory=dict)
    modes: list[FoundMode] = field(default_factory=list)
    is_grid_waiting: bool = False
    """Whether the grid gave way to Metropolis, and could still be run."""

    def solve(self, wanted: Mapping[str, int], *, gives_way: bool = False) -> None:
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

    def require_a_solution(self) -> None:
        if not self.fits:
            reasons = " ".join(f"{name}: {why}" for name, why in (self.declined | self.crashed).items())
            raise NotApplicable(f"no engine could solve this model. {reasons}")

    def vouching(self) -> list[Fit]:
        return [fit for fit in self.fits.values() if fit.posterior.reliable]

    def compared(self) -> list[Fit]:
        """The reliable solutions, with the most trusted first. Failing any, the longest run is shown."""
        return self.vouching() or [max(self.fits.values(), key=lambda fit: fit.posterior.draws.count)]

    def set_aside(self) -> list[Fit]:
        compared = {fit.engine for fit in self.compared()}
        return [fit for engine, fit in self.fits.items() if engine not in compared]

    def omissions(self, judgement: Judgement) -> Iterator[Finding]:
        # Someone's draws need one reference, and any that is reliable will do.
        verdict: Verdict | None = None if THEIRS in judgement.fits else "inconclusive"
        for engine, error in self.crashed.items():
            yield Finding(verdict, "crash", f"{engine} failed: {error}", engine=engine)
        vouching, set_aside = self.vouching(), self.set_aside()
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
