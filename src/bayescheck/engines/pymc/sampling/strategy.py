"""Choose a sampler, and try others while it diverges or is stuck in separate modes."""

import numpy as np

from bayescheck.engines.pymc.modes.mixture import StudentMixture
from bayescheck.engines.pymc.modes.pilots import PilotChains, run_pilots
from bayescheck.engines.pymc.modes.search import every_mode
from bayescheck.engines.pymc.modes.tempering import temper
from bayescheck.engines.pymc.sampling.chains import Sampler
from bayescheck.engines.pymc.sampling.jumping import Jumping
from bayescheck.engines.pymc.sampling.nuts import USUAL_ACCEPTANCE, Nuts
from bayescheck.engines.pymc.sampling.problems import problems_of
from bayescheck.engines.pymc.sampling.running import CHAINS, FEWEST_JUDGED, HOPELESS_NEED, Run
from bayescheck.engines.pymc.sampling.stepping import Stepping
from bayescheck.engines.pymc.series import can_be_non_centred
from bayescheck.engines.pymc.target import Target
from bayescheck.engines.pymc.translation.scores import SCORED_FAMILIES, is_always_scored
from bayescheck.engines.pymc.translation.supports import is_discrete
from bayescheck.engines.pymc.underflow import with_digits
from bayescheck.errors import NotApplicable, quoted
from bayescheck.graph import variables_in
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
    return _posterior(_across_tempered_modes(run, rng) or run)


def _with_nuts(target: Target, settings: Settings, rng: np.random.Generator) -> Run | None:
    """While NUTS diverges, try again with smaller steps, and with Normal funnels non-centred."""
    if (run := _begun(Nuts(target, USUAL_ACCEPTANCE), None, settings, rng)) is None:
        return None
    if jumping := _across_listed_modes(run, rng):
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


def _across_listed_modes(nuts: Run, rng: np.random.Generator) -> Run | None:
    """A run that jumps between modes, if there are several, all are known, and the jumps work."""
    target, pilots = nuts.sampler.target, nuts.pilots
    is_divided = nuts.mixing.modes is not None or len(pilots.modes) > 1
    if not is_divided or not _can_be_stepped(nuts):
        return None
    nuts.settings.progress("pymc: looking for modes", 0)
    modes = every_mode(target, np.transpose([chain.positions[:, -1] for chain in pilots.chains]), rng)
    if modes is None or len(modes) < 2:
        return None
    return _jumping(nuts, StudentMixture.at_modes(modes), rng)


def _across_tempered_modes(run: Run, rng: np.random.Generator) -> Run | None:
    """For chains that are stuck in their modes: a run that jumps between those that tempering finds."""
    particles = run.pilots.particles
    is_stuck = run.mixing.modes is not None or (particles is not None and not run.has_converged)
    if not is_stuck or not _can_be_stepped(run):
        return None
    run.settings.progress("pymc: looking for modes", 0)
    particles = particles or temper(run.sampler.target, rng)
    if particles is None or not particles.are_complete:
        return None
    # The pilots know of modes that are too light to hold a particle, or that only the optimiser reaches.
    points = np.concatenate([particles.points, *(chain.positions.T for chain in run.pilots.chains)])
    return _jumping(run, StudentMixture.fitted_to(points), rng)


def _can_be_stepped(run: Run) -> bool:
    return run.sampler.target.size <= (MOST_RESCUED if run.diverges else MOST_STEPPED)


def _jumping(stuck: Run, proposal: StudentMixture, rng: np.random.Generator) -> Run | None:
    run = _attempt(Jumping(stuck.sampler.target, proposal), stuck.pilots, stuck.settings, rng)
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
        problems=tuple(problems_of(run, values)),
        notes=tuple(notes),
        diagnostics={
            "sampler": run.sampler.description,
            "min_ess": run.mixing.ess,
            "max_rhat": run.mixing.rhat,
            "divergences": run.divergences,
            "evaluations": run.spent + run.pilots.evaluations,
        },
    )
