"""Hand a result on: as a table, a workbook, a page or a plot."""

from os import PathLike

import pandas as pd
import xarray as xr

from bayescheck.api.arguments import ModelOrPath, Names, as_model, as_names, as_path
from bayescheck.checks.outcome import Outcome
from bayescheck.errors import BadInput
from bayescheck.model import Model
from bayescheck.report.figure_table import figure_table
from bayescheck.report.files import PAGES, PICTURES, TABLES, check_outputs, check_type
from bayescheck.report.order import check_shown, reference_of
from bayescheck.report.saving import View
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import Settings
from bayescheck.workflow.fitting import solve_with_advice
from bayescheck.workflow.restoring import restored

type Result = ModelOrPath | xr.DataTree | Outcome

_NUMBERS = ("mean", "sd", "median", "lower", "upper", "mcse", "at_most")


def table(result: Result, model: ModelOrPath | None = None, *, show: Names = None) -> pd.DataFrame:
    """The table of `fit --out`: a row for each question and each cell, and a column for each dim.

    Parameters
    ----------
    result, model
        A model or the path of a spec, which is solved as by `fit(model, seed=0)`; the InferenceData from
        `fit`, followed by the model that was fitted; or the result of `check`.
    show
        The variables to keep. By default, all.

    Examples
    --------
    >>> bc.table("models/ab_test.yaml", show="rate").dropna(subset="page")["page"].tolist()
    ['old', 'new']
    """
    solved, names = as_solved(result, model), as_names("show", show)
    check_shown(reference_of(solved).prepared, names)
    header, rows = figure_table(solved, names)
    return pd.DataFrame(rows, columns=header).astype(dict.fromkeys(_NUMBERS, float))


def save(
    path: str | PathLike[str],
    result: Result,
    model: ModelOrPath | None = None,
    *,
    show: Names = None,
    along: Names = None,
) -> None:
    """Write what `--out`, `--report` or `--plot` would, by the end of the file's name.

    Parameters
    ----------
    path
        A table (.csv, .tsv, .xlsx), a page (.html) or a plot (.png, .svg, .pdf).
    result, model, show
        As in `table`.
    along
        The columns to draw a fitted curve against, on the page or in the plot.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     bc.save(f"{folder}/results.xlsx", "models/ab_test.yaml")
    """
    path = as_path("path", path)
    check_type(path, "a result", (*TABLES, *PAGES, *PICTURES))
    solved, view = as_solved(result, model), View(as_names("show", show), as_names("along", along))
    fit = reference_of(solved)
    check_outputs([path], fit.model.origin.files)
    view.check(fit.model, fit.prepared)
    view.save(solved, path)


def as_solved(result: Result, model: ModelOrPath | None, engine: str = "auto") -> Fit | Outcome:
    if isinstance(result, xr.DataTree) and model is not None:
        return restored(result, as_model(model))
    if isinstance(result, Outcome) and model is None:
        return result
    if isinstance(result, Model | str | PathLike) and model is None:
        return solve_with_advice(as_model(result), engine, Settings(seed=0))
    raise BadInput(
        "this takes a model, the result of `check`, or InferenceData followed by its model.",
        hint="For example, `plots.posterior(idata, model)` or `table(idata, model)`.",
    )
