"""The distribution of a count over a long plate of independent finite cells, by convolution."""

import numpy as np

from bayescheck.conjugacy.columns import Columns
from bayescheck.conjugacy.links import NoLink
from bayescheck.engines.exact.enumeration.colouring import MOST_ENTRIES, JointStates
from bayescheck.engines.exact.enumeration.network import Network
from bayescheck.engines.exact.enumeration.scopes import pooled_scopes
from bayescheck.graph import Along, sum_by, variables_in, widest
from bayescheck.graph.dependence import NONE
from bayescheck.results.marginals import Finite

_MOST_VALUES = 200_000


def marginal_of_total(network: Network, node: Along) -> Finite:
    """`node` must sum, or average, whole numbers to a single one; NoLink otherwise."""
    names, dims = variables_in(node), node.operand.dims
    if node.op not in ("sum", "mean") or node.dims or not all(name in network.cells.slices for name in names):
        raise NoLink
    scopes = network.cells.scopes([node.operand], dims)
    part_of = network.independent_parts(names, scopes)
    parts = np.unique(np.where(scopes[:, -1] == NONE, NONE, part_of[scopes[:, -1]]), return_inverse=True)[1]
    count, width = int(parts.max()) + 1, widest([node])
    states = JointStates(network.cells, pooled_scopes([parts], [scopes], count), width)
    if states.batch * width > MOST_ENTRIES:
        raise NoLink
    weights = np.broadcast_to(network.probabilities(states, names), (count, states.batch))
    (summands,) = Columns([node.operand], dims)(states.values(names))
    sums = np.where(weights > 0, sum_by(parts[:, None], summands, count), 0)
    lowest = sums.min(axis=1, keepdims=True)
    if np.any(sums % 1 != 0) or np.ptp(sums, axis=1).sum() > _MOST_VALUES:
        raise NoLink
    # Pairs of like length, without the tails that underflow: 10,000 cells then take milliseconds.
    pending = [(0, chances) for chances in map(np.bincount, (sums - lowest).astype(np.intp), weights)]
    for (start, first), (other_start, other) in zip(*[iter(pending)] * 2, strict=False):
        both = np.convolve(first, other)
        kept = np.flatnonzero(both > 1e-300)
        pending.append((start + other_start + kept[0], both[kept[0] : kept[-1] + 1]))
    start, chances = pending[-1]
    values = lowest.sum() + start + np.arange(len(chances))
    return Finite(values / (len(node.dim) if node.op == "mean" else 1), chances[None])
