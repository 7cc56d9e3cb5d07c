"""The density that is sampled: PyMC's log joint over one flat vector, with finite unknowns summed out.

Continuous unknowns go through PyMC's transforms. A whole number that is not summed out is a coordinate
rounded to the nearest, so that the same step methods serve all.
"""

from collections.abc import Mapping
from functools import cached_property, partial

import numpy as np
import pytensor.tensor as pt

from bayescheck.engines.pymc.marginalisation.planning import Factor, Statement, plan
from bayescheck.engines.pymc.marginalisation.summation import draw_back, every_state, sum_out, table_dims
from bayescheck.engines.pymc.series import HiddenSeries, Placed
from bayescheck.engines.pymc.translation.compiling import compile_function, evaluate
from bayescheck.engines.pymc.translation.densities import (
    IMPOSSIBLE,
    factor_logp,
    log_densities,
    log_indicator,
)
from bayescheck.engines.pymc.translation.distributions import Translated
from bayescheck.engines.pymc.translation.matrices import correlations
from bayescheck.engines.pymc.translation.scores import from_scores, is_always_scored, to_scores
from bayescheck.engines.pymc.translation.supports import bounding_arguments, has_loose_bounds, is_discrete
from bayescheck.engines.pymc.translation.tensors import (
    Labelled,
    Tensor,
    Translator,
    batch_of,
    batched,
    elementwise,
    shared,
)
from bayescheck.engines.pymc.walls import Walls
from bayescheck.graph import (
    Array,
    Dim,
    Dims,
    Expression,
    Smoothness,
    cell_count,
    shape_of,
    slices,
    variables_in,
    walk,
)
from bayescheck.model import Model, Random, Requirement
from bayescheck.model.loops import in_turns


class Target:
    """The density to sample. `ceilings` cuts off counts; Normals in `non_centred` move as standard scores."""

    def __init__(
        self, model: Model, ceilings: Mapping[str, float], non_centred: frozenset[str] = frozenset()
    ) -> None:
        self.model, self.ceilings, self.non_centred = model, ceilings, non_centred
        self.scored = non_centred | {v.name for v in model.unknowns if is_always_scored(v, model)}
        self.series = HiddenSeries(model, {v.name: self._anchors(v) for v in model.unknowns})
        self.factors = plan(model, self.series.anchors, ceilings)
        self.walls = Walls(model)
        self.summed = [factor.summed for factor in self.factors if factor.summed is not None]
        names = {one.variable.name for one in self.summed}
        self.sampled = [variable for variable in model.unknowns if variable.name not in names]
        self.cost = int(sum(factor.cost for factor in self.factors)) + self.series.cost + 1
        """Roughly the cells computed in one evaluation."""
        self.work = int(sum(factor.work for factor in self.factors)) + self.series.cost + 1
        """Roughly the time that they take, in cells of a density."""
        self.coordinates: dict[str, Array] = {}
        self._fault_graphs: dict[int, tuple[Tensor, list[Tensor]]] = {}
        self.size = 0
        # Scalars come first, so that their places do not depend on any length.
        for variable in sorted(self.sampled, key=lambda variable: bool(variable.dims)):
            dims = _free_dims(variable)
            self.coordinates[variable.name] = self.size + np.arange(cell_count(dims)).reshape(shape_of(dims))
            self.size += cell_count(dims)

    @cached_property
    def rough(self) -> list[str]:
        """The sampled unknowns along which the density moves in jumps, which a gradient does not see."""
        observed = [variable for variable in self.model.observed if variable not in self.walls.settled]
        parts = [x for v in (*self.model.unknowns, *observed) for x in v.distribution.expressions]
        jumping = (Smoothness.JUMPING, Smoothness.STAIRCASE)
        found = variables_in(*(node for node in walk(parts) if node.declaration.smoothness in jumping))
        return [variable.name for variable in self.sampled if variable.name in found or is_discrete(variable)]

    @cached_property
    def levels(self) -> dict[str, int]:
        """Each sampled unknown's level in the hierarchy: 1, or one above the highest that depends on it."""
        levels = dict.fromkeys(self.coordinates, 1)
        earlier = set(levels)
        for variable in reversed(self.sampled):
            earlier.remove(variable.name)  # A series has itself, or a later one, among its parents.
            for parent in earlier.intersection(variable.parents):
                levels[parent] = max(levels[parent], levels[variable.name] + 1)
        return levels

    @property
    def height(self) -> int:
        return max(self.levels.values())

    @cached_property
    def compiled(self) -> partial[tuple[Array, ...]]:
        """The log density, its gradient and the summed variables' tables.

        It takes a weight for the log priors of each level, so that a search can drop them, and a position.
        """
        position, weights = pt.dvector("position"), pt.dvector("weights")
        translate, terms = self._terms(position, ())
        for factor, term in terms.items():
            if isinstance(factor.statement, Random) and (level := self.levels.get(factor.statement.name)):
                terms[factor] = Labelled(weights[level - 1] * term.tensor, term.dims)
        total, tables = self._summed_out(terms, translate)
        return compile_function([weights, position], [total, *tables])

    @cached_property
    def function(self) -> partial[tuple[Array, ...]]:
        """`compiled`, with every prior at its full weight."""
        return partial(self.compiled.func, *self.compiled.args, np.ones(self.height))

    def faults(self, positions: Array) -> tuple[dict[Statement, Array], Array]:
        """For positions (size, batch): each statement's count of impossible cells, and the log density."""
        statements = [factor.statement for factor in self.factors if factor.statement is not None]
        results = []
        for part in slices(positions.shape[1], self.cost):
            count = part.stop - part.start
            if count not in self._fault_graphs:
                self._fault_graphs[count] = self._fault_graph(count)
            holder, outputs = self._fault_graphs[count]
            holder.set_value(positions[:, part])
            results.append(evaluate(outputs))
        *by_statement, log_density = np.concatenate(results, axis=1)
        return dict(zip(statements, by_statement, strict=True)), log_density

    def draws_given(self, position: Array, count: int, rng: np.random.Generator) -> dict[str, Array] | None:
        """Independent draws of the unknowns at one position, or None if that is impossible."""
        translate, terms = self._terms(shared(position), ())
        total, tables = self._summed_out(terms, translate)
        log_density, *weights = evaluate([total, *tables])
        if not np.isfinite(log_density):
            return None
        summed = draw_back(self.factors, [table[None] for table in weights], count, rng)
        return self._with_sampled(summed, np.tile(position[:, None], count))

    def values_at(self, positions: Array, rng: np.random.Generator) -> dict[str, Array]:
        """Every unknown on its natural scale, given positions (size, draws)."""
        parts = []
        width = self.size + sum(int(factor.cost) for factor in self.factors if factor.summed is not None)
        for part in slices(positions.shape[1], width):
            summed = {}
            if self.summed:
                tables = [self.function(x)[-len(self.summed) :] for x in positions[:, part].T.copy()]
                stacked = [np.stack(table) for table in zip(*tables, strict=True)]
                summed = draw_back(self.factors, stacked, len(tables), rng)
            parts.append(self._with_sampled(summed, positions[:, part]))
        return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}

    def _with_sampled(self, summed: dict[str, Array], positions: Array) -> dict[str, Array]:
        if not self.sampled:
            return summed
        batch = batch_of(positions.shape[1])
        translate = batched(self.model, summed, batch)
        self._place(shared(positions), (batch,), translate)
        outputs = {v.name: translate.full(translate.values[v.name], (*v.dims, batch)) for v in self.sampled}
        return summed | dict(zip(outputs, evaluate(list(outputs.values())), strict=True))

    def positions_of(self, values: Mapping[str, Array], count: int) -> Array:
        """The positions, (size, count), of values of all the unknowns."""
        batch = batch_of(count)
        translate = batched(self.model, values, batch)
        outputs = []
        for variable in self.sampled:
            translated = Translated(variable, translate, (batch,))
            raw = translate(variable.node).aligned(translated.value_dims)
            if variable.name in self.scored:
                raw = to_scores(translated, raw)
            elif len(variable.event_dims) == 2:
                raw = translated.transform.forward(pt.linalg.cholesky(raw))
            elif translated.label_dim is not None:
                raw = translate.position_of(translated.label_dim, variable.node)[0].aligned(translated.dims)
            elif (transform := self.walls.transform(translated)) is not None:
                raw = transform.forward(raw, *translated.rv.owner.inputs)
            elif variable.event_dims and is_discrete(variable):
                raw = raw[..., :-1]
            outputs.append(raw)
        positions = np.empty((self.size, count))
        for variable, raw in zip(self.sampled, evaluate(outputs), strict=True):
            positions[self.coordinates[variable.name]] = np.moveaxis(raw, 0, -1)
        return positions

    def _fault_graph(self, count: int) -> tuple[Tensor, list[Tensor]]:
        holder, batch = shared(np.empty((self.size, count))), (batch_of(count),)
        translate, terms = self._terms(holder, batch)
        counts = []
        for factor, term in terms.items():
            states = term.others((*factor.plate, *batch))
            is_finite = (abs(term.tensor) < np.inf).any([term.dims.index(dim) for dim in states])
            counts.append(
                translate.total(Labelled(pt.switch(is_finite, 0, 1), term.others(states)), factor.plate)
            )
        total, _ = sum_out(self.factors, terms, translate)
        return holder, [translate.full(value, batch) for value in (*counts, total)]

    def _anchors(self, variable: Random) -> list[Expression]:
        distribution = variable.distribution
        if variable.name in self.scored or len(variable.event_dims) == 2:
            return distribution.expressions
        if is_discrete(variable):
            return [distribution.arguments["n"]] if variable.event_dims else []
        if has_loose_bounds(variable):
            return []
        return [bound for side in bounding_arguments(distribution) for bound in side]

    def _place(self, position: Tensor, batch: Dims, translate: Translator) -> dict[Random, Labelled]:
        """Give `translate` each sampled unknown's value, and return the terms that the maps to them add."""
        added: dict[Random, Labelled] = {}
        for turn in in_turns(self.sampled):
            pieces = {}
            for variable in turn:
                index, dims = self.coordinates[variable.name], _free_dims(variable)
                pieces[variable] = Labelled(position[shared(index) if dims else int(index)], (*dims, *batch))
            added |= self.series.place(self._mapped, pieces, batch, translate)
        return added

    def _mapped(self, variable: Random, piece: Labelled, batch: Dims, translate: Translator) -> Placed:
        translated = Translated(variable, translate, batch)
        raw = piece.aligned((*translated.dims, *piece.others((*variable.plate, *batch))))
        if variable.name in self.scored:
            value, term = from_scores(translated, raw)
        elif len(variable.event_dims) == 2:  # From the factor, which a matrix near a bound would lose.
            factor = translated.transform.backward(raw)
            value = correlations(factor, len(variable.dims[-1]))
            term = factor_logp(translated, factor) + translated.transform.log_jac_det(raw)
        elif is_discrete(variable):
            value, term = _rounded(translated, raw)
        elif (transform := self.walls.transform(translated)) is None:
            value, term = raw, None
        else:
            value = transform.backward(raw, *translated.rv.owner.inputs)
            term = transform.log_jac_det(raw, *translated.rv.owner.inputs)
        added = None if term is None else Labelled.squeezed(term, translated.dims)
        return Labelled.squeezed(value, translated.value_dims), added

    def _terms(self, position: Tensor, batch: Dims) -> tuple[Translator, dict[Factor, Labelled]]:
        translate = Translator({one.variable.name: every_state(one) for one in self.summed})
        added = self._place(position, batch, translate)
        terms = {}
        for factor in self.factors:
            match factor.statement:
                case Requirement() as requirement:
                    terms[factor] = log_indicator(requirement, translate)
                case Random() as variable:
                    parts = [added.get(variable)]
                    if variable.name not in self.scored and (
                        len(variable.event_dims) < 2 or variable not in added
                    ):
                        parts.append(log_densities(variable, translate))
                    terms[factor] = elementwise(pt.add, *filter(None, parts))
        return translate, terms

    def _summed_out(
        self, terms: dict[Factor, Labelled], translate: Translator
    ) -> tuple[Tensor, list[Tensor]]:
        total, tables = sum_out(self.factors, terms, translate)
        orders = [table_dims(factor) for factor in self.factors if factor.summed is not None]
        return total.tensor, [table.aligned(dims) for table, dims in zip(tables, orders, strict=True)]


def _free_dims(variable: Random) -> Dims:
    """A vector with a fixed sum has one coordinate fewer than it has cells."""
    if not variable.event_dims:
        return variable.dims
    return (*variable.plate, Dim("free", np.arange(variable.support.free_coordinates)))


def _rounded(translated: Translated, raw: Tensor) -> tuple[Tensor, Tensor | None]:
    whole = pt.floor(raw + 0.5)
    if translated.label_dim is not None:
        position = pt.clip(whole.astype("int64"), 0, translated.translate.length(translated.label_dim) - 1)
        return translated.decoded(position), pt.switch(pt.eq(position, whole), 0.0, IMPOSSIBLE)
    if not translated.variable.event_dims:
        return whole, None
    rest = pt.shape_padright(translated.call[1]["n"]) - whole.sum(-1, keepdims=True)
    return pt.concatenate([whole + pt.zeros_like(rest), rest], axis=-1), None
