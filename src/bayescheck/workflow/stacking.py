"""Make one model of many groups' models, by giving every variable a dim for the group.

The groups share nothing, so the posterior of the whole is the product of theirs. One run of the exact engine
then does the work of hundreds.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bayescheck.errors import NotApplicable
from bayescheck.graph import (
    Array,
    Constant,
    Dim,
    Expression,
    Select,
    Variable,
    expand,
    shape_of,
    substitute,
    variables_in,
)
from bayescheck.model import Derived, Model, Question, Random
from bayescheck.results.fit import Fit, answer_json
from bayescheck.workflow.tidy import Entry

_ANSWER_KEYS: tuple[str, ...] = ("mean", "exact", "mcse", "reason")


def stack_groups(model: Model, rows: str, sizes: Array) -> Model:
    """`model` has the rows of all groups, one group after another; `sizes` counts each group's rows.

    Variables gain the group as their first dim. `answers_by_group` reads the answers from a fit.
    """
    refuse_entangled(model, rows)
    group = Dim("stacked group", np.arange(len(sizes)))
    nodes = {
        name: Variable(name, (group, *variable.dims), variable.node.span, variable.integer)
        for name, variable in model.random.items()
        if not is_along(variable.node, rows)
    }

    def selecting(keys: Constant) -> Callable[[Expression], Expression]:
        by_name = {name: Select(node, (group,), [keys]) for name, node in nodes.items()}
        return partial(substitute, by_name=by_name, memo={})

    whole = partial(substitute, by_name=nodes, memo={})
    row_dims = tuple({dim for variable in model.random.values() for dim in variable.dims if dim.name == rows})
    by_row = selecting(Constant(np.repeat(group.values, sizes), row_dims)) if row_dims else whole

    def stacked(variable: Random) -> Random:
        if variable.name not in nodes:
            return replace(variable, distribution=variable.distribution.mapped(by_row))
        node, observed = nodes[variable.name], variable.observed
        observed = None if observed is None else np.broadcast_to(observed, shape_of(node.dims))
        return replace(
            variable, node=node, distribution=variable.distribution.mapped(whole), observed=observed
        )

    def asked(question: Question, position: int) -> Question:
        own = selecting(Constant(position))
        given = None if question.given is None else own(question.given)
        return Question(f"{question.text} {position}", own(question.expression), given, question.place)

    # A plain probability is the mean of a derived 0 or 1, which the engine finds for all groups at once.
    chances = [q for q in model.questions if q.text.startswith("P") and q.given is None and _varies(q, model)]
    derived = [
        *model.derived.values(),
        *(Derived(q.text, q.expression, q.text, q.place, integer=True) for q in chances),
    ]
    return replace(
        model,
        random={name: stacked(variable) for name, variable in model.random.items()},
        derived={
            v.name: replace(v, expression=expand(whole(v.expression), (group, *v.dims))) for v in derived
        },
        questions=tuple(
            asked(q, at) for q in model.questions if q not in chances for at in range(len(group))
        ),
    )


def _varies(question: Question, model: Model) -> bool:
    return not model.reported.keys().isdisjoint(variables_in(question.expression))


def answers_by_group(fit: Fit, text: str, group_count: int) -> list[Entry]:
    """Each group's answer to a question of the model that was stacked, or of a single group's own model."""
    if text in fit.model.derived:
        cells = [cell for _, cell in fit.figures[text].entries()]
        entries = [{key: cell[key] for key in _ANSWER_KEYS if key in cell} for cell in cells]
    else:
        answers = fit.posterior.answers
        keys = [text] if text in answers else [f"{text} {position}" for position in range(group_count)]
        entries = [{"mean": entry.pop("value"), **entry} for entry in (answer_json(answers[k]) for k in keys)]
    return [{"variable": text} | entry for entry in entries]


def is_along(expression: Expression, dim: str) -> bool:
    return any(own.name == dim for own in expression.dims)


def refuse_entangled(model: Model, rows: str) -> None:
    """Raise NotApplicable for a model that `stack_groups` would change the meaning of.

    `Groups.are_interchangeable` has ruled out expressions that mix rows.
    """
    ties_rows = any(dim.name == rows for v in model.random.values() for dim in v.distribution.own_dims)
    reported = [v.node if isinstance(v, Random) else v.expression for v in model.reported.values()]
    if model.requirements or ties_rows or any(is_along(node, rows) for node in reported):
        raise NotApplicable("the model has a `require`, or treats rows one by one.")
