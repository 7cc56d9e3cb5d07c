"""The summary figures of each variable, from its marginal if there is one and from its draws otherwise."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from bayescheck.errors import format_number
from bayescheck.graph import Array, Dim, Dims
from bayescheck.model import Derived, Model, Random
from bayescheck.results.constants import with_constants
from bayescheck.results.draws import Draws, sd_of
from bayescheck.results.estimation import width_of
from bayescheck.results.marginals import MOST_LISTED_VALUES, Finite, Marginal
from bayescheck.results.posterior import Estimate, Posterior, Settings
from bayescheck.results.precision import (
    FEW_FOR_SD,
    NO_MEAN,
    NO_SD,
    Average,
    average,
    in_blocks,
    share_errors,
)

_FEW_VALUES = 8
"""Up to this many, such as yes and no, comparing with each is quicker than coding the draws."""


@dataclass(frozen=True)
class Figures:
    """One variable's figures: each column has an entry for each cell."""

    keys: list[str]
    exact: bool
    columns: dict[str, Array]
    forms: list[str] | None = None
    labels: list[str] | None = None
    probabilities: Array | None = None
    """The probability of each of `labels`, (cells, labels)."""
    probability_errors: Array | None = None
    """The Monte Carlo error of each probability."""
    reasons: Array | None = None
    """Why a cell's mean or sd is absent; empty where neither is."""

    def of_cells(self, cells: Array) -> "Figures":
        arrays = {name: x[cells] for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        return replace(
            self,
            keys=[self.keys[cell] for cell in cells],
            columns={name: column[cells] for name, column in self.columns.items()},
            forms=self.forms and [self.forms[cell] for cell in cells],
            **cast(Any, arrays),
        )

    def entries(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each cell as it appears in JSON, where a figure that does not exist is null."""
        columns = {name: [json_number(x) for x in column.tolist()] for name, column in self.columns.items()}
        for cell, key in enumerate(self.keys):
            entry: dict[str, Any] = {"exact": self.exact}
            if self.forms is not None and self.forms[cell]:
                entry["form"] = self.forms[cell]
            entry |= {name: column[cell] for name, column in columns.items()}
            if self.labels is not None and self.probabilities is not None:
                entry["probs"] = dict(zip(self.labels, self.probabilities[cell].tolist(), strict=True))
                if self.probability_errors is not None:
                    errors = self.probability_errors[cell].tolist()
                    entry["probs_mcse"] = dict(zip(self.labels, errors, strict=True))
            if self.reasons is not None and self.reasons[cell]:
                entry["reason"] = self.reasons[cell]
            yield key, entry


def json_number(number: float | None) -> float | None:
    return float(number) if number is not None and math.isfinite(number) else None


def _label_text(label: str | float) -> str:
    return label if isinstance(label, str) else format_number(label)


def cell_keys(name: str, dims: Dims) -> list[str]:
    """`rate[A]`, `rate[B]`, ... in C order."""
    cells = itertools.product(*(list(map(_label_text, dim.labels.tolist())) for dim in dims))
    return [f"{name}[{','.join(cell)}]" for cell in cells] if dims else [name]


def label_event(key: str, label: str) -> str:
    """The name under which tables list the probability of one text label."""
    return f'P({key} == "{label}")'


def figures_of(variable: Random | Derived, model: Model, posterior: Posterior, settings: Settings) -> Figures:
    marginal, errors = posterior.marginals.get(variable.name), None
    if marginal is not None:
        columns, table = _from_marginal(marginal, settings), marginal.table()
        reasons = _absent(np.isfinite(columns["mean"]), np.isfinite(columns["sd"]), np.array("", object))
    else:
        with np.errstate(all="ignore"):
            columns, table, errors, reasons = _from_draws(variable, model, posterior, settings)
    if (order := posterior.finite_moments.get(variable.name)) is not None:
        for name, needs in {"mean": 1, "mcse": 1, "sd": 2, "ess": 2}.items():
            if name in columns:
                columns[name] = np.where(order >= needs, columns[name], np.nan)
        reasons = _absent(order >= 1, (order >= 2) | np.isnan(columns["mean"]), reasons)
    keys = cell_keys(variable.name, variable.dims)
    exact = marginal is not None and marginal.error is None
    forms = None if marginal is None else marginal.forms()
    if variable.over is not None:
        assert table is not None
        columns = {name: columns[name] for name in ("error",) if name in columns}
        probabilities, label_errors = np.zeros((len(keys), len(variable.over))), None
        probabilities[:, table[0].astype(int)] = table[1]
        if marginal is None:
            series = posterior.draws.values[variable.name].reshape(len(keys), -1)
            label_errors = share_errors(series, variable.over.values, probabilities, posterior.draws)
            if errors is not None:
                label_errors[:, table[0].astype(int)] = errors
            columns["mcse"] = label_errors.max(axis=1)
        return Figures(keys, exact, columns, forms, list(variable.over.labels), probabilities, label_errors)
    if table is None or len(table[0]) > MOST_LISTED_VALUES:
        return Figures(keys, exact, columns, forms, reasons=reasons)
    labels = list(map(_label_text, table[0].tolist()))
    return Figures(keys, exact, columns, forms, labels, table[1], errors, reasons)


def _absent(has_mean: Array | bool, has_sd: Array | bool, otherwise: Array) -> Array:
    return np.where(has_mean, np.where(has_sd, otherwise, np.array(NO_SD, object)), np.array(NO_MEAN, object))


def _is_discrete(variable: Random | Derived) -> bool:
    if isinstance(variable, Random):
        return variable.discrete
    node = variable.expression
    is_lookup = node.op == "select" and not node.children[0].varies
    return variable.integer or node.declaration.gives_label or is_lookup


def _quantiles(quantile: Callable[[Array], Array], settings: Settings) -> dict[str, Array]:
    levels = np.array([0.5, (1 - settings.interval) / 2, (1 + settings.interval) / 2])
    return dict(zip(("median", "lower", "upper"), quantile(levels).T, strict=True))


def _from_marginal(marginal: Marginal, settings: Settings) -> dict[str, Array]:
    mean, sd = marginal.moments()
    columns = {"mean": mean, "sd": sd, **_quantiles(marginal.quantile, settings), "mode": marginal.mode()}
    if settings.shortest:
        columns["shortest_lower"], columns["shortest_upper"] = marginal.shortest(settings.interval).T
    if marginal.error is not None:
        columns["error"] = np.full(len(mean), marginal.error)
    return columns


def _from_draws(
    variable: Random | Derived, model: Model, posterior: Posterior, settings: Settings
) -> tuple[dict[str, Array], tuple[Array, Array] | None, Array | None, Array]:
    """The columns, the table of a discrete variable with its errors if known, and the reasons."""
    draws = posterior.draws
    series = draws.values[variable.name].reshape(-1, draws.count)
    estimate = posterior.estimates.get(variable.name) or Estimate(
        _plain_average(variable, model, series, draws)
    )
    finite: Finite | None
    if estimate.table is not None:
        finite, errors = Finite(*estimate.table[:2]), estimate.table[2]
    else:
        finite, errors = _tabulated(series, variable.over) if _is_discrete(variable) else None, None
    if finite is not None:
        columns = _from_marginal(finite, settings)
    else:
        parts = [_spread_and_quantiles(rows, settings) for _, rows in in_blocks(series)]
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    mean = estimate.average
    sd = np.where(mean.has_sd, columns["sd"] if estimate.sd is None else estimate.sd, np.nan)
    sd[mean.mcse == 0] = 0  # The mean of equal numbers may be rounded.
    ess = np.where(sd > 0, (sd / mean.mcse) ** 2, np.nan)
    columns = {"mean": mean.mean} | columns | {"mean": mean.mean, "sd": sd, "mcse": mean.mcse, "ess": ess}
    reasons = np.where(np.isnan(sd) & (mean.reasons == ""), np.array(FEW_FOR_SD, object), mean.reasons)
    return columns, None if finite is None else finite.table(), errors, reasons


def _plain_average(variable: Random | Derived, model: Model, series: Array, draws: Draws) -> Average:
    if isinstance(variable, Derived):
        found = average(series, draws, width_of(variable.expression))
        return with_constants(found, series, variable.expression, model)
    width = width_of(variable.node)
    # Data does not make a tail heavier.
    is_light = width < math.inf or (variable.distribution.base.family.light_tailed and not variable.parents)
    if variable.discrete and is_light:
        width = 1  # What no draw shows of a count most likely lies next to what they do show.
    return with_constants(average(series, draws, width, is_light=is_light), series, variable.node, model)


def _spread_and_quantiles(series: Array, settings: Settings) -> dict[str, Array]:
    count = series.shape[1]
    quantiles = _quantiles(lambda q: _order_statistics(series, np.ceil(q * count - 1e-9) - 1), settings)
    columns = {"sd": sd_of(series), **quantiles}
    if settings.shortest:
        ordered, inside = np.sort(series, axis=1), math.ceil(settings.interval * count)
        first = np.argmin(ordered[:, inside - 1 :] - ordered[:, : count - inside + 1], axis=1)
        ends = np.take_along_axis(ordered, np.stack([first, first + inside - 1], axis=1), 1)
        columns["shortest_lower"], columns["shortest_upper"] = ends.T
    undefined = np.isnan(series.max(axis=1))
    return {name: np.where(undefined, np.nan, x) for name, x in columns.items()}


def _tabulated(series: Array, labels: Dim | None) -> Finite | None:
    """The frequencies of discrete draws, (cells, draws), unless they are numbers of too many values."""
    lowest, highest = float(series.min()), float(series.max())
    if not math.isfinite(highest - lowest):
        return None
    most = math.inf if labels else max(series.shape[1], MOST_LISTED_VALUES / len(series))
    counts = None
    if highest - lowest <= MOST_LISTED_VALUES:
        values = lowest + np.arange(int(highest - lowest) + 1)
        counts = _counts_of_steps(series, values)
    if counts is None:
        values = np.empty(0)
        for _, rows in in_blocks(series):
            if len(values := np.union1d(values, rows)) > most:
                return None
        counts = np.array([np.bincount(values.searchsorted(row), minlength=len(values)) for row in series])
    seen = counts.any(axis=0)
    return Finite(values[seen], counts[:, seen] / series.shape[1]) if seen.sum() <= most else None


def _counts_of_steps(series: Array, values: Array) -> Array | None:
    """How often each row has each of `values`, which are 1 apart; None if it has any others."""
    counts = np.empty((len(series), len(values)), int)
    for row, found in zip(series, counts, strict=True):
        if len(values) <= _FEW_VALUES:
            found[:] = [np.count_nonzero(row == value) for value in values]
        else:
            codes = (row - values[0]).astype(np.intp)
            found[:] = np.bincount(codes, minlength=len(values)) * np.array_equal(values[codes], row)
        if found.sum() < len(row):
            return None
    return counts


def _order_statistics(series: Array, ranks: Array) -> Array:
    """The draws at these ranks in each row. A sample brackets each rank first (Floyd and Rivest 1975)."""
    count, ranks = series.shape[1], np.maximum(ranks, 0).astype(int)
    sample = np.sort(series[:, :: round(count ** (1 / 3)) | 1], axis=1)
    size, shares = sample.shape[1], ranks / count
    margins = 3 * np.sqrt(size * shares * (1 - shares)) + 1
    ends = np.clip(size * shares + [-margins, margins], 0, size - 1).astype(int)
    found = np.empty((len(series), len(ranks)))
    for row, values in enumerate(series):
        for at, (rank, low, high) in enumerate(zip(ranks, *sample[row, ends], strict=True)):
            is_below = values < low
            near, skipped = values.compress((values <= high) & ~is_below), int(np.count_nonzero(is_below))
            if not skipped <= rank < skipped + len(near):
                near, skipped = values, 0
            found[row, at] = np.partition(near, rank - skipped)[rank - skipped]
    return found
