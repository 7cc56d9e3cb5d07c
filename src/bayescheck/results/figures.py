"""The summary figures of each variable, from its marginal if there is one and from its draws otherwise."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescheck.expressions import Array, Dims, Reduce, Select, variables_in
from bayescheck.model import Derived, Random
from bayescheck.results.draws import Draws
from bayescheck.results.marginals import MOST_LISTED_VALUES, Finite, Marginal
from bayescheck.results.posterior import Posterior, Settings
from bayescheck.spec.cells import format_number

_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Figures:
    """One variable's figures: each column has an entry for each cell."""

    keys: list[str]
    exact: bool
    columns: dict[str, Array]
    forms: list[str] | None = None
    labels: list[str] | None = None
    probabilities: Array | None = None
    """Of each of `labels`, (cells, labels)."""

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
            yield key, entry


def json_number(number: float | None) -> float | None:
    return float(number) if number is not None and math.isfinite(number) else None


def _label_text(label: str | float) -> str:
    return label if isinstance(label, str) else format_number(label)


def cell_keys(name: str, dims: Dims) -> list[str]:
    """`rate[A]`, `rate[B]`, ... in C order."""
    cells = itertools.product(*(list(map(_label_text, dim.labels.tolist())) for dim in dims))
    return [f"{name}[{','.join(cell)}]" for cell in cells] if dims else [name]


def figures_of(variable: Random | Derived, posterior: Posterior, settings: Settings) -> Figures:
    marginal = posterior.marginals.get(variable.name)
    if marginal is not None:
        columns, table = _from_marginal(marginal, settings), marginal.table()
    else:
        series = posterior.draws.values[variable.name].reshape(-1, posterior.draws.count)
        is_discrete = _is_discrete(variable)
        with np.errstate(all="ignore"):
            columns, table = _from_draws(series, is_discrete, posterior.draws, settings)
        for absent in ("mean", "sd")[posterior.finite_moments.get(variable.name, 2) :]:
            columns[absent] = np.full(len(series), np.nan)
    labels, probabilities = None, None
    if variable.over is not None:
        assert table is not None
        columns = {name: columns[name] for name in ("error",) if name in columns}
        probabilities = np.zeros((len(table[1]), len(variable.over)))
        probabilities[:, table[0].astype(int)] = table[1]
        if marginal is None:
            columns["mcse"] = _largest_error(series, probabilities, posterior.draws)
        labels = list(variable.over.labels)
    elif table is not None and len(table[0]) <= MOST_LISTED_VALUES:
        labels = list(map(_label_text, table[0].tolist()))
        probabilities = table[1]
    exact = marginal is not None and marginal.error is None
    forms = None if marginal is None else marginal.forms()
    return Figures(cell_keys(variable.name, variable.dims), exact, columns, forms, labels, probabilities)


def _is_discrete(variable: Random | Derived) -> bool:
    if isinstance(variable, Random):
        return variable.family.discrete
    node = variable.expression
    is_label = isinstance(node, Reduce) and node.op in ("argmin", "argmax")
    return variable.integer or is_label or (isinstance(node, Select) and not variables_in(node.source))


def _levels(settings: Settings) -> Array:
    return np.array([0.5, (1 - settings.interval) / 2, (1 + settings.interval) / 2])


def _from_marginal(marginal: Marginal, settings: Settings) -> dict[str, Array]:
    mean, sd = marginal.moments()
    median, lower, upper = marginal.quantile(_levels(settings)).T
    columns = {
        "mean": mean,
        "sd": sd,
        "median": median,
        "lower": lower,
        "upper": upper,
        "mode": marginal.mode(),
    }
    if settings.shortest:
        columns["shortest_lower"], columns["shortest_upper"] = marginal.shortest(settings.interval).T
    if marginal.error is not None:
        columns["error"] = np.full(len(mean), marginal.error)
    return columns


def _from_draws(
    series: Array, is_discrete: bool, draws: Draws, settings: Settings
) -> tuple[dict[str, Array], tuple[Array, Array] | None]:
    finite = tabulate(series) if is_discrete else None
    if finite is not None:
        columns = _from_marginal(finite, settings) | {"mcse": draws.standard_error(series)}
    else:
        step = max(1, _CELLS_AT_ONCE // draws.count)
        parts = [
            _from_sorting(series[start : start + step], draws, settings)
            for start in range(0, len(series), step)
        ]
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    columns["ess"] = np.where(columns["mcse"] > 0, (columns["sd"] / columns["mcse"]) ** 2, np.nan)
    return columns, None if finite is None else finite.table()


def _from_sorting(series: Array, draws: Draws, settings: Settings) -> dict[str, Array]:
    ordered, count = np.sort(series, axis=1), draws.count
    median, lower, upper = ordered[:, np.ceil(_levels(settings) * count - 1e-9).astype(int) - 1].T
    columns = {
        "mean": series.mean(axis=1),
        "sd": series.std(axis=1),
        "median": median,
        "lower": lower,
        "upper": upper,
    }
    if settings.shortest:
        inside = math.ceil(settings.interval * count)
        first = np.argmin(ordered[:, inside - 1 :] - ordered[:, : count - inside + 1], axis=1)
        ends = np.take_along_axis(ordered, np.stack([first, first + inside - 1], axis=1), 1)
        columns["shortest_lower"], columns["shortest_upper"] = ends.T
    undefined = np.isnan(ordered[:, -1])
    return {name: np.where(undefined, np.nan, x) for name, x in columns.items()} | {
        "mcse": draws.standard_error(series)
    }


def tabulate(series: Array) -> Finite | None:
    """The frequencies of discrete draws, (cells, draws), unless they take too many values."""
    lowest, highest = float(series.min()), float(series.max())
    if not math.isfinite(highest - lowest):
        return None
    if highest - lowest <= MOST_LISTED_VALUES and np.array_equal(codes := series.astype(np.intp), series):
        values, codes = np.arange(lowest, highest + 1), codes - int(lowest)
    else:
        values, codes = np.unique(series, return_inverse=True)
    if len(values) * len(series) > max(series.size, MOST_LISTED_VALUES):
        return None
    counts = np.array([np.bincount(row, minlength=len(values)) for row in codes])
    seen = counts.any(axis=0)
    return Finite(values[seen].astype(float), counts[:, seen] / series.shape[1])


def _largest_error(series: Array, probabilities: Array, draws: Draws) -> Array:
    """The Monte Carlo error of the probability nearest one half, in each cell."""
    return draws.standard_error(series == np.argmin(abs(probabilities - 0.5), axis=1)[:, None])
