"""Unknowns two at a time, to show how they depend on each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from bayescheck.errors import BadInput
from bayescheck.graph import Array
from bayescheck.report.plots.arviz_axes import quiet_arviz
from bayescheck.report.plots.canvas import Plot, add_title, colour_of, literal, name_labels, tidy
from bayescheck.report.plots.cells import Cell, first_cells, leading_names, size_of
from bayescheck.report.plots.scales import bulk
from bayescheck.results.fit import Fit

MOST_PAIRED = 5
_MOST_POINTS = 4_000


def paired_cells(fit: Fit) -> list[Cell]:
    """The first few cells of the unknowns, single numbers before plates."""
    names = [name for name in leading_names(fit) if name in fit.roles["unknown"]] or leading_names(fit)
    return first_cells(fit, sorted(names, key=lambda name: size_of(fit, name)))[: MOST_PAIRED - 1]


def plot_pairs(cells: Sequence[Cell], title: str = "") -> Figure:
    """ArviZ's pair plot of the draws. Whole numbers are jittered, so that their share can be seen."""
    from matplotlib import pyplot

    if not 2 <= len(cells) <= MOST_PAIRED:
        raise BadInput(f"a pair plot takes from 2 to {MOST_PAIRED} numbers, and this has {len(cells)}.")
    rng, side = cells[0].fit.settings.rng("jitter"), len(cells) - 1
    series = [_thinned(cell, rng) for cell in cells]
    tree = xr.DataTree.from_dict(
        {"posterior": xr.Dataset({f"x{i}": (("chain", "draw"), x[None]) for i, x in enumerate(series)})}
    )
    dots = {"color": colour_of(cells[0].fit.engine), "size": 7 / side, "alpha": 0.3, "rasterized": True}
    size = max(5.0, 1 + 2.1 * side)
    with quiet_arviz() as arviz, pyplot.ioff():
        matrix = arviz.plot_pair(
            tree,
            backend="matplotlib",
            marginal=False,
            visuals={"scatter": dots, "xlabel": False, "ylabel": False, "remove_axis": False},
            figure_kwargs={"FigureClass": Plot, "figsize": (size + 1, size), "layout": "constrained"},
        )
    figure, grid = matrix.viz["figure"].item(), matrix.viz["plot"].values
    pyplot.close(figure)
    # Without marginals, ArviZ's first row and last column are empty.
    places = figure.add_gridspec(side, side)
    for (row, column), axes in np.ndenumerate(grid):
        if column >= row:
            axes.remove()
            continue
        axes.set_subplotspec(places[row - 1, column])
        _frame(axes.xaxis, cells[column], series[column], is_named=row == side)
        _frame(axes.yaxis, cells[row], series[row], is_named=column == 0)
        tidy(axes)
    add_title(figure, title)
    return figure


def _thinned(cell: Cell, rng: np.random.Generator) -> Array:
    draws = cell.draws[:: -(-len(cell.draws) // _MOST_POINTS)]
    is_whole = cell.variable.integer or cell.variable.over is not None
    return draws + rng.uniform(-0.3, 0.3, len(draws)) if is_whole else draws


def _frame(axis: Any, cell: Cell, draws: Array, is_named: bool) -> None:
    low, high = bulk(draws)
    margin = 0.05 * (high - low) or 0.5
    axis.axes.set(**{f"{axis.axis_name}lim": (low - margin, high + margin)})
    if (over := cell.variable.over) is not None:
        name_labels(axis, over, cell.draws)
        axis.set_tick_params(labelrotation=90 if axis.axis_name == "x" and len(over) > 2 else 0)
    elif cell.variable.integer:
        axis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    axis.set_label_text(literal(cell.key, 24, lines=2) if is_named else "")
