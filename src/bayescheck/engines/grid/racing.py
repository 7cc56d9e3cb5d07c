"""Under `auto` and in a check, give way where Metropolis would plainly be quicker."""

from bayescheck.distributions.multivariate import MvNormal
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
_COST_OF_CORRELATION = 4
"""On a hidden series or correlated effects, a sampler takes from once to thirty times its usual work."""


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
    effects = (v for v in model.unknowns if v.parents and not v.discrete)
    is_correlated = any(v.name in model.looped or v.family is MvNormal for v in effects)
    return (15_000 + 1_500 * size + 6 * density * size**0.25) * (_COST_OF_CORRELATION if is_correlated else 1)
