"""Turn the syntax of an expression into nodes, resolving its names, dims and labels."""

import ast
import operator
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import cast

import numpy as np

from bayescheck.errors import BadInput, Place
from bayescheck.frontends.spec.binding.calls import bind_call
from bayescheck.frontends.spec.binding.columns import columns_along, side_by_side
from bayescheck.frontends.spec.binding.labels import Value, as_number, common_labels, comparable
from bayescheck.frontends.spec.binding.namespace import Namespace, list_shape, refuse_huge
from bayescheck.frontends.spec.binding.subscripts import bind_subscript
from bayescheck.frontends.spec.syntax.statements import CONSTANTS, items_of, names_in
from bayescheck.graph import Constant, Dim, Dims, Expression, Stack, apply, where
from bayescheck.model.gaps import Gaps
from bayescheck.numeric.evaluate import constant_value
from bayescheck.tables.data import Datum

type _Side = tuple[Value, ast.expr]

_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.remainder,
    ast.USub: np.negative,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_MISTAKEN_OPERATORS = {
    ast.BitXor: ("^", "Write ** for a power."),
    ast.BitAnd: ("&", "Write `and`."),
    ast.BitOr: ("|", "Write `or`; to condition a question, write `P(a, given=b)`."),
    ast.Invert: ("~", "Write `not`."),
    ast.LShift: ("<<", "Write < to compare."),
    ast.RShift: (">>", "Write > to compare."),
    ast.MatMult: ("@", "Write `sum(a * b, dim)`."),
}


@dataclass(frozen=True)
class Binder:
    """Binds the expressions of one statement."""

    namespace: Namespace
    defined: Mapping[str, Value]
    data: dict[str, Constant]
    """The numeric data met so far, shared between statements."""
    gaps: Gaps
    place: Place
    along: Dims = ()
    """The dims that may appear here; lists lie along the last of them."""
    allows_blanks: bool = False
    """Whether a blank in the data is NaN rather than a mistake."""
    settled: Mapping[ast.expr, Value] = field(default_factory=dict)
    """The parts that have been bound already, in another way."""

    def number(self, node: ast.expr) -> Expression:
        return self._numeric(self.value(node), node)

    def value(self, node: ast.expr) -> Value:
        value = self._value(node)
        refuse_huge(value.expression.dims, self.place)
        return value

    def dim(self, node: ast.expr) -> Dim:
        if not isinstance(node, ast.Name):
            raise self.refuse(f"`{ast.unparse(node)}` is not the name of a dim.")
        return self.namespace.dims([node.id], self.place)[0]

    def inside(self, dim: Dim) -> "Binder":
        return replace(self, along=(*(other for other in self.along if other is not dim), dim))

    def at(self, place: Place) -> "Binder":
        return replace(self, place=place)

    def refuse(self, problem: str, hint: str = "") -> BadInput:
        return BadInput(problem, self.place, hint)

    def _value(self, node: ast.expr) -> Value:
        match node:
            case _ if node in self.settled:
                return self.settled[node]
            case ast.Call(ast.Name("columns"), arguments, keywords):
                if keywords or len(arguments) != 1:
                    raise self.refuse("`columns` is called wrongly.", "Write `columns(dim)`.")
                return self._columns(self.dim(arguments[0]))
            case ast.Constant(str() as text) if text.strip():
                return self._datum(Datum.of(f'"{text}"', (), np.array(text, dtype=object), self.place), text)
            case ast.Constant(int() | float() as number):
                if abs(number) > 1e308:
                    raise self.refuse("a number here is too large to compute with.")
                return Value(Constant(float(number)))
            case ast.Name(name):
                return self._name(name)
            case ast.List():
                return self._list(node, self._list_dims(node))
            case ast.UnaryOp(ast.UAdd(), operand):
                return Value(self.number(operand))
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
                return Value(Constant(-cast(Constant, self.number(node.operand)).value))
            case ast.UnaryOp(op, operand):
                return Value(apply(self._operator(op), self.number(operand)))
            case ast.BinOp(left, op, right):
                function = self._operator(op)
                # Not through `number`, to spend less of Python's stack on a long sum.
                operands = self._numeric(self._value(left), left), self.number(right)
                return Value(self._refuse_overflow(apply(function, *operands), node))
            case ast.BoolOp(op, operands):
                return Value(reduce(self._operator(op), map(self.number, operands)))
            case ast.Compare(left, ops, rights):
                sides = [(self.value(operand), operand) for operand in (left, *rights)]
                return Value(reduce(operator.and_, map(self._compare, ops, sides, sides[1:])))
            case ast.IfExp(test, then, otherwise):
                branches, over = common_labels([self.value(then), self.value(otherwise)], self.place)
                return Value(where(self.number(test), *branches), over)
            case ast.Subscript(source, index):
                return bind_subscript(self, source, items_of(index))
            case ast.Call(ast.Name(name), arguments, keywords):
                return bind_call(self, name, arguments, keywords)
            case ast.Call(ast.Constant() | ast.BinOp()):
                raise self.refuse(f"`{ast.unparse(node)[:60]}` lacks an operator.", "Write * to multiply.")
            case ast.Tuple():
                hint = "Write a list in square brackets, and a number with no commas, as 1234.5."
                raise self.refuse(f"`{ast.unparse(node)[:60]}` is several values where one belongs.", hint)
        hint = "Expressions hold numbers, names, lists, operators and the listed functions."
        raise self.refuse(f"`{ast.unparse(node)[:200]}` is not part of the language.", hint)

    def _numeric(self, value: Value, node: ast.expr) -> Expression:
        if (number := as_number(value)) is not None:
            return number
        assert value.over is not None
        example = f'{ast.unparse(node)} == "{value.over.labels[0]}"'
        hint = "" if value.text is not None else f"Compare it, as in `{example}`, or select by it."
        raise self.refuse(f"`{ast.unparse(node)}` is a label where a number belongs.", hint)

    def _refuse_overflow(self, result: Expression, node: ast.BinOp) -> Expression:
        is_power_of_numbers = isinstance(node.op, ast.Pow) and not names_in(node)
        if is_power_of_numbers and not np.isfinite(constant_value(result)).all():
            raise self.refuse(
                f"`{ast.unparse(node)[:60]}` is too large to compute with, or is no real number."
            )
        return result

    def _operator(self, op: ast.AST) -> np.ufunc:
        if type(op) not in _OPERATORS:
            symbol, hint = _MISTAKEN_OPERATORS.get(type(op), (type(op).__name__, ""))
            raise self.refuse(f"`{symbol}` is not an operator of the language.", hint)
        return _OPERATORS[type(op)]

    def _compare(self, op: ast.cmpop, left: _Side, right: _Side) -> Expression:
        if isinstance(op, ast.Eq | ast.NotEq):
            return apply(self._operator(op), *comparable(left[0], right[0], self.place))
        return apply(self._operator(op), self._numeric(*left), self._numeric(*right))

    def column(self, name: str) -> Datum | None:
        """The data of this name, unless the name is better read here as the dim that it also is."""
        names = [dim.name for dim in self.along]
        datum = self.namespace.datum(name, names, self.place)
        if datum is None or name not in names:
            return datum
        return datum if datum.dims != (name,) and set(datum.dims or ()) <= set(names) else None

    def _name(self, name: str) -> Value:
        if name in self.defined and not any(dim.name == name for dim in self.along):
            return self.defined[name]
        if (datum := self.column(name)) is not None:
            return self.defined.get(name) or self._datum(datum)
        if (dim := self.namespace.dim(name)) is not None:
            return Value(Constant(dim.values, (dim,)), dim if dim.is_text else None)
        if name in CONSTANTS:
            return Value(Constant(CONSTANTS[name]))
        raise self.namespace.unknown_name(name, self.place)

    def _datum(self, datum: Datum, text: str | None = None) -> Value:
        dims = self.namespace.dims_of(datum)
        has_blanks = text is None and datum.is_blank.any()
        datum = replace(datum, may_be_blank=True) if has_blanks and self.allows_blanks else datum
        dim = self.namespace.dim(datum.name) if self.namespace.is_dim(datum.name) else None
        if text is None and datum.is_numeric and not (dim and dim.is_text):
            constant = self.data.get(datum.name)
            if constant is None or constant.dims != dims or (has_blanks and not self.allows_blanks):
                constant = self.data[datum.name] = Constant(datum.numbers(), dims, datum.name)
            return Value(constant, datum=datum)
        if dim is None:
            dim = Dim(datum.name, datum.text_labels() if text is None else datum.distinct)
        return Value(Constant(datum.values_in(dim), dims), dim if dim.is_text else None, datum, text)

    def _columns(self, dim: Dim) -> Value:
        columns = columns_along(dim, [own.name for own in self.along], self.namespace, self.place)
        columns = [replace(column, may_be_blank=self.allows_blanks) for column in columns]
        dims = (*self.namespace.dims_of(columns[0]), dim)
        if not (any(x.has_numbers for x in columns) or all(x.is_outcomes for x in columns)):
            return self._datum(side_by_side(columns, dim))
        numbers = Constant(np.stack([column.numbers(outcomes=True) for column in columns], axis=-1), dims)
        is_numeric = all(column.is_numeric for column in columns)
        return Value(numbers, datum=None if is_numeric else side_by_side(columns, dim))

    def _list_dims(self, node: ast.List) -> Dims:
        depth = len(list_shape(node))
        if depth > len(self.along):
            hint = "Give the left side a dim for each level of lists, as in `share[urn] = [1/3, 2/3]`."
            raise self.refuse(f"the list `{ast.unparse(node)[:60]}` has no dim to lie along.", hint)
        return self.along[-depth:]

    def _list(self, node: ast.expr, dims: Dims) -> Value:
        if not isinstance(node, ast.List):
            return self.value(node)
        dim = dims[0]
        if len(node.elts) != len(dim):
            problem = f"a list of {len(node.elts)} lies along `{dim.name}`, which has {len(dim):,} labels."
            raise self.refuse(problem, "Give one item for each label.")
        items, over = common_labels([self._list(item, dims[1:]) for item in node.elts], self.place)
        if any(dim in item.dims for item in items):
            hint = f'Select one cell in each item, as in `x["{dim.labels[0]}"]`.'
            raise self.refuse(f"an item of the list along `{dim.name}` itself varies along it.", hint)
        return Value(Stack(dim, items), over)
