"""Catch an `x[t - 1]` that would not read the step before."""

import numpy as np

from bayescheck.errors import BadInput, Place
from bayescheck.frontends.spec.binding.namespace import Namespace
from bayescheck.graph import Dim


def refuse_misread_lag(index: str, name: str, dim: Dim, namespace: Namespace, place: Place) -> None:
    """`index` shifts `name` by a number, to select along `dim`."""
    if dim.is_text and name == dim.name:
        example = max(dim.labels, key=lambda label: not label.isdigit())
        problem = f"`{index}` counts steps, but `{name}` has labels such as `{example}`."
        hint = f"Number the steps, with `{name}: 1..{len(dim)}` under `dims`; give dates another name."
        raise BadInput(problem, place, hint)
    if (table := namespace.unlabelled_table(dim)) is None:
        return
    column = table.columns.get(name)
    if column is not None and not np.array_equal(column.parsed[column.codes], dim.values):
        problem = (
            f"`{index}` would select among the rows of `{dim.name}`, which count from 0, not by `{name}`."
        )
        hint = f"Make `{name}` the table's dim, as in `tables: {{{name}: ...}}`, or write `{dim.name} - 1`."
        raise BadInput(problem, place, hint)
    if name == dim.name and len(table.headers) == 1 and table.request.keep is None:
        for column in table.columns.values():
            assert column.rows is not None
            spacing = np.diff(column.rows)
            for step in np.flatnonzero(spacing > min(spacing, default=0)):
                problem = f"the blank row above this one is skipped, so `{index}` would read across it."
                raise BadInput(
                    problem, column.locate(int(step) + 1), "Write NA for a missing step, or delete the row."
                )
