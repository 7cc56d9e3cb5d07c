"""Deterministic quadrature over up to three continuous unknowns in each independent part of a model.

`parts` splits the model, `layout` picks the axes, and `integrand` gives the log density on them. `modes`
finds the mass, and `quadrature` integrates along lines within lines, in every order. `marginals` reads off
the figures, and `solution` gathers them. `classroom` is the textbook grid of `--points`.
"""

import numpy as np

from bayescheck.conjugacy.hurdles import with_hurdles_split
from bayescheck.engines.grid.classroom import solve_on_points
from bayescheck.engines.grid.layout import direct_layout, layouts, unknowns_or_priors
from bayescheck.engines.grid.parts.solving import independent_parts, posterior_of_parts
from bayescheck.engines.grid.solution import foremost, posterior_in_turn
from bayescheck.errors import NotApplicable
from bayescheck.model import Model
from bayescheck.results.posterior import Posterior, Settings


@np.errstate(all="ignore")
def solve(model: Model, settings: Settings) -> Posterior:
    if settings.points is None:
        return _solve_finely(model, settings)
    return solve_on_points(model, settings, lambda: _solve_finely(model, settings))


def _solve_finely(model: Model, settings: Settings) -> Posterior:
    """A small model is tried whole first, since quadrature then also covers what spans its parts."""
    model = with_hurdles_split(model)
    direct = direct_layout(model, unknowns_or_priors(model))
    is_small = direct.size > 0 and direct.is_within_limits and direct.is_quick
    reasons = []
    for attempt in (_whole, _in_parts) if is_small else (_in_parts, _whole):
        try:
            if (posterior := attempt(model, settings)) is not None:
                return posterior
        except NotApplicable as reason:
            reasons.append(reason)
    raise foremost(reasons)


def _whole(model: Model, settings: Settings) -> Posterior | None:
    return posterior_in_turn(layouts(model), settings)


def _in_parts(model: Model, settings: Settings) -> Posterior | None:
    parts = independent_parts(model)
    return posterior_of_parts(model, parts, settings) if parts else None
