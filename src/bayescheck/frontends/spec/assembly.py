"""Assemble a Model from a document's statements, in the order of their dependencies."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayescheck.building.builder import ModelBuilder
from bayescheck.building.locator import Locator
from bayescheck.building.series import not_in_steps, refuse_unless_steps, solve_equations
from bayescheck.errors import BadInput, Place, format_number
from bayescheck.frontends.spec.binding.distributions import bind_distribution, refuse_stray_dims
from bayescheck.frontends.spec.binding.expressions import Binder
from bayescheck.frontends.spec.binding.labels import Value
from bayescheck.frontends.spec.binding.namespace import Namespace
from bayescheck.frontends.spec.misreadings.censoring import refuse_truncation_for_censoring
from bayescheck.frontends.spec.misreadings.grand_totals import refuse_ungrouped_reductions
from bayescheck.frontends.spec.misreadings.misspellings import refuse_lost_observations
from bayescheck.frontends.spec.misreadings.roles import refuse_observed_parameters
from bayescheck.frontends.spec.observations import observations, refuse_undefined, uses_formula
from bayescheck.frontends.spec.ordering import in_groups, in_order
from bayescheck.frontends.spec.syntax.document import Document
from bayescheck.frontends.spec.syntax.statements import Statement, lags_in, names_in
from bayescheck.graph import (
    Array,
    Constant,
    Dim,
    Dims,
    Expression,
    Variable,
    expand,
    range_of,
    shape_of,
    substitute,
    variables_in,
)
from bayescheck.graph.steps import Circular
from bayescheck.model import Model, Question
from bayescheck.model.model import Origin
from bayescheck.tables.data import Datum


def build_model(document: Document, namespace: Namespace, origin: Origin) -> Model:
    assembler = _Assembler(document, namespace)
    builder = assembler.builder
    for group in in_groups(namespace):
        assembler.add(group)
    for line in (statement for statement in document.statements if not statement.name):
        state = builder.require if line.kind == "require" else builder.potential
        state(assembler.whole(line.body, line.text, line.place), text=line.text, place=line.place)
    for ask in document.asks:
        given = None if ask.given is None else assembler.whole(ask.given, ask.text, ask.place)
        question = Question(ask.text, assembler.whole(ask.body, ask.text, ask.place), given, ask.place)
        builder.ask(question, is_probability=ask.is_probability)
    refuse_truncation_for_censoring(builder.draft(), document, namespace)
    refuse_lost_observations(builder.draft(), document, namespace)
    model = builder.build(origin)
    refuse_observed_parameters(model, document, namespace)
    refuse_ungrouped_reductions(model, namespace, assembler.defined)
    return model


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
        statement = self.namespace.statements.get(name)
        if statement is not None and uses_formula(statement, self.namespace):
            return None
        return self.namespace.datum(name, [dim.name for dim in dims], Place("the data"))


class _Assembler:
    def __init__(self, document: Document, namespace: Namespace) -> None:
        self.document, self.namespace = document, namespace
        self.builder = ModelBuilder(_InSpec(namespace), **document.about)
        self.defined: dict[str, Value] = {}
        self._gaps = self.builder.gaps
        partial = [s for s in document.statements if s.where or s.formula or document.circular_parts(s)]
        self._allow_blanks = {s.name for s in partial} | {
            name
            for name in document.inputs_of(*(x for s in partial for x in s.parts))
            if name in document.formulas
        }
        """The statements whose data may have blanks, since not every cell is needed."""
        self._first_held: dict[str, Array] = {}

    def _binder(self, place: Place, dims: Sequence[str] = (), name: str = "") -> Binder:
        along, constants = self.namespace.dims(dims, place), self.builder.constants
        return Binder(
            self.namespace, self.defined, constants, self._gaps, place, along, name in self._allow_blanks
        )

    def whole(self, node: ast.expr, text: str, place: Place) -> Expression:
        """An expression that must have a value in every cell."""
        expression = self._binder(place).number(node)
        self._refuse_gaps(self._gaps.cells(expression, expression.dims), expression.dims, [node], text, place)
        return expression

    def add(self, group: list[Statement]) -> None:
        names = {statement.name for statement in group}
        lags = lags_in(*(part for s in group for part in (s.parts if len(group) > 1 else [s.body])))
        times = [dim for source, dim in lags.items() if names.intersection(names_in(source))]
        if not times:
            (statement,) = group
            is_random = statement.kind == "random"
            value = self.random(statement) if is_random else self.derived(statement, self._formula(statement))
            self.defined[statement.name] = value
            return
        place, builder = group[0].place, self.builder
        time, *others = self.namespace.dims(dict.fromkeys(times), place)
        if others or any(time.name not in s.dims for s in group):
            raise not_in_steps([statement.name for statement in group], place)
        refuse_unless_steps(time, place)
        for statement in group:
            node = Variable(statement.name, self.namespace.dims(statement.dims, statement.place))
            self.defined[statement.name] = Value(node, is_provisional=True)
        # A trial shows what labels and values each can take, which those that read it have to know.
        self.builder = builder.copy()
        self._add_series(group, time)
        self.builder = builder
        self._add_series(group, time)

    def _add_series(self, group: list[Statement], time: Dim) -> None:
        """Add statements that read their own past. Until it is bound, each is what `defined` has for it."""
        derived, stand_ins = [statement for statement in group if statement.kind == "derived"], {}
        for statement in derived:
            value = self.defined[statement.name]
            lower, upper, integer = range_of(value.expression)
            stand_ins[statement] = Variable(statement.name, value.expression.dims, (lower, upper), integer)
            self.defined[statement.name] = replace(value, expression=stand_ins[statement])
        for statement in derived:
            before, self.defined[statement.name] = self.defined[statement.name], self._formula(statement)
            if not (before.is_provisional or before.over is self.defined[statement.name].over):
                problem = f"the labels that `{statement.name}` can take are not those of one dim."
                raise BadInput(problem, statement.place, "Derive a number or a condition instead.")
        formulas = {statement: self.defined[statement.name].expression for statement in derived}
        read = variables_in(*formulas.values())
        for statement, formula in formulas.items():
            if statement.name in read:
                is_gap = self._gaps.cells(formula, formula.dims)
                self._refuse_gaps(is_gap, formula.dims, statement.parts, statement.text, statement.place)
        try:
            solutions = solve_equations(
                {stand_ins[s]: x for s, x in formulas.items() if s.name in read}, time
            )
        except Circular:
            raise not_in_steps([statement.name for statement in derived], group[0].place) from None
        for statement, formula in formulas.items():
            solution = solutions[statement.name] if statement.name in read else substitute(formula, solutions)
            self.defined[statement.name] = self.derived(
                statement, Value(solution, self.defined[statement.name].over)
            )
        for statement in group:
            if statement.kind == "random":
                self.defined[statement.name] = self.random(statement)

    def _formula(self, statement: Statement) -> Value:
        name, binder = statement.name, self._binder(statement.place, statement.dims, statement.name)
        value = binder.value(statement.body)
        if value.over is not None and value.text is None and value.datum and value.datum.has_numbers:
            value = Value(binder.number(statement.body))  # Numbers with a slip among them, which this names.
        refuse_stray_dims(name, value.expression, binder)
        expression = self._gaps.filled(value.expression) if binder.allows_blanks else value.expression
        return Value(expand(expression, binder.along), value.over)

    def derived(self, statement: Statement, value: Value) -> Value:
        name, text, place = statement.name, statement.text, statement.place
        self.builder.derived(name, value.expression, over=value.over, text=text, place=place)
        return value

    def random(self, statement: Statement) -> Value:
        name, place, builder = statement.name, statement.place, self.builder
        binder = self._binder(place, statement.dims, name)
        settled = {part: self._as_data(part, binder) for part in self.document.circular_parts(statement)}
        binder = replace(binder, settled=settled)
        distribution, note = bind_distribution(name, statement.body, binder)
        plate = binder.along[: len(binder.along) - len(distribution.support.event_dims)]
        observed = observations(statement, distribution, binder, builder)
        condition = None if statement.where is None else self._gaps.filled(binder.number(statement.where))
        if binder.allows_blanks:
            distribution = distribution.mapped(self._gaps.filled)
        if observed is not None and statement.trials in settled and np.isnan(observed).any():
            # A missing count takes its number of trials with it, so it cannot be predicted.
            is_counted = Constant(~np.isnan(observed).reshape(*shape_of(plate), -1).all(axis=-1), plate)
            condition = is_counted if condition is None else condition & is_counted
        variable = builder.random(
            name,
            distribution,
            binder.along,
            observed,
            where=condition,
            text=statement.text,
            place=place,
            note=note,
            formula=statement.formula.text if statement.formula else "",
        )
        if name in self.defined and variable.dims != binder.along:
            problem = f"the series `{name}` has no data, so it has no value outside its `where`."
            raise BadInput(problem, place, "Give every step a distribution, with `if` in the parameters.")
        if variable.observed is not None:
            refuse_undefined(statement, variable.observed, binder, builder)
        holds = ~self._gaps.cells(builder.reading(name), plate) if observed is None else variable.holds
        # A series reads itself as its trial left it, so no further step may be left out for want of a value.
        holds = self._first_held.setdefault(name, holds)
        for argument in distribution.expressions:
            is_gap = self._gaps.cells(argument, plate) & holds
            self._refuse_gaps(is_gap, plate, statement.parts, statement.text, place)
        return Value(builder.reading(name), variable.over)

    def _as_data(self, node: ast.expr, binder: Binder) -> Value:
        """An expression in which each observed variable stands for its data."""
        defined: dict[str, Value] = {}
        binder = replace(binder, defined=defined, data={})
        statements, needs = self.namespace.statements, dict[str, list[str]]()
        for name in (pending := names_in(node)):
            if name in statements and name not in needs:
                line = statements[name].formula or statements[name]
                needs[name] = names_in(line.body) if line.kind == "derived" else []
                pending += needs[name]
        for statement in in_order(self.namespace, needs):
            if statement.kind == "derived" or uses_formula(statement, self.namespace):
                line = statement.formula or statement
                own = replace(binder, place=line.place, along=self.namespace.dims(line.dims, line.place))
                value = own.value(line.body)
                defined[line.name] = Value(expand(value.expression, own.along), value.over)
            elif not self.namespace.data_named(statement.name):
                problem = f"`{ast.unparse(node)[:60]}` uses what it describes, so it must be data alone"
                raise binder.refuse(f"{problem}, but `{statement.name}` has no data.")
        return Value(binder.number(node))

    def _refuse_gaps(self, is_gap: Array, dims: Dims, parts: list[ast.expr], text: str, place: Place) -> None:
        if not is_gap.any():
            return
        cell = np.unravel_index(np.argmax(is_gap), is_gap.shape)
        at = {(dim.name,): position for dim, position in zip(dims, cell, strict=True)}
        names, statements = self.document.inputs_of(*parts), self.namespace.statements
        data = [self.namespace.aligned(x) for n in names for x in self.namespace.data_named(n)]
        blank = [x.name for x in data if x.dims in at and x.is_blank[x.codes[at[x.dims or ()]]]]
        partial = [name for name in names if name in statements and statements[name].where]
        formulas = (self.document.formulas[name] for name in names if name in self.document.formulas)
        lagged = set() if blank else set(lags_in(*parts, *formulas).values())
        for dim, steps in zip(dims, np.nonzero(is_gap) if dims else (), strict=True):
            if dim.name in lagged and steps.max() < len(dim) - 1:
                later = f"{dim.name} > {format_number(dim.values[steps.max()])}"
                problem = f"`{text}` reads a step before the first that has a value."
                raise BadInput(
                    problem, place, f"Cover the start with `... if {later} else ...`, or `where {later}`."
                )
        culprits = [*blank, *partial, *(x.name for x in data if x.is_blank.any())]
        lacks = (
            f"needs `{culprits[0]}` where that has no value"
            if culprits
            else "reads a step that does not exist"
        )
        problem = f"`{text}` {lacks}{self.builder.locator.cell(dims, is_gap)}."
        raise BadInput(problem, place, "Fill it in, or avoid such cells with `where` or `if`.")
