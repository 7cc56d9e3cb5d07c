"""Split a prepared model into models that share no unknown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayescheck.engines.grid.parts.independence import along_dims
from bayescheck.graph import (
    Array,
    Constant,
    Dim,
    Dims,
    Expression,
    Select,
    Variable,
    cell_count,
    expand,
    fold,
    rebuilt,
    shape_of,
    substitute,
    variables_in,
)
from bayescheck.graph.dependence import NONE, Dependence, least_and_greatest
from bayescheck.graph.restriction import restrict
from bayescheck.model import Derived, Model, Question, Random, Requirement
from bayescheck.results.figures import cell_keys

type Statement = Random | Requirement | Derived | Question


@dataclass(frozen=True)
class Part:
    model: Model
    cells: dict[str, Array]
    """Where the cells of each of its unobserved and derived variables lie in the flattened whole."""


def split(model: Model, parts: dict[Random | Requirement, Array]) -> list[Part]:
    """A model for each of the `parts` that are given for the cells of the statements.

    Predictions, derived variables and questions go with them, unless a cell reads several parts or none.
    """
    placed = _with_dependants(model, parts)
    count = 1 + max(int(cells.max()) for cells in parts.values())
    return [_Cutter(model, placed, number).part() for number in range(count)]


def _with_dependants(model: Model, parts: dict[Random | Requirement, Array]) -> dict[Statement, Array]:
    placed: dict[Statement, Array] = dict(parts.items())
    numbers = {variable.name: along_dims(parts[variable], variable) for variable in model.unknowns}

    def place(statement: Statement, expressions: Sequence[Expression], dims: Dims = ()) -> None:
        if numbers.keys() >= set(variables_in(*expressions)):
            cells, has_others = Dependence(numbers, least_and_greatest).sole(expressions, dims)
            if not has_others.any() and np.all(cells > NONE):
                placed[statement] = cells.reshape(shape_of(dims))

    for variable in model.predicted:
        place(variable, variable.inputs[1:], variable.plate)
        if variable in placed:
            numbers[variable.name] = along_dims(placed[variable], variable)
    for derived in model.derived.values():
        place(derived, [derived.expression], derived.dims)
    for question in model.questions:
        place(question, question.expressions)
    return placed


class _Cutter:
    """Cuts each statement down to the cells of one part."""

    def __init__(self, model: Model, placed: dict[Statement, Array], number: int) -> None:
        self._model = model
        self._cells = {statement: np.flatnonzero(parts == number) for statement, parts in placed.items()}
        self._dims: dict[tuple[Dims, bytes], Dim] = {}
        self._stand_ins = {v.name: self._stand_in(v) for v in model.unobserved if v in placed}
        self._substituted: dict[Expression, Expression] = {}

    def part(self) -> Part:
        model = self._model
        random, derived = self._own(model.random.values()), self._own(model.derived.values())
        requirements = self._own(model.requirements)
        cells = {variable.name: self._cells[variable] for variable in derived}
        for variable in random:
            if variable.observed is None:
                every = np.arange(cell_count(variable.dims)).reshape(cell_count(variable.plate), -1)
                cells[variable.name] = every[self._cells[variable]].ravel()
        own = replace(
            model,
            random={variable.name: self._variable(variable) for variable in random},
            derived={v.name: replace(v, expression=self._whole_cut(v, v.expression)) for v in derived},
            requirements=tuple(replace(r, condition=self._whole_cut(r, r.condition)) for r in requirements),
            questions=tuple(q.mapped(partial(self._whole_cut, q)) for q in self._own(model.questions)),
        )
        return Part(own, cells)

    def _own[S: Statement](self, statements: Iterable[S]) -> list[S]:
        return [statement for statement in statements if len(self._cells.get(statement, ()))]

    def _dim(self, plate: Dims, cells: Array) -> Dim:
        """The one dim along which all statements lay these cells of a plate."""
        key = (plate, cells.tobytes())
        if key not in self._dims:
            positions = np.unravel_index(cells, shape_of(plate))
            labels = plate[0].labels[positions[0]] if len(plate) == 1 else cells
            if len(plate) > 1 and len(cells) == 1:
                cell = tuple(Dim(dim.name, dim.labels[at]) for dim, at in zip(plate, positions, strict=True))
                labels = np.array([cell_keys("", cell)[0][1:-1]], dtype=object)
            self._dims[key] = Dim(f"{'_'.join(dim.name for dim in plate)}_{len(self._dims)}", labels)
        return self._dims[key]

    def _node(self, variable: Random) -> Variable:
        node, plate, cells = variable.node, variable.plate, self._cells[variable]
        if len(cells) == cell_count(plate):
            return node
        return Variable(node.name, (self._dim(plate, cells), *variable.event_dims), node.span, node.integer)

    def _stand_in(self, variable: Random) -> Expression:
        """The whole variable in terms of the part's cells. The others hold filler, which is never read."""
        plate, cells = variable.plate, self._cells[variable]
        if not len(cells):
            return expand(Constant(np.clip(0.5, *variable.node.span)), variable.dims)
        if (node := self._node(variable)) is variable.node:
            return node
        onto = node.dims[0]
        keys = np.full(cell_count(plate), onto.values[0])
        keys[cells] = onto.values
        key = Constant(keys[0]) if len(cells) == 1 else Constant(keys.reshape(shape_of(plate)), plate)
        return expand(Select(node, (onto,), [key]), variable.dims)

    def _variable(self, variable: Random) -> Random:
        plate, cells, node = variable.plate, self._cells[variable], self._node(variable)

        def taken(array: Array | None) -> Array | None:
            if array is None or node is variable.node:
                return array
            return array.reshape(-1, *array.shape[len(plate) :])[cells]

        return replace(
            variable,
            node=node,
            distribution=variable.distribution.mapped(lambda part: self._cut(part, plate, cells)),
            observed=taken(variable.observed),
            counts=taken(variable.counts),
        )

    def _cut(self, expression: Expression, plate: Dims, cells: Array) -> Expression:
        expression = substitute(expression, self._stand_ins, self._substituted)
        if len(cells) < cell_count(plate):
            picks = dict(zip(plate, np.unravel_index(cells, shape_of(plate)), strict=True))
            expression = restrict(expression, picks, self._dim(plate, cells))
        return fold(expression, _without_idle_selection)

    def _whole_cut(self, statement: Statement, expression: Expression) -> Expression:
        """An expression's own cells, each of them there even if all are alike."""
        dims, cells = expression.dims, self._cells[statement]
        kept = dims if len(cells) == cell_count(dims) else (self._dim(dims, cells),)
        return expand(self._cut(expression, dims, cells), kept)


def _without_idle_selection(original: Expression, children: list[Expression]) -> Expression:
    """Drop a selection that changes nothing, since it would hide sufficient statistics and rows."""
    node = rebuilt(original, children)
    if not isinstance(node, Select) or variables_in(*node.keys):
        return node
    source = node.source
    if source.op == "expand" and set(node.along).isdisjoint(source.children[0].dims):
        return expand(source.children[0], node.dims)
    return expand(source, node.dims) if node.changes_nothing else node
