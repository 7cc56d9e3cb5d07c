"""Solve a model, for all its data or group by group."""

import logging
import warnings

import pandas as pd
import xarray as xr

from bayescheck.api.arguments import ModelOrPath, Names, as_model, as_names, as_settings, as_text, as_whole
from bayescheck.checks.findings.conflict import FAR_APART
from bayescheck.errors import BadInput, UnreliableWarning, listing
from bayescheck.results.groups import check_groups, extra_groups
from bayescheck.results.tree import to_tree
from bayescheck.workflow.batches import fit_groups
from bayescheck.workflow.fitting import solve_with_advice
from bayescheck.workflow.plain_data import spec_of
from bayescheck.workflow.prior_only import solve_prior

_log = logging.getLogger("bayescheck")


def fit(
    model: ModelOrPath,
    engine: str = "auto",
    *,
    ess: int = 10_000,
    seed: int | None = None,
    interval: float = 0.95,
    shortest: bool = False,
    groups: Names = None,
    prior_only: bool = False,
    points: int | None = None,
    jump: float | None = None,
    start: float | None = None,
) -> xr.DataTree:
    """The posterior, as ArviZ InferenceData.

    Parameters
    ----------
    model
        From `load` or `parse`, the path of a spec, or a `pm.Model`.
    engine
        "exact", "grid", "metropolis" or "pymc"; "auto" takes the first that is quick and reliable.
    ess
        The effective draws wanted of every unknown.
    seed
        The same seed gives the same draws. The one used is recorded in the attributes.
    interval, shortest
        The mass of the intervals in `summary`, and whether to add the shortest to the central one.
    groups
        Any of "prior", "posterior_predictive", "log_likelihood" and "log_prior", to add them.
    prior_only
        Leave the observations out. The draws are then under `prior` and `prior_predictive`.
    points
        For "grid": the classroom grid with this many points.
    jump, start
        For "metropolis": the plain random walk, with this step and first point.

    Raises
    ------
    NotApplicable
        If the engine cannot solve this model. An unreliable result gives an `UnreliableWarning` instead.

    Examples
    --------
    >>> bc.fit("models/coin.yaml", ess=1000, seed=1)["posterior"]["theta"].size
    1000
    """
    settings = as_settings(
        seed, ess=ess, interval=interval, shortest=shortest, points=points, jump=jump, start=start
    )
    model, groups = as_model(model), as_names("groups", groups)
    check_groups(model, groups)
    if prior_only and groups:
        raise BadInput("`groups` adds to a posterior, so it does not go with `prior_only`.")
    solved = (solve_prior if prior_only else solve_with_advice)(model, as_text("engine", engine), settings)
    if not solved.posterior.reliable:
        warnings.warn(" ".join(solved.posterior.problems), UnreliableWarning, stacklevel=2)
    for note in (note for note in solved.posterior.notes if note.startswith(FAR_APART)):
        _log.warning(note)
    return to_tree(solved, extra_groups(solved, groups))


def fit_by(
    model: ModelOrPath,
    column: str,
    engine: str = "auto",
    *,
    ess: int = 10_000,
    seed: int | None = None,
    interval: float = 0.95,
    shortest: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Fit each group of a table's rows apart, into a table with a row for each group and variable.

    A group that fails or is unreliable says why under `problem`, and gives an `UnreliableWarning`.

    Parameters
    ----------
    model, column
        A model that reads a table, and the column whose values are the groups. The model need not use it.
    engine, ess, seed, interval, shortest
        As in `fit`. The seed is recorded in the result's `attrs`.
    jobs, scheduler
        How many processes share the work (-1 for one on each core), or the address of a Dask scheduler.
        Neither changes a figure.

    Examples
    --------
    >>> model = bc.parse('''
    ... tables: {row: models/clinics.csv}
    ... model: |
    ...   rate ~ Beta(1, 1)
    ...   readmitted[row] ~ Binomial(patients, rate)
    ... ''')
    >>> bc.fit_by(model, "clinic", seed=1).set_index("clinic").loc["North", "form"]
    'Beta(28, 186)'
    """
    settings = as_settings(seed, ess=ess, interval=interval, shortest=shortest)
    spec, column, engine = spec_of(as_model(model)), as_text("column", column), as_text("engine", engine)
    batch = fit_groups(spec, column, engine, settings, as_whole("jobs", jobs), scheduler)
    if troubled := [group.label for group in batch.groups if group.problem]:
        message = f"These groups failed or are unreliable: {listing(troubled)}. See the column `problem`."
        warnings.warn(message, UnreliableWarning, stacklevel=2)
    table = pd.DataFrame(batch.rows(), columns=batch.header).astype(dict.fromkeys(batch.figures, float))
    table.attrs["seed"] = settings.seed
    return table
