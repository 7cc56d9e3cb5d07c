"""Catch a column that observes a parameter by an accident of naming, as `Rate` would `rate`."""

from collections.abc import Set

from bayescheck.errors import BadInput
from bayescheck.frontends.spec.binding.namespace import Namespace
from bayescheck.frontends.spec.syntax.document import Document
from bayescheck.graph import variables_in
from bayescheck.model import Model, Random


def refuse_observed_parameters(model: Model, document: Document, namespace: Namespace) -> None:
    """Data under `data`, or a column that `columns:` names, is taken to be meant."""
    tables = {
        name: table for table in namespace.tables.values() for name in table.columns if name in model.random
    }
    for name, table in tables.items():
        variable = model.random[name]
        if name in table.request.source.headers or name not in document.mentioned or not variable.has_data:
            continue
        if sign := _sign_of_a_parameter(variable, model, tables.keys()):
            header = table.file_headers[name]
            raise BadInput(
                f"the column `{header}` of {table.file} would observe `{name}`, which looks like an unknown: "
                f"{sign}.",
                variable.place,
                f"Give the table `columns: {{{name}: null}}` to ignore the column, "
                f"or `columns: {{{name}: {header}}}` if it is the observation.",
            )


def _sign_of_a_parameter(variable: Random, model: Model, columns: Set[str]) -> str | None:
    children = [child for child in model.observed if variable.name in child.parents]
    # A status that is known for some rows only is still to be inferred for the others.
    if variable.missing_count and (variable.discrete or not children):
        return None
    for child in children:
        if columns >= set(child.parents):
            return f"`{child.name}` would depend on no unknown"
    if variable.missing_count:  # A covariate has a distribution so that its gaps can be filled.
        return None
    for question in model.questions:
        asked = set(variables_in(question.expression))
        # An observation may well be compared with a prediction.
        if variable.name in asked and (columns >= asked or (children and not variable.discrete)):
            return f"`{question.text}` asks about it"
    return "its own distribution has no unknown" if columns >= set(variable.parents) else None
