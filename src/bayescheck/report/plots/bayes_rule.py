"""Prior, likelihood and posterior on one axes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayescheck.errors import BadInput
from bayescheck.graph import Array, cell_count, shape_of, variables_in
from bayescheck.model import Derived, Random
from bayescheck.numeric.densities import LogJoint, cell_log_densities
from bayescheck.numeric.evaluate import evaluate
from bayescheck.numeric.simulate import frozen_given
from bayescheck.report.plots.canvas import GREY, INK, Panel, caption, colour_of
from bayescheck.report.plots.cells import Cell
from bayescheck.report.plots.scales import Scale, Span, bulk, scale_for
from bayescheck.report.text import number
from bayescheck.results.groups import draw_jointly

_PRIOR_DRAWS = 50_000
_MOST_PRIOR_CELLS = 4_000_000
_MOST_LIKELIHOOD_TERMS = 10_000_000
_FEWEST_PRIOR_DRAWS_SHOWN = 200


def bayes_panels(cells: Sequence[Cell]) -> list[Panel]:
    priors = {} if cells[0].fit.is_prior else _prior_draws(cells)
    return [Panel(partial(_draw, cell, priors.get(cell.key))) for cell in cells]


def _draw(cell: Cell, prior_draws: Array | None, axes: Axes) -> None:
    context = [_likelihood_span(cell), None if prior_draws is None else bulk(prior_draws)]
    spans = [span for span in context if span is not None]
    # Nothing was learnt of a prediction itself, so its prior is not worth room.
    is_predicted = cell.variable in cell.fit.prepared.predicted
    scale = scale_for([cell], spans, room=1.5) if is_predicted else scale_for([cell], spans)
    posterior = scale.of_cell(cell)
    prior = None if cell.fit.is_prior else _prior_heights(cell, scale, prior_draws)
    likelihood = _likelihood_heights(cell, scale, posterior)
    colour = colour_of(cell.fit.engine)
    series: list[tuple[Array | None, dict[str, Any]]] = [
        (prior, {"label": "prior", "color": GREY}),
        (likelihood, {"label": "likelihood (scaled)", "color": INK, "linestyle": ":", "zorder": 3}),
        (posterior, {"label": cell.fit.belief, "color": colour, "linewidth": 2}),
    ]
    shown = [(heights, style) for heights, style in series if heights is not None]
    for place, (heights, style) in enumerate(shown):
        scale.draw(axes, heights, (place, len(shown)), **style)
    if scale.kind != "stems":
        _shade_interval(axes, cell, scale, posterior)
    scale.frame(axes, [heights for heights, _ in shown])
    if scale.kind != "stems" and 0 < (highest := 3 * posterior.max()) < axes.get_ylim()[1]:
        axes.set_ylim(top=highest)
    caption(axes, _description(cell, scale, posterior), cell.key, scale.unit)


def _shade_interval(axes: Axes, cell: Cell, scale: Scale, heights: Array) -> None:
    low, high = np.clip(_interval(cell), scale.points[0], scale.points[-1])
    x = np.concatenate([[low], scale.points[(scale.points > low) & (scale.points < high)], [high]])
    label = f"{cell.fit.settings.interval * 100:g}% interval"
    colour = colour_of(cell.fit.engine)
    axes.fill_between(x, np.interp(x, scale.points, heights), color=colour, alpha=0.18, lw=0, label=label)


def _interval(cell: Cell) -> list[float]:
    columns = cell.fit.figures[cell.name].columns
    kind = "shortest_" if cell.fit.settings.shortest else ""
    return [float(columns[f"{kind}{end}"][cell.index]) for end in ("lower", "upper")]


def _description(cell: Cell, scale: Scale, posterior: Array) -> str:
    """The posterior's name, or else its headline figure."""
    if scale.labels is not None:
        return f"P({scale.labels[int(posterior.argmax())]}) = {number(posterior.max())}"
    if scale.points.tolist() == [0, 1]:
        return f"P({cell.key}) = {number(posterior[1])}"
    if cell.form:
        return f"{cell.fit.belief} {cell.form}"
    columns = cell.fit.figures[cell.name].columns
    return f"{cell.fit.belief} median {number(columns['median'][cell.index], columns['sd'][cell.index])}"


def _prior_heights(cell: Cell, scale: Scale, draws: Array | None) -> Array | None:
    """The density as written where that is the whole prior, and otherwise an estimate from prior draws."""
    stated = _stated_prior(cell, scale)
    if stated is not None or draws is None:
        return stated
    shown = np.sum((draws >= scale.edges[0]) & (draws <= scale.edges[-1]))
    return scale.of_draws(draws) if scale.kind == "stems" or shown >= _FEWEST_PRIOR_DRAWS_SHOWN else None


def _stated_prior(cell: Cell, scale: Scale) -> Array | None:
    model = cell.fit.model
    if isinstance(cell.variable, Derived):
        return _prior_through_table(cell, cell.variable, scale)
    variable = model.random.get(cell.name)
    if variable is None or variable.observed is not None or variable.parents or cell.name in model.restricted:
        return None
    if variable.event_dims and not variable.discrete and (shares := frozen_given(variable, {})) is not None:
        return np.exp(shares.mapped(itemgetter(cell.index)).logp(scale.points))
    if variable.event_dims or not variable.is_proper:
        return None
    if variable.discrete and scale.kind == "curve":
        return None
    everywhere = np.broadcast_to(scale.points, (*shape_of(variable.dims), len(scale.points)))
    log_densities = cell.within(cell_log_densities(variable, {variable.name: everywhere}))
    heights = np.broadcast_to(np.exp(log_densities), scale.points.shape)
    is_classroom_grid = scale.kind == "stems" and not variable.discrete
    return heights / heights.sum() if is_classroom_grid else heights


def _prior_through_table(cell: Cell, derived: Derived, scale: Scale) -> Array | None:
    """The prior of a function of one finite unknown, such as the candidate that a grid point stands for."""
    model = cell.fit.model
    source, *others = (model.random.get(name) for name in variables_in(derived.expression))
    if others or source is None or scale.kind != "stems" or model.requirements:
        return None
    low, high = source.node.span
    if not source.is_finite or source.dims or source.parents or high - low > _PRIOR_DRAWS:
        return None
    dim = source.labels
    values = {source.name: np.arange(low, high + 1) if dim is None else dim.values}
    outcomes = cell.within(evaluate(derived.expression, values))
    return scale.gathered(*np.broadcast_arrays(outcomes, np.exp(cell_log_densities(source, values))))


def _likelihood_heights(cell: Cell, scale: Scale, posterior: Array) -> Array | None:
    """The likelihood, scaled to a total of 1 on the scale, where it can be had without simulation.

    With other unknowns averaged over their prior, it is the posterior divided by the prior.
    """
    if cell.variable in cell.fit.prepared.predicted or not cell.fit.prepared.observed:
        return None
    heights = _direct_likelihood(cell, scale.points)
    if heights is None and cell.marginal is not None and (prior := _stated_prior(cell, scale)) is not None:
        # Far in the prior's tails, the ratio would show nothing but the posterior's numerical error.
        least = prior.max() * (1e-12 if cell.marginal.error is None else 1e-4)
        heights = posterior / np.where(prior > least, prior, np.nan)
    if heights is None or not 0 < (total := scale.total(np.nan_to_num(heights))) < np.inf:
        return None
    return heights / total


def _direct_likelihood(cell: Cell, points: Array) -> Array | None:
    """The likelihood relative to its peak, if no other unknown comes between this one and the data."""
    model = cell.fit.prepared
    informing = [variable for variable in model.observed if cell.name in model.ancestors([variable.name])]
    if model.requirements and len(model.unknowns) > 1:
        return None
    if cell.size > 1 or not informing or any(variable.parents != (cell.name,) for variable in informing):
        return None
    if isinstance(cell.variable, Random) and cell.variable.parents:
        return None
    if sum(cell_count(variable.dims) for variable in informing) * len(points) > _MOST_LIKELIHOOD_TERMS:
        return None
    logs = LogJoint(informing)({cell.name: points.reshape(*shape_of(cell.variable.dims), -1)})
    logs = np.broadcast_to(logs, points.shape)
    return np.exp(logs - logs.max()) if np.isfinite(logs.max()) else None


def _likelihood_span(cell: Cell) -> Span | None:
    """Where the likelihood lies, which is away from the posterior when prior and data conflict."""
    variable = cell.variable
    if not isinstance(variable, Random) or variable.discrete:
        return None
    low, high = bulk(cell.draws)
    points = np.linspace(low - 6 * (high - low), high + 6 * (high - low), 300)
    points = points[(points >= variable.node.span[0]) & (points <= variable.node.span[1])]
    heights = _direct_likelihood(cell, points) if points.size else None
    return None if heights is None else tuple(points[heights > 0.01][[0, -1]])


def _prior_draws(cells: Sequence[Cell]) -> dict[str, Array]:
    """Draws of each cell whose prior can be drawn from, leaving out all that the cells do not depend on."""
    fit = cells[0].fit
    model = fit.model
    required = variables_in(*(line.condition for line in model.requirements))
    needs = {}
    for name in {cell.name for cell in cells}:
        own = variables_in(model.derived[name].expression) if name in model.derived else (name,)
        needed = model.ancestors([*own, *required])
        variables = [model.random.get(other) for other in needed]
        if all(v is not None and v.is_proper and v.where is None for v in variables):
            needs[name] = needed
    kept = {name: v for name, v in model.random.items() if any(name in needed for needed in needs.values())}
    size = sum(cell_count(variable.dims) for variable in kept.values())
    count = min(_PRIOR_DRAWS, _MOST_PRIOR_CELLS // max(size, 1))
    if count < _FEWEST_PRIOR_DRAWS_SHOWN:
        return {}
    wanted = [fit.prepared.reported[name] for name in needs]
    try:
        values, _ = draw_jointly(replace(model, random=kept), wanted, fit.settings.rng("prior"), count)
    except BadInput:  # A vague prior can overflow, and a `require` can hold too seldom.
        return {}
    return {cell.key: cell.within(values[cell.name]) for cell in cells if cell.name in values}
