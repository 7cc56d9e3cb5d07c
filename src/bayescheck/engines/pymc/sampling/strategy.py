"""Choose a sampler, try others while it diverges, and say what is wrong with the result."""

from collections.abc import Iterator, Mapping

import numpy as np

from bayescheck.engines.pymc.modes.pilots import PilotChains, run_pilots
from bayescheck.engines.pymc.modes.search import every_mode
from bayescheck.engines.pymc.modes.weighing import is_visited
from bayescheck.engines.pymc.sampling.chains import Sampler
from bayescheck.engines.pymc.sampling.diagnostics import MOST_RHAT
from bayescheck.engines.pymc.sampling.jumping import Jumping
from bayescheck.engines.pymc.sampling.nuts import USUAL_ACCEPTANCE, Nuts
from bayescheck.engines.pymc.sampling.running import CHAINS, FEWEST_JUDGED, HOPELESS_NEED, Run
from bayescheck.engines.pymc.sampling.stepping import Stepping
from bayescheck.engines.pymc.series import can_be_non_centred
from bayescheck.engines.pymc.target import Target
from bayescheck.engines.pymc.translation.scores import SCORED_FAMILIES, is_always_scored
from bayescheck.engines.pymc.translation.supports import is_discrete
from bayescheck.engines.pymc.underflow import walled_by_rounding, with_digits
from bayescheck.errors import NotApplicable, quoted
from bayescheck.graph import Array, variables_in
from bayescheck.model import Model
from bayescheck.results.draws import Draws
from bayescheck.results.posterior import Posterior, Settings

MOST_STEPPED = 20
"""With more coordinates than this, NUTS does better than a random walk even across jumps in the density."""
MOST_RESCUED = 2
"""Up to this many, a random walk takes over where NUTS fails badly. With more, it could miss a funnel."""
MORE_ACCEPTANCE = (0.95, 0.99)
HOPELESS_SHARE = 0.05
"""With this share of draws diverging, smaller steps are not tried."""
FEW_SHARE, FAIR_RHAT = 0.01, 1.05
"""Within both, a run that diverges is otherwise sound, though it has stopped early."""
SLOW = 0.1
"""With fewer effective draws than this for each draw, a funnel is tried non-centred though none diverged."""


def sample(target: Target, settings: Settings, rng: np.random.Generator) -> Posterior:
    """Draws of the unknowns, by Markov chains."""
    is_whole = any(is_discrete(variable) for variable in target.sampled)
    is_smooth = not is_whole and not (target.rough and target.size <= MOST_STEPPED)
    run = _with_nuts(target, settings, rng) if is_smooth else None
    if run is None or (run.diverges and run.mixing.modes is None and target.size <= MOST_RESCUED):
        run = _attempt(Stepping(target), None, settings, rng) or run
    if run is None:
        names = quoted([variable.name for variable in target.sampled])
        raise NotApplicable(f"PyMC's samplers cannot move {names} from any start.")
    return _posterior(run)


def _with_nuts(target: Target, settings: Settings, rng: np.random.Generator) -> Run | None:
    """While NUTS diverges, try again with smaller steps, and with Normal funnels non-centred."""
    if (run := _begun(Nuts(target, USUAL_ACCEPTANCE), None, settings, rng)) is None:
        return None
    if jumping := _across_modes(run, rng):
        return jumping
    funnels = _funnels(target.model).difference(target.walls.bounds)
    if funnels and run.mixing.ess < SLOW * CHAINS * run.drawn and not run.diverges:
        run = _quicker_form(run, funnels, rng)
    run.complete(rng)
    best = _with_smaller_steps(run, funnels, rng)
    # Non-centring comes first, as small steps can hide a funnel's neck. It fails where the data are strong.
    if funnels != run.sampler.target.non_centred and _barely_diverges(run) and not best.is_sound:
        centred = _with_smaller_steps(run, frozenset(), rng)
        return centred if centred.is_sound else best
    return best


def _with_smaller_steps(run: Run, non_centred: frozenset[str], rng: np.random.Generator) -> Run:
    """The first try that does not diverge, or else the one with most effective draws."""
    for target_accept in MORE_ACCEPTANCE:
        if not run.diverges or run.mixing.modes is not None:
            break
        target = run.sampler.target
        pilots: PilotChains | None = run.pilots
        if non_centred != target.non_centred:
            target, pilots = Target(target.model, target.ceilings, non_centred), None
        elif _is_past_smaller_steps(run, is_last=target_accept == MORE_ACCEPTANCE[-1]):
            break
        again = _attempt(Nuts(target, target_accept), pilots, run.settings, rng)
        if again is None or again.drawn < min(run.drawn, FEWEST_JUDGED):
            continue
        if not again.diverges or again.mixing.ess >= run.mixing.ess:
            run = again
    return run


def _barely_diverges(run: Run) -> bool:
    """Whether a few divergences are all that is wrong."""
    is_few = run.divergences <= FEW_SHARE * CHAINS * run.drawn
    return run.diverges and is_few and run.mixing.rhat <= FAIR_RHAT


def _is_past_smaller_steps(run: Run, *, is_last: bool) -> bool:
    """Whether a random walk should take over, or the smallest steps would be far beyond the budget."""
    if run.sampler.target.size <= MOST_RESCUED and run.divergences > HOPELESS_SHARE * CHAINS * run.drawn:
        return True
    return is_last and run.wanted > HOPELESS_NEED * run.budget * run.efficiency


def _quicker_form(centred: Run, funnels: frozenset[str], rng: np.random.Generator) -> Run:
    """A first round with the funnels non-centred, if that does better. It keeps what the pilots found."""
    source = centred.sampler.target
    target = Target(source.model, source.ceilings, funnels)
    if target.sampled != source.sampled:
        return centred
    run = _begun(
        Nuts(target, USUAL_ACCEPTANCE), centred.pilots.carried(source, target, rng), centred.settings, rng
    )
    return run if run is not None and run.efficiency > centred.efficiency else centred


def _across_modes(nuts: Run, rng: np.random.Generator) -> Run | None:
    """A run that jumps between modes, if there are several, all are known, and the jumps work."""
    target, pilots = nuts.sampler.target, nuts.pilots
    is_divided = nuts.mixing.modes is not None or len(pilots.modes) > 1
    if not is_divided or target.size > (MOST_RESCUED if nuts.diverges else MOST_STEPPED):
        return None
    nuts.settings.progress("pymc: looking for modes", 0)
    modes = every_mode(target, np.transpose([chain.positions[:, -1] for chain in pilots.chains]), rng)
    if modes is None or len(modes) < 2:
        return None
    run = _attempt(Jumping(target, modes), pilots, nuts.settings, rng)
    return run if run is not None and run.has_converged else None


def _begun(
    sampler: Sampler, pilots: PilotChains | None, settings: Settings, rng: np.random.Generator
) -> Run | None:
    settings.progress("pymc: looking for modes", 0)
    if (pilots := pilots or run_pilots(sampler, rng)) is None:
        return None
    run = Run(sampler.suited_to(pilots.chains), pilots, settings)
    return run if run.begin(rng) else None


def _attempt(
    sampler: Sampler, pilots: PilotChains | None, settings: Settings, rng: np.random.Generator
) -> Run | None:
    if run := _begun(sampler, pilots, settings, rng):
        run.complete(rng)
    return run


def _funnels(model: Model) -> frozenset[str]:
    """Normal unknowns whose scale is unknown too, and Normal series."""
    return frozenset(
        variable.name
        for variable in model.unknowns
        if variable.family.name in SCORED_FAMILIES
        and not is_always_scored(variable, model)
        and (
            can_be_non_centred(variable, model)
            if variable.name in model.looped
            else variables_in(*(x for name, x in variable.distribution.arguments.items() if name != "mu"))
        )
    )


def _posterior(run: Run) -> Posterior:
    target = run.sampler.target
    values, digits, stats = (trace.end_to_end() for trace in (run.values, run.digits, run.stats))
    nodes = {variable.name: variable.node for variable in target.sampled}
    notes = []
    if target.non_centred:
        notes.append(
            f"NUTS struggled at first, so it sampled {quoted(sorted(target.non_centred))} non-centred."
        )
    if run.wanted < run.settings.ess:
        notes.append(f"There are so many unknowns that memory holds only {run.wanted:,} effective draws.")
    return Posterior(
        "pymc",
        with_digits(Draws(values, len(stats["lp"]), "chains", CHAINS, stats), digits, nodes),
        modes=run.pilots.modes,
        problems=tuple(_problems(run, values)),
        notes=tuple(notes),
        diagnostics={
            "sampler": run.sampler.description,
            "min_ess": run.mixing.ess,
            "max_rhat": run.mixing.rhat,
            "divergences": run.divergences,
            "evaluations": run.spent + run.pilots.evaluations,
        },
    )


def _problems(run: Run, values: Mapping[str, Array]) -> Iterator[str]:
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


def _cause(target: Target) -> str:
    if target.rough:
        return f"the density moves in jumps along {quoted(target.rough)}, which PyMC explores slowly"
    if improper := [v.family_name for v in target.model.unknowns if not v.is_proper]:
        return f"with a {improper[0]} prior, the data may not pin it down"
    if target.model.requirements:
        return "the posterior may press against a `require`, where a Truncated prior would serve better"
    return "the posterior may have several modes, or a narrow ridge"
