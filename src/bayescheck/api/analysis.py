"""The analysis around a posterior: updating, sweeping and comparing."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bayescheck.api.arguments import ModelOrPath, Names, as_model, as_names, as_settings, as_text, as_whole
from bayescheck.api.display import Displayed
from bayescheck.errors import BadInput, UnreliableWarning
from bayescheck.report.analysis import Display, show_comparison, show_sweep, show_update
from bayescheck.workflow.comparing import ModelComparison, named_apart, run_comparison
from bayescheck.workflow.sweeping import Sweep, run_sweep, values_of
from bayescheck.workflow.updating import Update, make_feed, run_update

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class UpdateResult(Displayed, Update):
    """Belief after each batch: `to_frame()`, `plot()`, and each of the `stages` with its figures."""

    def display(self) -> Display:
        return show_update(self)

    def plot(self) -> "Figure":
        from bayescheck.report.plots import plot_update

        return plot_update(self)


class SweepResult(Displayed, Sweep):
    """The answers at each of `values`: `to_frame()`, `plot()`, and each of the `stages` with its figures."""

    def display(self) -> Display:
        return show_sweep(self)

    def plot(self) -> "Figure":
        from bayescheck.report.plots import plot_sweep

        return plot_sweep(self)


class CompareResult(Displayed, ModelComparison):
    """Models weighed by their evidence: `best`, `probabilities`, `bayes_factor(a, b)` and `to_frame()`."""

    def display(self) -> Display:
        return show_comparison(self)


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
    engine, ess, seed, interval
        As in `fit`.
    """
    settings = as_settings(seed, ess=ess, interval=interval)
    feed = make_feed(as_model(model), batches, by, None if every is None else as_whole("every", every))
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
    show, engine, ess, seed, interval
        As in `update`.
    """
    settings = as_settings(seed, ess=ess, interval=interval)
    model, name = as_model(model), as_text("name", name)
    values = values_of(model, name, values, as_whole("steps", steps), log)
    result = run_sweep(model, name, values, engine, settings, as_names("show", show))
    return _warned(SweepResult(**vars(result)))


def compare(
    models: Mapping[str, ModelOrPath] | Sequence[ModelOrPath],
    *,
    prior: Sequence[float] | Mapping[str, float] | None = None,
    engine: str = "auto",
    ess: int = 10_000,
    seed: int | None = None,
) -> CompareResult:
    """The evidence, Bayes factors and posterior probabilities of models of the same observations.

    Parameters
    ----------
    models
        By name. In a list, each is named after its file, or else its title.
    prior
        The prior weight of each model, in order or by name; equal by default.
    engine, ess, seed
        As in `fit`. The pymc engine gives no evidence.
    """
    if isinstance(models, Mapping):
        named = {name: as_model(model) for name, model in models.items()}
    elif isinstance(models, Iterable) and not isinstance(models, str):
        named = named_apart([as_model(model) for model in models])
    else:
        raise BadInput("`compare` takes its models in a list, or in a dict by name.")
    result = run_comparison(named, prior, engine, as_settings(seed, ess=ess))
    return _warned(CompareResult(**vars(result)))


def _warned[T: (UpdateResult, SweepResult, CompareResult)](result: T) -> T:
    if result.problems:
        warnings.warn(" ".join(result.problems[:3]), UnreliableWarning, stacklevel=3)
    return result
