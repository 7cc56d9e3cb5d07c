"""Models can be compared only if their likelihoods are of the same observations, measured alike."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from bayescheck.distributions.censored import Censored
from bayescheck.errors import BadInput, quoted
from bayescheck.graph import Array, Constant, Dims, Expression, apply, cell_count, shape_of, substitute
from bayescheck.model import Model, Random
from bayescheck.numeric.evaluate import constant_value
from bayescheck.workflow.plain_data import decoded


def refuse_different_observations(models: Mapping[str, Model]) -> None:
    for first, second in combinations(models.items(), 2):
        _refuse_different_pair(*first, *second)


def _refuse_different_pair(name: str, model: Model, other_name: str, other: Model) -> None:
    ours, theirs = ({v.name: v for v in each.measured if v.has_data} for each in (model, other))
    hint = "Models can be compared only on the same observations."
    if ours.keys() != theirs.keys():
        seen, other_seen = (quoted(each) or "nothing" for each in (ours, theirs))
        raise BadInput(f"{name} observes {seen}, but {other_name} observes {other_seen}.", hint=hint)
    if not ours:
        raise BadInput(f"{name} and {other_name} observe nothing, so there is no evidence to compare.")
    for key, variable in ours.items():
        if difference := _difference(variable, model, theirs[key], other):
            raise BadInput(f"`{key}` {difference} in {name} and in {other_name}.", theirs[key].place, hint)


def _difference(ours: Random, model: Model, theirs: Random, other: Model) -> str:
    if ours.discrete != theirs.discrete:
        return "is not of one kind, discrete or continuous,"
    if not _same_cells(_as_typed(ours), ours.dims, _as_typed(theirs), theirs.dims):
        gaps = aligned(np.isnan(np.asarray(theirs.observed)), theirs.dims, ours.dims)
        is_elsewhere = gaps is not None and (gaps != np.isnan(np.asarray(ours.observed))).any()
        return (
            "is missing, or outside its `where`, in different cells"
            if is_elsewhere
            else "has different values"
        )
    if not ours.discrete and _bound_cells(ours) != _bound_cells(theirs):
        return "has a density over a different number of free values"
    masses, other_masses = _point_masses(ours, model), _point_masses(theirs, other)
    if not (
        masses is None or other_masses is None or _same_cells(masses, ours.dims, other_masses, theirs.dims)
    ):
        return "is censored, or has a point mass, in different cells"
    trials, other_trials = _trials(ours, model), _trials(theirs, other)
    if trials is None or other_trials is None or _same_cells(trials, ours.dims, other_trials, theirs.dims):
        return ""
    return "is counted out of a different `n`"


def _as_typed(variable: Random) -> Array:
    """Text labels as text, since two specs may list them in different orders."""
    assert variable.observed is not None
    return decoded(variable, variable.observed)


def _bound_cells(variable: Random) -> int:
    """How many cells of one draw follow from the others, as the last share of a Dirichlet does."""
    return cell_count(variable.event_dims) - variable.support.free_coordinates


def _point_masses(variable: Random, model: Model) -> Array | None:
    """The cells whose likelihood is the probability of an event, where others have a density at a value."""
    distribution, x = variable.distribution, variable.value
    cells: Expression = Constant(0)
    if isinstance(distribution, Censored):
        # A count at a bound is a value like any other.
        if distribution.has_flags or not variable.discrete:
            cells = apply(np.logical_or, *distribution.sides(x))
        (distribution,) = distribution.inner
    if distribution.support.mixed:
        cells = cells | apply(np.equal, x, 0)
    return _known(cells & apply(np.equal, x, x), variable, model)


def _trials(variable: Random, model: Model) -> Array | None:
    base = variable.distribution.base
    return _known(base.parameters["n"], variable, model) if base.family.out_of_n else None


def _known(expression: Expression, variable: Random, model: Model) -> Array | None:
    """Its value in each cell of `variable`, if the data settles it."""
    expression = substitute(expression, {v.name: v.value for v in model.observed})
    return None if expression.varies else constant_value(expression, variable.dims)


def _same_cells(values: Array, dims: Dims, others: Array, other_dims: Dims) -> bool:
    cells = aligned(others, other_dims, dims)
    return cells is not None and np.array_equal(values, cells, object not in (values.dtype, others.dtype))


def aligned(values: Array, dims: Dims, wanted: Dims) -> Array | None:
    """The cells in the order of `wanted`: dims by name and cells by label, wherever the two have the same."""
    names = [dim.name for dim in dims]
    if sorted(names) == sorted(dim.name for dim in wanted):
        order = [names.index(dim.name) for dim in wanted]
        values, dims = values.transpose(order), tuple(dims[axis] for axis in order)
    if shape_of(dims) != shape_of(wanted):
        return None
    for axis, (dim, other) in enumerate(zip(dims, wanted, strict=True)):
        if dim.is_text == other.is_text and np.array_equal(np.sort(dim.labels), np.sort(other.labels)):
            values = values.take(np.argsort(dim.labels)[np.argsort(np.argsort(other.labels))], axis)
    return values
