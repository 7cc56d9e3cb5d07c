"""Fit many groups."""

import warnings

import pandas as pd

from bayescheck.api.arguments import ModelOrPath, as_model, as_settings, as_text, as_whole
from bayescheck.errors import UnreliableWarning, listing
from bayescheck.workflow.batches import fit_groups
from bayescheck.workflow.plain_data import spec_of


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

    Parameters
    ----------
    model
        A model that reads a table.
    column
        The column whose values are the groups. The model need not use it.
    engine, ess, seed, interval, shortest
        As in `fit`. The seed is recorded in the result's `attrs`.
    jobs, scheduler
        How many processes share the work (-1 for one on each core), or the address of a Dask scheduler.
        Neither changes a figure.

    A group that fails or is unreliable says why under `problem`, and gives an `UnreliableWarning`.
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
