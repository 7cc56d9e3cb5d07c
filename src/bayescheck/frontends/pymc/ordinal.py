"""PyMC's ordinal distributions are Categoricals. Read as ordinal, they are quicker and keep their digits."""

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors
from scipy.special import expit, ndtr

from bayescheck.frontends.pymc.axes import Laid
from bayescheck.frontends.pymc.interpreter import Interpreter, Tensor, name_of, needs, parents_first
from bayescheck.frontends.pymc.tensors import Reader

_LINKS = {"OrderedLogistic": expit, "OrderedProbit": ndtr}


def ordinal_parts(reader: Reader, p: Tensor) -> tuple[str, Laid, Laid] | None:
    """The family, `eta` and the cutpoints, if `p` follows from their differences alone, as it should."""
    *cells, count = shape = reader.shape(p)
    for gaps in ancestors([p]):
        is_difference = (
            gaps.owner and isinstance(gaps.owner.op, pt.elemwise.Elemwise) and name_of(gaps.owner.op) == "Sub"
        )
        if not is_difference or count < 3 or reader.shape(gaps) != (*cells, count - 1):
            continue
        first, last = gaps.owner.inputs
        sign, eta, cutpoints = (1, last, first) if reader.shape(last)[-1] == 1 else (-1, first, last)
        if reader.shape(eta)[-1] != 1:
            continue
        above: dict[Tensor, None] = {gaps: None}
        for tensor in parents_first(p, above, needs):
            above[tensor] = None
        if not reader.variables.keys().isdisjoint(above):
            continue
        tried = np.sort(np.random.default_rng(0).normal(size=(*cells, count - 1)))
        given = {x: reader.trace(x) for x in reader.variables} | {gaps: sign * tried}
        found = Interpreter(given)(p)
        for family, link in _LINKS.items():
            if found.shape == shape and np.allclose(
                found, np.diff(link(tried), prepend=0, append=1), 0, 1e-12
            ):
                expression, axes = reader(eta)
                return family, Laid(expression, axes[:-1]), reader(cutpoints)
    return None
