"""Catch `lost[row] ~ Truncated(..., lower=lost_at)`, which reads as censoring and tells the model nothing."""

from bayescheck.distributions import Truncated
from bayescheck.errors import BadInput
from bayescheck.frontends.spec.binding.namespace import Namespace
from bayescheck.frontends.spec.misreadings.misspellings import is_named_as_prediction
from bayescheck.frontends.spec.syntax.document import Document
from bayescheck.graph import Constant, Expression, walk
from bayescheck.model import Model


def refuse_truncation_for_censoring(model: Model, document: Document, namespace: Namespace) -> None:
    """A prediction is taken to be meant if it is used, named as one, or if its bounds inform the model."""
    meant = document.mentioned | namespace.removed
    meant = meant.union(*(table.request.source.ignored for table in namespace.tables.values()))
    for variable in model.predicted:
        name, distribution = variable.name, variable.distribution
        if not isinstance(distribution, Truncated) or name in meant or is_named_as_prediction(name):
            continue
        siblings = [v for v in model.observed if set(v.parents) & set(variable.parents)]
        informing = _data_in([part for v in model.observed for part in v.distribution.expressions])
        is_alike = any(v.family_name == variable.family_name for v in siblings)
        if is_alike and (bounds := _data_in(list(distribution.arguments.values())) - informing):
            raise BadInput(
                f"`{name}` is not observed and bears on nothing, so `{min(bounds)}` tells the model nothing.",
                variable.place,
                f"If values are known only to lie beyond it, observe it with `Censored(...)`. "
                f"To predict them, call the variable `predicted_{name}`.",
            )


def _data_in(expressions: list[Expression]) -> set[str]:
    return {node.name for node in walk(expressions) if isinstance(node, Constant) and node.name and node.dims}
