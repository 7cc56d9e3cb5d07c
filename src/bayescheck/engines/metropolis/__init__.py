"""The hand-written Metropolis reference: many walkers in lockstep. docs/metropolis.md explains it."""

import math

import numpy as np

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
        return sample(model, settings) if settings.jump is None else plain_walk(model, settings)


def _nothing_to_infer(model: Model, settings: Settings) -> Posterior:
    log_evidence = 0.0
    for variable in model.observed:
        log_evidence += float(LogJoint([variable])({})[0])
        if log_evidence == -math.inf:
            raise ImpossibleData(f"the model gives `{variable.name}` probability zero.", variable.place)
    return Posterior("metropolis", Draws({}, settings.independent_draws(model)), log_evidence=log_evidence)
