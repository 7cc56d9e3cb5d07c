"""Work out a spec's dims, and find the data behind a name."""

import ast
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from bayescheck.errors import BadInput, Place, did_you_mean, listing
from bayescheck.expressions import Dim, Dims, cell_count
from bayescheck.spec import limits
from bayescheck.spec.data import Datum
from bayescheck.spec.document import Document
from bayescheck.spec.statements import Statement
from bayescheck.spec.tables import Table

SAMPLE_DIMS = ("chain", "draw")


class Scope:
    def __init__(self, document: Document, inline: Mapping[str, Datum], tables: Mapping[str, Table]) -> None:
        self.statements = _by_name(document.statements)
        self.tables, self.used = tables, set[str]()
        self.inline = {name: self._with_dims(datum) for name, datum in inline.items()}
        self._dims = dict(document.dims)
        for datum in self.inline.values():
            self._refuse_second_meaning(datum)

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
        return candidates[0] if candidates else None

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
                mend = did_you_mean(name, known, f"List its labels under `dims`, as `{name}: [A, B]`.")
                raise BadInput(f"the dim `{name}` has no labels.", place, mend)
            if name in SAMPLE_DIMS:
                raise BadInput(
                    f"results use `{name}` for their samples, so no dim can be called that.", place
                )
            dims.append(dim)
        refuse_huge(tuple(dims), place)
        return tuple(dims)

    def dim(self, name: str) -> Dim | None:
        if name not in self._dims and (labels := self._labels(name)) is not None:
            self._dims[name] = Dim(name, labels)
        return self._dims.get(name)

    def is_dim(self, name: str) -> bool:
        """Whether the spec uses `name` as a dim, rather than only as data."""
        return (
            name in self._dims
            or name in self.tables
            or any(name in statement.dims for statement in self.statements.values())
            or any(name in (datum.dims or ()) for datum in self.inline.values())
        )

    @property
    def headers(self) -> list[str]:
        return [header for table in self.tables.values() for header in table.headers]

    def unknown_name(self, name: str, place: Place) -> BadInput:
        known = [*self.statements, *self.inline, *self._dims, *self.headers]
        columns = f" The columns are {listing(self.headers, 20)}." if self.tables else ""
        mend = did_you_mean(name, known, f"Define it in the model or give it under `data`.{columns}")
        return BadInput(f"`{name}` is not defined.", place, mend)

    def _labels(self, name: str) -> np.ndarray | None:
        columns = [datum for datum in self.data_named(name) if datum.codes.ndim == 1]
        if name in self.tables:
            own = next((datum.labels() for datum in columns if datum.dims == (name,)), None)
            # A column that names each row once labels the rows; any other cannot.
            length = self.tables[name].length
            return own if own is not None and len(own) == length else np.arange(length)
        if columns:
            self.used.add(name)
            return _union([datum.labels() for datum in columns])
        for datum in self.inline.values():
            if datum.dims and name in datum.dims:
                return np.arange(datum.codes.shape[datum.dims.index(name)])
        lengths = (_listed_length(statement, name) for statement in self.statements.values())
        return next((np.arange(length) for length in lengths if length), None)

    def _with_dims(self, datum: Datum) -> Datum:
        statement = self.statements.get(datum.name)
        dims = datum.dims if datum.dims is not None else statement.dims if statement else ()
        if len(dims) != datum.codes.ndim:
            shape = f"a list of shape {datum.codes.shape}" if datum.codes.ndim else "a single value"
            mend = f"Name one dim for each level of lists, as in `{datum.name}[row]: [1, 2]`."
            raise BadInput(f"`{datum.name}` is {shape}, but has {len(dims)} dims.", datum.place, mend)
        return replace(datum, dims=dims)

    def _refuse_second_meaning(self, datum: Datum) -> None:
        statement = self.statements.get(datum.name)
        if statement and statement.kind == "derived":
            mend = "Only a variable written with ~ can be observed."
            raise BadInput(f"`{datum.name}` is both data and derived in the model.", statement.place, mend)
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
            raise BadInput(problem, statement.place, "Give each variable its own name.")
        if statement.name:
            named[statement.name] = statement
    return named


def _union(groups: list[np.ndarray]) -> np.ndarray:
    if len(groups) == 1:
        return groups[0]
    cells = np.concatenate([group.astype(object) for group in groups])
    return Datum.of("", None, cells, Place("")).labels()


def _listed_length(statement: Statement, name: str) -> int | None:
    """The length of a list that this statement lays along the dim `name`."""
    nodes = list(ast.walk(statement.body))
    over = [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "over"]
    along = [*statement.dims, *(node.id for node in over if isinstance(node, ast.Name))]
    is_categorical = any(isinstance(node, ast.Name) and node.id == "Categorical" for node in nodes)
    if name not in along or (is_categorical and not over):
        return None
    shape = next((list_shape(node) for node in nodes if isinstance(node, ast.List)), ())
    return dict(zip(reversed(along), reversed(shape), strict=False)).get(name)


def list_shape(node: ast.expr) -> tuple[int, ...]:
    if not isinstance(node, ast.List):
        return ()
    return (len(node.elts), *max(map(list_shape, node.elts), key=len, default=()))
