"""Solve a model."""

import warnings

import xarray as xr

from bayescheck.api.arguments import ModelOrPath, Names, as_model, as_names, as_settings, as_text
from bayescheck.errors import UnreliableWarning
from bayescheck.results.groups import check_groups, extra_groups
from bayescheck.results.tree import to_tree
from bayescheck.workflow.fitting import solve_with_advice


def fit(
    model: ModelOrPath,
    engine: str = "auto",
    *,
    ess: int = 10_000,
    seed: int | None = None,
    interval: float = 0.95,
    shortest: bool = False,
    groups: Names = None,
    points: int | None = None,
    jump: float | None = None,
    start: float | None = None,
) -> xr.DataTree:
    """The posterior, as ArviZ InferenceData.

    Parameters
    ----------
    model
        From `load` or `parse`, or the path of a spec.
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
    settings = as_settings(
        seed, ess=ess, interval=interval, shortest=shortest, points=points, jump=jump, start=start
    )
    model, groups = as_model(model), as_names("groups", groups)
    check_groups(model, groups)
    solved = solve_with_advice(model, as_text("engine", engine), settings)
    if not solved.posterior.reliable:
        warnings.warn(" ".join(solved.posterior.problems), UnreliableWarning, stacklevel=2)
    return to_tree(solved, extra_groups(solved, groups))
