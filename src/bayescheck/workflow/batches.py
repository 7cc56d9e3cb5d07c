"""Fit each group of a table's rows apart."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayescheck.engines import solve
from bayescheck.errors import BadInput, BayescheckError, NotApplicable
from bayescheck.frontends.spec.groups import Groups, split_by
from bayescheck.frontends.spec.loading import Spec
from bayescheck.graph import Dim, cell_count
from bayescheck.model import Model
from bayescheck.results.figures import cell_keys
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import Settings, no_progress
from bayescheck.runner import Failure, run_tasks, task_seed
from bayescheck.workflow.stacking import answers_by_group, is_along, refuse_entangled, stack_groups
from bayescheck.workflow.tidy import Entry, GroupFit, GroupFits, cell_entries

_CELLS_IN_A_STACK = 250
_DRAWS_IN_A_STACK = 2_500_000
_FEWEST_DRAWS = 100


class _Plan(NamedTuple):
    engine: str
    settings: Settings
    simulated: int | None = None
    """How many of a group's figures need draws; None if groups cannot be stacked."""


def fit_groups(
    spec: Spec, by: str, engine: str, settings: Settings, jobs: int = 1, scheduler: str | None = None
) -> GroupFits:
    """Seeds come from the groups' labels, and stacks from their data, so `jobs` changes no figure."""
    groups = split_by(spec, by)
    first, example = _example(groups)
    plan = _plan(first, example, groups, _Plan(engine, replace(settings, progress=no_progress)))
    stacks = _stacks(groups, example, plan)
    parts = [groups.only(stack) for stack in stacks]
    progress = partial(settings.progress, "fitting groups")
    results = run_tasks(
        partial(_fit, plan), parts, seed=settings.seed, jobs=jobs, scheduler=scheduler, progress=progress
    )
    by_index: dict[int, GroupFit] = {}
    for stack, part, result in zip(stacks, parts, results, strict=True):
        own = _failed(part, result) if isinstance(result, Failure) else result
        by_index.update(zip(stack, own, strict=True))
    fits = [by_index[index] for index in range(len(groups))]
    if fits[0].failure and all(fit.problem == fits[0].problem for fit in fits):
        raise fits[0].failure.error
    return GroupFits(groups.by, fits, [variable.name for variable in example.measured], settings)


def _example(groups: Groups) -> tuple[Groups, Model]:
    """The first group that has a model. If none has, the fault is the spec's."""
    errors: list[BadInput] = []
    for index in range(len(groups)):
        group = groups.only([index])
        try:
            return group, _model(group)
        except BadInput as error:
            errors = errors or [error]
    raise errors[0]


def _model(groups: Groups) -> Model:
    """The groups' model, without the formulas for single rows unless the rows have labels."""
    model = groups.spec.build()
    unlabelled = [dim for dim in groups.sizes_by_table if dim not in groups.spec.tables[dim].columns]
    derived = {
        name: v for name, v in model.derived.items() if not any(is_along(v.expression, d) for d in unlabelled)
    }
    return replace(model, derived=derived)


def _plan(first: Groups, example: Model, groups: Groups, plan: _Plan) -> _Plan:
    """Stack only posteriors that have a name: a mixture's terms would multiply from group to group."""
    is_classroom = plan.settings.points is not None or plan.settings.jump is not None
    can_stack = len(groups) > 1 and groups.are_interchangeable
    if plan.engine not in ("auto", "exact") or is_classroom or not can_stack:
        return plan
    try:
        refuse_entangled(example, groups.dim)
        fit = solve(example, "exact", plan.settings)
    except BayescheckError:
        return plan
    forms = [fit.figures[variable.name].forms for variable in fit.prepared.unknowns]
    if not all(form and all(form) for form in forms):
        return plan
    return plan._replace(simulated=_simulated(_gather(fit, example, first)[0]))


def _simulated(fit: GroupFit) -> int:
    return sum(not entry["exact"] for entry in fit.entries)


def _stacks(groups: Groups, example: Model, plan: _Plan) -> list[list[int]]:
    cells = sum(cell_count(variable.dims) for variable in example.reported.values()) + len(example.questions)
    room = min(_CELLS_IN_A_STACK, _DRAWS_IN_A_STACK // (plan.settings.ess if plan.simulated else 1))
    most = 1 if plan.simulated is None else max(1, room // max(1, cells))
    return [run[start : start + most] for run in groups.alike() for start in range(0, len(run), most)]


def _fit(plan: _Plan, groups: Groups, _seed_by_position: int = 0) -> list[GroupFit]:
    settings = replace(plan.settings, seed=task_seed(plan.settings.seed, str(groups.labels[0])))
    if len(groups) == 1:
        try:
            model = _model(groups)
            return _gather(solve(model, plan.engine, settings), model, groups)
        except Exception as error:
            return _failed(groups, Failure(error))
    try:
        return _fit_stack(groups, settings, plan.simulated or 0)
    except BadInput:
        pieces = 2  # Close in on the group at fault.
    except NotApplicable:
        pieces = len(groups)
    parts = np.array_split(np.arange(len(groups)), pieces)
    return [fit for part in parts for fit in _fit(plan, groups.only(part.tolist()))]


def _fit_stack(groups: Groups, settings: Settings, simulated: int) -> list[GroupFit]:
    model = _model(groups.as_one())
    settings = settings if simulated else replace(settings, ess=_FEWEST_DRAWS)
    fit = solve(stack_groups(model, groups.dim, groups.sizes), "exact", settings)
    fits = _gather(fit, model, groups)
    if not fit.posterior.reliable or max(map(_simulated, fits)) > simulated:
        raise NotApplicable("the groups are solved better one by one.")
    return fits


def _gather(fit: Fit, model: Model, groups: Groups) -> list[GroupFit]:
    """Deal out the figures of a fit, whose cells and questions come one group after another."""
    labels = groups.labels.tolist()
    entries: list[list[Entry]] = [[] for _ in labels]
    for name, variable in model.reported.items():
        if name not in fit.figures:
            continue
        cells, keys = fit.figures[name].entries(), cell_keys(name, variable.dims)
        names_group = any(dim.name == groups.by and len(dim) == 1 for dim in variable.dims)
        for position, own in enumerate(entries):
            if names_group:
                label = Dim(groups.by, groups.labels[position : position + 1])
                keys = cell_keys(
                    name, tuple(label if dim.name == groups.by else dim for dim in variable.dims)
                )
            for key, (_, figures) in zip(keys, cells, strict=False):
                own.extend(cell_entries(key, figures))
    for text in dict.fromkeys(question.text for question in model.questions):
        for own, entry in zip(entries, answers_by_group(fit, text, len(groups)), strict=True):
            own.append(entry)
    problems = " ".join(fit.posterior.problems) or None
    return [
        GroupFit(label, rows, missing, fit.engine, tuple(own), problems)
        for label, rows, missing, own in zip(
            labels, _rows(groups), _missing(model, groups), entries, strict=True
        )
    ]


def _rows(groups: Groups) -> list[int]:
    return list(np.sum(list(groups.sizes_by_table.values()), axis=0).tolist())


def _missing(model: Model, groups: Groups) -> list[int]:
    counts = np.zeros(len(groups))
    for rows, sizes in groups.sizes_by_table.items():
        for variable in model.observed:
            if variable.observed is not None and is_along(variable.node, rows):
                others = tuple(axis for axis, dim in enumerate(variable.dims) if dim.name != rows)
                by_row = variable.is_missing.sum(axis=others)
                counts += np.bincount(np.repeat(np.arange(len(groups)), sizes), by_row, len(groups))
    return list(counts.astype(int).tolist())


def _failed(groups: Groups, failure: Failure) -> list[GroupFit]:
    pairs = zip(groups.labels.tolist(), _rows(groups), strict=True)
    return [GroupFit(label, size, failure=failure) for label, size in pairs]
