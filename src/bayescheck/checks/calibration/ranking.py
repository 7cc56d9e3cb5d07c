"""Simulate data sets, sample the posterior of each, and rank the truth among the draws."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayescheck.building.implied import with_implied_requirements
from bayescheck.building.point_masses import with_flags_as_bounds
from bayescheck.checks.calibration.outcome import LOG_LIKELIHOOD, Calibration
from bayescheck.errors import BadInput, BayescheckError, NotApplicable
from bayescheck.graph import Array, cell_count
from bayescheck.model import Derived, Model, Random
from bayescheck.model.preparation import prepare
from bayescheck.model.pruning import prune
from bayescheck.numeric.densities import LogJoint
from bayescheck.results.draws import Draws
from bayescheck.results.figures import cell_keys
from bayescheck.results.fit import Fit
from bayescheck.results.groups import draw_jointly, refuse_improper
from bayescheck.results.posterior import Settings, no_progress
from bayescheck.runner import Failure, run_tasks, task_seed

DEFAULT_DATASETS = 500
DEFAULT_ESS = 1_000
MOST_DATASETS = 100_000
MOST_DRAWS_RANKED = 100
MOST_CELLS_RANKED = 1_000
"""An unknown with more cells than this is represented by evenly spaced ones."""
MOST_DERIVED_CELLS = 20
_DATASETS_PER_TASK = 5

type Sampler = Callable[[Model, Settings, Model], Fit]
"""Solves one data set, given the model with its data, the settings, and that model prepared."""


class SamplerError(BadInput):
    """The user's own function is at fault, not this data set."""


@dataclass(frozen=True)
class Ranks:
    """The ranks of the true values in one data set, by variable."""

    engine: str
    ranks: Mapping[str, Array]
    draws: int


def run_calibration(
    model: Model,
    sampler: Sampler,
    datasets: int,
    alpha: float,
    settings: Settings,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Calibration:
    if not 1 <= datasets <= MOST_DATASETS:
        raise BadInput(
            f"`datasets` is {datasets}, but it must be a whole number from 1 to {MOST_DATASETS:,}."
        )
    if not 1e-6 <= alpha <= 0.5:
        raise BadInput(f"`alpha` is {alpha}, but it must be from 0.000001 to 0.5, such as 0.01.")
    refuse_improper(model, "no data can be simulated to calibrate with")
    if not model.observed:
        raise BadInput("nothing is observed, so there is no posterior to calibrate.", hint="Give some data.")
    model = with_implied_requirements(replace(with_flags_as_bounds(model), questions=()), to_simulate=True)
    ranked = _ranked_variables(prepare(model.with_simulated({})))
    task = partial(_rank_some, model, ranked, sampler, replace(settings, progress=no_progress))
    blocks = [range(n, min(n + _DATASETS_PER_TASK, datasets)) for n in range(0, datasets, _DATASETS_PER_TASK)]
    # The first block runs here, so that a fault in the model or in the function stops the run at once.
    results = task(blocks[0], 0)
    progress = partial(settings.progress, "calibrating")
    progress(0)
    for block in run_tasks(task, blocks[1:], seed=0, jobs=jobs, scheduler=scheduler, progress=progress):
        if isinstance(block, Failure):
            raise block.error
        results += block
    return _gathered(model, ranked, results, alpha, settings.seed)


def _ranked_variables(prepared: Model) -> dict[str, Random | Derived]:
    unknowns = {variable.name for variable in prepared.unknowns}
    if not unknowns:
        raise BadInput("the observations depend on no unknown, so there is nothing to calibrate.")
    return {
        name: variable
        for name, variable in prepared.reported.items()
        if name in unknowns or cell_count(variable.dims) <= MOST_DERIVED_CELLS
    }


def _rank_some(
    model: Model,
    ranked: Mapping[str, Random | Derived],
    sampler: Sampler,
    settings: Settings,
    numbers: range,
    _: int,
) -> list[Ranks | BayescheckError]:
    results: list[Ranks | BayescheckError] = []
    for number in numbers:
        own = replace(settings, seed=task_seed(settings.seed, number))
        truth, data = draw_jointly(model, ranked.values(), own.rng("truth"), 1)
        simulated = model.with_simulated({name: values[..., 0] for name, values in data.items()})
        try:
            fit = sampler(simulated, own, prune(prepare(simulated), ranked))
            results.append(_rank(fit, truth, own.rng("ties")))
        except SamplerError as error:
            raise SamplerError(
                f"on data set {number + 1}, {error.problem}", hint=error.hint
            ) from error.__cause__
        except BayescheckError as error:
            results.append(error)
    return results


def _rank(fit: Fit, truth: Mapping[str, Array], rng: np.random.Generator) -> Ranks:
    """A rank among n draws, with ties broken at random, plus a uniform jitter, is uniform whatever n is."""
    if not fit.posterior.reliable:
        raise BayescheckError(" ".join(fit.posterior.problems))
    draws, unknowns = fit.posterior.draws, [variable.name for variable in fit.prepared.unknowns]
    names = [name for name in truth if name in draws.values]
    for name in set(names).intersection(unknowns):
        if np.isnan(draws.values[name]).any():
            raise BayescheckError(f"Some draws of `{name}` are NaN.")
    count = _effective_draws(draws, names)
    picks = (2 * np.arange(count) + 1) * draws.count // (2 * count)
    # The truth comes last in one batch with the draws, so that equal values get equal log likelihoods.
    batch = {name: np.concatenate([draws.values[name][..., picks], truth[name]], axis=-1) for name in names}
    series = {name: x.reshape(-1, count + 1)[_ranked_cells(x[..., 0].size)] for name, x in batch.items()}
    if batch.keys() >= {parent for variable in fit.prepared.observed for parent in variable.parents}:
        series[LOG_LIKELIHOOD] = np.broadcast_to(LogJoint(fit.prepared.observed)(batch), (1, count + 1))
    ranks = {}
    for name, values in series.items():
        values = np.where(np.isnan(values), np.inf, values)
        below, tied = (np.sum(compare(values, values[:, -1:]), axis=1) for compare in (np.less, np.equal))
        ranks[name] = (below + tied * rng.random(len(values))) / (count + 1)
    return Ranks(fit.engine, ranks, count)


def _effective_draws(draws: Draws, names: list[str]) -> int:
    """How many evenly spaced draws are nearly independent. Dependent ones would make the ranks U-shaped."""
    count = min(draws.count, MOST_DRAWS_RANKED)
    if draws.arrangement == "independent":
        return count
    series = np.array([draws.values[name].reshape(-1, draws.count)[0] for name in names])
    middle = np.median(series, axis=1, keepdims=True)
    events = np.where((series > middle).any(axis=1, keepdims=True), series > middle, series < middle)
    events = events[events.any(axis=1)]
    if not len(events):
        return count
    with np.errstate(divide="ignore"):
        effective = events.var(axis=1) / draws.standard_error(events) ** 2
    return int(np.clip(np.nanmin(effective, initial=count), 1, count))


def _ranked_cells(cells: int) -> Array:
    kept = min(cells, MOST_CELLS_RANKED)
    return np.arange(kept) * cells // kept


def _gathered(
    model: Model,
    ranked: Mapping[str, Random | Derived],
    results: list[Ranks | BayescheckError],
    alpha: float,
    seed: int,
) -> Calibration:
    """Leaving out a data set for what it holds biases nothing: ranks are uniform given any data."""
    good = [result for result in results if isinstance(result, Ranks)]
    if all(isinstance(result, NotApplicable) for result in results):
        raise NotApplicable(str(results[0]))
    names = [name for name in [*ranked, LOG_LIKELIHOOD] if good and all(name in each.ranks for each in good)]
    if good and not names:
        raise SamplerError("the sampler returns other variables for each data set.")
    quantities = []
    for name in names:
        keys = cell_keys(name, ranked[name].dims if name in ranked else ())
        quantities += [keys[cell] for cell in _ranked_cells(len(keys))]
    ranks = np.array([np.concatenate([each.ranks[name] for name in names]) for each in good])
    return Calibration(
        model,
        ", ".join(sorted({each.engine for each in good})),
        tuple(quantities),
        ranks.reshape(len(good), len(quantities)).T,
        np.array([each.draws for each in good]),
        {number: str(result) for number, result in enumerate(results, 1) if not isinstance(result, Ranks)},
        alpha,
        seed,
    )
