"""Assemble a Model from a document's statements, in the order of their dependencies."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

import numpy as np

from bayescheck.errors import BadInput, listing
from bayescheck.expressions import Array, Constant, Dim, Expression, Variable, cell_count, expand
from bayescheck.expressions.ranges import Range, range_of
from bayescheck.model import Derived, Distribution, Model, Question, Random, Requirement
from bayescheck.model.graph import Origin
from bayescheck.numeric.implied import with_implied_requirements
from bayescheck.numeric.rounding import forgive_rounding
from bayescheck.spec import limits
from bayescheck.spec.binding import Binder
from bayescheck.spec.calls import bind_distribution, refuse_stray_dims
from bayescheck.spec.data import Datum
from bayescheck.spec.document import Document
from bayescheck.spec.labels import Value
from bayescheck.spec.misspellings import refuse_lost_observations
from bayescheck.spec.scope import SAMPLE_DIMS, Scope
from bayescheck.spec.statements import Ask, Statement, names_in
from bayescheck.spec.validation import validate


def build_model(document: Document, scope: Scope, origin: Origin) -> Model:
    defined: dict[str, Value] = {}
    data: dict[str, Constant] = {}
    ranges: dict[Expression, Range] = {}
    random: dict[str, Random] = {}
    derived: dict[str, Derived] = {}
    sources: dict[str, Datum] = {}
    cells = 0
    for statement in _in_order(scope):
        name = statement.name
        binder = Binder(scope, defined, data, statement.place, scope.dims(statement.dims, statement.place))
        cells += cell_count(binder.along)
        if cells > limits.MODEL_CELLS:
            raise binder.refuse(f"`{name}` takes the model past {limits.MODEL_CELLS:,} cells in all.")
        if statement.kind == "derived":
            derived[name] = _derived(statement, binder, ranges)
            defined[name] = Value(derived[name].expression, derived[name].over)
            continue
        if (datum := scope.datum(name, statement.dims, statement.place)) is not None:
            sources[name] = datum
        random[name] = _random(statement, binder, ranges, datum)
        defined[name] = Value(random[name].node, random[name].over)
    requirements = tuple(
        _requirement(s, Binder(scope, defined, data, s.place), ranges)
        for s in document.statements
        if s.kind == "require"
    )
    questions = tuple(
        _question(ask, Binder(scope, defined, data, ask.place), ranges) for ask in document.asks
    )
    model = forgive_rounding(Model(random, derived, requirements, questions, data, origin, **document.about))
    refuse_lost_observations(model, document, scope)
    _refuse_clashing_names(model, scope)
    validate(model, sources, scope)
    return with_implied_requirements(model)


def _in_order(scope: Scope) -> Iterator[Statement]:
    statements = scope.statements
    # An observed Categorical may share its name with its dim, which is then what other statements mean.
    sorter = TopologicalSorter(
        {
            name: [used for used in names_in(statement.body) if used in statements and not scope.is_dim(used)]
            for name, statement in statements.items()
        }
    )
    try:
        return (statements[name] for name in list(sorter.static_order()))
    except CycleError as error:
        cycle = error.args[1][::-1]
        problem = f"`{cycle[0]}` depends on itself: {' needs '.join(cycle)}."
        raise BadInput(problem, statements[cycle[0]].place, "Break the circle.") from None


def _derived(statement: Statement, binder: Binder, ranges: dict[Expression, Range]) -> Derived:
    value = binder.value(statement.body)
    if value.over is not None and value.text is None and value.datum is not None and value.datum.has_numbers:
        value = Value(binder.number(statement.body))  # Numbers with a slip among them, which this names.
    refuse_stray_dims(statement.name, value.expression, binder)
    expression = expand(value.expression, binder.along)
    integer = range_of(expression, ranges).integer
    return Derived(statement.name, expression, statement.text, statement.place, value.over, integer)


def _random(
    statement: Statement, binder: Binder, ranges: dict[Expression, Range], datum: Datum | None
) -> Random:
    distribution, note = bind_distribution(statement.name, statement.body, binder)
    lower, upper, integer = distribution.range(ranges)
    node = Variable(statement.name, binder.along, (lower, upper), integer)
    observed = None if datum is None else _observations(datum, distribution, binder)
    return Random(node, distribution, statement.text, statement.place, observed, note=note)


def _observations(datum: Datum, distribution: Distribution, binder: Binder) -> Array | None:
    dims = binder.scope.dims_of(datum)
    if set(dims) != set(binder.along):
        written = f"{datum.name}[{listing(dim.name for dim in dims)}]".removesuffix("[]")
        is_column = datum.rows is not None
        problem = (
            f"the {'column' if is_column else 'data'} for `{datum.name}` has other dims than its statement."
        )
        otherwise = f" To ignore it, give the table `columns: {{{datum.name}: null}}`." if is_column else ""
        raise binder.refuse(problem, f"To observe it, write `{written} ~ ...`.{otherwise}")
    family = distribution.family
    if distribution.event_dim is not None and not family.vector_valued:
        values = datum.values_in(distribution.event_dim, may_be_blank=True)
    else:
        values = datum.numbers(may_be_blank=True, outcomes=family.name == "Bernoulli")
    return np.transpose(np.asarray(values), [dims.index(dim) for dim in binder.along])


def _question(ask: Ask, binder: Binder, ranges: dict[Expression, Range]) -> Question:
    given = None if ask.given is None else binder.number(ask.given)
    question = Question(ask.text, binder.number(ask.body), given, ask.place)
    for expression in question.expressions:
        if expression.dims:
            dim = expression.dims[0]
            example = f'"{dim.labels[0]}"' if dim.is_text else dim.labels[0]
            problem = f"`{ask.text}` has an answer for each `{dim.name}`, not one."
            raise binder.refuse(
                problem, f"Select a label, as in `x[{example}]`, or make it a derived variable."
            )
    for condition in question.expressions[0 if ask.is_probability else 1 :]:
        if not _is_condition(condition, ranges):
            mend = "Write a comparison such as `theta > 0.5`, or ask for a mean with E(...)."
            raise binder.refuse(f"`{ask.text}` needs a condition, which is true or false.", mend)
    return question


def _requirement(statement: Statement, binder: Binder, ranges: dict[Expression, Range]) -> Requirement:
    condition = binder.number(statement.body)
    if not _is_condition(condition, ranges):
        mend = "Write a comparison, such as `require theta > 0.5`."
        raise binder.refuse(f"`{statement.text}` needs a condition, which is true or false.", mend)
    return Requirement(condition, statement.text, statement.place)


def _is_condition(expression: Expression, ranges: dict[Expression, Range]) -> bool:
    lower, upper, integer = range_of(expression, ranges)
    return integer and lower >= 0 and upper <= 1


def _refuse_clashing_names(model: Model, scope: Scope) -> None:
    variables: list[Random | Derived] = [*model.random.values(), *model.derived.values()]
    dims: list[Dim] = [dim for v in variables for dim in (*v.dims, v.over) if dim is not None]
    taken = {dim.name for dim in dims if scope.is_dim(dim.name)}
    for variable in variables:
        is_observed = isinstance(variable, Random) and variable.observed is not None
        if variable.name in SAMPLE_DIMS or (variable.name in taken and not is_observed):
            problem = f"`{variable.name}` names both a variable and a dim of the results."
            raise BadInput(problem, variable.place, f"Rename the variable, say to `{variable.name}_value`.")
