"""Independent ways to solve a model. Each is a package whose `solve(model, settings)` gives a Posterior."""

from dataclasses import replace
from functools import cache
from importlib import import_module

from threadpoolctl import ThreadpoolController

from bayescheck.errors import BadInput, NotApplicable, Slower, did_you_mean, listing
from bayescheck.model import Model
from bayescheck.model.imported import with_own_densities
from bayescheck.model.preparation import prepare
from bayescheck.model.pruning import without_predicted_series
from bayescheck.results.completion import complete
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import Posterior, Settings

ENGINES = ("exact", "grid", "metropolis", "pymc")
_AUTOMATIC = ENGINES[:3]
_OWN_SETTINGS = {"points": "grid", "jump": "metropolis"}
_thread_pools = cache(ThreadpoolController)


def check_engine(engine: str) -> None:
    if engine not in ("auto", *ENGINES):
        hint = did_you_mean(str(engine), ENGINES, f"The engines are auto, {listing(ENGINES)}.")
        raise BadInput(f"`{engine}` is not an engine.", hint=hint)


def solve(model: Model, engine: str, settings: Settings, prepared: Model | None = None) -> Fit:
    """Solve with one engine, or with `auto`: the first of exact, grid and metropolis that is reliable.

    Grid goes last where it expects to be slower.
    """
    check_engine(engine)
    for setting, owner in _OWN_SETTINGS.items():
        if getattr(settings, setting) is not None:
            if engine not in ("auto", owner):
                raise BadInput(f"`{setting}` is a setting of the {owner} engine, not of {engine}.")
            engine = owner
    prepared = prepared or prepare(model)
    if engine == "auto":
        return _first_reliable(model, settings, prepared)
    # Our matrices are small, and on a busy machine BLAS threads make them a hundred times slower.
    with _thread_pools().limit(limits=1, user_api="blas"):
        if engine != "exact" and not prepared.is_proper:  # What exact can integrate, it knows to be proper.
            from bayescheck.numeric.propriety import refuse_improper_posterior

            refuse_improper_posterior(prepared)
        given = (
            (with_own_densities(model) or prepared)
            if engine == "pymc"
            else without_predicted_series(prepared)
        )
        posterior = import_module(f"{__name__}.{engine}").solve(given, settings)
        posterior = complete(prepared, posterior, settings.rng(f"{engine} predictions"))
    return Fit(model, prepared, _with_what_the_model_says(posterior, model), settings)


def _with_what_the_model_says(posterior: Posterior, model: Model) -> Posterior:
    """Engines see only the prepared model, in which observations are mere constants."""
    notes = [*model.notes, *posterior.notes]
    if model.is_proper and (reason := model.why_no_evidence):
        posterior = replace(posterior, log_evidence=None, evidence_error=None)
        notes.append(f"There is no log evidence, because {reason}.")
    return replace(posterior, notes=tuple(notes))


def _first_reliable(model: Model, settings: Settings, prepared: Model) -> Fit:
    """If none is reliable, the result is that of the last one that gave any."""
    turns, fit, passed_over = [(engine, True) for engine in _AUTOMATIC], None, {}
    for engine, gives_way in turns:
        try:
            fit = solve(model, engine, replace(settings, gives_way=gives_way), prepared)
        except NotApplicable as reason:
            if isinstance(reason, Slower):
                turns.append((engine, False))
            passed_over[engine] = str(reason)
            continue
        if fit.posterior.reliable:
            break
        passed_over[engine] = " ".join(fit.posterior.problems)
    if fit is None:
        raise NotApplicable(passed_over["metropolis"])
    return replace(fit, settings=settings).annotated(**passed_over)
