"""The fitted curve of an observed variable against a column, with its band and the data."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from bayescheck.distributions import Frozen
from bayescheck.errors import BadInput, did_you_mean, listing
from bayescheck.graph import Array, Constant, Dim, Expression, cell_count, expand, substitute, walk
from bayescheck.model import Model, Random
from bayescheck.report.plots.canvas import INK, Panel, as_positions, caption, colour_of
from bayescheck.results.evaluation import evaluate_on_draws
from bayescheck.results.fit import Fit
from bayescheck.results.groups import replicate

_MOST_CELLS = 2_000_000
_FEWEST_DRAWS, _MOST_DRAWS = 40, 4_000
_MOST_KNOTS = 200
_MOST_BINS = 20
_MOST_POINTS = 5_000
_MOST_CURVES = 3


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
    """The first few columns that an observation's distribution reads, if they take several values."""
    read = {node.name for variable in _plotted(model) for node in _data_read(variable)}
    columns = columns_of(model)
    return [n for n in model.data if n in read and n in columns and len(np.unique(columns[n][1])) > 2][
        :_MOST_CURVES
    ]


def fitted_panels(fit: Fit, names: Sequence[str]) -> list[Panel]:
    """A panel for each column and each observed variable that lies along it."""
    check_columns(fit.model, names)
    columns, cells = columns_of(fit.model), sum(cell_count(v.dims) for v in fit.model.observed)
    count = min(fit.posterior.draws.count, int(np.clip(_MOST_CELLS // cells, _FEWEST_DRAWS, _MOST_DRAWS)))
    replicates, panels = replicate(fit, count), []
    for variable in _plotted(fit.model):
        for name in (name for name in dict.fromkeys(names) if columns[name][0] in variable.dims):
            dim, x = columns[name]
            x = np.broadcast_to(
                x.reshape([-1 if d is dim else 1 for d in variable.dims]), np.shape(variable.observed)
            )
            panels.append(
                Panel(partial(_draw, fit, variable, name, x.ravel(), replicates[variable.name]), 3.2)
            )
    return panels


def _plotted(model: Model) -> list[Random]:
    return [v for v in model.measured if v.has_data and v.over is None and not v.event_dims]


def _trials(variable: Random) -> Expression | None:
    base = variable.distribution.base
    return base.parameters["n"] if base.family.out_of_n else None


def _data_read(variable: Random) -> list[Constant]:
    """The data that makes one cell's distribution differ from another's, but for the number of trials."""
    nodes = walk(x for x in variable.distribution.expressions if x is not _trials(variable))
    return [node for node in nodes if isinstance(node, Constant) and set(node.dims) & set(variable.dims)]


def _at_draws(fit: Fit, variable: Random, expressions: Sequence[Expression], count: int) -> list[Array]:
    """Each expression, (cells, draws), with observed variables at their data."""
    draws, data = fit.posterior.draws, {v.name: v.value for v in fit.model.observed}
    given = [expand(substitute(x, data), variable.dims) for x in expressions]
    taken = draws.taken(np.arange(count) * draws.count // count)
    return [
        x.reshape(-1, count) for x in evaluate_on_draws(fit.model, given, taken, fit.settings.rng("curve"))
    ]


def _expected(fit: Fit, variable: Random, count: int) -> Array | None:
    """The mean of each cell at each draw, if its family gives one."""
    distribution = variable.distribution
    if distribution.inner or distribution.dim is not None or not variable.family.has_cdf:
        return None
    mean = Frozen(variable.family, *_at_draws(fit, variable, distribution.operands, count)).moments()[0]
    return mean if np.isfinite(mean).all(axis=1).any() else None


def _draw(fit: Fit, variable: Random, column: str, x: Array, replicates: Array, axes: Axes) -> None:
    count, title = replicates.shape[-1], variable.name
    y, replicates = np.ravel(variable.observed), replicates.reshape(-1, count)
    mean = _expected(fit, variable, count)
    if (trials := _trials(variable)) is not None:
        n = _at_draws(fit, variable, [trials], count)[0]
        if not np.any(n != n[:, :1]):
            n, title = np.where(n[:, :1] > 0, n[:, :1], np.nan), f"{title}, as a share"
            y, replicates, mean = y / n[:, 0], replicates / n, None if mean is None else mean / n
    rows = np.flatnonzero(np.isfinite(y) & np.isfinite(x))
    rows = rows[np.argsort(x[rows], kind="stable")]
    groups, is_exact = _groups(x, rows, variable, column)
    knots = np.array([x[group[0]] + (x[group] - x[group[0]]).mean() for group in groups])
    colour, mass = colour_of(fit.engine), fit.settings.interval
    levels = [(1 - mass) / 2, 0.5, (1 + mass) / 2]
    if mean is None or not variable.family.binary:
        lower, middle, upper = np.array(
            [np.quantile(replicates[g], levels, method="nearest") for g in groups]
        ).T
        axes.fill_between(
            knots, lower, upper, color=colour, alpha=0.12, lw=0, label=f"{mass * 100:g}% of new data"
        )
    if mean is not None:
        lower, middle, upper = np.quantile([mean[group].mean(axis=0) for group in groups], levels, axis=1)
        axes.fill_between(
            knots, lower, upper, color=colour, alpha=0.35, lw=0, label=f"{mass * 100:g}% interval of the mean"
        )
    axes.plot(knots, middle, color=colour, label="median of new data" if mean is None else "fitted mean")
    shown = rows[:: -(-len(rows) // _MOST_POINTS) or 1]
    size = 4 if len(shown) < 100 else 1.5
    axes.plot(
        x[shown],
        y[shown],
        "o",
        color=INK,
        markersize=size,
        alpha=0.6,
        mew=0,
        label="observed",
        rasterized=True,
    )
    caption(axes, "" if is_exact else f"averaged over rows of similar {column}", column, title)


def _groups(x: Array, rows: Array, variable: Random, column: str) -> tuple[list[Array], bool]:
    """The rows behind each point of the curve, and whether they share one value of the column.

    Where other data bears on the rows too, a curve through single rows would be jagged.
    """
    values, starts = np.unique(x[rows], return_index=True)
    is_alone = all(node.name == column for node in _data_read(variable))
    is_dim = any(dim.name == column for dim in variable.dims)
    groups = np.split(rows, starts[1:])
    if is_alone or is_dim or len(values) <= _MOST_BINS / 2:
        picks = np.searchsorted(
            values, values[0] + (values[-1] - values[0]) * np.linspace(0, 1, _MOST_KNOTS)[:-1]
        )
        return groups if len(groups) <= _MOST_KNOTS else [
            groups[i] for i in np.unique([*picks, len(groups) - 1])
        ], True
    bins = int(np.clip(np.sqrt(len(rows)) / 1.5, 3, _MOST_BINS))
    cuts = np.unique(starts[np.searchsorted(starts, np.arange(1, bins) * len(rows) / bins, side="right") - 1])
    return np.split(rows, cuts[cuts > 0]), False
