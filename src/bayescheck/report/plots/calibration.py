"""The ranks of a calibration run, as the difference between their ECDF and a uniform one."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from bayescheck.checks.calibration.outcome import Calibration
from bayescheck.report.plots.canvas import (
    INK,
    PALE,
    Panel,
    Plot,
    caption,
    colour_of,
    figure_of,
    literal,
    say_instead,
    with_verdict,
)
from bayescheck.report.plots.cells import MOST_PANELS


def plot_calibration(calibration: Calibration) -> Plot:
    """The least uniform quantities, each within the band that the verdict uses."""
    if calibration.size:
        worst = calibration.worst_first[:MOST_PANELS]
        panels = [Panel(partial(_draw, calibration, position)) for position in worst]
    else:
        panels = [Panel(partial(say_instead, message="No data set gave ranks."))]
    return figure_of(panels, with_verdict(calibration.model, calibration.verdict))


def _draw(calibration: Calibration, position: int, axes: Axes) -> None:
    points, (lower, upper) = calibration.points, calibration.band
    ecdf = calibration.ecdf[position]
    x = np.concatenate([[0], points, [1]])
    gap, below, above = (np.pad(curve - points, 1) for curve in (ecdf, lower, upper))
    axes.fill_between(x, below, above, color=PALE, linewidth=0, label="band of a right sampler")
    label = f"{literal(calibration.sampler, 24)}, {calibration.size:,} data sets"
    axes.plot(x, gap, color=colour_of(calibration.sampler), label=label)
    if (outside := (gap < below) | (gap > above)).any():
        axes.plot(x[outside], gap[outside], ".", color=INK, markersize=4, label="outside the band")
    axes.set_xlim(0, 1)
    title = ": ".join(filter(None, [calibration.quantities[position], calibration.fault(position)]))
    caption(axes, title, "rank of the true value", "ECDF less uniform")
