"""Deterministic quadrature over up to three continuous unknowns.

`layout` picks the axes, `terrain` finds the hills, and `nesting` integrates along lines within lines, each
refined by `refinement`. `quadrature` does that in every order and compares; `solution` reads off the results.
"""

import numpy as np

from bayescheck.engines.grid.classroom import solve_on_points
from bayescheck.engines.grid.layout import layouts
from bayescheck.engines.grid.solution import posterior_of
from bayescheck.errors import NotApplicable
from bayescheck.model import Model
from bayescheck.results.posterior import Posterior, Settings

_PATIENCE_WITH_A_WAY_OUT = 0.3


@np.errstate(all="ignore")
def solve(model: Model, settings: Settings) -> Posterior:
    if settings.points is None:
        return _solve_finely(model, settings)
    return solve_on_points(model, settings, lambda: _solve_finely(model, settings))


def _solve_finely(model: Model, settings: Settings) -> Posterior:
    *earlier, last = layouts(model)
    for layout in earlier:
        try:
            return posterior_of(layout, settings, _PATIENCE_WITH_A_WAY_OUT)
        except NotApplicable:
            continue
    return posterior_of(last, settings)
