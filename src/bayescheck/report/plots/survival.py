"""Censored times as Kaplan-Meier curves, against those of their replicates."""

from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from bayescheck.distributions.censored import Censored
from bayescheck.distributions.wrappers import Truncated
from bayescheck.graph import Array, Constant, Expression, flattened, variables_in
from bayescheck.model import Model, Random
from bayescheck.numeric.evaluate import evaluate
from bayescheck.report.plots.canvas import GREY, Panel, caption, curve_colours, name_curves
from bayescheck.report.plots.strata import Stratum, columns_read, stratify
from bayescheck.results.fit import Fit

_MOST_REPLICATES = 500
_POINTS = 200
_MOST_TICKS = 200


def survival_panel(fit: Fit, variable: Random, replicates: Array) -> Panel | None:
    """None unless it is a time that is censored only on the right. `replicates` is (cells, draws)."""
    distribution, model = variable.distribution, fit.model
    if not isinstance(distribution, Censored) or variable.node.span[0] < 0:
        return None
    if variable.discrete and not distribution.has_flags:  # A capped count is better shown as it is.
        return None
    data = np.asarray(variable.observed).ravel()
    cells = np.flatnonzero(~np.isnan(data))
    is_left, is_right = (_known(model, variable, side) for side in distribution.sides(variable.value))
    if is_left is None or is_right is None or is_left[cells].any() or not is_right[cells].any():
        return None
    times = np.vstack([data, replicates[:, :_MOST_REPLICATES].T])
    is_censored = np.zeros(times.shape, bool)
    if distribution.has_flags:
        is_censored[0] = is_right
    else:
        is_censored = times == _known(model, variable, distribution.limits[1])
    lifetime, start = distribution.inner[0], None
    if isinstance(lifetime, Truncated):
        lifetime, start = lifetime.inner[0], lifetime.arguments.get("lower")
    entries = _known(model, variable, Constant(0) if start is None else start)
    if entries is None:
        return None
    strata, _ = stratify(cells, list(columns_read(replace(variable, distribution=lifetime)).values()))
    return Panel(partial(_draw, fit, variable.name, strata, times, is_censored, entries), 3.6, wide=True)


def _known(model: Model, variable: Random, expression: Expression) -> Array | None:
    """Its value in each cell, if the data fixes it."""
    data = {v.name: np.asarray(v.observed)[..., None] for v in model.observed}
    if not data.keys() >= set(variables_in(expression)):
        return None
    return flattened(evaluate(expression, data, variable.dims), variable.dims)[:, 0]


def kaplan_meier(times: Array, is_censored: Array, entries: Array, at: Array) -> Array:
    """The estimated share that lasts beyond each of `at`. A cell is at risk from its entry to its time."""
    ends, events = np.unique(times[~is_censored], return_counts=True)
    at_risk = np.searchsorted(np.sort(entries), ends, side="right") - np.searchsorted(np.sort(times), ends)
    return np.append(1, np.cumprod(1 - events / at_risk))[np.searchsorted(ends, at, side="right")]


def _draw(
    fit: Fit, name: str, strata: list[Stratum], times: Array, is_censored: Array, entries: Array, axes: Axes
) -> None:
    """The first row of `times` is the data, and the others are replicates."""
    mass, colours = fit.settings.interval, curve_colours(fit.engine, len(strata))
    grid, levels = np.linspace(0, np.nanmax(times[0]), _POINTS), [(1 - mass) / 2, (1 + mass) / 2]
    for own, colour in zip((stratum.cells for stratum in strata), colours, strict=True):
        curves = [
            partial(kaplan_meier, x[own], flags[own], entries[own])
            for x, flags in zip(times, is_censored, strict=True)
        ]
        lower, upper = np.quantile([curve(grid) for curve in curves[1:]], levels, axis=0)
        axes.fill_between(grid, lower, upper, step="post", color=colour, alpha=0.18, linewidth=0)
        steps, lost = np.union1d(0, times[0, own]), np.unique(times[0, own][is_censored[0, own]])
        axes.step(steps, curves[0](steps), where="post", color=colour, linewidth=1.6)
        if len(lost) <= _MOST_TICKS:
            axes.plot(lost, curves[0](lost), "|", color=colour)
    key = colours[0] if len(strata) == 1 else GREY
    axes.plot([], [], color=key, label="observed (Kaplan-Meier)")
    axes.plot([], [], "|", color=key, label="censored")
    axes.fill_between([], [], color=key, alpha=0.18, linewidth=0, label=f"{mass * 100:g}% of replicates")
    name_curves(axes, strata, colours)
    axes.set(xlim=(0, None), ylim=(0, 1.03))
    caption(axes, x=name, y="share surviving")
