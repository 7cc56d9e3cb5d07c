"""Find the data that a random variable observes: that of its name, or what a formula makes of other data."""

import ast

import numpy as np

from bayescheck.building.builder import ModelBuilder
from bayescheck.building.rounding import Tolerant
from bayescheck.distributions import Distribution
from bayescheck.errors import BadInput, format_number, listing
from bayescheck.frontends.spec.binding.distributions import refuse_stray_dims
from bayescheck.frontends.spec.binding.expressions import Binder
from bayescheck.frontends.spec.binding.labels import as_key
from bayescheck.frontends.spec.binding.namespace import Namespace
from bayescheck.frontends.spec.syntax.statements import Statement
from bayescheck.graph import Array, variables_in
from bayescheck.graph.ops.functions import ALONG
from bayescheck.numeric.careful.undefined import undefined_cells
from bayescheck.numeric.evaluate import constant_value
from bayescheck.tables.data import Datum


def uses_formula(statement: Statement, namespace: Namespace) -> bool:
    """Data given for the variable itself comes first. A column does so only if `columns:` names it."""
    name = statement.name
    is_named = any(name in table.request.source.headers for table in namespace.tables.values())
    if statement.formula is None or name in namespace.inline or is_named:
        return False
    absent = {x for x in namespace.document.sources_of(statement) if not namespace.data_named(x)}
    return not absent or not (namespace.data_named(name) or absent & namespace.removed)


def observations(
    statement: Statement, distribution: Distribution, binder: Binder, builder: ModelBuilder
) -> Array | None:
    """The data, with NaN for a missing cell and infinity where a formula gives no number."""
    if uses_formula(statement, binder.namespace):
        assert statement.formula is not None
        return _computed(statement.formula, distribution, binder.at(statement.formula.place), builder)
    binder.namespace.used.update(binder.namespace.document.sources_of(statement))
    datum = binder.namespace.datum(statement.name, statement.dims, statement.place)
    return None if datum is None else _given(datum, distribution, binder)


def _given(datum: Datum, distribution: Distribution, binder: Binder) -> Array:
    dims = binder.namespace.dims_of(datum)
    if set(dims) != set(binder.along):
        written = f"{datum.name}[{listing(dim.name for dim in dims)}]".removesuffix("[]")
        is_column = datum.rows is not None
        problem = (
            f"the {'column' if is_column else 'data'} for `{datum.name}` has other dims than its statement."
        )
        otherwise = f" To ignore it, give the table `columns: {{{datum.name}: null}}`." if is_column else ""
        raise binder.refuse(problem, f"To observe it, write `{written} ~ ...`.{otherwise}")
    if (labels := distribution.support.labels) is not None:
        values = datum.values_in(labels, may_be_blank=True)
    else:
        is_binary = any(layer.family.binary for layer in distribution.layers)
        values = datum.numbers(may_be_blank=True, outcomes=is_binary)
    return np.transpose(np.asarray(values), [dims.index(dim) for dim in binder.along])


def _computed(formula: Statement, distribution: Distribution, binder: Binder, builder: ModelBuilder) -> Array:
    name, labels = formula.name, distribution.support.labels
    if labels is None:
        expression = binder.number(formula.body)
    else:
        expression = as_key(binder.value(formula.body), labels, name, formula.place)
    for random in variables_in(expression):
        problem = (
            f"`{name}` has both a formula and a distribution, but the formula uses the random `{random}`."
        )
        hint = "An observation comes from data alone. Keep one of the two lines."
        if random in builder.gaps.observed:
            hint = f"To use its data, let its own statement observe a copy, as `copy = {random}`."
        raise binder.refuse(problem, hint)
    refuse_stray_dims(name, expression, binder)
    expression, tolerant = builder.gaps.filled(expression), Tolerant(set())
    exact = (tolerant.whole if distribution.support.discrete else tolerant.decimal)(tolerant(expression))
    values = constant_value(exact, binder.along)
    is_undefined = undefined_cells(tolerant(expression), binder.along)
    is_missing = builder.gaps.cells(expression, binder.along)
    if is_missing.any():
        _refuse_pooled_blanks(formula, binder, len(distribution.support.event_dims))
    return np.where(is_missing, np.nan, np.where(is_undefined, np.inf, values))


def _refuse_pooled_blanks(formula: Statement, binder: Binder, event_rank: int) -> None:
    """Through `standardize(y, row)`, one blank would make every row missing, and leave the prior."""
    document = binder.namespace.document
    plate = {dim.name for dim in binder.along[: len(binder.along) - event_rank]}
    inputs = (document.formulas[x] for x in document.inputs_of(formula.body) if x in document.formulas)
    for node in (node for body in (formula.body, *inputs) for node in ast.walk(body)):
        match node:
            case ast.Call(ast.Name(function), [_, ast.Name(dim)]) if function in ALONG and dim in plate:
                if binder.gaps.cells(binder.gaps.filled(binder.value(node).expression), ()):
                    raise binder.refuse(
                        f"`{ast.unparse(node)[:60]}` meets a missing cell, "
                        f"so `{formula.name}` would lose the other cells along `{dim}` too.",
                        "Fill it in, leave its row out, or use plain numbers, as in `(y - 5) / 2`.",
                    )


def refuse_undefined(statement: Statement, observed: Array, binder: Binder, builder: ModelBuilder) -> None:
    """A formula must give a number in each cell that counts."""
    if statement.formula is None or not (is_bad := np.isinf(observed)).any():
        return
    namespace, cell = binder.namespace, np.unravel_index(np.argmax(is_bad), is_bad.shape)
    at = {(dim.name,): position for dim, position in zip(binder.along, cell, strict=True)}
    data = (
        namespace.datum(x, statement.dims, statement.place) for x in namespace.document.sources_of(statement)
    )
    inputs = [
        f"`{x.name}` is {format_number(x.parsed[x.codes[at[x.dims]]])}"
        for x in data
        if x is not None and x.dims is not None and x.dims in at and x.is_numeric
    ]
    where = builder.locator.cell(binder.along, is_bad) + (f", where {listing(inputs)}" if inputs else "")
    hint = "Correct the data, or leave such cells out with `where` after the distribution."
    raise BadInput(
        f"`{statement.formula.text}` is not a finite number{where}.", statement.formula.place, hint
    )
