"""Split a spec's table by the values of a column, into a spec for each group of rows."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, zip_longest

import numpy as np

from bayescheck.distributions import FAMILIES
from bayescheck.errors import BadInput, did_you_mean, listing
from bayescheck.frontends.spec.binding.namespace import Namespace, all_labels, list_shape, over_dims
from bayescheck.frontends.spec.loading import Spec
from bayescheck.frontends.spec.syntax.document import Document
from bayescheck.frontends.spec.syntax.statements import items_of
from bayescheck.graph import Array, Dim
from bayescheck.tables.data import Datum
from bayescheck.tables.spellings import report_merged


@dataclass(frozen=True)
class Groups:
    """A spec whose tables hold the rows of one group after another."""

    spec: Spec
    by: str
    labels: Array
    sizes_by_table: Mapping[str, Array]
    """How many rows each group has in each of the tables that are split, by the table's dim."""

    @property
    def dim(self) -> str:
        """The dim of the first table that is split. Groups can be stacked only if no other is."""
        return next(iter(self.sizes_by_table))

    @property
    def sizes(self) -> Array:
        return self.sizes_by_table[self.dim]

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def _ends(self) -> dict[str, Array]:
        return {dim: np.cumsum(sizes) for dim, sizes in self.sizes_by_table.items()}

    def only(self, chosen: Sequence[int]) -> "Groups":
        spec, kept = self.spec, {dim: sizes[list(chosen)] for dim, sizes in self.sizes_by_table.items()}
        for dim, sizes in kept.items():
            rows = np.arange(sizes.sum()) + np.repeat(self._ends[dim][list(chosen)] - np.cumsum(sizes), sizes)
            spec = _rows_of(spec, dim, rows)
        return Groups(spec, self.by, self.labels[list(chosen)], kept)

    @cached_property
    def _free_dims(self) -> dict[str, Datum]:
        """The columns that give a dim its labels, so that each group has only those that it holds."""
        namespace = Namespace(self.spec.document, self.spec.data, self.spec.tables)
        fixed = {*self.spec.document.dims, *self.spec.tables}
        columns = self.spec.tables[self.dim].columns
        return {
            name: column for name, column in columns.items() if namespace.is_dim(name) and name not in fixed
        }

    @property
    def are_interchangeable(self) -> bool:
        """Whether the model reads neither the rows' dim nor the groups' for more than selection."""
        document = self.spec.document
        is_partial = any(line.where or line.kind == "potential" for line in document.statements)
        if len(self.sizes_by_table) > 1 or document.twins or is_partial:
            return False
        if self.by in self._free_dims:
            is_shared = sum(self.by in table.columns for table in self.spec.tables.values()) > 1
            if is_shared or not self._is_only_an_index(self.by):
                return False
        return self._is_only_an_index(self.dim)

    def _is_only_an_index(self, dim: str) -> bool:
        """Whether it stands in brackets alone and for itself, and nothing else selects along it."""
        spec, document = self.spec, self.spec.document
        dims = {name: datum.dims or () for name, datum in spec.data.items()}
        dims |= dict.fromkeys(spec.tables[self.dim].columns, (self.dim,))
        dims |= {statement.name: statement.dims for statement in document.statements}
        indices = set()
        for node in (node for node in document.nodes if isinstance(node, ast.Subscript)):
            if not isinstance(node.value, ast.Name):
                return False
            for index, along in zip_longest(items_of(node.slice), dims.get(node.value.id, ())):
                if index is not None and (ast.unparse(index) == dim) != (along == dim):
                    return False
                indices.add(index)
        return all(
            node in indices for node in document.nodes if isinstance(node, ast.Name) and node.id == dim
        )

    def alike(self) -> list[list[int]]:
        """The groups that hold the same labels in the same order, and so have models of the same shape."""
        columns = [column.codes.tolist() for name, column in self._free_dims.items() if name != self.by]
        found: dict[tuple, list[int]] = {}
        for index, (start, end) in enumerate(pairwise([0, *self._ends[self.dim].tolist()])):
            shape = tuple(tuple(dict.fromkeys(codes[start:end])) for codes in columns)
            found.setdefault(shape, []).append(index)
        return list(found.values())

    def as_one(self) -> "Groups":
        """Where the groups are a dim of the model too, give all rows the first group's label."""
        if self.by not in self._free_dims:
            return self
        table = self.spec.tables[self.dim]
        first = self._free_dims[self.by].take(np.zeros(table.length, int))
        table = replace(table, columns={**table.columns, self.by: first})
        return replace(self, spec=replace(self.spec, tables={**self.spec.tables, self.dim: table}))


def split_by(spec: Spec, by: str) -> Groups:
    found = {dim: column for dim, table in spec.tables.items() if (column := table.column(by)) is not None}
    # A lookup table's own labels yield to the column that refers to them.
    found = {dim: column for dim, column in found.items() if dim != column.name} or found
    if not found:
        headers = [header for table in spec.tables.values() for header in table.headers]
        hint = did_you_mean(by, headers, f"The columns are {listing(headers, 20)}.")
        raise BadInput(
            f"no table has a column `{by}` to group by.", hint=hint if headers else "The spec needs `tables`."
        )
    for dim, column in found.items():
        if dim in spec.document.dims:
            problem = f"the labels of `{dim}` are listed, so its rows cannot be split."
            raise BadInput(problem, hint="Unlist them.")
        if (is_blank := column.is_blank[column.codes]).any():
            place = column.locate(int(np.argmax(is_blank)))
            raise BadInput(f"`{by}` is missing, so this row belongs to no group.", place, "Fill it in.")
    columns = list(found.values())
    report_merged((c for dim, c in found.items() if c.name not in spec.tables[dim].columns), ())
    groups, sizes = Dim(by, all_labels(columns)), {}
    for dim in found:
        spec = _pinned(spec, dim)
    for dim, column in found.items():
        positions = groups.positions(column.values_in(groups))[0]
        spec = _rows_of(spec, dim, np.argsort(positions, kind="stable"))
        sizes[dim] = np.bincount(positions, minlength=len(groups))
    return Groups(spec, columns[0].name, groups.labels, sizes)


def _rows_of(spec: Spec, dim: str, rows: Array) -> Spec:
    data = {
        name: datum.take(rows, datum.dims.index(dim)) if datum.dims and dim in datum.dims else datum
        for name, datum in spec.data.items()
    }
    return replace(spec, data=data, tables={**spec.tables, dim: spec.tables[dim].take(rows)})


def _pinned(spec: Spec, dim: str) -> Spec:
    """List the labels of the dims that must be the same in every group, whichever of them it holds."""
    namespace = Namespace(spec.document, spec.data, spec.tables)
    data = {name: namespace.datum(name, (), datum.place) or datum for name, datum in namespace.inline.items()}
    for datum in data.values():
        namespace.dims_of(datum)
    names = {*_fixed_names(spec.document), *(name for datum in data.values() for name in datum.dims or ())}
    names &= spec.tables[dim].columns.keys() - spec.tables.keys()
    dims = {name: found for name in sorted(names) if (found := namespace.dim(name)) is not None}
    return replace(spec, data=data, document=replace(spec.document, dims={**dims, **spec.document.dims}))


def _fixed_names(document: Document) -> Iterator[str]:
    """Outcomes, dims that a list lies along, and columns that are compared with a label."""
    for statement in document.statements:
        yield from over_dims(statement)
        nodes = list(ast.walk(statement.body))
        families = (FAMILIES.get(node.id) for node in nodes if isinstance(node, ast.Name))
        if any(family and family.event_rank for family in families):
            yield from statement.dims[-1:]
        intervals = [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "interval"]
        lists = [list_shape(node) for node in nodes if isinstance(node, ast.List) and node not in intervals]
        if depth := max(map(len, lists), default=0):
            yield from statement.dims[-depth:]
    for node in document.nodes:
        if isinstance(node, ast.Compare):
            sides = [node.left, *node.comparators]
            if any(isinstance(side, ast.Constant) and isinstance(side.value, str) for side in sides):
                yield from (side.id for side in sides if isinstance(side, ast.Name))
