"""Solve a model."""

import warnings
from collections.abc import Iterable

import xarray as xr

from bayescheck.errors import UnreliableWarning
from bayescheck.model import Model
from bayescheck.results.groups import check_groups, extra_groups
from bayescheck.results.posterior import Settings, fresh_seed
from bayescheck.results.tree import to_tree
from bayescheck.workflow.fitting import solve_with_advice


def fit(
    model: Model,
    engine: str = "auto",
    *,
    ess: int = 10_000,
    seed: int | None = None,
    interval: float = 0.95,
    shortest: bool = False,
    groups: Iterable[str] = (),
    points: int | None = None,
    jump: float | None = None,
    start: float | None = None,
) -> xr.DataTree:
    """The posterior, as ArviZ InferenceData.

    Parameters
    ----------
    model
        From `load` or `parse`.
    engine
        "exact", "grid", "metropolis" or "pymc"; "auto" takes the first of the first three that is reliable.
    ess
        The effective draws wanted of every unknown.
    seed
        The same seed gives the same draws. The one used is recorded in the attributes.
    interval, shortest
        The mass of the intervals in `summary`, and whether to add the shortest to the central one.
    groups
        Any of "prior", "posterior_predictive" and "log_likelihood", to add them.
    points
        For "grid": the classroom grid with this many points.
    jump, start
        For "metropolis": the plain random walk, with this step and first point.

    Raises
    ------
    NotApplicable
        If the engine cannot solve this model. An unreliable result gives an `UnreliableWarning` instead.
    """
    settings = Settings(ess, fresh_seed() if seed is None else seed, interval, shortest, points, jump, start)
    groups = [groups] if isinstance(groups, str) else list(groups)
    check_groups(model, groups)
    solved = solve_with_advice(model, engine, settings)
    if not solved.posterior.reliable:
        warnings.warn(" ".join(solved.posterior.problems), UnreliableWarning, stacklevel=2)
    return to_tree(solved, extra_groups(solved, groups))
