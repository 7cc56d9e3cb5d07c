"""A table's `where:`, which keeps some of its rows."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayescheck.building.rounding import Tolerant
from bayescheck.errors import BadInput
from bayescheck.frontends.spec.binding.expressions import Binder
from bayescheck.frontends.spec.binding.namespace import Namespace
from bayescheck.frontends.spec.syntax.document import Document
from bayescheck.frontends.spec.syntax.statements import CONSTANTS, Statement, names_in
from bayescheck.graph import Array, Dim, range_of
from bayescheck.model.gaps import Gaps, decide
from bayescheck.numeric.careful.undefined import undefined_cells
from bayescheck.tables.data import Datum
from bayescheck.tables.request import suggest_column

_log = logging.getLogger("bayescheck")


def rows_kept(line: Statement, columns: Mapping[str, Datum], headers: Sequence[str]) -> Array:
    """The positions of the rows that meet the condition."""
    for name in set(names_in(line.body)) - columns.keys() - CONSTANTS.keys():
        hint = suggest_column(name, headers) + " A label goes in quotes."
        raise BadInput(f"`{line.text}` uses `{name}`, which is no column of the table.", line.place, hint)
    # The table's own dim gets its labels only from the rows that are kept.
    example = next(iter(columns.values()))
    rows = Dim("the rows", np.arange(len(example.codes)))
    data = {name: replace(column, dims=(rows.name,)) for name, column in columns.items()}
    namespace = Namespace(Document("", "", {}, {rows.name: rows}, {}, data, {}, {}, (), ()), data, {})
    gaps = Gaps()
    condition = gaps.filled(
        Binder(namespace, {}, {}, gaps, line.place, (rows,), allows_blanks=True).number(line.body)
    )
    lower, upper, integer = range_of(condition)
    if not (integer and lower >= 0 and upper <= 1):
        hint = "Write a comparison, such as `where: age >= 18`."
        raise BadInput(f"`{line.text}` needs a condition, which is true or false.", line.place, hint)
    is_open = gaps.cells(condition, (rows,)) | undefined_cells(condition, (rows,))
    kept = np.flatnonzero(decide(Tolerant(set())(condition), {}, (rows,))[0] & ~is_open)
    if not len(kept):
        raise BadInput(f"`{line.text}` keeps no row of {example.place.file}.", line.place)
    if is_open.any():
        message = "note: %r also leaves out the rows in which it meets a missing cell: %d, from row %d on."
        _log.warning(message, line.text, is_open.sum(), example.locate(int(np.argmax(is_open))).line)
    return kept
