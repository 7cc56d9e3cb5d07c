"""Faults of the model itself that integrating it brings to light."""

import numpy as np

from bayescheck.engines.grid.layout import Layout
from bayescheck.engines.grid.batches import Batched
from bayescheck.engines.grid.target import Target
from bayescheck.errors import BadInput, BayescheckError, ImpossibleData, NotApplicable, listing
from bayescheck.expressions import Apply, Array, Constant, Expression, walk
from bayescheck.model import Requirement
from bayescheck.numeric.sums import summed


def improper(layout: Layout, key: str) -> BadInput:
    flat = [variable for variable in layout.continuous if not variable.family.is_proper]
    return BadInput(
        f"the posterior is improper: its density does not die away as `{key}` grows without bound.",
        flat[0].place,
        f"Give {listing(f'`{variable.name}`' for variable in flat)} a proper prior in place of Flat.",
    )


def _adds(node: Expression) -> bool:
    return isinstance(node, Apply) and node.op == "add"


def nothing_possible(target: Target, probes: Array) -> BayescheckError:
    """Name the first statement that rules out every one of `probes`, (axes, states, count), left by the others."""
    values = target.values(probes, np.arange(target.state_count)[:, None])
    sums = [summed([term]) for term in target.terms.values()]
    logs = Batched(sums)(values, int(np.prod(probes.shape[1:])))
    survives = np.logical_and.accumulate(logs > -np.inf).any(axis=1)
    if survives.all():
        return NotApplicable(f"no values of {target.layout.names} were found at which the data is possible.")
    first = int(np.argmin(survives))
    statement = list(target.terms)[first]
    name = statement.text if isinstance(statement, Requirement) else statement.name
    is_certain = any(
        isinstance(node, Constant) and np.any(node.value == -np.inf)
        for node in walk([sums[first]], descend=_adds)
    )
    # Along one axis every change of a condition has been followed up; in more, a sliver may have been missed.
    if target.size > 1 and not is_certain:
        return NotApplicable(f"no values of {target.layout.names} were found at which `{name}` is possible.")
    if isinstance(statement, Requirement):
        return BadInput(f"`{name}` never holds under the prior.", statement.place)
    return ImpossibleData(
        f"the data for `{name}` has probability zero, whatever the value of {target.layout.names}.",
        statement.place,
        "Check the data, or widen the priors.",
    )
