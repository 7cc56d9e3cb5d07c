"""The fitted curve of an observed variable against a column, with its band and the data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayescheck.distributions import Frozen
from bayescheck.distributions.censored import has_flags
from bayescheck.errors import BadInput, did_you_mean, listing
from bayescheck.graph import Array, Constant, Dim, Variable, cell_count, expand
from bayescheck.graph.steps import lag_of
from bayescheck.model import Derived, Model, Random
from bayescheck.model.partial import drawable
from bayescheck.model.preparation import split_missing
from bayescheck.report.plots.canvas import INK, Panel, as_positions, caption, curve_colours, name_curves
from bayescheck.report.plots.predictive import UNCENSORED
from bayescheck.report.plots.strata import (
    by_cell,
    columns_read,
    name_of,
    parameter_nodes,
    stratify,
    trials_of,
)
from bayescheck.results.evaluation import evaluate_on_draws
from bayescheck.results.fit import Fit
from bayescheck.results.groups import check_groups
from bayescheck.workflow.prior_only import unobserved

_MOST_CELLS = 2_000_000
_FEWEST_DRAWS, _MOST_DRAWS = 40, 4_000
_MOST_KNOTS = 200
_MOST_BINS = 20
_MOST_POINTS = 5_000
_MOST_COLUMNS = 3


def columns_of(model: Model) -> dict[str, tuple[Dim, Array]]:
    """What can go along the x axis: numbers or dates along a dim of observed numbers."""
    dims = {dim for variable in _plotted(model) for dim in variable.dims}
    found = {dim.name: (dim, x) for dim in dims if (x := as_positions(dim)) is not None}
    found |= {name: (c.dims[0], c.value) for name, c in model.data.items() if len(c.dims) == 1}
    return {name: column for name, column in sorted(found.items()) if column[0] in dims}


def check_columns(model: Model, names: Sequence[str]) -> None:
    known = columns_of(model)
    for name in (name for name in names if name not in known):
        hint = did_you_mean(name, known, f"Those that the model reads are {listing(known) or 'none'}.")
        raise BadInput(f"`{name}` is not a column of numbers or dates beside observed numbers.", hint=hint)


def predictors(model: Model) -> list[str]:
    """The time of a series and the first columns behind the observations, if they take several values."""
    behind = model.ancestors(variable.name for variable in _plotted(model))
    nodes = [node for name in behind for node in parameter_nodes(model.random[name])]
    times = sorted({node.along[0].name for node in nodes if lag_of(node) or node.op == "recursion"})
    read = {name_of(node) for node in nodes if isinstance(node, Constant)}.union(times)
    varied = [name for name, (_, x) in columns_of(model).items() if len(np.unique(x)) > 2]
    names = dict.fromkeys([*times, *model.data, *varied])
    return [name for name in names if name in read and name in varied][:_MOST_COLUMNS]


def fitted_panels(fit: Fit, names: Sequence[str]) -> list[Panel]:
    """A panel for each column and each observed variable that reads it, or failing that, lies beside it."""
    check_groups(fit.model, ["posterior_predictive"])
    check_columns(fit.model, names)
    columns, cells = columns_of(fit.model), sum(cell_count(v.dims) for v in fit.model.observed)
    count = min(fit.posterior.draws.count, int(np.clip(_MOST_CELLS // cells, _FEWEST_DRAWS, _MOST_DRAWS)))
    panels = []
    for name in dict.fromkeys(names):
        dim, column = columns[name]
        beside = [variable for variable in _plotted(fit.model) if dim in variable.dims]
        readers = [v for v in beside if any(node.name == name for node in columns_read(v))]
        for variable in readers or beside:
            x = by_cell(column, (dim,), variable)
            panels.append(Panel(partial(_draw, fit, variable, name, dim, x, count), 3.2))
    return panels


def _plotted(model: Model) -> list[Random]:
    return [v for v in model.measured if v.has_data and v.over is None and not v.event_dims]


def _at_draws(fit: Fit, variable: Random, count: int) -> tuple[Array, Array | None, Array | None]:
    """New data, its mean if the family gives one, and its trials if it has any; each (cells, draws).

    Observed variables keep their data, with draws where it is missing, so a series is predicted step by step.
    """
    model, draws, distribution = fit.model, fit.posterior.draws, variable.distribution
    node = Variable(f"new {variable.name}", variable.dims, variable.node.span, variable.integer)
    alone = drawable(replace(model, random={node.name: replace(variable, node=node)}), as_observed=True)
    new = replace(alone.random[node.name], observed=None, where=None)
    has_mean = not distribution.inner and distribution.dim is None and variable.family.has_cdf
    trials = trials_of(variable)
    wanted = [node, Constant(0) if trials is None else trials, *(distribution.operands if has_mean else ())]
    derived = [Derived(str(at), expand(x, node.dims), "", variable.place) for at, x in enumerate(wanted)]
    model = replace(model, random={**model.random, node.name: new}, derived={v.name: v for v in derived})
    model = unobserved(model) if fit.is_prior else split_missing(model)
    taken, rng = draws.taken(np.arange(count) * draws.count // count), fit.settings.rng("curve")
    series = evaluate_on_draws(model, [v.expression for v in model.derived.values()], taken, rng)
    replicates, n, *operands = (x.reshape(-1, count) for x in series)
    mean = Frozen(variable.family, *operands).moments()[0] if has_mean else None
    is_finite = mean is not None and np.isfinite(mean).all(axis=1).any()
    return replicates, mean if is_finite else None, None if trials is None else n


def _draw(fit: Fit, variable: Random, column: str, dim: Dim, x: Array, count: int, axes: Axes) -> None:
    y, title = np.asarray(variable.observed).ravel(), variable.name
    replicates, mean, n = _at_draws(fit, variable, count)
    if n is not None and not np.any(n != n[:, :1]):
        n, title = np.where(n[:, :1] > 0, n[:, :1], np.nan), f"{title}, as a share"
        y, replicates, mean = y / n[:, 0], replicates / n, None if mean is None else mean / n
    rows = np.flatnonzero(variable.holds.ravel() & np.isfinite(x) & ~np.isnan(replicates[:, 0]))
    rows = rows[np.argsort(x[rows], kind="stable")]
    others = [other for node, other in columns_read(variable).items() if not _is_on_axis(node, column, dim)]
    strata, is_complete = stratify(rows, others)
    is_smooth, colours = is_complete or column == dim.name, curve_colours(fit.engine, len(strata))
    size = 4 if len(rows) < 200 else 2
    dots: dict[str, Any] = {"markersize": size, "alpha": 0.6, "mew": 0, "rasterized": True}
    for stratum, colour in zip(strata, colours, strict=True):
        _draw_curve(fit, variable, x, _groups(x, stratum.cells, is_smooth), mean, replicates, colour, axes)
        shown = stratum.cells[:: -(-len(rows) // _MOST_POINTS)]
        axes.plot(x[shown], y[shown], "o", color=colour if strata[1:] else INK, label="observed", **dots)
    name_curves(axes, strata, colours)
    remarks = {"averaged over nearby rows": not is_smooth, UNCENSORED: has_flags(variable.distribution)}
    caption(axes, "; ".join(text for text, applies in remarks.items() if applies), column, title)


def _is_on_axis(data: Constant, column: str, dim: Dim) -> bool:
    """Whether the x axis tells these values apart already. A dim does so for all that lies along it alone."""
    return data.name in (column, dim.name) or (column == dim.name and data.dims == (dim,))


def _groups(x: Array, rows: Array, is_smooth: bool) -> list[Array]:
    """The rows behind each point of a curve. Where other data bears on them, single rows would be jagged."""
    values, starts = np.unique(x[rows], return_index=True)
    if is_smooth or len(values) <= _MOST_BINS / 2:
        groups = np.split(rows, starts[1:])
        even = values[0] + (values[-1] - values[0]) * np.linspace(0, 1, _MOST_KNOTS)[:-1]
        picks = np.unique([*np.searchsorted(values, even), len(values) - 1])
        return groups if len(groups) <= _MOST_KNOTS else [groups[pick] for pick in picks]
    bins = int(np.clip(np.sqrt(len(rows)) / 1.5, 3, _MOST_BINS))
    cuts = np.unique(starts[np.searchsorted(starts, np.arange(1, bins) * len(rows) / bins, side="right") - 1])
    return np.split(rows, cuts[cuts > 0])


def _draw_curve(
    fit: Fit,
    variable: Random,
    x: Array,
    groups: list[Array],
    mean: Array | None,
    replicates: Array,
    colour: str,
    axes: Axes,
) -> None:
    knots = np.array([x[group[0]] + (x[group] - x[group[0]]).mean() for group in groups])
    mass = fit.settings.interval
    levels, share = [(1 - mass) / 2, 0.5, (1 + mass) / 2], f"{mass * 100:g}%"
    if mean is None or not variable.family.binary:
        lower, middle, upper = np.array(
            [np.quantile(replicates[g], levels, method="nearest") for g in groups]
        ).T
        axes.fill_between(knots, lower, upper, color=colour, alpha=0.12, lw=0, label=f"{share} of new data")
    if mean is not None:
        lower, middle, upper = np.quantile([mean[group].mean(axis=0) for group in groups], levels, axis=1)
        axes.fill_between(knots, lower, upper, color=colour, alpha=0.35, lw=0, label=f"{share} for the mean")
    axes.plot(knots, middle, color=colour, label="median of new data" if mean is None else "fitted mean")
