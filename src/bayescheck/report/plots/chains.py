"""Traces and rank plots of a sampler's chains."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from bayescheck.checks.calibration import uniformity
from bayescheck.graph import Array
from bayescheck.report.plots.arviz_axes import dataset, draw_with_arviz
from bayescheck.report.plots.canvas import PALE, Panel, caption, name_labels, say_instead, shade_of
from bayescheck.report.plots.cells import MOST_PANELS, Cell, choose_cells, in_fits
from bayescheck.results.fit import Fit

_WITHOUT_CHAINS = ("exact", "grid")
_MOST_CHAINS = 8
_MOST_TRACED = 2_500
_FIRST_STEPS = 200
_FEW_VALUES = 3
_MOST_RANKED = 200
_FEWEST_RANKED = 10
_FALSE_ALARMS = 0.01


def samplers_of(fits: Sequence[Fit]) -> list[Fit]:
    return [fit for fit in fits if fit.engine not in _WITHOUT_CHAINS]


def sampled_cells(fits: Sequence[Fit], names: Sequence[str] | None) -> tuple[list[Cell], int | None]:
    """The chosen cells in each fit that has chains, and the columns that put each engine in its own."""
    samplers = samplers_of(fits) or fits[:1]
    chosen = choose_cells(samplers[-1], names, MOST_PANELS if len(samplers) == 1 else 3)
    return in_fits(chosen, samplers), len(samplers) if len(samplers) > 1 else None


def trace_panels(cells: Sequence[Cell]) -> list[Panel]:
    """Each cell's trace, after its first steps where the sampler has kept its burn-in."""
    panels = []
    for cell in cells:
        if cell.name in cell.fit.posterior.draws.burn_in:
            panels.append(Panel(partial(_draw_first_steps, cell), 2.2))
        panels.append(Panel(partial(_draw_trace, cell), 2.2))
    return panels


def rank_panels(cells: Sequence[Cell]) -> list[Panel]:
    return [Panel(partial(_draw_ranks, cell), 2.2) for cell in cells]


def _chains(cell: Cell) -> Array:
    return cell.draws.reshape(cell.fit.posterior.draws.chains, -1)[:_MOST_CHAINS]


def _shades(engine: str, count: int) -> list[str]:
    """A colour for each chain, from a darker to a lighter form of the engine's."""
    return [shade_of(engine, step) for step in (np.linspace(-0.55, 0.45, count) if count > 1 else [0])]


def _draw_first_steps(cell: Cell, axes: Axes) -> None:
    draws = cell.fit.posterior.draws
    burn_in = cell.within(draws.burn_in[cell.name]).reshape(draws.chains, -1)
    _draw_chains(cell, burn_in[:, :_FIRST_STEPS], axes, width=1)
    caption(axes, f"{cell.key}, first steps", "step of the burn-in")


def _draw_trace(cell: Cell, axes: Axes) -> None:
    chains, over, share = _chains(cell), cell.variable.over, ""
    values, counts = np.unique(chains, return_counts=True)
    if (over is not None or cell.variable.integer) and len(values) <= _FEW_VALUES:
        # A trace between a few values is a solid block, whether the chains mix or not.
        usual = values[counts.argmax()]
        chains = np.cumsum(chains == usual, axis=1) / np.arange(1, chains.shape[1] + 1)
        share = f"share at {f'{usual:g}' if over is None else over.labels[int(usual)]} so far"
    _draw_chains(cell, chains, axes, width=1 if share else 0.5)
    if over is not None and not share:
        name_labels(axes.yaxis, over, chains)
    elif cell.variable.integer and not share:
        axes.locator_params(axis="y", integer=True, min_n_ticks=1)
    along = "draw (walkers end to end)" if cell.fit.posterior.draws.arrangement == "walkers" else "draw"
    caption(axes, f"{cell.key}, {cell.fit.engine}", along, share)


def _draw_chains(cell: Cell, chains: Array, axes: Axes, width: float) -> None:
    shown = np.arange(0, chains.shape[1], -(-chains.shape[1] // _MOST_TRACED))
    groups = {"posterior": dataset(chains[:, shown], "chain", "draw").assign_coords(draw=shown)}
    colours = {"color": _shades(cell.fit.engine, len(chains))}
    visuals = {"title": False, "trace": {"width": width, "alpha": 0.8, "rasterized": True}}
    draw_with_arviz("plot_trace", axes, groups, "chain", colours, visuals=visuals)
    axes.margins(x=0)


def _draw_ranks(cell: Cell, axes: Axes) -> None:
    from arviz_stats.base import array_stats

    chains, title = _chains(cell), f"{cell.key}, {cell.fit.engine}"
    if len(chains) < 2 or not np.isfinite(chains).all() or np.ptp(chains) == 0:
        say_instead(axes, f"{title}: ranks need several chains of draws that vary.")
        return
    # The band holds for independent draws. Each chain is judged alone, so that chains which differ are kept.
    effective = np.median([array_stats.ess(chain[None], method="mean") for chain in chains])
    kept = int(np.clip(effective / 2, _FEWEST_RANKED, _MOST_RANKED))
    thinned = chains[:, :: -(-chains.shape[1] // kept)]
    # ArviZ would rank equal values in the order of their chains.
    order = np.lexsort([cell.fit.settings.rng("ties").random(thinned.size), thinned.ravel()])
    ranks = np.argsort(order).reshape(thinned.shape).astype(float)
    draw_with_arviz(
        "plot_rank",
        axes,
        {"posterior": dataset(ranks, "chain", "draw")},
        "chain",
        {"color": _shades(cell.fit.engine, len(chains))},
        method="envelope",
        thin=False,
        stats={"ecdf_pit": {"n_simulations": 1}},
        visuals=dict.fromkeys(["title", "remove_axis", "credible_interval"], False),
    )
    # ArviZ 1.3's own envelope spans everything at some sizes, such as four chains of 192.
    size = len(ranks[0])
    limits = np.array(uniformity.band(size, _FALSE_ALARMS / len(chains))) / size - uniformity.POINTS
    lower, upper = np.pad(limits, ((0, 0), (1, 1)))
    axes.fill_between([0, *uniformity.POINTS, 1], lower, upper, color=PALE, linewidth=0, zorder=0)
    reach = max(upper.max(), *(np.abs(line.get_ydata()).max() for line in axes.lines))
    axes.set(xlim=(0, 1), ylim=(-1.05 * reach, 1.05 * reach))
    caption(axes, title, "rank among all chains", "ECDF less uniform")
