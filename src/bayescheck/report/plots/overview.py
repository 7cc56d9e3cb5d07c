"""The one figure that says most about a fit or a check. It leads with what was asked."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from matplotlib.axes import Axes

from bayescheck.checks.outcome import Outcome
from bayescheck.errors import listing
from bayescheck.report.order import asked_first
from bayescheck.report.plots.bayes_rule import bayes_panels
from bayescheck.report.plots.canvas import (
    INK,
    Panel,
    Plot,
    figure_of,
    letters_across,
    literal,
    titled,
    with_verdict,
)
from bayescheck.report.plots.cells import MOST_PANELS, cells_of, first_cells, size_of
from bayescheck.report.plots.chains import trace_panels
from bayescheck.report.plots.comparison import compared_cells, gap_panels, overlay_panels
from bayescheck.report.plots.fitted import fitted_panels
from bayescheck.report.plots.forest import forest_panel
from bayescheck.report.plots.people import is_yes_no_test, people_panel
from bayescheck.report.plots.predictive import predictive_panels
from bayescheck.report.text import answer_text, with_error
from bayescheck.results.fit import Fit

_MOST_COMPARED = 3
_MOST_VARIABLES = 9
_MOST_QUESTIONS = 12


def plot_fit(fit: Fit, show: Sequence[str] = ()) -> Plot:
    title = title_of(fit)
    if fit.posterior.draws.burn_in:  # The plain walk is run to be watched.
        cells = first_cells(fit, fit.posterior.draws.burn_in)[:_MOST_COMPARED]
        rows = zip(cells, bayes_panels(cells), strict=True)
        return figure_of([panel for cell, last in rows for panel in (*trace_panels([cell]), last)], title, 3)
    measured = [variable.name for variable in fit.model.measured] if fit.is_prior and not show else []
    names = [name for name in asked_first(fit, show) if name not in measured]
    drawn = names if show else names[:_MOST_VARIABLES]
    people = [people_panel(fit.model)] if is_yes_no_test(fit.model) and not show else []
    panels = [*_answer_panels(fit), *_variable_panels([fit], drawn, bool(show)), *people]
    panels += predictive_panels(fit) if measured else []
    return figure_of(panels or bayes_panels(first_cells(fit, names)), title, footnote=_others(names, drawn))


def plot_check(outcome: Outcome, show: Sequence[str] = ()) -> Plot:
    """The answers, then the engines overlaid and their gaps: beside that for one number, else beneath."""
    fits = list(outcome.fits.values())
    names = asked_first(fits[0], show)
    leading = names if show else [name for name in names if name in fits[0].roles["derived"]][:_MOST_COMPARED]
    worst = compared_cells(outcome, most=_MOST_COMPARED, among=show)
    leading = [name for name in leading if size_of(fits[0], name) > 1 or all(x.name != name for x in worst)]
    panels = [*_answer_panels(fits[0]), *_variable_panels(fits, leading, bool(show))]
    below = [*overlay_panels(outcome, worst), *gap_panels(outcome, worst)]
    return figure_of(
        [*panels, *(replace(panel, starts_row=place == 0) for place, panel in enumerate(below))],
        with_verdict(fits[0].model, outcome.verdict),
        columns=max(2, len(worst)),
        footnote=_others(names, [*leading, *(cell.name for cell in worst)]),
    )


def plot_against_data(fit: Fit, along: Sequence[str], predictive: bool) -> Plot:
    panels = [*(fitted_panels(fit, along) if along else []), *(predictive_panels(fit) if predictive else [])]
    return figure_of(panels, title_of(fit))


def title_of(fit: Fit) -> str:
    title = titled(fit.model, fit.posterior.reliable)
    return f"{title} (prior only)".strip() if fit.is_prior else title


def _others(names: Sequence[str], drawn: Sequence[str]) -> str:
    others = listing([name for name in names if name not in drawn], 6)
    return others and f"Not shown: {others}. Choose variables with --show."


def _variable_panels(fits: Sequence[Fit], names: Sequence[str], whole: bool) -> list[Panel]:
    """A forest for each plate of numbers, and Bayes' rule for the rest. Panels of one kind keep together."""
    fit = fits[0]
    forests = [name for name in names if size_of(fit, name) > 1 and fit.prepared.reported[name].over is None]
    singles = [name for name in names if name not in forests and name in fit.posterior.draws.values]
    cells = [cell for name in singles for cell in cells_of(fit, name)[:MOST_PANELS]]
    curves = bayes_panels(cells) if cells else []
    plates = [forest_panel(fits, name, whole=whole) for name in forests]
    before = names.index(singles[0]) if singles else 0
    return [*plates[:before], *curves, *plates[before:]]


def _answer_panels(fit: Fit) -> list[Panel]:
    answers = fit.posterior.answers
    lines = [(text, with_error(answer_text(a.value, a.at_most), a.mcse)) for text, a in answers.items()]
    if len(lines) > _MOST_QUESTIONS:
        lines[_MOST_QUESTIONS:] = [(f"{len(lines) - _MOST_QUESTIONS:,} more questions", "see the table")]
    return [Panel(partial(_draw_answers, lines), 0.1 + 0.26 * len(lines), wide=True)] if lines else []


def _draw_answers(lines: Sequence[tuple[str, str]], axes: Axes) -> None:
    axes.set_axis_off()
    axes.set_ylim(len(lines) - 0.5, -0.5)
    room = int(0.7 * letters_across(axes))
    middle = 0.7 if max(len(text) for text, _ in lines) > 0.7 * room else 0.5
    for row, (text, answer) in enumerate(lines):
        axes.text(middle, row, literal(text, room), ha="right", va="center", color=INK, fontsize=10)
        axes.text(middle + 0.02, row, answer, va="center", color=INK, fontsize=11, fontweight="bold")
