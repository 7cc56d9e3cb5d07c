"""Make room for the plotting libraries, beside a check whose draws fill the memory that is meant for it."""

from dataclasses import replace
from typing import cast

import numpy as np

from bayescheck.checks.outcome import Outcome
from bayescheck.results.fit import Fit

_MOST_CELLS_LEFT_ALONE = 8_000_000
_DRAWS_KEPT = 2_400


def thin_in_place(outcome: Outcome) -> bool:
    """Free most draws of each large fit, one fit at a time. The figures stay those of all the draws."""
    is_thinned = False
    for fits in cast(list[dict[str, Fit]], [outcome.fits, outcome.set_aside]):
        for engine in [engine for engine in fits if _is_large(fits[engine])]:
            fits[engine], is_thinned = _thinned(fits[engine]), True
    return is_thinned


def _is_large(fit: Fit) -> bool:
    draws = fit.posterior.draws
    cells = sum(series.size for series in draws.values.values())
    return cells > _MOST_CELLS_LEFT_ALONE and draws.count > 2 * max(_DRAWS_KEPT, draws.chains)


def _thinned(fit: Fit) -> Fit:
    draws = fit.posterior.draws
    count = draws.chains * -(-_DRAWS_KEPT // draws.chains)
    kept = draws.taken(np.arange(count) * draws.count // count)
    kept = replace(kept, arrangement=draws.arrangement, runs=draws.chains)
    thinned = replace(fit, posterior=replace(fit.posterior, draws=kept))
    vars(thinned)["figures"] = fit.figures
    return thinned
