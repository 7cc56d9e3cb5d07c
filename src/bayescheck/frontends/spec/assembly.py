"""Assemble a Model from a document's statements, in the order of their dependencies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np

from bayescheck.building.builder import ModelBuilder
from bayescheck.building.locator import Locator
from bayescheck.distributions import Distribution
from bayescheck.errors import BadInput, Place, listing
from bayescheck.frontends.spec.binding.distributions import bind_distribution, refuse_stray_dims
from bayescheck.frontends.spec.binding.expressions import Binder
from bayescheck.frontends.spec.binding.labels import Value
from bayescheck.frontends.spec.binding.namespace import Namespace
from bayescheck.frontends.spec.misreadings.misspellings import refuse_lost_observations
from bayescheck.frontends.spec.syntax.document import Document
from bayescheck.frontends.spec.syntax.statements import Statement, names_in
from bayescheck.graph import Array, Dim, Dims
from bayescheck.model import Model, Question
from bayescheck.model.model import Origin
from bayescheck.tables.data import Datum


def build_model(document: Document, namespace: Namespace, origin: Origin) -> Model:
    builder, defined = ModelBuilder(_InSpec(namespace), **document.about), dict[str, Value]()

    def binder_at(place: Place, dims: Sequence[str] = ()) -> Binder:
        return Binder(namespace, defined, builder.constants, place, namespace.dims(dims, place))

    for statement in _in_order(namespace):
        add = _derived if statement.kind == "derived" else _random
        defined[statement.name] = add(statement, binder_at(statement.place, statement.dims), builder)
    for line in (statement for statement in document.statements if statement.kind == "require"):
        builder.require(binder_at(line.place).number(line.body), text=line.text, place=line.place)
    for ask in document.asks:
        binder = binder_at(ask.place)
        given = None if ask.given is None else binder.number(ask.given)
        question = Question(ask.text, binder.number(ask.body), given, ask.place)
        builder.ask(question, is_probability=ask.is_probability)
    refuse_lost_observations(builder.draft(), document, namespace)
    return builder.build(origin)


@dataclass(frozen=True)
class _InSpec(Locator):
    """Points at the lines of a spec and the rows of its tables."""

    namespace: Namespace

    def label(self, dim: Dim, position: int) -> str:
        return self.namespace.describe(dim, position)

    def entry(self, name: str, dims: Dims) -> Place | None:
        datum = self._datum(name, dims)
        return None if datum is None else datum.place

    def row(self, name: str, dims: Dims, cell: int) -> Place | None:
        datum = self._datum(name, dims)
        return None if datum is None or datum.rows is None else datum.locate(cell)

    def _datum(self, name: str, dims: Dims) -> Datum | None:
        return self.namespace.datum(name, [dim.name for dim in dims], Place("the data"))


def _derived(statement: Statement, binder: Binder, builder: ModelBuilder) -> Value:
    name, value = statement.name, binder.value(statement.body)
    if value.over is not None and value.text is None and value.datum is not None and value.datum.has_numbers:
        value = Value(binder.number(statement.body))  # Numbers with a slip among them, which this names.
    refuse_stray_dims(name, value.expression, binder)
    derived = builder.derived(
        name, value.expression, binder.along, value.over, text=statement.text, place=statement.place
    )
    return Value(derived.expression, derived.over)


def _random(statement: Statement, binder: Binder, builder: ModelBuilder) -> Value:
    name, datum = statement.name, binder.namespace.datum(statement.name, statement.dims, statement.place)
    distribution, note = bind_distribution(name, statement.body, binder)
    observed = None if datum is None else _observations(datum, distribution, binder)
    variable = builder.random(
        name, distribution, binder.along, observed, text=statement.text, place=statement.place, note=note
    )
    return Value(variable.node, variable.over)


def _in_order(namespace: Namespace) -> Iterator[Statement]:
    statements = namespace.statements
    # An observed Categorical may share its name with its dim, which is then what other statements mean.
    sorter = TopologicalSorter(
        {
            name: [
                used for used in names_in(statement.body) if used in statements and not namespace.is_dim(used)
            ]
            for name, statement in statements.items()
        }
    )
    try:
        return (statements[name] for name in list(sorter.static_order()))
    except CycleError as error:
        cycle = error.args[1][::-1]
        problem = f"`{cycle[0]}` depends on itself: {' needs '.join(cycle)}."
        raise BadInput(problem, statements[cycle[0]].place, "Break the circle.") from None


def _observations(datum: Datum, distribution: Distribution, binder: Binder) -> Array | None:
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
        values = datum.numbers(may_be_blank=True, outcomes=distribution.base.family.binary)
    return np.transpose(np.asarray(values), [dims.index(dim) for dim in binder.along])
