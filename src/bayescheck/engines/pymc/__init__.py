"""Solve a model with PyMC, which shares the parsed model with the other engines and nothing numeric.

`translation` makes PyTensor graphs, `marginalisation` and `target` make the density that is sampled, `modes`
and `sampling` explore it, and `prediction` adds what follows. PyMC is imported on first use.
"""

from collections.abc import Mapping

from bayescheck.engines.pymc.isolation import isolated
from bayescheck.graph import Array, cell_count
from bayescheck.model import Model
from bayescheck.results.posterior import MOST_CELLS_DRAWN, Posterior, Settings

_SPARE_DRAWS = 1_000
"""The least of many estimates of ESS is far too low where draws are few."""


def solve(model: Model, settings: Settings) -> Posterior:
    with isolated():
        from bayescheck.engines.pymc.solving import posterior_of

        return posterior_of(model, settings)


def cells_of_a_draw(model: Model) -> int:
    """Of the unknowns, and of what follows from them and is no larger, such as a rate for each logit."""
    largest = max((cell_count(variable.dims) for variable in model.unknowns), default=1)
    sizes = (cell_count(variable.dims) for variable in model.reported.values())
    return max(1, sum(size for size in sizes if size <= largest))


def most_effective_draws(model: Model) -> int:
    """The largest `ess` that the chains aim for, so that `most_draws` fit in memory."""
    draws = MOST_CELLS_DRAWN // sum(cell_count(variable.dims) for variable in model.unknowns)
    return max(250, (draws - _SPARE_DRAWS) // 2)


def most_draws(model: Model, ess: int) -> int:
    """How many draws are kept. In a large model, the chains are thinned to two for each effective draw."""
    return max(2 * ess + _SPARE_DRAWS, MOST_CELLS_DRAWN // 2 // cells_of_a_draw(model))


def log_density(model: Model, values: Mapping[str, Array]) -> dict[str, Array]:
    """PyMC's log density of each unknown and observed statement of a prepared model, shaped (batch,).

    `values` holds the unknowns, each (*dims, batch). Densities are summed over cells and counts, on the
    natural scale. They are -inf outside the support and where a parameter is not valid.
    """
    with isolated():
        from bayescheck.engines.pymc.translation.densities import statement_densities

        return statement_densities(model, values)
