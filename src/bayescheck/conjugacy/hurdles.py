"""An observed hurdle as two statements, so that each may be conjugate, or independent of the other."""

from dataclasses import replace

import numpy as np

from bayescheck.distributions import Distribution
from bayescheck.distributions.discrete import Bernoulli
from bayescheck.distributions.zeros import Hurdle
from bayescheck.graph import Constant, Dim, Variable, is_number
from bayescheck.model import Model, Random
from bayescheck.model.preparation import cut


def with_hurdles_split(model: Model) -> Model:
    """A prepared model with the same posterior and evidence."""
    return replace(model, random={part.name: part for v in model.random.values() for part in _parts(v)})


def _parts(variable: Random) -> list[Random]:
    hurdle, x = variable.distribution, variable.observed
    if x is None or not isinstance(hurdle, Hurdle):
        return [variable]
    if is_number(hurdle.arguments["psi"], 1) and variable.discrete:
        return [variable]
    is_past = (x != 0).astype(float)
    crossings = replace(
        variable,
        node=Variable(f"{variable.name} > 0", variable.dims, (0, 1), integer=True),
        distribution=Distribution(Bernoulli, {"p": hurdle.arguments["psi"]}),
        observed=is_past,
    )
    # With nothing but zeros, rows that count for nothing keep their parents among the unknowns.
    counts = is_past if variable.counts is None else is_past * variable.counts
    inner = Hurdle.of(hurdle.inner[0], Constant(1)) if variable.discrete else hurdle.inner[0]
    amounts = replace(variable, distribution=inner, observed=np.where(is_past, x, 1), counts=counts)
    if variable.plate and len(past := np.flatnonzero(x)):
        # A zero may have parameters that no amount could have, such as the log of no exposure.
        amounts = cut(amounts, past, Dim(f"{variable.name}_positive", past), variable.name)
        amounts = replace(amounts, counts=counts.ravel()[past])
    return [crossings, amounts]
