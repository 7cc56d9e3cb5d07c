"""From a prepared model to its posterior."""

from dataclasses import replace

import numpy as np

from bayescheck.engines.pymc.marginalisation.windows import first_ceilings, wider_ceilings
from bayescheck.engines.pymc.prediction.consequences import with_consequences
from bayescheck.engines.pymc.sampling.starts import impossible
from bayescheck.engines.pymc.target import Target
from bayescheck.engines.pymc.translation.supports import is_finite, with_own_supports
from bayescheck.errors import ImpossibleData, NotApplicable, listing
from bayescheck.graph import walk
from bayescheck.graph.opaque import Opaque
from bayescheck.model import Model
from bayescheck.results.draws import Draws
from bayescheck.results.posterior import Posterior, Settings


def posterior_of(model: Model, settings: Settings) -> Posterior:
    for node in walk(part for statement in model.factors for part in statement.inputs):
        if isinstance(node, Opaque) and not node.function.has_gradient:
            raise NotApplicable(f"PyTensor has no gradient for {node.function.name}.")
    model, rng = with_own_supports(model), settings.rng("pymc")
    ceilings = first_ceilings(model, rng)
    # This ends, because a count whose window has grown too wide is left to a step method.
    while True:
        target = Target(model, ceilings)
        try:
            posterior = _unknowns(target, settings, rng)
        except ImpossibleData:
            if all(is_finite(one.variable) for one in target.summed):
                raise
            ceilings = {}
            continue
        if not (wider := wider_ceilings(target, posterior.draws.values, rng)):
            break
        ceilings = ceilings | wider
    summed = {"summed_out": listing(one.variable.name for one in target.summed)} if target.summed else {}
    posterior = with_consequences(model, posterior, rng)
    return replace(posterior, diagnostics={**posterior.diagnostics, **summed})


def _unknowns(target: Target, settings: Settings, rng: np.random.Generator) -> Posterior:
    settings.progress("pymc: compiling", 0)
    if target.size:
        # Imported here because a model with nothing to sample has no need of nutpie or ArviZ.
        from bayescheck.engines.pymc.sampling.strategy import sample

        return sample(target, settings, rng)
    count = settings.independent_draws(target.model)
    if (values := target.draws_given(np.empty(0), count, rng)) is None:
        raise impossible(target, np.empty((0, 1)))
    return Posterior("pymc", Draws(values, count), diagnostics={"sampler": "independent draws"})
