"""The engines of a check side by side, and their gaps from the reference."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayescheck.checks.outcome import Gaps, Outcome
from bayescheck.graph import Array
from bayescheck.report.plots.canvas import GREY, INK, Panel, caption, colour_of, label_positions, say_instead
from bayescheck.report.plots.cells import MOST_PANELS, Cell, choose_cells, in_fits, named_cells
from bayescheck.report.plots.scales import scale_for

_KINDS_DRAWN = ("cdf", "probability")
_MOST_VALUES_SHOWN = 24
_BAND: dict[str, Any] = {"facecolor": "#eeeeee", "zorder": 0, "label": "Monte Carlo error"}


def compared_cells(
    outcome: Outcome, names: Sequence[str] | None = None, most: int = MOST_PANELS, among: Sequence[str] = ()
) -> list[Cell]:
    """The reference's cells to show. Unless the user names them, those that are furthest off lead.

    With `among`, the worst cell of each of those variables follows them.
    """
    reference = outcome.fits[outcome.reference]
    if names is not None:
        return choose_cells(reference, names)
    checked = [name for name in outcome.checked if name in reference.posterior.draws.values]
    worst = {name: _worst(outcome, name) for name in checked}
    off = sorted((name for name in checked if worst[name][0] > 1), key=lambda name: -worst[name][0])
    usual = [cell for cell in choose_cells(reference) if not checked or cell.name in checked]
    unknowns = [name for name in checked if name in reference.roles["unknown"]]
    others = [name for name in unknowns if all(cell.name != name for cell in usual)]

    def worst_cells(chosen: list[str]) -> list[Cell]:
        return [cell for name in chosen for cell in named_cells(reference, worst[name][1])[:1]]

    unknowns_first = sorted([*usual, *worst_cells(others)], key=lambda cell: cell.name not in unknowns)
    wanted = worst_cells([name for name in among if name in checked])
    cells = [*worst_cells(off), *(wanted or unknowns_first)] or worst_cells(checked)
    return list({cell.key: cell for cell in cells}.values())[:most]


def _worst(outcome: Outcome, name: str) -> tuple[float, str]:
    """A variable's widest gap as a share of its band, and the cell that has it."""
    candidates = [(0.0, name)]
    for gaps in outcome.gaps:
        if gaps.variable == name and gaps.kind in _KINDS_DRAWN:
            shares = _shares_of_band(gaps).max(axis=1)
            candidates.append((float(shares.max()), gaps.keys[int(shares.argmax())]))
    return max(candidates)


def _shares_of_band(gaps: Gaps) -> Array:
    return np.abs(gaps.gap) / np.maximum(gaps.band, 1e-300)


def overlay_panels(outcome: Outcome, cells: Sequence[Cell]) -> list[Panel]:
    return [Panel(partial(_draw_overlay, outcome, cell)) for cell in cells]


def gap_panels(outcome: Outcome, cells: Sequence[Cell]) -> list[Panel]:
    return [Panel(partial(_draw_gaps, outcome, cell), 2.4) for cell in cells]


def _draw_overlay(outcome: Outcome, cell: Cell, axes: Axes) -> None:
    cells = in_fits([cell], list(outcome.fits.values()))
    scale, series = scale_for(cells, room=2), []
    for place, same in enumerate(cells):
        style: dict[str, Any] = {"color": colour_of(same.fit.engine), "label": same.fit.engine}
        if scale.kind == "stems" or same.marginal is not None:
            series.append(scale.of_cell(same))
            if scale.kind != "stems":
                style |= {"linewidth": 1.5, "linestyle": "--"} if place else {"linewidth": 2.5}
            scale.draw(axes, series[-1], (place, len(cells)), **style)
        else:
            heights = scale.histogram(same.draws)
            axes.stairs(heights, scale.edges, linewidth=1.3, zorder=3, **style)
            series.append(heights[np.searchsorted(scale.edges, scale.points) - 1])
    scale.frame(axes, series)
    caption(axes, cell.form and f"{cell.fit.engine}: {cell.form}", cell.key, scale.unit)


def _draw_gaps(outcome: Outcome, cell: Cell, axes: Axes) -> None:
    """Draw each engine's gaps in this cell: those of the CDF, unless only a probability is off."""
    found = [
        (gaps, gaps.keys.index(cell.key))
        for gaps in outcome.gaps
        if gaps.variable == cell.name and gaps.kind in _KINDS_DRAWN and cell.key in gaps.keys
    ]
    off = {gaps.kind for gaps, row in found if gaps.is_off[row].any()}
    kinds = off or {gaps.kind for gaps, _ in found}
    kind = "cdf" if "cdf" in kinds else "probability"
    found = [(gaps, row) for gaps, row in found if gaps.kind == kind]
    if not found:
        say_instead(axes, f"{cell.key} was not compared.")
        return
    axes.axhline(0, color=colour_of(outcome.reference), linewidth=1)
    for side in (-1, 1):
        axes.axhline(side * outcome.tolerance, color=GREY, linestyle="--", linewidth=1, label="tolerance")
    if kind == "cdf":
        for gaps, row in found:
            _draw_cdf_gap(axes, gaps, row)
        caption(axes, "", f"quantile of {cell.key} under {outcome.reference}", "gap in the CDF")
    else:
        _draw_probability_gaps(axes, cell, found)
        caption(axes, "", cell.key, "gap in probability")
    reach = 1.25 * max(outcome.tolerance, *(np.abs(gaps.gap[row]).max() for gaps, row in found))
    axes.set_ylim(-reach, reach)


def _draw_cdf_gap(axes: Axes, gaps: Gaps, row: int) -> None:
    at = row, np.argsort(gaps.expected[row])
    x, gap, band = gaps.expected[at], gaps.gap[at], np.minimum(gaps.band[at], 2)
    colour = colour_of(gaps.engine)
    axes.fill_between(x, -band, band, linewidth=0, **_BAND)
    axes.plot(x, -band, x, band, color=colour, linewidth=0.6)
    axes.plot(x, gap, marker="o", markersize=3, color=colour, label=gaps.engine)
    _ring(axes, x, gap, gaps.is_off[at])
    axes.set_xlim(-0.02, 1.02)


def _draw_probability_gaps(axes: Axes, cell: Cell, found: list[tuple[Gaps, int]]) -> None:
    values = np.concatenate([gaps.points[row] for gaps, row in found])
    shares = np.concatenate([_shares_of_band(gaps)[row] for gaps, row in found])
    widest = dict.fromkeys(value for value in values[np.argsort(-shares)] if np.isfinite(value))
    shown = np.sort(list(widest)[:_MOST_VALUES_SHOWN])
    width = min(0.6 / len(found), 0.2)
    for place, (gaps, row) in enumerate(found):
        kept = np.isin(gaps.points[row], shown)
        x = np.searchsorted(shown, gaps.points[row][kept]) + width * (place - (len(found) - 1) / 2)
        gap, band, colour = gaps.gap[row][kept], np.minimum(gaps.band[row][kept], 2), colour_of(gaps.engine)
        axes.bar(x, 2 * band, width, -band, edgecolor=colour, linewidth=0.6, **_BAND)
        axes.plot(x, gap, "o", markersize=4, color=colour, label=gaps.engine)
        _ring(axes, x, gap, gaps.is_off[row][kept])
    over = cell.variable.over
    labels = [f"{value:g}" for value in shown] if over is None else over.labels[shown.astype(int)].tolist()
    label_positions(axes, range(len(shown)), labels)
    axes.set_xlim(-0.6, len(shown) - 0.4)


def _ring(axes: Axes, x: Array, gap: Array, is_off: Array) -> None:
    if is_off.any():
        axes.plot(
            x[is_off], gap[is_off], "o", markersize=8, fillstyle="none", color=INK, label="beyond error"
        )
