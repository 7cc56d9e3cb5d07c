"""Solve a model with PyMC, which shares the parsed model with the other engines and nothing numeric.

`translation` makes PyTensor graphs, `marginalisation` and `target` make the density that is sampled, `modes`
and `sampling` explore it, and `prediction` adds what follows. PyMC is imported on first use.
"""

from collections.abc import Mapping

from bayescheck.engines.pymc.isolation import isolated
from bayescheck.graph import Array, cell_count
from bayescheck.model import Model
from bayescheck.results.posterior import MOST_CELLS_DRAWN, Posterior, Settings


def solve(model: Model, settings: Settings) -> Posterior:
    with isolated():
        from bayescheck.engines.pymc.solving import posterior_of

        return posterior_of(model, settings)


def most_effective_draws(model: Model) -> int:
    """The largest `ess` that the chains aim for. Memory holds four draws for each."""
    return max(250, MOST_CELLS_DRAWN // sum(cell_count(v.dims) for v in model.unknowns) // 4)


def log_density(model: Model, values: Mapping[str, Array]) -> dict[str, Array]:
    """PyMC's log density of each unknown and observed statement of a prepared model, shaped (batch,).

    `values` holds the unknowns, each (*dims, batch). Densities are summed over cells and counts, on the
    natural scale. They are -inf outside the support and where a parameter is not valid.
    """
    with isolated():
        from bayescheck.engines.pymc.translation.distributions import statement_densities

        return statement_densities(model, values)
