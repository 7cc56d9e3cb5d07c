"""Choose which finite unknowns to sum out, and in what order.

This is variable elimination (Zhang and Poole 1994) with plates: where no statement couples the cells of a
plate, they are all summed at once, each by itself. If they couple only neighbours along one dim, it is a
Markov chain. Any other is summed over its joint states, and what is too large is left to a step method.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescheck.engines.pymc.marginalisation.ownership import Anchors, owners
from bayescheck.engines.pymc.translation.supports import is_finite
from bayescheck.graph import Array, Dim, Dims, Expression, Variable, cell_count, fold, shape_of
from bayescheck.model import Model, Random, Requirement

MOST_CELLS = 10_000_000
CHEAP_CELLS = 50_000
"""A table larger than this, made at every step of a sampler, must earn its cost:"""
STATES_WORTH_A_STEP = 32
"""it may have this many states for each cell that a step method would have to visit instead."""
SHORTEST_CHAIN = 4
PRODUCTS_A_CELL = 16
"""So many cells of the product in `sum(x * b, k)` take no longer than one cell of a density."""

type Statement = Random | Requirement


@dataclass(frozen=True, eq=False)
class Summed:
    variable: Random
    by_cell: bool
    upper: float
    """The greatest value that is summed over."""
    time: Dim | None = None
    """The dim along which it is a Markov chain. A cell's state is then a pair: see `markov`."""

    @cached_property
    def count(self) -> float:
        """How many states it has, which may be more than can be listed."""
        variable, dim = self.variable, self.variable.labels
        lower, upper = variable.node.span[0], self.upper
        each = upper - lower + 1 if dim is None else len(dim)
        cells = cell_count(variable.dims) if not self.by_cell else 1 if self.time is None else 2
        return float(np.power(float(each), cells))

    @cached_property
    def states(self) -> Dim:
        return Dim(f"{self.variable.name}_state", np.arange(int(self.count)))

    @cached_property
    def values(self) -> Array:
        """The value in each state: (states, *value_dims)."""
        variable, dim = self.variable, self.variable.labels
        lower, upper = variable.node.span[0], self.upper
        each = np.arange(lower, upper + 1.0) if dim is None else dim.values
        if self.by_cell and self.time is None:
            return each
        digits = np.arange(cell_count(self.value_dims))
        places = len(each) ** (digits if self.time is None else 1 - digits % 2)
        return each[self.states.labels[:, None] // places % len(each)].reshape(-1, *shape_of(self.value_dims))

    @property
    def value_dims(self) -> Dims:
        """Those along which its cells differ in one state."""
        return self.variable.dims if not self.by_cell else () if self.time is None else (self.time,)

    @cached_property
    def plate(self) -> Dims:
        """The one dim along which it is summed cell by cell, if it is."""
        cells = np.arange(cell_count(self.variable.dims))
        return (Dim(f"{self.variable.name}_cell", cells),) if self.by_cell else ()

    @cached_property
    def parts(self) -> Dims:
        """The dim along which it falls into independent parts, if any: its cells, or its chains."""
        if self.time is None:
            return self.plate
        return (Dim(f"{self.variable.name}_chain", np.arange(cell_count(self.plate) // len(self.time))),)

    def loosened(self) -> "Summed":
        """The next way to sum it, if statements couple its cells: along each dim in turn, then jointly."""
        dims = self.variable.dims
        untried = dims if self.time is None else dims[: dims.index(self.time)]
        time = next((dim for dim in reversed(untried) if len(dim) >= SHORTEST_CHAIN), None)
        return replace(self, by_cell=time is not None, time=time)


@dataclass(frozen=True, eq=False)
class Factor:
    """A term of the log density: a statement's, or what is left once `summed` is summed out of `sources`."""

    plate: Dims
    reads: Mapping[Summed, Array]
    """The cell of each variable that each cell of the flattened plate reads; -1 for none."""
    cost: float
    """The cells that are computed to make it."""
    work: float
    """The time that they take, in cells of a density."""
    statement: Statement | None = None
    summed: Summed | None = None
    sources: tuple["Factor", ...] = ()


class _Unsuitable(Exception):
    def __init__(self, summed: Summed, *, is_coupled: bool = False) -> None:
        self.summed, self.is_coupled = summed, is_coupled


def plan(model: Model, anchors: Anchors, ceilings: Mapping[str, float]) -> list[Factor]:
    """Every statement's factor, then one for each variable that is summed out, in order."""
    summed = {
        v.name: Summed(v, cell_count(v.dims) > 1 and not v.event_dims, ceilings.get(v.name, v.node.span[1]))
        for v in model.unknowns
        if is_finite(v) or v.name in ceilings
    }
    while True:
        is_sampled = len(summed) < len(model.unknowns)
        free = {name: parts for name, parts in anchors.items() if name not in summed}
        try:
            factors = [_affordable(_factor_of(s, summed, free), is_sampled) for s in model.factors]
            return factors + _eliminations(factors, is_sampled)
        except _Unsuitable as fault:
            variable = fault.summed.variable
            if fault.is_coupled:
                summed[variable.name] = fault.summed.loosened()
            else:
                del summed[variable.name]


def _factor_of(statement: Statement, summed: Mapping[str, Summed], anchors: Anchors) -> Factor:
    plate, expressions = statement.plate, statement.inputs
    memo: dict[Expression, frozenset[str]] = {}

    def summed_under(node: Expression, parts: list[frozenset[str]]) -> frozenset[str]:
        if not isinstance(node, Variable):
            return frozenset().union(*parts)
        if node.name in summed:
            return frozenset([node.name])
        return frozenset().union(*(fold(part, summed_under, memo) for part in anchors.get(node.name, [])))

    names = frozenset().union(*(fold(part, summed_under, memo) for part in expressions))
    reads = {}
    for one in (one for name, one in summed.items() if name in names):
        cells = (
            owners(one.variable, expressions, plate, anchors, one.time) if one.by_cell else _first_cell(plate)
        )
        if cells is None:
            raise _Unsuitable(one, is_coupled=True)
        reads[one] = cells
    widths = {
        node: cell_count(node.dims) * math.prod(summed[name].count for name in under)
        for node, under in memo.items()
        if under or (node.dims and node.varies and node.children)
    }
    times = [width / (PRODUCTS_A_CELL if node.op == "multiply" else 1) for node, width in widths.items()]
    size = _table_size(plate, list(reads))
    return Factor(plate, reads, max([size, *widths.values()]), max([size, *times]), statement)


def _eliminations(factors: list[Factor], is_sampled: bool) -> list[Factor]:
    """Sum out next whichever variable makes the smallest table."""
    touching: dict[Summed, list[Factor]] = {}
    for factor in factors:
        for one in factor.reads:
            touching.setdefault(one, []).append(factor)
    options = {one: _without(one, sources) for one, sources in touching.items()}
    order = []
    while options:
        ready = [option for option in options.values() if option is not None]
        if not ready:
            plates = [one for one in options if one.by_cell]
            raise _Unsuitable(min(plates, key=lambda one: cell_count(one.plate)), is_coupled=True)
        factor = _affordable(min(ready, key=lambda option: option.cost), is_sampled)
        order.append(factor)
        assert factor.summed is not None
        del options[factor.summed]
        for one in factor.reads:
            touching[one] = [*(other for other in touching[one] if other not in factor.sources), factor]
            options[one] = _without(one, touching[one])
    return order


def _without(one: Summed, sources: list[Factor]) -> Factor | None:
    """The factor left by summing `one` out, unless a part of it is tied to several cells of another."""
    reads: dict[Summed, Array] = {}
    length = 1 if one.time is None else len(one.time)
    for source in sources:
        for other in (other for other in source.reads if other is not one):
            cells = reads.setdefault(other, np.full(cell_count(one.parts), -1))
            is_read = source.reads[other] >= 0
            own, theirs = source.reads[one][is_read].clip(0) // length, source.reads[other][is_read]
            cells[own] = np.where(cells[own] < 0, theirs, cells[own])
            if (cells[own] != theirs).any():
                return None
    size = _table_size(one.plate, [one, *reads])
    return Factor(one.parts, reads, size, size, None, one, tuple(sources))


def _affordable(factor: Factor, is_sampled: bool) -> Factor:
    involved = [*factor.reads, *([] if factor.summed is None else [factor.summed])]
    if not involved:
        return factor
    states = math.prod(one.count for one in involved)
    steps = sum(cell_count(one.variable.dims) for one in involved)
    is_wasteful = is_sampled and factor.cost > CHEAP_CELLS and states > STATES_WORTH_A_STEP * steps
    if is_wasteful or factor.cost > MOST_CELLS:
        raise _Unsuitable(max(involved, key=lambda one: one.count))
    return factor


def _table_size(plate: Dims, involved: list[Summed]) -> float:
    return cell_count(plate) * math.prod(one.count for one in involved)


def _first_cell(plate: Dims) -> Array:
    return np.broadcast_to(np.int64(0), cell_count(plate))
