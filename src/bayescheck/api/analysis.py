"""The analysis around a posterior: updating, sweeping and comparing."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bayescheck.api.arguments import ModelOrPath, Names, as_model, as_names, as_settings, as_text, as_whole
from bayescheck.api.importing import as_spec
from bayescheck.api.results import CompareResult, LooResult, SweepResult, UpdateResult
from bayescheck.errors import BadInput, UnreliableWarning
from bayescheck.workflow.comparing import named_apart, run_comparison
from bayescheck.workflow.cross_validation import run_loo
from bayescheck.workflow.sweeping import run_sweep, values_of
from bayescheck.workflow.updating import make_feed, run_update


def update(
    model: ModelOrPath,
    batches: Sequence[Mapping[str, Any]] | None = None,
    *,
    by: str | Sequence[Any] | None = None,
    every: int | None = None,
    show: Names = None,
    engine: str = "auto",
    ess: int = 10_000,
    seed: int | None = None,
    interval: float = 0.95,
) -> UpdateResult:
    """Feed the observations in batches, and follow belief from the prior to the posterior.

    Parameters
    ----------
    batches
        The data of each batch, such as `[{"flips": 10, "heads": 7}, {"flips": 20, "heads": 9}]`.
        Without them, the model's own observations are fed.
    by
        The dim to feed along, the column whose values make the batches, or such values, one for each row.
    every
        How many labels or values make a batch.
    show
        The variables to follow. By default, all of up to 100 cells.
    model, engine, ess, seed, interval
        As in `fit`.

    Examples
    --------
    >>> result = bc.update("models/coin.yaml", [{"flips": 10, "heads": 7}, {"flips": 20, "heads": 9}])
    >>> [stage.variables["theta"]["form"] for stage in result.stages]
    ['Beta(1, 1)', 'Beta(8, 4)', 'Beta(17, 15)']
    """
    settings = as_settings(seed, ess=ess, interval=interval)
    feed = make_feed(
        as_spec(as_model(model)), batches, by, None if every is None else as_whole("every", every)
    )
    result = run_update(feed, engine, settings, as_names("show", show))
    return _warned(UpdateResult(**vars(result)))


def sweep(
    model: ModelOrPath,
    name: str,
    values: Iterable[float | str] | str,
    *,
    steps: int = 11,
    log: bool = False,
    show: Names = None,
    engine: str = "auto",
    ess: int = 10_000,
    seed: int | None = None,
    interval: float = 0.95,
) -> SweepResult:
    """Solve the model at each of several values of one number.

    Parameters
    ----------
    name
        A data value ("prevalence"), a cell of one ("visitors[new]"), a constant of the model, or a parameter
        of a distribution ("theta.alpha").
    values
        Numbers or labels, or a range such as "0.001..0.2".
    steps, log
        For a range: how many values, and whether they are evenly spaced on the log scale.
    model, show, engine, ess, seed, interval
        As in `update`.

    Examples
    --------
    >>> [stage.variables["theta"]["form"] for stage in bc.sweep("models/coin.yaml", "heads", [2, 7]).stages]
    ['Beta(3, 9)', 'Beta(8, 4)']
    """
    settings = as_settings(seed, ess=ess, interval=interval)
    model, name = as_spec(as_model(model)), as_text("name", name)
    values = values_of(model, name, values, as_whole("steps", steps), log)
    result = run_sweep(model, name, values, engine, settings, as_names("show", show))
    return _warned(SweepResult(**vars(result)))


def compare(
    models: Mapping[str, ModelOrPath] | Sequence[ModelOrPath],
    *,
    prior: Sequence[float] | Mapping[str, float] | None = None,
    loo: bool = False,
    engine: str = "auto",
    ess: int = 10_000,
    seed: int | None = None,
) -> CompareResult | LooResult:
    """The evidence, Bayes factors and posterior probabilities of models of the same observations.

    Parameters
    ----------
    models
        By name. In a list, each is named after its file, or else its title.
    prior
        The prior weight of each model, in order or by name; equal by default.
    loo
        Score them by leave-one-out cross-validation instead, with the Pareto k of each observation.
    engine, ess, seed
        As in `fit`. The pymc engine gives no evidence.

    Examples
    --------
    >>> bc.compare({"flat": "models/coin.yaml", "U-shaped": "models/coin_u_shaped.yaml"}).best
    'flat'
    """
    if isinstance(models, Mapping):
        named = {name: as_model(model) for name, model in models.items()}
    elif isinstance(models, Iterable) and not isinstance(models, str):
        named = named_apart([as_model(model) for model in models])
    else:
        raise BadInput("`compare` takes its models in a list, or in a dict by name.")
    if loo:
        if prior is not None:
            raise BadInput("`prior` weighs the evidence, so it does not go with `loo`.")
        return _warned(LooResult(**vars(run_loo(named, engine, as_settings(seed, ess=ess)))))
    result = run_comparison(named, prior, engine, as_settings(seed, ess=ess))
    return _warned(CompareResult(**vars(result)))


def _warned[T: (UpdateResult, SweepResult, CompareResult, LooResult)](result: T) -> T:
    if result.problems:
        warnings.warn(" ".join(result.problems[:3]), UnreliableWarning, stacklevel=3)
    return result
