"""Where along the x axis a distribution is drawn, and how high it stands there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from bayescheck.graph import Array, Dim, range_of
from bayescheck.model import Derived, Random
from bayescheck.report.plots.canvas import label_positions
from bayescheck.report.plots.cells import Cell

_MOST_STEMS = 120
_MOST_LABELS = 16
_FEW_STEMS = 24
_CURVE_POINTS = 300
_BINS = 50
_ROOM = 4
"""How many times wider than the posterior an axis may be, to show its context."""

type Span = tuple[float, float]


@dataclass(frozen=True)
class Scale:
    """An x axis, for "stems" at single values, a density "curve", or "counts" that are too many for stems."""

    kind: Literal["stems", "curve", "counts"]
    points: Array
    edges: Array
    """The edges of the histogram bins that suit it."""
    labels: Sequence[str] | None = None

    @property
    def places(self) -> Array:
        """Where the points go along the axis."""
        return self.points if self.labels is None else np.arange(len(self.points), dtype=float)

    @property
    def unit(self) -> str:
        return "density" if self.kind == "curve" else "probability"

    def total(self, heights: Array) -> float:
        return float(heights.sum() if self.kind == "stems" else np.trapezoid(heights, self.points))

    def of_cell(self, cell: Cell) -> Array:
        """The posterior's heights, from its marginal if it has one."""
        marginal = cell.marginal
        table = None if marginal is None else marginal.table()
        if self.kind == "stems" and table is not None:
            return self.gathered(table[0], table[1][cell.index])
        if self.kind == "stems" or marginal is None:
            return self.of_draws(cell.draws)

        def at(function: Callable[[Array], Array], x: Array) -> Array:
            return function(np.tile(x, (cell.size, 1)))[cell.index]

        if table is not None:
            walls = np.concatenate([self.edges[:1], _middles(self.points), self.edges[-1:]])
            walls = np.floor(walls) + 0.5 if self.kind == "counts" else self.edges
            heights = np.diff(at(marginal.cdf, walls)) / np.diff(walls)
            return np.interp(self.points, _middles(walls), heights)
        return at(marginal.density, self.points)

    def of_draws(self, draws: Array) -> Array:
        """Frequencies for stems, and otherwise ArviZ's kernel density estimate."""
        if self.kind == "stems":
            values, counts = np.unique(draws, return_counts=True)
            return self.gathered(values, counts / len(draws))
        inside = draws[(draws >= self.edges[0]) & (draws <= self.edges[-1])]
        if len(np.unique(inside[:1000])) < 30:
            return np.interp(self.points, _middles(self.edges), self.histogram(draws))
        from arviz_stats.base import array_stats

        # The estimate is made on the unit interval, since it loses its digits far from the origin.
        start, width = self.edges[0], self.edges[-1] - self.edges[0]
        with np.errstate(all="ignore"):
            grid, density, _ = array_stats.kde((inside - start) / width)
        step = grid[1] - grid[0]
        unit_points = (self.points - start) / width
        is_covered = (unit_points > grid[0] - step) & (unit_points < grid[-1] + step)
        return np.interp(unit_points, grid, density) * is_covered * len(inside) / len(draws) / width

    def histogram(self, draws: Array) -> Array:
        return np.histogram(draws, self.edges)[0] / len(draws) / np.diff(self.edges)

    def gathered(self, values: Array, probabilities: Array) -> Array:
        """Each point's probability. Engines may round one value differently."""
        nearest = np.searchsorted(_middles(self.points), values)
        is_shown = np.isclose(self.points[nearest], values, rtol=1e-12, atol=1e-12 * np.ptp(self.points))
        return np.bincount(nearest[is_shown], probabilities[is_shown], len(self.points))

    def draw(self, axes: Axes, heights: Array, slot: tuple[int, int] = (0, 1), **style: Any) -> None:
        """A line, or stems. `slot` is this series' place among several whose stems stand side by side."""
        if self.kind != "stems":
            axes.plot(self.points, heights, **style)
            return
        is_few = len(self.points) <= _FEW_STEMS
        shift = is_few * self._spacing * min(0.16, 0.7 / slot[1])
        places = self.places + shift * (slot[0] - (slot[1] - 1) / 2)
        line = {"color": style["color"], "linestyle": style.pop("linestyle", "-")}
        if is_few or slot[0] == slot[1] - 1:
            axes.vlines(places, 0, heights, linewidth=1.6 if is_few else 0.7, **line)
        size = 6 if len(self.points) <= 8 else 4 if is_few else 2.2
        axes.plot(places, heights, linestyle="", marker="o", markersize=size, clip_on=False, **style)

    @property
    def _spacing(self) -> float:
        return float(np.diff(self.places).min()) if len(self.points) > 1 else 1.0

    def frame(self, axes: Axes, series: Sequence[Array]) -> None:
        """Set the limits and ticks, once everything is drawn."""
        if self.kind == "stems":
            axes.set_xlim(self.places[0] - 0.6 * self._spacing, self.places[-1] + 0.6 * self._spacing)
            if self.labels is not None:
                label_positions(axes, self.places.tolist(), self.labels)
            elif np.all(self.points % 1 == 0):
                axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        else:
            axes.set_xlim(self.edges[0], self.edges[-1])
        axes.set_ylim(0, 1.07 * max(map(self._peak, series)) or 1)

    def _peak(self, heights: Array) -> float:
        """The greatest height, but for a density that grows without limit towards an end."""
        heights = np.nan_to_num(heights, posinf=0)
        if self.kind != "curve":
            return float(heights.max())
        rim = 0.01 * (self.edges[-1] - self.edges[0])
        inner = heights[(self.points > self.edges[0] + rim) & (self.points < self.edges[-1] - rim)].max()
        return float(min(heights.max(), 1.5 * inner) or heights.max())


def _middles(edges: Array) -> Array:
    return edges[:-1] + np.diff(edges) / 2


def bulk(draws: Array) -> Span:
    """The stretch that holds all but the far tails."""
    finite = draws[np.isfinite(draws)]
    if not finite.size:
        return 0.0, 0.0
    least, low, high, most = np.quantile(finite, [0.0005, 0.02, 0.98, 0.9995], method="nearest")
    is_one_point = high - low <= 1e-9 * abs(high)
    reach = np.inf if is_one_point else 0.6 * (high - low)
    return float(max(least, low - reach)), float(min(most, high + reach))


def joined(*spans: Span) -> Span:
    return min(low for low, _ in spans), max(high for _, high in spans)


def scale_for(cells: Sequence[Cell], context: Sequence[Span] = (), room: float = _ROOM) -> Scale:
    """A scale that holds the same cell of several fits, and as much of `context` as leaves them legible."""
    tables = [cell.marginal.table() if cell.marginal else None for cell in cells]
    values = [table[0] for table in tables if table is not None]
    listed = np.concatenate(values) if len(values) == len(cells) else None
    return scale_of(cells[0].variable, [cell.draws for cell in cells], context, listed, room)


def scale_of(
    variable: Random | Derived,
    samples: Sequence[Array],
    context: Sequence[Span] = (),
    listed: Array | None = None,
    room: float = _ROOM,
) -> Scale:
    """A scale that holds the samples. `listed` has a discrete variable's values, if they are known."""
    if variable.over is not None:
        return _label_scale(variable.over, samples)
    low, high = _widened(variable, joined(*map(bulk, samples)), context, room)
    values = np.concatenate([sample[:5000] for sample in samples]) if listed is None else listed
    values = np.unique(values[np.isfinite(values)])
    if variable.integer and not _skips_values(values):
        low, high = np.floor(low), np.ceil(high)
        if high - low < _MOST_STEMS:
            return _stems(np.arange(low, high + 1))
        step = np.ceil((high - low + 1) / _BINS)
        edges = low - 0.5 + step * np.arange(np.ceil((high - low + 1) / step) + 1)
        return Scale("counts", np.unique(np.round(np.linspace(low, edges[-1] - 0.5, _CURVE_POINTS))), edges)
    is_repetitive = isinstance(variable, Derived) and len(values) <= min(_MOST_STEMS, len(samples[0]) / 10)
    if variable.integer or listed is not None or is_repetitive:
        values = (
            values[np.append(True, np.diff(values) > 1e-12 * np.ptp(values))] if values.size else np.zeros(1)
        )
        shown = values if len(values) <= _MOST_STEMS else values[(values >= low) & (values <= high)]
        if 0 < len(shown) <= _MOST_STEMS:
            return _stems(shown)
    if high - low <= 1e-12 * abs(low):
        low, high = low - max(0.5, 1e-6 * abs(low)), high + max(0.5, 1e-6 * abs(low))
    # Points where the draws lie keep a narrow peak from falling between the evenly spaced ones.
    even = _middles(np.linspace(low, high, _CURVE_POINTS))
    dense = values[:: max(1, len(values) // 100)]
    points = np.union1d(even, dense[(dense > even[0]) & (dense < even[-1])])
    return Scale("curve", points, np.linspace(low, high, _bin_count(high - low, samples[0]) + 1))


def _bin_count(width: float, draws: Array) -> int:
    """Enough bins for two to span the densest quarter of the draws, so that a narrow peak keeps its shape."""
    ordered = np.sort(draws[np.isfinite(draws)])
    quarter = len(ordered) // 4
    densest = np.min(ordered[quarter:] - ordered[: len(ordered) - quarter], initial=width)
    return int(np.clip(2 * width / densest, _BINS, _CURVE_POINTS)) if densest else _BINS


def _stems(values: Array, labels: Sequence[str] | None = None) -> Scale:
    return Scale("stems", values, np.array([values[0], values[-1]]), labels)


def _skips_values(values: Array) -> bool:
    """Whether whole numbers take so few of the values in their range that only those should be shown."""
    return 1 < len(values) <= _MOST_STEMS and np.diff(values).min() > 1


def _label_scale(over: Dim, samples: Sequence[Array]) -> Scale:
    shares = sum(np.bincount(s[np.isfinite(s)].astype(int), minlength=len(over)) / len(s) for s in samples)
    likeliest = np.sort(np.argsort(-np.asarray(shares), kind="stable")[:_MOST_LABELS])
    return _stems(likeliest.astype(float), over.labels[likeliest].tolist())


def _widened(variable: Random | Derived, span: Span, context: Sequence[Span], room: float) -> Span:
    """The span with a margin, then with the context and the whole support if those do not dwarf it."""
    if isinstance(variable, Random):
        least, most = variable.node.span
    else:
        limits = range_of(variable.expression)
        least, most = limits.lower, limits.upper
    widest = max(room * (span[1] - span[0]), _FEW_STEMS / 2 if variable.integer else 0)
    for other in (*context, (least, most)):
        low, high = joined(span, other)
        if high - low <= widest:
            span = low, high
    margin = 0.06 * (span[1] - span[0])
    return max(span[0] - margin, least), min(span[1] + margin, most)
