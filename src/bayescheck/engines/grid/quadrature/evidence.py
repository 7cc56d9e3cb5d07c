"""The evidence: the whole mass, over the mass of the prior that `require` leaves."""

from dataclasses import replace

import numpy as np

from bayescheck.engines.grid.integrand import Integrand
from bayescheck.engines.grid.layout import direct_layout
from bayescheck.engines.grid.quadrature.orders import Quadrature, integrate
from bayescheck.errors import NotApplicable
from bayescheck.model import Model

_LEAST_ERROR = 1e-6


def log_evidence(quadrature: Quadrature) -> tuple[float, float]:
    """The log evidence and its error."""
    log_kept, error = _log_prior_kept(quadrature.layout.model)
    return quadrature.refined_log_mass() - log_kept, max(quadrature.error + error, _LEAST_ERROR)


def _log_prior_kept(model: Model) -> tuple[float, float]:
    if not model.restricted:
        return 0.0, 0.0
    prior = replace(model, random={v.name: v for v in model.unknowns if v.name in model.restricted})
    layout = direct_layout(prior, prior.unknowns)
    if not layout.is_within_limits:
        raise NotApplicable(f"the prior of {layout.names} is too large for a grid.")
    integrand = Integrand(layout)
    if not layout.size:
        states = np.arange(integrand.state_count)
        return float(np.logaddexp.reduce(integrand.log_density(np.empty((0, len(states))), states))), 0.0
    quadrature = integrate(integrand)
    return quadrature.refined_log_mass(), quadrature.error
