"""Which variables a reader wants, and which of them first."""

from collections.abc import Sequence

import numpy as np

from bayescheck.checks.outcome import Outcome
from bayescheck.distributions.multivariate import LKJCorr
from bayescheck.errors import BadInput, did_you_mean, listing
from bayescheck.graph import TRUTH_VALUES, Array, Dims, cell_count, range_of, shape_of, walk
from bayescheck.model import Model, Random
from bayescheck.results.figures import Figures
from bayescheck.results.fit import Fit

MOST_NAMED_CELLS = 40
"""Of one variable, so that each can have its label on a page or an axis."""


def reference_of(result: Fit | Outcome) -> Fit:
    return result.fits[result.reference] if isinstance(result, Outcome) else result


def check_shown(prepared: Model, show: Sequence[str]) -> None:
    """Refuse names that the posterior will not have, before any engine is run."""
    reported = prepared.reported
    for name in show:
        if name not in reported:
            hint = did_you_mean(name.partition("[")[0], reported, f"They are {listing(reported)}.")
            raise BadInput(f"`{name}` is not one of the unobserved variables.", hint=hint)


def shown_names(fit: Fit, show: Sequence[str] = ()) -> list[str]:
    """The variables in `show` or else all, of those that have figures."""
    return [name for name in dict.fromkeys(show or fit.figures) if name in fit.figures]


def shown_cells(fit: Fit, name: str) -> Array:
    """The cells that a reader needs: all, but of a correlation matrix only those above the diagonal."""
    variable = fit.prepared.reported[name]
    is_shown = np.ones(shape_of(variable.dims), bool)
    is_mirrored = isinstance(variable, Random) and variable.family is LKJCorr and len(variable.dims[-1]) > 1
    return np.flatnonzero(np.triu(is_shown, 1) if is_mirrored else is_shown)


def with_gaps(fit: Fit, name: str) -> Random | None:
    """The observed variable, if `name` holds the cells that are missing from its plate."""
    dims = fit.prepared.reported[name].dims
    return next((v for v in fit.model.observed if dims and dims[0].name == f"{v.name}_missing"), None)


def written_dims(fit: Fit, name: str) -> Dims:
    """A variable's dims as the user knows them, where missing cells have one of their own."""
    return (with_gaps(fit, name) or fit.prepared.reported[name]).dims


def shown_figures(fit: Fit, name: str) -> Figures:
    return fit.figures[name].of_cells(shown_cells(fit, name))


def asked_first(fit: Fit, show: Sequence[str] = ()) -> list[str]:
    """Derived variables, with the end results first; then unknowns, predictions, and what each row has."""
    if show:
        return shown_names(fit, show)
    model, roles = fit.model, fit.roles
    parameters = set(walk(x for v in (*model.unknowns, *model.observed) for x in v.distribution.expressions))
    formulas = [set(walk([variable.expression])) for variable in model.derived.values()]
    plates = [{dim.name for dim in variable.plate} for variable in model.observed if variable.plate]

    def rank(name: str) -> tuple[int, int]:
        node = model.derived[name].expression if name in roles["derived"] else None
        if node is not None and node not in parameters:
            return 0, sum(node in formula for formula in formulas)
        dims = fit.prepared.reported[name].dims
        if cell_count(dims) > MOST_NAMED_CELLS and any(x <= {dim.name for dim in dims} for x in plates):
            return 4, name not in roles["unknown"]
        return 1 if node is not None else 2 if name in roles["unknown"] else 3, 0

    return sorted(fit.figures, key=rank)


def is_yes_no(fit: Fit, name: str) -> bool:
    """Whether a variable can only be 0 or 1, so that its mean is a probability and says all there is."""
    variable = fit.prepared.reported[name]
    node = variable.node if isinstance(variable, Random) else variable.expression
    return variable.over is None and range_of(node) == TRUTH_VALUES
