"""Turn the syntax of an expression into nodes, resolving its names, dims and labels."""

import ast
import operator
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import cast

import numpy as np

from bayescheck.distributions import FAMILIES
from bayescheck.distributions.calls import WRAPPER_NAMES
from bayescheck.errors import BadInput, Place, did_you_mean, listing
from bayescheck.frontends.spec.binding.columns import columns_along, side_by_side
from bayescheck.frontends.spec.binding.labels import Value, as_key, as_number, common_labels, comparable
from bayescheck.frontends.spec.binding.namespace import Namespace, list_shape, refuse_huge
from bayescheck.frontends.spec.binding.reductions import Groups
from bayescheck.frontends.spec.syntax.statements import CONSTANTS, items_of, names_in
from bayescheck.graph import Array, Constant, Dim, Dims, Expression, Select, Stack, apply, expand, where
from bayescheck.graph.declarations import ALONG_A_DIM
from bayescheck.graph.ops.functions import ALONG, OF_ONE, OF_TWO, WITHIN_GROUPS, Pool
from bayescheck.graph.steps import lag_of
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
_FUNCTIONS = OF_ONE | OF_TWO | ALONG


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
                return self._subscript(source, items_of(index))
            case ast.Call(ast.Name(name), arguments, keywords):
                return self._call(name, arguments, keywords)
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

    def _column(self, name: str) -> Datum | None:
        """The data of this name, unless the name is better read here as the dim that it also is."""
        names = [dim.name for dim in self.along]
        datum = self.namespace.datum(name, names, self.place)
        if datum is None or name not in names:
            return datum
        return datum if datum.dims != (name,) and set(datum.dims or ()) <= set(names) else None

    def _name(self, name: str) -> Value:
        if name in self.defined and not any(dim.name == name for dim in self.along):
            return self.defined[name]
        if (datum := self._column(name)) is not None:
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

    def _subscript(self, node: ast.expr, indices: list[ast.expr]) -> Value:
        source = self.value(node)
        name, dims = ast.unparse(node)[:60], source.expression.dims
        if not 0 < len(indices) <= len(dims):
            has = f"only the dims {listing(dim.name for dim in dims)}" if dims else "no dims"
            raise self.refuse(f"`{name}` has {has}, so it cannot take {len(indices)} in brackets.")
        own = [self._own_dim(index, dims) for index in indices]
        shifted = [self._own_dim(_unshifted(index), dims) for index in indices]
        if all(own) or (all(shifted) and len(set(shifted)) == len(shifted)):
            dims = _by_name(cast(list[Dim], shifted), dims)
        chosen = [
            (dim, Constant(named.values, (named,)))
            if named is not None and named.original is dim.original
            else (dim, self._key(index, dim, name))
            for dim, index, named in zip(dims, indices, own, strict=False)
            if named is not dim
        ]
        if len(dict(chosen)) < len(chosen):
            raise self.refuse(f"`{name}` is given two twins of one dim.", "Name each of its dims in order.")
        if not chosen:
            return source
        along, keys = zip(*chosen, strict=True)
        selected: Expression = Select(source.expression, along, keys)
        # A lag is a node of its own, by which the steps of a series are known.
        for dim, key in chosen if len(chosen) > 1 else ():
            if lag_of(earlier := Select(source.expression, (dim,), [key])):
                others, their_keys = zip(*(pair for pair in chosen if pair[0] is not dim), strict=True)
                selected = expand(Select(earlier, others, their_keys), selected.dims)
        return Value(selected, source.over, is_provisional=source.is_provisional)

    def _key(self, index: ast.expr, dim: Dim, source: str) -> Expression:
        if dim.is_text and _unshifted(index) is not index and self._own_dim(_unshifted(index), (dim,)):
            problem = (
                f"`{ast.unparse(index)}` counts steps, but `{dim.name}` has labels such as {dim.labels[0]}."
            )
            hint = (
                f"Number the steps, with `{dim.name}: 1..{len(dim)}` under `dims`; give dates another name."
            )
            raise self.refuse(problem, hint)
        key = as_key(self.value(index), dim, source, self.place)
        if key.op == "subtract" and key.dims == (dim,) and dim.is_consecutive and not key.varies:
            earlier = constant_value(key)
            if (steps := dim.values[0] - earlier[0]) > 0 and steps % 1 == 0 and np.all(np.diff(earlier) == 1):
                return self.gaps.lag_key(dim, int(steps))
        return key

    def _own_dim(self, index: ast.expr, dims: Dims) -> Dim | None:
        """The dim, or twin of one, that `index` merely names, as in `rate[arm]` where `arm` is no column."""
        if not isinstance(index, ast.Name):
            return None
        twins = (twin for twin in self.namespace.twins if any(twin.original is dim.original for dim in dims))
        kin = (*dims, *(dim.original for dim in dims), *twins)
        dim = next((dim for dim in kin if dim.name == index.id), None)
        return dim if dim is not None and self._column(dim.name) is None else None

    def _call(self, name: str, arguments: list[ast.expr], keywords: list[ast.keyword]) -> Value:
        if name not in _FUNCTIONS:
            if name in FAMILIES or name in WRAPPER_NAMES:
                raise self.refuse(
                    f"{name} is a distribution, not a function.", f"Write `name ~ {name}(...)`."
                )
            known = list(_FUNCTIONS)
            hint = did_you_mean(name, known, f"The functions are {listing(known, 40)}.")
            raise self.refuse(f"`{name}` is not a function.", hint)
        by = (
            keywords[0].value if name in WITHIN_GROUPS and [word.arg for word in keywords] == ["by"] else None
        )
        if (keywords and by is None) or len(arguments) != (1 if name in OF_ONE else 2):
            usages = {"x": OF_ONE, "x, dim": ALONG, "a, b": OF_TWO, "x, dim, by=column": WITHIN_GROUPS}
            calls = (f"`{name}({usage})`" for usage, names in usages.items() if name in names)
            raise self.refuse(f"`{name}` is called wrongly.", f"Write {' or '.join(calls)}.")
        if name not in ALONG or (name in OF_TWO and by is None and not self._names_dim(arguments[1])):
            return Value((OF_ONE | OF_TWO)[name](*map(self.number, arguments)))
        dim = self.dim(arguments[1])
        operand = self.inside(dim).number(arguments[0])
        if dim not in operand.dims:
            raise self.refuse(
                f"`{ast.unparse(arguments[0])[:60]}` has no dim `{dim.name}` to take the {name} along."
            )
        gives_label = name in ALONG_A_DIM and ALONG_A_DIM[name].gives_label
        pool = Pool(dim) if by is None else Groups(dim, self._grouping(dim, by), self.place)
        return Value(ALONG[name](pool, operand), dim if gives_label and dim.is_text else None)

    def _grouping(self, dim: Dim, by: ast.expr) -> dict[Dim, Array]:
        """For each column that `by` names, the group that each label of `dim` is in."""
        grouping = {}
        for node in (by.elts if isinstance(by, ast.List | ast.Tuple) else []) or [by]:
            positions = self.namespace.membership(dim, node.id) if isinstance(node, ast.Name) else None
            if positions is None:
                problem = f"`by={ast.unparse(node)[:60]}` is not a column of labels along `{dim.name}`."
                hint = f"Name one, without quotes; for other groups, write `sum(x * (z == k), {dim.name})`."
                raise self.refuse(problem, hint)
            grouping[self.dim(node)] = positions
        refuse_huge(tuple(grouping), self.place)
        return grouping

    def _names_dim(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and self.namespace.is_dim(node.id)


def _unshifted(index: ast.expr) -> ast.expr:
    """The `t` of `t - 1` or `t + 1`; any other index as it is."""
    match index:
        case ast.BinOp(ast.Name() as name, ast.Sub() | ast.Add(), ast.Constant()):
            return name
    return index


def _by_name(named: list[Dim], dims: Dims) -> Dims:
    """The dim that each of `named` stands for: the one in its place, or else its own or its twin."""
    return tuple(
        next(dim for dim in (placed, *(x for x in dims if x is own), *dims) if dim.original is own.original)
        for own, placed in zip(named, dims, strict=False)
    )
