"""The pointwise log likelihood, with the discrete unknowns of plates summed out.

Leave-one-out weights that are conditional on a row's hidden status can be badly wrong and still look
healthy, because the draws never hold the statuses that the row's own data rules out. So each observation
gets its density given the other data and the remaining unknowns:

    p(y_j | y_-j, theta) = sum_z p(z, y | theta) / sum_z p(z, y_-j | theta),

where z holds the hidden cells that are tied to y_j (Merkle, Furr and Rabe-Hesketh 2019).
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array

from bayescheck.errors import BadInput
from bayescheck.graph import (
    COMPARISONS,
    Array,
    Constant,
    Dim,
    Expression,
    cell_count,
    expand,
    numbered,
    slices,
    substitute,
    variables_in,
    walk,
)
from bayescheck.graph.dependence import Dependence, Ties, connected_parts, ranks_within
from bayescheck.graph.ops.along_a_dim import log_sum_exp
from bayescheck.model import Model, Random
from bayescheck.model.preparation import flat_cells
from bayescheck.numeric.densities import Term
from bayescheck.results.draws import Draws
from bayescheck.results.evaluation import evaluate_on_draws

_MOST_EVALUATIONS = 2_000_000_000
_MOST_CELLS_IN_TABLE = 20_000_000
_MOST_OPTIONAL_STATES = 1024
"""Past this, cells that are few beside the rows, such as a long gap in a series, stay at their draws."""
_NEGLIGIBLE_TAIL = 1e-9


@dataclass(frozen=True)
class _Clusters:
    """Sets of hidden cells of one size, which are independent of one another given the other unknowns."""

    slots: Mapping[str, Array]
    """For each variable that they hold, the rank of each cell within its cluster."""
    cells: Sequence[tuple[Term, Array]]
    """The cells of each term that read them."""
    numbers: Array
    """The cluster of each of those cells, end to end."""

    def state_count(self, ends: Mapping[str, tuple[int, int]]) -> int:
        return math.prod((ends[n][1] - ends[n][0] + 1) ** (int(x.max()) + 1) for n, x in self.slots.items())


def pointwise_log_likelihood(model: Model, draws: Draws, rng: np.random.Generator) -> dict[str, Array]:
    """The log density of each observation, (plate, draws), for a model without missing cells."""
    _refuse_hidden_thresholds(model)
    terms = [Term.of(statement) for statement in model.factors]
    hidden = sorted((v for v in model.unknowns if v.discrete and v.plate), key=lambda v: -cell_count(v.dims))
    per_row = {variable.name for variable in hidden if _is_per_row(variable, model)}
    reach = 1.5
    while True:
        ends = {variable.name: _ends(variable, draws, reach) for variable in hidden}
        sizes = [
            clusters
            for clusters in _clusters_by_size(hidden, terms)
            if clusters.state_count(ends) <= _MOST_OPTIONAL_STATES or per_row & clusters.slots.keys()
        ]
        cells = sum(clusters.state_count(ends) * len(clusters.numbers) for clusters in sizes)
        if cells > min(_MOST_EVALUATIONS // draws.count, _MOST_CELLS_IN_TABLE):
            if (smallest := hidden.pop()).name in per_row:
                raise _cannot_sum(smallest, "has too many states", "Lower `ess`, or sum it out in the model.")
            continue
        densities = _given_all_draws(model, draws, rng)
        if all(_sum_out(model, each, ends, draws, rng, densities) < _NEGLIGIBLE_TAIL for each in sizes):
            return densities
        reach *= 2


def _given_all_draws(model: Model, draws: Draws, rng: np.random.Generator) -> dict[str, Array]:
    logs = [expand(Term.of(variable).expression, variable.plate) for variable in model.measured]
    arrays = evaluate_on_draws(model, logs, draws, rng)
    return {v.name: np.fmax(x, -np.inf, out=x) for v, x in zip(model.measured, arrays, strict=True)}


def _is_per_row(variable: Random, model: Model) -> bool:
    """Whether it has a cell for every few of the observations that depend on it."""
    sizes = [cell_count(v.plate) for v in model.observed if variable.name in model.ancestors([v.name])]
    return any(1 < size <= 5 * cell_count(variable.dims) for size in sizes)


def _cannot_sum(variable: Random, reason: str, hint: str) -> BadInput:
    problem = f"`log_likelihood` needs the hidden `{variable.name}` summed out, but it {reason}."
    return BadInput(problem, variable.place, hint)


def _refuse_hidden_thresholds(model: Model) -> None:
    """A continuous cell that a row sees only through a comparison is a hidden status too."""
    nodes = walk(part for variable in model.observed for part in variable.distribution.expressions)
    for name in variables_in(*(n for n in nodes if n.op in COMPARISONS)):
        variable = model.random[name]
        if variable.plate and not variable.discrete and _is_per_row(variable, model):
            hint = "Give the observation the probability that the comparison holds."
            raise _cannot_sum(variable, "is continuous and enters a comparison", hint)


def _ends(variable: Random, draws: Draws, reach: float) -> tuple[int, int]:
    """The least and greatest value to sum over; for an unbounded count, well past its draws."""
    if variable.labels is not None:
        return 0, len(variable.labels) - 1
    (lower, upper), drawn = variable.node.span, draws.values[variable.name]
    margin = reach * (np.abs(drawn).max() + 10)
    return int(lower if lower > -math.inf else -margin), int(upper if upper < math.inf else margin)


def _clusters_by_size(hidden: Sequence[Random], terms: Sequence[Term]) -> Iterator[_Clusters]:
    """Put hidden cells together wherever one cell of a term reads them."""
    if not hidden:
        return
    starts = np.cumsum([0, *(cell_count(variable.dims) for variable in hidden)])
    numbers = {v.name: start + numbered(v.dims) for v, start in zip(hidden, starts, strict=False)}
    dependence = Dependence(numbers, ties := Ties())
    read = [dependence.sole([term.expression], term.dims)[0] for term in terms]
    cluster = connected_parts(starts[-1], ties.pairs)
    counts = [np.bincount(cluster[own.ravel()], minlength=cluster.max() + 1) for own in numbers.values()]
    sizes, size_of = np.unique(np.column_stack(counts), axis=0, return_inverse=True)
    for size, widths in enumerate(sizes):
        is_in = np.append(size_of[cluster] == size, False)  # The last answers for a cell that reads none.
        slots = {
            name: ranks_within(cluster[own.ravel()]).reshape(own.shape) * is_in[own]
            for (name, own), width in zip(numbers.items(), widths, strict=True)
            if width
        }
        cells = [(term, np.flatnonzero(is_in[own])) for term, own in zip(terms, read, strict=True)]
        of_cells = np.concatenate([cluster[own[is_in[own]]] for own in read])
        yield _Clusters(slots, [(term, own) for term, own in cells if len(own)], of_cells)


def _joint_states(
    model: Model, ends: Mapping[str, tuple[int, int]], slots: Mapping[str, Array]
) -> tuple[dict[str, Expression], Array]:
    """The hidden variables along a new first dim, on which every cluster takes each of its states.

    Also gives which states have a count at the edge of its window.
    """
    widths = {name: int(slot.max()) + 1 for name, slot in slots.items()}
    lengths = [ends[name][1] - ends[name][0] + 1 for name, width in widths.items() for _ in range(width)]
    digits = np.array(np.unravel_index(np.arange(math.prod(lengths)), lengths)).T
    state = Dim("state", np.arange(len(digits)))
    states: dict[str, Expression] = {}
    at_edge, first = np.zeros(len(state), bool), 0
    for name, width in widths.items():
        variable, values = model.random[name], ends[name][0] + digits[:, first : first + width]
        first += width
        for end, bound in zip(ends[name], variable.node.span, strict=True):
            at_edge |= math.isinf(bound) & (values == end).any(axis=1)
        if variable.labels is not None:
            values = variable.labels.values[values]
        states[name] = Constant(values[:, slots[name]], (state, *variable.dims))
    return states, at_edge


def _sum_out(
    model: Model,
    clusters: _Clusters,
    ends: Mapping[str, tuple[int, int]],
    draws: Draws,
    rng: np.random.Generator,
    densities: Mapping[str, Array],
) -> float:
    """Overwrite the `densities` that read the clusters. Gives the most weight found at a window's edge."""
    observed = [(term, cells) for term, cells in clusters.cells if term.name in densities]
    if not observed:
        return 0
    states, at_edge = _joint_states(model, ends, clusters.slots)
    state, tables = next(iter(states.values())).dims[0], []
    for term, cells in clusters.cells:
        onto = Dim("cell", cells)
        own = flat_cells(term.expression, term.dims, onto) if term.dims else term.expression
        tables.append(expand(substitute(own, states), (onto, state)))
    cluster = np.unique(clusters.numbers, return_inverse=True)[1]
    total = coo_array((np.ones(len(cluster)), (cluster, np.arange(len(cluster))))).tocsr()
    wanted = np.concatenate([np.full(len(cells), term.name in densities) for term, cells in clusters.cells])
    starts, edge_share = np.cumsum([len(cells) for _, cells in observed])[:-1], 0.0
    for span in slices(draws.count, len(cluster) * len(state)):
        part = draws.taken(np.arange(span.start, span.stop))
        arrays = evaluate_on_draws(model, tables, part, rng)
        table = np.concatenate([array.reshape(-1, len(state) * part.count) for array in arrays])
        # Impossible cells are counted apart, so that one can be taken out of its cluster's sum again.
        is_impossible = ~np.isfinite(table)
        finite = np.where(is_impossible, 0, table)
        others = (total @ finite)[cluster[wanted]] - finite[wanted]
        others[(total @ is_impossible)[cluster[wanted]] > is_impossible[wanted]] = -np.inf
        others = others.reshape(len(others), len(state), part.count)
        joint = others + np.where(is_impossible, -np.inf, table)[wanted].reshape(others.shape)
        without = log_sum_exp(others, 1)
        by_term = np.split(log_sum_exp(joint, 1) - without, starts)
        for (term, cells), logs in zip(observed, by_term, strict=True):
            densities[term.name].reshape(-1, draws.count)[cells, span] = logs
        if at_edge.any():
            edge_share = max(edge_share, np.exp(log_sum_exp(others[:, at_edge], 1) - without).max())
    return edge_share
