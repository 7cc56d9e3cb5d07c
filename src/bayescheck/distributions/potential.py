"""A term that is added to the log density.

It is stated as an observation of zero whose log density is the term, so that engines treat it as any other
likelihood. It has no traits, so none of them can take it for one that it could integrate.
"""

import numpy as np

from bayescheck.distributions.constraints import BOUND, Support
from bayescheck.distributions.family import declare

POTENTIAL = declare(
    "Potential",
    in_language=False,
    domains={"term": BOUND},
    positional=1,
    forms={("term",): dict},
    support=lambda term: Support(),
    logp=lambda x, term: term,
    draw=lambda rng, shape, term: np.zeros(shape),
)
