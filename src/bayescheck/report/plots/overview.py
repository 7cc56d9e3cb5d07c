"""The one figure that says most about a fit or a check."""

from bayescheck.checks.outcome import Outcome
from bayescheck.report.plots.bayes_rule import bayes_panels
from bayescheck.report.plots.canvas import Panel, Plot, figure_of, titled, with_verdict
from bayescheck.report.plots.cells import MOST_PANELS, choose_cells, first_cells, small_cells
from bayescheck.report.plots.chains import trace_panels
from bayescheck.report.plots.comparison import compared_cells, gap_panels, overlay_panels
from bayescheck.report.plots.forest import forest_panel, large_plates
from bayescheck.report.plots.people import is_yes_no_test, people_panel
from bayescheck.results.fit import Fit

_MOST_COMPARED = 3


def _posterior_panels(fit: Fit) -> list[Panel]:
    """Bayes' rule for each single number, forests for large plates, and people for a test."""
    large = large_plates(fit)
    cells = small_cells(fit)[:MOST_PANELS] if large else choose_cells(fit)
    return [
        *(bayes_panels(cells) if cells else []),
        *(forest_panel([fit], name) for name in large),
        *([people_panel(fit.model)] if is_yes_no_test(fit.model) else []),
    ]


def plot_fit(fit: Fit) -> Plot:
    title = titled(fit.model, fit.posterior.reliable)
    if not fit.posterior.draws.burn_in:
        return figure_of(_posterior_panels(fit), title)
    # The plain walk is run to be watched.
    cells = first_cells(fit, fit.posterior.draws.burn_in)[:_MOST_COMPARED]
    rows = zip(cells, bayes_panels(cells), strict=True)
    return figure_of([panel for cell, last in rows for panel in (*trace_panels([cell]), last)], title, 3)


def plot_check(outcome: Outcome) -> Plot:
    """The engines overlaid, and their gaps: beside that for one number, and beneath it for several."""
    cells = compared_cells(outcome, most=_MOST_COMPARED)
    panels = [*overlay_panels(outcome, cells), *gap_panels(outcome, cells)]
    return figure_of(panels, with_verdict(cells[0].fit.model, outcome.verdict), columns=max(2, len(cells)))
