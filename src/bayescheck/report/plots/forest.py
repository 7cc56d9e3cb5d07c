"""The cells of a plate on one axis, each as an interval or, if it is yes or no, as a probability."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayescheck.errors import BadInput
from bayescheck.graph import Array
from bayescheck.report.order import MOST_NAMED_CELLS, asked_first, is_yes_no, shown_figures, written_dims
from bayescheck.report.plots.canvas import GREY, Panel, as_positions, caption, colour_of, literal
from bayescheck.report.plots.cells import size_of
from bayescheck.results.fit import Fit

_MOST_MARKS = 1_000
_MOST_NAMED_IF_ASKED = 200


def plates(fit: Fit) -> list[str]:
    """The variables of many cells that hold numbers."""
    reported = fit.prepared.reported
    return [name for name in asked_first(fit) if size_of(fit, name) > 1 and reported[name].over is None]


def forest_panel(fits: Sequence[Fit], name: str, *, whole: bool = False) -> Panel:
    """A row for each cell. Too many to name lie along their numbers or dates, or else in order of size."""
    if fits[0].prepared.reported[name].over is not None:
        raise BadInput(f"`{name}` holds labels, which have no intervals.", hint="Plot its posterior instead.")
    dims, size = fits[0].prepared.reported[name].dims, len(shown_figures(fits[0], name).keys)
    fits = [fit for fit in fits if name in fit.figures and size_of(fit, name) == size_of(fits[0], name)]
    positions = as_positions(dims[0]) if len(dims) == 1 else None
    if size > (_MOST_NAMED_IF_ASKED if whole and positions is None else MOST_NAMED_CELLS):
        return Panel(partial(_draw_many, fits, name, positions), 3.0, wide=True)
    return Panel(partial(_draw_rows, fits, name), 0.8 + size * (0.15 + 0.06 * len(fits)), wide=True)


def _marks(fit: Fit, name: str) -> tuple[str, Array, Array, Array]:
    """What is drawn, and each cell's point with the ends of its line."""
    columns = shown_figures(fit, name).columns
    if is_yes_no(fit, name):
        return "probability", columns["mean"], np.zeros(len(columns["mean"])), columns["mean"]
    kind = "shortest_" * fit.settings.shortest
    words = f"median and {fit.settings.interval * 100:g}% interval"
    return words, columns["median"], columns[f"{kind}lower"], columns[f"{kind}upper"]


def _draw_rows(fits: Sequence[Fit], name: str, axes: Axes) -> None:
    labels = [key.removeprefix(f"{name}[").removesuffix("]") for key in shown_figures(fits[0], name).keys]
    rows = np.arange(len(labels))
    for place, fit in enumerate(fits):
        words, point, lower, upper = _marks(fit, name)
        y, colour = rows + 0.7 / len(fits) * (place - (len(fits) - 1) / 2), colour_of(fit.engine)
        axes.plot([lower, upper], [y, y], color=colour, linewidth=1.6, solid_capstyle="butt")
        label = fit.engine if len(fits) > 1 else None
        axes.plot(point, y, "o", color=colour, markersize=5.5 if len(fits) == 1 else 3.5, label=label)
    if axes.get_xlim()[0] < 0 < axes.get_xlim()[1]:
        axes.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    axes.set_yticks(rows, [literal(label, 30) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.grid(axis="x", alpha=0.3)
    caption(axes, f"{name}: {words}")


def _draw_many(fits: Sequence[Fit], name: str, positions: Array | None, axes: Axes) -> None:
    words, point, _, _ = _marks(fits[0], name)
    order = np.argsort(point if positions is None else positions, kind="stable")
    ranks = np.unique(np.linspace(0, len(order) - 1, _MOST_MARKS).round().astype(int))
    shown = order[ranks]
    x = ranks + 1 if positions is None else positions[shown]
    for place, fit in enumerate(fits):
        point, lower, upper = (column[shown] for column in _marks(fit, name)[1:])
        style: dict[str, Any] = {"color": colour_of(fit.engine), "rasterized": True}
        if place == 0:
            axes.vlines(x, lower, upper, alpha=0.35, linewidth=min(2.5, 350 / len(x)), **style)
        else:
            axes.plot(np.tile(x, 2), np.append(lower, upper), ".", markersize=1.5, **style)
        label = fit.engine if len(fits) > 1 else None
        axes.plot(x, point, ".", markersize=2 if place else 4, label=label, **style)
    axes.margins(x=0.01)
    keys, dim = shown_figures(fits[0], name).keys, written_dims(fits[0], name)[0]
    along = f"in order, from {keys[order[0]]} to {keys[order[-1]]}" if positions is None else dim.name
    caption(axes, f"{name}: {words} of {len(order):,} cells", along)
