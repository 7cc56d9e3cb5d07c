"""The cells of a plate, each as an interval."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from bayescheck.errors import BadInput
from bayescheck.report.plots.arviz_axes import dataset, draw_with_arviz
from bayescheck.report.plots.canvas import Panel, caption, colour_of, literal
from bayescheck.report.plots.cells import LARGEST_PLATE_IN_PANELS, cells_of, in_fits, leading_names, size_of
from bayescheck.results.fit import Fit

_MOST_NAMED_ROWS = 40
_MOST_RANKED_CELLS = 1_000


def plates(fit: Fit) -> list[str]:
    """The variables of many cells that hold numbers."""
    reported = fit.prepared.reported
    return [name for name in leading_names(fit) if size_of(fit, name) > 1 and reported[name].over is None]


def large_plates(fit: Fit) -> list[str]:
    """The first two plates that lie along an unknown's dims and have too many cells for a panel each."""
    large = [name for name in plates(fit) if size_of(fit, name) > LARGEST_PLATE_IN_PANELS]
    shapes = {variable.dims for variable in fit.prepared.unknowns or fit.prepared.predicted}
    return [name for name in large if fit.prepared.reported[name].dims in shapes][:2]


def forest_panel(fits: Sequence[Fit], name: str) -> Panel:
    """ArviZ's forest plot, or where the cells are too many to name, the cells in order of their medians."""
    first = cells_of(fits[0], name)[0]
    if first.variable.over is not None:
        raise BadInput(f"`{name}` holds labels, which have no intervals.", hint="Plot its posterior instead.")
    fits = [cell.fit for cell in in_fits([first], fits)]
    if first.size > _MOST_NAMED_ROWS:
        return Panel(partial(_draw_ranked, fits, name), 3.2, wide=True)
    return Panel(partial(_draw_forest, fits, name), 0.9 + first.size * (0.15 + 0.06 * len(fits)), wide=True)


def _draw_forest(fits: Sequence[Fit], name: str, axes: Axes) -> None:
    cells, mass = cells_of(fits[0], name), fits[0].settings.interval
    rows, inner = np.arange(len(cells)), 0.5 if mass > 0.5 else mass / 2
    for place, fit in enumerate(fits):
        draws, colour = fit.posterior.draws.values[name].reshape(len(cells), 1, -1), colour_of(fit.engine)
        draw_with_arviz(
            "plot_forest",
            axes,
            {"posterior": dataset(draws.astype(float), "cell", "chain", "draw")},
            "cell",
            {"y": (rows + 0.7 / len(fits) * (place - (len(fits) - 1) / 2)).tolist()},
            combined=True,
            labels=[],
            point_estimate="median",
            ci_kind="eti",
            ci_probs=(inner, mass),
            visuals={
                "twig": {"color": colour, "width": 1},
                "trunk": {"color": colour, "width": 2.5},
                "point_estimate": {"color": colour, "size": 22 if len(fits) == 1 else 12},
                "ticklabels": False,
                "remove_axis": False,
            },
        )
        _name_engine(axes, fits, fit)
    labels = [cell.key.removeprefix(f"{name}[").removesuffix("]") for cell in cells]
    axes.set_yticks(rows, [literal(label, 30) for label in labels])
    axes.set_ylim(len(cells) - 0.4, -0.6)
    axes.grid(axis="x", alpha=0.3)
    caption(axes, x=f"{name}: median, {inner * 100:g}% and {mass * 100:g}% intervals")


def _draw_ranked(fits: Sequence[Fit], name: str, axes: Axes) -> None:
    reference, mass = fits[0].figures[name], fits[0].settings.interval
    by = "mean" if fits[0].prepared.reported[name].integer else "median"
    order = np.argsort(reference.columns[by])
    ranks = np.unique(np.linspace(0, len(order) - 1, _MOST_RANKED_CELLS).round().astype(int))
    shown, x = order[ranks], ranks + 1
    for place, fit in enumerate(fits):
        columns, colour = fit.figures[name].columns, colour_of(fit.engine)
        lower, upper = columns["lower"][shown], columns["upper"][shown]
        if place == 0:
            width = min(2.5, 350 / len(x))
            axes.vlines(x, lower, upper, color=colour, alpha=0.35, linewidth=width, rasterized=True)
        else:
            ends = np.append(lower, upper)
            axes.plot(np.tile(x, 2), ends, ".", markersize=1.5, color=colour, rasterized=True)
        axes.plot(x, columns[by][shown], ".", markersize=2 if place else 4, color=colour, rasterized=True)
        _name_engine(axes, fits, fit)
    axes.margins(x=0.01)
    first, last = reference.keys[order[0]], reference.keys[order[-1]]
    title = f"{name}: {by} and {mass * 100:g}% interval of {len(order):,} cells"
    caption(axes, title, f"in order of the {by}, from {first} to {last}")


def _name_engine(axes: Axes, fits: Sequence[Fit], fit: Fit) -> None:
    if len(fits) > 1:
        axes.plot([], [], color=colour_of(fit.engine), label=fit.engine)
