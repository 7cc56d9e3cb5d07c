"""Belief as it moves: batch by batch in an update, or along the values of a sweep."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from bayescheck.graph import Array
from bayescheck.report.analysis import is_binary
from bayescheck.report.plots.canvas import (
    GREY,
    Panel,
    Plot,
    caption,
    colour_of,
    figure_of,
    label_positions,
    literal,
    shade_of,
    titled,
)
from bayescheck.report.plots.cells import MOST_PANELS, Cell, cells_of, in_fits
from bayescheck.report.plots.scales import bulk, scale_for
from bayescheck.workflow.series import Series
from bayescheck.workflow.sweeping import Sweep
from bayescheck.workflow.tidy import Entry
from bayescheck.workflow.updating import Update

_MOST_CURVES = 5
_MOST_TICKS = 12
_MOST_MARKED = 30
_MOST_WITH_CURVES = 2


@dataclass(frozen=True)
class _StageAxis:
    """The x axis of a series."""

    series: Series
    x: Array
    frame: Callable[[Axes], None]
    title: str
    is_ordered: bool = True

    def draw(self, axes: Axes, y: Array, lower: Array, upper: Array, labels: tuple[str, str]) -> None:
        """A line within a band, or for unordered values a dot on a bar. The marks show each fit's engine."""
        stages, order = self.series.stages, np.argsort(self.x)
        x, colour = self.x[order], colour_of(stages[-1].fit.engine)
        if self.is_ordered:
            axes.plot(x, y[order], color=colour, label=labels[0])
        if np.any(upper > lower):
            spread, width = (axes.fill_between, 0) if self.is_ordered else (axes.vlines, 5)
            spread(x, lower[order], upper[order], linewidth=width, color=colour, alpha=0.2, label=labels[1])
        engines = np.array([stage.fit.engine for stage in stages])
        is_mixed = len(set(engines)) > 1
        if is_mixed or len(x) <= _MOST_MARKED or not self.is_ordered:
            for engine in dict.fromkeys(engines.tolist()):
                name = engine if is_mixed else None if self.is_ordered else labels[0]
                at, size = engines == engine, 3.5 if self.is_ordered else 7
                axes.plot(self.x[at], y[at], "o", markersize=size, color=colour_of(engine), label=name)
        doubted = np.array([not stage.fit.posterior.reliable for stage in stages])
        if doubted.any():
            axes.plot(self.x[doubted], y[doubted], "x", markersize=8, color="red", label="unreliable")
        self.frame(axes)


def plot_update(update: Update) -> Plot:
    labels = [stage.label for stage in update.stages]

    def frame(axes: Axes) -> None:
        named = _spread(len(labels), _MOST_TICKS)
        label_positions(axes, [update.steps[i] for i in named], [labels[i] for i in named])

    # Batches such as "day 2026-03-01 to 2026-03-07" go by their ends, beneath the name that they share.
    name = labels[-1].partition(" ")[0]
    is_shared = len(labels) > 2 and all(label.startswith(f"{name} ") for label in labels[1:])
    if is_shared:
        labels = [label.removeprefix(f"{name} ").rpartition(" to ")[2] for label in labels]
    axis = _StageAxis(update, np.array(update.steps, float), frame, f"up to {name}" if is_shared else "")
    keys, last = _followed(update), update.stages[-1].fit
    cells = {cell.key: cell for name in last.posterior.draws.values for cell in cells_of(last, name)}
    panels = []
    for key in keys if len(keys) <= _MOST_WITH_CURVES else ():
        if key in cells and not is_binary(update, key):
            panels.append(Panel(partial(_draw_curves, update, cells[key])))
        panels.append(_figure_panel(axis, key))
    panels = panels or [_figure_panel(axis, key) for key in keys]
    panels = [*panels[: MOST_PANELS - 1], *_answer_panels(axis, keys)][:MOST_PANELS]
    columns = 2 if len(panels) > 3 and len(keys) <= _MOST_WITH_CURVES else None
    return figure_of(panels, titled(update.model, update.reliable), columns)


def plot_sweep(sweep: Sweep) -> Plot:
    is_ordered = not isinstance(sweep.values[0], str)
    x = np.array(sweep.values if is_ordered else range(len(sweep.values)), float)

    def frame(axes: Axes) -> None:
        if not is_ordered:
            named = _spread(len(x), _MOST_TICKS)
            label_positions(axes, x[named].tolist(), [sweep.values[i] for i in named])
            axes.set_xlim(-0.5, len(x) - 0.5)
        elif sweep.log:
            axes.set_xscale("log")
            subs = (1, 2, 5) if x.max() < 100 * x.min() else (1,)
            axes.xaxis.set_major_locator(LogLocator(subs=subs, numticks=6))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter(NullFormatter())

    axis, keys = _StageAxis(sweep, x, frame, sweep.name, is_ordered), _followed(sweep)
    panels = [*_answer_panels(axis, keys), *(_figure_panel(axis, key) for key in keys)]
    return figure_of(panels[:MOST_PANELS], titled(sweep.model, sweep.reliable))


def _spread(count: int, most: int) -> list[int]:
    """At most `most` of `count` positions, evenly apart, the first and the last among them."""
    step = max(1, -(-(count - 1) // (most - 1)))
    return [*range(0, count - 1 - step // 2, step), count - 1]


def _followed(series: Series) -> list[str]:
    """The keys of the numeric cells, unknowns first. Predictions count only where there is nothing else."""
    last = series.stages[-1]
    by_role = {
        role: [key for key in last.variables if key.partition("[")[0] in names]
        for role, names in last.fit.roles.items()
    }
    return [*by_role["unknown"], *by_role["derived"]] or by_role["predicted"]


def _column(entries: Sequence[Entry], name: str) -> Array:
    return np.array([entry.get(name) for entry in entries], dtype=float)


def _figure_panel(axis: _StageAxis, key: str) -> Panel:
    entries = [stage.variables.get(key, {}) for stage in axis.series.stages]
    if is_binary(axis.series, key):
        return Panel(partial(_draw_answer, axis, f"P({key})", entries))
    return Panel(partial(_draw_figures, axis, key, entries))


def _answer_panels(axis: _StageAxis, keys: Sequence[str]) -> list[Panel]:
    """A panel for each question, but for those that only repeat a yes-or-no variable's own panel."""
    stages, asked = axis.series.stages, [question.text for question in axis.series.model.questions]
    binary = [key for key in keys if is_binary(axis.series, key)]
    repeats = {text for key in binary for text in (f"P({key})", f"P({key} == 1)")}
    answers = stages[-1].answers
    # Of the labels' probabilities, the highest come first.
    texts = sorted(
        answers, key=lambda text: (text not in asked, 0 if text in asked else -(answers[text]["mean"] or 0))
    )
    return [
        Panel(partial(_draw_answer, axis, text, [stage.answers.get(text, {}) for stage in stages]))
        for text in texts
        if text not in repeats
    ]


def _draw_figures(axis: _StageAxis, key: str, entries: Sequence[Entry], axes: Axes) -> None:
    median, lower, upper = (_column(entries, name) for name in ("median", "lower", "upper"))
    axis.draw(axes, median, lower, upper, ("median", f"{axis.series.settings.interval * 100:g}% interval"))
    widths = upper - lower
    if isinstance(axis.series, Update) and len(widths) > 2 and widths[0] > 10 * widths[1:].max() > 0:
        # A vague prior would flatten all that follows it.
        axes.set_ylim(lower[1:].min() - 0.3 * widths[1:].max(), upper[1:].max() + 0.3 * widths[1:].max())
    caption(axes, key, axis.title)


def _draw_answer(axis: _StageAxis, text: str, entries: Sequence[Entry], axes: Axes) -> None:
    value, error = _column(entries, "mean"), 2 * np.nan_to_num(_column(entries, "mcse"))
    axis.draw(axes, value, value - error, value + error, ("", ""))
    if text.startswith("P") and np.ptp(np.nan_to_num(value)) > 0.1:
        axes.set_ylim(-0.03, 1.03)
    caption(axes, text, axis.title)


def _draw_curves(update: Update, last: Cell, axes: Axes) -> None:
    stages = [update.stages[i] for i in _spread(len(update.stages), _MOST_CURVES)]
    shown = [(stage.label, cell) for stage in stages for cell in in_fits([last], [stage.fit])]
    scale = scale_for([last], [bulk(cell.draws) for _, cell in reversed(shown)], room=12)
    series = []
    for place, (label, cell) in enumerate(shown):
        paleness = 0.75 * (1 - place / max(len(shown) - 1, 1))
        colour = GREY if label == "prior" else shade_of(last.fit.engine, paleness)
        name = label if cell.fit is update.stages[0].fit and not update.steps[0] else f"after {label}"
        series.append(scale.of_cell(cell))
        scale.draw(axes, series[-1], (place, len(shown)), color=colour, label=literal(name, 28))
    scale.frame(axes, series)
    axes.set_ylim(top=axes.get_ylim()[1] * 1.5)
    axes.legend(frameon=False, fontsize=7.5, loc="best", labelspacing=0.3, handlelength=1.2)
    caption(axes, last.form, last.key, scale.unit)
