"""Fit each group of a table's rows apart."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayescheck.engines import solve
from bayescheck.errors import BadInput, BayescheckError, NotApplicable
from bayescheck.expressions import Dim, cell_count
from bayescheck.model import Model
from bayescheck.results.figures import cell_keys
from bayescheck.results.fit import Fit
from bayescheck.results.posterior import Settings, no_progress
from bayescheck.runner import Failure, run_tasks, task_seed
from bayescheck.spec.groups import Groups, split_by
from bayescheck.spec.loading import Spec
from bayescheck.workflow.stacking import is_along, refuse_entangled, stack_groups
from bayescheck.workflow.tidy import Batch, Entry, GroupFit, answer_entries, cell_entries

_CELLS_IN_A_STACK = 250
_FEWEST_DRAWS = 100


class _Plan(NamedTuple):
    engine: str
    settings: Settings
    simulated: int | None = None
    """How many of a group's variables and answers need draws; None if groups cannot be stacked."""


def fit_groups(
    spec: Spec, by: str, engine: str, settings: Settings, jobs: int = 1, scheduler: str | None = None
) -> Batch:
    """Seeds come from the groups' labels, and stacks from their data, so `jobs` changes no figure."""
    groups = split_by(spec, by)
    example = _example(groups)
    plan = _plan(example, groups, _Plan(engine, replace(settings, progress=no_progress)))
    stacks = [[index] for index in range(len(groups))] if plan.simulated is None else _stacks(groups, example)
    parts = [groups.only(stack) for stack in stacks]
    progress = partial(settings.progress, "fitting groups")
    results = run_tasks(
        partial(_fit, plan), parts, seed=settings.seed, jobs=jobs, scheduler=scheduler, progress=progress
    )
    by_index: dict[int, GroupFit] = {}
    for stack, part, result in zip(stacks, parts, results, strict=True):
        by_index.update(
            zip(stack, _failed(part, result) if isinstance(result, Failure) else result, strict=True)
        )
    fits = [by_index[index] for index in range(len(groups))]
    if fits[0].failure and all(fit.problem == fits[0].problem for fit in fits):
        raise fits[0].failure.error
    return Batch(groups.by, fits, [variable.name for variable in example.observed], settings)


def _example(groups: Groups) -> Model:
    """The model of the first group that has one. If none has, the fault is the spec's."""
    errors: list[BadInput] = []
    for index in range(len(groups)):
        try:
            return _model(groups.only([index]))
        except BadInput as error:
            errors = errors or [error]
    raise errors[0]


def _model(groups: Groups) -> Model:
    """Without the formulas for single rows, unless the rows have labels to list them by."""
    model = groups.spec.build()
    if groups.dim in groups.spec.tables[groups.dim].columns:
        return model
    derived = {name: v for name, v in model.derived.items() if not is_along(v.expression, groups.dim)}
    return replace(model, derived=derived)


def _plan(example: Model, groups: Groups, plan: _Plan) -> _Plan:
    """Stack only posteriors that have a name: a mixture's terms would multiply from group to group."""
    is_classroom = plan.settings.points is not None or plan.settings.jump is not None
    if (
        plan.engine not in ("auto", "exact")
        or is_classroom
        or len(groups) < 2
        or not groups.are_interchangeable
    ):
        return plan
    try:
        refuse_entangled(example, groups.dim)
        fit = solve(example, "exact", plan.settings)
    except BayescheckError:
        return plan
    forms = [fit.figures[variable.name].forms for variable in fit.prepared.unknowns]
    if not all(form and all(form) for form in forms):
        return plan
    return plan._replace(simulated=_simulated(fit, 1))


def _simulated(fit: Fit, group_count: int) -> int:
    variables = sum(not fit.figures[name].exact for name in fit.model.reported if name in fit.figures)
    return variables + -(-sum(not answer.exact for answer in fit.posterior.answers.values()) // group_count)


def _stacks(groups: Groups, example: Model) -> list[list[int]]:
    most = max(1, _CELLS_IN_A_STACK // max(1, sum(cell_count(v.dims) for v in example.reported.values())))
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
    if not fit.posterior.reliable or _simulated(fit, len(groups)) > simulated:
        raise NotApplicable("the groups are solved better one by one.")
    return _gather(fit, model, groups)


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
    texts = list(dict.fromkeys(question.text for question in model.questions))
    answers = list(fit.posterior.answers.values())
    for position, own in enumerate(entries):
        own.extend(answer_entries(texts, answers[position * len(texts) : (position + 1) * len(texts)]))
    problems = " ".join(fit.posterior.problems) or None
    return [
        GroupFit(label, rows, missing, fit.engine, tuple(own), problems)
        for label, rows, missing, own in zip(
            labels, groups.sizes.tolist(), _missing(model, groups), entries, strict=True
        )
    ]


def _missing(model: Model, groups: Groups) -> list[int]:
    by_row = np.zeros(groups.sizes.sum(), int)
    for variable in model.observed:
        if variable.observed is not None and is_along(variable.node, groups.dim):
            others = tuple(axis for axis, dim in enumerate(variable.dims) if dim.name != groups.dim)
            by_row += np.isnan(variable.observed).sum(axis=others)
    return list(np.add.reduceat(by_row, np.cumsum(groups.sizes) - groups.sizes).tolist())


def _failed(groups: Groups, failure: Failure) -> list[GroupFit]:
    pairs = zip(groups.labels.tolist(), groups.sizes.tolist(), strict=True)
    return [GroupFit(label, size, failure=failure) for label, size in pairs]
