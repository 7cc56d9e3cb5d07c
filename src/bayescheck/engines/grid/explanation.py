"""How the grid got its answer, for `fit --explain`."""

import numpy as np

from bayescheck.engines.grid.quadrature.nesting import Nest
from bayescheck.engines.grid.quadrature.orders import Quadrature
from bayescheck.errors import quoted
from bayescheck.results.figures import cell_keys
from bayescheck.results.posterior import Step

_MOST_ROWS = 12


def explain(quadrature: Quadrature) -> list[Step]:
    integrand, layout, surrogate = quadrature.integrand, quadrature.layout, quadrature.search.surrogate
    conjugate = (quoted(block.names) for block in layout.blocks)
    steps = [Step(f"{names} is integrated out by conjugacy at every point.") for names in conjugate]
    if layout.memberships is not None:
        steps.append(Step(f"{quoted(layout.memberships.variables)} is summed out row by row at every node."))
    if layout.finite:
        steps.append(_states(quadrature))
    if surrogate is not None:
        text = (
            "The log density is costly, so it is replaced by a polynomial through "
            f"{surrogate.coefficients.size:,} of its values. "
            f"At other points it is right to {surrogate.error:.1g}."
        )
        steps.append(Step(text))
    rows = list(map(_row, quadrature.nests))
    orders = ", once with each unknown outermost. The results must agree" if len(rows) > 1 else ""
    text = (
        f"Prior times likelihood is computed at {integrand.evaluations:,} points and integrated over "
        f"{layout.names}{orders}. Dividing by the integral gives the posterior."
    )
    return [*steps, Step(text, (("unknown", "scale", "panels", "log integral", "error"), *rows))]


def _row(nest: Nest) -> tuple[str, ...]:
    scale = "logit" if nest.axis.is_bounded else "log" if nest.axis.has_bound else "its own"
    return (
        nest.axis.key,
        scale,
        f"{len(nest.outermost.panels):,}",
        f"{nest.log_mass:.6f}",
        f"{nest.error:.1g}",
    )


def _states(quadrature: Quadrature) -> Step:
    integrand, nest = quadrature.integrand, quadrature.best
    shown = np.sort(np.argsort(-nest.state_probabilities, kind="stable")[:_MOST_ROWS])
    columns, finite, count = {}, integrand.layout.finite, integrand.state_count
    for variable in finite:
        cells = integrand.states[variable.name].reshape(-1, count)[:, shown]
        for key, values in zip(cell_keys(variable.name, variable.dims), cells, strict=True):
            columns[key] = [str(variable.over.labels[int(x)]) if variable.over else f"{x:g}" for x in values]
    columns["log integral"] = [f"{value:.4f}" for value in nest.outermost.log_mass[shown]]
    columns["posterior "] = [f"{value:.4g}" for value in nest.state_probabilities[shown]]
    likeliest = f" These are the likeliest {_MOST_ROWS}." if count > _MOST_ROWS else ""
    text = f"Each of the {count:,} states of {quoted(finite)} has a grid of its own.{likeliest}"
    return Step(text, (tuple(name.strip() for name in columns), *zip(*columns.values(), strict=True)))
