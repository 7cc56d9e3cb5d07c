"""Colours, the user's words, and the layout of panels."""

import io
import itertools
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex, to_rgb
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from bayescheck.graph import Array, Dim
from bayescheck.model import Model
from bayescheck.report.text import escaped

# From Okabe and Ito's palette, which stays distinct with the common kinds of colour blindness.
_ENGINE_COLOURS = {"exact": "#0072b2", "grid": "#009e73", "metropolis": "#e69f00", "pymc": "#cc79a7"}
_FOREIGN_COLOUR = "#d55e00"
INK, GREY, PALE = "#222222", "#8c8c8c", "#dddddd"

_WIDTH_FOR_COLUMNS = {1: 7.0, 2: 9.0, 3: 10.5}
_LETTERS_PER_INCH = 11
_MOST_DIGITS = 7
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d:\d\d(:\d\d)?)?)?")


def colour_of(engine: str) -> str:
    return _ENGINE_COLOURS.get(engine, _FOREIGN_COLOUR)


def curve_colours(engine: str, count: int) -> list[str]:
    return [colour_of(engine)] if count == 1 else [f"C{place}" for place in range(count)]


def shade_of(engine: str, step: float) -> str:
    """The engine's colour, from black at a `step` of -1 to white at 1."""
    base = np.array(to_rgb(colour_of(engine)))
    return to_hex(base + step * (1 - base if step > 0 else base))


def literal(text: object, width: int = 40, lines: int = 1) -> str:
    """The user's words as matplotlib must be given them, in at most `lines` lines of `width` letters."""
    rows = textwrap.wrap(escaped(text).strip(), width, drop_whitespace=False)
    if len(rows) > lines:
        # Labels that are too long tend to differ at their ends.
        rest = "".join(rows[lines - 1 :])
        rows[lines - 1 :] = [f"{rest[: width // 2]}…{rest[-(width // 2 - 1) :]}"]
    return "\n".join(row.strip() for row in rows).replace("$", r"\$")


class Plot(Figure):
    """A figure that pyplot does not hold, so that a notebook shows it once: as the value of a cell."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """Letters that the usual font lacks come from any that has them. In SVG, the viewer supplies them."""
        for text in self.findobj(Text):
            if not text.get_text().isascii():
                families = [*text.get_fontfamily(), *_fonts_for(text.get_text())]
                text.set_fontfamily(list(dict.fromkeys(families)))
        with warnings.catch_warnings(), rc_context({"svg.fonttype": "none"}):
            warnings.filterwarnings(
                "ignore", "Glyph .* missing from font|Matplotlib currently does not support"
            )
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def _fonts_for(text: str) -> list[str]:
    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    lacking = (code for code in map(ord, text) if chr(code).isprintable() and not usual.get_char_index(code))
    return [name for name in map(_font_with, lacking) if name]


@cache
def _font_with(code: int) -> str | None:
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name):
        if (font.style, font.weight) == ("normal", 400) and "Last Resort" not in font.name:
            with suppress(OSError, RuntimeError):  # matplotlib's list of fonts outlives their files.
                if font_manager.get_font(font.fname).get_char_index(code):
                    return font.name
    return None


@dataclass(frozen=True)
class Panel:
    draw: Callable[[Axes], object]
    height: float = 2.7
    wide: bool = False
    """Whether it needs a row to itself."""
    starts_row: bool = False


def figure_of(
    panels: Sequence[Panel], title: str = "", columns: int | None = None, footnote: str = ""
) -> Plot:
    """The panels in rows, under the title and above one legend and the footnote."""
    runs: list[list[Panel]] = []
    for panel in panels:
        if not runs or panel.wide or panel.starts_row or runs[-1][0].wide:
            runs.append([])
        runs[-1].append(panel)
    narrow = max(map(len, runs), default=0)
    columns = min(columns or (2 if narrow == 4 else max(narrow, 1)), max(_WIDTH_FOR_COLUMNS))
    rows = [row for run in runs for row in itertools.batched(run, columns)]
    heights = [max(panel.height for panel in row) for row in rows]
    figure = Plot(layout="constrained")
    figure.set_figwidth(_WIDTH_FOR_COLUMNS[columns])
    grid = figure.add_gridspec(len(rows), 1)
    for index, row in enumerate(rows):
        strip = figure.add_subfigure(grid[index])
        for place, panel in enumerate(row, start=1):
            axes = strip.add_subplot(1, 1 if panel.wide else columns, place)
            panel.draw(axes)
            tidy(axes)
        heights[index] += max(map(_depth_of_turned_labels, strip.axes))
    grid.set_height_ratios(heights)
    figure.set_figheight(max(sum(heights), 3.2) + 0.8)
    add_title(figure, title)
    _add_legend(figure)
    if footnote:
        width = int(_LETTERS_PER_INCH * figure.get_figwidth())
        figure.supxlabel(literal(footnote, width, lines=2), fontsize=9, color=GREY)
    return figure


def _depth_of_turned_labels(axes: Axes) -> float:
    """How many inches the rotated labels of the x axis reach down."""
    depths = (len(x.get_text()) * math.sin(math.radians(x.get_rotation())) for x in axes.get_xticklabels())
    return 0.8 * max(depths, default=0) / _LETTERS_PER_INCH


def tidy(axes: Axes) -> None:
    """Finish an axes: write its numbers in full where they fit, and no more of them than fit."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    for axis in (axes.xaxis, axes.yaxis):
        locator, formatter = axis.get_major_locator(), axis.get_major_formatter()
        if isinstance(locator, AutoDateLocator):
            locator = AutoDateLocator(minticks=3, maxticks=max(6, letters_across(axes) // 8))
            axis.set_major_locator(locator)
            axis.set_major_formatter(ConciseDateFormatter(locator))
        if not isinstance(locator, MaxNLocator) or not isinstance(formatter, ScalarFormatter):
            continue
        low, high = sorted(axis.get_view_interval())
        largest = max(abs(low), abs(high))
        letters = 1 + max(1, math.log10(largest) + 1) + max(0, 2 - math.log10(high - low))
        is_long = math.log10(largest / (high - low)) > _MOST_DIGITS
        formatter.set_useOffset(is_long)
        if axis is axes.xaxis:
            locator.set_params(nbins=max(2, min(8, int(letters_across(axes) / (min(letters, 12) + 1)))))
            if is_long:  # The offset is written at the right.
                axes.set_xlabel(axes.get_xlabel(), loc="left")
        else:
            locator.set_params(nbins=6)
        locator.set_params(steps=[1, 2, 5, 10])


def titled(model: Model, is_reliable: bool) -> str:
    """A picture travels without the warning that came with its fit, so the title carries that."""
    return model.title if is_reliable else f"UNRELIABLE: {model.title}".removesuffix(": ")


def with_verdict(model: Model, verdict: str) -> str:
    return f"{model.title} (verdict: {verdict})" if model.title else f"Verdict: {verdict}"


def add_title(figure: Figure, title: str) -> None:
    if title:
        width = int(0.85 * _LETTERS_PER_INCH * figure.get_figwidth())
        figure.suptitle(literal(title, width, lines=3), fontsize=12, fontweight="bold")


def _add_legend(figure: Figure) -> None:
    """One entry for each label, beneath the last row that has any. A panel may keep a legend of its own."""
    entries, strip = {}, None
    for axes in (axes for axes in figure.axes if axes.get_legend() is None):
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            entries[label], strip = handle, axes.get_figure(root=False)
    if strip is not None:
        length = sum(0.8 * len(label) + 6 for label in entries)
        rows = math.ceil(length / (_LETTERS_PER_INCH * figure.get_figwidth()))
        columns = math.ceil(len(entries) / rows)
        strip.legend(
            entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False, fontsize=9
        )


def name_curves(axes: Axes, names: Sequence[object], colours: Sequence[str]) -> None:
    """A key to several curves inside the panel, which leaves its other labels to the figure's legend."""
    if len(names) > 1:
        lines, texts = [Line2D([], [], color=x) for x in colours], [literal(name, 30) for name in names]
        axes.add_artist(Legend(axes, lines, texts, frameon=False, fontsize=8))


def letters_across(axes: Axes) -> int:
    """About how many letters fit along an axes."""
    figure, grid = axes.get_figure(root=True), axes.get_gridspec()
    assert figure is not None and grid is not None
    return int(_LETTERS_PER_INCH * (figure.get_figwidth() / grid.ncols - 0.7))


def caption(axes: Axes, title: str = "", x: str = "", y: str = "") -> None:
    width = letters_across(axes)
    axes.set_title(literal(title, width, lines=2), fontsize=10)
    axes.set_xlabel(literal(x, width, lines=2), fontsize=10)
    axes.set_ylabel(literal(y, 26, lines=2), fontsize=9)


def label_positions(axes: Axes, positions: Sequence[float], labels: Sequence[object]) -> None:
    """Name places along the x axis, turning the names as far as it takes to keep them apart."""
    room = letters_across(axes) / len(labels)
    texts = [literal(label, 22) for label in labels]
    if max(map(len, texts)) < room or len(texts) == 1:
        axes.set_xticks(positions, texts)
    else:
        axes.set_xticks(positions, texts, rotation=45 if room > 3 else 90, ha="right", rotation_mode="anchor")
        for text in axes.get_xticklabels() if room <= 3 else ():
            text.set_verticalalignment("center")


def as_positions(dim: Dim) -> Array | None:
    """The labels as numbers or as dates, if that is what they are."""
    if not dim.is_text:
        return np.asarray(dim.labels, float)
    if all(_ISO_DATE.fullmatch(label) for label in dim.labels):
        with suppress(ValueError):
            return np.array(dim.labels.tolist(), "datetime64[s]")
    return None


def name_labels(axis: Axis, over: Dim, positions: Array) -> None:
    """Name a few of the labels that the draws visit."""
    visited = np.unique(positions).astype(int)
    named = visited[:: -(-len(visited) // 8)]
    axis.set_ticks(named, [literal(label, 14) for label in over.labels[named]])


def say_instead(axes: Axes, message: str) -> None:
    """Fill a panel that has nothing to draw with the reason."""
    axes.set_axis_off()
    text = literal(message, letters_across(axes), lines=4)
    axes.text(0.5, 0.5, text, ha="center", va="center", color=GREY, transform=axes.transAxes)
