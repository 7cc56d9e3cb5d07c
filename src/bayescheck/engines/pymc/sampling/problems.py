"""Say what is wrong with a finished run, if anything is."""

from collections.abc import Iterator, Mapping

import numpy as np

from bayescheck.engines.pymc.modes.weighing import is_visited
from bayescheck.engines.pymc.sampling.diagnostics import MOST_RHAT
from bayescheck.engines.pymc.sampling.running import CHAINS, FEWEST_JUDGED, Run
from bayescheck.engines.pymc.target import Target
from bayescheck.engines.pymc.underflow import walled_by_rounding
from bayescheck.errors import quoted
from bayescheck.graph import Array


def problems_of(run: Run, values: Mapping[str, Array]) -> Iterator[str]:
    target, mixing = run.sampler.target, run.mixing

    def owner(coordinate: int | np.integer) -> str:
        return next(name for name, index in target.coordinates.items() if np.any(index == coordinate))

    if run.drawn < FEWEST_JUDGED:
        names = quoted([variable.name for variable in target.sampled])
        yield f"The step budget was spent on tuning the sampler for {names}: {_cause(target)}."
        return
    if mixing.modes is not None:
        low, high = mixing.modes
        yield (
            f"The chains settled in separate modes of `{mixing.most_divided}`, near {low:.3g} and "
            f"{high:.3g}, and PyMC could not weigh the modes against one another. If they are mirror "
            "solutions, keep one with a `require` line."
        )
        return
    # Chains that have not mixed leave much unvisited that is no mode.
    rng, has_mixed = run.settings.rng("pymc scouts"), mixing.rhat <= MOST_RHAT
    missed = run.pilots.unvisited(run.lowest, run.highest, run.sampler, rng) if has_mixed else None
    if missed is not None:
        yield f"The chains missed a mode of `{owner(missed)}` that a trial run found."
    elif mode := next((mode for mode in run.pilots.modes if not is_visited(mode, values)), None):
        yield f"The chains missed a mode of {quoted(list(mode.box))} with about {mode.share:.2g} of the mass."
    elif has_mixed and (coordinate := _rugged_coordinate(run)) is not None:
        yield f"`{owner(coordinate)}` has so many modes that PyMC may have missed the heaviest."
    compared = [name for name in run.digits.arrays if name in target.rough]
    if rounded := compared or walled_by_rounding(target, run.latest):
        yield f"The posterior of {quoted(rounded)} reaches so near a bound that PyMC's density fails there."
    if (moves := run.moves.min(axis=0)).min() < 0.01 * run.drawn:
        yield f"A chain is stuck: `{owner(moves.argmin())}` hardly moves in it."
    if run.diverges:
        yield (
            f"{run.divergences:,} of {CHAINS * run.drawn:,} draws diverged with {run.sampler.description}, "
            f"mostly towards one end of `{owner(abs(run.where_diverging).argmax())}`: the posterior is too "
            "narrow there for NUTS to enter, as in a funnel."
        )
    elif mixing.rhat > MOST_RHAT:
        yield f"The chains differ on `{mixing.most_divided}` (R-hat {mixing.rhat:.3g}): {_cause(target)}."
    elif mixing.ess < run.wanted:
        yield (
            f"The step budget gave only {mixing.ess:,.0f} of {run.wanted:,} effective draws of "
            f"`{mixing.slowest}`: {_cause(target)}."
        )


def _rugged_coordinate(run: Run) -> int | None:
    """One along which most particles lie where the chains do not, if the populations ended apart."""
    if (particles := run.pilots.particles) is None or particles.are_complete:
        return None
    is_outside = (particles.points < run.lowest) | (particles.points > run.highest)
    return int(is_outside.sum(axis=0).argmax()) if is_outside.any(axis=1).mean() > 0.2 else None


def _cause(target: Target) -> str:
    if target.rough:
        return f"the density moves in jumps along {quoted(target.rough)}, which PyMC explores slowly"
    if improper := [v.family_name for v in target.model.unknowns if not v.is_proper]:
        return f"with a {improper[0]} prior, the data may not pin it down"
    if target.model.requirements:
        return "the posterior may press against a `require`, where a Truncated prior would serve better"
    return "the posterior may have several modes, or a narrow ridge"
