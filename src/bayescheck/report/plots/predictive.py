"""The data against replicates of it, drawn from the posterior or the prior."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayescheck.distributions.censored import has_flags
from bayescheck.errors import BadInput, did_you_mean, listing
from bayescheck.graph import Array, cell_count
from bayescheck.model import Random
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
from bayescheck.results.figures import cell_keys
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
    return [_with_remark(_panel(fit, v, replicates[v.name]), v) for v in variables]


def _with_remark(panel: Panel, variable: Random) -> Panel:
    def draw(axes: Axes) -> None:
        panel.draw(axes)
        axes.set_title(literal(UNCENSORED, letters_across(axes), lines=2), fontsize=10)

    return replace(panel, draw=draw) if has_flags(variable.distribution) else panel


def _panel(fit: Fit, variable: Random, replicates: Array) -> Panel:
    assert variable.observed is not None
    is_present = ~np.isnan(variable.observed.ravel())
    data = variable.observed.ravel()[is_present]
    replicates = replicates.reshape(len(is_present), -1)[is_present].T  # (replicates, cells)
    if len(data) == 1:
        return Panel(partial(_draw_single, fit, variable, data[0], replicates[:, 0]))
    is_choice = variable.family.binary or variable.labels is not None
    values = np.unique(np.append(data, replicates[:_ECDFS])) if variable.discrete else None
    if values is not None and (is_choice or (len(data) > _MOST_INTERVALS and len(values) <= _MOST_INTERVALS)):
        values = np.sort(values[np.argsort([-np.sum(data == value) for value in values])[:_MOST_INTERVALS]])
        if not is_choice and np.ptp(values) < _MOST_INTERVALS:
            values = np.arange(values[0], values[-1] + 1)
        over = variable.over
        labels = [f"{x:g}" for x in values] if over is None else over.labels[values.astype(int)].tolist()
        counts = np.array([np.sum(np.vstack([data, replicates]) == x, axis=1) for x in values], float).T
        draw = partial(_draw_intervals, fit, counts[0], counts[1:], labels, (variable.name, "how often"))
    elif len(data) <= _MOST_INTERVALS:
        keys = np.array(cell_keys("", variable.dims))[is_present]
        labels, along = [key[1:-1] for key in keys], ", ".join(dim.name for dim in variable.dims)
        draw = partial(_draw_intervals, fit, data, replicates, labels, (along, variable.name))
    else:
        return Panel(partial(_draw_ecdfs, fit, variable.name, data, replicates[:_ECDFS]))
    return Panel(draw, wide=len(labels) > _FEW_VALUES)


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
