"""The analysis around a posterior: updating, sweeping and comparing."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bayescheck.api.display import Displayed
from bayescheck.errors import BadInput, UnreliableWarning
from bayescheck.model import Model
from bayescheck.report.analysis import Display, show_comparison, show_sweep, show_update
from bayescheck.results.posterior import Settings, fresh_seed
from bayescheck.workflow.comparing import ModelComparison, model_names, run_comparison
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
    model: Model,
    batches: Sequence[Mapping[str, Any]] | None = None,
    *,
    by: str | Sequence[Any] | None = None,
    every: int | None = None,
    show: str | Iterable[str] | None = None,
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
    settings = Settings(ess, fresh_seed() if seed is None else seed, interval)
    result = run_update(make_feed(model, batches, by, every), engine, settings, _names(show))
    return _warned(UpdateResult(**vars(result)))


def sweep(
    model: Model,
    name: str,
    values: Iterable[float | str] | str,
    *,
    steps: int = 11,
    log: bool = False,
    show: str | Iterable[str] | None = None,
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
    settings = Settings(ess, fresh_seed() if seed is None else seed, interval)
    result = run_sweep(
        model, name, values_of(model, name, values, steps, log), engine, settings, _names(show)
    )
    return _warned(SweepResult(**vars(result)))


def compare(
    models: Mapping[str, Model] | Sequence[Model],
    *,
    prior: Sequence[float] | None = None,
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
        The prior weight of each model, in order; equal by default.
    engine, ess, seed
        As in `fit`. The pymc engine gives no evidence.
    """
    if not isinstance(models, Mapping | Sequence):
        raise BadInput("`compare` takes its models in a list, or in a dict by name.")
    named = models if isinstance(models, Mapping) else dict(zip(model_names(models), models, strict=True))
    result = run_comparison(named, prior, engine, Settings(ess, fresh_seed() if seed is None else seed))
    return _warned(CompareResult(**vars(result)))


def _names(show: str | Iterable[str] | None) -> list[str]:
    return [show] if isinstance(show, str) else list(show or ())


def _warned[T: (UpdateResult, SweepResult, CompareResult)](result: T) -> T:
    if result.problems:
        warnings.warn(" ".join(result.problems[:3]), UnreliableWarning, stacklevel=3)
    return result
