"""Leave out of a model what nobody will look at."""

from collections.abc import Collection
from dataclasses import replace

from bayescheck.graph import variables_in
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
