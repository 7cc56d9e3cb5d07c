"""A fit as a table for a spreadsheet: a row for each quantity, and a column for each dim."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bayescheck.checks.outcome import Outcome
from bayescheck.graph import cell_count
from bayescheck.report.order import asked_first, reference_of, with_gaps, written_dims
from bayescheck.results.fit import Fit, answer_json
from bayescheck.workflow.tidy import Entry, cell_entries

_FIGURES = ("mean", "sd", "median", "lower", "upper", "shortest_lower", "shortest_upper")
_SOURCE = ("mcse", "at_most", "exact", "form", "reason")


def figure_table(result: Fit | Outcome, show: Sequence[str] = ()) -> tuple[list[str], list[list[Any]]]:
    """The header and the rows. The answer to a question, or the probability of a label, is a `mean`."""
    fit = reference_of(result)
    records: list[tuple[str, Entry, Entry]] = [
        ("", {}, {"variable": text, "mean": (entry := answer_json(answer))["value"], **entry})
        for text, answer in fit.posterior.answers.items()
    ]
    records += [(name, *record) for name in asked_first(fit, show) for record in _records(fit, name)]
    dims = list(dict.fromkeys(dim for _, labels, _ in records for dim in labels))
    keys = [*(key for key in _FIGURES if fit.settings.shortest or "shortest" not in key), *_SOURCE]
    about = {"interval": fit.settings.interval, "engine": fit.engine, "reliable": fit.posterior.reliable}
    if isinstance(result, Outcome):
        about["verdict"] = result.verdict
    if fit.is_prior:
        about["prior_only"] = True
    header = ["quantity", "variable", *keys, *about]
    header[2:2] = [f"{dim}_label" if dim in header else dim for dim in dims]
    return header, [
        [entry["variable"], name or None, *map(labels.get, dims), *map(entry.get, keys), *about.values()]
        for name, labels, entry in records
    ]


def _records(fit: Fit, name: str) -> Iterator[tuple[Entry, Entry]]:
    """The label along each dim, and the figures, of each cell or of each text label that a cell can take."""
    dims, over = written_dims(fit, name), fit.prepared.reported[name].over
    names = [dim.name for dim in dims]
    cells: Iterator[tuple[Any, ...]] = itertools.product(*(dim.labels.tolist() for dim in dims))
    if (observed := with_gaps(fit, name)) is not None:
        is_missing = observed.is_missing.reshape(cell_count(observed.plate), -1).any(axis=1)
        cells = itertools.compress(cells, np.repeat(is_missing, cell_count(observed.event_dims)))
    if over is not None:
        names.append(over.name if over.name.isidentifier() and over.name not in names else f"{name}_value")
        cells = ((*cell, label) for cell in cells for label in over.labels)
    entries = (entry for cell in fit.figures[name].entries() for entry in cell_entries(*cell))
    for labels, entry in zip(cells, entries, strict=True):
        yield dict(zip(names, labels, strict=True)), entry
