"""`columns(k)`: the columns whose headers are the labels of a dim, side by side."""

from dataclasses import replace

import numpy as np

from bayescheck.errors import BadInput, Place
from bayescheck.frontends.spec.binding.namespace import Namespace
from bayescheck.graph import Dim
from bayescheck.tables.cells import as_text
from bayescheck.tables.data import Datum
from bayescheck.tables.request import suggest_column


def columns_along(dim: Dim, within: list[str], namespace: Namespace, place: Place) -> list[Datum]:
    columns: list[Datum] = []
    for label in map(as_text, dim.labels):
        # Labels that the spec does not list were not known when the tables were read.
        unread = (table.column(label) for name, table in namespace.tables.items() if name != dim.name)
        if (column := namespace.datum(label, within, place)) is None:
            column = next((namespace.aligned(found) for found in unread if found is not None), None)
        if column is None:
            problem = f"`columns({dim.name})` needs a column for each label, but none is headed `{label}`."
            raise BadInput(
                problem, place, suggest_column(label, namespace.headers) if namespace.tables else ""
            )
        if column.dims != (columns or [column])[0].dims or dim.name in (column.dims or ()):
            raise BadInput(f"the columns for `{dim.name}` do not lie along the same rows.", place)
        columns.append(column)
    return columns


def side_by_side(columns: list[Datum], dim: Dim) -> Datum:
    starts = np.cumsum([0, *(len(column.distinct) for column in columns)])
    first = columns[0]
    return replace(
        first,
        name=f"columns({dim.name})",
        dims=(*(first.dims or ()), dim.name),
        codes=np.stack([column.codes + start for column, start in zip(columns, starts, strict=False)], -1),
        distinct=np.concatenate([column.texts for column in columns]),
        parsed=np.concatenate([column.parsed for column in columns]),
        rows=None if first.rows is None else np.repeat(first.rows, len(dim)),
    )
