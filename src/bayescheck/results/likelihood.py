"""The pointwise log likelihood, with the discrete unknowns of plates summed out.

Leave-one-out weights that are conditional on a row's hidden status can be badly wrong and still look
healthy, because the draws never hold the statuses that the row's own data rules out. So each observation
gets its density given the other data and the remaining unknowns:

    p(y_j | y_-j, theta) = sum_z p(z, y | theta) / sum_z p(z, y_-j | theta),

where z holds the hidden cells that are tied to y_j (Merkle, Furr and Rabe-Hesketh 2019).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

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
    impossible_as_minus_infinity,
    numbered,
    shape_of,
    slices,
    substitute,
    variables_in,
    walk,
)
from bayescheck.graph.dependence import Dependence, Ties, connected_parts, ranks_within
from bayescheck.model import Model, Random
from bayescheck.numeric.densities import Term
from bayescheck.results.draws import Draws
from bayescheck.results.evaluation import evaluate_on_draws

_MOST_EVALUATIONS = 2_000_000_000
_MOST_CELLS_IN_TABLE = 20_000_000
_NEGLIGIBLE_TAIL = 1e-9


@dataclass(frozen=True)
class _Clusters:
    """Sets of hidden cells that are independent of one another given the other unknowns."""

    count: int
    of_hidden: Mapping[str, Array]
    of_terms: Mapping[str, Array]
    """The cluster that each cell of a term reads, or `count` if it reads none."""


def pointwise_log_likelihood(model: Model, draws: Draws, rng: np.random.Generator) -> dict[str, Array]:
    """The log density of each observation, (plate, draws), for a model without missing cells."""
    terms = [Term.of(statement) for statement in model.factors]
    terms = [replace(term, expression=expand(term.expression, term.dims)) for term in terms]
    densities = _marginal_densities(model, terms, draws, rng)
    rest = [term for term in terms if term.name in {v.name for v in model.measured} - densities.keys()]
    plain = evaluate_on_draws(model, [term.expression for term in rest], draws, rng)
    densities |= {term.name: impossible_as_minus_infinity(x) for term, x in zip(rest, plain, strict=True)}
    return {variable.name: densities[variable.name] for variable in model.measured}


def _marginal_densities(
    model: Model, terms: Sequence[Term], draws: Draws, rng: np.random.Generator
) -> dict[str, Array]:
    """The densities of the observations that read hidden cells, summing out as many plates as can be."""
    _refuse_hidden_thresholds(model)
    hidden = sorted((v for v in model.unknowns if v.discrete and v.plate), key=lambda v: -cell_count(v.dims))
    reach = 2.0
    while hidden:
        names = {variable.name for variable in hidden}
        tied = [term for term in terms if names.intersection(variables_in(term.expression))]
        clusters = _clusters(hidden, tied)
        ends = {variable.name: _ends(variable, draws, reach) for variable in hidden}
        slots = {name: ranks_within(x.ravel()).reshape(x.shape) for name, x in clusters.of_hidden.items()}
        log_states = sum((slots[n].max() + 1) * math.log(high - low + 1) for n, (low, high) in ends.items())
        cells = sum(cell_count(term.dims) for term in tied)
        if log_states > math.log(min(_MOST_EVALUATIONS / draws.count, _MOST_CELLS_IN_TABLE) / cells):
            if _is_per_row(smallest := hidden.pop(), model):
                raise _cannot_sum(smallest, "has too many states", "Lower `ess`, or sum it out in the model.")
            continue
        states, at_edge = _joint_states(hidden, ends, slots)
        densities, edge_share = _sum_out(model, tied, states, at_edge, clusters, draws, rng)
        if edge_share < _NEGLIGIBLE_TAIL:
            return densities
        reach *= 2
    return {}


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


def _clusters(hidden: Sequence[Random], terms: Sequence[Term]) -> _Clusters:
    """Put hidden cells together wherever one cell of a term reads them."""
    starts = np.cumsum([0, *(cell_count(variable.dims) for variable in hidden)])
    numbers = {v.name: start + numbered(v.dims) for v, start in zip(hidden, starts, strict=False)}
    dependence = Dependence(numbers, ties := Ties())
    read = {term.name: dependence.sole([term.expression], term.dims)[0] for term in terms}
    cluster = connected_parts(starts[-1], ties.pairs)
    cluster = np.append(cluster, cluster.max() + 1)
    return _Clusters(
        cluster[-1], *({name: cluster[cells] for name, cells in each.items()} for each in (numbers, read))
    )


def _joint_states(
    hidden: Sequence[Random], ends: Mapping[str, tuple[int, int]], slots: Mapping[str, Array]
) -> tuple[dict[str, Expression], Array]:
    """The hidden variables along a new first dim, on which every cluster takes each of its states.

    A small cluster repeats its states evenly, which cancels in the ratio. Also gives which states have a
    count at the edge of its window.
    """
    widths = {name: int(slot.max()) + 1 for name, slot in slots.items()}
    lengths = [ends[v.name][1] - ends[v.name][0] + 1 for v in hidden for _ in range(widths[v.name])]
    digits = np.array(np.unravel_index(np.arange(math.prod(lengths)), lengths)).T
    state = Dim("state", np.arange(len(digits)))
    states: dict[str, Expression] = {}
    at_edge, first = np.zeros(len(state), bool), 0
    for variable in hidden:
        values = ends[variable.name][0] + digits[:, first : first + widths[variable.name]]
        first += widths[variable.name]
        for end, bound in zip(ends[variable.name], variable.node.span, strict=True):
            at_edge |= math.isinf(bound) & (values == end).any(axis=1)
        if variable.labels is not None:
            values = variable.labels.values[values]
        states[variable.name] = Constant(values[:, slots[variable.name]], (state, *variable.dims))
    return states, at_edge


def _sum_out(
    model: Model,
    terms: Sequence[Term],
    states: Mapping[str, Expression],
    at_edge: Array,
    clusters: _Clusters,
    draws: Draws,
    rng: np.random.Generator,
) -> tuple[dict[str, Array], float]:
    """The densities, and the largest share of any sum that lay at the edge of a window."""
    state = next(iter(states.values())).dims[0]
    tables = [expand(substitute(term.expression, states), (*term.dims, state)) for term in terms]
    cluster = np.concatenate([clusters.of_terms[term.name] for term in terms])
    cells = np.flatnonzero(cluster < clusters.count)
    shape = (clusters.count + 1, len(cluster))
    total = coo_array((np.ones(len(cells)), (cluster[cells], cells)), shape).tocsr()
    is_data = {term.name: term.name in model.random and model.random[term.name].has_data for term in terms}
    wanted = np.concatenate([np.full(cell_count(term.dims), is_data[term.name]) for term in terms])
    densities, edge_share = np.empty((wanted.sum(), draws.count)), 0.0
    for span in slices(draws.count, len(cluster) * len(state)):
        part = draws.taken(np.arange(span.start, span.stop))
        arrays = evaluate_on_draws(model, tables, part, rng)
        table = np.concatenate([array.reshape(-1, len(state) * part.count) for array in arrays])
        # Impossible cells are counted apart, so that one can be taken out of its cluster's sum again.
        is_impossible = ~np.isfinite(table)
        finite = np.where(is_impossible, 0, table)
        in_sum = (cluster[wanted] < clusters.count)[:, None]
        others = (total @ finite)[cluster[wanted]] - finite[wanted] * in_sum
        others[(total @ is_impossible)[cluster[wanted]] > is_impossible[wanted]] = -np.inf
        others = others.reshape(len(others), len(state), part.count)
        own = np.where(is_impossible, -np.inf, table)[wanted].reshape(others.shape)
        without = np.logaddexp.reduce(others, axis=1)
        densities[:, span] = np.logaddexp.reduce(others + own, axis=1) - without
        if at_edge.any():
            shares = np.exp(np.logaddexp.reduce(others[:, at_edge], axis=1) - without) * in_sum
            edge_share = max(edge_share, shares.max(initial=0))
    observed = [term for term in terms if is_data[term.name]]
    parts = np.split(densities, np.cumsum([cell_count(term.dims) for term in observed]))
    shaped = {t.name: x.reshape(*shape_of(t.dims), -1) for t, x in zip(observed, parts[:-1], strict=True)}
    return shaped, edge_share
