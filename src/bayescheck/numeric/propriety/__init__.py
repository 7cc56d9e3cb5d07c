"""Refuse a model whose Flat priors can be shown to leave the posterior with infinite mass.

The argument is Fubini's. Take a state at random and move it along a flow that runs off to infinity. If the
density, times the volume that the flow sweeps out, does not die away, then the same holds for a set of states
of positive measure, and the mass is infinite. `flows` tries one Flat cell at a time, and `directions` tries
combinations of them. To find no such flow proves nothing, so the engines keep their own watch.
"""

from weakref import WeakSet

import numpy as np

from bayescheck.errors import BadInput, quoted
from bayescheck.model import Model
from bayescheck.numeric.propriety.directions import endless_direction
from bayescheck.numeric.propriety.flows import endless_flow
from bayescheck.numeric.propriety.states import FlatCells, possible_states

_passed: WeakSet[Model] = WeakSet()


def refuse_improper_posterior(model: Model) -> None:
    """Raise BadInput if the posterior of a prepared model is shown to be improper."""
    cells = FlatCells(model)
    if not cells.count or model in _passed:
        return
    with np.errstate(all="ignore"):
        for state in possible_states(model, np.random.default_rng(0)):
            if found := endless_flow(model, cells, state) or endless_direction(model, cells, state):
                owners = list(dict.fromkeys(map(cells.owner, found.cells)))
                flat = owners[0].family_name
                proper = f"a {flat.replace('Flat', 'Normal')} of a plausible width"
                hint = f"Give {quoted(owners)} a proper prior in place of {flat}, such as {proper}."
                raise BadInput(f"the posterior is improper: {found.reason}.", owners[0].place, hint)
    _passed.add(model)
