"""Under `auto` and in a check, give way where Metropolis would plainly be quicker."""

from bayescheck.errors import Slower
from bayescheck.graph import cell_count
from bayescheck.model import Model
from bayescheck.numeric.batches import BatchedProgram
from bayescheck.numeric.densities import Term
from bayescheck.numeric.rewriting.sums import summed
from bayescheck.results.posterior import Settings

# Figures without noise are worth about a second at the usual `ess`, and a few times a sampler's work.
_ALWAYS_WORTH = 2e9
_WORTH_OF_QUADRATURE = 2
_COST_OF_A_SERIES = 3
"""A hidden series and its spreads mix slowly: a sampler takes from once to thirty times its usual work."""


def give_way_if_slower(model: Model, settings: Settings, work: float, names: str) -> None:
    """Raise Slower if `work`, in array cells computed, is too much beside a sampler's."""
    draws = max(settings.ess, Settings.ess)
    if not settings.gives_way or work <= _ALWAYS_WORTH * draws / Settings.ess:
        return
    if work > _WORTH_OF_QUADRATURE * draws * _work_of_an_effective_draw(model):
        raise Slower(f"a grid over {names} would take longer than sampling.")


def _work_of_an_effective_draw(model: Model) -> float:
    """Fitted to timings. A Hamiltonian path takes about as many steps as the fourth root of the size."""
    density = BatchedProgram([summed(map(Term.of, model.factors))]).cells
    size = sum(cell_count(variable.dims) for variable in model.unknowns)
    has_series = any(v.name in model.looped and not v.discrete for v in model.unknowns)
    return (15_000 + 1_500 * size + 6 * density * size**0.25) * (_COST_OF_A_SERIES if has_series else 1)
