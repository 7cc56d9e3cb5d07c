"""Integrals that are zero, that are infinite, or that floating point cannot hold."""

from collections.abc import Callable

import numpy as np

from bayescheck.engines.grid.integrand import Integrand
from bayescheck.engines.grid.layout import Layout
from bayescheck.engines.grid.modes.search import ModeSearch
from bayescheck.engines.grid.quadrature.drawing import conditional_quantiles
from bayescheck.engines.grid.quadrature.nesting import Nest
from bayescheck.errors import BadInput, BayescheckError, ImpossibleData, NotApplicable, listing
from bayescheck.graph import Array, Constant, walk
from bayescheck.model import Requirement
from bayescheck.numeric.batches import BatchedProgram
from bayescheck.numeric.rewriting.sums import summed

_LONGEST_RIDGE = 1e12
_FAR_ALONG_A_RAY = np.array([1e6, 1e9, 1e12])


def refuse_endless_ridge(search: ModeSearch) -> None:
    """Along a ridge that never falls, the climb stretches its basis until rounding error stops it."""
    layout, modes = search.integrand.layout, search.modes
    basis = modes.bases[modes.heaviest_state, 0]
    lengths = np.linalg.norm(basis, axis=1)
    if np.linalg.cond(basis / lengths[:, None]) > _LONGEST_RIDGE:
        axis = next(axis for axis in search.integrand.axes if axis.order[0] == lengths.argmax())
        if not axis.variable.is_proper:
            raise _improper(layout, axis.key)
        raise NotApplicable(f"{layout.names} lie along a ridge too narrow for floating point.")
    if search.may_be_improper:
        _refuse_plateau(search)


def _refuse_plateau(search: ModeSearch) -> None:
    """If the density stays up in a tube around a ray through the Flat unknowns, its mass is infinite."""
    integrand, state = search.integrand, search.modes.heaviest_state
    top, basis = search.modes.centres[state, 0], search.modes.bases[state, 0]
    flat = {axis.order[0]: axis.key for axis in integrand.axes if not axis.variable.is_proper}
    sds = np.linalg.norm(basis, axis=1)
    rays = np.vstack([top, basis.T, np.diag(sds)]) * np.isin(np.arange(integrand.size), list(flat))
    rays = np.vstack([rays, -rays])
    lengths = np.abs(rays / sds).max(axis=1)
    rays = rays[lengths > 0] / lengths[lengths > 0, None]
    tube = 0.01 * np.vstack([basis.T, -basis.T])
    points = top + tube[:, None, None] + _FAR_ALONG_A_RAY[:, None, None] * rays
    lowest = integrand.log_density(np.moveaxis(points, -1, 0), state).min(axis=0)
    is_high = lowest[-1] > integrand.log_density(top[:, None], state) - 30
    stays_up = is_high & (np.diff(lowest, axis=0) > -1e-3).all(axis=0)
    if stays_up.any():
        raise _improper(integrand.layout, flat[int(np.abs(rays[stays_up.argmax()] / sds).argmax())])


def checked(nest: Nest) -> Nest:
    """The nest, unless its integral is zero or has no end."""
    integrand, key, is_flat = nest.search.integrand, nest.axis.key, not nest.axis.variable.is_proper
    if nest.log_mass == -np.inf:
        raise _nothing_possible(integrand, np.moveaxis(nest.search.probes, -1, 0))
    is_open = nest.outermost.is_open.any()
    if is_flat and (is_open or _ends_in_overflow(nest, np.zeros_like)):
        raise _improper(integrand.layout, key)
    if is_open or _ends_in_overflow(nest, nest.tail_emphasis):
        raise NotApplicable(f"`{key}` has mass where the density cannot be computed in floating point.")
    return nest


def _ends_in_overflow(nest: Nest, emphasis: Callable[[Array], Array]) -> bool:
    """Whether what looks like the end of the support is only the end of floating point."""
    state, u = nest.outermost.drops_to_zero(emphasis)
    if not len(state):
        return False
    # The farthest from the centre on either side are the suspects.
    chosen = np.unique([*np.argsort(u)[:4], *np.argsort(u)[-4:]])
    state, points = state[chosen], u[None, chosen]
    while len(points) < nest.size:
        points = np.vstack([points, conditional_quantiles(nest, points, state, np.full(len(state), 0.5))[0]])
    return nest.search.integrand.is_at_floating_point_limit(nest.axis.to_model(list(points)), state)


def _improper(layout: Layout, key: str) -> BadInput:
    flat = [variable for variable in layout.continuous if not variable.is_proper]
    return BadInput(
        f"the posterior is improper: its density does not die away as `{key}` grows without bound.",
        flat[0].place,
        f"Give {listing(f'`{v.name}`' for v in flat)} a proper prior in place of {flat[0].family_name}.",
    )


def _nothing_possible(integrand: Integrand, probes: Array) -> BayescheckError:
    """Name the statement that rules out the last of the `probes`, (axes, states, count)."""
    values = integrand.values(probes, np.arange(integrand.state_count)[:, None])
    sums = [summed([term]) for term in integrand.terms.values()]
    logs = BatchedProgram(sums).rows(values, int(np.prod(probes.shape[1:])))
    survives = np.logical_and.accumulate(logs > -np.inf).any(axis=1)
    if survives.all():
        return NotApplicable(
            f"no values of {integrand.layout.names} were found at which the data is possible."
        )
    first = int(np.argmin(survives))
    statement = list(integrand.terms)[first]
    name = statement.text if isinstance(statement, Requirement) else statement.name
    parts = walk([sums[first]], descend=lambda node: node.op == "add")
    is_certain = any(isinstance(node, Constant) and np.any(node.value == -np.inf) for node in parts)
    # Along one axis every change of a condition has been followed up; in more, a sliver may have been missed.
    if integrand.size > 1 and not is_certain:
        return NotApplicable(
            f"no values of {integrand.layout.names} were found at which `{name}` is possible."
        )
    if isinstance(statement, Requirement):
        return BadInput(f"`{name}` never holds under the prior.", statement.place)
    return ImpossibleData(
        f"the data for `{name}` has probability zero, whatever the value of {integrand.layout.names}.",
        statement.place,
        "Check the data, or widen the priors.",
    )
