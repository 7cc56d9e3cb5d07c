"""Work out a spec's dims, and find the data behind a name."""

import ast
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from bayescheck import limits
from bayescheck.building.builder import SAMPLE_DIMS
from bayescheck.errors import BadInput, Place, did_you_mean, listing
from bayescheck.frontends.spec.syntax.document import Document
from bayescheck.frontends.spec.syntax.statements import Statement
from bayescheck.graph import Array, Dim, Dims, cell_count
from bayescheck.tables import Table
from bayescheck.tables.cells import label_key
from bayescheck.tables.data import Datum


class Namespace:
    """What the names of one spec stand for: statements, data, columns and dims."""

    def __init__(self, document: Document, inline: Mapping[str, Datum], tables: Mapping[str, Table]) -> None:
        self.document = document
        self.statements = _by_name(document.statements)
        self.tables, self.used = tables, set[str]()
        self.inline = {name: self._with_dims(datum) for name, datum in inline.items()}
        self._dims, self._twins = dict(document.dims), document.twins
        self._dim_names = {*document.dims, *document.twins, *tables}
        self._dim_names.update(dim for line in document.statements for dim in (*line.dims, *over_dims(line)))
        self._dim_names.update(dim for datum in self.inline.values() for dim in datum.dims or ())
        self._dim_names.update(original for original, _ in document.twins.values())
        self._listed, self._unlabelled = {*document.dims, *document.twins}, set[str]()
        self._aligned: dict[Datum, Datum] = {}
        for datum in self.inline.values():
            self._refuse_second_meaning(datum)
        self.twins = [self._dims.setdefault(name, self._twin(name)) for name in self._twins]

    @property
    def removed(self) -> set[str]:
        """The data that `with_data` took away."""
        withheld = (table.withheld for table in self.tables.values())
        return set(self.document.data).union(*withheld) - self.inline.keys()

    def data_named(self, name: str) -> list[Datum]:
        if name in self.inline:
            return [self.inline[name]]
        return [table.columns[name] for table in self.tables.values() if name in table.columns]

    def datum(self, name: str, within: Collection[str], place: Place) -> Datum | None:
        """The data of this name; of several tables' columns, the one along a dim in `within`."""
        candidates = self.data_named(name)
        if len(candidates) > 1:
            candidates = [datum for datum in candidates if set(datum.dims or ()) <= set(within)] or candidates
        if len(candidates) > 1:
            # A lookup table's own label column yields to the column that refers to it.
            candidates = [datum for datum in candidates if datum.dims != (name,)]
        if len(candidates) > 1:
            raise BadInput(f"several tables have a column `{name}`.", place, "Rename one with `columns:`.")
        self.used.add(name)
        if candidates and candidates[0] not in self._aligned:
            self._aligned[candidates[0]] = self.aligned(candidates[0])
        return self._aligned[candidates[0]] if candidates else None

    def dims_of(self, datum: Datum) -> Dims:
        dims = self.dims(datum.dims or (), datum.place)
        for dim, length in zip(dims, datum.codes.shape, strict=True):
            if len(dim) != length:
                problem = (
                    f"`{datum.name}` has {length:,} values along `{dim.name}`, which has {len(dim):,} labels."
                )
                raise BadInput(problem, datum.place, "Give one value for each label.")
        return dims

    def dims(self, names: Collection[str], place: Place) -> Dims:
        dims = []
        for name in names:
            if (dim := self.dim(name)) is None:
                known = [*self._dims, *self.tables, *self.headers]
                hint = did_you_mean(
                    name, known, f"List its labels under `dims`, as `{name}: [A, B]`.{self._columns}"
                )
                raise BadInput(f"the dim `{name}` has no labels.", place, hint)
            if name in SAMPLE_DIMS:
                raise BadInput(
                    f"results use `{name}` for their samples, so no dim can be called that.", place
                )
            dims.append(dim)
        refuse_huge(tuple(dims), place)
        return tuple(dims)

    def dim(self, name: str) -> Dim | None:
        if name not in self._dims and name in self._twins:
            self._dims[name] = self._twin(name)
        if name not in self._dims and (labels := self._labels(name)) is not None:
            self._dims[name] = Dim(name, labels)
        return self._dims.get(name)

    def _twin(self, name: str) -> Dim:
        original, place = self._twins[name]
        if original in self._twins:
            hint = "Name the dim that has the labels."
            raise BadInput(f"`{name}` is the twin of `{original}`, which is itself a twin.", place, hint)
        if (dim := self.dim(original)) is None:
            hint = did_you_mean(original, [*self._dims, *self.tables], "Write labels as a list, [A, B].")
            raise BadInput(f"the dim `{name}` needs labels, and `{original}` is no dim.", place, hint)
        if original in self._unlabelled:
            self._unlabelled.add(name)
        return dim.twin(name)

    def is_listed(self, dim: Dim) -> bool:
        """Whether the spec lists its labels under `dims`, and so has chosen their order."""
        return dim.name in self._listed

    def is_dim(self, name: str) -> bool:
        """Whether the spec uses `name` as a dim, rather than only as data."""
        return name in self._dims or name in self._dim_names

    def membership(self, dim: Dim, group: str, passed: tuple[str, ...] = ()) -> Array | None:
        """For each label of `dim`, its position along the dim `group`, by a column or a chain of lookups."""
        for datum in sorted(self.data_named(group), key=lambda datum: datum.dims != (dim.name,)):
            along = datum.dims or ()
            if len(along) != 1 or along[0] in (group, *passed) or not self.leads_to(dim.name, along[0]):
                continue
            self.used.add(group)
            datum, (target,) = self.aligned(datum), self.dims([group], datum.place)
            self.dims_of(datum)
            positions = target.positions(datum.values_in(target))[0]
            if along[0] == dim.name:
                return positions
            if (through := self.membership(dim, along[0], (*passed, group))) is not None:
                return positions[through]
        return None

    def leads_to(self, dim: str, group: str, passed: tuple[str, ...] = ()) -> bool:
        """Whether the data puts each label of `dim` in one `group`."""
        sources = {datum.dims[0] for datum in self.data_named(group) if datum.dims and len(datum.dims) == 1}
        return dim == group or any(
            self.leads_to(dim, source, (*passed, group)) for source in sources - {group, *passed}
        )

    @property
    def headers(self) -> list[str]:
        return [header for table in self.tables.values() for header in table.headers]

    @property
    def _columns(self) -> str:
        return f" It is none of the columns: {listing(self.headers, 20)}." if self.tables else ""

    def unlabelled_table(self, dim: Dim) -> Table | None:
        """The table along `dim`, if its rows are only counted from 0."""
        return self.tables.get(dim.original.name) if dim.name in self._unlabelled else None

    def describe(self, dim: Dim, position: int) -> str:
        """A place along a dim, as the user would look for it."""
        if (table := self.unlabelled_table(dim)) is not None:
            for column in table.columns.values():
                return str(column.locate(position))
        return f"{dim.name} {dim.labels[position]}"

    def unknown_name(self, name: str, place: Place) -> BadInput:
        known = [*self.statements, *self.inline, *self._dims, *self.headers]
        hint = did_you_mean(name, known, f"Define it in the model or give it under `data`.{self._columns}")
        if any(dim.is_text and name in dim.labels for dim in self._dims.values()):
            hint = f'A label goes in quotes: `"{name}"`.'
        return BadInput(f"`{name}` is not defined.", place, hint)

    def _labels(self, name: str) -> np.ndarray | None:
        columns = [datum for datum in self.data_named(name) if datum.codes.ndim == 1]
        if name in self.tables and not self.tables[name].length:
            raise BadInput("this table has no rows for the group.", Place(self.tables[name].file))
        if name in self.tables and self.tables[name].columns:
            own = self._own_column(name)
            if own is not None and own.is_blank.any():
                own.values_in(Dim(name, own.text_labels()))
            return self._positions(name, self.tables[name].length) if own is None else _once_each(own, name)
        if columns:
            self.used.add(name)
            if not len(labels := all_labels(columns)):
                raise BadInput(f"`{name}` is blank throughout, so it gives no labels.", columns[0].place)
            return labels
        along = [(x, x.dims.index(name)) for x in self.inline.values() if x.dims and name in x.dims]
        for datum, axis in along:
            key = datum.keys[axis] if datum.keys[axis:] else None
            if key is not None and not key.may_be_positions and len(labels := key.labels()) == key.codes.size:
                return labels
        for datum, axis in along:
            return self._positions(name, datum.codes.shape[axis])
        if name in self.tables:
            return self._positions(name, self.tables[name].length)
        lengths = (_listed_length(statement, name) for statement in self.statements.values())
        return next((np.arange(length) for length in lengths if length), None)

    def _positions(self, name: str, length: int) -> np.ndarray:
        self._unlabelled.add(name)
        return np.arange(length)

    def _own_column(self, dim: str) -> Datum | None:
        """The column that labels the rows of the table for `dim`."""
        return self.tables[dim].columns.get(dim) if dim in self.tables else None

    def aligned(self, datum: Datum) -> Datum:
        """Put values that came with labels into the order of their dims."""
        keys = datum.keys
        if datum.rows is not None and datum.dims and datum.dims[0] in self._listed:
            keys = (self._own_column(datum.dims[0]),)
        for axis, (name, key) in enumerate(zip(datum.dims or (), keys, strict=False)):
            if key is None or (dim := self.dim(name)) is None or name in self._unlabelled:
                continue
            if not key.may_be_positions or set(key.parsed) == set(dim.labels):
                datum = datum.take(_order(key, dim), axis)
        return datum

    def _with_dims(self, datum: Datum) -> Datum:
        statement = self.statements.get(datum.name)
        dims = datum.dims if datum.dims is not None else statement.dims if statement else ()
        if not datum.codes.size:
            raise BadInput(f"`{datum.name}` has no values.", datum.place, "Give some, or leave it out.")
        if len(dims) != datum.codes.ndim:
            shape = f"a list of shape {datum.codes.shape}" if datum.codes.ndim else "a single value"
            hint = f"Name one dim for each level of lists, as in `{datum.name}[row]: [1, 2]`."
            problem = f"`{datum.name}` is {shape}, but has {len(dims)} dim{'s' * (len(dims) != 1)}."
            raise BadInput(problem, datum.place, hint)
        return replace(datum, dims=dims)

    def _refuse_second_meaning(self, datum: Datum) -> None:
        statement = self.statements.get(datum.name)
        if statement and statement.kind == "derived":
            hint = "Only a variable written with ~ can be observed."
            raise BadInput(f"`{datum.name}` is both data and derived in the model.", statement.place, hint)
        for table in self.tables.values():
            if datum.name in table.columns:
                raise BadInput(
                    f"`{datum.name}` is both data and a column of {table.file}.", datum.place, "Keep one."
                )


def refuse_huge(dims: Dims, place: Place) -> None:
    if cell_count(dims) > limits.ARRAY_CELLS or len(dims) > limits.DIMS_PER_ARRAY:
        limit = f"{limits.ARRAY_CELLS:,} cells and {limits.DIMS_PER_ARRAY} dims"
        raise BadInput(
            f"an array over {listing(dim.name for dim in dims)} is past the limit of {limit}.", place
        )


def _by_name(statements: tuple[Statement, ...]) -> dict[str, Statement]:
    named: dict[str, Statement] = {}
    for statement in statements:
        if statement.name in named:
            problem = f"`{statement.name}` is already defined, on line {named[statement.name].place.line}."
            kinds = {statement.kind, named[statement.name].kind}
            hint = "To observe it, give its value under `data`." if len(kinds) > 1 else "Rename one."
            if statement.where or named[statement.name].where:
                hint = "Use one statement with `if`, or let each observe its own copy, as `a[row] = y`."
            raise BadInput(problem, statement.place, hint)
        if statement.name:
            named[statement.name] = statement
    return named


def _once_each(column: Datum, dim: str) -> np.ndarray:
    labels = column.labels()
    if len(labels) < column.codes.size:
        index = _first_repeat([label_key(text) for text in column.texts[column.codes]])
        raise BadInput(
            f"`{dim}` is the dim of this table's rows, but its column repeats a label.",
            column.locate(index),
            f"Give the table's dim another name; `{dim}` then has the column's distinct values.",
        )
    return labels


def _first_repeat(items: list) -> int:
    first: dict[object, int] = {}
    return next((index for index, item in enumerate(items) if first.setdefault(item, index) < index), 0)


def _order(key: Datum, dim: Dim) -> np.ndarray:
    """The position in `key` of each label of `dim`."""
    positions = dim.positions(key.values_in(dim))[0]
    counts = np.bincount(positions, minlength=len(dim))
    if (counts != 1).any():
        at = int(np.argmax(counts != 1))
        problem = f"`{key.name}` has {counts[at]} values for the label {dim.labels[at]} of `{dim.name}`."
        raise BadInput(problem, key.locate(_first_repeat(positions.tolist())), "Give one for each label.")
    return np.argsort(positions)


def all_labels(columns: list[Datum]) -> np.ndarray:
    """The labels that any of the columns holds, in order of first appearance."""
    groups, name, place = [column.labels() for column in columns], columns[0].name, columns[0].place
    if len(groups) == 1:
        return groups[0]
    cells = np.concatenate([group.astype(object) for group in groups])
    return Datum.of(name, None, cells, place).labels()


def over_dims(statement: Statement) -> list[str]:
    keywords = statement.body.keywords if isinstance(statement.body, ast.Call) else []
    return [word.value.id for word in keywords if word.arg == "over" and isinstance(word.value, ast.Name)]


def _listed_length(statement: Statement, name: str) -> int | None:
    """The length of a list that this statement lays along the dim `name`."""
    over = over_dims(statement)
    along = [*statement.dims, *over]
    nodes = list(ast.walk(statement.body)) if name in along else []
    called = {node.id for node in nodes if isinstance(node, ast.Name)}
    has_own_dim = called & {"OrderedLogistic", "OrderedProbit"} or ("Categorical" in called and not over)
    if name not in along or has_own_dim:
        return None
    shape = next((list_shape(node) for node in nodes if isinstance(node, ast.List)), ())
    return dict(zip(reversed(along), reversed(shape), strict=False)).get(name)


def list_shape(node: ast.expr) -> tuple[int, ...]:
    if not isinstance(node, ast.List):
        return ()
    return (len(node.elts), *max(map(list_shape, node.elts), key=len, default=()))
