"""Plots. Each returns a matplotlib figure, which a notebook shows once and `figure.savefig` saves."""

from matplotlib.figure import Figure

from bayescheck.api.arguments import ModelOrPath, Names, as_names
from bayescheck.api.saving import Result, as_solved
from bayescheck.checks.calibration.outcome import Calibration
from bayescheck.checks.outcome import Outcome
from bayescheck.errors import BadInput
from bayescheck.model import Model
from bayescheck.report.order import reference_of
from bayescheck.report.plots.bayes_rule import bayes_panels
from bayescheck.report.plots.calibration import plot_calibration
from bayescheck.report.plots.canvas import figure_of, with_verdict
from bayescheck.report.plots.cells import choose_cells, named_cells
from bayescheck.report.plots.chains import rank_panels, sampled_cells, trace_panels
from bayescheck.report.plots.comparison import compared_cells, gap_panels, overlay_panels
from bayescheck.report.plots.fitted import predictors
from bayescheck.report.plots.forest import forest_panel, plates
from bayescheck.report.plots.overview import plot_against_data, title_of
from bayescheck.report.plots.pairs import paired_cells, plot_pairs
from bayescheck.report.plots.people import people_panel
from bayescheck.report.plots.predictive import predictive_panels
from bayescheck.report.plots.series import plot_sweep, plot_update
from bayescheck.report.saving import View
from bayescheck.results.fit import Fit
from bayescheck.workflow.sweeping import Sweep
from bayescheck.workflow.updating import Update

__all__ = [
    "calibration",
    "engines",
    "fitted",
    "forest",
    "gaps",
    "overview",
    "pairs",
    "people",
    "posterior",
    "predictive",
    "ranks",
    "sweep",
    "traces",
    "update",
]


def overview(result: Result, model: ModelOrPath | None = None, *, names: Names = None) -> Figure:
    """The figure that `fit --plot` saves, or for the result of a check, the one that `check --plot` saves.

    Parameters
    ----------
    result, model
        As in `posterior`.
    names
        The variables to show, as with `--show`.

    Examples
    --------
    >>> figure = bc.plots.overview("models/coin.yaml")
    """
    solved, view = as_solved(result, model), View(as_names("names", names))
    view.check(reference_of(solved).model, reference_of(solved).prepared)
    return view.figure(solved)


def posterior(result: Result, model: ModelOrPath | None = None, *, names: Names = None) -> Figure:
    """Prior, likelihood and posterior together: curves, or stems for a discrete variable.

    Parameters
    ----------
    result, model
        A model or the path of a spec, which is solved as by `fit(model, seed=0)`; the InferenceData from
        `fit`, followed by the model that was fitted; or the result of `check`, of which a plot shows the
        reference, or every engine where it can.
    names
        What to show: variables such as "rate", or single cells such as "rate[A]". Up to 24 panels.

    Examples
    --------
    >>> figure = bc.plots.posterior("models/coin.yaml", names="theta")
    """
    fit = _fits(result, model)[0]
    return figure_of(bayes_panels(choose_cells(fit, _listed(names))), title_of(fit))


def engines(result: Outcome, *, names: Names = None) -> Figure:
    """Every engine of a check, overlaid on the reference.

    Parameters
    ----------
    result, names
        The result of `check`, and what to show of it, as in `posterior`.

    Examples
    --------
    >>> figure = bc.plots.engines(bc.check("models/coin.yaml", engines=["exact", "grid"], seed=1))
    """
    cells = compared_cells(_expect(result, Outcome, "check"), _listed(names))
    return figure_of(overlay_panels(result, cells), with_verdict(cells[0].fit.model, result.verdict))


def gaps(result: Outcome, *, names: Names = None) -> Figure:
    """Each engine's CDF less the reference's, with the band that Monte Carlo error explains.

    Parameters
    ----------
    result, names
        The result of `check`, and what to show of it, as in `posterior`.

    Examples
    --------
    >>> figure = bc.plots.gaps(bc.check("models/coin.yaml", engines=["exact", "grid"], seed=1))
    """
    cells = compared_cells(_expect(result, Outcome, "check"), _listed(names))
    return figure_of(gap_panels(result, cells), with_verdict(cells[0].fit.model, result.verdict))


def traces(result: Result, model: ModelOrPath | None = None, *, names: Names = None) -> Figure:
    """The draws of each chain in order. A model is solved with Metropolis.

    Parameters
    ----------
    result, model, names
        As in `posterior`.

    Examples
    --------
    >>> figure = bc.plots.traces("models/coin.yaml", names="theta")
    """
    fits = _fits(result, model, "metropolis")
    cells, columns = sampled_cells(fits, _listed(names))
    return figure_of(trace_panels(cells), title_of(fits[0]), columns)


def ranks(result: Result, model: ModelOrPath | None = None, *, names: Names = None) -> Figure:
    """Ranks among all chains, which stay in the band if they mix. A model is solved with Metropolis.

    Parameters
    ----------
    result, model, names
        As in `posterior`.

    Examples
    --------
    >>> figure = bc.plots.ranks("models/coin.yaml", names="theta")
    """
    fits = _fits(result, model, "metropolis")
    cells, columns = sampled_cells(fits, _listed(names))
    return figure_of(rank_panels(cells), title_of(fits[0]), columns)


def forest(result: Result, model: ModelOrPath | None = None, *, names: Names = None) -> Figure:
    """An interval for each cell of a plate, by default of the first one.

    Past 40 cells, they lie along their numbers or dates. Past 200 of other labels (40 in `overview`), they
    are sorted and not named. Past 1,000, an even selection is drawn.

    Parameters
    ----------
    result, model, names
        As in `posterior`.

    Examples
    --------
    >>> figure = bc.plots.forest("models/ab_test.yaml")
    """
    fits = _fits(result, model)
    chosen = [named_cells(fits[0], name)[0].name for name in _listed(names) or plates(fits[0])[:1]]
    if not chosen:
        raise BadInput("no variable of this model has a dim.", hint="Use `plots.posterior`.")
    return figure_of(
        [forest_panel(fits, name, whole=True) for name in dict.fromkeys(chosen)], title_of(fits[0])
    )


def pairs(result: Result, model: ModelOrPath | None = None, *, names: Names = None) -> Figure:
    """The joint draws of from two to five numbers, two at a time.

    Parameters
    ----------
    result, model, names
        As in `posterior`.

    Examples
    --------
    >>> figure = bc.plots.pairs("models/ab_test.yaml", names="rate")
    """
    fit = _fits(result, model)[0]
    return plot_pairs(
        paired_cells(fit) if names is None else choose_cells(fit, _listed(names)), title_of(fit)
    )


def predictive(result: Result, model: ModelOrPath | None = None, *, names: Names = None) -> Figure:
    """The observations against replicates drawn from the posterior. `names` are observed variables.

    Times that are censored on the right are drawn as Kaplan-Meier curves.

    Parameters
    ----------
    result, model, names
        As in `posterior`.

    Examples
    --------
    >>> figure = bc.plots.predictive("models/ab_test.yaml")
    """
    fit = _fits(result, model)[0]
    return figure_of(predictive_panels(fit, _listed(names)), title_of(fit))


def fitted(result: Result, model: ModelOrPath | None = None, *, along: Names = None) -> Figure:
    """The fitted curve against a column, with its band and the data.

    Parameters
    ----------
    result, model
        As in `posterior`.
    along
        Columns, or dims of numbers or dates. By default the time of a series and the first that the
        model reads, three in all.

    Examples
    --------
    >>> figure = bc.plots.fitted("models/clinics.yaml", along="patients")
    """
    fit = _fits(result, model)[0]
    if not (columns := as_names("along", along) or predictors(fit.model)):
        raise BadInput("no observation of this model depends on a column.", hint="Name one as `along`.")
    return plot_against_data(fit, columns, predictive=False)


def people(result: Result, model: ModelOrPath | None = None) -> Figure:
    """For a yes-or-no test, what happens to 1,000 people.

    The model must have one unknown with two values, and one Bernoulli observation that bears on it.

    Parameters
    ----------
    result, model
        As in `posterior`.

    Examples
    --------
    >>> figure = bc.plots.people("models/positive_test.yaml")
    """
    test = result if isinstance(result, Model) else _fits(result, model)[0].model
    return figure_of([people_panel(test)], test.title)


def update(result: Update) -> Figure:
    """Belief after each batch.

    Parameters
    ----------
    result
        From `bayescheck.update`.

    Examples
    --------
    >>> figure = bc.plots.update(bc.update("models/coin.yaml", [{"flips": 10, "heads": 7}], seed=1))
    """
    return plot_update(_expect(result, Update, "update"))


def sweep(result: Sweep) -> Figure:
    """The answers and the posterior against the value that was varied.

    Parameters
    ----------
    result
        From `bayescheck.sweep`.

    Examples
    --------
    >>> figure = bc.plots.sweep(bc.sweep("models/coin.yaml", "heads", [2, 5, 7], seed=1))
    """
    return plot_sweep(_expect(result, Sweep, "sweep"))


def calibration(result: Calibration) -> Figure:
    """The ECDF of the ranks, less a uniform one, within the band of the verdict.

    Parameters
    ----------
    result
        From `bayescheck.calibrate`.

    Examples
    --------
    >>> figure = bc.plots.calibration(bc.calibrate("models/coin.yaml", datasets=20, seed=1))
    """
    return plot_calibration(_expect(result, Calibration, "calibrate"))


def _fits(result: Result, model: ModelOrPath | None, engine: str = "auto") -> list[Fit]:
    solved = as_solved(result, model, engine)
    return list(solved.fits.values()) if isinstance(solved, Outcome) else [solved]


def _expect[T](result: object, kind: type[T], maker: str) -> T:
    if not isinstance(result, kind):
        raise BadInput(f"this plot takes the result of `bayescheck.{maker}`, not a {type(result).__name__}.")
    return result


def _listed(names: Names) -> list[str] | None:
    return as_names("names", names) or None
