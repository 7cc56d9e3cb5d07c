"""The optional groups of InferenceData, made from any engine's draws."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayescheck.errors import BadInput, did_you_mean, listing
from bayescheck.graph import Array, Dim, Variable, cell_count, expand, shape_of, variables_in
from bayescheck.model import Derived, Model, Random, Requirement
from bayescheck.model.partial import chosen_by_observations, drawable
from bayescheck.model.preparation import split_missing
from bayescheck.numeric.densities import Term
from bayescheck.numeric.evaluate import Values, evaluate
from bayescheck.numeric.prior import draw_prior
from bayescheck.results.draws import Draws
from bayescheck.results.evaluation import evaluate_on_draws
from bayescheck.results.figures import cell_keys
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import MOST_CELLS_DRAWN

if TYPE_CHECKING:
    import xarray as xr

GROUPS = ("prior", "posterior_predictive", "log_likelihood", "log_prior")
MOST_CELLS_IN_GROUP = 125_000_000
_FEWEST_PRIOR_DRAWS = 100

type _Samples = tuple[Sequence[Random | Derived], dict[str, Array], int, int]
"""Variables, their draws, the number of chains and the number of draws."""


def check_groups(model: Model, names: Iterable[str]) -> None:
    """Refuse groups that this model cannot have, before any engine is run."""
    for name in names:
        if name not in GROUPS:
            hint = did_you_mean(name, GROUPS, f"The groups are {listing(GROUPS)}.")
            raise BadInput(f"`{name}` is not a group that can be added.", hint=hint)
        if name == "prior":
            refuse_improper(model, "the prior cannot be drawn from")
        elif not model.measured:
            raise BadInput(f"nothing is observed, so there is no `{name}`.")
        elif name == "posterior_predictive":
            _refuse_restricted_observations(model)


def extra_groups(fit: Fit, names: Iterable[str]) -> dict[str, "xr.Dataset"]:
    """The groups in `names`, for `to_tree`. `prior` brings `prior_predictive` with it."""
    from bayescheck.results.tree import sample_dataset

    wanted = list(names)
    check_groups(fit.model, wanted)
    groups: dict[str, _Samples] = {}
    if "posterior_predictive" in wanted:
        groups["posterior_predictive"] = _posterior_predictive(fit)
    if "log_likelihood" in wanted:
        groups["log_likelihood"] = _log_likelihood(fit)
    if "prior" in wanted:
        groups["prior"], groups["prior_predictive"] = _prior(fit)
    if "log_likelihood" in wanted:
        # ArviZ pairs the cells of these groups by position, and a missing cell has no likelihood.
        data = {v.name: np.asarray(v.observed)[..., None] for v in fit.model.measured}
        groups["observed_data"] = fit.model.measured, data, 1, 1
        for name in groups.keys() - {"prior", "log_likelihood"}:
            groups[name] = _without_missing_cells(fit.model, groups[name])
    if "log_prior" in wanted:
        groups["log_prior"] = _log_prior(fit)
    datasets = {name: sample_dataset(*group) for name, group in groups.items() if group[0]}
    if "observed_data" in datasets:
        datasets["observed_data"] = datasets["observed_data"].isel(chain=0, draw=0, drop=True)
    return datasets


def refuse_potentials(model: Model, consequence: str) -> None:
    for potential in model.potentials:
        problem = f"`{potential.text}` is no distribution, so {consequence}."
        raise BadInput(problem, potential.place, "State it with ~ instead.")


def refuse_improper(model: Model, consequence: str) -> None:
    refuse_potentials(model, consequence)
    for variable in model.random.values():
        if not variable.is_proper:
            problem = f"`{variable.name}` has an improper {variable.family_name} prior, so {consequence}."
            raise BadInput(problem, variable.place, "Give it a proper prior.")


def draw_jointly(
    model: Model,
    reported: Iterable[Random | Derived],
    rng: np.random.Generator,
    count: int,
    fixed: Values | None = None,
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Prior draws of `reported` variables of the prepared model, and the whole data set of each draw."""
    names = [variable.name for variable in reported]
    derived = [model.derived[name] for name in names if name in model.derived]
    _refuse_cells_without_values(model, derived)
    drawn = draw_prior(drawable(model), rng, count, fixed)
    computed = evaluate_on_draws(model, [v.expression for v in derived], Draws(drawn, count), rng)
    values = drawn | {variable.name: series for variable, series in zip(derived, computed, strict=True)}
    for variable in model.measured:
        is_missing = variable.is_missing.reshape(cell_count(variable.plate), -1).any(axis=1)
        if variable.plate and is_missing.any() and not variable.is_missing.all():
            event = shape_of(variable.event_dims)
            gaps = drawn[variable.name].reshape(-1, *event, count)[is_missing]
            values |= {name: gaps for name in (variable.name, f"{variable.name}_unobserved") if name in names}
    for variable in model.measured:
        if variable.where is not None:
            holds = evaluate(variable.where.condition, drawn, variable.plate) != 0
            drawn[variable.name] = variable.within(holds, drawn[variable.name])
    return {name: values[name] for name in names}, {v.name: drawn[v.name] for v in model.measured}


def replicate(fit: Fit, count: int) -> dict[str, Array]:
    """The data drawn afresh, missing cells too, at `count` evenly spaced posterior draws.

    A statement with a `where` keeps the cells that the real data chose, so that the two can be compared.
    """
    model, draws = fit.model, fit.posterior.draws
    _refuse_restricted_observations(model)
    names = [variable.name for variable in model.measured]
    picks = np.arange(count) * draws.count // count
    needed = model.ancestors(names).difference(names) & draws.values.keys()
    replicates = evaluate_on_draws(
        drawable(model, as_observed=True).with_observations(dict.fromkeys(names)),
        [variable.node for variable in model.measured],
        draws.taken(picks, needed),
        fit.settings.rng("posterior predictive"),
    )
    return {
        v.name: x if v.where is None else v.within(v.holds[..., None], x)
        for v, x in zip(model.measured, replicates, strict=True)
    }


def _prior(fit: Fit) -> tuple[_Samples, _Samples]:
    model, draws = fit.model, fit.posterior.draws
    reported = [fit.prepared.reported[name] for name in draws.values]
    cells = sum(cell_count(variable.dims) for variable in [*model.measured, *reported, *model.predicted])
    # Prior draws pair with no posterior draw, so a large model can simply have fewer.
    count = max(_FEWEST_PRIOR_DRAWS, min(fit.settings.ess, MOST_CELLS_DRAWN // max(cells, 1)))
    _refuse_huge("prior", cells, count, "Use fewer rows, or counts in place of identical rows.")
    values, data = draw_jointly(model, reported, fit.settings.rng("prior"), count)
    return (reported, values, 1, count), (model.measured, data, 1, count)


def _posterior_predictive(fit: Fit) -> _Samples:
    model, draws = fit.model, fit.posterior.draws
    _refuse_huge("posterior_predictive", sum(cell_count(v.dims) for v in model.measured), draws.count)
    return model.measured, replicate(fit, draws.count), draws.chains, draws.count


def _log_likelihood(fit: Fit) -> _Samples:
    """One log density for each observation. A missing cell is none, and has no place in the result."""
    from bayescheck.results.likelihood import pointwise_log_likelihood

    split, draws = split_missing(fit.model), fit.posterior.draws
    _refuse_huge("log_likelihood", sum(cell_count(v.plate) for v in split.observed), draws.count)
    present = [variable for variable in fit.model.measured if not cells_without_data(variable).all()]
    variables = [Derived(v.name, Variable(v.name, _present_dims(v)), v.text, v.place) for v in present]
    densities = pointwise_log_likelihood(split, draws, fit.settings.rng("log likelihood")).values()
    values = {v.name: x for v, x in zip(present, densities, strict=True)}
    return variables, values, draws.chains, draws.count


def _log_prior(fit: Fit) -> _Samples:
    """The log density of each cell of each unknown given its parents, as `pm.compute_log_prior` has it."""
    split, draws = split_missing(fit.model), fit.posterior.draws
    unknowns = [v for v in split.unknowns if v.name in {each.name for each in fit.model.unobserved}]
    logs = [expand(Term.of(v).expression, v.plate) for v in unknowns]
    variables = [Derived(v.name, Variable(v.name, v.plate), v.text, v.place) for v in unknowns]
    densities = evaluate_on_draws(split, logs, draws, fit.settings.rng("log prior"))
    values = {v.name: x for v, x in zip(unknowns, densities, strict=True)}
    return variables, values, draws.chains, draws.count


def _without_missing_cells(model: Model, group: _Samples) -> _Samples:
    """A group of the observed variables, cut to the cells that have data."""
    _, values, chains, count = group
    variables, kept = [], {}
    for v in (v for v in model.measured if not cells_without_data(v).all()):
        node = Variable(v.name, (*_present_dims(v), *v.event_dims))
        variables.append(Derived(v.name, node, v.text, v.place, v.over, v.integer))
        cells = values[v.name]
        if (is_absent := cells_without_data(v)).any():
            cells = cells.reshape(cell_count(v.plate), -1)[~is_absent]
        kept[v.name] = cells.reshape(*shape_of(node.dims), count)
    return variables, kept, chains, count


def cells_without_data(variable: Random) -> Array:
    """The cells of the plate that have no likelihood: missing, or outside a `where`."""
    assert variable.observed is not None
    return np.isnan(variable.observed).reshape(cell_count(variable.plate), -1).all(axis=1)


def _present_dims(variable: Random) -> tuple[Dim, ...]:
    plate, is_missing = variable.plate, cells_without_data(variable)
    if not is_missing.any():
        return plate
    labels = plate[0].labels
    if len(plate) > 1:
        labels = np.array([key[1:-1] for key in cell_keys("", plate)], dtype=object)
    return (Dim(f"{variable.name}_present", labels[~is_missing]),)


def _refuse_cells_without_values(model: Model, derived: Sequence[Derived]) -> None:
    """Drawn data chooses other cells than the real data did."""
    for variable in (v for v in model.unknowns if v.chosen_by):
        problem = f"the cells of `{variable.name}` follow `{variable.chosen_by[0]}`, so no data can be drawn."
        raise BadInput(problem, variable.place, "Leave out this `where`.")
    read = {parent for variable in model.random.values() for parent in variable.parents}
    read.update(variables_in(*(variable.expression for variable in derived)))
    for variable in chosen_by_observations(model):
        if variable.where is None or variable.name not in read:
            continue
        outside = variable.where.elsewhere
        if len(np.unique(outside[~np.isnan(outside)])) > 1:
            problem = (
                f"`{variable.name}` is read outside its `where`, and has different values there, "
                "so a cell that drawn data puts outside would have none."
            )
            raise BadInput(problem, variable.place, "Leave those cells blank, or give them all one value.")


def _refuse_restricted_observations(model: Model) -> None:
    lines: list[Requirement | Random] = [*model.requirements, *model.potentials]
    for line in lines:
        for name in variables_in(*line.inputs):
            if model.random[name].observed is not None:
                problem = f"`{line.text}` restricts the observed `{name}`, so it cannot be replicated."
                raise BadInput(problem, line.place, "Use Truncated for a restricted observation.")


def _refuse_huge(group: str, cells: int, count: int, hint: str = "") -> None:
    if cells * count > MOST_CELLS_IN_GROUP:
        raise BadInput(
            f"`{group}` would hold {count:,} draws of {cells:,} cells, {cells * count * 8 / 1e9:.1f} GB; "
            f"the limit is {MOST_CELLS_IN_GROUP * 8 / 1e9:g} GB.",
            hint=hint or f"Lower `ess`, so that there are at most {MOST_CELLS_IN_GROUP // cells:,} draws.",
        )
