"""Sum finite unknowns out of the log density, in the graph, and draw them again afterwards."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
import pytensor.tensor as pt

from bayescheck.engines.pymc.marginalisation.ownership import numbering
from bayescheck.engines.pymc.marginalisation.planning import Factor, Summed
from bayescheck.engines.pymc.translation.densities import IMPOSSIBLE
from bayescheck.engines.pymc.translation.functions import logsumexp
from bayescheck.engines.pymc.translation.tensors import (
    Labelled,
    Tensor,
    Translator,
    elementwise,
    number,
    shared,
)
from bayescheck.graph import Array, Dims, cell_count, shape_of


def every_state(summed: Summed) -> Labelled:
    """The variable's value along a dim of its states."""
    return Labelled(shared(summed.values), (summed.states, *summed.value_dims))


def sum_out(
    factors: Sequence[Factor], terms: Mapping[Factor, Labelled], translate: Translator
) -> tuple[Labelled, list[Labelled]]:
    """The marginal log density, and each summed variable's log weights given those summed after it.

    For a chain, these are the probabilities of its pairs of states.
    """
    left, tables = dict(terms), []
    for factor in factors:
        if (summed := factor.summed) is not None:
            parts = [_gathered(left.pop(source), source, summed, translate) for source in factor.sources]
            table = translate.repeated(_added(parts), table_dims(factor))
            if summed.time is None:
                total = logsumexp(table.tensor, table.dims.index(summed.states))
                left[factor] = Labelled(total, table.others([summed.states]))
            else:
                left[factor], table = _along_chains(table, summed, translate)
            tables.append(table)
    return _added([translate.total(term, factor.plate) for factor, term in left.items()]), tables


def table_dims(factor: Factor) -> Dims:
    assert factor.summed is not None
    return (*(other.states for other in factor.reads), *factor.summed.plate, factor.summed.states)


def draw_back(
    factors: Sequence[Factor], tables: Sequence[Array], count: int, rng: np.random.Generator
) -> dict[str, Array]:
    """Draw the summed variables, last summed first. A table is (1 or `count`, *table_dims)."""
    states: dict[Summed, Array] = {}
    values = {}
    eliminations = [factor for factor in factors if factor.summed is not None]
    for factor, table in reversed(list(zip(eliminations, tables, strict=True))):
        summed = factor.summed
        assert summed is not None
        cells = cell_count(summed.plate)
        rows = np.arange(table[..., 0].size).reshape(*table.shape[: 1 + len(factor.reads)], cells)
        given = [states[x][read.clip(0).repeat(cells // len(read))] for x, read in factor.reads.items()]
        chosen = rows[np.arange(count) % len(table), *given, np.arange(cells)[:, None]]
        table = table.reshape(-1, table.shape[-1])
        if summed.time is None:
            states[summed] = _choose(table, chosen, rng)
            drawn = summed.values[states[summed]]
            drawn = drawn if summed.by_cell else np.moveaxis(drawn[0], 0, -1)
        else:
            states[summed] = _choose_paths(table, chosen, len(summed.time), rng)
            drawn = summed.values[states[summed], np.arange(cells)[:, None] % len(summed.time)]
            drawn = drawn[numbering(summed.variable.dims, summed.time)]
        values[summed.variable.name] = drawn.reshape(*shape_of(summed.variable.dims), count)
    return values


def _added(terms: list[Labelled]) -> Labelled:
    return reduce(lambda a, b: elementwise(pt.add, a, b), terms) if terms else Labelled(number(0))


def _gathered(term: Labelled, source: Factor, summed: Summed, translate: Translator) -> Labelled:
    """Add up the cells of a term that read each cell of `summed`."""
    term = Labelled(pt.switch(term.tensor < np.inf, term.tensor, IMPOSSIBLE), term.dims)
    if not summed.by_cell:
        return translate.total(term, source.plate)
    rest = term.others(source.plate)
    lengths = [translate.length(dim) for dim in rest]
    flat = translate.full(term, (*source.plate, *rest))
    if len(source.plate) != 1:
        flat = flat.reshape([shared(cell_count(source.plate)), *lengths])
    cells = source.reads[summed].clip(0)
    if not np.array_equal(cells, summed.plate[0].labels):
        flat = pt.zeros([translate.length(summed.plate[0]), *lengths])[shared(cells)].inc(flat)
    return Labelled(flat, (*summed.plate, *rest))


def _along_chains(table: Labelled, summed: Summed, translate: Translator) -> tuple[Labelled, Labelled]:
    """The log of each chain's total, and the probabilities of its pairs."""
    # Imported here because numba is slow to import, and not every model is compiled.
    from bayescheck.engines.pymc.marginalisation.markov import ForwardBackward

    assert summed.time is not None
    rest = table.others((*summed.plate, summed.states))
    whole, left = (*rest, *summed.plate, summed.states), (*rest, *summed.parts)
    shape = [-1, translate.length(summed.time), translate.length(summed.states)]
    summed_out: Tensor = ForwardBackward()(table.aligned(whole).reshape(shape).astype("float64"))
    totals, chances = summed_out
    return (
        Labelled(totals.reshape([*map(translate.length, left)]), left),
        Labelled(chances.reshape([*map(translate.length, whole)]), whole),
    )


def _choose_paths(chances: Array, rows: Array, steps: int, rng: np.random.Generator) -> Array:
    from bayescheck.engines.pymc.marginalisation.markov import draw_pairs

    by_chain = np.ascontiguousarray(rows.reshape(-1, steps, rows.shape[-1]))
    return draw_pairs(np.ascontiguousarray(chances), by_chain, rng.random(by_chain.shape)).reshape(rows.shape)


def _choose(log_weights: Array, rows: Array, rng: np.random.Generator) -> Array:
    """A column for each of `rows`, by bisection of its cumulative weights."""
    cumulative = np.cumsum(np.exp(log_weights - log_weights.max(axis=1, keepdims=True)), axis=1)
    share = rng.random(rows.shape) * cumulative[rows, -1]
    low, high = np.zeros_like(rows), np.full_like(rows, cumulative.shape[1] - 1)
    for _ in range((cumulative.shape[1] - 1).bit_length()):
        middle = (low + high) // 2
        is_beyond = cumulative[rows, middle] <= share
        low, high = np.where(is_beyond, middle + 1, low), np.where(is_beyond, high, middle)
    return high
