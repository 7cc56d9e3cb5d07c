"""Catch an observation that has lost its data, which would leave every engine agreeing on the prior."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from bayescheck.errors import BadInput, did_you_mean
from bayescheck.frontends.spec.binding.namespace import Namespace
from bayescheck.frontends.spec.syntax.document import Document
from bayescheck.graph import Constant, walk
from bayescheck.model import Model, Random
from bayescheck.tables import Table
from bayescheck.tables.request import header_key, suggest_column

# How alike two names must be for one to pass for a slip, on difflib's scale.
_ALIKE = 0.75
_NEARLY_THE_SAME = 0.85
_PREDICTION_WORDS = frozenset(
    {"next", "future", "forecast", "pred", "predicted", "prediction", "rep", "replicate", "sim", "simulated"}
)


def refuse_lost_observations(model: Model, document: Document, namespace: Namespace) -> None:
    unobserved = [variable.name for variable in model.unobserved]
    for name, datum in namespace.inline.items():
        if name not in namespace.used:
            # Replacement data is most likely meant for a name that has data already.
            meant = unobserved + (sorted(namespace.used) if name not in document.data else [])
            hint = did_you_mean(name, meant, "Remove it, or name it as the variable that it observes.")
            raise BadInput(f"nothing in the model uses the data `{name}`.", datum.place, hint)
    for table in namespace.tables.values():
        for variable in model.unobserved:
            is_meant = variable.name in table.withheld | table.request.source.ignored
            if not (is_meant or namespace.statements[variable.name].formula):
                dims = set(namespace.statements[variable.name].dims)
                _refuse_lost_column(variable, dims, model, table, variable.name in document.mentioned)
    if not model.observed:
        _refuse_sidelined_data(model, namespace)


def _refuse_lost_column(variable: Random, dims: set[str], model: Model, table: Table, is_used: bool) -> None:
    dim = table.request.dim
    lacks = f"`{variable.name}` has no column in {table.file}"
    if dim in dims and not is_used and not _is_prediction(variable, model, table):
        hint = suggest_column(variable.name, table.unused or table.headers)
        hint += f" To predict it, give the table `columns: {{{variable.name}: null}}`."
        raise BadInput(f"{lacks}, and nothing uses it.", variable.place, hint)
    could_be_a_column = dim in dims or (not is_used and (not model.observed or dims & table.columns.keys()))
    cutoff = _NEARLY_THE_SAME if model.observed else _ALIKE
    if could_be_a_column and (header := _closest(variable.name, table.unused, cutoff)):
        hint = "Spell them alike to observe it; otherwise give it a less similar name."
        raise BadInput(f"{lacks}, but the column `{header}` is unused.", variable.place, hint)


def _is_prediction(variable: Random, model: Model, table: Table) -> bool:
    """Whether it is named as one, like `next_orders` or `orders_2030`, beside a column that is observed."""
    observed = [_words(v.name) for v in model.observed if table.request.dim in _dims(v)]
    words = _words(variable.name)
    if observed and is_named_as_prediction(variable.name):
        return True
    # `positive_pcr` beside `positive` may have lost the column `PCR`.
    in_headers = {word for header in table.unused for word in _words(header)}
    return any(other < words and in_headers.isdisjoint(words - other) for other in observed)


def is_named_as_prediction(name: str) -> bool:
    return bool(_words(name) & _PREDICTION_WORDS)


def _dims(variable: Random) -> set[str]:
    return {dim.name for dim in variable.dims}


def _words(name: str) -> set[str]:
    return {word.casefold() for word in re.findall(r"\d+|[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*", name)}


def _refuse_sidelined_data(model: Model, namespace: Namespace) -> None:
    """Refuse data that only formulas and questions use, if it is named almost as a childless variable."""
    parameters = walk(part for v in model.random.values() for part in v.distribution.expressions)
    in_priors = {node.name for node in parameters if isinstance(node, Constant)}
    parents = {parent for variable in model.random.values() for parent in variable.parents}
    leaves = [name for name in model.random if name not in parents]
    for name in model.data.keys() & namespace.inline.keys() - in_priors:
        if leaf := _closest(name, leaves, _NEARLY_THE_SAME):
            hint = f"Spell it `{leaf}` to observe that variable; otherwise give it a less similar name."
            raise BadInput(
                f"nothing is observed, and `{name}` looks like a slip.", namespace.inline[name].place, hint
            )


def _closest(name: str, others: Iterable[str], cutoff: float) -> str | None:
    by_key = {header_key(other): other for other in others}
    return next((by_key[key] for key in get_close_matches(header_key(name), by_key, 1, cutoff)), None)
