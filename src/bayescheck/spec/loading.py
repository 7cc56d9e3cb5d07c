"""Gather a spec with its tables and any replacement data, and build the model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bayescheck.errors import BadInput, Place
from bayescheck.model import Model
from bayescheck.spec.building import build_model
from bayescheck.spec.data import Datum
from bayescheck.spec.document import Document, TableSource, read_document
from bayescheck.spec.scope import Scope
from bayescheck.spec.statements import names_in, split_target
from bayescheck.spec.tables import Table, read_table, table_from_frame
from bayescheck.spec.text import read_text

GIVEN = Place("the data given")


def load(path: str | PathLike[str], /, **data: Any) -> Model:
    """Read a spec file. Keywords replace its data, as in `Model.with_data`."""
    return _open(read_document(read_text(Path(path)), str(path)), Path(path).parent, data)


def parse(text: str, /, **data: Any) -> Model:
    """Read a spec from text; its tables are relative to the working directory."""
    return _open(read_document(text, "<spec>"), Path(), data)


def _open(document: Document, folder: Path, data: Mapping[str, Any]) -> Model:
    wanted = mentioned_names(document)
    tables = {
        dim: read_table(dim, source, folder / source.file, wanted)
        for dim, source in document.tables.items()
        if dim not in data
    }
    return Spec(document, document.data, tables).with_data(data)


def mentioned_names(document: Document) -> set[str]:
    """Every name that could be a column: all that the model mentions and does not derive."""
    statements = document.statements
    names = set(
        names_in(*(s.body for s in statements), *(b for ask in document.asks for b in (ask.body, ask.given)))
    )
    names.update(name for statement in statements for name in (statement.name, *statement.dims))
    names.update(dim for datum in document.data.values() for dim in datum.dims or ())
    return names - {statement.name for statement in statements if statement.kind != "random"}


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

    def with_data(self, data: Mapping[str, Any]) -> Model:
        spec = self
        for key in sorted(data, key=lambda key: key not in self.document.tables):
            spec = (
                spec._with_table(key, data[key])
                if key in self.document.tables
                else spec._with(key, data[key])
            )
        return build_model(spec.document, Scope(spec.document, spec.data, spec.tables), spec)

    def _with_table(self, dim: str, given: Any) -> "Spec":
        source, wanted = self.document.tables[dim], mentioned_names(self.document)
        if isinstance(given, np.ndarray) and given.shape == ():
            given = given.item()
        if isinstance(given, str | PathLike):
            table = read_table(dim, TableSource(str(given), GIVEN, None, source.headers), Path(given), wanted)
        elif isinstance(given, Table):
            table = given
        elif hasattr(given, "columns"):
            table = table_from_frame(dim, given, f"the DataFrame for `{dim}`", wanted, source.headers)
        else:
            raise BadInput(f"`{dim}` is a table's dim, so it takes a DataFrame or a path.", GIVEN)
        return replace(self, tables={**self.tables, dim: table})

    def _with(self, key: str, given: Any) -> "Spec":
        name, dims = split_target(key, GIVEN)
        data = {other: datum for other, datum in self.data.items() if other != name}
        owners = [dim for dim, table in self.tables.items() if name in table.columns]
        if given is None and not owners and name not in self.data:
            raise BadInput(f"there is no data called `{name}` to remove.", GIVEN)
        previous = self.data[name].dims if name in self.data else tuple(owners[:1])
        if given is not None:
            data[name] = Datum.of(name, dims or previous or None, _as_cells(name, given), GIVEN)
        tables = {
            dim: replace(
                table, columns={other: column for other, column in table.columns.items() if other != name}
            )
            for dim, table in self.tables.items()
        }
        return replace(self, data=data, tables=tables)


def _as_cells(name: str, given: Any) -> np.ndarray:
    if hasattr(given, "columns") or isinstance(given, Mapping | set):
        raise BadInput(f"`{name}` is not a table's dim, so it takes a number, a label or an array.", GIVEN)
    if hasattr(given, "isna") and given.isna().any():
        given = given.astype(object).where(given.notna(), None)
    try:
        return np.asarray(given)
    except ValueError:
        raise BadInput(f"the lists in `{name}` differ in length.", GIVEN, "Write None for a gap.") from None
