"""Leave out of a model what nobody will look at."""

from collections.abc import Collection
from dataclasses import replace

from bayescheck.graph import dependence_on, variables_in
from bayescheck.model.model import Model


def prune(model: Model, wanted: Collection[str]) -> Model:
    """The model without the predicted and derived variables that neither `wanted` nor a question needs.

    The posterior of the rest is unchanged, and so is the evidence.
    """
    derived = {name: variable for name, variable in model.derived.items() if name in wanted}
    used = variables_in(
        *(variable.expression for variable in derived.values()),
        *(part for question in model.questions for part in question.expressions),
    )
    needed = model.ancestors([*wanted, *used, *(v.name for v in (*model.unknowns, *model.observed))])
    return replace(model, random={n: v for n, v in model.random.items() if n in needed}, derived=derived)


def predicted_series(model: Model) -> set[str]:
    """The predictions that read their own past, and those that depend on one that does."""
    found: set[str] = set()
    for variable in model.predicted:
        if variable.name in model.looped or found.intersection(variable.parents):
            found.add(variable.name)
    return found


def without_predicted_series(model: Model) -> Model:
    """The model for an engine. Series are drawn forward afterwards, with all that depends on them."""
    if not (names := predicted_series(model)):
        return model
    reads_them = dependence_on(names)
    return replace(
        model,
        random={name: variable for name, variable in model.random.items() if name not in names},
        derived={name: v for name, v in model.derived.items() if not reads_them(v.expression)},
        questions=tuple(q for q in model.questions if not any(map(reads_them, q.expressions))),
    )
