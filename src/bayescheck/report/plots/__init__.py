"""Figures of fits and checks. A panel draws on one axes, and a figure is a list of panels."""

from bayescheck.report.plots.calibration import plot_calibration
from bayescheck.report.plots.overview import plot_check, plot_fit
from bayescheck.report.plots.series import plot_sweep, plot_update

__all__ = [
    "plot_calibration",
    "plot_check",
    "plot_fit",
    "plot_sweep",
    "plot_update",
]
