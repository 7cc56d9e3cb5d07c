"""How the grid got its answer, for `fit --explain`."""

import numpy as np

from bayescheck.engines.grid.axes import Axis
from bayescheck.engines.grid.quadrature.orders import Quadrature
from bayescheck.errors import quoted
from bayescheck.results.figures import cell_keys
from bayescheck.results.posterior import Step

_MOST_ROWS = 12


def explain(quadrature: Quadrature) -> list[Step]:
    target, search = quadrature.target, quadrature.search
    layout = target.layout
    steps = [
        Step(f"{quoted(block.group.unknowns)} is integrated out by conjugacy at every point.")
        for block in layout.blocks
    ]
    if layout.memberships is not None:
        steps.append(Step(f"{quoted(layout.memberships.variables)} is summed out row by row at every node."))
    if layout.finite:
        steps.append(_states(quadrature))
    if search.surrogate is not None:
        steps.append(
            Step(
                "The log density is costly, so it is replaced by a polynomial through "
                f"{search.surrogate.coefficients.size:,} of its values. "
                f"At other points it is right to {search.surrogate.error:.1g}."
            )
        )
    rows = [
        (
            nest.axis.key,
            _scale(nest.axis),
            f"{len(nest.outermost.panels):,}",
            f"{nest.log_mass:.6f}",
            f"{nest.error:.1g}",
        )
        for nest in quadrature.nests
    ]
    orders = ", once with each unknown outermost. The results must agree" if len(rows) > 1 else ""
    text = (
        f"Prior times likelihood is computed at {target.evaluations:,} points and integrated over "
        f"{layout.names}{orders}. Dividing by the integral gives the posterior."
    )
    return [*steps, Step(text, (("unknown", "scale", "panels", "log integral", "error"), *rows))]


def _scale(axis: Axis) -> str:
    return "logit" if axis.is_bounded else "log" if np.isfinite([axis.lower, axis.upper]).any() else "its own"


def _states(quadrature: Quadrature) -> Step:
    target, nest = quadrature.target, quadrature.best
    shown = np.sort(np.argsort(-nest.state_probabilities, kind="stable")[:_MOST_ROWS])
    columns = {}
    for variable in target.layout.finite:
        cells = target.states[variable.name].reshape(-1, target.state_count)[:, shown]
        for key, values in zip(cell_keys(variable.name, variable.dims), cells, strict=True):
            over = variable.over
            columns[key] = [
                f"{value:g}" if over is None else str(over.labels[int(value)]) for value in values
            ]
    columns["log integral"] = [f"{value:.4f}" for value in nest.outermost.log_mass[shown]]
    columns["posterior "] = [f"{value:.4g}" for value in nest.state_probabilities[shown]]
    likeliest = f" These are the likeliest {_MOST_ROWS}." if target.state_count > _MOST_ROWS else ""
    return Step(
        f"Each of the {target.state_count:,} states of {quoted(target.layout.finite)} has a grid of its own."
        + likeliest,
        (tuple(name.strip() for name in columns), *zip(*columns.values(), strict=True)),
    )
