"""From a prepared model to its posterior."""

from dataclasses import replace

import numpy as np

from bayescheck.engines.pymc.forward import consequences
from bayescheck.engines.pymc.starts import impossible
from bayescheck.engines.pymc.target import Target
from bayescheck.errors import listing
from bayescheck.model import Model
from bayescheck.results.draws import Draws
from bayescheck.results.posterior import Posterior, Settings


def posterior_of(model: Model, settings: Settings) -> Posterior:
    rng = settings.rng("pymc")
    settings.progress("pymc: compiling", 0)
    target = Target(model)
    if target.size:
        # Imported here because a model with nothing to sample has no need of nutpie or ArviZ.
        from bayescheck.engines.pymc.sampling import sample

        posterior = sample(target, settings, rng)
    else:
        count = settings.independent_draws(model)
        if (values := target.draws_given(np.empty(0), count, rng)) is None:
            raise impossible(target, np.empty((0, 1)))
        posterior = Posterior("pymc", Draws(values, count), diagnostics={"sampler": "independent draws"})
    draws = posterior.draws
    summed = {"summed_out": listing(one.variable.name for one in target.summed)} if target.summed else {}
    return replace(
        posterior,
        draws=replace(draws, values=consequences(model, draws.values, draws.count, rng)),
        diagnostics={**posterior.diagnostics, **summed},
    )
