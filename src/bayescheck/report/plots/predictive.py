"""The data against replicates of it, drawn from the posterior or the prior."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayescheck.distributions.censored import has_flags
from bayescheck.errors import BadInput, did_you_mean, format_number, listing
from bayescheck.frontends.spec.loading import Spec
from bayescheck.graph import Array, Dim, cell_count
from bayescheck.model import Random
from bayescheck.report.order import written_dims
from bayescheck.report.plots.arviz_axes import dataset, draw_with_arviz
from bayescheck.report.plots.canvas import (
    INK,
    Panel,
    caption,
    colour_of,
    label_positions,
    letters_across,
    literal,
)
from bayescheck.report.plots.cells import MOST_PANELS
from bayescheck.report.plots.scales import bulk, joined, scale_of
from bayescheck.report.plots.strata import by_cell, columns_read, stratify
from bayescheck.report.plots.survival import survival_panel
from bayescheck.results.fit import Fit
from bayescheck.results.groups import replicate

UNCENSORED = "the data is censored, and its replicates are not"

_MOST_REPLICATES = 10_000
_MOST_REPLICATED_CELLS = 2_000_000
_ECDFS = 20
_MOST_INTERVALS = 40
_FEW_VALUES = 8


def predictive_panels(fit: Fit, names: Sequence[str] | None = None) -> list[Panel]:
    observed = [variable.name for variable in fit.model.measured if variable.has_data]
    for name in names or ():
        if name not in observed:
            hint = did_you_mean(name, observed, f"The observed variables are {listing(observed) or 'none'}.")
            raise BadInput(f"`{name}` is not observed.", hint=hint)
    if not observed:
        raise BadInput("nothing is observed, so there is no data to compare predictions with.")
    cells = sum(cell_count(variable.dims) for variable in fit.model.observed)
    count = min(fit.posterior.draws.count, _MOST_REPLICATES, max(_ECDFS, _MOST_REPLICATED_CELLS // cells))
    replicates = replicate(fit, count)
    variables = [fit.model.random[name] for name in names or observed[:MOST_PANELS]]
    return [_panel(fit, v, replicates[v.name].reshape(-1, count)) for v in variables]


def _panel(fit: Fit, variable: Random, replicates: Array) -> Panel:
    """`replicates` is (cells, draws)."""
    data = np.asarray(variable.observed).ravel()
    cells = np.flatnonzero(~np.isnan(data))
    if len(cells) == 1:
        panel = Panel(partial(_draw_single, fit, variable, data[cells[0]], replicates[cells[0]]))
    elif curves := survival_panel(fit, variable, replicates):
        return curves
    elif variable.family.binary:
        panel = _share_panel(fit, variable, cells, np.column_stack([data, replicates]))
    elif (values := _tallied_values(variable, data[cells], replicates[cells, :_ECDFS])) is not None:
        panel = _tally_panel(fit, variable, values, np.column_stack([data, replicates])[cells])
    elif len(cells) <= _MOST_INTERVALS:
        along, labels = _cell_labels(fit, variable, cells)
        panel = _interval_panel(fit, np.column_stack([data, replicates])[cells], labels, along, variable.name)
    else:
        panel = Panel(partial(_draw_ecdfs, fit, variable.name, data[cells], replicates[cells, :_ECDFS].T))
    return _with_remark(panel) if has_flags(variable.distribution) else panel


def _with_remark(panel: Panel) -> Panel:
    def draw(axes: Axes) -> None:
        panel.draw(axes)
        axes.set_title(literal(UNCENSORED, letters_across(axes), lines=2), fontsize=10)

    return replace(panel, draw=draw)


def _interval_panel(fit: Fit, table: Array, labels: list[str], x: str, y: str) -> Panel:
    """Each row of `table` has a figure of the data, and then the same of each replicate."""
    draw = partial(_draw_intervals, fit, table[:, 0], table[:, 1:].T, labels, (x, y))
    return Panel(draw, wide=len(labels) > _FEW_VALUES)


def _share_panel(fit: Fit, variable: Random, cells: Array, table: Array) -> Panel:
    strata, _ = stratify(cells, list(columns_read(variable).values()), _MOST_INTERVALS)
    shares = np.array([table[stratum.cells].mean(axis=0) for stratum in strata])
    labels = [", ".join(stratum.labels.values()) or "all" for stratum in strata]
    return _interval_panel(fit, shares, labels, ", ".join(strata[0].labels), f"{variable.name}, as a share")


def _tallied_values(variable: Random, data: Array, replicates: Array) -> Array | None:
    """The values to count, if they are labels, or a few whole numbers that recur in many cells."""
    if not variable.discrete:
        return None
    values = np.union1d(data, replicates)
    if variable.labels is not None:
        counts = np.bincount(np.searchsorted(values, data), minlength=len(values))
        return np.sort(values[np.argsort(-counts, kind="stable")[:_MOST_INTERVALS]])
    if len(data) <= _MOST_INTERVALS or len(values) > _MOST_INTERVALS:
        return None
    return np.arange(values[0], values[-1] + 1) if np.ptp(values) < _MOST_INTERVALS else values


def _tally_panel(fit: Fit, variable: Random, values: Array, table: Array) -> Panel:
    over = variable.over
    labels = [f"{x:g}" for x in values] if over is None else over.labels[values.astype(int)].tolist()
    counts = np.array([np.sum(table == x, axis=0) for x in values], float)
    return _interval_panel(fit, counts, labels, variable.name, "how often")


def _cell_labels(fit: Fit, variable: Random, cells: Array) -> tuple[str, list[str]]:
    """The title of the axis, and each cell's labels. A bare row number is followed by the row's groups."""
    parts: dict[str, list[str]] = {}
    for dim in variable.dims:
        labels = by_cell(dim.labels, (dim,), variable)[cells]
        if not _is_row_number(fit, dim):
            parts[dim.name] = [label if dim.is_text else format_number(label) for label in labels]
            continue
        parts[f"{dim.name} (from 1)"] = [f"{label + 1:g}" for label in labels]
        for node, column in columns_read(variable).items():
            if node.dims == (dim,) and column.over and column.over.is_text:
                parts[column.name] = list(map(column.label, cells))
    return ", ".join(parts), [", ".join(cell) for cell in zip(*parts.values(), strict=True)]


def _is_row_number(fit: Fit, dim: Dim) -> bool:
    """Whether a dim has no labels but its positions, by which no result such as `y[0]` goes either."""
    spec = fit.model.origin
    if not isinstance(spec, Spec) or not np.array_equal(dim.labels, np.arange(len(dim))):
        return False
    named = [spec.document.dims, spec.data, *(table.columns for table in spec.tables.values())]
    in_results = (written_dims(fit, name) for name in fit.figures)
    return not any(dim.name in names for names in named) and not any(dim in dims for dims in in_results)


def _draw_single(fit: Fit, variable: Random, datum: float, replicates: Array, axes: Axes) -> None:
    scale = scale_of(variable, [replicates, np.full(len(replicates), datum)])
    heights = scale.of_draws(replicates)
    scale.draw(axes, heights, color=colour_of(fit.engine), label="replicated")
    place = scale.places[np.searchsorted(scale.points, datum)] if scale.labels else datum
    axes.plot(place, 0, "D", color=INK, markersize=7, clip_on=False, zorder=4, label="observed")
    scale.frame(axes, [heights])
    caption(axes, x=variable.name, y=scale.unit)


def _draw_intervals(
    fit: Fit, data: Array, replicates: Array, labels: list[str], titles: tuple[str, str], axes: Axes
) -> None:
    colour, mass = colour_of(fit.engine), fit.settings.interval
    inner = 0.5 if mass > 0.5 else mass / 2
    draw_with_arviz(
        "plot_ppc_interval",
        axes,
        _groups(data, replicates),
        point_estimate="median",
        ci_kind="eti",
        ci_probs=(inner, mass),
        visuals={
            "trunk": {"color": colour, "alpha": 0.35, "width": 5},
            "twig": {"color": colour, "width": 5},
            "prediction_markers": False,
            "observed_markers": {"color": INK, "marker": "D", "size": 16, "zorder": 4, "label": "observed"},
        },
    )
    axes.plot([], [], color=colour, linewidth=5, label=f"replicated: {inner * 100:g}% and {mass * 100:g}%")
    label_positions(axes, range(len(labels)), labels)
    axes.set_xlim(-0.6, len(labels) - 0.4)
    caption(axes, "", *titles)


def _draw_ecdfs(fit: Fit, name: str, data: Array, replicates: Array, axes: Axes) -> None:
    colour = colour_of(fit.engine)
    visuals = {
        "predictive_dist": {"color": colour, "width": 0.8},
        "observed_dist": {"color": INK, "width": 1.6, "label": "observed"},
        "title": False,
        "remove_axis": False,
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*binary", category=UserWarning)
        groups = _groups(data, replicates)
        draw_with_arviz(
            "plot_ppc_dist", axes, groups, "sample", kind="ecdf", num_samples=len(replicates), visuals=visuals
        )
    axes.plot([], [], color=colour, label="replicated")
    low, high = joined((data.min(), data.max()), bulk(replicates))
    if high > low:
        axes.set_xlim(low - 0.03 * (high - low), high + 0.03 * (high - low))
    caption(axes, x=name, y="share at or below")


def _groups(data: Array, replicates: Array) -> dict[str, xr.Dataset]:
    return {
        "posterior_predictive": dataset(replicates[None], "chain", "draw", "cell"),
        "observed_data": dataset(data, "cell"),
    }
