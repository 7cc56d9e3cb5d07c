"""Gather a spec with its tables and any replacement data, and build the model."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bayescheck import limits
from bayescheck.errors import BadInput, did_you_mean
from bayescheck.frontends.spec.assembly import build_model
from bayescheck.frontends.spec.binding.namespace import Namespace
from bayescheck.frontends.spec.filtering import rows_kept
from bayescheck.frontends.spec.given import GIVEN, given_datum
from bayescheck.frontends.spec.syntax.document import Document
from bayescheck.frontends.spec.syntax.reading import read_document
from bayescheck.frontends.spec.syntax.statements import names_in, split_target
from bayescheck.model import Model
from bayescheck.tables import Request, Table, read_table, table_from_frame
from bayescheck.tables.cells import label_key
from bayescheck.tables.data import Datum
from bayescheck.tables.spellings import report_merged
from bayescheck.tables.text import decode, read_bytes


def load(path: str | PathLike[str], /, **data: Any) -> Model:
    """Read a model from a spec file.

    Parameters
    ----------
    path, **data
        The spec, whose tables are relative to its folder, and other data for it, as in `Model.with_data`.

    Examples
    --------
    >>> bc.load("models/coin.yaml", flips=20, heads=9).title
    'Is this coin fair?'
    """
    if not isinstance(path, str | PathLike) or "\n" in str(path):
        raise BadInput("`load` takes the path of a spec file.", hint="For a spec's text, use `parse`.")
    return open_spec(Path(path), data).build()


def parse(text: str, /, **data: Any) -> Model:
    """Read a model from the text of a spec.

    Parameters
    ----------
    text, **data
        The spec, whose tables are relative to the working directory, and data as in `Model.with_data`.

    Examples
    --------
    >>> list(bc.parse("model: x ~ Normal(centre, 1)", centre=3).random)
    ['x']
    """
    if not isinstance(text, str) or re.fullmatch(r"\S+\.ya?ml", text):
        raise BadInput("`parse` takes the text of a spec.", hint="For a file, use `load`.")
    return _gather(read_document(text, "<spec>"), Path(), data).build()


def open_spec(path: Path, data: Mapping[str, Any]) -> "Spec":
    """A spec file with its tables, not yet checked against each other."""
    text = decode(read_bytes(path, limits.SPEC_BYTES), str(path))
    return _gather(read_document(text, str(path)), path.parent, data)


def _gather(document: Document, folder: Path, data: Mapping[str, Any]) -> "Spec":
    spec = Spec(document, document.data, {})
    tables = {
        # A spec written on Windows has backslashes in its paths.
        dim: read_table(folder / source.file.replace("\\", "/"), spec.request(dim))
        for dim, source in document.tables.items()
        if dim not in data
    }
    spec = replace(spec, tables=tables).replaced(data)
    report_merged(spec.data_under({*spec.data, *spec.tables}), document.dims.values())
    return spec


@dataclass(frozen=True)
class Spec:
    """A document with the data now in force."""

    document: Document
    data: Mapping[str, Datum]
    tables: Mapping[str, Table]

    @property
    def text(self) -> str:
        return self.document.text

    @property
    def files(self) -> tuple[str, ...]:
        return (self.document.file, *(table.file for table in self.tables.values()))

    def build(self) -> Model:
        return build_model(self.document, Namespace(self.document, self.data, self.tables), self)

    def with_data(self, data: Mapping[str, Any]) -> Model:
        spec = self.replaced(data)
        given = {split_target(key, GIVEN)[0] for key in data}
        report_merged(spec.data_under(given), self.document.dims.values())
        return spec.build()

    def data_under(self, names: Collection[str]) -> list[Datum]:
        """The data with these names, and the columns of the tables for these dims."""
        columns = [c for dim, table in self.tables.items() if dim in names for c in table.columns.values()]
        return [*(datum for name, datum in self.data.items() if name in names), *columns]

    def replaced(self, data: Mapping[str, Any]) -> "Spec":
        tables = {dim: self._table(dim, given) for dim, given in data.items() if dim in self.document.tables}
        spec = replace(self, tables={**self.tables, **tables})
        for key, given in data.items():
            spec = spec if key in tables else spec._with(key, given)
        return spec

    def request(self, dim: str) -> Request:
        """What to look for in the table for `dim`."""
        document, source = self.document, self.document.tables[dim]
        line = document.filters.get(dim)
        names = document.possible_columns.union(names_in(line.body) if line else ())
        for name in (source.headers.keys() | source.ignored) - names:
            hint = did_you_mean(name, names, "Write `columns: {name_in_model: Header in file}`.")
            raise BadInput(f"nothing in the model uses the column `{name}`.", source.place, hint)
        listed = (label for dim in document.dims.values() if dim.is_text for label in dim.labels)
        keep = None if line is None else partial(rows_kept, line)
        return Request(dim, source, names - source.ignored, frozenset(map(label_key, listed)), keep)

    def _table(self, dim: str, given: Any) -> Table:
        if isinstance(given, np.ndarray) and given.shape == ():
            given = given.item()
        if isinstance(given, str | PathLike):
            return read_table(Path(given), self.request(dim))
        if hasattr(given, "columns") and hasattr(given, "iloc"):
            return table_from_frame(given, self.request(dim))
        raise BadInput(f"`{dim}` is a table's dim, so it takes a pandas DataFrame or a path.", GIVEN)

    def _with(self, key: str, given: Any) -> "Spec":
        name, dims = split_target(key, GIVEN)
        data = {other: datum for other, datum in self.data.items() if other != name}
        owners = [dim for dim, table in self.tables.items() if name in {*table.columns, *table.withheld}]
        if given is not None:
            previous = self.data[name].dims if name in self.data else tuple(owners[:1])
            data[name] = given_datum(name, dims or previous or None, given)
            if dims and not data[name].codes.ndim:
                hint = f"Give all of `{name}`, as a list in the order of its labels."
                raise BadInput(f"`{key}` cannot be set alone: brackets here name dims.", GIVEN, hint)
        elif not owners and name not in self.data:
            raise BadInput(
                f"there is no data called `{name}` to remove.", GIVEN, did_you_mean(name, self.data)
            )
        return replace(self, data=data, tables={dim: t.without(name) for dim, t in self.tables.items()})
