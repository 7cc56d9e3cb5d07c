"""The hand-written Metropolis reference: many walkers in lockstep. See docs/how-it-works/metropolis.md."""

import math
from dataclasses import replace

import numpy as np

from bayescheck.engines.metropolis.modes.jumps import REAL_SHARE, is_reached
from bayescheck.engines.metropolis.modes.search import may_conflict
from bayescheck.engines.metropolis.plain import plain_walk
from bayescheck.engines.metropolis.sampler import sample
from bayescheck.errors import ImpossibleData
from bayescheck.model import Model
from bayescheck.numeric.densities import LogJoint
from bayescheck.results.draws import Draws
from bayescheck.results.posterior import Posterior, Settings


def solve(model: Model, settings: Settings) -> Posterior:
    if not model.unknowns:
        return _nothing_to_infer(model, settings)
    # Proposals stray to where densities overflow or are undefined, and are rejected there.
    with np.errstate(all="ignore"):
        if settings.jump is None:
            return sample(model, settings)
        return _with_missed_modes(model, plain_walk(model, settings), settings)


def _with_missed_modes(model: Model, walk: Posterior, settings: Settings) -> Posterior:
    """Four chains can agree on a mode that has none of the mass, so a short tuned run looks for others."""
    if not walk.reliable or not may_conflict(model):
        return walk
    modes = sample(model, replace(settings, ess=200)).modes
    problems = [
        f"The walk never reached a mode that has about {mode.share:.0%} of the mass; leave out the jump."
        for mode in modes
        if mode.share > REAL_SHARE and not is_reached(mode, walk.draws.values)
    ]
    return replace(walk, modes=modes, problems=tuple(problems[:1]))


def _nothing_to_infer(model: Model, settings: Settings) -> Posterior:
    log_evidence = 0.0
    for variable in model.observed:
        log_evidence += float(LogJoint([variable])({})[0])
        if log_evidence == -math.inf:
            raise ImpossibleData(f"the model gives `{variable.name}` probability zero.", variable.place)
    return Posterior("metropolis", Draws({}, settings.independent_draws(model)), log_evidence=log_evidence)
